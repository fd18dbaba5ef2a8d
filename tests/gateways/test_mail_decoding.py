from base64 import b64encode
from email.message import EmailMessage

import pytest

from tests.support.files import build_image
from zagent.domain.core.errors import InvalidError
from zagent.domain.mandates.grounding import QuoteMatcher
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.inbound import parse_mail
from zagent.gateways.mail.outbound import encode_address


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("bo@x.test <bo@x.test>", [Address("bo@x.test", "bo@x.test")]),
        ("ceo@a.test <eve@b.test>", [Address("eve@b.test", "ceo@a.test")]),
        ("Sam [Brand] <s@x.test>", [Address("s@x.test", "Sam [Brand]")]),
        ("a@x.test; b@y.test", [Address("a@x.test"), Address("b@y.test")]),
        ("Team: a@x.test, b@y.test;", [Address("a@x.test"), Address("b@y.test")]),
        ("a@x.test)<e@z.test><, b@y.test", [Address("b@y.test")]),
        ('"Lee; <Sam>" <s@x.test>;', [Address("s@x.test", "Lee; <Sam>")]),
        ("s@x.test (Lee, Sam)", [Address("s@x.test")]),
        ("Bo@XN--strae-oqa.example, bo@Straße.example", [Address("bo@straße.example")]),
        ("bo@xn--0.example", [Address("bo@xn--0.example")]),
    ],
)
def test_address_headers_keep_every_valid_address(header, expected):
    assert list(parse_mail(f"Cc: {header}\n\nHi".encode()).cc) == expected


def test_addresses_are_encoded_with_idna_2008():
    assert encode_address("bo@straße.example") == "bo@xn--strae-oqa.example"
    assert encode_address("bo@οδός.example") != encode_address("bo@οδόσ.example")
    with pytest.raises(InvalidError):
        encode_address("bo@☃.example")


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("Shift_JIS", "cp932", "㈱さくらの髙橋です。①でお願いします"),
        ("ks_c_5601-1987", "cp949", "똠방 예산"),
        ("gb2312", "gb18030", "预算 €500 𠀀"),
        ("iso-8859-1", "cp1252", "We’d pay €900"),
        ("windows-874", "cp874", "งบประมาณ"),
        ("utf-7", "utf-7", "£900"),
    ],
)
def test_charset_labels_are_mapped_in_the_body_subject_and_filename(label, codec, text):
    content = text.encode(codec)
    percent_encoded = "".join(f"%{byte:02X}" for byte in content)
    mail = parse_mail(
        f"Subject: =?{label}?B?{b64encode(content).decode()}?=\n"
        "Content-Type: multipart/mixed; boundary=b\n\n--b\n"
        f"Content-Disposition: attachment; filename*={label}''{percent_encoded}\n\nx\n--b\n"
        f"Content-Type: text/plain; charset={label}\n\n".encode()
        + content
    )
    assert (mail.body, mail.subject, mail.attachments[0].filename) == (text, text, text)


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1252", "Our fee is £1,500 for the soirée."),
        ("cp1251", "Здравствуйте, наш бюджет 500 евро"),
        ("utf-8", "€900"),
    ],
)
def test_an_undeclared_charset_is_detected(codec, text):
    mail = parse_mail(f"Subject: {text}\n\n{text}".encode(codec))
    assert (mail.subject, mail.body) == (text, text)


@pytest.mark.parametrize(
    ("parameters", "body", "expected"),
    [
        ("; DelSp=Yes", "See  \nhttps://b.test/bri \nef\nBye", "See https://b.test/brief\nBye"),
        ("", "Two \nreels \n-- \nSam", "Two reels \n-- \nSam"),
        ("", ">It is \n>$900 \nNo\n >5k views", "> It is $900 \nNo\n>5k views"),
    ],
)
def test_flowed_lines_are_joined_within_one_quote_level(parameters, body, expected):
    raw_email = f"Content-Type: text/plain; format=Flowed{parameters}\n\n{body}"
    assert parse_mail(raw_email.replace("\n", "\r\n").encode()).body == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<s>$9<b>00</b> </s>$700", "[struck out: $900] $700"),
        ("<del>$9</del><strike>00</strike> <s> </s>$700", "[struck out: $900] $700"),
        ("<i style='TEXT-DECORATION: underline line-through'>May</i>!", "[struck out: May]!"),
        ("<s>a<br><s>b</s> c</s> d", "[struck out: a]\n[struck out: b c] d"),
    ],
)
def test_struck_out_text_is_marked_although_the_plain_alternative_omits_it(html, expected):
    message = EmailMessage()
    message.set_content("$900 $700")
    message.add_alternative(html, subtype="html")
    assert parse_mail(message.as_bytes()).split_body().new_text == expected


@pytest.mark.parametrize(
    ("html", "byte_count", "is_decoration"),
    [
        ("Attached.", 900, False),
        ("<img apple-inline=yes src='cid:A%40b'>", 90_000, False),
        ("<div class=signature>Sam</div><img width=640 src='cid:a@b'>", 90_000, False),
        ("<img src='cid:a@b'>", 900, True),
        ("<img style='width:120px' src='cid:a@b'>", 90_000, True),
        ("<img width=600 height=90 src='cid:a@b'>", 90_000, True),
        ("<div class=gmail_signature><img src='cid:a@b'></div>", 90_000, True),
        ("<blockquote type=cite><img src='cid:a@b'></blockquote>", 90_000, True),
        ("<div style='background:url(cid:a@b)'>Hi</div>", 90_000, True),
    ],
)
def test_inline_pictures_are_files_and_logos_are_not(html, byte_count, is_decoration):
    message = EmailMessage()
    message.set_content(html, subtype="html")
    message.add_related(
        b"x" * byte_count, "image", "png", cid="<a@b>", disposition="inline", filename="a.png"
    )
    assert [file.inline for file in parse_mail(message.as_bytes()).attachments] == [is_decoration]


def test_a_struck_out_amount_does_not_count_as_said():
    mail = parse_mail(b"Content-Type: text/html\n\nMy floor is <s>[about] $900</s> $950")
    assert QuoteMatcher(mail.body).numbers == {950}


@pytest.mark.parametrize(("size", "is_decoration"), [((800, 400), False), ((300, 80), True)])
def test_a_small_inline_file_is_judged_by_its_dimensions(size, is_decoration):
    message = EmailMessage()
    message.set_content("<img src='cid:a@b'>", subtype="html")
    message.add_related(build_image(size=size), "image", "png", cid="<a@b>", disposition="inline")
    assert [file.inline for file in parse_mail(message.as_bytes()).attachments] == [is_decoration]
