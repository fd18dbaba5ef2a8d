"""How long `zreplay` takes as a whole process, and how a turn's cost grows with the script.

Run with `python -m benchmarks replays`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.report import compare_with_limit
from zagent.replay.library import BUNDLED_SCENARIO_DIRECTORY

ZREPLAY = Path(sys.executable).with_name("zreplay")
REPEAT_COUNT = 9


def generate_long_script(turn_count: int) -> str:
    """Return SevenTurnDeal's header and `turn_count` turns of proposals, memory and relays."""
    header = (BUNDLED_SCENARIO_DIRECTORY / "SevenTurnDeal.zas").read_text().split("\nvisitor:")[0]
    terms = {
        "currency": "USD",
        "category": "fitness",
        "deliverables": [{"format": "instagram_reel", "quantity": 2}],
        "paid_usage_days": 30,
        "exclusivity_days": 0,
        "due_on": "2027-03-31",
    }
    lines = [header]
    for turn in range(turn_count):
        kind, fee = turn % 4, 700_000 + turn * 100
        lines += [
            f"{'host' if kind == 3 else 'visitor'}: /* Message {turn} is about the launch. */",
            f"reply: /* This is the answer to message {turn}, which has been noted. */",
            f'@remember topic.number_{turn} "the subject of message {turn}"',
        ]
        if kind in (0, 1):
            lines.append(f"@propose {json.dumps({**terms, 'fee': fee})}")
        if kind == 1:
            lines += ["@goal new-offer met", "@offer {}", f"@relay /* News of turn {turn}. */"]
            lines.append(f"wake host: /* There is news from turn {turn}. */")
        if kind == 3:
            lines += [f"@relay /* A word from turn {turn}. */", "@release"]
            lines.append(f"wake visitor: /* Mara has a word, from turn {turn}. */")
    return "\n".join(lines)


def measure_replay(scenario: str, repeat_count: int) -> tuple[float, ...]:
    """Return the median process time, `elapsed_ms` and time per turn, all in milliseconds."""
    samples = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        process = subprocess.run(
            [ZREPLAY, "--scenario", scenario, "--json"], capture_output=True, check=True
        )
        process_ms, result = (time.perf_counter() - start_time) * 1000, json.loads(process.stdout)
        samples.append((process_ms, result["elapsed_ms"], result["elapsed_ms"] / result["turns"]))
    return tuple(median(column) for column in zip(*samples, strict=True))


async def measure_replays():
    """Measure `zreplay` on SevenTurnDeal and on a 500-turn script."""
    process_ms, elapsed_ms, short_turn_ms = measure_replay("SevenTurnDeal", REPEAT_COUNT)
    yield compare_with_limit("`zreplay` of SevenTurnDeal, whole process", process_ms, 1000, "ms")
    yield compare_with_limit("`zreplay` of SevenTurnDeal, `elapsed_ms`", elapsed_ms, 200, "ms")
    with tempfile.TemporaryDirectory() as directory:
        (script_path := Path(directory, "long.zas")).write_text(generate_long_script(500))
        *_, long_turn_ms = measure_replay(str(script_path), 1)
    label = "A turn of a 500-turn script, against one of SevenTurnDeal"
    yield compare_with_limit(label, long_turn_ms / short_turn_ms, 2, "×", digits=2)
