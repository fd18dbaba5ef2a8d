import pytest

from tests.support.follow_ups import collect_new_texts
from tests.support.harness import MANDATE, build_terms
from zagent.store.core import jobs


def test_an_inactive_brand_is_reminded_twice_and_then_the_offer_expires(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url)
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())

    assert collect_new_texts(deal.visitor, harness, days=2) == []
    first, second = collect_new_texts(deal.visitor, harness, days=11)
    assert "expires on 18 January 2027" in first and "last reminder" in second
    [expiry_text] = collect_new_texts(deal.visitor, harness, days=60)

    assert "expired" in expiry_text and deal.host.find_offer()["status"] == "EXPIRED"
    assert harness.read(jobs.find_next_due_time) is None
    assert deal.visitor.propose(build_terms())["verdict"] == "accept"


def test_a_reply_postpones_the_reminder_and_a_booking_cancels_it(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    harness.advance_time(days=2)
    deal.visitor.send_message("Checking with legal.")
    assert collect_new_texts(deal.visitor, harness, days=2) == []

    deal.visitor.approve()
    deal.host.approve()

    assert collect_new_texts(deal.visitor, harness, days=30) == []
    assert deal.host.find_offer()["stage"] == "BOOKED"


@pytest.mark.parametrize("waiting", ["decision", "approval"])
def test_the_talent_is_reminded_once_and_a_waiting_brand_is_not(harness, waiting):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(perpetual_use=waiting == "decision" or None))
    if waiting == "approval":
        deal.visitor.approve()
    visitor_texts = deal.visitor.list_message_texts()

    [reminder] = collect_new_texts(deal.host, harness, days=13)

    assert "waiting for you" in reminder and deal.visitor.list_message_texts() == visitor_texts


def test_an_idle_bid_at_the_floor_is_escalated_without_the_brand_noticing(create_harness):
    def propose_and_wait(fee):
        """Bid `fee`, wait 30 days and return the deal with what the brand can observe."""
        harness = create_harness(stub_models=True)
        rates = [{"format": "instagram_reel", "ask": 560000, "floor": 200000}]
        deal = harness.create_deal(harness.create_talent(mandate=MANDATE | {"rates": rates}))
        assert deal.visitor.propose(build_terms(fee=fee))["verdict"] == "counter"
        notifications = collect_new_texts(deal.visitor, harness, days=30)
        deal.visitor.send_message("Still there?")
        [stage] = [call for call in harness.models.recorded_calls if call.role == "persona"][
            -1
        ].parse_block("DEAL_STAGE")
        return deal, (notifications, stage["waiting_on_talent"])

    (at_floor_deal, at_floor_view), (below_floor_deal, below_floor_view) = (
        propose_and_wait(200000),
        propose_and_wait(199999),
    )

    assert at_floor_view == below_floor_view and len(below_floor_view[0]) == 2
    assert below_floor_deal.talent.list_decisions() == []
    [decision] = at_floor_deal.talent.list_decisions()
    at_floor_deal.talent.answer_decision(decision, "accept")
    assert at_floor_deal.visitor.find_offer()["terms"]["fee"] == 200000


def test_a_guest_and_a_declined_brand_get_no_follow_ups(harness):
    talent = harness.create_talent()
    guest, banned_deal = harness.create_guest_deal(talent), harness.create_deal(talent)
    guest.visitor.propose(build_terms(fee=200000))
    banned_deal.visitor.propose(build_terms(category="gambling"))
    texts_before = guest.visitor.list_message_texts(), banned_deal.visitor.list_message_texts()

    harness.advance_time(days=20)

    assert (
        guest.visitor.list_message_texts(),
        banned_deal.visitor.list_message_texts(),
    ) == texts_before
    assert talent.list_decisions() == []


def test_a_new_bid_withdraws_the_escalated_idle_bid(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(fee=200000))
    harness.advance_time(days=5)
    assert len(deal.talent.list_decisions()) == 1

    assert deal.visitor.propose(build_terms(fee=205000))["verdict"] == "counter"

    assert deal.talent.list_decisions() == []
