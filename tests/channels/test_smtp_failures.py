import re

import pytest

from tests.operations.operator_helpers import create_operator_client
from tests.support.booking_driver import BookingDriver
from tests.support.harness import build_terms, list_failed_jobs
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
)
from tests.support.mail_servers import SmtpServer
from zagent.gateways.media import compute_media_key
from zagent.store.invitations import list_invitations

COLLEAGUE, ACCOUNTS = "sam@nimbus.example.com", "accounts@nimbus.example.com"

# The attribute of `SmtpServer` that fails, its reply, and whether the email is kept.
SMTP_FAILURES = [
    ("data_reply", "451 4.3.0 Try again", True),
    ("data_reply", "550 5.4.5 Daily user sending limit exceeded", True),
    ("rejections", "550 5.4.5 Daily user sending limit exceeded", True),
    (
        "data_reply",
        "554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException",
        True,
    ),
    ("data_reply", "554 Message rejected: Email address is not verified.", True),
    ("data_reply", "550 The from address does not match a verified Sender Identity", True),
    ("rejections", "554 5.7.1 <dana@nimbus.example.com>: Relay access denied", True),
    ("rejections", "553 5.7.1 Sender address rejected: not owned by user", True),
    ("sender_reply", "550 Denied", True),
    ("rejections", "550 5.1.1 User unknown in relay recipient table", False),
    ("rejections", "550 <quota@sandbox.example.com> is not here", False),
    ("rejections", "552 5.2.2 The recipient has exceeded their quota", False),
    ("data_reply", "554 5.7.1 Rejected as spam", False),
    ("data_reply", "552 5.3.4 Message too big", False),
]


@pytest.fixture
def smtp():
    with SmtpServer(max_bytes=200_000) as server:
        yield server


def count_failure_notices(pane):
    return sum("was not delivered" in text for text in pane.list_message_texts())


def test_an_smtp_failure_keeps_the_email_or_is_reported_to_its_sender(mail_driver, smtp):
    harness, operator = mail_driver.harness, create_operator_client(mail_driver.harness)
    mail_driver.create_verified_brand()

    for index, (attribute, reply, is_kept) in enumerate(SMTP_FAILURES):
        notice_count = count_failure_notices(mail_driver.host)
        mail_driver.host.send_message(f"Update {index}.")
        setattr(smtp, attribute, {BRAND_ADDRESS: reply} if attribute == "rejections" else reply)
        mail_driver.host.send_message("send")
        harness.advance_time(seconds=6)
        assert reply[-6:] in operator.fetch_texts("/z-agent/ops", "main")[0], reply

        smtp.rejections, smtp.data_reply, smtp.sender_reply = {}, "250 OK", "250 OK"
        harness.advance_time(seconds=30)

        bodies = [mail.body for mail in mail_driver.list_emails_to(BRAND_ADDRESS)]
        assert sum(f"Update {index}." in body for body in bodies) == is_kept, reply
        assert count_failure_notices(mail_driver.host) - notice_count == (not is_kept), reply
        assert harness.read(list_failed_jobs) == []


@pytest.mark.parametrize("fault", ["too large", "missing", "damaged"])
def test_an_email_goes_out_without_an_undeliverable_attachment(mail_driver, fault):
    mail_driver.create_verified_brand()
    content = b"Audience: runners.\n" * (10_000 if fault == "too large" else 1)
    files = [("kit.txt", content), ("rates.txt", b"Ask me.")]
    last_email = mail_driver.get_last_email_to(TALENT_ADDRESS)
    mail_driver.send_email(build_reply_email(last_email, "My kit.", files=files))
    [path] = mail_driver.harness.settings.data_dir.rglob(compute_media_key(content))
    if fault == "missing":
        path.unlink()
    elif fault == "damaged":
        path.write_bytes(b"other bytes")

    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "send"))
    mail_driver.harness.advance_time(seconds=10)

    mail = mail_driver.get_last_email_to(BRAND_ADDRESS)
    assert [file.filename for file in mail.attachments] == ["rates.txt"]
    assert "My kit." in mail.body and re.search("“kit.txt” .* attach", mail.body)
    notice = mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert "was sent without “kit.txt”" in notice and fault in notice


