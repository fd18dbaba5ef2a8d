"""Each action names its user and account, and an agency is offered only what it may do."""

import pytest

from tests.support.harness import MANDATE, DealDriver, PaneDriver, build_terms
from tests.support.page_client import PageClient, create_acting_client, select_texts, set_grant
from zagent.agents.grounding import serialize_message
from zagent.store import rooms

LABEL = "Dana, for Mara Vale"


@pytest.fixture
def deal(harness):
    """A deal whose host pane is driven by Dana, a member of the talent's agency."""
    deal, agency = harness.create_deal(), harness.create_user("Northlight", "agency")
    set_grant(agency, deal.talent, can_approve=True, can_loosen=True)
    dana = harness.add_member(agency, "Dana", "dana@example.com")
    deal.agency, deal.dana = agency, create_acting_client(dana, deal.talent)
    deal.host = PaneDriver(deal.dana, deal.id, "host")
    return deal


def propose_perpetual_use(deal):
    deal.visitor.propose(build_terms(fee=500000, perpetual_use=True))
    return deal.talent.list_decisions()[0]


def fetch_room_page(client, deal):
    return PageClient(client).fetch_page(f"/dashboard/conversations/{deal.id}")


def get_last_audit_entry(deal):
    return deal.talent.get("/agencies/acts")["acts"][0]


def test_an_agencys_acceptance_and_approval_name_its_user_to_both_sides(deal):
    decision = deal.dana.answer_decision(propose_perpetual_use(deal), "accept")
    offer = deal.visitor.approve()

    assert decision["attribution"]["label"] == LABEL
    brand_text = " ".join(deal.visitor.list_message_texts())
    assert f"{LABEL}, accepted" in brand_text
    assert f"{LABEL}, approved version 1" in brand_text
    assert f"Approved by {LABEL}." in brand_text
    assert LABEL in select_texts(fetch_room_page(deal.talent, deal), ".message-author")
    assert select_texts(fetch_room_page(deal.brand, deal), ".approvals li") == [
        "Nimbus approved",
        f"{LABEL}, approved",
    ]
    for client, expected_email in ((deal.talent, "dana@example.com"), (deal.brand, None)):
        approval = client.get(f"/offers/{offer['id']}/approvals")["approvals"][0]
        assert (approval["attribution"]["label"], approval["user_email"]) == (LABEL, expected_email)


def test_the_audit_entry_of_a_counter_has_the_user_the_brand_and_the_counters_fee(deal):
    deal.dana.answer_decision(propose_perpetual_use(deal), "counter", {"fee": 600000})

    entry = get_last_audit_entry(deal)
    assert (entry["attribution"]["label"], entry["agency"]) == (LABEL, "Northlight")
    assert (entry["brand_name"], entry["fee"], entry["currency"]) == ("Nimbus", 600000, "USD")
    assert deal.visitor.list_message_texts()[-1].startswith(f"{LABEL}, countered")
    [row] = PageClient(deal.talent).fetch_texts("/account/agencies", "#acts li")
    assert row.startswith(f"{LABEL}, answered a decision: counter Nimbus · $6,000 · through North")


def test_a_billing_step_a_mandate_change_and_a_released_draft_name_the_user(deal):
    offer = deal.book()

    deal.dana.post(f"/offers/{offer['id']}/steps/deliver", {"note": "https://example.com/reel"})
    assert get_last_audit_entry(deal)["fee"] == 280000
    deal.dana.put("/mandate", {**MANDATE, "banned_brands": ["Acme"]})
    deal.host.send_message("Thank you!")
    deal.host.send_draft(deal.host.list_drafts()[0])

    timeline = deal.brand.get(f"/offers/{offer['id']}/payment")["timeline"]
    assert timeline[-1]["text"] == f"{LABEL}, delivered the work."
    assert LABEL in PageClient(deal.talent).fetch_page("/dashboard/mandate").text
    assert select_texts(fetch_room_page(deal.brand, deal), ".talent .message-author") == [LABEL]


def test_a_colleagues_message_is_not_shown_as_the_readers_own(harness, deal):
    sam = harness.add_member(deal.brand, "Sam", "sam@example.com")
    deal.visitor.send_message("Hello")
    PaneDriver(sam, deal.id, "visitor").send_message("I am taking over")

    authors = select_texts(fetch_room_page(deal.brand, deal), "[data-log] .message-author")
    messages = harness.read(rooms.list_visible_messages, deal.id, "visitor", 10)
    assert authors == ["You", "Sam, for Nimbus"]
    assert [
        serialize_message(message).get("by") for message in messages if message.is_from_pane_owner
    ] == [None, "Sam, for Nimbus"]
    assert deal.visitor.list_messages()[0]["attribution"]["label"] == "Nimbus"


def test_a_counter_above_ask_me_above_needs_no_grant_and_makes_no_exception(deal):
    set_grant(deal.agency, deal.talent, can_approve=True)
    deal.talent.put("/mandate", {**MANDATE, "ask_me_above": 300000})
    deal.visitor.propose(build_terms(fee=400000))

    deal.dana.answer_decision(deal.talent.list_decisions()[0], "counter", {"fee": 450000})
    deal.brand.answer_decision(deal.brand.list_decisions()[0], "accept")

    assert deal.host.approve(403, exception=True)["code"] == "not_granted"
    assert DealDriver(deal.id, deal.talent, deal.brand).host.approve(exception=True)["approved_by"]


def test_a_counter_that_removes_the_broken_rule_needs_no_grant(deal):
    set_grant(deal.agency, deal.talent)
    changes = {"fee": 600000, "perpetual_use": False}

    assert deal.dana.answer_decision(propose_perpetual_use(deal), "counter", changes)["answer"]


def test_an_agency_is_not_offered_what_its_grant_forbids(deal):
    set_grant(deal.agency, deal.talent)
    deal.visitor.propose(build_terms())
    deal.host.counter({"fee": 100000})
    browser = PageClient(deal.agency)
    assert select_texts(fetch_room_page(deal.agency, deal), "form[action^='/drafts'] button") == [
        "Discard"
    ]

    DealDriver(deal.id, deal.talent, deal.brand).host.approve()
    path = f"/offers/{deal.visitor.approve()['id']}/payment"

    assert [button["value"] for button in browser.fetch_page(path).select("[name=step]")] == [
        "deliver",
        "dispute",
    ]
    page = browser.post(path, 403, step="cancel", note="They went quiet")
    assert "has not allowed you" in page.text
    assert "They went quiet" in page.text
