import json
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import prerequisites
from zagent.domain.channels.quoted_email import ForwardedEmail
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import sanitize_text
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.inbound import parse_mail


def parse_html_mail(html):
    return parse_mail(f"Content-Type: text/html; charset=utf-8\n\n{html}".encode())


def test_every_public_sample_is_classed_right():
    data_directory = prerequisites.require_public_data("email-automatic")
    labels = json.loads((data_directory / "labels.json").read_text())
    kinds = {
        name: parse_mail((data_directory / "messages" / name).read_bytes()).kind for name in labels
    }
    assert kinds == {name: kind.replace("auto-reply", "automatic") for name, kind in labels.items()}


@pytest.mark.parametrize(
    "header",
    [
        "Subject: Out of office shoot in May",
        "Subject: Re: Automatic reply: Reel",
        "Subject: Undeliverable by Friday?",
        "Auto-Submitted: No",
        "Precedence: list",
        "X-Auto-Response-Suppress: DR, OOF, AutoReply",
    ],
)
def test_a_persons_mail_is_not_classified_as_automatic(header):
    assert parse_mail(f"From: sam@brand.example\n{header}\n\nHi".encode()).kind == "ordinary"


def test_headers_are_read_as_mail_programs_write_them():
    mail = parse_mail(
        "From: =?utf-8?q?M=C3=BCller=2C_Sam?= <Sam@Brand.example>\r\n"
        "To: Mía <mia@agent.example>,\r\n lee@brand.example;\r\n"
        "Cc: undisclosed-recipients:;\r\n"
        "Delivered-To: box+mia@agent.example\r\n"
        "In-Reply-To: <2@x>\r\nReferences: <1@x>\r\n <2@x>\r\n"
        "Subject: Grüße\r\n =?iso-8859-1?q?f=FCr?= dich\r\n\r\n€5\x00\r\n".encode()
    )
    assert mail.sender == Address("sam@brand.example", "Müller, Sam")
    assert mail.recipients == ("box+mia@agent.example", "mia@agent.example", "lee@brand.example")
    assert (mail.references, mail.subject, mail.body) == (
        ("<1@x>", "<2@x>"),
        "Grüße für dich",
        "€5",
    )


def test_a_mail_without_an_id_is_known_by_its_bytes():
    ids = [parse_mail(b"Subject: x\n\n" + body).message_id for body in (b"a", b"a", b"b")]
    assert ids[0] == ids[1] != ids[2]


def test_inline_answers_in_html_are_separated_from_blockquotes():
    mail = parse_html_mail(
        "<style>p{}</style><div>On Mon, Jan 4, 2027 at 9:00 AM Mia &lt;m@a.example&gt; wrote:<br>"
        "</div><blockquote type=cite><div>It is<br>$2,800.</div></blockquote><div>We can do "
        "<b>€2,5</b>00, see <a href='https://b.example/brief'>this</a></div>"
        "<blockquote style='margin:0 0 0 40px;border:none'>by May</blockquote>"
        "<blockquote>Old <blockquote>older</blockquote>old</blockquote>"
    )
    assert (
        mail.split_body().new_text == "We can do €2,500, see this <https://b.example/brief>\nby May"
    )
    assert "> $2,800." in mail.split_body().quoted_text


def test_deep_or_unclosed_html_loses_no_words():
    assert parse_html_mail("<div>" * 1500 + "deep").body == "deep"
    assert parse_html_mail("<p>one</p></body></html>two").body.split() == ["one", "two"]
    assert parse_html_mail("<!-- nothing -->").body == ""


def test_a_mail_attached_whole_is_the_forward_and_keeps_its_files():
    inner, outer = EmailMessage(), EmailMessage()
    inner["From"], inner["Subject"] = "Sam <sam@brand.example>", "Collab"
    inner.set_content("We pay $2,000.")
    inner.add_attachment(b"%PDF", "application", "pdf", filename="..\\../brief.pdf")
    outer.set_content("I'd do $2,200")
    outer.add_attachment(inner)
    mail = parse_mail(outer.as_bytes())
    assert mail.body == mail.split_body().new_text == "I'd do $2,200"
    assert mail.split_body().forwarded == ForwardedEmail(
        "Sam", "sam@brand.example", "Collab", "We pay $2,000."
    )
    assert [file.filename for file in mail.forwarded[0].attachments] == ["brief.pdf"]


@pytest.mark.parametrize(
    ("charset", "content"),
    [("iso-8859-1", b"\x805"), ("nonsense", "€5".encode()), ("us-ascii", "€5".encode())],
)
def test_a_loosely_labelled_charset_keeps_the_currency(charset, content):
    raw = f"Content-Type: text/plain; charset={charset}\n\n".encode() + content
    assert parse_mail(raw).body == "€5"


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"just words",
        b"Content-Type: message/rfc822\n\n" * 2000,
        b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nx\n" * 600,
        b"Content-Type: text/html\n\n" + b"<div>" * 3000,
        b"Subject: x\n\n" + b"x" * 1_000_001,
    ],
    ids=["empty", "no headers", "too deep", "too many parts", "deep html", "long text"],
)
def test_what_is_no_mail_or_past_a_limit_is_refused(raw):
    with pytest.raises(InvalidError):
        parse_mail(raw)


FRAGMENTS = [
    *(b"\n" + name + b": " for name in (b"From", b"To", b"Subject", b"References")),
    *(b"\nContent-Type: " + kind for kind in (b"text/html", b"message/rfc822", b"image/png")),
    b"\nContent-Type: multipart/mixed; boundary=b",
    b"\nContent-Transfer-Encoding: base64",
    b"\nContent-Disposition: attachment; filename*=",
    *b"\n\n|\n--b\n|; charset=utf-16|; charset=utf-7|+2AA-|=?utf-7?q?+2AA-?=|x''%00".split(b"|"),
    *b'=?x?b?A?= <a@b> ( " \xff \x00 <blockquote> </blockquote> &#0; <a'.split(),
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6), max_size=30))
def test_any_bytes_give_storable_text_or_a_validation_error(pieces):
    try:
        mail = parse_mail(b"X: y" + b"".join(pieces))
    except InvalidError:
        return
    texts = [mail.body, mail.subject, mail.message_id, *mail.recipients, *mail.references]
    texts += [text for file in mail.attachments for text in (file.filename, file.media_type)]
    assert texts == list(map(sanitize_text, texts))
