"""Roster import: parse the file, plan the changes against the store, and apply them atomically."""

import asyncio
import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import batched

import orjson
from pydantic import Field

from zagent.actions.agencies.import_batches import (
    Deviations,
    PendingChange,
    ProgressCallback,
    StalePlanError,
    compute_fingerprints,
    replace_handles,
    store_changes,
)
from zagent.actions.agencies.members import authorize_agency
from zagent.actions.agencies.storing import build_changed_kits
from zagent.actions.core.authorization import Actor, ActorResolver
from zagent.domain.core.errors import ConflictError
from zagent.domain.core.values import Line, Value
from zagent.domain.imports.roster import Roster, parse_roster
from zagent.domain.imports.roster_fields import RosterValues, flatten_mandate
from zagent.domain.imports.roster_kits import KIT_FIELDS, flatten_media_kit
from zagent.domain.imports.roster_managers import format_manager, resolve_managers
from zagent.domain.imports.roster_plan import (
    ExistingTalent,
    ImportConflict,
    ImportPlan,
    TalentChange,
    plan_import,
)
from zagent.domain.mandates.changes import is_stricter
from zagent.gateways.sheets import list_hidden_sheet_notes, read_sheet, resolve_encoding
from zagent.store.agencies import imports, roster
from zagent.store.agencies.roster import Member
from zagent.store.core.database import Database
from zagent.store.core.transaction import Transaction
from zagent.store.media_kits.media_kits import map_media_kits
from zagent.store.users import list_account_users

_BATCH_SIZE = 1000
_MAX_PLAN_ATTEMPTS = 3


class ReadingOptions(Value):
    """A person's answers to what the file leaves open. See `parse_roster`."""

    mapping: dict[Line, Line | None] = Field(default_factory=dict)
    sheet: str | None = None
    currency: Line | None = None
    dots_group_thousands: bool = False
    encoding: Line | None = None


def parse_roster_file(filename: str, data: bytes, options: ReadingOptions) -> Roster:
    """Parse an uploaded roster spreadsheet. This blocks, so call it from a worker thread."""
    codec = resolve_encoding(data, options.encoding)
    rows = read_sheet(filename, data, codec)
    roster = parse_roster(rows, **options.model_dump(exclude={"encoding"}))
    return replace(roster, encoding=codec, notes=roster.notes + list_hidden_sheet_notes(data))


def compute_plan_digest(plan: ImportPlan) -> str:
    """This blocks, so call it from a worker thread."""
    return hashlib.sha256(orjson.dumps(plan.to_json())).hexdigest()


def build_stale_preview_error() -> ConflictError:
    return ConflictError(
        "The roster, or how the file is read, has changed since the preview. "
        "Check the new preview first.",
        code="stale_preview",
    )


def _load_optional_values(
    tx: Transaction, parsed_roster: Roster, members: Mapping[str, Member]
) -> dict[str, RosterValues]:
    """Return each talent's kit fields and tax id, if the file has a column for them."""
    fields = {column.field for column in parsed_roster.columns}
    values: dict[str, RosterValues] = {}
    for talent_ids in batched(members, _BATCH_SIZE, strict=False):
        if fields & KIT_FIELDS.keys():
            kits = map_media_kits(tx, talent_ids)
            values |= {talent_id: flatten_media_kit(kit) for talent_id, kit in kits.items()}
        if "tax_id" in fields:
            for talent_id, details in roster.map_legal_details(tx, talent_ids).items():
                values.setdefault(talent_id, {})["tax_id"] = details.tax_id or None
    return values


def _build_planning_talent(member: Member, optional_values: RosterValues) -> ExistingTalent:
    """Return the values of `member` that the planner may read.

    Without an active grant, these are only the name, the handle and the agency's imported values.
    """
    imported_values = member.imported or {}
    if member.status != "active":
        return ExistingTalent(
            member.id,
            {"name": member.name, **imported_values, "handle": member.handle},
            imported_values,
            claimed=member.claimed,
        )
    profile = {
        "name": member.name,
        "email": member.email,
        "handle": member.handle,
        "bio": member.profile.bio,
        "site": member.profile.site,
        "manager": format_manager(member.manager_name, member.manager_email),
        "commission_percent": (member.requested_commission or member.commission).commission_percent,
    }
    profile_values = {field: value for field, value in profile.items() if value}
    return ExistingTalent(
        member.id,
        profile_values | flatten_mandate(member.mandate) | optional_values,
        imported_values,
        member.mandate,
        member.claimed,
        member.commission.commission_percent,
    )


def _find_rejection_reason(member: Member, change: TalentChange | ImportConflict) -> str | None:
    """Return why the agency may not apply `change` to `member`, or None if it may."""
    if member.status != "active":
        return f"{member.name} has their own account, and has not allowed you to act for them."
    if isinstance(change, ImportConflict) or not member.claimed or not change.values:
        return None
    new_mandate = change.mandate
    is_looser = (
        new_mandate
        and new_mandate != member.mandate
        and not is_stricter(member.mandate, new_mandate)
    )
    if is_looser and not member.can_loosen:
        return f"This would loosen {member.name}'s mandate, which they have not allowed you to do."
    return None


