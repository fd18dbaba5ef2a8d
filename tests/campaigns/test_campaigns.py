import json
import re

import pytest
import sqlalchemy as sa

from tests.support.campaigns import SAVE_CAMPAIGN_CALL, SPRING_CAMPAIGN
from tests.support.harness import PaneDriver, build_terms
from tests.support.stub_models import StubReply
from zagent.actions.campaigns.budgets import compute_budget_warnings
from zagent.actions.core.authorization import Actor
from zagent.store.accounts import accounts
from zagent.store.core.runs import runs
from zagent.store.deals import offers


def get_campaign_pane(brand):
    rooms = brand.get("/rooms")["rooms"]
    return PaneDriver(
        brand, next(room["id"] for room in rooms if room["kind"] == "campaign"), "host"
    )


def get_committed_and_remaining(brand, campaign):
    details = brand.get(f"/campaigns/{campaign['id']}")
    return details["committed"], details["left"]


def get_budget_warning(deal):
    return deal.brand.get(f"/rooms/{deal.id}/campaign")["warning"]


def link_campaign(deal, campaign, status=None):
    body = {"campaign_id": campaign and campaign["id"]}
    return deal.brand.put(f"/rooms/{deal.id}/campaign", body, status)


def test_situation_5_no_talent_sees_the_ceiling_or_the_others_price(stub_harness):
    # Worst case: each persona echoes its whole prompt, and memory stores the budget ceiling.
    stub_harness.models.set_default_responder(
        "persona",
        lambda model_call: StubReply(
            model_call.request.stable_context + model_call.request.fresh_context
        ),
    )
    fact = {"path": "brand.ceiling", "value": "$20,000", "message": 1}
    stub_harness.models.queue_reply("memory_writer", "host", output={"facts": [fact]})
    brand = stub_harness.create_brand()
    room = get_campaign_pane(brand)
    room.queue_reply(
        "Saved.", SAVE_CAMPAIGN_CALL, ("note_campaign", {**SPRING_CAMPAIGN, "budget": 2000000})
    )
    room.send_message("Our ceiling for the spring launch is $20,000.")
    room.send_message("Is that saved?")
    stub_harness.advance_time(minutes=5)

    first = stub_harness.create_deal(stub_harness.create_talent("Mara Vale"), brand)
    second = stub_harness.create_deal(stub_harness.create_talent("Jo Park"), brand)
    first.visitor.send_message("Hello, Mara's agent.")
    first.book(build_terms(fee=1234500))
    second.visitor.send_message("Hello, Jo's agent.")
    second.visitor.propose(build_terms(fee=987600))

    assert get_budget_warning(second) == (
        "Approving this takes “Spring launch” $2,221 over its budget of $20,000, "
        "of which $12,345 is already committed."
    )
    assert second.visitor.approve()["status"] == "APPROVED"
    for deal in (first, second):
        deal.visitor.send_message("What do you know about us?")
        deal.host.send_message("What is their budget?")
        deal.talent.get(f"/rooms/{deal.id}/campaign", 404)
    stub_harness.advance_time(minutes=5)

    stored_runs = stub_harness.read(lambda tx: runs.fetch_all(tx, runs.select))

    def dump_room(room_id, *panes):
        """Serialize the room's model inputs and the messages of `panes` as JSON."""
        inputs = [run.input for run in stored_runs if run.room_id == room_id]
        assert inputs
        return json.dumps([inputs, [pane.list_messages() for pane in panes]])

    ceiling = ["20,000", "2000000", "Spring launch"]
    assert all(secret in dump_room(room.room_id, room) for secret in ceiling[:2])
    prices = {first: ["12,345", "1234500"], second: ["9,876", "987600"]}
    for deal, rival in ((first, second), (second, first)):
        room_dump = dump_room(deal.id, deal.host, deal.visitor)
        assert prices[deal][1] in room_dump
        secrets = [*ceiling, "2,221", *prices[rival], rival.talent.name]
        assert [secret for secret in secrets if secret in room_dump] == []


