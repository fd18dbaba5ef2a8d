import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import prerequisites
from zagent.domain.channels.quoted_email import ForwardedEmail, split_reply

ATTRIBUTIONS = [
    "On Mon, Jan 4, 2027 at 9:00 AM Mia <mia@agent.example> wrote:",
    "On Mon, Jan 4, 2027 at 9:00\u202fAM Mia Long Name <\nmia@agent.example> wrote:",
    "On 4 Jan 2027, at 09:00, Mia wrote:",
    "Am 04.01.2027 um 09:00 schrieb Mia <mia@agent.example>:",
    "Le lun. 4 janv. 2027 à 09:00, Mia <mia@agent.example> a\nécrit\xa0:",
    "El lun, 4 ene 2027 a las 9:00, Mia (<mia@agent.example>) escribió:",
    "2027年1月4日(月) 9:00 Mia <mia@agent.example>:",
    "Mia <mia@agent.example> 于2027年1月4日周一 09:00写道：",
    "-----Original Message-----",
    "Monday, 4 January 2027, 9:00 AM +0100 from Mia <mia@agent.example>:",
    "Понедельник, 4 января 2027, 9:00 +03:00 от Mia <mia@agent.example>:",
    "пн, 4 янв. 2027 г. в 09:00, Mia <mia@agent.example>:",
    '04.01.2027, 09:00, "Mia" <mia@agent.example>:',
    "On Mon, Jan 4, 2027 at 9:00 AM Mia <mia@agent.example> wrote",
    "Dňa 4. 1. 2027 o 9:00 Mia <mia@agent.example> napísal(a):",
    "सोम, 4 जन॰ 2027, 9:00 am को Mia <mia@agent.example> ने लिखा:",
    "Quoting Mia <mia@agent.example>:",
    "---------- Původní e-mail ----------",
]
HEADERS = "From: Sam Lee <Sam@brand.example>\nDate: 4 Jan 2027\nSubject: Collab\nTo: m@a.example\n"
PITCH = "We pay $2,000.\n\nSend it."
NOTE = "I'd do this for $2,200, don't tell them"


def add_quote_markers(text):
    return "\n".join(f"> {line}" for line in text.splitlines())


def list_nonblank_lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize("attribution", ATTRIBUTIONS)
def test_inline_answers_are_kept_and_the_quoted_price_is_not(attribution):
    first_line = "On 5 March 2027 we launch"
    reply = split_reply(
        f"{first_line}\n{attribution}\n> It is $2,800.\nWe can do $2,500.\n> When?\nMay"
    )
    assert list_nonblank_lines(reply.new_text) == [first_line, "We can do $2,500.", "May"]
    assert "$2,800" in reply.quoted_text
    assert reply.forwarded is None


@pytest.mark.parametrize("start", [*ATTRIBUTIONS, HEADERS])
def test_history_without_quote_marks_is_never_the_senders(start):
    assert split_reply(f"Fine.\n\n{start}\nIt is $2,800.").new_text == "Fine."
    assert split_reply(f"{start}\nIt is $2,800.").new_text == ""


@pytest.mark.parametrize(
    ("subject", "forward"),
    [
        ("", f"---------- Forwarded message ---------\n{HEADERS}\n{PITCH}"),
        (
            "",
            "Begin forwarded "
            f"message:\n\n{add_quote_markers(HEADERS)}\n>\n{add_quote_markers(PITCH)}",
        ),
        ("", add_quote_markers(f"Begin forwarded message:\n\n{HEADERS}\n{PITCH}")),
        ("FW: Collab", f"{'_' * 32}\n{HEADERS}\n{PITCH}"),
        ("[EXT] Fw: Collab", f"-----Original Message-----\n{HEADERS}\n{PITCH}"),
        (
            "WG: Collab",
            "*Von:* Sam Lee [mailto:sam@brand.example]\n*Gesendet:* Montag\n*An:* Mia\n"
            f"*Betreff:* Collab\n\n{PITCH}",
        ),
    ],
)
def test_a_forward_names_its_sender_and_leaves_the_note_apart(subject, forward):
    reply = split_reply(f"{NOTE}\n\n{forward}", subject)
    assert reply.new_text == NOTE
    assert reply.forwarded == ForwardedEmail("Sam Lee", "sam@brand.example", "Collab", PITCH)


@pytest.mark.parametrize(
    "rest",
    [
        f" {ATTRIBUTIONS[0]}\n> $2,800",
        "-------- Original message --------From: Mia <m@a.example> Subject: Reel $2,800",
        "\nMia <m@a.example> wrote:\n> $2,800",
    ],
)
def test_an_answer_that_touches_the_history_is_kept(rest):
    assert split_reply(f"2 Reels for $2000{rest}").new_text == "2 Reels for $2000"


def test_a_forward_in_an_unlisted_language_is_detected_by_its_header_structure():
    headers = "Feladó: Sam <s@b.example>\nDátum: 2027. jan. 4. 9:00\nTárgy: Hi\nCímzett: Mia"
    reply = split_reply(f"{NOTE}\n{headers}\n\n{PITCH}", "Fwd: Hi")
    assert (reply.new_text, reply.forwarded.name, reply.forwarded.address) == (
        NOTE,
        "Sam",
        "s@b.example",
    )


