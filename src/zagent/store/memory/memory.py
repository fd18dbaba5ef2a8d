"""Tables and queries for each pane's memory entries and their change history."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
import sqlalchemy as sa

from zagent.domain.core.values import Side
from zagent.domain.memory.entries import (
    MAX_RULES,
    MemoryChange,
    MemoryEntry,
    format_memory_value,
    is_rule_path,
)
from zagent.store.core.columns import (
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_primary_key,
    generate_id,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.memory import recall
from zagent.store.rooms import panes

MAX_RECENT_FACTS = 200
REVIEW_BATCH_SIZE = 100
_MAX_SEPARATE_LOOKUPS = 2


class JsonText(sa.TypeDecorator[Any]):
    """Any JSON value stored as text, because SQLite coerces a bare number in a JSON column."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return orjson.dumps(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return value and orjson.loads(value)


memory_entries = RowMapper(
    sa.Table(
        "memory_entries",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("side"),
        define_primary_key("path"),
        define_column("kind"),
        define_column("value", JsonText),
        define_column("source"),
        define_column("changed_at", UtcDateTime),
        define_column("seq", sa.Integer),
        define_column("pinned", sa.Boolean),
        define_column("reviewed", sa.Boolean),
        # Neither index starts with room_id, so that a lookup by path never scans one of them.
        sa.Index(None, "kind", "room_id", "side", "pinned", "seq", "changed_at", "path"),
        sa.Index(None, "reviewed", "room_id", "side", "seq"),
    ),
    MemoryEntry,
)
memory_changes = RowMapper(
    sa.Table(
        "memory_changes",
        metadata,
        define_primary_key(),
        define_foreign_key("room_id", "rooms"),
        define_column("side"),
        define_column("path"),
        define_column("kind"),
        define_column("value", JsonText),
        define_column("source"),
        define_column("role"),
        define_column("created_at", UtcDateTime),
        sa.Index(None, "room_id", "id"),
    ),
    MemoryChange,
)

