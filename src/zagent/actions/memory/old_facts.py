"""Asks owners to confirm facts that have not been confirmed for a year, in small batches."""

from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ConfirmOldFacts
from zagent.actions.core.notifications import append_receipt, send_notification
from zagent.actions.memory.account_memory import (
    delete_account_fact,
    schedule_fact_confirmation,
    withdraw_fact_confirmations,
)
from zagent.actions.rooms.cards import create_decision
from zagent.domain.deals.drafts import Decision
from zagent.domain.memory.entries import CONFIRM_AFTER, format_memory_value, format_path_label
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts
from zagent.store.memory import account_memory

CONFIRMATION_BATCH_SIZE = 3


async def request_stale_fact_confirmations(
    services: Services, job: ConfirmOldFacts, job_row: JobRow
) -> None:
    await services.worker.finish(job_row, _create_confirmation_decisions, job.account_id)


def _create_confirmation_decisions(tx: Transaction, account_id: str) -> None:
    home_room = rooms.find_hosted_room(tx, account_id, "home")
    if home_room is None:
        return
    room = rooms.lock_room(tx, home_room.id)
    deleted_at = accounts.get_or_raise(tx, account_id, lock=True).deleted_at
    # Answering the last open confirmation reschedules this job.
    if deleted_at or any(
        pending_decision.kind == "memory"
        for pending_decision in drafts.list_open_decisions(tx, room.id)
    ):
        return
    facts = sorted(
        account_memory.list_account_facts(tx, account_id), key=lambda entry: entry.confirmed_at
    )
    stale_entries = [entry for entry in facts if entry.confirmed_at + CONFIRM_AFTER <= tx.now][
        :CONFIRMATION_BATCH_SIZE
    ]
    for entry in stale_entries:
        question = (
            f"Is this still true? {format_path_label(entry.path)}: "
            f"“{format_memory_value(entry.value)}”, "
            f"from {entry.changed_at:%B %Y}. Accept to keep it, or decline to forget it."
        )
        decision = create_decision(tx, room, "host", "memory", question, path=entry.path)
        # Messages are immutable, so the value appears only in the decision, where it can be erased.
        notification_text = (
            f"Your agent has remembered “{format_path_label(entry.path)}” for a year. Is it still "
            "true?"
        )
        send_notification(tx, room, "host", notification_text, decision=decision.id)
    if not stale_entries:
        schedule_fact_confirmation(tx, account_id)


def apply_fact_confirmation(tx: Transaction, decision: Decision, is_still_true: bool) -> None:
    account_id = accounts.get_or_raise(tx, decision.account_id, lock=True).id
    path = decision.data["path"]
    entry = account_memory.account_memory_entries.get(tx, account_id, path)
    if entry and is_still_true:
        account_memory.account_memory_entries.update(tx, entry, confirmed_at=tx.now)
        withdraw_fact_confirmations(tx, account_id, path)
        schedule_fact_confirmation(tx, account_id)
    else:
        delete_account_fact(tx, account_id, path)
    outcome = "Kept" if is_still_true else "Forgotten, in every conversation"
    append_receipt(tx, decision.room_id, decision.side, f"{outcome}: {format_path_label(path)}.")
