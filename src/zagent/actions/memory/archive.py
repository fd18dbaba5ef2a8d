"""The archivist (Arvist) job, which promotes a pane's facts to its account's memory."""

from dataclasses import dataclass
from datetime import datetime

from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ArchiveMemory
from zagent.actions.core.model_selection import select_model
from zagent.actions.core.run_recording import record_caller_runs
from zagent.actions.memory.account_memory import delete_account_fact, save_account_fact
from zagent.agents import archivist
from zagent.agents.archivist import Selection
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError, PermanentModelError
from zagent.domain.core.errors import InvalidError, UnavailableError
from zagent.domain.core.values import Side
from zagent.domain.memory.entries import (
    AccountMemoryEntry,
    MemoryEntry,
    get_source_room_id,
    is_real_room,
)
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms, tapes
from zagent.store.accounts import accounts
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.memory import account_memory, memory

_MAX_DRY_RUN_ENTRIES = 50


@dataclass(frozen=True)
class ArchiveInputs:
    account_entries: list[AccountMemoryEntry]
    candidates: list[MemoryEntry]
    now: datetime
    caller: ModelCaller


def _has_archivist_script_line(tx: Transaction, room: Room, side: Side) -> bool:
    """Return whether the room's tape has an archivist line due for `side`.

    Such a line triggers a dry run, which neither reads nor writes account memory.
    """
    position = room.tape
    return bool(
        position
        and position.list_due_entries(tapes.load_tape(tx, position.tape_id), f"archivist:{side}")
    )


def _list_archive_candidates(tx: Transaction, room: Room, side: Side) -> list[MemoryEntry]:
    """Return the pane's entries to review.

    A guest's entries wait until the guest has an account.
    """
    account = accounts.get_or_raise(tx, room.get_account_id(side))
    if not is_real_room(room):
        return (
            memory.list_newest_entries(tx, room.id, side, limit=_MAX_DRY_RUN_ENTRIES)
            if _has_archivist_script_line(tx, room, side)
            else []
        )
    can_archive = account.role != "guest" and not account.deleted_at
    return memory.list_unreviewed_entries(tx, room.id, side) if can_archive else []


def enqueue_archive(tx: Transaction, room: Room, side: Side) -> None:
    if _list_archive_candidates(tx, room, side):
        jobs.enqueue_job(tx, ArchiveMemory(room.id, side))


def _is_accessible_from_pane(account_entry: AccountMemoryEntry, room: Room, side: Side) -> bool:
    """Return whether the pane may read or overwrite `account_entry`.

    A visitor pane may access only the entries that originated in the same room.
    """
    return side == "host" or get_source_room_id(account_entry.source) == room.id


def _load_archive_inputs(
    tx: Transaction, services: Services, room_id: str, side: Side
) -> ArchiveInputs | None:
    room = rooms.lock_room(tx, room_id)
    candidates = _list_archive_candidates(tx, room, side)
    caller = select_model(tx, services, room, side, "archivist") if candidates else None
    if caller is None:
        return None
    account_entries = (
        account_memory.list_account_facts(tx, room.get_account_id(side))
        if is_real_room(room)
        else []
    )
    return ArchiveInputs(
        [
            account_entry
            for account_entry in account_entries
            if _is_accessible_from_pane(account_entry, room, side)
        ],
        candidates,
        tx.now,
        caller,
    )


async def archive_pane_memory(services: Services, job: ArchiveMemory, job_row: JobRow) -> None:
    room_id, side = job.room_id, job.side
    inputs = await services.db.read(_load_archive_inputs, services, room_id, side)
    if inputs is None:
        return
    caller = inputs.caller
    try:
        selection = await archivist.select_account_facts(
            caller, inputs.account_entries, inputs.candidates, inputs.now
        )
    except PermanentModelError as error:
        # Refused entries count as reviewed, because they would make every later pass fail too.
        selection = Selection() if error.kind == "refused" else None
    except ModelError as error:
        await services.db.write(
            lambda tx: record_caller_runs(tx, rooms.lock_room(tx, room_id), side, caller)
        )
        raise UnavailableError(f"The model failed: {error}") from None
    await services.worker.finish(job_row, _save_archive_selection, room_id, side, inputs, selection)


def _save_archive_selection(
    tx: Transaction, room_id: str, side: Side, inputs: ArchiveInputs, selection: Selection | None
) -> None:
    room = rooms.lock_room(tx, room_id)
    if selection:  # Without a valid selection, the entries stay unreviewed until the next run.
        accounts.get_or_raise(tx, room.get_account_id(side), lock=True)
        # Skip entries that changed during the model call: the owner may have deleted some.
        candidates = [
            entry
            for entry in _list_archive_candidates(tx, room, side)
            if entry in inputs.candidates
        ]
        outcomes = {entry.path: _archive_entry(tx, room, entry, selection) for entry in candidates}
        inputs.caller.runs[-1].output["outcomes"] = outcomes
        memory.mark_entries_reviewed(tx, room_id, side, outcomes)
        if len(inputs.candidates) == memory.REVIEW_BATCH_SIZE:
            enqueue_archive(tx, room, side)
    record_caller_runs(tx, room, side, inputs.caller)


def _archive_entry(tx: Transaction, room: Room, entry: MemoryEntry, selection: Selection) -> str:
    """Apply `selection` to one entry, and return a description of the outcome."""
    account_id = room.get_account_id(entry.side)
    if entry.path not in (selection.keep if entry.kind == "fact" else selection.drop):
        return "left in the room"
    if not is_real_room(room):
        return "chosen, and not kept: this is a demo room"
    account_entry = account_memory.account_memory_entries.get(tx, account_id, entry.path)
    if account_entry and (
        account_entry.changed_at > entry.changed_at
        or not _is_accessible_from_pane(account_entry, room, entry.side)
    ):
        return "the account's value stands"
    if entry.kind == "retracted":
        return (
            "forgotten"
            if account_entry and delete_account_fact(tx, account_id, entry.path)
            else "left in the room"
        )
    try:
        save_account_fact(tx, account_id, entry.path, entry.value, entry.source, entry.changed_at)
    except InvalidError as error:
        return error.detail
    return "kept"
