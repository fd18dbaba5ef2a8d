"""Queries for the text in an account's panes that may mention a deleted memory entry."""

from collections.abc import Sequence

import sqlalchemy as sa

from zagent.domain.memory.entries import MemoryEntry
from zagent.domain.rooms.rooms import Message, Pane
from zagent.store.core.transaction import Transaction
from zagent.store.memory.memory import (
    delete_entry,
    is_in_account_panes,
    memory_changes,
    memory_entries,
)
from zagent.store.rooms import messages, panes


def search_private_messages(
    tx: Transaction, account_id: str, search_terms: Sequence[str]
) -> list[Message]:
    """Return the account's host-pane messages that contain any lower-case search term.

    Empty `search_terms` matches every message.
    """
    table = messages.table
    query = messages.select.where(is_in_account_panes(account_id, table), table.c.side == "host")
    if search_terms:
        query = query.where(sa.or_(*(table.c.text.icontains(term) for term in search_terms)))
    return messages.fetch_all(tx, query)


def list_panes_with_plans(tx: Transaction, account_id: str) -> list[Pane]:
    query = panes.select_by("account_id").where(panes.c.plan != "")
    return panes.fetch_all(tx, query, account_id=account_id)


def list_notes_and_flags(tx: Transaction, account_id: str) -> list[MemoryEntry]:
    conditions = is_in_account_panes(account_id), memory_entries.c.kind.in_(("note", "flag"))
    return memory_entries.fetch_all(tx, memory_entries.select.where(*conditions))


def erase_entry_with_history(tx: Transaction, entry: MemoryEntry) -> None:
    delete_entry(tx, entry)
    conditions = (
        memory_changes.c[name] == getattr(entry, name) for name in ("room_id", "side", "path")
    )
    tx.execute(memory_changes.table.delete().where(*conditions))
