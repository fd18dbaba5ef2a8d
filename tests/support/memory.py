"""Stub responders and queries for memory tests."""

import random
from itertools import pairwise, takewhile

from tests.support.stub_models import StubReply
from zagent.actions.memory.recall import index_messages
from zagent.domain.memory.entries import MemoryEntry
from zagent.store import rooms
from zagent.store.core import runs
from zagent.store.memory import audits, memory

VOCABULARY = [a + b + c for a in "bcdfglmp" for b in ("ar", "el", "on", "ux") for c in "kntz"]


def build_facts_reply(call, facts):
    """Return a memory writer reply that attributes `facts` to the latest user message."""
    user_message_numbers = [
        line["n"]
        for line in call.parse_block("new_messages")
        if line["from"] in ("principal", "brand")
    ]
    return StubReply(
        output={
            "facts": [
                {"path": path, "value": value, "message": user_message_numbers[-1]}
                for path, value in facts.items()
            ]
        }
    )


def stub_archivist_keep_all(harness):
    """Make the stub archivist keep every candidate fact and drop the retracted ones."""

    def select_facts(call):
        paths = [candidate["path"] for candidate in call.parse_block("candidates")]
        return StubReply(output={"keep": paths, "drop": call.parse_block("taken_back")})

    harness.models.set_default_responder("archivist", select_facts)


def send_message_with_facts(pane, text, facts):
    """Send `text`, and make the stub memory writer record `facts` from it."""
    models = pane.person.harness.models
    models.set_default_responder("memory_writer", lambda call: build_facts_reply(call, facts))
    pane.send_message(text)
    models.set_default_responder("memory_writer", lambda call: StubReply())


def get_last_model_call(harness, role, side="host"):
    return [
        call for call in harness.models.recorded_calls if (call.role, call.side) == (role, side)
    ][-1]


def fetch_persona_memory(pane, text="Hello"):
    """Send `text` and return the memory entries in the persona's prompt, keyed by path."""
    pane.send_message(text)
    lines = get_last_model_call(pane.person.harness, "persona", pane.side).parse_block("memory")
    return {path: value for line in lines for path, value in line.items()}


def read_pane_memory(pane, kind="fact"):
    entries = pane.person.harness.read(memory.list_pane_entries, pane.room_id, pane.side)
    return {entry.path: entry.value for entry in entries if entry.kind == kind}


def read_account_memory(person):
    facts = person.get("/memory")["facts"]
    return {fact["path"]: fact["value"] for fact in facts if fact["scope"] == "account"}


def list_memory_changes(harness, room_id):
    """Return the memory changes of both panes, newest first."""
    query = memory.memory_changes.select_by("room_id").order_by(memory.memory_changes.c.id.desc())
    return harness.read(memory.memory_changes.fetch_all, query, room_id=room_id)


def list_guard_verdicts(harness, room_id):
    return harness.read(audits.list_audits, room_id)[::-1]


def list_model_runs(harness, room_id, role):
    return [run for run in harness.read(runs.list_room_runs, room_id) if run.role == role]


def generate_random_text(rng, word_count=25):
    return " ".join(rng.choices(VOCABULARY, k=word_count))


def seed_turns(pane_driver, turn_count, word_count=25):
    """Insert `turn_count` distilled turns with one fact each, without running any model."""
    rng, pane_key = random.Random(1), (pane_driver.room_id, pane_driver.side)

    def insert_turns(tx):
        pane, facts = rooms.get_pane(tx, *pane_key), []
        for _ in range(turn_count):
            message = rooms.append_pane_message(
                tx, *pane_key, "person", "chat", generate_random_text(rng, word_count)
            )
            rooms.append_pane_message(
                tx,
                *pane_key,
                "agent",
                "chat",
                generate_random_text(rng, word_count),
                answered_seq=message.seq,
            )
            value = generate_random_text(rng, 8)
            facts.append(
                MemoryEntry(
                    *pane_key, f"f.n{message.seq}", "fact", value, message.id, tx.now, pane.seq
                )
            )
        memory.save_entries(tx, facts, "memory_writer")
        index_messages(tx, pane, pane.seq)
        rooms.panes.update(tx, pane, distilled_seq=pane.seq)

    pane_driver.person.harness.write(insert_turns)


def count_shared_prefix(first, second):
    """Return the length of the longest common prefix of two strings or byte strings."""
    pairs = zip(first, second, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def calculate_shared_prefix_ratio(prompts):
    """Return the fraction of `prompts[1:]`, by length, that repeats the previous prompt's
    prefix.
    """
    shared_length = sum(count_shared_prefix(*pair) for pair in pairwise(prompts))
    return shared_length / sum(map(len, prompts[1:]))
