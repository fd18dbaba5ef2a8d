"""Deals that an agency or PR firm buys for a client."""

import pytest

from tests.support.harness import MANDATE, DealDriver, build_terms
from tests.support.page_client import PageClient, create_acting_client, set_grant
from zagent.domain.desk.messages import DECLINED_MESSAGE, ESCALATED_MESSAGE
from zagent.domain.terms.terms import Terms
from zagent.web.terms_form import build_terms_form, parse_counter_form

BAN_MANDATE = {**MANDATE, "banned_brands": ["Acme Foods"]}
MENTION_REASON = "The brand has mentioned Acme Foods, which you have banned."


def create_firm_deal(harness):
    talent = harness.create_talent(mandate=BAN_MANDATE)
    return harness.create_deal(talent, harness.create_brand("Bright PR"))


def open_new_deal(talent, brand):
    room = brand.post("/rooms", {"host": talent.handle, "force_new": True})
    return DealDriver(room["id"], talent, brand)


def build_exclusive_terms(**overrides):
    return build_terms(336000, exclusivity_days=30, starts_on="2027-03-01", **overrides)


def test_banned_client_is_declined_without_a_reason(harness):
    verdict = create_firm_deal(harness).visitor.propose(build_terms(client_name="ACME foods Ltd"))

    assert (verdict["verdict"], verdict["message"]) == ("decline", DECLINED_MESSAGE)


def test_banned_firm_is_declined_whatever_its_client(harness):
    talent = harness.create_talent(mandate=BAN_MANDATE)
    deal = harness.create_deal(talent, harness.create_brand("Acme Foods"))

    assert deal.visitor.propose(build_terms(client_name="Nimbus"))["verdict"] == "decline"


@pytest.mark.parametrize("client", [{}, {"client_name": "Nimbus"}])
def test_model_that_omits_or_misstates_the_client_cannot_write_an_offer(stub_harness, client):
    deal, terms = create_firm_deal(stub_harness), build_terms(**client)
    deal.visitor.queue_reply("", ("propose_terms", {"terms": terms}))
    deal.visitor.queue_reply("Agreed.", ("rule_goal", {"goal": "new-offer", "ruling": "met"}))
    output = {"terms": terms, "citations": [{"term": name, "message": 1} for name in terms]}
    stub_harness.models.queue_reply("offer_writer", "visitor", output=output)

    deal.visitor.send_message("We handle acme-foods' launch. One Reel for $2,800?")

    [decision] = deal.talent.list_decisions()
    assert MENTION_REASON in decision["text"] and deal.visitor.find_offer() is None
    assert "banned" not in str(deal.visitor.list_messages())


def test_banned_name_in_free_text_goes_to_the_talent_who_can_accept(create_harness, database_url):
    deal = create_firm_deal(create_harness(database_url=database_url))

    verdict = deal.visitor.propose(build_terms(non_cash_description="An Acme Foods hamper"))

    assert (verdict["verdict"], verdict["message"]) == ("escalate", ESCALATED_MESSAGE)
    card_text = " ".join(PageClient(deal.talent).fetch_texts("/dashboard", "article"))
    assert card_text.count(MENTION_REASON) == 1
    deal.talent.answer_decision(deal.talent.list_decisions()[0], "accept")
    assert deal.visitor.approve()["stage"] == "BOOKED"


@pytest.mark.parametrize("client", [{}, {"client_name": "Nimbus"}])
def test_removing_or_replacing_a_declined_client_goes_to_the_talent(harness, client):
    deal = create_firm_deal(harness)
    deal.visitor.propose(build_terms(client_name="Acme Foods"))

    assert deal.visitor.propose(build_terms(**client))["verdict"] == "escalate"


def test_change_of_client_is_checked_again_and_clears_approvals(harness):
    deal = create_firm_deal(harness)
    deal.visitor.propose(build_terms(client_name="Nimbus"))
    deal.host.approve()

    deal.visitor.propose(build_terms(client_name="Orbit"))
    verdict = deal.visitor.propose(build_terms(client_name="Acme Foods"))

    offer = deal.host.find_offer()
    assert verdict["verdict"] == "decline"
    assert (offer["terms"]["client_name"], offer["approved_by"]) == ("Orbit", [])


def test_mention_after_the_talents_approval_blocks_the_booking(harness):
    deal = create_firm_deal(harness)
    deal.visitor.propose(build_terms())
    deal.host.approve()
    deal.visitor.send_message("By the way, this is for Acme Foods.")

    error = deal.visitor.approve(status=409)

    assert error["code"] == "not_bookable" and "Acme" not in str(error)
    assert MENTION_REASON in deal.host.approve(status=409)["detail"]


