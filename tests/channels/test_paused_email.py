"""Email that is still queued when the talent pauses their agent."""

import pytest

from tests.support.gated_model import set_mode
from tests.support.harness import DealDriver, build_terms
from tests.support.mail_driver import BRAND_ADDRESS, build_reply_email
from zagent.store.core import jobs


@pytest.fixture
def mail_driver(create_mail_driver):
    return create_mail_driver(stub_models=True)


@pytest.fixture
def deal(mail_driver):
    visitor = mail_driver.create_verified_brand()
    return DealDriver(visitor.room_id, mail_driver.talent, visitor.person)


@pytest.mark.parametrize("modes", [["paused"], ["paused", "auto"], ["paused", "auto", "paused"]])
def test_a_queued_reply_and_quote_are_not_emailed(mail_driver, deal, modes):
    sent_emails = mail_driver.list_emails_to(BRAND_ADDRESS)
    deal.visitor.queue_reply("Here is my price.", ("propose_terms", {"terms": build_terms(240000)}))
    mail_driver.post_email(build_reply_email(sent_emails[-1], "Would $2,400 do?"))
    mail_driver.harness.drain()
    assert "Here is my price." in deal.visitor.list_message_texts()

    set_mode(deal, *modes)
    mail_driver.harness.advance_time(seconds=10)

    assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == len(sent_emails)
    assert sum("Would $2,400 do?" in text for text in deal.host.list_message_texts()) == 1


def test_a_queued_wake_is_emailed_as_the_talents_words_alone(mail_driver, deal):
    deal.host.queue_reply("Here is a draft.", ("relay", {"text": "March works."}))
    deal.host.send_message("Tell them that March works.")
    mail_driver.harness.models.queue_reply("wake", "visitor", "Good news from Mara!")
    deal.host.send_draft(deal.host.list_drafts()[0])

    set_mode(deal, "paused")
    mail_driver.harness.advance_time(seconds=10)

    email = mail_driver.get_last_email_to(BRAND_ADDRESS)
    assert email.body.startswith("Hi Dana,\n\nMarch works.")
    assert "Good news" not in email.body
    assert "AI agent" not in email.body
    assert email.sender.name == "Mara Vale"


def test_a_queued_reminder_is_not_emailed(mail_driver, deal):
    deal.visitor.propose(build_terms())
    harness = mail_driver.harness
    harness.advance_time(minutes=10)
    message_count = len(deal.visitor.list_messages())
    while len(deal.visitor.list_messages()) == message_count:
        harness.clock.set(harness.read(jobs.find_next_due_time))
        harness.drain()
    assert "waiting for your approval" in deal.visitor.list_message_texts()[-1]

    set_mode(deal, "paused")
    harness.advance_time(seconds=10)

    assert "following up" not in mail_driver.get_last_email_to(BRAND_ADDRESS).body
