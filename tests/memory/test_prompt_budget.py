import random
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from tests.support.harness import build_terms
from tests.support.memory import (
    calculate_shared_prefix_ratio,
    fetch_persona_memory,
    generate_random_text,
    get_last_model_call,
    seed_turns,
    send_message_with_facts,
)
from zagent.domain.memory.recall import extract_excerpt, extract_search_tokens

MAX_PROMPT_CHARS = 100_000


@contextmanager
def capture_statements(harness):
    statements, engine = [], harness.services.db.engine

    def record_statement(connection, cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(engine, "before_cursor_execute", record_statement)
    yield statements
    sa.event.remove(engine, "before_cursor_execute", record_statement)


def test_turn_1000_is_within_budget_with_every_rule_and_open_decision(stub_harness):
    deal = stub_harness.create_deal()
    rules = {f"rules.r{n}": f"Rule number {n}" for n in range(40)}
    extra_rule = {"rules.one_too_many": "Rule number 0"}
    send_message_with_facts(deal.host, ". ".join(rules.values()), rules | extra_rule)
    assert deal.visitor.propose(build_terms(fee=9_000_000))["verdict"] == "escalate"
    seed_turns(deal.visitor, 30, word_count=400)
    seed_turns(deal.host, 968)
    seed_turns(deal.host, 30, word_count=2000)

    known_facts = fetch_persona_memory(deal.host, generate_random_text(random.Random(2)))
    stub_harness.advance_time(minutes=1)

    model_call = get_last_model_call(stub_harness, "persona")
    assert {path: value for path, value in known_facts.items() if path.startswith("rules")} == rules
    assert model_call.parse_block("mandate")[0]["banned_categories"] == ["gambling"]
    assert "$90,000" in model_call.parse_block("pending_decisions")[0]["question"]
    assert {"memory_writer", "guard"} <= {call.role for call in stub_harness.models.recorded_calls}
    assert max(map(len, stub_harness.models.list_prompts())) < MAX_PROMPT_CHARS


def test_recall_brings_back_an_old_message_and_fact_from_this_pane_only(
    create_harness, database_url
):
    harness = create_harness(stub_models=True, database_url=database_url)
    deal = harness.create_deal()
    send_message_with_facts(
        deal.host, "My sister's wedding is in Kraków. No peanuts.", {"family.allergies": "peanuts"}
    )
    send_message_with_facts(deal.visitor, "Our founder hates weddings.", {})
    seed_turns(deal.host, 250)
    seed_turns(deal.visitor, 40)
    assert "family.allergies" not in fetch_persona_memory(deal.host, "Hello")

    question = "Where were the weddings? And my peanut problem? bark"
    known_facts = fetch_persona_memory(deal.host, question)
    fetch_persona_memory(deal.visitor, question)

    assert known_facts["family.allergies"] == "peanuts"
    assert (
        "Kraków" in get_last_model_call(harness, "persona").parse_block("older_messages")[0]["text"]
    )
    visitor_call = get_last_model_call(harness, "persona", "visitor")
    assert "founder" in visitor_call.parse_block("older_messages")[0]["text"]
    assert "Kraków" not in visitor_call.prompt and "peanuts" not in visitor_call.prompt

    deal.talent.delete("/memory/family.allergies")
    fetch_persona_memory(deal.host, question)
    assert "peanuts" not in get_last_model_call(harness, "persona").prompt
    assert "Kraków" not in get_last_model_call(harness, "persona").prompt


def test_a_turn_costs_the_store_no_more_in_a_room_four_times_the_size(stub_harness):
    pane, steps, costs = stub_harness.create_deal().visitor, [], []

    @sa.event.listens_for(stub_harness.services.db.engine, "before_cursor_execute")
    def count_steps(connection, cursor, *_):
        cursor.connection.set_progress_handler(lambda: steps.append(1), 20)

    for turns in (249, 748):
        seed_turns(pane, turns, word_count=8)
        pane.send_message("bark")
        steps.clear()
        send_message_with_facts(pane, f"bark {turns}", {"said.last": f"bark {turns}"})
        costs.append(len(steps))

    assert get_last_model_call(stub_harness, "persona", "visitor").parse_block("older_messages")
    assert 0 < costs[1] < costs[0] * 1.2


def test_an_ordinary_turn_spends_no_statement_on_sync_guard_or_recall(stub_harness):
    deal = stub_harness.create_deal()
    deal.talent.put("/memory/about.city", {"value": "Lisbon"})
    deal.host.send_message("First")

    with capture_statements(stub_harness) as statements:
        deal.host.send_message("Second")

    assert statements
    assert not [
        s
        for s in statements
        if "account_memory_entries" in s or "postings" in s or "UPDATE rooms" in s
    ]


@pytest.mark.parametrize(("side", "earlier_turns"), [("visitor", 0), ("host", 200)])
def test_four_fifths_of_a_prompt_repeat_the_one_before(stub_harness, side, earlier_turns):
    deal, rng = stub_harness.create_deal(), random.Random(3)
    pane = getattr(deal, side)
    if earlier_turns:
        seed_turns(deal.visitor, 15)
        seed_turns(pane, earlier_turns)
    for turn in range(31):
        pane.queue_reply(generate_random_text(rng, 45))
        text = generate_random_text(rng)
        send_message_with_facts(pane, text, {f"said.n{turn}": " ".join(text.split()[:6])})
        stub_harness.advance_time(seconds=20)

    prompts = stub_harness.models.list_prompts("persona")
    assert calculate_shared_prefix_ratio(prompts) >= 0.8


def test_words_ignore_case_accents_endings_and_thousands_marks():
    assert extract_search_tokens("The WEDDINGS in Kraków cost $12,000") == extract_search_tokens(
        "wedding krakow costs 12000"
    )
    assert set(extract_search_tokens("東京")) <= set(extract_search_tokens("私は東京に住む"))


@given(st.text(), st.integers(2, 50))
def test_any_text_gives_distinct_short_words_and_a_bounded_excerpt(text, size):
    tokens = extract_search_tokens(text)
    assert len(tokens) == len(set(tokens))
    assert all(0 < len(word) <= 20 and "\x00" not in word for word in tokens)
    assert len(extract_excerpt(text, set(tokens), size)) <= size + 2
