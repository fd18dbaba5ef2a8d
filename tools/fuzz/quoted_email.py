"""Fuzzes the separation of an email's new text from its quoted text."""

from collections import Counter

from hypothesis import strategies as st

from tools.fuzz.strategies import assert_linear_time, join_tokens
from zagent.domain.channels.quoted_email import split_reply

ATTRIBUTIONS = [
    "On Mon, 4 Jan 2027 at 10:15, Maya <maya@talent.example> wrote:",
    "On Mon, 4 Jan 2027 at 10:15, Maya <\nmaya@talent.example> wrote:",
    "Am 04.01.2027 um 10:15 schrieb Maya <maya@talent.example>:",
    "2027年1月4日(月) 10:15 Maya <maya@talent.example>:",
    "-----Original Message-----",
    "From: Maya <maya@talent.example>\nSent: 4 January 2027 10:15\nTo: Sam\nSubject: Reel",
]
SENTENCES = [
    "We can pay $2,800.",
    "Yes",
    "On 3 May 2027 we launch.",
    "The call is at 10:15",
    "Write to legal@brand.example",
    "Deadline: 5 May 2027",
    "Date: 5 May 2027",
    "Subject: spring launch",
    "From: 1 May",
    "Thanks,",
    "Reel | $500",
    "",
]
TOKENS = [
    *ATTRIBUTIONS,
    *SENTENCES,
    *"\n\n\n\r<>>＞|-_=*:：@.,[] \ufeff\u2028",
    *("\n> ", "\n\n", "On ", "wrote:", "2027", "10:15", "a@b.example", "<a@b.example>", ">50k"),
    *("From:", "To:", "Cc:", "Sent:", "Begin forwarded message:", "-----", "GMT+01:00", "Fwd:"),
]
subjects = st.sampled_from(["", "Reel", "Re: Reel", "Fwd: Reel"])
paragraphs = st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=5).map("\n".join)
# An answer with "From:", "Subject:" and a third label is indistinguishable from a header block.
answers = paragraphs.filter(lambda text: not ("From:" in text and "Subject:" in text))


def count_characters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))


def check_no_text_is_lost(case: tuple[str, str]) -> None:
    reply = split_reply(*case)
    assert count_characters(reply.new_text + reply.quoted_text) == count_characters(case[0])
    assert count_characters(reply.ambiguous_text) <= count_characters(reply.quoted_text)


def check_reply_round_trip(case: tuple[str, str, str, bool]) -> None:
    answer, attribution, original, is_top_posted = case
    quote = "\n".join([attribution, *(f"> {line}" for line in original.split("\n"))])
    is_top_posted |= attribution.startswith("From:")  # A header block quotes all that follows it.
    body = f"{answer}\n\n{quote}" if is_top_posted else f"{quote}\n\n{answer}"
    new_text = split_reply(body, "Re: Reel").new_text
    assert new_text.split() == answer.split(), new_text


def check_linear_time(case: tuple[tuple[str, str, str], str]) -> None:
    parts, subject = case
    assert_linear_time(lambda body: split_reply(body, subject), parts, 60_000)


CASES = {
    check_no_text_is_lost: st.tuples(join_tokens(TOKENS, 30), subjects),
    check_reply_round_trip: st.tuples(
        answers, st.sampled_from(ATTRIBUTIONS), paragraphs, st.booleans()
    ),
    check_linear_time: st.tuples(st.tuples(*[join_tokens(TOKENS, 4)] * 3), subjects),
}
