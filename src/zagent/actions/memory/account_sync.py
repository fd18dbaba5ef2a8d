"""AccUpdate: merges account memory, by path, into the account's private panes.

Only a host pane is private. The talent and their negotiator can read a deal's visitor pane, so a
brand's memory is never copied there. The prompt's roster has what the brand has published.
"""

from collections.abc import Sequence

from zagent.domain.core.values import Side
from zagent.domain.memory.entries import AccountMemoryEntry, MemoryEntry, is_real_room
from zagent.domain.rooms.message_data import SyncData
from zagent.domain.rooms.rooms import Pane, Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.memory import account_memory, memory

MAX_LISTED_PATHS = 12


def _is_pane_memory_stale(tx: Transaction, room: Room, pane: Pane) -> bool:
    """Compare the pane's `memory_version` with the account's, using only rows that a turn loads."""
    return (
        is_real_room(room)
        and accounts.get_or_raise(tx, room.host_id).memory_version > pane.memory_version
    )


def _consume_account_changes(tx: Transaction, room: Room, pane: Pane) -> list[AccountMemoryEntry]:
    """Return the account memory changed since the pane's last sync, and mark the pane as synced."""
    # Lock the account, so that a fact is not copied while its owner is deleting it.
    account = accounts.get_or_raise(tx, room.host_id, lock=True)
    since_version = pane.memory_version
    rooms.panes.update(tx, pane, memory_version=account.memory_version)
    return [
        *account_memory.list_account_facts(tx, account.id, since_version),
        *account_memory.list_account_deals(tx, account.id, since_version),
    ]


def _copy_facts_to_host_pane(
    tx: Transaction, room: Room, facts: Sequence[AccountMemoryEntry | MemoryEntry], seq: int
) -> list[MemoryEntry]:
    copies = [
        MemoryEntry(
            room.id, "host", fact.path, "fact", fact.value, fact.source, fact.changed_at, seq
        )
        for fact in facts
    ]
    return memory.save_entries(tx, copies, "account_sync")


def seed_room_memory(tx: Transaction, room: Room) -> None:
    """Initialize a new room's memory from account memory and the home room's unreviewed entries."""
    pane = rooms.get_pane(tx, room.id, "host")
    if not _is_pane_memory_stale(tx, room, pane):
        return
    facts: dict[str, AccountMemoryEntry | MemoryEntry] = {
        fact.path: fact for fact in _consume_account_changes(tx, room, pane)
    }
    home_room = rooms.find_hosted_room(tx, room.host_id, "home")
    for entry in memory.list_unreviewed_entries(tx, home_room.id, "host") if home_room else ():
        if entry.path in facts and facts[entry.path].changed_at > entry.changed_at:
            continue
        if entry.kind == "fact":
            facts[entry.path] = entry
        else:
            facts.pop(entry.path, None)
    _copy_facts_to_host_pane(tx, room, list(facts.values()), 0)


def sync_account_memory(tx: Transaction, room: Room, side: Side) -> None:
    """Merge account memory changes into a host pane before a persona turn.

    The account's value wins a conflict. The room's other facts are unchanged.
    """
    pane = rooms.get_pane(tx, room.id, side)
    if side != "host" or not _is_pane_memory_stale(tx, room, pane):
        return
    paths = [
        entry.path
        for entry in _copy_facts_to_host_pane(
            tx, room, _consume_account_changes(tx, room, pane), pane.seq + 1
        )
    ]
    if paths:
        overflow_text = (
            f" and {len(paths) - MAX_LISTED_PATHS} more" if len(paths) > MAX_LISTED_PATHS else ""
        )
        path_list = ", ".join(paths[:MAX_LISTED_PATHS])
        account_name = accounts.get_or_raise(tx, room.host_id).name
        text = f"Merged from the account of {account_name}: {path_list}{overflow_text}."
        rooms.append_pane_message(tx, room.id, side, "system", "sync", text, SyncData(paths=paths))
