"""A brand's email in review mode, and the reply codes that release its answer."""

import pytest

from tests.support.gated_model import set_mode
from tests.support.harness import DealDriver, build_terms
from tests.support.mail_driver import BRAND_ADDRESS, TALENT_ADDRESS, build_reply_email
from zagent.actions.deals import reply_drafts


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("SEND {}", "Here is my price."),
        ("Replace {}: Thanks, Bo.\n\nSent from my iPhone", "Thanks, Bo."),
        ("DISCARD {}", None),
    ],
)
def test_the_brand_is_emailed_only_what_a_reply_code_releases(
    create_mail_driver, command, expected_text
):
    mail_driver = create_mail_driver(stub_models=True)
    visitor = mail_driver.create_verified_brand()
    deal = DealDriver(visitor.room_id, mail_driver.talent, visitor.person)
    set_mode(deal, "review")
    sent_emails = mail_driver.list_emails_to(BRAND_ADDRESS)
    deal.visitor.queue_reply("Here is my price.", ("propose_terms", {"terms": build_terms(150000)}))
    deal.visitor.queue_reply("")
    mail_driver.send_email(build_reply_email(sent_emails[-1], "Would $1,500 do?"))
    mail_driver.harness.advance_time(seconds=10)
    assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == len(sent_emails)
    notification = mail_driver.get_last_email_to(TALENT_ADDRESS)
    for text in ("Would $1,500 do?", "Here is my price.", "$2,800", "REPLACE"):
        assert text in notification.body

    [draft] = deal.host.list_drafts()
    mail_driver.send_email(build_reply_email(notification, command.format(draft["code"])))
    mail_driver.harness.advance_time(seconds=10)

    new_emails = mail_driver.list_emails_to(BRAND_ADDRESS)[len(sent_emails) :]
    assert (len(new_emails), deal.host.list_drafts()) == (bool(expected_text), [])
    for email in new_emails:
        assert expected_text in email.body
        assert "$2,800" in email.body
        assert "iPhone" not in email.body


def test_a_guest_draft_over_the_notification_limit_is_queued_without_an_email(
    mail_driver, monkeypatch
):
    monkeypatch.setattr(reply_drafts, "MAX_GUEST_NOTIFICATIONS_PER_DAY", 1)
    harness, talent = mail_driver.harness, mail_driver.talent
    guest_deals = [harness.create_guest_deal(talent) for _ in range(2)]
    email_counts, draft_ids = [], set()

    for deal in (*guest_deals, harness.create_deal(talent)):
        set_mode(deal, "review")
        deal.visitor.propose(build_terms(150000))
        harness.advance_time(seconds=10)
        [draft] = deal.host.list_drafts()
        draft_ids.add(draft["id"])
        assert any("waits for your review" in text for text in deal.host.list_message_texts())
        email_counts.append(len(mail_driver.list_emails_to(TALENT_ADDRESS)))

    assert email_counts == [1, 1, 2]  # The limit does not apply to the verified brand's draft.
    items = talent.get("/action-items")["action_items"]
    assert {item["draft"]["id"] for item in items if item.get("draft")} == draft_ids
