"""Tables and queries for account memory and the tombstones of entries that the owner deleted."""

from datetime import datetime

import sqlalchemy as sa

from zagent.domain.memory.entries import AccountMemoryEntry, MemoryEntry, MemoryTombstone
from zagent.store.core.columns import (
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.memory import memory
from zagent.store.rooms import rooms

MAX_RECENT_DEALS = 20

account_memory_entries = RowMapper(
    sa.Table(
        "account_memory_entries",
        metadata,
        define_foreign_key("account_id", "accounts", primary_key=True),
        define_primary_key("path"),
        define_column("value", memory.JsonText),
        define_column("source"),
        define_column("changed_at", UtcDateTime),
        define_column("confirmed_at", UtcDateTime),
        define_column("version", sa.Integer),
        define_nullable_column("published"),
        sa.Index(None, "account_id", "version"),
    ),
    AccountMemoryEntry,
)
memory_tombstones = RowMapper(
    sa.Table(
        "memory_tombstones",
        metadata,
        define_foreign_key("account_id", "accounts", primary_key=True),
        define_primary_key("path"),
        define_primary_key("fingerprint"),
        define_column("at", UtcDateTime),
    ),
    MemoryTombstone,
)

_c = account_memory_entries.c
_IS_DEAL = _c.path.startswith("deals.")
_CHANGED_AFTER_VERSION = account_memory_entries.select_by("account_id").where(
    _c.version > sa.bindparam("since")
)
_FACTS = _CHANGED_AFTER_VERSION.where(~_IS_DEAL).order_by(_c.path)
_DEALS = _CHANGED_AFTER_VERSION.where(_IS_DEAL).order_by(_c.version.desc())
_TOMBSTONES = memory_tombstones.select_by("account_id").order_by(memory_tombstones.c.at.desc())
_LATEST_TOMBSTONE = _TOMBSTONES.limit(1)


def list_account_facts(
    tx: Transaction, account_id: str, after_version: int = 0
) -> list[AccountMemoryEntry]:
    """Return the account's entries changed after `after_version`, excluding deals."""
    return account_memory_entries.fetch_all(tx, _FACTS, account_id=account_id, since=after_version)


def list_account_deals(
    tx: Transaction,
    account_id: str,
    after_version: int = 0,
    limit: int = MAX_RECENT_DEALS,
    offset: int = 0,
) -> list[AccountMemoryEntry]:
    query = _DEALS.limit(limit).offset(offset)
    return account_memory_entries.fetch_all(tx, query, account_id=account_id, since=after_version)


def list_room_only_facts(
    tx: Transaction, account_id: str, limit: int, offset: int = 0
) -> list[MemoryEntry]:
    """Return facts in the account's real rooms that are not in its account memory, newest first."""
    room_columns = memory.memory_entries.c
    copy_conditions = (
        _c.account_id == account_id,
        _c.path == room_columns.path,
        _c.value == room_columns.value,
    )
    query = (
        memory.memory_entries.select.join(rooms.table)
        .where(
            memory.is_in_account_panes(account_id),
            room_columns.kind == "fact",
            ~sa.exists().where(*copy_conditions),
        )
        .where(rooms.c.listed, rooms.c.tape.is_(None), ~room_columns.path.startswith("deals."))
        .order_by(room_columns.changed_at.desc(), room_columns.room_id, room_columns.path)
    )
    return memory.memory_entries.fetch_all(tx, query.limit(limit).offset(offset))


def list_tombstones(tx: Transaction, account_id: str) -> list[MemoryTombstone]:
    return memory_tombstones.fetch_all(tx, _TOMBSTONES, account_id=account_id)


def find_last_deletion_time(tx: Transaction, account_id: str) -> datetime | None:
    tombstone = memory_tombstones.fetch_first(tx, _LATEST_TOMBSTONE, account_id=account_id)
    return tombstone.at if tombstone else None


def save_tombstone(tx: Transaction, tombstone: MemoryTombstone) -> None:
    memory_tombstones.delete(tx, tombstone)
    memory_tombstones.insert(tx, tombstone)
