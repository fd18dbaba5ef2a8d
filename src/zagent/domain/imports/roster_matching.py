"""Matches roster entries to existing talents by email, then handle, then unambiguous name."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from zagent.domain.imports.roster import RosterEntry
from zagent.domain.imports.roster_fields import RosterValues
from zagent.domain.mandates.mandate import Mandate


@dataclass(frozen=True, slots=True)
class ExistingTalent:
    """A talent who is already on the agency's roster.

    `current` has the profile fields and `flatten_mandate(mandate)`. `imported` is the
    `TalentChange.imported` of the last import, or empty.
    """

    id: str
    current: RosterValues
    imported: RosterValues
    mandate: Mandate | None = None
    """The full mandate, so that an import preserves the rules that a roster cannot express."""
    claimed: bool = False
    """If False, the email is only an invitation, which the agency may correct."""
    agreed_commission_percent: float = 0
    """The rate in force. `current` has the requested rate while that waits for consent."""


@dataclass(frozen=True)
class RosterMatches:
    """Match results by row number. A row in neither dict is a new talent."""

    talents: dict[int, ExistingTalent]
    conflicts: dict[int, str]


def compute_values_fingerprint(values: RosterValues) -> str:
    return repr(sorted(values.items()))


def match_entries(
    entries: Sequence[RosterEntry],
    existing_talents: Sequence[ExistingTalent],
    rejected_names: Sequence[str],
) -> RosterMatches:
    matches = RosterMatches({}, _find_reassigned_emails(entries, existing_talents))
    row_by_talent_id: dict[str, int] = {}

    def record_match(entry: RosterEntry, talent: ExistingTalent) -> None:
        first_row = row_by_talent_id.setdefault(talent.id, entry.row)
        if first_row == entry.row:
            matches.talents[entry.row] = talent
        else:
            matches.conflicts[entry.row] = (
                f"Row {first_row} is the same talent. Keep one of the rows."
            )

    def list_unmatched_entries() -> list[RosterEntry]:
        return [
            entry
            for entry in entries
            if entry.row not in matches.talents and entry.row not in matches.conflicts
        ]

    def list_unmatched_talents() -> list[ExistingTalent]:
        return [talent for talent in existing_talents if talent.id not in row_by_talent_id]

    for key in ("email", "handle"):
        talent_by_value = _index_talents(existing_talents, key, entries)
        for entry in list_unmatched_entries():
            if not (talent := talent_by_value.get(entry.values.get(key))):
                continue
            if key == "handle" and _is_different_person(entry, talent):
                matches.conflicts[entry.row] = (
                    f"The handle belongs to {talent.current['name']}, whose name "
                    "differs. Correct the row, or give it another handle."
                )
            else:
                record_match(entry, talent)

    # Talents with the same name and no email or handle are matched by their last imported values.
    talent_by_fingerprint = {
        compute_values_fingerprint(talent.imported): talent for talent in list_unmatched_talents()
    }
    for entry in list_unmatched_entries() if talent_by_fingerprint else ():
        if talent := talent_by_fingerprint.get(compute_values_fingerprint(entry.values)):
            record_match(entry, talent)

    talents_by_name: dict[tuple[str, int], list[ExistingTalent]] = defaultdict(list)
    for talent in list_unmatched_talents():
        for name in _get_normalized_names(talent):
            talents_by_name[name, _get_talent_key_mask(talent)].append(talent)
    unmatched_entries = list_unmatched_entries() if talents_by_name else []
    row_counts = Counter(
        (normalize_name(entry.name), _get_entry_key_mask(entry)) for entry in unmatched_entries
    )
    row_counts.update((normalize_name(name), 0) for name in rejected_names)
    for entry in unmatched_entries:
        name = normalize_name(entry.name)
        candidates = [
            talent
            for key_mask in _list_disjoint_masks(_get_entry_key_mask(entry))
            for talent in talents_by_name[name, key_mask][:2]
        ]
        if len(candidates) == 1 and _count_candidate_rows(candidates[0], row_counts) == 1:
            record_match(entry, candidates[0])
        elif candidates:
            matches.conflicts[entry.row] = (
                "Several people have this name. Add this talent's email or handle to the row."
            )

    # A known name with an unknown email is either a corrected email or a namesake.
    unmatched_by_name = _group_talents_by_name(list_unmatched_talents())
    if not unmatched_by_name:
        return matches
    name_counts = Counter(map(normalize_name, [*(row.name for row in entries), *rejected_names]))
    for entry in list_unmatched_entries():
        namesakes = unmatched_by_name.get(normalize_name(entry.name))
        if not namesakes or "handle" in entry.values:
            continue
        row_count = sum(name_counts[name] for name in _get_normalized_names(namesakes[0]))
        if len(namesakes) == 1 and row_count == 1:
            record_match(entry, namesakes[0])
        else:
            handles = " or ".join(talent.current["handle"] for talent in namesakes[:3])
            matches.conflicts[entry.row] = (
                "Several people have this name, and the email is new. To correct a talent's "
                f"email, put their handle ({handles}) in a Handle column. For someone else, put "
                "a new handle there."
            )
    return matches


def _index_talents(
    talents: Sequence[ExistingTalent], key: str, entries: Sequence[RosterEntry]
) -> dict[object, ExistingTalent]:
    """Index `talents` by `key`, and by its last imported value if no entry has the current one."""
    file_values = {entry.values[key] for entry in entries if key in entry.values}
    return {
        talent.imported[key]: talent
        for talent in talents
        if talent.imported.get(key) and talent.current.get(key) not in file_values
    } | {talent.current[key]: talent for talent in talents if talent.current.get(key)}


def _group_talents_by_name(talents: Sequence[ExistingTalent]) -> dict[str, list[ExistingTalent]]:
    talents_by_name = defaultdict(list)
    for talent in talents:
        for name in _get_normalized_names(talent):
            talents_by_name[name].append(talent)
    return talents_by_name


def _find_reassigned_emails(
    entries: Sequence[RosterEntry], talents: Sequence[ExistingTalent]
) -> dict[int, str]:
    """Return conflicts for pairs of rows where one has a talent's email and the other their name.

    Matching by email would rename the talent, and so give their deals to another person.
    """
    talent_by_email = {
        talent.current["email"]: talent for talent in talents if talent.current.get("email")
    }
    renames: list[tuple[RosterEntry, ExistingTalent]] = []
    unconfirmed_entries = []
    for entry in entries:
        talent = talent_by_email.get(entry.values.get("email"))
        if talent and (entry.name == talent.current["name"] or _has_same_name(entry, talent)):
            continue
        unconfirmed_entries.append(entry)
        if talent:
            renames.append((entry, talent))
    rows_by_name = defaultdict(list)
    for entry in unconfirmed_entries if renames else ():
        rows_by_name[normalize_name(entry.name)].append(entry.row)
    conflicts: dict[int, str] = {}
    for entry, talent in renames:
        name = talent.current["name"]
        if rows := rows_by_name.get(normalize_name(name)):
            reason = (
                f"Row {entry.row} has {name}'s email, and row {rows[0]} has their name. Correct "
                "the file, or change the email on their roster page, and import again."
            )
            conflicts[entry.row] = reason
            if rows[0] not in conflicts:
                conflicts |= dict.fromkeys(rows, reason)
    return conflicts


def _has_same_name(entry: RosterEntry, talent: ExistingTalent) -> bool:
    return normalize_name(entry.name) in _get_normalized_names(talent)


def _is_different_person(entry: RosterEntry, talent: ExistingTalent) -> bool:
    """Return whether `entry`, which has `talent`'s handle but not their email, is someone else."""
    has_other_email = entry.values.get("email") and talent.current.get("email")
    is_handle_sufficient = "handle" in talent.imported and not has_other_email
    return not (is_handle_sufficient or _has_same_name(entry, talent))


def _count_candidate_rows(talent: ExistingTalent, row_counts: Counter[tuple[str, int]]) -> int:
    return sum(
        row_counts[name, key_mask]
        for name in _get_normalized_names(talent)
        for key_mask in _list_disjoint_masks(_get_talent_key_mask(talent))
    )


def normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("’", "'").split())


def _get_normalized_names(talent: ExistingTalent) -> set[str]:
    return {
        normalize_name(values["name"])
        for values in (talent.current, talent.imported)
        if values.get("name")
    }


# A key mask has one bit for email and one for handle. Matching by key has already failed, so a key
# present on both sides has different values.
def _get_entry_key_mask(entry: RosterEntry) -> int:
    return ("email" in entry.values) + 2 * ("handle" in entry.values)


def _get_talent_key_mask(talent: ExistingTalent) -> int:
    return bool(talent.current.get("email")) + 2 * ("handle" in talent.imported)


def _list_disjoint_masks(key_mask: int) -> list[int]:
    return [other_mask for other_mask in range(4) if not other_mask & key_mask]
