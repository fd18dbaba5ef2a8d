"""Matches a roster's Manager cells to the agency's members."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from zagent.domain.accounts.users import User
from zagent.domain.imports.roster import RosterEntry
from zagent.domain.imports.roster_matching import normalize_name


def format_manager(name: str | None, email: str | None) -> str:
    """Return the value of the `manager` field for a member."""
    return f"{name} ({email})" if email else name or ""


def resolve_managers(entries: Sequence[RosterEntry], users: Sequence[User]) -> list[RosterEntry]:
    """Replace each `manager` with the member who has that address, name or first name.

    Without exactly one such member, the value is replaced with a note.
    """
    exact_matches, first_name_matches = defaultdict(list), defaultdict(list)
    for user in users:
        label = format_manager(user.name, user.email)
        for key in {label, user.name, user.email or label}:
            exact_matches[normalize_name(key)].append(label)
        first_name_matches[normalize_name(user.name).partition(" ")[0]].append(label)
    labels_by_key = first_name_matches | exact_matches

    def resolve_entry(entry: RosterEntry) -> RosterEntry:
        values = dict(entry.values)
        text = values.pop("manager")
        labels = labels_by_key[normalize_name(text)]
        if len(labels) == 1:
            return replace(entry, values=values | {"manager": labels[0]})
        reason = (
            f"{len(labels)} members have that name. Give the manager's email address"
            if labels
            else "no member has that name or address. Invite them under Account, then Members"
        )
        note = f"The manager '{text}' is not assigned, because {reason}, and import again."
        return replace(entry, values=values, notes=(*entry.notes, note))

    return [resolve_entry(entry) if "manager" in entry.values else entry for entry in entries]
