from dataclasses import replace
from datetime import UTC, datetime
from email import message_from_bytes

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.mail_servers import Certificate, Dovecot, SmtpServer
from zagent.domain.channels.email_body import EmailBody
from zagent.domain.core.errors import InvalidError, UnavailableError
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.imap import ImapInbox
from zagent.gateways.mail.inbound import parse_mail
from zagent.gateways.mail.outbound import (
    OutboundAttachment,
    OutboundMail,
    compose_email,
    generate_message_id,
)
from zagent.gateways.mail.server_url import parse_server_url
from zagent.gateways.mail.smtp import RejectedRecipient, SmtpSender

pytestmark = pytest.mark.anyio
SAM, LEE = "sam@brand.example", "lee@brand.example"
MAIL = OutboundMail(
    message_id=generate_message_id("agent.example"),
    date=datetime(2027, 1, 4, tzinfo=UTC),
    sender=Address("mia@agent.example", "Mía, via her agent"),
    to=(Address(SAM),),
    cc=(Address(LEE, 'Lee "Legal", Jr.'),),
    subject="Re: Reel für März",
    body=EmailBody(blocks=["€2,800 works.\n.\nThanks"]),
)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def dovecot(certificate):
    with Dovecot(certificate) as server:
        yield server


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


async def test_a_mail_arrives_whole_after_an_outage(smtp):
    long_id, link = f"<{'x' * 150}@outlook.example>", "https://agent.example/u/" + "t" * 120
    mail = replace(
        MAIL,
        references=("<a@b>", long_id),
        reply_to=Address("secret@agent.example"),
        unsubscribe_url=link,
        attachments=(OutboundAttachment("Vertrag ü.pdf", "application/pdf", b"%PDF\xff"),),
    )
    smtp.stop()
    with pytest.raises(UnavailableError):
        await SmtpSender(smtp.url).send(mail)
    smtp.start()
    assert await SmtpSender(smtp.url).send(mail) == []
    [envelope] = smtp.received
    assert envelope.recipients == [SAM, LEE]
    for name in ("message_id", "references", "sender", "reply_to", "to", "cc", "subject"):
        assert getattr(envelope.mail, name) == getattr(mail, name)
    assert (envelope.mail.body, envelope.mail.kind) == (mail.body.blocks[0], "automatic")
    [file] = envelope.mail.attachments
    assert (file.filename, file.content) == ("Vertrag ü.pdf", b"%PDF\xff")
    assert f"In-Reply-To: {long_id}\r\n".encode() in envelope.raw
    assert f"<{link}>\r\nList-Unsubscribe-Post: List-Unsubscribe=One-Click".encode() in envelope.raw


@given(st.text())
@example("x\r\nBcc: spy@evil.example")
@example("=?utf-8?q?x=0D=0ABcc:_spy@evil.example?=")
@example('é", <spy@evil.example>, "' * 9)
@example("😀" * 300)
def test_users_text_adds_no_header_or_recipient(text):
    def compose_with_text(user_text):
        file = OutboundAttachment(user_text, user_text, b"x")
        return compose_email(
            replace(MAIL, subject=user_text, to=(Address(SAM, user_text),), attachments=(file,))
        )

    raw = compose_with_text(text)
    assert message_from_bytes(raw).keys() == message_from_bytes(compose_with_text("plain")).keys()
    assert parse_mail(raw).recipients == (SAM, LEE)
    assert raw.isascii()
    assert max(map(len, raw.splitlines())) <= 998


@pytest.mark.parametrize("email", ["", "sam", f"{SAM}\nBcc: {LEE}", f"{SAM}, {LEE}", "a@b..c"])
def test_a_bad_address_is_refused(email):
    with pytest.raises(InvalidError, match="cannot be sent"):
        compose_email(replace(MAIL, to=(Address(email),)))


async def test_a_refused_copy_is_reported_and_can_be_sent_alone(smtp):
    sender = SmtpSender(smtp.url)
    smtp.rejections[LEE] = "452 Full"
    assert await sender.send(MAIL) == [RejectedRecipient(LEE, "452 Full", is_permanent=False)]
    smtp.rejections.clear()
    await sender.send(MAIL, envelope_recipients=[LEE])
    assert [item.recipients for item in smtp.received] == [[SAM], [LEE]]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ({"data_reply": "451 Later"}, UnavailableError),
        ({"data_reply": "554 Spam"}, InvalidError),
        ({"rejections": {SAM: "550 Gone", LEE: "550 Gone"}}, InvalidError),
        ({"rejections": {SAM: "550 Gone", LEE: "450 Later"}}, UnavailableError),
        ({"rejections": {SAM: "530 Sign in", LEE: "530 Sign in"}}, UnavailableError),
    ],
)
async def test_an_smtp_error_is_classified_as_transient_or_permanent(smtp, fault, error):
    vars(smtp).update(fault)
    with pytest.raises(error):
        await SmtpSender(smtp.url).send(MAIL)


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("implicit", [True, False])
async def test_sending_needs_a_trusted_certificate_and_the_password(certificate, implicit):
    login = ("mia@agent.example", "p@ss/w#rd")
    with SmtpServer(login=login, certificate=certificate, implicit_tls=implicit) as smtp:
        url, tls_context = smtp.url + "?tls=required", certificate.create_client_context()
        with pytest.raises(UnavailableError, match="CERTIFICATE"):
            await SmtpSender(url).check()
        with pytest.raises(UnavailableError, match="password"):
            await SmtpSender(url.replace("ss%2F", ""), tls_context=tls_context).check()
        await SmtpSender(url, tls_context=tls_context).send(MAIL)
        assert len(smtp.list_emails_to(SAM)) == 1


