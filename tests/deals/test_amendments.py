"""Amendments to a booked deal, and renewals of its paid usage."""

from datetime import timedelta
from itertools import count

import pytest

from tests.support.campaigns import SPRING_CAMPAIGN
from tests.support.harness import MANDATE, AppHarness, build_terms
from tests.support.page_client import PageClient, create_acting_client, set_grant
from zagent.store.billing.invoices import list_deal_invoices

BOOKED_TERMS = build_terms(350_000, paid_usage_days=30)
LATER_AND_LONGER = {"due_on": "2027-04-14", "paid_usage_days": 90}
HALVES = [
    {"amount": 175_000, "trigger": "booking", "due_days": 7},
    {"amount": 175_000, "trigger": "delivery", "due_days": 30},
]
_client_ids = count()


@pytest.fixture
def app(tmp_path):
    with AppHarness(tmp_path, stub_models=True) as harness:
        yield harness


def propose_amendment(person, offer, status=None, **terms):
    body = {"version": offer["version"], "terms": terms, "client_id": f"a{next(_client_ids)}"}
    return person.post(f"/offers/{offer['id']}/amend", body, status)


def answer_amendment(person, offer, action="approve", status=None, **body):
    body = {"version": offer["amendment"]["version"], **body}
    return person.post(f"/offers/{offer['id']}/{action}", body, status)


def sign_amendment(deal, offer):
    answer_amendment(deal.brand, offer)
    return answer_amendment(deal.talent, offer, exception=True)


def list_amounts(app, offer):
    invoices = app.read(list_deal_invoices, offer["id"])
    return [(row.net_amount, row.credited_net_amount) for row in invoices if row.status != "void"]


def list_queue(person):
    return person.get("/action-items")["action_items"]


def list_commitment_ends(talent):
    return [row["ends_on"] for row in talent.get("/commitments")["commitments"]]


def test_added_usage_is_priced_and_the_booked_terms_stand_until_both_sign(app):
    deal = app.create_deal()
    booked = deal.book(BOOKED_TERMS)

    offer = propose_amendment(deal.brand, booked, fee=350_000, **LATER_AND_LONGER)

    assert offer["amendment"]["terms"] == booked["terms"] | LATER_AND_LONGER | {"fee": 490_000}
    assert "Amendment: Fee: $3,500 → $4,900" in list_queue(deal.talent)[0]["text"]
    half_signed = answer_amendment(deal.brand, offer)
    assert half_signed == answer_amendment(deal.brand, offer)
    assert half_signed["amendment"]["approved_by"] == ["visitor"]
    assert half_signed | {"amendment": None} == booked
    assert "offer" not in [item["kind"] for item in list_queue(deal.brand)]
    assert list_amounts(app, offer) == [(350_000, 0)]
    assert list_commitment_ends(deal.talent) == ["2027-03-31"]

    amended = answer_amendment(deal.talent, offer)

    assert (amended["version"], amended["stage"], amended["amendment"]) == (2, "BOOKED", None)
    assert answer_amendment(deal.talent, offer) == amended
    assert list_amounts(app, offer) == [(490_000, 0)]
    assert list_commitment_ends(deal.talent) == ["2027-04-14"]
    agreement = str(deal.brand.get(f"/offers/{offer['id']}/agreement"))
    assert "4,900" in agreement
    assert "14 April 2027" in agreement


def test_a_newer_amendment_replaces_an_unsigned_one_and_a_rejection_keeps_the_booking(app):
    deal = app.create_deal()
    booked = deal.book(BOOKED_TERMS)
    first = answer_amendment(deal.brand, propose_amendment(deal.brand, booked, due_on="2027-04-14"))
    assert first["amendment"]["terms"]["fee"] == 350_000

    second = propose_amendment(deal.talent, booked, due_on="2027-04-20", fee=360_000)

    assert second["amendment"]["approved_by"] == []
    assert answer_amendment(deal.talent, first, status=409)["version"] == 3
    assert answer_amendment(deal.brand, second, "reject") == booked
    assert "withdrawn or declined" in answer_amendment(deal.talent, second, status=409)["detail"]
    assert (
        sign_amendment(deal, propose_amendment(deal.brand, booked, due_on="2027-04-21"))["version"]
        == 4
    )


