import pytest

from tests.support.fake_twilio import FakeTwilio
from tests.support.mail_driver import FROM_ADDRESS, SITE_URL, TALENT_ADDRESS
from tests.support.sms_driver import SmsDriver
from zagent.store.channels.deliveries import sent_sms

STATUS_PATH = "/webhooks/twilio/status"


@pytest.fixture
def phone(create_harness, smtp):
    with FakeTwilio() as twilio:
        harness = create_harness(
            twilio_account_sid=twilio.account_sid,
            twilio_auth_token=twilio.auth_token,
            twilio_from=twilio.number,
            twilio_base_url=twilio.url,
            smtp_url=smtp.url,
            mail_from=FROM_ADDRESS,
            public_url=SITE_URL,
        )
        yield SmsDriver(harness, twilio)


def report_last_status(phone, source, status, error_code):
    """Report the status of the last SMS by `source`: a callback, a forged one, or a poll."""
    message = list(phone.twilio.messages.values())[-1]
    if source == "poll":
        message.update(status=status, error_code=error_code)
        return phone.collect_sms(minutes=3)
    form = {"MessageSid": message["sid"], "MessageStatus": status, "ErrorCode": str(error_code)}
    form, headers = phone.twilio.sign_webhook(message["callback"], form)
    if source == "forgery":
        headers = {"X-Twilio-Signature": "AAAA"}
    for _ in range(2):
        response = phone.harness.http.post(STATUS_PATH, data=form, headers=headers)
        assert response.status_code == (403 if source == "forgery" else 204)
    return phone.collect_sms()


def get_settings_page(phone):
    return phone.mail_driver.request_page(phone.talent, "/account/channels").text


@pytest.mark.parametrize(
    ("source", "status", "error_code", "reason"),
    [
        ("callback", "undelivered", 30034, "not registered with the carrier"),
        ("callback", "failed", 39999, "Twilio error 39999"),
        ("poll", "undelivered", 30007, "filtered it as spam"),
        ("callback", "delivered", "", None),
        ("poll", "sent", None, None),
        ("forgery", "failed", 30034, None),
    ],
)
def test_an_sms_that_the_carrier_rejects_is_reported_and_unseen(
    phone, smtp, source, status, error_code, reason
):
    phone.submit_settings("/phone/confirm", code=phone.request_verification_code())
    deal = phone.create_escalated_deal()
    assert len(phone.collect_sms()) == 1

    assert report_last_status(phone, source, status, error_code) == []

    emails = [mail.body for mail in smtp.list_emails_to(TALENT_ADDRESS)]
    for texts in (deal.host.list_message_texts(), emails, [get_settings_page(phone)]):
        notices = [text for text in texts if "was not delivered" in text]
        assert [reason in notice for notice in notices] == ([True] if reason else [])
    answer = " ".join(phone.send_sms("yes"))
    assert ("Nothing is done yet" if reason else "Accepted") in answer
    phone.harness.advance_time(days=2)
    assert phone.harness.read(sent_sms.get, list(phone.twilio.messages)[1]) is None


def test_a_rejected_verification_code_is_reported_beside_its_form(phone):
    phone.request_verification_code()

    report_last_status(phone, "callback", "undelivered", 30006)

    assert "The code was not delivered. The number cannot receive" in get_settings_page(phone)