_c = memory_entries.c
_NON_KEY_COLUMN_NAMES = [column.name for column in _c if not column.primary_key]
_IN_PANE = memory_entries.select_by("room_id", "side")
_AT_PATHS = _IN_PANE.where(_c.path.in_(sa.bindparam("paths", expanding=True)))
_NEWEST = (
    memory_entries.select_by("room_id", "side", "kind")
    .order_by(_c.pinned.desc(), _c.seq.desc(), _c.changed_at.desc(), _c.path.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
)
_UNREVIEWED = (
    memory_entries.select_by("room_id", "side", "reviewed")
    .order_by(_c.seq)
    .limit(REVIEW_BATCH_SIZE)
)


def list_pane_entries(tx: Transaction, room_id: str, side: Side) -> list[MemoryEntry]:
    return memory_entries.fetch_all(tx, _IN_PANE.order_by(_c.path), room_id=room_id, side=side)


def list_newest_entries(
    tx: Transaction,
    room_id: str,
    side: Side,
    kind: str = "fact",
    limit: int = MAX_RULES + MAX_RECENT_FACTS,
) -> list[MemoryEntry]:
    """Return the pane's entries of `kind`: pinned rules first, then the rest, newest first."""
    return memory_entries.fetch_all(tx, _NEWEST, room_id=room_id, side=side, kind=kind, limit=limit)


def map_entries_by_path(
    tx: Transaction, room_id: str, side: Side, paths: Iterable[str]
) -> dict[str, MemoryEntry]:
    path_list = list(paths)
    # A query with a list parameter cannot be prepared, so it costs more than a few lookups.
    entries = (
        memory_entries.fetch_all(tx, _AT_PATHS, room_id=room_id, side=side, paths=path_list)
        if len(path_list) > _MAX_SEPARATE_LOOKUPS
        else filter(None, (memory_entries.get(tx, room_id, side, path) for path in path_list))
    )
    return {entry.path: entry for entry in entries}


def list_unreviewed_entries(tx: Transaction, room_id: str, side: Side) -> list[MemoryEntry]:
    return memory_entries.fetch_all(tx, _UNREVIEWED, room_id=room_id, side=side, reviewed=False)


def mark_entries_reviewed(tx: Transaction, room_id: str, side: Side, paths: Iterable[str]) -> None:
    conditions = _c.room_id == room_id, _c.side == side, _c.path.in_(list(paths))
    tx.execute(memory_entries.table.update().where(*conditions).values(reviewed=True))


def _build_index_documents(entries: Iterable[MemoryEntry]) -> list[recall.IndexDocument]:
    return [
        (entry.seq, entry.path, f"{entry.path} {format_memory_value(entry.value)}")
        for entry in entries
        if entry.kind == "fact"
    ]


def save_entries(tx: Transaction, entries: Sequence[MemoryEntry], role: str) -> list[MemoryEntry]:
    """Upsert one pane's entries and return those that changed.

    An entry with the same kind and value is skipped, so it keeps its `changed_at`.
    """
    if not entries:
        return []
    room_id, side = entries[0].room_id, entries[0].side
    entries_by_path = {entry.path: entry for entry in entries}
    existing_entries = map_entries_by_path(tx, room_id, side, entries_by_path)
    changed_entries = [
        entry
        for path, entry in entries_by_path.items()
        if path not in existing_entries
        or (existing_entries[path].kind, existing_entries[path].value) != (entry.kind, entry.value)
    ]
    for entry in changed_entries:
        entry.pinned = entry.kind == "fact" and is_rule_path(entry.path)
        if existing_entry := existing_entries.get(entry.path):
            _remove_from_index(tx, existing_entry)
            changes = {name: getattr(entry, name) for name in _NON_KEY_COLUMN_NAMES}
            memory_entries.update(tx, existing_entry, **changes)
    new_entries = [entry for entry in changed_entries if entry.path not in existing_entries]
    memory_entries.insert_many(tx, new_entries)
    recall.index_documents(tx, room_id, side, "leaf", _build_index_documents(changed_entries))
    change_rows = [
        MemoryChange(
            generate_id("lc"),
            room_id,
            side,
            entry.path,
            entry.kind,
            entry.value,
            entry.source,
            role,
            tx.now,
        )
        for entry in changed_entries
    ]
    memory_changes.insert_many(tx, change_rows)
    return changed_entries


def delete_entry(tx: Transaction, entry: MemoryEntry) -> None:
    memory_entries.delete(tx, entry)
    _remove_from_index(tx, entry)


def _remove_from_index(tx: Transaction, entry: MemoryEntry) -> None:
    recall.remove_indexed_documents(
        tx, entry.room_id, entry.side, "leaf", _build_index_documents([entry])
    )


def is_in_account_panes(
    account_id: str, table: sa.Table = memory_entries.table
) -> sa.ColumnElement[bool]:
    """Build a SQL condition that matches the rows of `table` in the account's panes."""
    account_panes = sa.select(panes.c.room_id, panes.c.side).where(panes.c.account_id == account_id)
    return sa.tuple_(table.c.room_id, table.c.side).in_(account_panes)


def list_entry_copies(tx: Transaction, account_id: str, path: str) -> list[MemoryEntry]:
    """Return the entry at `path` from each of the account's panes."""
    return memory_entries.fetch_all(
        tx, memory_entries.select.where(is_in_account_panes(account_id), _c.path == path)
    )


def erase_entry_history(tx: Transaction, account_id: str, path: str) -> list[str]:
    """Delete the change history of `path` in the account's panes and return its sources."""
    conditions = (
        is_in_account_panes(account_id, memory_changes.table),
        memory_changes.c.path == path,
    )
    return tx.execute(
        memory_changes.table.delete().where(*conditions).returning(memory_changes.c.source)
    ).list_scalars()
