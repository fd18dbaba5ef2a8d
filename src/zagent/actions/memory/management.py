"""Memory management for the account owner: list, add, correct, publish and delete facts."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from zagent.actions.accounts.accounts import update_boundaries
from zagent.actions.core.authorization import Actor, authorize_account, require_role
from zagent.actions.memory.account_memory import delete_account_fact, save_account_fact
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import InvalidError, NotFoundError
from zagent.domain.memory.entries import (
    AccountMemoryEntry,
    MemoryEntry,
    find_memory_entry_error,
    get_source_room_id,
    is_deal_path,
)
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.memory import account_memory, memory

FACTS_PAGE_SIZE = 50


@dataclass(frozen=True)
class FactViewModel:
    path: str
    value: Any
    scope: Literal["account", "room"]
    """A `room` fact is available only in the room where it was stated."""
    source: str
    room_id: str | None
    changed_at: datetime
    published: str | None


@dataclass(frozen=True)
class MemoryPage:
    """One page of facts. The number of account facts is bounded, so all are on the first page."""

    facts: list[FactViewModel]
    has_more: bool


def _build_fact_view_model(
    account: Account, entry: AccountMemoryEntry | MemoryEntry
) -> FactViewModel:
    if isinstance(entry, MemoryEntry):
        return FactViewModel(
            entry.path, entry.value, "room", entry.source, entry.room_id, entry.changed_at, None
        )
    # The owner may have removed the line by editing the profile.
    published_text = entry.published if entry.published in account.profile.boundaries else None
    room_id = get_source_room_id(entry.source)
    return FactViewModel(
        entry.path, entry.value, "account", entry.source, room_id, entry.changed_at, published_text
    )


def list_memory(tx: Transaction, actor: Actor, page: int = 1) -> MemoryPage:
    account = authorize_account(tx, actor).account
    offset = (page - 1) * FACTS_PAGE_SIZE
    deals = account_memory.list_account_deals(
        tx, account.id, limit=FACTS_PAGE_SIZE + 1, offset=offset
    )
    room_entries = account_memory.list_room_only_facts(tx, account.id, FACTS_PAGE_SIZE + 1, offset)
    account_entries = account_memory.list_account_facts(tx, account.id) if page == 1 else []
    entries: list[AccountMemoryEntry | MemoryEntry] = [
        *account_entries,
        *deals[:FACTS_PAGE_SIZE],
        *room_entries[:FACTS_PAGE_SIZE],
    ]
    return MemoryPage(
        [_build_fact_view_model(account, entry) for entry in entries],
        max(len(deals), len(room_entries)) > FACTS_PAGE_SIZE,
    )


def find_home_room_id(tx: Transaction, actor: Actor) -> str | None:
    require_role(actor, "talent", "brand", "agency")
    room = rooms.find_hosted_room(tx, authorize_account(tx, actor).account.id, "home")
    return room.id if room else None


def _authorize_memory_edit(tx: Transaction, actor: Actor, audit_action: str) -> Account:
    require_role(actor, "talent", "brand", "agency")
    access = authorize_account(tx, actor, audit_action)
    access.require_permission("person")
    return accounts.get_or_raise(tx, access.account.id, lock=True)


def correct_fact(tx: Transaction, actor: Actor, path: str, value: Any) -> FactViewModel:
    """Set a fact for every room. A different old value is deleted and unpublished."""
    account = _authorize_memory_edit(tx, actor, "corrected what is remembered")
    if reason := find_memory_entry_error(path, value, "host"):
        raise InvalidError(reason)
    existing_entry = account_memory.account_memory_entries.get(tx, account.id, path)
    current_values = (
        [existing_entry.value]
        if existing_entry
        else [entry.value for entry in memory.list_entry_copies(tx, account.id, path)]
    )
    if any(current_value != value for current_value in current_values):
        delete_account_fact(tx, account.id, path)
    return _build_fact_view_model(account, save_account_fact(tx, account.id, path, value))


def add_fact(
    tx: Transaction, actor: Actor, topic: str, value: str, is_rule_fact: bool
) -> FactViewModel:
    """Add a fact at a path derived from the free-text `topic`. It never overwrites another fact."""
    account = _authorize_memory_edit(tx, actor, "added to what is remembered")
    slug = "_".join(re.findall(r"\w+", topic.lower()))
    if not slug:
        raise InvalidError("Give it a topic, such as “Filming days”.")
    path = f"{'rules' if is_rule_fact else 'about'}.{slug}"
    if reason := find_memory_entry_error(path, value, "host"):
        raise InvalidError(reason)
    existing_entry = account_memory.account_memory_entries.get(tx, account.id, path)
    if existing_entry and existing_entry.value != value:
        raise InvalidError(
            f"“{topic}” is already remembered. Correct that, or choose another topic."
        )
    return _build_fact_view_model(account, save_account_fact(tx, account.id, path, value))


def delete_fact(tx: Transaction, actor: Actor, path: str) -> None:
    account = _authorize_memory_edit(tx, actor, "deleted something that was remembered")
    if not delete_account_fact(tx, account.id, path):
        raise NotFoundError("fact")


def publish_fact(
    tx: Transaction, actor: Actor, path: str, public_text: str | None
) -> FactViewModel:
    """Publish `public_text` for the fact on the owner's profile. None unpublishes the fact."""
    account = _authorize_memory_edit(tx, actor, "changed the public profile")
    entry = account_memory.account_memory_entries.get(tx, account.id, path)
    if entry is None:
        raise NotFoundError("fact")
    if is_deal_path(path):
        raise InvalidError(
            "A deal's terms are also the other party's, so they cannot be published."
        )
    update_boundaries(tx, account, public_text, entry.published)
    return _build_fact_view_model(
        account, account_memory.account_memory_entries.update(tx, entry, published=public_text)
    )