def test_invalid_amendments_name_the_cause(app):
    deal = app.create_deal()
    deal.visitor.propose(BOOKED_TERMS)
    assert propose_amendment(deal.brand, deal.host.find_offer(), 409, fee=1)["code"] == "not_booked"
    booked = deal.book(BOOKED_TERMS)

    for changes, detail in (
        ({"currency": "EUR"}, "from USD to EUR"),
        ({"paid_usage_days": 30}, "at least one term"),
        ({"due_on": "2027-01-01"}, "1 January 2027"),
        ({"exclusivity_days": 30}, "starts on"),
        ({"fee": 400_000, "payment_schedule": HALVES}, "3,500"),
    ):
        assert detail in propose_amendment(deal.talent, booked, 422, **changes)["detail"]


def test_a_paused_agent_passes_on_an_amendment_that_it_would_decline(app):
    blackout = {"starts_on": "2027-05-01", "ends_on": "2027-05-07"}
    deal = app.create_deal(app.create_talent(mandate=MANDATE | {"blackouts": [blackout]}))
    booked = deal.book(BOOKED_TERMS)
    propose_amendment(deal.brand, booked, 409, due_on="2027-05-03")
    deal.talent.post(f"{deal.host.path}/pause", {"paused": True})

    offer = propose_amendment(deal.brand, booked, due_on="2027-05-03")

    answer_amendment(deal.brand, offer)
    answer_amendment(deal.talent, offer, status=409)
    assert deal.host.find_offer()["terms"] == booked["terms"]


def test_new_dates_are_checked_against_blackouts_and_other_commitments_only(app):
    blackout = {"starts_on": "2027-05-01", "ends_on": "2027-05-07"}
    rates = [{"format": "event_appearance", "ask": 100_000, "floor": 80_000}]
    talent = app.create_talent(mandate=MANDATE | {"blackouts": [blackout], "rates": rates})
    deal, work = app.create_deal(talent), [{"format": "event_appearance", "quantity": 1}]
    dates = {"starts_on": "2027-03-31", "due_on": None, "hours": 1, "location": "Leeds"}
    booked = deal.book(build_terms(100_000, deliverables=work, **dates))
    talent.post(
        "/commitments", {"kind": "busy", "starts_on": "2027-06-01", "ends_on": "2027-06-01"}
    )

    for day in ("2027-05-03", "2027-06-01"):
        refusal = propose_amendment(deal.brand, booked, 409, starts_on=day)
        assert refusal["detail"].startswith("Those dates are not available.")
    assert propose_amendment(talent, booked, 409, starts_on="2027-06-01")["code"] == "clash"
    assert propose_amendment(deal.brand, booked, hours=2)["amendment"]["terms"]["fee"] == 200_000

    offer = answer_amendment(talent, propose_amendment(deal.brand, booked, starts_on="2027-07-01"))
    talent.post(
        "/commitments", {"kind": "busy", "starts_on": "2027-07-01", "ends_on": "2027-07-01"}
    )
    assert answer_amendment(deal.brand, offer, status=409)["code"] == "not_bookable"
    assert deal.host.find_offer()["amendment"]["approved_by"] == []


def test_a_right_without_a_rule_and_a_fee_under_the_floor_need_an_exception(app):
    deal = app.create_deal()
    booked = deal.book(BOOKED_TERMS)

    offer = propose_amendment(deal.brand, booked, perpetual_use=True)

    assert not offer["amendment"]["is_priced"]
    assert "Your rates do not cover this. Perpetual use" in deal.host.list_message_texts()[-1]
    assert answer_amendment(deal.talent, offer, status=409)["rules"] == ["uncovered:perpetual_use"]
    offer = propose_amendment(deal.talent, booked, fee=100_000)
    assert answer_amendment(deal.talent, offer, status=409)["rules"] == ["below_floor:"]
    discounted = sign_amendment(deal, offer)
    # The exception is neither asked for again nor extended to what the brand adds.
    answer_amendment(deal.talent, propose_amendment(deal.brand, discounted, due_on="2027-04-02"))
    assert (
        propose_amendment(deal.brand, discounted, paid_usage_days=60)["amendment"]["terms"]["fee"]
        == 170_000
    )
    assert "floor" not in " ".join(deal.visitor.list_message_texts())