def test_guest_answers_do_not_depend_on_mentions_until_sign_in(harness):
    talent, transcripts = harness.create_talent(mandate=BAN_MANDATE), []
    for name in ("Orbit", "Acme Foods"):
        deal = harness.create_guest_deal(talent)
        deal.visitor.send_message(f"We represent {name}.")
        for fee in (None, 210000, 280000):
            deal.visitor.propose(build_terms(fee))
        transcripts.append([text.replace(name, "") for text in deal.visitor.list_message_texts()])

    deal.claim(harness.create_brand("Bright PR"))

    assert transcripts[0] == transcripts[1]
    assert deal.visitor.find_offer() is None
    assert MENTION_REASON in talent.list_decisions()[0]["text"]


def test_exclusivity_against_a_banned_brand_explains_its_mention(harness):
    deal = create_firm_deal(harness)
    deal.visitor.send_message("No work for Acme Foods that month, please.")

    terms = build_exclusive_terms(exclusivity_competitors=["Acme Foods"])

    assert deal.visitor.propose(terms)["verdict"] == "accept"


def test_protected_competitor_is_declined_as_client_and_escalated_as_mention(harness):
    first_deal = harness.create_deal()
    first_deal.book(build_exclusive_terms(exclusivity_competitors=["Orbit"]))
    firm, terms = harness.create_brand("Bright PR"), build_terms(starts_on="2027-03-10")
    named_deal, unnamed_deal = (open_new_deal(first_deal.talent, firm) for _ in range(2))
    unnamed_deal.visitor.send_message("This is for Orbit.")

    assert named_deal.visitor.propose({**terms, "client_name": "Orbit"})["verdict"] == "decline"
    assert unnamed_deal.visitor.propose(terms)["verdict"] == "escalate"
    assert "mentioned Orbit" in first_deal.talent.list_decisions()[0]["text"]


def test_new_exclusivity_conflicts_with_the_client_of_a_booked_deal(harness):
    deal = create_firm_deal(harness)
    deal.book(build_terms(client_name="Orbit", starts_on="2027-03-10"))
    rival_deal = harness.create_deal(deal.talent)

    terms = build_exclusive_terms(exclusivity_competitors=["Orbit"])

    assert rival_deal.visitor.propose(terms)["verdict"] == "decline"


def test_blank_client_in_a_counter_form_removes_the_client():
    form = build_terms_form(Terms(**build_terms()))

    assert parse_counter_form(form, Terms(**build_terms(client_name="Orbit"))).client_name == ""


def test_situation_25_media_buyer_books_two_talents_for_two_clients(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    mara = harness.create_talent()
    rates = [{"format": "instagram_reel", "ask": 150000, "floor": 100000}]
    theo = harness.create_talent("Theo Park", {**MANDATE, "rates": rates})
    agency, buyer = harness.create_user("North", "agency"), harness.create_brand("Reach Media")
    for talent in (mara, theo):
        set_grant(agency, talent)
    mara_deal, theo_deal = open_new_deal(mara, buyer), open_new_deal(theo, buyer)
    offer = mara_deal.book(build_exclusive_terms(client_name="Nimbus"))
    theo_deal.book(build_terms(150000, client_name="Nimbus"))

    def propose_new_deal(talent, **overrides):
        terms = build_terms(starts_on="2027-03-10", **overrides)
        return open_new_deal(talent, buyer).visitor.propose(terms)["verdict"]

    assert propose_new_deal(mara, client_name="Orbit") == "decline"
    assert propose_new_deal(mara) == "decline"
    assert propose_new_deal(mara, client_name="Lucky", category="casino") == "decline"
    assert propose_new_deal(mara, client_name="nimbus") == "accept"
    assert propose_new_deal(mara, client_name="Wander", category="travel") == "accept"
    assert propose_new_deal(theo, client_name="Orbit", fee=150000) == "accept"

    agreement = buyer.get(f"/offers/{offer['id']}/agreement")["text"]
    assert "Reach Media" in agreement and "(the “Client”): Nimbus." in agreement
    assert "The Work promotes the Client" in agreement
    commitments = create_acting_client(agency, mara).get("/commitments")["commitments"]
    assert {(row["brand"], row["client_name"]) for row in commitments} == {
        ("Reach Media", "Nimbus")
    }
    assert "Nimbus via Reach Media" in PageClient(mara).fetch_page("/dashboard/calendar").text
    summaries = PageClient(agency).fetch_texts("/dashboard/conversations", "[data-summary]")
    assert "For Wander · 1 Instagram Reel · Started 4 January 2027" in summaries
    theo.get(f"/rooms/{mara_deal.id}/offer", status=404)
    for talent, other_fee in ((mara, "1,500"), (theo, "3,360")):
        for path in ("/dashboard/offers", "/dashboard/conversations"):
            assert other_fee not in PageClient(talent).fetch_page(path).text
