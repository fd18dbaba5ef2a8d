from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.harness import MANDATE, build_terms

EXCLUSIVE_TERMS = build_terms(fee=400000, exclusivity_days=60, starts_on="2027-03-01")


def create_deal_with_offer(harness, agreed_terms=None, **parties):
    deal = harness.create_deal(**parties)
    assert deal.visitor.propose(agreed_terms or build_terms())["verdict"] == "accept"
    return deal


def test_situation_1_rights_are_priced_and_perpetuity_goes_to_the_talent(harness):
    deal = harness.create_deal()

    quote = deal.visitor.propose(build_terms(fee=600000, reel_count=2, paid_usage_days=180))

    assert quote["verdict"] == "counter"
    assert 1000000 <= quote["terms"]["fee"] <= 1400000
    assert quote["smaller"]["fee"] <= 600000
    assert deal.visitor.find_offer() is None
    perpetual_terms = build_terms(fee=600000, reel_count=2, perpetual_use=True)
    assert deal.visitor.propose(perpetual_terms)["verdict"] == "escalate"
    assert len(deal.talent.list_decisions()) == 1


def test_situation_3_only_one_of_two_concurrent_conflicting_approvals_books(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url)
    talent = harness.create_talent()
    deals = [
        create_deal_with_offer(
            harness, EXCLUSIVE_TERMS, talent=talent, brand=harness.create_brand(n)
        )
        for n in ("Aax", "Bex")
    ]
    offers = [deal.visitor.approve() for deal in deals]

    with ThreadPoolExecutor(2) as pool:
        paths = [f"/offers/{offer['id']}/approve" for offer in offers]
        responses = list(pool.map(lambda p: talent.request("POST", p, json={"version": 1}), paths))

    assert sorted(response.status_code for response in responses) == [200, 409]
    loser_index = [response.status_code for response in responses].index(409)
    rival = deals[1 - loser_index].brand.name
    assert rival in responses[loser_index].json()["detail"]
    assert deals[loser_index].visitor.find_offer()["stage"] == "AWAITING_APPROVAL"
    assert rival not in " ".join(deals[loser_index].visitor.list_message_texts())


def test_a_booking_conflict_does_not_reveal_the_rival_to_the_brand(harness):
    talent = harness.create_talent()
    first, second = (
        create_deal_with_offer(
            harness, EXCLUSIVE_TERMS, talent=talent, brand=harness.create_brand(n)
        )
        for n in ("Aax", "Bex")
    )
    first.host.approve()
    second.host.approve()
    first.visitor.approve()

    error = second.visitor.approve(status=409)

    assert "Aax" not in error["detail"] + " ".join(second.visitor.list_message_texts())
    assert "Aax" in second.host.list_message_texts()[-1]
    assert second.host.find_offer()["approved_by"] == []


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [({"fee": 300000}, "$3,000"), ({"due_on": "2027-04-30"}, "30 April 2027")],
)
def test_situation_7_an_approval_of_replaced_terms_is_stale(harness, change, expected_text):
    deal = create_deal_with_offer(harness)
    deal.visitor.approve()

    deal.visitor.propose(build_terms(**change))

    assert expected_text in deal.host.approve(status=409, version=1)["detail"]
    offer = deal.host.find_offer()
    assert (offer["version"], offer["approved_by"], offer["status"]) == (2, [], "DRAFT")


def test_situation_4_a_raised_floor_flags_an_open_offer_and_stops_a_plain_approval(harness):
    deal = create_deal_with_offer(harness)
    deal.visitor.approve()
    visitor_texts = deal.visitor.list_message_texts()

    rates = [{"format": "instagram_reel", "ask": 400000, "floor": 300000}]
    deal.talent.put("/mandate", {**MANDATE, "rates": rates})

    assert "outside your mandate" in deal.host.list_message_texts()[-1]
    assert deal.visitor.list_message_texts() == visitor_texts
    assert deal.host.approve(status=409)["code"] == "outside_mandate"
    assert deal.host.approve(exception=True)["stage"] == "BOOKED"


def test_situation_17_a_gift_is_declined_and_an_appearance_is_asked_its_own_terms(harness):
    rates = [*MANDATE["rates"], {"format": "appearance", "ask": 100000, "floor": 80000}]
    deal = harness.create_deal(harness.create_talent(mandate={**MANDATE, "rates": rates}))

    assert deal.visitor.propose(build_terms(fee=0, non_cash_value=50000))["verdict"] == "decline"
    appearance_terms = {
        "deliverables": [{"format": "appearance", "quantity": 1}],
        "category": "fitness",
    }
    verdict = deal.visitor.propose({**appearance_terms, "fee": 200000, "currency": "USD"})

    assert verdict["verdict"] == "ask"
    assert {"location", "hours"} <= set(verdict["missing"])
    assert "paid_usage_days" not in verdict["missing"]
    assert (deal.talent.list_decisions(), deal.host.list_message_texts()) == ([], [])


