"""A mandate change from chat applies its stricter part at once, and asks only for the remainder."""

import pytest

from tests.support.harness import MANDATE, build_terms
from tests.support.memory import get_last_model_call
from zagent.actions.mandates.mandates import FREE_TEXT_RULE_NOTICE
from zagent.domain.mandates.changes import MandatePatch, describe_mandate_changes
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.patch_splitting import split_mandate_patch

LOWER_FLOOR = {"rates": [{"format": "instagram_reel", "floor": 150000}]}


def request_change(talent, text, change):
    talent.home.queue_reply("Understood.", ("change_mandate", {"change": change, "quote": text}))
    talent.home.send_message(text)


@pytest.mark.parametrize(("answer", "expected_floor"), [("accept", 150000), ("decline", 200000)])
def test_bans_apply_at_once_while_a_lower_floor_awaits_confirmation(
    stub_harness, answer, expected_floor
):
    deal = stub_harness.create_deal()
    text = "No alcohol or vaping, and I would take $1,500 for a Reel."

    request_change(deal.talent, text, {"ban_categories": ["alcohol", "vaping"], **LOWER_FLOOR})

    assert deal.visitor.propose(build_terms(category="beer"))["verdict"] == "decline"
    assert deal.talent.get("/mandate")["rates"][0]["floor"] == 200000
    [decision] = deal.talent.list_decisions()
    assert "floor $1,500" in decision["text"]
    assert "alcohol" not in decision["text"]
    deal.talent.answer_decision(decision, answer)
    mandate = deal.talent.get("/mandate")
    assert mandate["rates"][0]["floor"] == expected_floor
    assert mandate["banned_categories"] == ["gambling", "alcohol", "vaping"]


@pytest.mark.parametrize(
    ("quote", "change", "expected_changes", "expected_remainder"),
    [
        pytest.param(
            "No alcohol.",
            {"ban_categories": ["alcohol", "crypto"]},
            ["Banned category added: alcohol"],
            {"ban_categories": ["crypto"]},
            id="an ungrounded ban waits",
        ),
        pytest.param(
            "Euros now: 3,000 a Reel, ask me above 40,000.",
            {
                "currency": "EUR",
                "rates": [{"format": "instagram_reel", "ask": 300000, "floor": 300000}],
                "ask_me_above": 4000000,
            },
            [],
            None,
            id="amounts wait with their currency",
        ),
        pytest.param(
            "Gambling, $1,500 a Reel.",
            {"unban_categories": ["gambling"], "ban_categories": ["gambling"], **LOWER_FLOOR},
            [],
            None,
            id="dependent items stay together",
        ),
    ],
)
def test_only_independent_grounded_items_apply_at_once(
    quote, change, expected_changes, expected_remainder
):
    old_mandate = Mandate(**MANDATE)

    mandate, remainder = split_mandate_patch(old_mandate, MandatePatch(**change), quote)

    assert describe_mandate_changes(old_mandate, mandate) == expected_changes
    assert remainder == MandatePatch(**expected_remainder or change)


def test_half_up_front_is_enforced_and_a_free_text_rule_is_marked_unenforced(stub_harness):
    deal = stub_harness.create_deal()
    change = {"deposit_percent": 50, "add_rules": ["No scripts"]}

    request_change(deal.talent, "Always half up front, and no scripts.", change)

    prompt = get_last_model_call(stub_harness, "persona").prompt
    assert '"half up front" is deposit_percent' in prompt
    schedule = deal.visitor.propose(build_terms())["terms"]["payment_schedule"]
    assert (schedule[0]["amount"], schedule[0]["trigger"]) == (140000, "booking")
    [decision] = deal.talent.list_decisions()
    assert decision["text"].endswith(f"Rule added: No scripts. {FREE_TEXT_RULE_NOTICE}")
