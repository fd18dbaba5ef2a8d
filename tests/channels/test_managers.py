"""Email between a talent's agent and the several users on the talent's side."""

import io
import zipfile

import pytest

from tests.agencies.roster_helpers import create_acting_client
from tests.support.harness import MANDATE, build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_forwarded_email,
    build_reply_email,
    extract_link_path,
)
from zagent.actions.core.jobs import ApplyReplyCode
from zagent.store.accounts import grants
from zagent.store.channels.mail import leads
from zagent.store.core import jobs
from zagent.store.users import list_account_users

OWNER_ADDRESS, MANAGER_ADDRESS = "olu@north.example.com", "sam@north.example.com"


@pytest.fixture
def agency(mail_driver):
    return mail_driver.create_agency(OWNER_ADDRESS)


@pytest.fixture
def manager(mail_driver, agency):
    member = mail_driver.harness.add_member(agency, "Sam Reed", MANAGER_ADDRESS)
    agency.put(f"/roster/{mail_driver.talent.handle}/manager", {"manager": member.user_id})
    return member


def propose_escalated_terms(mail_driver, talent=None):
    """Return a deal with an open decision whose email has not been sent yet."""
    deal = mail_driver.harness.create_deal(talent or mail_driver.talent)
    assert deal.visitor.propose(build_terms(perpetual_use=True))["verdict"] == "escalate"
    return deal


def email_decision(mail_driver, talent=None):
    deal = propose_escalated_terms(mail_driver, talent)
    mail_driver.harness.advance_time(seconds=10)
    return deal


def reply_as(mail_driver, address, text, sender=None):
    mail = mail_driver.get_last_email_to(address)
    return mail_driver.send_email(build_reply_email(mail, text, sender))


def count_emails(mail_driver):
    addresses = TALENT_ADDRESS, MANAGER_ADDRESS, OWNER_ADDRESS
    return tuple(len(mail_driver.list_emails_to(address)) for address in addresses)


def test_an_unclaimed_talents_decision_is_emailed_to_whoever_added_them(
    create_mail_driver, database_url
):
    mail_driver = create_mail_driver(database_url=database_url)
    agency = mail_driver.create_agency(OWNER_ADDRESS)
    manager = mail_driver.harness.add_member(agency, "Sam Reed", MANAGER_ADDRESS)
    member = manager.post("/roster", {"name": "Kit Lowe", "email": "kit@example.com"})
    kit = create_acting_client(manager, member["handle"])
    kit.put("/mandate", MANDATE)

    deal = email_decision(mail_driver, kit)

    [mail] = mail_driver.list_emails_to(MANAGER_ADDRESS)
    assert mail.sender.name == "Kit Lowe's agent"
    assert mail_driver.list_emails_to("kit@example.com") == []
    reply_as(mail_driver, MANAGER_ADDRESS, "Yes\n\nSam")
    assert deal.host.find_offer()["approved_by"] == []
    assert "Accepted." in mail_driver.get_last_email_to(MANAGER_ADDRESS).body


def test_the_first_owner_is_emailed_until_a_manager_is_assigned(mail_driver, agency):
    email_decision(mail_driver)

    assert count_emails(mail_driver) == (1, 0, 1)


def test_a_manager_cannot_pass_as_the_talent(mail_driver, manager):
    email_decision(mail_driver)

    assert reply_as(mail_driver, MANAGER_ADDRESS, "Yes", sender=TALENT_ADDRESS) == "unroutable"
    assert reply_as(mail_driver, TALENT_ADDRESS, "Yes", sender=MANAGER_ADDRESS) == "unroutable"
    assert count_emails(mail_driver) == (2, 2, 0)  # Each is asked whether they wrote it.
    assert len(mail_driver.talent.list_decisions()) == 1


@pytest.mark.parametrize(
    ("can_approve", "can_loosen"), [(False, True), (True, False), (True, True)]
)
def test_a_managers_reply_code_has_the_limits_of_the_grant(
    mail_driver, agency, manager, can_approve, can_loosen
):
    mail_driver.talent.put(
        f"/agencies/{agency.handle}", {"can_approve": can_approve, "can_loosen": can_loosen}
    )
    is_allowed = can_approve and can_loosen
    deal = email_decision(mail_driver)

    reply_as(mail_driver, MANAGER_ADDRESS, "Yes")

    expected_text = "Accepted." if is_allowed else "Not done. Mara Vale has not allowed you"
    assert expected_text in mail_driver.get_last_email_to(MANAGER_ADDRESS).body
    assert len(mail_driver.talent.list_decisions()) == (0 if is_allowed else 1)
    [reply] = [message for message in deal.host.list_messages() if message["text"] == "Yes"]
    assert "Sam Reed" in str(reply)


def test_a_managers_reply_is_answered_only_to_the_manager(mail_driver, manager):
    email_decision(mail_driver)

    reply_as(mail_driver, MANAGER_ADDRESS, "Tell them that we will think about it.")

    assert count_emails(mail_driver) == (1, 2, 0)


@pytest.mark.parametrize("ended_access", ["grant", "membership"])
def test_replies_and_emails_stop_when_access_ends(mail_driver, agency, manager, ended_access):
    email_decision(mail_driver)
    if ended_access == "grant":
        mail_driver.talent.delete(f"/agencies/{agency.handle}")
    else:
        agency.delete(f"/members/{manager.user_id}")

    assert reply_as(mail_driver, MANAGER_ADDRESS, "No") == "unroutable"
    email_decision(mail_driver)

    assert count_emails(mail_driver) == (2, 1, 0 if ended_access == "grant" else 1)
    assert len(mail_driver.talent.list_decisions()) == 2


