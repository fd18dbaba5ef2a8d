"""Writes and deletes account memory. Callers are responsible for authorization."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from zagent.actions.accounts.accounts import update_boundaries
from zagent.actions.core.jobs import ConfirmOldFacts
from zagent.actions.memory.redaction import redact_mentions, redact_source_message
from zagent.domain.core.errors import InvalidError
from zagent.domain.deals.offer import Offer
from zagent.domain.memory.entries import (
    CONFIRM_AFTER,
    MAX_FACTS,
    MAX_RULES,
    OWNER_SOURCE,
    AccountMemoryEntry,
    MemoryTombstone,
    compute_memory_fingerprint,
    format_memory_value,
    is_deal_path,
    is_real_room,
    is_rule_path,
)
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import summarize_terms
from zagent.store.accounts import accounts
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts
from zagent.store.memory import account_memory, memory

_DEAL_STATUS_LABELS = {"COMPLETED": "Completed", "CANCELLED": "Cancelled"}


def increment_memory_version(tx: Transaction, account_id: str) -> int:
    """Increment and return the version that panes compare to detect account memory changes."""
    account = accounts.get_or_raise(tx, account_id, lock=True)
    return accounts.update(tx, account, memory_version=account.memory_version + 1).memory_version


def require_memory_capacity(paths: Iterable[str], path: str) -> None:
    other_paths = set(paths) - {path}
    if len(other_paths) >= MAX_FACTS:
        raise InvalidError(f"At most {MAX_FACTS} facts are kept. Delete one first.")
    if is_rule_path(path) and sum(map(is_rule_path, other_paths)) >= MAX_RULES:
        raise InvalidError(f"At most {MAX_RULES} rules are kept. Delete one first.")


def save_account_fact(
    tx: Transaction,
    account_id: str,
    path: str,
    value: Any,
    source: str = OWNER_SOURCE,
    stated_at: datetime | None = None,
) -> AccountMemoryEntry:
    """Upsert the fact at `path`. If `value` is unchanged, only `confirmed_at` advances."""
    accounts.get_or_raise(tx, account_id, lock=True)
    existing_entry = account_memory.account_memory_entries.get(tx, account_id, path)
    timestamp = stated_at or tx.now
    if existing_entry and existing_entry.value == value:
        return account_memory.account_memory_entries.update(
            tx, existing_entry, confirmed_at=max(timestamp, existing_entry.confirmed_at)
        )
    if existing_entry:
        account_memory.account_memory_entries.delete(tx, existing_entry)
    elif not is_deal_path(path):
        require_memory_capacity(
            (fact.path for fact in account_memory.list_account_facts(tx, account_id)), path
        )
    version = increment_memory_version(tx, account_id)
    published_text = existing_entry.published if existing_entry else None
    entry = AccountMemoryEntry(
        account_id, path, value, source, timestamp, timestamp, version, published_text
    )
    account_memory.account_memory_entries.insert(tx, entry)
    if not is_deal_path(path):
        withdraw_fact_confirmations(tx, account_id, path)
        schedule_fact_confirmation(tx, account_id)
    return entry


def schedule_fact_confirmation(tx: Transaction, account_id: str) -> None:
    """Schedule `ConfirmOldFacts` for `CONFIRM_AFTER` past the account's earliest `confirmed_at`."""
    job = ConfirmOldFacts(account_id)
    if confirmation_times := [
        fact.confirmed_at for fact in account_memory.list_account_facts(tx, account_id)
    ]:
        delay = max(min(confirmation_times) + CONFIRM_AFTER - tx.now, timedelta(milliseconds=1))
        jobs.enqueue_job(tx, job, delay)
    else:
        jobs.cancel_pending_job(tx, job)


def withdraw_fact_confirmations(tx: Transaction, account_id: str, path: str) -> None:
    """Withdraw the open confirmation decisions for `path`, and remove the value from their text."""
    for decision in drafts.list_open_decisions_for_accounts(tx, [account_id]):
        if decision.kind == "memory" and decision.data["path"] == path:
            drafts.decisions.update(tx, decision, state="withdrawn", text="Is this still true?")


def save_deal_to_memory(tx: Transaction, room: Room, offer: Offer) -> None:
    """Save the counterpart's name and the agreed terms, which both know, in each party's memory."""
    if offer.is_demo or not is_real_room(room):
        return
    path = f"deals.{offer.id}"
    talent, brand = (
        accounts.get_or_raise(tx, account_id) for account_id in (offer.talent_id, offer.brand_id)
    )
    for account, counterpart in ((talent, brand), (brand, talent)):
        if account.deleted_at or any(
            tombstone.path == path for tombstone in account_memory.list_tombstones(tx, account.id)
        ):
            continue
        status_label = _DEAL_STATUS_LABELS.get(offer.status, "Booked")
        save_account_fact(
            tx,
            account.id,
            path,
            f"{status_label} with {counterpart.name}: {summarize_terms(offer.terms)}",
            offer.id,
        )


def delete_account_fact(tx: Transaction, account_id: str, path: str) -> bool:
    """Delete the fact at `path` from the account and its panes, and redact it from prompts.

    Return False if there is no such fact.
    """
    account = accounts.get_or_raise(tx, account_id, lock=True)
    account_entry = account_memory.account_memory_entries.get(tx, account_id, path)
    pane_entries = [
        entry
        for entry in memory.list_entry_copies(tx, account_id, path)
        if entry.kind in ("fact", "retracted")
    ]
    if not account_entry and not pane_entries:
        return False
    values = [entry.value for entry in pane_entries]
    sources = set(memory.erase_entry_history(tx, account_id, path))
    for entry in pane_entries:
        memory.delete_entry(tx, entry)
    if account_entry:
        account_memory.account_memory_entries.delete(tx, account_entry)
        values.append(account_entry.value)
        sources.add(account_entry.source)
        if account_entry.published:
            update_boundaries(tx, account, None, account_entry.published)
        withdraw_fact_confirmations(tx, account_id, path)
        schedule_fact_confirmation(tx, account_id)
    for value_hash in {compute_memory_fingerprint(account_id, value) for value in values}:
        account_memory.save_tombstone(
            tx, MemoryTombstone(account_id, path.casefold(), value_hash, tx.now)
        )
    for source in sources:
        redact_source_message(tx, source)
    for value_text in {
        format_memory_value(value) for value in values if not isinstance(value, bool)
    }:
        redact_mentions(tx, account_id, value_text)
    return True