def _build_import_plan(
    tx: Transaction, agency_id: str, parsed_roster: Roster, members: Mapping[str, Member]
) -> ImportPlan:
    """Plan the import, moving the changes that the agency may not make to `conflicts`."""
    optional_values = _load_optional_values(tx, parsed_roster, members)
    plan = plan_import(
        resolve_managers(parsed_roster.entries, list_account_users(tx, agency_id)),
        [
            _build_planning_talent(member, optional_values.get(member.id, {}))
            for member in members.values()
        ],
        rejected=parsed_roster.rejected,
        taken_handles=roster.list_taken_handles(tx),
    )
    matched_changes: list[TalentChange | ImportConflict] = [
        *plan.updated,
        *plan.unchanged,
        *plan.conflicts,
    ]
    rejections_by_row = {
        change.row: ImportConflict(change.row, change.name, reason, change.talent_id)
        for change in matched_changes
        if change.talent_id
        and (reason := _find_rejection_reason(members[change.talent_id], change))
    }
    conflicts = {change.row: change for change in plan.conflicts} | rejections_by_row
    return replace(
        _exclude_rows(plan, rejections_by_row),
        conflicts=[conflicts[row] for row in sorted(conflicts)],
    )


def _exclude_rows(plan: ImportPlan, rows: Collection[int]) -> ImportPlan:
    created, updated, unchanged = (
        [change for change in changes if change.row not in rows]
        for changes in (plan.created, plan.updated, plan.unchanged)
    )
    return replace(plan, created=created, updated=updated, unchanged=unchanged)


@dataclass(frozen=True)
class PreparedImport:
    plan: ImportPlan
    changes: list[PendingChange]
    roster_version: int


def _load_members_by_id(tx: Transaction, agency_id: str) -> dict[str, Member]:
    return {member.id: member for member in roster.list_members(tx, agency_id)}


def preview_import(tx: Transaction, actor: Actor, parsed_roster: Roster) -> ImportPlan:
    agency_id = authorize_agency(tx, actor).id
    members = _load_members_by_id(tx, agency_id)
    return _build_import_plan(tx, agency_id, parsed_roster, members)


def prepare_import(
    tx: Transaction,
    actor: Actor,
    parsed_roster: Roster,
    preview_digest: str | None = None,
    excluded_rows: Collection[int] = (),
) -> PreparedImport:
    """Plan the import and list its writes. This only reads, so it delays no other transaction."""
    # On PostgreSQL each statement sees later commits. What detects a change is therefore read
    # before the values that the plan is built from.
    roster_version = imports.get_roster_version(tx, actor.account.id)
    agency_id = authorize_agency(tx, actor).id
    members = _load_members_by_id(tx, agency_id)
    fingerprints: dict[str, str] = {}
    for member_batch in batched(members.values(), _BATCH_SIZE, strict=False):
        fingerprints |= compute_fingerprints(tx, member_batch)
    plan = _build_import_plan(tx, agency_id, parsed_roster, members)
    if preview_digest is not None and preview_digest != compute_plan_digest(plan):
        raise build_stale_preview_error()
    plan = _exclude_rows(plan, excluded_rows)
    # An invalid kit must fail now, because a committed import cannot be rolled back.
    for batch in batched((*plan.created, *plan.updated), _BATCH_SIZE, strict=False):
        build_changed_kits(tx, {item.talent_id or str(item.row): item.values for item in batch})
    changes = [PendingChange(change) for change in plan.created]
    for is_update, existing_changes in ((True, plan.updated), (False, plan.unchanged)):
        changes += (
            PendingChange(change, is_update, fingerprints[change.talent_id])
            for change in existing_changes
            if change.talent_id
            # An unchanged row may now match a change that the talent made.
            and (is_update or change.imported != members[change.talent_id].imported)
        )
    return PreparedImport(plan, changes, roster_version)


def _apply_deviations(plan: ImportPlan, deviations: Deviations) -> ImportPlan:
    reason = "This talent changed during the import. Import the file again."
    new_conflicts = [
        ImportConflict(change.row, change.name, reason, change.talent_id)
        for change in (*plan.updated, *plan.unchanged)
        if change.row in deviations.skipped_rows
    ]
    return replace(
        _exclude_rows(plan, deviations.skipped_rows),
        created=replace_handles(plan.created, deviations.handles_by_row),
        conflicts=sorted([*plan.conflicts, *new_conflicts], key=lambda conflict: conflict.row),
    )


async def import_roster(
    db: Database,
    get_actor: ActorResolver,
    parsed_roster: Roster,
    preview_digest: str | None = None,
    excluded_rows: Collection[int] = (),
    report_progress: ProgressCallback = lambda done, total: None,
) -> ImportPlan:
    """Apply the import, except for `excluded_rows`, and return the plan that was applied.

    If `preview_digest` is given, the plan must still have that digest.
    """
    attempts_left = _MAX_PLAN_ATTEMPTS
    while True:
        prepared = await db.read(
            lambda tx: prepare_import(
                tx, get_actor(tx), parsed_roster, preview_digest, excluded_rows
            )
        )
        try:
            deviations = await store_changes(
                db, get_actor, prepared.changes, prepared.roster_version, report_progress
            )
        except StalePlanError:
            attempts_left -= 1
            if not attempts_left:
                raise
        else:
            return await asyncio.to_thread(_apply_deviations, prepared.plan, deviations)
