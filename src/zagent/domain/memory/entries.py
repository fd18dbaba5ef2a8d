"""Memory entries for panes and accounts, each with a timestamp and a source."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import orjson

from zagent.domain.core.values import Side
from zagent.domain.memory.recall import extract_search_tokens
from zagent.domain.rooms.rooms import Message, Room

MemoryEntryKind = Literal[
    "fact",
    "retracted",  # a fact that the user has retracted
    "note",  # notes and flags are for operators: no persona sees them
    "flag",
]

# Managed by personas, offers or application code. Memory entries must not shadow them.
RESERVED_NAMESPACES = frozenset(
    {"goals", "plan", "plans", "answers", "stage", "offers", "mandate", "notes", "flags", "deals"}
)
_OTHER_SIDE_NAMESPACES = {"host": {"visitor"}, "visitor": {"host", "talent"}}
_PATH = re.compile(r"\w[\w -]*(?:\.\w[\w -]*)*")

MAX_PATH_CHARS = 120
MAX_VALUE_CHARS = 600
MAX_RULES = 40
MAX_FACTS = 500
CONFIRM_AFTER = timedelta(days=365)
OWNER_SOURCE = "owner"


@dataclass(slots=True)
class MemoryEntry:
    """A fact, note or flag in one pane's memory."""

    room_id: str
    side: Side
    path: str
    kind: MemoryEntryKind
    value: Any
    source: str
    """The id of the message or offer that it came from, or `owner`."""
    changed_at: datetime
    seq: int = 0
    """The pane's next message `seq` at the time of writing; 0 for the pane's initial entries."""
    pinned: bool = False
    """True for a rule, which is included in every prompt regardless of the memory budget."""
    reviewed: bool = True
    """False until the archivist has reviewed it."""


@dataclass(slots=True)
class AccountMemoryEntry:
    """A fact that persists across rooms. Brands see only the `published` text."""

    account_id: str
    path: str
    value: Any
    source: str
    changed_at: datetime
    confirmed_at: datetime
    version: int
    published: str | None = None


@dataclass(slots=True)
class MemoryTombstone:
    """The path and hash of a deleted value, used to prevent its restoration."""

    account_id: str
    path: str
    fingerprint: str
    at: datetime


@dataclass(slots=True)
class MemoryChange:
    id: str
    room_id: str
    side: Side
    path: str
    kind: MemoryEntryKind
    value: Any
    source: str
    role: str
    created_at: datetime


def get_namespace(path: str) -> str:
    """Return the first segment of `path`, casefolded."""
    return path.partition(".")[0].strip().casefold()


def is_writable_path(path: str) -> bool:
    return get_namespace(path) not in RESERVED_NAMESPACES


def is_rule_path(path: str) -> bool:
    return get_namespace(path) == "rules"


def is_deal_path(path: str) -> bool:
    return get_namespace(path) == "deals"


def is_real_room(room: Room) -> bool:
    """Return False for scripted and playground rooms, which never affect account memory."""
    return room.listed and not room.tape


def get_source_room_id(source: str) -> str | None:
    return source.rpartition("-")[0] or None


def find_memory_entry_error(path: str, value: Any, side: Side) -> str | None:
    """Return why `value` cannot be stored at `path` in the pane of `side`, or None."""
    if len(path) > MAX_PATH_CHARS or not _PATH.fullmatch(path):
        return f"A name is words joined by dots, in at most {MAX_PATH_CHARS} characters."
    if not is_writable_path(path):
        return f"“{get_namespace(path)}” is kept by the application. Choose another name."
    if get_namespace(path) in _OTHER_SIDE_NAMESPACES[side]:
        return f"“{get_namespace(path)}” is the other side's. Choose another name."
    if value is None or value == "":
        return "There is nothing to remember."
    try:
        size = len(value if isinstance(value, str) else orjson.dumps(value).decode())
    except orjson.JSONEncodeError:
        return "The value holds a number that is too large, or is nested too deeply."
    return f"A fact is at most {MAX_VALUE_CHARS} characters." if size > MAX_VALUE_CHARS else None


def format_path_label(path: str) -> str:
    if is_deal_path(path):
        return "Deal"
    text = path.replace("_", " ").replace(".", " · ")
    return text[:1].upper() + text[1:]


def format_memory_value(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(
            f"{format_path_label(name)}: {format_memory_value(item)}"
            for name, item in value.items()
        )
    if isinstance(value, list):
        return ", ".join(map(format_memory_value, value))
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return "" if value is None else str(value)


def compute_memory_fingerprint(account_id: str, value: Any) -> str:
    """Hash the tokens of `value`.

    Return "" if it has none, as for a boolean, which many unrelated facts would share.
    """
    tokens = sorted(extract_search_tokens(format_memory_value(value)))
    return hashlib.sha256(" ".join([account_id, *tokens]).encode()).hexdigest() if tokens else ""


def is_restoring_deleted_fact(
    path: str, value: Any, source_message: Message, tombstones: Iterable[MemoryTombstone]
) -> bool:
    """Return whether the entry matches a tombstone and has not been restated since.

    To restate it, `source_message` must be newer and contain at least half of the value's tokens.
    """
    deletion_times = [
        tombstone.at
        for tombstone in tombstones
        if tombstone.path == path.casefold()
        or (
            tombstone.fingerprint
            and tombstone.fingerprint == compute_memory_fingerprint(tombstone.account_id, value)
        )
    ]
    if not deletion_times:
        return False
    value_tokens = set(
        extract_search_tokens(format_memory_value(value)) or extract_search_tokens(path)
    )
    restated_tokens = value_tokens.intersection(extract_search_tokens(source_message.text))
    return source_message.created_at <= max(deletion_times) or 2 * len(restated_tokens) < max(
        len(value_tokens), 1
    )