def test_sent_invoices_stay_as_they_are_and_the_schedule_follows_the_fee(app):
    deal = app.create_deal()
    offer = sign_amendment(
        deal, propose_amendment(deal.talent, deal.book(BOOKED_TERMS), payment_schedule=HALVES)
    )

    def send_invoice(index):
        invoice = app.read(list_deal_invoices, offer["id"])[index]
        deal.talent.post(f"/invoices/{invoice.id}/payments", {"amount": 1, "client_id": invoice.id})

    def list_schedule_amounts():
        return [instalment["amount"] for instalment in offer["terms"]["payment_schedule"]]

    send_invoice(0)
    offer = sign_amendment(deal, propose_amendment(deal.brand, offer, paid_usage_days=60))
    assert list_amounts(app, offer) == [(175_000, 0), (245_000, 0)]
    send_invoice(1)
    offer = sign_amendment(deal, propose_amendment(deal.brand, offer, paid_usage_days=90))
    assert list_schedule_amounts() == [175_000, 245_000, 70_000]
    assert list_amounts(app, offer) == [(175_000, 0), (245_000, 0), (70_000, 0)]
    offer = sign_amendment(deal, propose_amendment(deal.talent, offer, fee=400_000))
    assert list_schedule_amounts() == [175_000, 225_000]
    assert list_amounts(app, offer) == [(175_000, 0), (245_000, 20_000)]


def test_work_that_is_added_after_delivery_is_awaited_again(app):
    deal = app.create_deal()
    booked = deal.book(build_terms(revisions=0))
    steps_path, note = f"/offers/{booked['id']}/steps", {"note": "https://example.com/reel"}
    deal.talent.post(f"{steps_path}/deliver", note)
    two_reels = build_terms(reel_count=2)["deliverables"]

    offer = sign_amendment(
        deal, propose_amendment(deal.brand, booked, deliverables=two_reels, revisions=1)
    )

    assert (offer["status"], offer["terms"]["fee"]) == ("ACCEPTED", 560_000)
    deal.talent.post(f"{steps_path}/deliver", note)
    deal.brand.post(f"{steps_path}/request-revision", {"note": "Shorter, please."})


def test_an_agency_cannot_concede_a_rule_and_cancelling_drops_the_amendment(app):
    deal, agency = app.create_deal(), app.create_user("North", "agency")
    booked = deal.book(BOOKED_TERMS)
    set_grant(agency, deal.talent, can_approve=True, can_loosen=False)
    manager = create_acting_client(agency, deal.talent)

    assert (
        propose_amendment(manager, booked, 403, paid_usage_days=360, fee=350_000)["code"]
        == "not_granted"
    )
    offer = propose_amendment(deal.brand, booked, perpetual_use=True)
    assert answer_amendment(manager, offer, status=403, exception=True)["code"] == "not_granted"
    deal.talent.post(f"/offers/{offer['id']}/steps/cancel", {})
    assert deal.host.find_offer()["amendment"] is None


def test_the_brand_is_warned_of_its_budget_and_the_budget_follows(app):
    deal = app.create_deal()
    campaign = deal.brand.post("/campaigns", SPRING_CAMPAIGN)
    offer = propose_amendment(deal.brand, deal.book(BOOKED_TERMS), paid_usage_days=120)

    (warning,) = deal.brand.get(f"/offers/{offer['id']}/warnings")["warnings"]

    assert "$600 over its budget of $5,000" in warning
    sign_amendment(deal, offer)
    assert 560_000 in deal.brand.get(f"/campaigns/{campaign['id']}").values()


