from tests.support.assets import share_asset
from tests.support.harness import build_terms
from tests.support.memory import get_last_model_call


def test_only_the_host_prompt_contains_the_valuation_of_the_current_terms(stub_harness):
    deal = stub_harness.create_deal()
    two_reels = [{"format": "instagram_reel", "quantity": 2}]
    deal.visitor.propose(build_terms(1400000, deliverables=two_reels, paid_usage_days=180))

    deal.host.send_message("Is that good?")
    deal.visitor.send_message("Is that good?")

    (valuation,) = get_last_model_call(stub_harness, "persona").parse_block("worth")
    assert (valuation["ask"], valuation["floor"]) == ("$14,000", "$10,000")
    assert get_last_model_call(stub_harness, "persona", "visitor").parse_block("worth") == []


def test_guard_is_shown_which_files_were_read(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("I have read your brief.")
    share_asset(deal.visitor, "brief.txt", b"Two Reels for a running app.")

    stub_harness.advance_time(minutes=5)

    assets = get_last_model_call(stub_harness, "guard").parse_block("visitor_assets")
    assert [asset["name"] for asset in assets] == ["brief.txt"]
