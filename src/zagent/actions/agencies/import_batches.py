"""Stores an import plan in short transactions, completely or not at all.

Every batch but the first is staged, which changes no talent. One transaction then commits the
import and applies the first batch. After it, a job applies whatever the importing process does not.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import orjson

from zagent.actions.agencies.members import authorize_agency, find_default_manager_id
from zagent.actions.agencies.storing import create_talents, update_talents
from zagent.actions.core.authorization import Actor, ActorResolver
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ResumeRosterImport
from zagent.domain.accounts.handles import append_handle_number
from zagent.domain.core.errors import ConflictError
from zagent.domain.imports.roster_plan import TalentChange
from zagent.domain.mandates.mandate import Mandate
from zagent.store.accounts import accounts, is_handle_taken
from zagent.store.agencies import imports, roster
from zagent.store.agencies.imports import RosterImport, StagedBatch, roster_imports, staged_batches
from zagent.store.agencies.roster import Member
from zagent.store.core import jobs
from zagent.store.core.batches import write_batch
from zagent.store.core.columns import generate_id
from zagent.store.core.database import Database
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.media_kits.media_kits import map_media_kits
from zagent.store.users import users

BATCH_ROWS = 250
RESUME_DELAY = timedelta(seconds=3)
STAGING_TIMEOUT = timedelta(minutes=10)

ProgressCallback = Callable[[int, int], None]
"""Receives the number of rows that are stored, and the total."""


class StalePlanError(ConflictError):
    """The roster changed between planning and commit. Nothing was imported."""


@dataclass(frozen=True, slots=True)
class PendingChange:
    change: TalentChange
    is_update: bool = False
    """False for a new talent, and for one of whom only the imported values are stored."""
    fingerprint: str | None = None
    """The state of the existing talent that the change was planned against."""


@dataclass
class Deviations:
    """How the stored rows differ from the plan, because of writes by other accounts."""

    skipped_rows: set[int] = field(default_factory=set)
    handles_by_row: dict[int, str] = field(default_factory=dict)

    def extend(self, other: Deviations) -> None:
        self.skipped_rows |= other.skipped_rows
        self.handles_by_row |= other.handles_by_row


def compute_fingerprints(tx: Transaction, members: Sequence[Member]) -> dict[str, str]:
    """Return, by talent id, a hash of everything that an import reads or overwrites."""
    talent_ids = [member.id for member in members]
    kits, details = map_media_kits(tx, talent_ids), roster.map_legal_details(tx, talent_ids)
    fingerprints = {}
    for member in members:
        state = (
            (member.name, member.email, member.profile, member.mandate_version),
            (member.claimed, member.status, member.can_loosen, member.manager_id),
            (member.commission, member.requested_commission),
            (kits.get(member.id), details.get(member.id)),
        )
        serialized_state = orjson.dumps(state, lambda value: value.model_dump_json())
        fingerprints[member.id] = hashlib.blake2b(serialized_state, digest_size=12).hexdigest()
    return fingerprints


def _assign_unused_handles(
    tx: Transaction, changes: Sequence[TalentChange]
) -> tuple[list[TalentChange], dict[int, str]]:
    """Replace each handle that was taken after planning, and return the new ones by row."""
    planned_handles = {change.values["handle"] for change in changes}
    taken_handles = roster.list_taken_handles(tx, planned_handles)
    handles_by_row: dict[int, str] = {}
    for change in changes:
        if (handle := change.values["handle"]) in taken_handles:
            new_handle, suffix = handle, 1
            while new_handle in planned_handles or is_handle_taken(tx, new_handle):
                suffix += 1
                new_handle = append_handle_number(handle, suffix)
            planned_handles.add(new_handle)
            handles_by_row[change.row] = new_handle
    return replace_handles(changes, handles_by_row), handles_by_row


def replace_handles(
    changes: Sequence[TalentChange], handles_by_row: Mapping[int, str]
) -> list[TalentChange]:
    return [
        replace(change, values=change.values | {"handle": handles_by_row[change.row]})
        if change.row in handles_by_row
        else change
        for change in changes
    ]


def apply_changes(tx: Transaction, actor: Actor, batch: Sequence[PendingChange]) -> Deviations:
    """Store `batch`, except for the talents that have changed since it was planned."""
    agency_id, deviations = actor.account.id, Deviations()
    if created := [item.change for item in batch if not item.change.talent_id]:
        created, deviations.handles_by_row = _assign_unused_handles(tx, created)
        create_talents(tx, actor, created, find_default_manager_id(tx, actor))
    existing = {item.change.talent_id: item for item in batch if item.change.talent_id}
    if not existing:
        return deviations
    roster.lock_talents(tx, existing)
    members = roster.list_members(tx, agency_id, existing)
    fingerprints = compute_fingerprints(tx, members)
    for talent_id, item in list(existing.items()):
        if fingerprints.get(talent_id) != item.fingerprint:
            deviations.skipped_rows.add(existing.pop(talent_id).change.row)
    if updated := [item.change for item in existing.values() if item.is_update]:
        update_talents(tx, actor, updated, {member.id: member for member in members})
    imported_values = {talent_id: item.change.imported for talent_id, item in existing.items()}
    roster.save_imported_values(tx, agency_id, imported_values)
    return deviations


def _serialize_change(item: PendingChange) -> dict[str, Any]:
    change = item.change
    return {
        "change": [change.row, change.name, change.talent_id, change.values, change.imported],
        "mandate": change.mandate and change.mandate.model_dump_json(),
        "is_update": item.is_update,
        "fingerprint": item.fingerprint,
    }


def _parse_change(data: dict[str, Any]) -> PendingChange:
    row, name, talent_id, values, imported = data["change"]
    mandate = Mandate.model_validate_json(data["mandate"]) if data["mandate"] else None
    change = TalentChange(row, name, talent_id, values, imported, mandate)
    return PendingChange(change, data["is_update"], data["fingerprint"])


async def store_changes(
    db: Database,
    get_actor: ActorResolver,
    changes: Sequence[PendingChange],
    roster_version: int,
    report_progress: ProgressCallback,
) -> Deviations:
    """Store `changes`, or raise `StalePlanError` if the roster is not at `roster_version`."""
    import_id = generate_id("import")
    staged_indexes = range(BATCH_ROWS, len(changes), BATCH_ROWS)

    def stage_batch(tx: Transaction, start_index: int) -> None:
        agency_id = authorize_agency(tx, get_actor(tx)).id
        batch = list(map(_serialize_change, changes[start_index : start_index + BATCH_ROWS]))
        staged_batches.insert(tx, StagedBatch(import_id, start_index, agency_id, batch))
        jobs.enqueue_job(tx, ResumeRosterImport(agency_id, import_id), STAGING_TIMEOUT)

    def commit_import(tx: Transaction) -> tuple[str, Deviations]:
        actor = get_actor(tx)
        agency_id = accounts.get_or_raise(tx, actor.account.id, lock=True).id
        authorize_agency(tx, actor)
        is_staged = imports.count_staged_batches(tx, import_id) == len(staged_indexes)
        if not is_staged or imports.get_roster_version(tx, agency_id) != roster_version:
            raise StalePlanError(
                "The roster kept changing during the import, so nothing was imported. Try again."
            )
        if staged_indexes:
            user_id = actor.user.id if actor.user else None
            roster_imports.insert(
                tx, RosterImport(agency_id, import_id, user_id, BATCH_ROWS, len(changes))
            )
            jobs.enqueue_job(tx, ResumeRosterImport(agency_id, import_id), RESUME_DELAY)
        imports.increment_roster_version(tx, agency_id)
        return agency_id, apply_changes(tx, actor, changes[:BATCH_ROWS])

    report_progress(0, len(changes))
    for start_index in staged_indexes:
        await write_batch(db, stage_batch, start_index)
    agency_id, deviations = await db.write(commit_import)
    if staged_indexes:
        deviations.extend(await finish_pending_import(db, agency_id, report_progress))
    return deviations


def _apply_next_batch(tx: Transaction, agency_id: str) -> tuple[RosterImport, Deviations] | None:
    """Apply one batch of the agency's committed import. Return None if there is no such import."""
    agency = accounts.get_or_raise(tx, agency_id, lock=True)
    pending = roster_imports.get(tx, agency_id)
    if pending is None:
        return None
    batch = staged_batches.get_or_raise(tx, pending.import_id, pending.applied_count)
    actor = Actor(agency, user=users.get(tx, pending.user_id) if pending.user_id else None)
    deviations = apply_changes(tx, actor, list(map(_parse_change, batch.changes)))
    staged_batches.delete(tx, batch)
    roster_imports.update(tx, pending, applied_count=pending.applied_count + len(batch.changes))
    job = ResumeRosterImport(agency_id, pending.import_id)
    if pending.applied_count < pending.total_count:
        jobs.enqueue_job(tx, job, RESUME_DELAY)
    else:
        roster_imports.delete(tx, pending)
        jobs.cancel_pending_job(tx, job)
    return pending, deviations


async def finish_pending_import(
    db: Database, agency_id: str, report_progress: ProgressCallback | None = None
) -> Deviations:
    """Apply the remaining batches of the agency's committed import, if it has one."""
    deviations = Deviations()
    while result := await write_batch(db, _apply_next_batch, agency_id):
        pending, batch_deviations = result
        deviations.extend(batch_deviations)
        if report_progress:
            report_progress(pending.applied_count, pending.total_count)
    return deviations


async def resume_import(services: Services, job: ResumeRosterImport, job_row: JobRow) -> None:
    def discard_unless_committed(tx: Transaction) -> bool:
        accounts.get_or_raise(tx, job.agency_id, lock=True)
        pending = roster_imports.get(tx, job.agency_id)
        if pending and pending.import_id == job.import_id:
            return False
        imports.delete_staged_batches(tx, job.import_id)
        return True

    if not await services.db.write(discard_unless_committed):
        await finish_pending_import(services.db, job.agency_id)
