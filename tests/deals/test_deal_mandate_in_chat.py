"""The deal mandate in the host's chat: the tool that drafts it, and the prompt that carries it."""

import pytest

from tests.deals.test_deal_mandate import LIMITS, build_package, get_mandate_path
from tests.support.harness import PaneDriver
from tests.support.page_client import create_assistant_client, set_grant

INSTRUCTION = "Go back at $16,000, and settle from $14,500 without asking me."
# The brand's first proposal, by the state that it leaves the deal in.
OPENING_TERMS = {
    "quoted": build_package(),
    "asked for the price": build_package(None),
    "escalated": build_package(perpetual_use=True),
    "offer written": build_package(1_400_000),
}


@pytest.fixture
def deal(stub_harness):
    return stub_harness.create_deal()


def instruct_persona(pane, text=INSTRUCTION, **arguments):
    pane.queue_reply("Here is a draft.", ("set_deal_mandate", {**LIMITS, **arguments}))
    pane.send_message(text)


def get_host_prompt_block(deal, tag):
    deal.host.queue_reply("Let me look.")
    deal.host.send_message("Where are we?")
    calls = deal.talent.harness.models.recorded_calls
    host_calls = [call for call in calls if (call.role, call.side) == ("persona", "host")]
    return host_calls[-1].parse_block(tag)


@pytest.mark.parametrize("opening", OPENING_TERMS)
def test_one_confirmation_sends_the_ask_and_lets_the_desk_settle(deal, opening):
    terms = OPENING_TERMS[opening]
    deal.visitor.propose(terms)
    brand_pane = deal.visitor.list_messages()

    instruct_persona(deal.host)
    (draft,) = deal.host.list_drafts()
    deal.talent.get(get_mandate_path(deal), 404)
    assert deal.visitor.list_messages() == brand_pane
    assert "$14,500" in deal.host.list_message_texts()[-1]
    deal.host.send_draft(draft)

    assert deal.talent.list_decisions() == []
    assert deal.talent.get(get_mandate_path(deal)).items() >= LIMITS.items()
    assert "$16,000" in deal.visitor.list_message_texts()[-1]
    for _ in range(4):
        assert deal.visitor.propose({**terms, "fee": 1_400_000})["verdict"] != "accept"
    assert deal.visitor.propose({**terms, "fee": 1_500_000})["verdict"] == "accept"
    assert deal.visitor.find_offer()["terms"]["fee"] == 1_500_000
    for secret in ("14,500", "1450000"):
        assert secret not in str(deal.visitor.list_messages())


def test_the_instruction_can_change_other_terms_and_abbreviate_amounts(deal):
    deal.visitor.propose(build_package())

    instruct_persona(
        deal.host, "16k with 90 days of ads, 14.5k is ok", terms={"paid_usage_days": 90}
    )
    deal.host.send_message("send")

    assert deal.talent.get(get_mandate_path(deal))["terms"]["paid_usage_days"] == 90


@pytest.mark.parametrize("source", ["one amount", "assistant", "brand"])
def test_amounts_that_the_talent_did_not_write_make_no_draft(deal, source):
    deal.visitor.propose(build_package())
    deal.visitor.queue_reply("No.")
    deal.visitor.send_message(INSTRUCTION)
    pane, text = {
        "one amount": (deal.host, "Go back at $16,000."),
        "assistant": (
            PaneDriver(create_assistant_client(deal.talent), deal.id, "host"),
            INSTRUCTION,
        ),
        "brand": (deal.host, "What did they say?"),
    }[source]

    instruct_persona(pane, text)

    assert "needs both amounts in your own message" in deal.host.list_message_texts()[-1]
    assert deal.host.list_drafts() == deal.talent.list_decisions() == []


def test_an_agency_cannot_confirm_a_floor_that_it_may_not_set(stub_harness, deal):
    agency = stub_harness.create_user("North Star", "agency")
    set_grant(agency, deal.talent, can_approve=True, can_loosen=False)
    pane = PaneDriver(agency, deal.id, "host")
    deal.visitor.propose(build_package())

    instruct_persona(pane, "Ask 16,000 and take 9,000.", floor=900_000)

    assert pane.send_draft(pane.list_drafts()[0], 403)["code"] == "not_granted"
    assert deal.brand.list_decisions() == []


def test_a_guest_is_quoted_the_ask_but_not_sent_a_counter(stub_harness):
    deal = stub_harness.create_guest_deal()
    deal.visitor.propose(build_package())

    instruct_persona(deal.host)
    assert "has not signed in" in deal.host.list_message_texts()[-1]

    deal.talent.put(get_mandate_path(deal), LIMITS)
    assert deal.visitor.propose(build_package(None))["message"].count("$16,000") == 1


def test_the_prompt_prices_the_covered_part_of_escalated_terms(deal):
    deal.visitor.propose(build_package(likeness_ai_use=True))

    valuation = get_host_prompt_block(deal, "worth")[0]

    assert (valuation["ask"], valuation["floor"]) == ("$14,000", "$10,000")
    assert "2 Instagram Reels" in valuation["rates_cover_only"]


def test_the_prompt_has_the_deal_mandate_and_the_standing_counter(deal):
    deal.visitor.propose(build_package())
    instruct_persona(deal.host)
    deal.host.send_draft(deal.host.list_drafts()[0])

    limits, counter = get_host_prompt_block(deal, "deal_instructions")
    valuation = get_host_prompt_block(deal, "worth")[0]

    assert limits["deal_mandate"]["floor"] == valuation["floor"] == "$14,500"
    assert counter["standing_counter"].startswith("$16,000 for 2 Instagram Reels")
    assert valuation["at_usual_rates"] == {"ask": "$14,000", "floor": "$10,000"}