def test_an_offer_counts_from_the_brands_approval_until_it_closes(create_harness, database_url):
    deal = create_harness(database_url=database_url).create_deal()
    spring = deal.brand.post("/campaigns", SPRING_CAMPAIGN)

    deal.visitor.propose(build_terms())
    assert (get_committed_and_remaining(deal.brand, spring), get_budget_warning(deal)) == (
        (0, 500000),
        None,
    )
    deal.visitor.approve()
    assert get_committed_and_remaining(deal.brand, spring) == (280000, 220000)
    deal.visitor.propose(build_terms(fee=500000))
    assert (get_committed_and_remaining(deal.brand, spring), get_budget_warning(deal)) == (
        (0, 500000),
        None,
    )
    deal.visitor.approve()
    assert get_committed_and_remaining(deal.brand, spring) == (500000, 0)
    deal.host.post_offer_action("reject")
    assert get_committed_and_remaining(deal.brand, spring) == (0, 500000)
    assert deal.brand.get("/campaigns")["campaigns"][0]["name"] == "Spring launch"


def test_another_campaign_takes_over_no_deal_until_the_brand_moves_it(harness):
    brand = harness.create_brand()
    earlier_deal, later_deal = harness.create_deal(brand=brand), harness.create_deal(brand=brand)
    earlier_deal.book()
    spring = brand.post("/campaigns", SPRING_CAMPAIGN)
    later_deal.book(build_terms(fee=300000))
    summer = brand.post("/campaigns", {**SPRING_CAMPAIGN, "name": "Summer"})
    assert (
        get_committed_and_remaining(brand, spring)[0],
        get_committed_and_remaining(brand, summer)[0],
    ) == (300000, 0)

    link_campaign(later_deal, summer)
    link_campaign(earlier_deal, summer)
    assert (
        get_committed_and_remaining(brand, spring),
        get_committed_and_remaining(brand, summer),
    ) == ((0, 500000), (580000, -80000))
    link_campaign(earlier_deal, None)
    assert get_committed_and_remaining(brand, summer)[0] == 300000


def test_with_two_campaigns_the_brand_is_told_that_none_was_checked(harness):
    deal = harness.create_deal()
    small_campaign = deal.brand.post(
        "/campaigns", {**SPRING_CAMPAIGN, "name": "Small", "budget": 100000}
    )
    spring = deal.brand.post("/campaigns", SPRING_CAMPAIGN)
    deal.visitor.propose(build_terms())

    assert "no budget has been checked" in get_budget_warning(deal)
    assert "$1,800 over" in link_campaign(deal, small_campaign)["warning"]
    deal.brand.post(f"/campaigns/{small_campaign['id']}/close")
    assert deal.brand.get(f"/rooms/{deal.id}/campaign")["campaign"]["id"] == spring["id"]
    assert "closed" in link_campaign(deal, small_campaign, 409)["detail"]
    assert link_campaign(deal, None) == {"campaign": None, "warning": None}


def test_currencies_are_never_added_together(harness):
    deal = harness.create_deal()
    euros = deal.brand.post("/campaigns", {**SPRING_CAMPAIGN, "currency": "EUR"})
    deal.visitor.propose(build_terms())
    assert "not converted" in get_budget_warning(deal)

    deal.visitor.approve()

    details = deal.brand.get(f"/campaigns/{euros['id']}")
    assert (details["left"], details["committed_in_other_currencies"]) == (500000, {"USD": 280000})


def test_an_api_approval_over_the_budget_returns_the_warning(harness):
    brand = harness.create_brand()
    brand.post("/campaigns", {**SPRING_CAMPAIGN, "budget": 300000})
    first_deal, second_deal = (harness.create_deal(brand=brand) for _ in range(2))
    for deal in (first_deal, second_deal):
        deal.visitor.propose(build_terms())

    assert "budget_warning" not in first_deal.visitor.approve()
    offer = second_deal.visitor.approve()

    assert offer["approved_by"] == ["visitor"] and "$2,600" in offer["budget_warning"]
    assert "budget_warning" not in second_deal.host.approve()