def test_approval_and_rejection_are_idempotent(harness):
    booked_deal, rejected_deal = create_deal_with_offer(harness), create_deal_with_offer(harness)
    booked_deal.host.approve()
    first = booked_deal.visitor.approve()
    lines = booked_deal.host.list_message_texts()

    assert booked_deal.visitor.approve() == booked_deal.host.approve() == first
    assert booked_deal.host.list_message_texts() == lines
    assert booked_deal.visitor.propose(build_terms(fee=300000), status=409)["code"] == "booked"
    booked_deal.visitor.post_offer_action("reject", status=409)
    assert rejected_deal.host.post_offer_action("reject") == rejected_deal.host.post_offer_action(
        "reject"
    )
    rejected_deal.visitor.approve(status=409)


def test_a_new_deal_after_a_rejection_inherits_nothing(harness):
    deal = create_deal_with_offer(harness, build_terms(territory="Canada"))
    old_offer = deal.visitor.approve()
    deal.host.post_offer_action("reject")

    deal.visitor.propose(build_terms(fee=290000))

    new_offer = deal.visitor.find_offer()
    assert new_offer["id"] != old_offer["id"]
    assert (
        new_offer["version"],
        new_offer["approved_by"],
        new_offer["terms"].get("territory"),
    ) == (1, [], None)


def test_a_counter_is_a_draft_until_sent_and_the_other_side_is_notified(harness):
    deal = create_deal_with_offer(harness)
    deal.visitor.approve()

    draft = deal.host.counter({"fee": 320000})
    assert deal.visitor.find_offer()["status"] == "APPROVED"
    assert "3,200" not in " ".join(deal.visitor.list_message_texts())

    assert deal.host.send_draft(draft) == deal.host.send_draft(draft)
    assert deal.visitor.find_offer()["stage"] == "COUNTERED"
    assert sum("countered" in text for text in deal.visitor.list_message_texts()) == 1
    deal.visitor.approve(status=409)

    deal.brand.answer_decision(deal.brand.list_decisions()[0], "accept")
    offer = deal.visitor.find_offer()
    assert (offer["version"], offer["terms"]["fee"], offer["approved_by"]) == (2, 320000, [])


def test_a_brands_low_counter_reaches_the_talent_and_creates_no_version(harness):
    deal = create_deal_with_offer(harness)

    deal.visitor.send_draft(deal.visitor.counter({"fee": 150000}))

    offer = deal.host.find_offer()
    assert (offer["status"], offer["terms"]["fee"]) == ("COUNTERED", 280000)
    deal.talent.answer_decision(deal.talent.list_decisions()[0], "decline")
    assert deal.visitor.find_offer()["status"] == "DRAFT"
    assert "declined" in deal.visitor.list_message_texts()[-1]


def test_an_exception_is_good_for_one_version(harness):
    deal = harness.create_deal()
    exception_terms = build_terms(fee=100000, perpetual_use=True)
    deal.visitor.propose(exception_terms)

    deal.talent.answer_decision(deal.talent.list_decisions()[0], "accept")

    assert deal.visitor.find_offer()["approved_by"] == ["host"]
    assert deal.visitor.propose({**exception_terms, "fee": 90000})["verdict"] == "escalate"
    assert deal.visitor.find_offer()["terms"]["fee"] == 100000
    assert deal.visitor.approve()["stage"] == "BOOKED"


def test_a_decision_cannot_be_answered_once_newer_terms_replace_it(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(fee=900000, perpetual_use=True))
    [decision] = deal.talent.list_decisions()
    deal.visitor.propose(build_terms(fee=9000, perpetual_use=True))

    deal.talent.answer_decision(decision, "accept", status=409)

    assert deal.host.find_offer() is None


def test_with_no_model_messages_are_relayed_as_a_note_and_a_released_draft(harness):
    deal = harness.create_deal()

    deal.visitor.send_message("Can she do March?")
    deal.host.send_message("March is fine.")

    assert [message["author"] for message in deal.visitor.list_messages()] == ["person", "system"]
    assert "No model is set" in deal.visitor.list_message_texts()[1]
    assert "Can she do March?" in deal.host.list_message_texts()[0]
    deal.host.send_message("Send")
    last = deal.visitor.list_messages()[-1]
    assert (last["kind"], last["text"]) == ("own_words", "March is fine.")