def test_a_forward_deep_in_a_replys_history_is_only_history():
    old = add_quote_markers(f"Look\n---------- Forwarded message ---------\n{HEADERS}\n{PITCH}")
    assert split_reply(f"Thanks\n{ATTRIBUTIONS[0]}\n{old}", "Re: Fwd: Collab").forwarded is None


@pytest.mark.parametrize(
    "text",
    [
        "Campaign\nFrom: 1 May 2027\nTo: 9 May 2027\nFee: $3,000",
        "On 3 May 2027 my manager wrote:\nwe can go to $3,000",
        "Send the draft by 5 May 2027 17:00 to <legal@brand.example>:\nthen we pay $3,000",
        "| Reel | $3,000 |\n-----\nThanks\n--\nSam\nP.S. Make it $3,200",
        "2027-05-01 17:00 GMT+1 is when it goes live\nFee: $3,000",
        "Friday, 7 May 2027, 17:00 send it to Legal <legal@brand.example>:\nthen we pay $3,000",
        "Bonus:\n>20k views: $200\n>= 90k views: $600\n\n>$5,000 needs approval",
        "Hi\n>From May we pay $3,000",
    ],
)
def test_own_words_that_look_like_history_are_kept(text):
    assert split_reply(text).new_text == text


@pytest.mark.parametrize(
    ("subject", "body", "expected"),
    [
        ("Reel", "Bonus:\n> 20k views: $200", "Bonus:\n> 20k views: $200"),
        ("Re: Reel", "> $2,800\nToo high", "Too high"),
        ("Re: Reel", ">It is\n>$2,800\nToo high", "Too high"),
        ("Re: Reel", f"{ATTRIBUTIONS[0]}\n\n>$2,800\nNo\n>2 reels\nYes", "No\nYes"),
        ("Re: Reel", f"{ATTRIBUTIONS[0]}\n> Bonus?\nYes:\n>20k views", "Yes:\n>20k views"),
    ],
)
def test_a_greater_than_sign_is_distinguished_from_a_quoted_number(subject, body, expected):
    assert split_reply(body, subject).new_text == expected


def test_no_new_text_of_the_public_replies_is_lost_and_no_history_is_kept():
    data_directory = prerequisites.require_public_data("email-replies")
    exact_match_count, ambiguous_names, extra_line_by_name = 0, [], {}
    for file in sorted((data_directory / "emails").iterdir()):
        reply = split_reply(file.read_text("utf-8"))
        labelled_lines = list_nonblank_lines(
            (data_directory / "trimmed" / file.name).read_text("utf-8")
        )
        # The labels include some quoted and forwarded text, which is never attributed to the
        # sender.
        sender_lines = [line for line in labelled_lines if not line.startswith(">")]
        parsed_lines = list_nonblank_lines(
            reply.new_text or reply.ambiguous_text or (reply.forwarded.text if sender_lines else "")
        )
        assert parsed_lines[: len(sender_lines)] == sender_lines, file.name
        exact_match_count += list_nonblank_lines(reply.new_text) == labelled_lines
        ambiguous_names += [file.stem] if reply.ambiguous_text else []
        extra_line_by_name |= (
            {file.stem: parsed_lines[len(sender_lines)]}
            if parsed_lines[len(sender_lines) :]
            else {}
        )
    assert exact_match_count >= 44
    assert ambiguous_names == ["embedded_email_17", "embedded_email_18"]
    signatures = ("--", "ᐧ", "___", "Sent from", "Sendt fra", "Envoyé depuis", "This is after the")
    assert all(line.startswith(signatures) for line in extra_line_by_name.values()), (
        extra_line_by_name
    )


WORDS = st.text("abc $,.012", min_size=1).map(lambda text: f"Own {text}".strip())


@given(st.sampled_from(ATTRIBUTIONS), st.lists(st.tuples(st.text(), WORDS), min_size=1))
def test_whatever_is_quoted_the_answers_between_are_the_new_text(attribution, pairs):
    body = "\n".join(f"{add_quote_markers('x' + quote)}\n{answer}" for quote, answer in pairs)
    assert list_nonblank_lines(split_reply(f"{attribution}\n{body}").new_text) == [
        answer for _, answer in pairs
    ]


@given(st.lists(st.sampled_from([*ATTRIBUTIONS, HEADERS, "", ">", "To: x"]) | st.text()), st.text())
def test_every_word_ends_up_as_new_or_quoted(pieces, subject):
    body = "\n".join(pieces)
    reply = split_reply(body, subject)
    combined_text = f"{reply.new_text} {reply.quoted_text}"
    assert sorted(filter(str.isalnum, combined_text)) == sorted(filter(str.isalnum, body))


@pytest.mark.parametrize("answer", ["Date: 5 May 2027", "Date: 5 May 2027\nYes", "To: Berlin"])
def test_a_labelled_line_above_a_quoted_header_block_is_new_text(answer):
    headers = "From: Maya <maya@talent.example>\nSent: 4 January 2027 10:15\nSubject: Reel"

    assert split_reply(f"{answer}\n\n{headers}\n\nWhen?", "Re: Reel").new_text == answer


def test_an_address_in_a_sentence_between_labelled_lines_is_not_a_sender():
    body = "Reel\nFrom: 1 May\nWrite to legal@brand.example\nDate: 5 May 2027"

    assert split_reply(body, "Re: Reel").new_text == body
