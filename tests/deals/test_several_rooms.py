"""Several rooms between one brand and one talent, and a returning brand's guest room."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page
from tests.support.harness import build_terms
from tests.support.page_client import PageClient
from tests.support.pages import (
    fill_proposal_form,
    get_button,
    get_conversation_path,
    visit_page,
)


def claim_second_room(first_deal, terms):
    deal = first_deal.talent.harness.create_guest_deal(first_deal.talent)
    deal.visitor.send_message("One more idea.")
    deal.visitor.propose(terms)
    deal.claim(first_deal.brand)
    [decision] = deal.brand.list_decisions()
    return deal, decision


def test_force_new_creates_rooms_up_to_the_daily_limit(harness):
    deal = harness.create_deal()
    body = {"host": deal.talent.handle, "force_new": True}

    room_ids = [deal.brand.post("/rooms", body)["id"] for _ in range(10)]

    assert len({deal.id, *room_ids}) == 11
    assert "10 new deals" in deal.brand.post("/rooms", body, status=429)["detail"]
    assert deal.brand.post("/rooms", {"host": deal.talent.handle})["id"] == room_ids[-1]


def test_guest_quota_applies_to_force_new(create_harness):
    deal = create_harness(guest_rooms_per_hour=1).create_guest_deal()

    deal.brand.post("/rooms", {"host": deal.talent.handle, "force_new": True}, status=429)


def test_room_list_has_the_client_package_and_date(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(100, client_name="Orbit"))

    [room] = [room for room in deal.brand.get("/rooms")["rooms"] if room["id"] == deal.id]

    assert (room["client_name"], room["package"]) == ("Orbit", "1 Instagram Reel")
    assert room["started_on"] == "2027-01-04"


def test_resubmitted_new_deal_form_creates_one_room(harness):
    deal = harness.create_deal()
    pages, path = PageClient(deal.brand), f"/z/{deal.talent.handle}"

    for _ in range(2):
        pages.post(f"{path}/messages", text="Hello", client_id="first", force_new="on")

    assert len(pages.fetch_texts(path, "[data-room]")) == 2


def test_returning_brand_keeps_a_separate_deal(harness):
    first_deal = harness.create_deal()
    first_deal.book()
    deal, decision = claim_second_room(first_deal, build_terms(560000, 2))

    deal.brand.answer_decision(decision, "decline")

    assert "You already have a booked deal with Mara Vale" in decision["text"]
    assert deal.visitor.find_offer()["stage"] == "AWAITING_APPROVAL"
    assert first_deal.visitor.find_offer()["stage"] == "BOOKED"


def test_merge_into_a_booked_room_relays_the_terms(create_harness, database_url):
    first_deal = create_harness(database_url=database_url).create_deal()
    offer = first_deal.book()
    deal, decision = claim_second_room(first_deal, build_terms(560000, 2))

    for _ in range(2):
        deal.brand.answer_decision(decision, "accept")

    assert first_deal.visitor.list_message_texts().count("One more idea.") == 1
    assert "$5,600 for 2 Instagram Reels" in first_deal.host.list_message_texts()[-1]
    assert first_deal.host.find_offer() == offer
    assert deal.visitor.find_offer()["stage"] == "CLOSED"
    assert deal.brand.post("/rooms", {"host": deal.talent.handle})["id"] == first_deal.id


def test_merge_copies_the_brands_files(harness):
    first_deal = harness.create_deal()
    deal = harness.create_guest_deal(first_deal.talent)
    files = {"file": ("brief.txt", b"One Reel in May.")}
    asset = deal.brand.request("POST", f"/rooms/{deal.id}/assets", files=files).json()
    for client_id in ("1", "2"):
        body = {"text": "Our brief.", "client_id": client_id, "asset_ids": [asset["id"]]}
        deal.brand.request("POST", f"/rooms/{deal.id}/messages", json=body)
    deal.claim(first_deal.brand)

    deal.brand.answer_decision(deal.brand.list_decisions()[0], "accept")

    [copy] = deal.talent.get(f"/rooms/{first_deal.id}/assets")["assets"]
    assert copy["name"] == "brief.txt" and copy["id"] != asset["id"]
    assert str(deal.brand.get(f"/rooms/{first_deal.id}/messages")).count(copy["id"]) == 2


def test_merged_terms_meet_the_instructions_of_the_existing_room(harness):
    first_deal = harness.create_deal()
    first_deal.visitor.propose(build_terms())
    first_deal.host.send_draft(first_deal.host.counter({"fee": 400000}))
    first_deal.brand.answer_decision(first_deal.brand.list_decisions()[0], "decline")
    deal, decision = claim_second_room(first_deal, build_terms(290000))

    deal.brand.answer_decision(decision, "accept")

    [escalation] = deal.talent.list_decisions()
    assert (escalation["room_id"], escalation["terms"]["fee"]) == (first_deal.id, 290000)


def test_merged_room_without_an_offer_reopens_on_a_proposal(harness):
    deal, decision = claim_second_room(harness.create_deal(), build_terms(100))
    deal.brand.answer_decision(decision, "accept")

    deal.visitor.propose(build_terms(210000))

    stages = {room["id"]: room["stage"] for room in deal.brand.get("/rooms")["rooms"]}
    assert stages[deal.id] == "NEGOTIATING"


def test_booking_withdraws_the_merge_decision(harness):
    deal, decision = claim_second_room(harness.create_deal(), build_terms())

    deal.visitor.approve()
    deal.host.approve()

    assert deal.brand.answer_decision(decision, "accept", status=409)["code"] == "decision_closed"


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_z_link_lists_every_room_and_starts_a_new_deal(harness, new_page, width):
    first_deal = harness.create_deal()
    first_deal.book(build_terms(client_name="Orbit"))
    deal, _ = claim_second_room(first_deal, build_terms(560000, 2))
    page = visit_page(new_page(width), deal.brand, get_conversation_path(deal))
    check_and_capture_page(page, "merge-decision")
    get_button(page, "Keep it separate").click()
    expect(page.get_by_text("Kept as a separate deal.").first).to_be_visible()

    page.goto(f"{harness.url}/z/{deal.talent.handle}")
    expect(page.locator(f'[data-room="{first_deal.id}"]')).to_contain_text("Booked")
    check_and_capture_page(page, "z-link-rooms")
    page.get_by_role("link", name="Start a new deal").click()
    expect(page.get_by_role("heading", name="Start a new deal")).to_be_visible()
    fill_proposal_form(page, "2800")
    page.get_by_label("Client", exact=True).fill("Wander")
    get_button(page, "Send proposal").click()

    expect(page.locator("[data-client]")).to_have_text("Client: Wander")
    page.goto(f"{harness.url}/dashboard/conversations")
    expect(page.locator("[data-summary]")).to_have_count(3)
    check_and_capture_page(page, "conversations-clients")