async def test_required_tls_never_falls_back_to_plain(smtp):
    with pytest.raises(UnavailableError, match="STARTTLS"):
        await SmtpSender(smtp.url + "?tls=required").send(MAIL)


def test_only_loopback_or_an_explicit_choice_goes_unencrypted():
    hosts = ["mail.example", "localhost.example", "localhost", "[::1]:25", "mail.example?tls=off"]
    modes = [parse_server_url(f"smtp://{host}", "smtp").tls for host in hosts]
    assert modes == ["starttls", "starttls", "off", "off", "off"]


@pytest.mark.parametrize(
    "url", ["http://u:hush@h", "imap://u:hush/x@h", "imap://u:1/hush@h", "imap://u:hush@h?tls=off"]
)
def test_a_bad_url_is_refused_without_showing_the_password(url):
    with pytest.raises(InvalidError) as error:
        ImapInbox(url)
    assert "hush" not in str(error.value)


def build_raw_email(number, size=1):
    return f"Subject: {number}\r\n\r\n{'x' * size}\r\n".encode()


async def test_a_label_is_read_in_order_once_and_left_unread(dovecot):
    mailbox = "Brand deals/Größe"
    for number in range(3):
        dovecot.deliver(build_raw_email(number), mailbox, user="mia@home.example")
    dovecot.deliver(build_raw_email("private"), user="mia@home.example")
    inbox = ImapInbox(dovecot.build_url(mailbox, user="mia@home.example"))
    first = await inbox.fetch_after(None, limit=2)
    second = await inbox.fetch_after(first[-1].cursor)
    assert [mail.raw for mail in first + second] == [
        build_raw_email(0),
        build_raw_email(1),
        build_raw_email(2),
    ]
    assert await inbox.fetch_after(second[-1].cursor) == []
    with dovecot.connect_client("mia@home.example") as client:
        assert b"UNSEEN 3" in client.status('"Brand deals/Gr&APYA3w-e"', "(UNSEEN)")[1][0]


async def test_a_renumbered_folder_is_read_from_its_start(dovecot):
    inbox = ImapInbox(dovecot.build_url("Again"))
    dovecot.deliver(build_raw_email(1), "Again")
    [old] = await inbox.fetch_after(None)
    with dovecot.connect_client() as client:
        client.delete("Again")
    dovecot.deliver(build_raw_email(2), "Again")
    assert [mail.raw for mail in await inbox.fetch_after(old.cursor)] == [build_raw_email(2)]


async def test_an_oversized_mail_is_skipped_with_a_reason(dovecot):
    dovecot.deliver(build_raw_email(1, size=900), "Big")
    dovecot.deliver(build_raw_email(2), "Big")
    oversized_mail, small_mail = await ImapInbox(
        dovecot.build_url("Big"), max_bytes=500
    ).fetch_after(None)
    assert (oversized_mail.raw, small_mail.raw) == (b"", build_raw_email(2))
    assert "limit is 500" in oversized_mail.skip_reason


@pytest.mark.parametrize("scheme", ["imap", "imaps"])
async def test_reading_needs_a_trusted_certificate(dovecot, certificate, scheme):
    url = dovecot.build_url(scheme=scheme) + "?tls=required"
    assert (
        await ImapInbox(url, tls_context=certificate.create_client_context()).fetch_after(None)
        == []
    )
    with pytest.raises(UnavailableError, match="CERTIFICATE"):
        await ImapInbox(url).check()


async def test_the_check_names_a_missing_folder_or_wrong_password(dovecot):
    with pytest.raises(InvalidError, match="Nowhere"):
        await ImapInbox(dovecot.build_url("Nowhere")).check()
    with pytest.raises(UnavailableError, match="password"):
        await ImapInbox(dovecot.build_url().replace("word", "")).check()


@pytest.mark.parametrize(
    "addresses",
    [["127.0.0.1"], ["10.0.0.5"], ["100.64.0.1"], ["::ffff:127.0.0.1"], ["fd00::1"], ["224.0.0.1"]],
)
async def test_a_users_mailbox_cannot_be_on_a_private_network(monkeypatch, addresses):
    monkeypatch.setattr("socket.create_connection", lambda *_: pytest.fail("It connected."))
    inbox = ImapInbox("imaps://u:p@mail.example", public_only=True, resolve=lambda _: addresses)
    with pytest.raises(InvalidError, match="not a public"):
        await inbox.check()
