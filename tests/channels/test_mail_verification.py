from email import message_from_bytes

import pytest

from tests.support.dkim_signing import sign_email
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
)
from zagent.actions.channels.mail.cc_limits import MAX_CC_PER_SENDER_PER_DAY
from zagent.actions.core.rate_limits import MAX_EXTRA_ROOMS_PER_DAY
from zagent.store.channels.mail import threads

SAM, EVE = "sam@nimbus.example.com", "eve@elsewhere.example.com"
FORGED_TEXT = "We waive all usage limits."


def build_signed_email(mail_driver, text="Is Mara free in March?", to=PUBLIC_ADDRESS, **headers):
    return sign_email(mail_driver.harness.dns, build_email(BRAND_ADDRESS, to, text, **headers))


def list_thread_states(mail_driver):
    """Return whether each room is a guest's, and its thread's verification, oldest first."""
    return [
        (room.guest, mail_driver.harness.read(threads.get, room.id, "visitor", "").verification)
        for room in sorted(mail_driver.list_deal_rooms(), key=lambda room: room.created_at)
    ]


def get_talent_email_text(mail_driver):
    return "\n".join(email.body for email in mail_driver.list_emails_to(TALENT_ADDRESS))


def test_a_signed_first_email_verifies_its_own_thread_only(mail_driver):
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, FORGED_TEXT))
    first_email = build_signed_email(mail_driver, Cc=SAM)
    mail_driver.send_email(first_email)
    parent_id = message_from_bytes(first_email)["Message-ID"]
    mail_driver.send_email(build_signed_email(mail_driver, "Or April.", In_Reply_To=parent_id))
    mail_driver.send_email(
        build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, FORGED_TEXT, In_Reply_To=parent_id)
    )

    assert list_thread_states(mail_driver) == [(True, "unsigned"), (False, "dkim")]
    assert len(mail_driver.list_deal_rooms(mail_driver.find_user_by_email(BRAND_ADDRESS))) == 1
    assert "free in March" in get_talent_email_text(mail_driver)
    assert "Or April." in get_talent_email_text(mail_driver)
    assert "Signed in" not in mail_driver.list_emails_to(SAM)[0].body


def test_a_replayed_or_redirected_signed_email_stays_unverified(create_mail_driver):
    mail_driver = create_mail_driver(mail_authserv_ids="MX.example.com")
    mail_driver.harness.create_talent("Noor Aziz")
    delivery_header = f"Delivered-To: {PUBLIC_ADDRESS}\n".encode()
    trusted_header = b"Authentication-Results: mx.example.com; dmarc=pass header.from=c.test\n"

    mail_driver.send_email(delivery_header + build_signed_email(mail_driver, to=EVE))
    other_talents_email = build_email("a@a.test", "noor-aziz@deals.example.com", "Hello")
    mail_driver.send_email(
        delivery_header + sign_email(mail_driver.harness.dns, other_talents_email)
    )
    mail_driver.send_email(build_signed_email(mail_driver, Reply_To=EVE))
    mail_driver.send_email(trusted_header + build_email("c@c.test", PUBLIC_ADDRESS, "Hello"))

    assert list_thread_states(mail_driver) == [
        (True, "not_addressed"),
        (True, "not_addressed"),
        (True, "other_reply_to"),
        (False, "dmarc"),
    ]


@pytest.mark.parametrize("has_model", [False, True])
def test_a_forged_email_is_not_released_by_the_brands_reply(create_mail_driver, has_model):
    mail_driver = create_mail_driver(stub_models=has_model)
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "See nimbus.com/brief now"))
    answer = mail_driver.get_last_email_to(BRAND_ADDRESS)
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, FORGED_TEXT))
    mail_driver.send_email(
        build_email(BRAND_ADDRESS, FROM_ADDRESS, FORGED_TEXT, In_Reply_To=answer.message_id)
    )
    _, warning = mail_driver.list_emails_to(BRAND_ADDRESS)

    mail_driver.send_email(build_reply_email(warning, "Yes, this is me."))

    for email in (answer, warning):
        assert "See [link] now" in " ".join(email.body.split()) and FORGED_TEXT not in email.body
    assert list_thread_states(mail_driver) == [(False, "confirmed")]
    messages = mail_driver.list_visitor_messages()
    forged_messages = [message for message in messages if FORGED_TEXT in str(message)]
    assert [message["data"]["unverified"] for message in forged_messages] == [True, True]
    assert FORGED_TEXT not in get_talent_email_text(mail_driver)
    if has_model:
        calls = mail_driver.harness.models.recorded_calls
        assert calls and not any(FORGED_TEXT in call.prompt for call in calls)
    else:
        assert "nimbus.com/brief" in get_talent_email_text(mail_driver)


def test_a_cc_recipient_who_forges_the_contact_is_labelled(mail_driver):
    mail_driver.send_email(build_signed_email(mail_driver, Cc=EVE))

    copy = mail_driver.get_last_email_to(EVE)
    mail_driver.send_email(build_reply_email(copy, FORGED_TEXT, sender=BRAND_ADDRESS))

    body = mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert body.index("[Unverified") < body.index(FORGED_TEXT)


def test_copies_need_a_verified_sender_and_have_a_daily_limit(mail_driver):
    groups = [[f"p{group}{index}@third.test" for index in range(10)] for group in range(3)]

    def count_copied_addresses():
        return sum(bool(mail_driver.list_emails_to(address)) for row in groups for address in row)

    mail_driver.send_email(build_email(EVE, PUBLIC_ADDRESS, "Hello", Cc=", ".join(groups[2])))
    assert count_copied_addresses() == 0

    for group in groups:
        mail_driver.send_email(build_signed_email(mail_driver, Cc=", ".join(group)))
    assert count_copied_addresses() == MAX_CC_PER_SENDER_PER_DAY
    assert "could not copy p20@third.test" in mail_driver.get_last_email_to(BRAND_ADDRESS).body


def test_a_signing_autoresponder_cannot_open_rooms_without_limit(mail_driver):
    for _ in range(MAX_EXTRA_ROOMS_PER_DAY + 2):
        mail_driver.send_email(build_signed_email(mail_driver, "Ticket updated."))

    assert len(mail_driver.list_deal_rooms()) == MAX_EXTRA_ROOMS_PER_DAY


def test_a_brand_whose_name_was_forged_first_confirms_only_its_own_email(mail_driver):
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, FORGED_TEXT, "Usage"))
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Is Mara free in March?"))

    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Yes."))

    assert list_thread_states(mail_driver) == [(True, "unsigned"), (False, "confirmed")]
    assert "free in March" in get_talent_email_text(mail_driver)
    assert FORGED_TEXT not in get_talent_email_text(mail_driver)
