"""The talent's answers bind the desk, and pending items follow the brand's latest bid."""

import pytest

from tests.support.harness import MANDATE, build_terms
from zagent.store import rooms

CLAUSE = "Tag our account"


def set_paused(deal, is_paused):
    deal.talent.post(f"/rooms/{deal.id}/pause", {"paused": is_paused})


def answer_only_decision(deal, answer, terms=None):
    [decision] = deal.talent.list_decisions()
    return deal.talent.answer_decision(decision, answer, terms)


def test_a_bid_under_the_talents_counter_goes_to_the_talent(create_harness, database_url):
    deal = create_harness(database_url=database_url).create_deal()
    deal.visitor.propose(build_terms(310_000))
    deal.host.send_draft(deal.host.counter({"fee": 330_000}))

    verdict = deal.visitor.propose(build_terms(280_000))

    assert (verdict["verdict"], "$" in verdict["message"]) == ("escalate", False)
    assert deal.host.find_offer()["terms"]["fee"] == 310_000
    assert "$3,300 → $2,800" in answer_only_decision(deal, "decline")["text"]
    assert deal.visitor.propose(build_terms(320_000))["verdict"] == "escalate"
    assert deal.visitor.propose(build_terms(340_000))["verdict"] == "accept"


def test_terms_declined_during_a_pause_are_not_accepted_after_it(harness):
    deal = harness.create_deal()
    set_paused(deal, True)
    deal.visitor.propose(build_terms(300_000))
    answer_only_decision(deal, "decline")
    set_paused(deal, False)

    verdicts = [deal.visitor.propose(build_terms(fee))["verdict"] for fee in (300_000, 280_000)]
    with_new_date = deal.visitor.propose(build_terms(290_000, due_on="2027-04-15"))

    assert (verdicts, with_new_date["verdict"]) == (["decline", "decline"], "escalate")
    assert deal.visitor.find_offer() is None


def test_a_new_deal_inherits_no_instructions(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.host.send_draft(deal.host.counter({"fee": 400_000}))
    deal.host.post_offer_action("reject")

    assert deal.visitor.propose(build_terms())["verdict"] == "accept"


def test_deleting_the_talent_erases_their_instructions(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(perpetual_use=True))
    answer_only_decision(deal, "decline")
    assert harness.read(rooms.lock_room, deal.id).instructions.declined

    deal.talent.post("/account/delete", {"handle": deal.talent.handle})

    assert not harness.read(rooms.lock_room, deal.id).instructions.declined


def test_a_paused_room_quotes_nothing_and_its_decision_names_the_ban(harness):
    deal = harness.create_deal()
    set_paused(deal, True)

    question = deal.visitor.propose(build_terms(fee=None))
    deal.visitor.propose(build_terms(category="casino"))

    assert (question["verdict"], "$" in question["message"]) == ("escalate", False)
    [decision] = deal.talent.list_decisions()
    assert "You have banned gambling." in decision["text"]


def test_a_clause_hides_no_low_fee_and_stays_accepted(harness):
    deal = harness.create_deal()
    terms = build_terms(100_000, paid_usage_days=90, other_clauses=[CLAUSE])

    quote = deal.visitor.propose(terms)
    assert (quote["verdict"], quote["terms"]["fee"]) == ("counter", 490_000)
    assert deal.talent.list_decisions() == []
    for _ in range(5):
        deal.visitor.propose(terms)
    [decision] = deal.talent.list_decisions()
    assert decision["text"].partition(f"{CLAUSE}). ")[2].startswith("$1,000 is below your floor")

    assert deal.visitor.propose(quote["terms"])["verdict"] == "escalate"
    answer_only_decision(deal, "accept")
    assert deal.visitor.propose(quote["terms"] | {"due_on": "2027-04-15"})["verdict"] == "accept"


def test_the_talent_can_accept_late_payment_that_the_brand_insists_on(harness):
    deal = harness.create_deal()
    body = {"terms": build_terms(payment_days=60), "client_id": "final", "is_final": True}

    deal.brand.post(f"/rooms/{deal.id}/proposals", body)

    assert "Payment takes 60 days" in answer_only_decision(deal, "accept")["text"]
    assert deal.visitor.approve()["stage"] == "BOOKED"


def test_the_talent_reads_the_reason_for_each_quote_and_the_brand_does_not(harness):
    deal = harness.create_deal()
    body = {"terms": build_terms(fee=None), "client_id": "budget", "budget": 900_000}

    deal.brand.post(f"/rooms/{deal.id}/proposals", body)
    deal.visitor.propose(build_terms(200_000))

    budget_reason, bid_reason = deal.host.list_message_texts()
    assert all(amount in budget_reason for amount in ("$2,800", "$9,000", "$8,400"))
    assert bid_reason == (
        "Your agent quoted $2,750 for 1 Instagram Reel because one serious bid earns up to 3% off "
        "the list price of $2,800."
    )
    assert "because" not in str(deal.visitor.list_messages())


@pytest.mark.parametrize(
    ("changes", "expected_fees"),
    [
        ({"fee": 215_000}, [215_000]),
        ({"reel_count": 2, "fee": 300_000}, []),
        ({"fee": None}, [200_000]),
    ],
)
def test_a_decision_follows_the_brands_latest_bid(harness, changes, expected_fees):
    deal = harness.create_deal()
    for _ in range(2):
        deal.visitor.propose(build_terms(200_000))

    deal.visitor.propose(build_terms(**changes))

    assert [decision["terms"]["fee"] for decision in deal.talent.list_decisions()] == expected_fees


@pytest.mark.parametrize(("later_fee", "expected_fee"), [(100_000, None), (300_000, 300_000)])
def test_a_guests_older_terms_do_not_become_the_offer(harness, later_fee, expected_fee):
    deal = harness.create_guest_deal()
    assert deal.visitor.propose(build_terms())["held"]
    deal.visitor.propose(build_terms(later_fee))

    deal.claim(harness.create_brand())

    offer = deal.host.find_offer()
    assert (offer and offer["terms"]["fee"]) == expected_fee


def test_a_serious_bid_reaches_the_talent_after_a_day_of_silence(harness):
    deal = harness.create_deal(harness.create_talent(mandate=MANDATE))
    deal.visitor.propose(build_terms(180_000))
    harness.advance_time(hours=23)
    assert deal.talent.list_decisions() == []

    harness.advance_time(hours=2)

    [decision] = deal.talent.list_decisions()
    assert "$1,800 is below your floor of $2,000" in decision["text"]
