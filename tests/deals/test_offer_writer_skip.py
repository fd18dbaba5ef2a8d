import pytest

from tests.support.gated_model import GatedModel
from tests.support.harness import build_terms
from tests.support.memory import list_model_runs
from zagent.domain.rooms.rooms import parse_message_seq
from zagent.store.deals import offers

GOAL_MET_CALL = "rule_goal", {"goal": "new-offer", "ruling": "met"}


def queue_proposals(deal, *proposals, final_calls=()):
    deal.visitor.queue_reply("", *(("propose_terms", {"terms": terms}) for terms in proposals))
    deal.visitor.queue_reply("Noted.", *final_calls)


def test_accepted_terms_become_a_cited_offer_without_a_model_call(stub_harness):
    deal = stub_harness.create_deal()
    queue_proposals(deal, build_terms(fee=210000))
    deal.visitor.send_message("One Reel by 31 March for $2,100?")
    relay_call = "relay", {"text": "Nimbus agreed $2,800."}
    queue_proposals(deal, build_terms(), final_calls=[GOAL_MET_CALL, relay_call])

    deal.visitor.send_message("Fine, $2,800.")

    offer = deal.visitor.find_offer()
    assert offer["terms"] == build_terms(payment_days=30)
    citations = stub_harness.read(offers.versions.get_or_raise, offer["id"], 1).citations
    first_bid_seq, last_bid_seq, verdict_seq = 1, 4, 5
    assert {name: parse_message_seq(value) for name, value in citations.items()} == {
        **dict.fromkeys(build_terms(), first_bid_seq),
        "fee": last_bid_seq,
        "payment_days": verdict_seq,
    }
    assert stub_harness.models.list_prompts("offer_writer") == []
    [run] = list_model_runs(stub_harness, deal.id, "offer_writer")
    assert (run.outcome, run.cost_usd) == ("minted", 0)
    [wake_prompt] = stub_harness.models.list_prompts("wake")
    assert '"stage":"AWAITING_APPROVAL"' in wake_prompt


@pytest.mark.parametrize(
    "case", ["later_message", "concurrent_message", "two_proposals", "counter"]
)
def test_the_model_reads_terms_that_the_last_verdict_does_not_settle(
    stub_harness, monkeypatch, case
):
    deal, terms = stub_harness.create_deal(), build_terms(due_on="2027-04-30")
    output = {"terms": terms, "citations": [{"term": name, "message": 1} for name in terms]}
    stub_harness.models.queue_reply("offer_writer", "visitor", output=output)
    proposals = {
        "two_proposals": [terms, build_terms(560000, reel_count=2)],
        "counter": [build_terms(fee=210000)],
    }.get(case, [build_terms()])
    final_calls = [] if case == "later_message" else [GOAL_MET_CALL]
    queue_proposals(deal, *proposals, final_calls=final_calls)

    if case == "concurrent_message":
        model, path = GatedModel(monkeypatch, role="persona"), f"{deal.visitor.path}/messages"
        deal.brand.request("POST", path, json={"text": "$2,800?", "client_id": "a"})
        with model.hold():
            deal.brand.request("POST", path, json={"text": "In April.", "client_id": "b"})
        stub_harness.drain()
    else:
        deal.visitor.send_message("$2,800?")
    if case == "later_message":
        deal.visitor.queue_reply("Writing it up.", GOAL_MET_CALL)
        deal.visitor.send_message("Go ahead, but in April.")

    assert deal.visitor.find_offer()["terms"]["due_on"] == "2027-04-30"
