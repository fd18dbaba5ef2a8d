"""Comparison with checked-in text files. `UPDATE_SNAPSHOTS=1` rewrites the files."""

import json
import os
from difflib import unified_diff
from itertools import islice
from pathlib import Path

SNAPSHOT_DIRECTORY = Path(__file__).parents[1] / "snapshots" / "expected"


def format_json(value):
    """Keep the key order, because models and API clients receive it."""
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


def assert_matches_snapshot(relative_path, actual):
    path = SNAPSHOT_DIRECTORY / relative_path
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(actual, encoding="utf-8", newline="\n")
    hint = f"Run with UPDATE_SNAPSHOTS=1 and review the diff of {relative_path}."
    assert path.exists(), f"The snapshot is missing. {hint}"
    expected = path.read_text(encoding="utf-8")
    diff = unified_diff(expected.splitlines(True), actual.splitlines(True), "expected", "actual")
    assert actual == expected, f"{hint}\n{''.join(islice(diff, 80))}"
