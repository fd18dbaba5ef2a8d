from datetime import timedelta

import pytest

from tests.support.harness import build_terms
from tests.support.mail_driver import TALENT_ADDRESS, extract_link_path
from tests.support.page_client import PageClient
from zagent.actions.channels.digest_settings import start_digest_schedule
from zagent.actions.core.jobs import SendDigest
from zagent.store.core import jobs

OWNER_ADDRESS, MANAGER_ADDRESS = "olu@north.example.com", "sam@north.example.com"


def list_digests(mail_driver, address=TALENT_ADDRESS):
    emails = mail_driver.list_emails_to(address)
    return [mail for mail in emails if mail.subject.startswith("Your deals today")]


def create_decision(mail_driver):
    deal = mail_driver.harness.create_deal(mail_driver.talent)
    deal.visitor.propose(build_terms(perpetual_use=True))
    mail_driver.harness.write(start_digest_schedule)


def test_the_digest_lists_what_waits_is_due_and_is_late(create_mail_driver, database_url):
    mail_driver = create_mail_driver(database_url=database_url)
    harness, talent = mail_driver.harness, mail_driver.talent
    agency = mail_driver.create_agency(OWNER_ADDRESS)
    manager = harness.add_member(agency, "Sam Reed", MANAGER_ADDRESS)
    agency.put(f"/roster/{talent.handle}/manager", {"manager": manager.user_id})
    for brand_name, due_on in (
        ("Acme", "2027-02-01"),
        ("Birch", "2027-02-12"),
        ("Cove", "2027-06-01"),
    ):
        deal = harness.create_deal(talent, harness.create_brand(brand_name))
        deal.book(
            build_terms(due_on=due_on, payment_schedule=[{"amount": 280000, "trigger": "booking"}])
        )
    invoice = next(
        item for item in talent.get("/action-items")["action_items"] if item["kind"] == "invoice"
    )
    talent.post(f"/invoices/{invoice['id']}/send", {})
    assert PageClient(talent).fetch_badge_counts()["Needs you"] == "2"  # The other two drafts.
    harness.advance_time(days=36)
    create_decision(mail_driver)

    harness.advance_time(days=1)

    [digest], [manager_digest] = (
        list_digests(mail_driver),
        list_digests(mail_driver, MANAGER_ADDRESS),
    )
    assert digest.subject == manager_digest.subject == "Your deals today: 1 waiting, 3 due, 2 late"
    due_text, _, late_text = digest.body.partition("\nDue\n")[2].partition("\nLate\n")
    assert "Birch\n1 Instagram Reel, due 12 February 2027" in due_text
    assert (
        "Acme\n1 Instagram Reel, due 1 February 2027" in late_text and "$2,800 unpaid" in late_text
    )
    assert "exclusivity: none, due on: 31 March 2027, …)\n" in digest.body
    assert "Acme, for Mara Vale" in manager_digest.body
    assert mail_driver.request_page(
        manager, extract_link_path(manager_digest.body, "/as/")
    ).is_success
    assert list_digests(mail_driver, OWNER_ADDRESS) == []


def test_one_digest_a_day_follows_the_time_zone_through_restarts_and_outages(mail_driver):
    harness = mail_driver.harness
    create_decision(mail_driver)
    form = {"is_enabled": "on", "time_zone": "Asia/Tokyo"}
    mail_driver.request_page(mail_driver.talent, "/account/channels/digest", form)
    harness.advance_time(hours=10, minutes=59)
    assert list_digests(mail_driver) == []

    mail_driver.smtp.stop()
    harness.clock.advance(timedelta(minutes=1))
    harness.drain(allow_failures=True)
    mail_driver.smtp.start()
    harness.advance_time(minutes=10)
    assert len(list_digests(mail_driver)) == 1

    harness.write(start_digest_schedule)
    harness.write(jobs.enqueue_job, SendDigest(mail_driver.talent.user_id))
    harness.advance_time(hours=23)
    assert len(list_digests(mail_driver)) == 1
    harness.advance_time(hours=1)
    assert len(list_digests(mail_driver)) == 2


@pytest.mark.parametrize("change", ["switch_off", "unsubscribe", "answer"])
def test_no_digest_is_sent_when_it_is_unwanted_or_empty(mail_driver, change):
    talent = mail_driver.talent
    create_decision(mail_driver)
    mail_driver.harness.advance_time(days=1)
    [digest] = list_digests(mail_driver)

    if change == "switch_off":
        mail_driver.request_page(talent, "/account/channels/digest", {"time_zone": "UTC"})
    elif change == "unsubscribe":
        mail_driver.request_page(None, extract_link_path(digest.body, "/unsubscribe/"), {})
    else:
        talent.answer_decision(talent.list_decisions()[0], "decline")
    mail_driver.harness.advance_time(days=3)

    assert len(list_digests(mail_driver)) == 1