def test_the_persona_can_only_propose_and_the_desk_sets_the_fee(app):
    deal = app.create_deal()
    booked = deal.book(BOOKED_TERMS)
    deal.visitor.queue_reply("", ("amend_deal", {"terms": LATER_AND_LONGER | {"fee": 1}}))
    deal.visitor.queue_reply("That comes to $4,900.")

    deal.visitor.send_message("Can we go live two weeks later, with 90 days of ads?")

    offer = deal.visitor.find_offer()
    assert offer["terms"] == booked["terms"]
    assert (offer["amendment"]["terms"]["fee"], offer["amendment"]["approved_by"]) == (490_000, [])
    app.advance_time(days=15)
    assert deal.visitor.find_offer() == booked


def test_a_renewal_waits_for_the_talent_after_completion_and_beside_a_newer_deal(app):
    deal = app.create_deal()
    booked = deal.book(BOOKED_TERMS)
    steps_path = f"/offers/{booked['id']}/steps"
    deal.talent.post(f"{steps_path}/deliver", {"note": "https://example.com/reel"})
    deal.brand.post(f"{steps_path}/mark-paid", {})
    deal.talent.post(f"{steps_path}/confirm-paid", {})
    deal.brand.post(f"{steps_path}/complete", {})
    newer = deal.book(build_terms())
    app.advance_time(days=14)
    assert deal.host.list_drafts() == []

    app.advance_time(days=2)

    (draft,) = deal.host.list_drafts()
    assert "30 more days" in draft["text"]
    assert "for $700." in draft["text"]
    assert draft["id"] in [item["id"] for item in list_queue(deal.talent)]
    assert "renew" not in " ".join(deal.visitor.list_message_texts())
    deal.host.send_draft(draft)
    offer = deal.brand.get(f"/offers/{booked['id']}")
    assert offer["amendment"]["approved_by"] == ["host"]
    assert answer_amendment(deal.brand, offer)["terms"]["paid_usage_days"] == 60
    assert list_amounts(app, offer) == [(350_000, 0), (70_000, 0)]
    assert app.read(list_deal_invoices, offer["id"])[1].status == "draft"
    deal.brand.post(f"{steps_path}/mark-paid", {})
    deal.talent.post(f"{steps_path}/confirm-paid", {})
    assert app.read(list_deal_invoices, offer["id"])[1].status == "paid"
    assert deal.host.find_offer() == newer

    app.advance_time(days=30)
    deal.talent.post(f"/drafts/{deal.host.list_drafts()[0]['id']}/discard")
    app.advance_time(days=5)
    assert deal.host.list_drafts() == []


def test_more_monthly_work_is_not_priced_for_months_that_have_ended(app):
    deal = app.create_deal()
    offer = deal.book(build_terms(840_000, retainer={"months": 3}, starts_on="2027-01-05"))
    two_reels = [{"format": "instagram_reel", "quantity": 2}]
    app.clock.advance(timedelta(days=31))
    amended = propose_amendment(deal.brand, offer, deliverables=two_reels)
    assert amended["amendment"]["terms"]["fee"] == 1_680_000
    app.clock.advance(timedelta(days=1))

    for person in deal.brand, deal.talent:
        problem = propose_amendment(person, offer, 422, deliverables=two_reels)
        assert "1 of its 3 months has ended" in problem["detail"]

    extended = propose_amendment(deal.brand, offer, retainer={"months": 4})
    assert extended["amendment"]["terms"]["fee"] == 1_120_000
    written = propose_amendment(deal.talent, offer, deliverables=two_reels, fee=1_400_000)
    assert written["amendment"]["terms"]["fee"] == 1_400_000


def test_the_payment_page_links_to_the_amendment_form(app):
    deal = app.create_deal()
    offer = deal.book(BOOKED_TERMS)
    path, selector = f"/offers/{offer['id']}/payment", "a[href$='/amend']"
    assert PageClient(deal.brand).fetch_texts(path, selector) == ["Change this deal"]

    propose_amendment(deal.brand, offer, **LATER_AND_LONGER)
    assert PageClient(deal.talent).fetch_texts(path, selector) == ["Review the proposed change"]

    deal.brand.post(f"/offers/{offer['id']}/steps/cancel", {})
    assert PageClient(deal.talent).fetch_texts(path, selector) == []
