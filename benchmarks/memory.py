"""Prompt size, shared prompt prefix and Recall latency as a talent's pane grows.

`python -m benchmarks.memory [DATABASE_URL]`. Every turn adds a fact, and the text is drawn from 128
words, so that every word that Recall looks up has many matches.
"""

import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tests.support.harness import AppHarness
from tests.support.memory import (
    calculate_shared_prefix_ratio,
    generate_random_text,
    seed_turns,
    send_message_with_facts,
)
from zagent.actions.memory.recall import add_recalled_context
from zagent.store import rooms
from zagent.store.conversations.records import load_view

SAMPLED_TURNS = 30


def measure_recall_ms(tx, room_id):
    view = replace(load_view(tx, rooms.lock_room(tx, room_id), "host"), answered_seq=0)
    timings = []
    for _ in range(50):
        start_time = time.perf_counter()
        add_recalled_context(tx, view)
        timings.append((time.perf_counter() - start_time) * 1000)
    return min(timings)


def main(database_url=None):
    with (
        tempfile.TemporaryDirectory() as data_directory,
        AppHarness(Path(data_directory), stub_models=True, database_url=database_url) as harness,
    ):
        pane, rng, turn_count = harness.create_deal().host, random.Random(3), 0
        print("turn  largest prompt (chars)  repeated  Recall (best ms)")
        for target_turn in (SAMPLED_TURNS, 1000, 10_000):
            seed_turns(pane, target_turn - turn_count - SAMPLED_TURNS)
            harness.models.recorded_calls.clear()
            for turn in range(target_turn - SAMPLED_TURNS, target_turn):
                pane.queue_reply(generate_random_text(rng, 45))
                text = generate_random_text(rng)
                send_message_with_facts(pane, text, {f"said.n{turn}": " ".join(text.split()[:6])})
            turn_count, prompts = target_turn, harness.models.list_prompts("persona")
            max_prompt_length = max(map(len, prompts))
            prefix_ratio = calculate_shared_prefix_ratio(prompts)
            print(
                f"{target_turn:5} {max_prompt_length:22} {prefix_ratio:9.0%} "
                f"{harness.read(measure_recall_ms, pane.room_id):12.2f}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
