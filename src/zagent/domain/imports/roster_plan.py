"""Plans a roster import. The same plan drives the preview and the writes.

It is a three-way merge of the file, the current values and the last imported values. A value that
has changed since the last import belongs to the talent and is never overwritten.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from zagent.domain.accounts.handles import append_handle_number, derive_handle
from zagent.domain.core.errors import InvalidError
from zagent.domain.imports.roster import RosterEntry
from zagent.domain.imports.roster_fields import (
    DEFAULT_VALUES,
    FIELDS,
    RosterValues,
    build_mandate_from_values,
    format_roster_value,
    get_value_label,
    is_amount_field,
    is_mandate_field,
)
from zagent.domain.imports.roster_matching import (
    ExistingTalent,
    compute_values_fingerprint,
    match_entries,
)
from zagent.domain.imports.tables import Rejection
from zagent.domain.mandates.mandate import Mandate

__all__ = ["ExistingTalent", "ImportConflict", "ImportPlan", "TalentChange", "plan_import"]


@dataclass(frozen=True, slots=True)
class TalentChange:
    """The `values` and resulting `mandate` to write, and the `imported` snapshot to store.

    For a new talent, `values` has every field and an unused handle. Otherwise it has only the
    changes.
    """

    row: int
    name: str
    talent_id: str | None
    values: RosterValues
    imported: RosterValues
    mandate: Mandate | None = None
    previous_email: str | None = None
    """The unaccepted address that `values["email"]` replaces."""
    notes: tuple[str, ...] = ()
    """What is not imported from the row, or waits for the talent."""


@dataclass(frozen=True, slots=True)
class ImportConflict:
    """A row that is skipped because of a conflict."""

    row: int
    name: str
    reason: str
    talent_id: str | None = None
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class ImportPlan:
    """Every row of the table is in exactly one list."""

    created: list[TalentChange] = field(default_factory=list)
    updated: list[TalentChange] = field(default_factory=list)
    unchanged: list[TalentChange] = field(default_factory=list)
    conflicts: list[ImportConflict] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)

    def to_json(self) -> dict[str, list[dict[str, Any]]]:
        def serialize_changes(items: list[TalentChange]) -> list[dict[str, Any]]:
            return [
                {"row": change.row, "name": change.name, "values": change.values}
                | ({"previous_email": change.previous_email} if change.previous_email else {})
                | ({"notes": change.notes} if change.notes else {})
                for change in items
            ]

        def serialize_reasons(items: Iterable[ImportConflict | Rejection]) -> list[dict[str, Any]]:
            return [{"row": item.row, "name": item.name, "reason": item.reason} for item in items]

        return {
            "created": serialize_changes(self.created),
            "updated": serialize_changes(self.updated),
            "unchanged": serialize_changes(self.unchanged),
            "conflicts": serialize_reasons(self.conflicts),
            "rejected": serialize_reasons(self.rejected),
        }


def plan_import(
    entries: Sequence[RosterEntry],
    existing_talents: Sequence[ExistingTalent],
    *,
    rejected: Iterable[Rejection] = (),
    taken_handles: Container[str] = (),
) -> ImportPlan:
    """Classify each entry as created, updated, unchanged, conflicting or rejected.

    `rejected` has the rows that failed parsing. `taken_handles` covers all accounts.
    The caller must check that the agency may change each matched talent.
    """
    entries, duplicates = _deduplicate_entries(entries)
    plan = ImportPlan(rejected=[*rejected, *duplicates])
    matches = match_entries(
        entries, existing_talents, [rejection.name for rejection in plan.rejected]
    )
    allocator = _HandleAllocator(taken_handles, entries, existing_talents)
    for entry in entries:
        talent = matches.talents.get(entry.row)
        reason = matches.conflicts.get(entry.row) or _find_taken_handle_conflict(
            entry, talent, taken_handles
        )
        try:
            if reason:
                plan.conflicts.append(ImportConflict(entry.row, entry.name, reason))
            elif talent is None:
                plan.created.append(_plan_creation(entry, allocator))
            elif isinstance(change := _merge_entry(entry, talent), ImportConflict):
                plan.conflicts.append(change)
            else:
                (plan.updated if change.values else plan.unchanged).append(change)
        except InvalidError as error:
            plan.rejected.append(Rejection(entry.row, entry.name, error.detail))
    plan.rejected.sort(key=lambda rejection: rejection.row)
    return plan


class _HandleAllocator:
    """Allocates unused handles. A counter per stem keeps many identical names linear in time."""

    def __init__(
        self,
        taken_handles: Container[str],
        entries: Sequence[RosterEntry],
        existing_talents: Sequence[ExistingTalent],
    ) -> None:
        self.taken_handles = taken_handles
        self.reserved_handles = {entry.values.get("handle") for entry in entries}
        self.reserved_handles |= {
            values.get("handle")
            for talent in existing_talents
            for values in (talent.current, talent.imported)
        }
        self.suffix_counters: Counter[str] = Counter()

    def allocate_handle(self, name: str) -> str:
        handle = base = derive_handle(name)
        stem = base[:30]  # Truncated handles can collide, so they share a counter.
        while handle in self.reserved_handles or handle in self.taken_handles:
            self.suffix_counters[stem] += 1
            handle = append_handle_number(base, self.suffix_counters[stem] + 1)
        self.reserved_handles.add(handle)
        return handle


def _deduplicate_entries(
    entries: Sequence[RosterEntry],
) -> tuple[list[RosterEntry], list[Rejection]]:
    """Reject exact duplicates, and all differing rows that share a handle or email."""
    first_entries: dict[str, RosterEntry] = {}
    reasons: dict[int, str] = {}
    for entry in entries:
        if (
            first_entry := first_entries.setdefault(compute_values_fingerprint(entry.values), entry)
        ) is not entry:
            reasons[entry.row] = (
                f"It repeats row {first_entry.row}. If this is someone else, add their email or "
                "handle."
            )
    for key in ("handle", "email"):
        rows: dict[str, list[int]] = defaultdict(list)
        for entry in first_entries.values():
            if key in entry.values:
                rows[entry.values[key]].append(entry.row)
        for value, shared_rows in rows.items():
            for row in shared_rows if len(shared_rows) > 1 else ():
                other_row = shared_rows[1] if row == shared_rows[0] else shared_rows[0]
                reasons[row] = (
                    f"Row {other_row} also has the {key} {value}. Each talent needs their own."
                )
    return (
        [entry for entry in entries if entry.row not in reasons],
        [
            Rejection(entry.row, entry.name, reasons[entry.row])
            for entry in entries
            if entry.row in reasons
        ],
    )


def _find_taken_handle_conflict(
    entry: RosterEntry, talent: ExistingTalent | None, taken_handles: Container[str]
) -> str | None:
    handle = entry.values.get("handle")
    if handle and handle in taken_handles and not (talent and talent.current.get("handle")):
        return (
            f"The handle {handle} belongs to another account. If it is this talent's, "
            "ask for their consent first."
        )
    return None


def _fill_default_floors(values: RosterValues) -> RosterValues:
    """Set each missing floor to its ask, which makes the rate non-negotiable."""
    floors = {
        f"floor:{field_name[4:]}": ask
        for field_name, ask in values.items()
        if field_name.startswith("ask:")
    }
    return values | floors | values


def _plan_creation(entry: RosterEntry, allocator: _HandleAllocator) -> TalentChange:
    values = _fill_default_floors(entry.values)
    mandate = build_mandate_from_values(values)
    values["handle"] = values.get("handle") or allocator.allocate_handle(entry.name)
    notes = _list_row_notes(entry, mandate)
    return TalentChange(entry.row, entry.name, None, values, entry.values, mandate, notes=notes)


def _list_row_notes(entry: RosterEntry, mandate: Mandate | None) -> tuple[str, ...]:
    tax_name = entry.values.get("excluded_tax")
    if not tax_name or (mandate and mandate.tax_percent is not None):
        return entry.notes
    return (
        *entry.notes,
        f"The prices exclude {tax_name}, but no rate is given, so offers and invoices add none. "
        "Add a 'Tax %' column, or set the tax in their mandate.",
    )


def _is_equivalent(first: object, second: object) -> bool:
    return first == second or (first in (None, [], "") and second in (None, [], ""))


def _merge_entry(entry: RosterEntry, talent: ExistingTalent) -> TalentChange | ImportConflict:
    current_values = DEFAULT_VALUES | talent.current
    last_imported_values = DEFAULT_VALUES | _fill_default_floors(talent.imported)
    file_values = {
        name: value
        for name, value in _fill_default_floors(entry.values).items()
        # An omitted floor follows its ask, unless a floor was set explicitly.
        if name in entry.values
        or (
            name not in talent.imported
            and current_values.get(name) == last_imported_values.get(name)
        )
    }
    changes = {
        name: value
        for name, value in file_values.items()
        if not _is_equivalent(value, current_values.get(name))
    }

    # Every talent has a default manager, which is not an edit.
    last_imported_values.setdefault("manager", current_values.get("manager"))
    notes = []
    if talent.claimed and changes.pop("tax_id", None):
        notes.append("The tax id is not imported, because only the talent can change theirs.")
    if talent.claimed and changes.get("commission_percent", 0) > talent.agreed_commission_percent:
        notes.append(
            f"The commission stays at {talent.agreed_commission_percent:g}% until they accept "
            f"{changes['commission_percent']:g}% in their queue."
        )

    def build_conflict(reason: str, fields: Iterable[str]) -> ImportConflict:
        return ImportConflict(entry.row, entry.name, reason, talent.id, tuple(fields))

    if talent.claimed and "email" in changes:
        return build_conflict(
            f"{current_values['name']} has claimed their account, so an import does not change "
            "its email. Empty the cell. If the row is someone else, give it a new handle.",
            ["email"],
        )
    if edited_fields := [
        name
        for name in changes
        if not _is_equivalent(current_values.get(name), last_imported_values.get(name))
    ]:
        comparison = "; ".join(
            f"{get_value_label(name)} is {format_roster_value(current_values, name)[:80]} "
            "on their account and "
            f"{format_roster_value(file_values, name)[:80]} in the file"
            for name in edited_fields
        )
        return build_conflict(
            f"{comparison}. Theirs is kept. Copy it into the file, or empty the cell.",
            edited_fields,
        )
    if "handle" in changes and current_values.get("handle"):
        return build_conflict(
            f"An import does not change a talent's handle, {current_values['handle']}.", ["handle"]
        )
    if "currency" in changes and (
        unconverted_fields := [
            name for name in current_values if is_amount_field(name) and name not in file_values
        ]
    ):
        return build_conflict(
            f"The currency changes from {current_values['currency']}, and nothing is converted. "
            "Give these in the new one too: "
            f"{', '.join(FIELDS[name] for name in unconverted_fields)}.",
            ["currency"],
        )
    mandate = talent.mandate
    if any(map(is_mandate_field, changes)):
        mandate = build_mandate_from_values(current_values | changes, mandate)
    imported_values = talent.imported | entry.values
    previous_email = current_values.get("email") if "email" in changes else None
    return TalentChange(
        entry.row,
        entry.name,
        talent.id,
        changes,
        imported_values,
        mandate,
        previous_email,
        (*_list_row_notes(entry, mandate), *notes),
    )