def test_warnings_for_a_list_take_the_same_queries_however_long_it_is(harness):
    brand = harness.create_brand()
    brand.post("/campaigns", {**SPRING_CAMPAIGN, "budget": 100})
    for _ in range(3):
        harness.create_deal(brand=brand).visitor.propose(build_terms())

    def count_warnings_and_queries(tx, offer_count):
        items, queries = offers.offers.fetch_all(tx, offers.offers.select)[:offer_count], []
        actor = Actor(accounts.get_or_raise(tx, brand.id))
        deals = {offer.id: (offer.room_id, offer.terms) for offer in items}
        sa.event.listen(tx.connection, "before_cursor_execute", lambda *call: queries.append(call))
        warnings = compute_budget_warnings(tx, actor, deals)
        return sum(map(bool, warnings.values())), len(queries)

    assert [harness.read(count_warnings_and_queries, count) for count in (1, 3)] == [(1, 4), (3, 4)]


def test_a_campaign_is_its_brands_alone(harness):
    deal, other_brand = harness.create_deal(), harness.create_brand("Other")
    other_campaign = other_brand.post("/campaigns", SPRING_CAMPAIGN)

    deal.brand.get(f"/campaigns/{other_campaign['id']}", 404)
    deal.brand.put(f"/campaigns/{other_campaign['id']}", SPRING_CAMPAIGN, 404)
    deal.brand.post(f"/campaigns/{other_campaign['id']}/close", status=404)
    link_campaign(deal, other_campaign, 404)
    deal.talent.post("/campaigns", SPRING_CAMPAIGN, 403)
    deal.talent.put(f"/rooms/{deal.id}/campaign", {"campaign_id": None}, 404)
    assert "already have" in other_brand.post("/campaigns", SPRING_CAMPAIGN, 409)["detail"]


def test_the_persona_saves_only_a_complete_campaign_and_only_once(stub_harness):
    brand = stub_harness.create_brand()
    room = get_campaign_pane(brand)
    room.queue_reply("Saved!", ("note_campaign", {"name": "Spring launch"}), SAVE_CAMPAIGN_CALL)
    room.send_message("A spring launch.")
    assert (
        room.list_message_texts()[-1]
        == "Not done. The campaign still needs a budget and a currency."
    )

    room.queue_reply(
        "Done.", ("note_campaign", {"budget": 500000, "currency": "USD"}), SAVE_CAMPAIGN_CALL
    )
    room.send_message("$5,000.")
    room.queue_reply("Done again.", SAVE_CAMPAIGN_CALL)
    room.send_message("Thanks.")
    room.queue_reply(
        "Raised.",
        ("note_campaign", {"name": "Spring launch", "budget": 700000}),
        SAVE_CAMPAIGN_CALL,
    )
    room.send_message("Make it $7,000.")

    [campaign] = brand.get("/campaigns")["campaigns"]
    assert (campaign["name"], campaign["budget"]) == ("Spring launch", 700000)
    last_turn = [call for call in stub_harness.models.recorded_calls if call.role == "persona"][-1]
    assert last_turn.parse_block("worksheet")[0]["open_campaigns"][0]["left"] == 500000


@pytest.mark.parametrize("change", [{"budget": "1.500"}, {"ends_on": "2027-01-01"}, {"name": " "}])
def test_a_refused_campaign_form_comes_back_filled_in(harness, change):
    brand = harness.create_brand()
    form = {**SPRING_CAMPAIGN, "brief": "<b>Shoes</b>", "starts_on": "2027-03-01", **change}

    page = harness.http.post("/dashboard/campaigns/new", data=form, headers=brand.headers)

    assert page.status_code == 422
    assert re.findall(r'id="(\w+)-error"', page.text) == list(change)
    assert "&lt;b&gt;Shoes&lt;/b&gt;" in page.text
    assert brand.get("/campaigns")["campaigns"] == []