def test_a_queued_reply_code_is_refused_after_revocation(mail_driver, agency, manager):
    email_decision(mail_driver)
    [decision] = mail_driver.talent.list_decisions()
    job = ApplyReplyCode(decision["room_id"], "host", decision["id"], "decline", manager.user_id)

    def enqueue_and_revoke(tx):
        jobs.enqueue_job(tx, job)
        grants.update(tx, grants.get(tx, agency.id, mail_driver.talent.id), status="revoked")

    mail_driver.harness.write(enqueue_and_revoke)
    mail_driver.harness.advance_time(seconds=10)

    assert len(mail_driver.talent.list_decisions()) == 1
    assert count_emails(mail_driver) == (1, 1, 0)


def test_a_removed_managers_unsent_email_goes_to_the_owner(mail_driver, agency, manager):
    propose_escalated_terms(mail_driver)

    agency.delete(f"/members/{manager.user_id}")
    for _ in range(2):
        mail_driver.harness.advance_time(seconds=10)

    assert count_emails(mail_driver) == (1, 0, 1)


@pytest.mark.parametrize(
    ("reader", "expected_counts"),
    [("talent", (0, 1, 0)), ("manager", (1, 0, 0)), ("owner", (1, 1, 0))],
)
def test_reading_on_the_page_cancels_only_the_readers_email(
    mail_driver, agency, manager, reader, expected_counts
):
    deal = propose_escalated_terms(mail_driver)

    readers = {"talent": mail_driver.talent, "manager": manager, "owner": agency}
    readers[reader].post(f"{deal.host.path}/read")
    mail_driver.harness.advance_time(seconds=10)

    assert count_emails(mail_driver) == expected_counts


@pytest.mark.parametrize("method", ["settings", "link", "reply"])
def test_unsubscribing_affects_only_that_user(mail_driver, manager, method):
    email_decision(mail_driver)
    if method == "settings":
        mail_driver.request_page(manager, "/account/channels/mail", {})
    elif method == "link":
        body = mail_driver.get_last_email_to(MANAGER_ADDRESS).body
        mail_driver.request_page(None, extract_link_path(body, "/unsubscribe/"), {})
    else:
        reply_as(mail_driver, MANAGER_ADDRESS, "Unsubscribe")

    email_decision(mail_driver)

    assert count_emails(mail_driver) == (2, 1, 0)


@pytest.mark.parametrize("smtp_response", ["550 No such user", "451 Try again later"])
def test_a_failure_for_one_recipient_does_not_affect_the_other(mail_driver, manager, smtp_response):
    mail_driver.smtp.rejections[MANAGER_ADDRESS] = smtp_response

    email_decision(mail_driver)
    mail_driver.harness.advance_time(minutes=10)

    assert count_emails(mail_driver) == (1, 0, 0)


def test_only_its_sender_can_read_an_email_with_a_reply_secret(mail_driver, manager):
    deal = email_decision(mail_driver)
    reply_as(mail_driver, MANAGER_ADDRESS, "Let me think.")
    [mail_id] = [row["data"]["mail"] for row in deal.host.list_messages() if "mail" in row["data"]]

    path = f"/mail/{mail_id}/original"
    export = mail_driver.talent.request("GET", "/account/export").raise_for_status().content

    assert mail_driver.request_page(manager, path).status_code == 200
    assert mail_driver.request_page(mail_driver.talent, path).status_code == 404
    assert not any(name.endswith(".eml") for name in zipfile.ZipFile(io.BytesIO(export)).namelist())


def test_each_current_member_forwards_to_their_own_private_address(mail_driver, agency, manager):
    address, owner_address = map(mail_driver.get_private_address, (manager, agency))
    owner_email = mail_driver.harness.read(list_account_users, agency.id)[0].email
    assert mail_driver.send_email(build_email(MANAGER_ADDRESS, owner_address, "Hi")) == "unroutable"
    assert mail_driver.send_email(build_email(owner_email, address, "Hi")) == "unroutable"

    assert mail_driver.send_email(build_forwarded_email(MANAGER_ADDRESS, address, "")) == "message"
    [lead] = [
        item
        for item in agency.get("/action-items")["action_items"]
        if item["kind"] == "lead" and item["room_id"] is None
    ]
    assert lead["sender"]["email"] == BRAND_ADDRESS
    [stored_lead] = mail_driver.harness.read(lambda tx: leads.fetch_all(tx, leads.select))
    responses = [
        mail_driver.request_page(person, f"/mail/{stored_lead.mail_id}/original")
        for person in (manager, agency)
    ]
    assert [response.status_code for response in responses] == [200, 404]

    agency.delete(f"/members/{manager.user_id}")
    assert mail_driver.send_email(build_email(MANAGER_ADDRESS, address, "Hello")) == "unroutable"
    assert mail_driver.send_email(build_email(owner_email, address, "Hello")) == "unroutable"
    assert mail_driver.send_email(build_email(owner_email, owner_address, "Hello")) == "message"


def test_a_manager_in_a_brands_cc_does_not_join_the_brands_thread(mail_driver, manager):
    mail_driver.create_verified_brand(Cc=MANAGER_ADDRESS)

    assert mail_driver.get_last_email_to(BRAND_ADDRESS).cc == ()
