"""Cases in which a deal could become blocked, or an answer be lost, without any notification."""

import pytest

from tests.support.harness import MANDATE, build_terms


def _build_mandate_with_floor(floor):
    return {**MANDATE, "rates": [{"format": "instagram_reel", "ask": 280000, "floor": floor}]}


def test_a_counter_that_the_desk_declines_does_not_block_the_offer(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.visitor.counter({"category": "casino"})
    deal.visitor.send_draft(deal.visitor.list_drafts()[0])

    assert deal.talent.list_decisions() == []
    assert "the offer stands as it was" in deal.host.list_message_texts()[-1]
    assert not any("banned" in text for text in deal.visitor.list_message_texts())
    deal.host.approve()
    assert deal.visitor.approve()["status"] == "ACCEPTED"


def test_a_different_counter_to_an_answered_decision_is_refused_and_a_repeat_is_not(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(perpetual_use=True))
    (decision,) = deal.talent.list_decisions()
    deal.talent.answer_decision(decision, "counter", {"fee": 900000})
    texts_before = deal.visitor.list_message_texts()

    deal.talent.answer_decision(decision, "counter", {"fee": 900000})
    error = deal.talent.answer_decision(decision, "counter", {"fee": 700000}, status=409)
    assert "already answered" in str(error)
    assert deal.visitor.list_message_texts() == texts_before


@pytest.mark.parametrize(("fee", "flags"), [(220000, 1), (150000, 0)])
def test_a_raised_floor_flags_the_talents_own_counter_unless_it_was_an_exception(
    harness, fee, flags
):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.host.counter({"fee": fee})
    deal.host.send_draft(deal.host.list_drafts()[0])
    deal.brand.answer_decision(deal.brand.list_decisions()[0], "accept")

    deal.talent.put("/mandate", _build_mandate_with_floor(250000))
    assert (
        sum("now outside your mandate" in text for text in deal.host.list_message_texts()) == flags
    )


@pytest.mark.parametrize(("fee", "is_booked"), [(210000, False), (150000, True)])
def test_accepting_a_bid_is_an_exception_only_if_it_was_outside_the_mandate(
    harness, fee, is_booked
):
    deal = harness.create_deal()
    for _ in range(10):
        deal.visitor.propose(build_terms(fee))
    (decision,) = deal.talent.list_decisions()
    deal.talent.answer_decision(decision, "accept")

    deal.talent.put("/mandate", _build_mandate_with_floor(250000))
    deal.visitor.approve(status=None if is_booked else 409)
    assert (deal.host.find_offer()["status"] == "ACCEPTED") == is_booked
    if not is_booked:
        assert "exception" in str(deal.host.approve(status=409))