def bounce_last_email(mail_driver, recipient, header_name):
    """Deliver, twice, a bounce that quotes only `header_name` of the last email to `recipient`."""
    raw = [email.raw for email in mail_driver.smtp.received if recipient in email.recipients][-1]
    header = re.search(rf"(?m)^{header_name}:.*(\n .*)*", raw.decode())[0]
    report = f"Action: failed\nStatus: 5.1.1\n\nTo: {recipient}\n{header}"
    bounce = build_email("MAILER-DAEMON@nimbus.example.com", FROM_ADDRESS, report)
    assert [mail_driver.send_email(bounce), mail_driver.send_email(bounce)] == ["bounce"] * 2


@pytest.mark.parametrize("header_name", ["Message-ID", "Reply-To", "X-Zagent-Delivery-Id"])
def test_a_bounce_is_found_by_any_quoted_identifier(mail_driver, header_name):
    mail_driver.create_verified_brand(Cc=COLLEAGUE)

    bounce_last_email(mail_driver, BRAND_ADDRESS, header_name)

    assert count_failure_notices(mail_driver.host) == 1


def test_the_talent_is_emailed_once_per_streak_of_failures_to_a_brand(mail_driver, smtp):
    mail_driver.create_verified_brand()

    def send_brand_email(text, *refused_addresses):
        smtp.rejections = dict.fromkeys(refused_addresses, "550 5.1.1 No such user")
        path = f"{mail_driver.host.path}/to-brand"
        mail_driver.talent.post(path, {"text": text, "client_id": text})
        for _ in range(3):
            mail_driver.harness.advance_time(seconds=10)

    def count_notice_emails():
        emails = mail_driver.list_emails_to(TALENT_ADDRESS)
        return sum("was not delivered" in email.body for email in emails)

    send_brand_email("One", BRAND_ADDRESS)
    send_brand_email("Two")
    bounce_last_email(mail_driver, BRAND_ADDRESS, "Message-ID")
    send_brand_email("Three", BRAND_ADDRESS)
    assert (count_notice_emails(), count_failure_notices(mail_driver.host)) == (1, 3)

    send_brand_email("Four")
    send_brand_email("Five", BRAND_ADDRESS)
    assert count_notice_emails() == 2
    email_count = len(smtp.received)
    bounce_last_email(mail_driver, TALENT_ADDRESS, "Message-ID")
    assert len(smtp.received) == email_count


def test_a_bounced_invoice_is_shown_as_failed_to_its_issuer(mail_driver):
    harness, talent = mail_driver.harness, mail_driver.talent
    deal = harness.create_deal(talent, harness.create_brand(email=BRAND_ADDRESS))
    booking = BookingDriver(harness, build_terms(billing_email=ACCOUNTS), deal=deal)
    path = f"/invoices/{booking.send_invoice()['id']}"

    bounce_last_email(mail_driver, ACCOUNTS, "X-Zagent-Delivery-Id")

    error = talent.get(path)["sending"]["email_error"]
    assert f"not delivered to {ACCOUNTS}" in error and "5.1.1" in error
    assert error in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert count_failure_notices(deal.host) == 1


def test_a_bounced_invitation_is_shown_as_failed_to_the_inviter(mail_driver):
    talent = mail_driver.talent
    talent.post("/members", {"name": "Sam Roe", "email": COLLEAGUE})

    bounce_last_email(mail_driver, COLLEAGUE, "X-Zagent-Delivery-Id")

    [invitation] = mail_driver.harness.read(list_invitations, talent.id)
    assert invitation.status == "failed"
    assert invitation.error in mail_driver.request_page(talent, "/account/members").text
    assert f"not delivered to {COLLEAGUE}" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
