"""Idempotent import of commitments and blackouts from a spreadsheet or an iCalendar file."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from zagent.actions.commitments.calendar import (
    BLACKOUT_LIMIT_MESSAGE,
    NO_MANDATE_MESSAGE,
    add_blackouts,
    get_commitment_key,
    lock_calendar,
    require_calendar_capacity,
)
from zagent.actions.core.authorization import AccountAccess, Actor, authorize_talent
from zagent.domain.commitments import Commitment
from zagent.domain.core.errors import ConflictError, InvalidError, TooLargeError
from zagent.domain.core.values import Line, Value
from zagent.domain.imports.commitment_rows import (
    BlackoutEntry,
    CalendarEntry,
    ParsedCommitments,
    parse_commitments,
)
from zagent.domain.imports.tables import Rejection
from zagent.domain.mandates.mandate import MAX_BLACKOUTS, Mandate
from zagent.gateways.sheets import list_hidden_sheet_notes, read_sheet, resolve_encoding
from zagent.store import mandates
from zagent.store.accounts import accounts
from zagent.store.commitments import insert_commitments
from zagent.store.core.transaction import Transaction
lazy from zagent.gateways.calendars import is_calendar, read_calendar

MAX_IMPORT_BYTES = 5 * 2**20


class ImportOptions(Value):
    """A person's answers to what the file leaves open."""

    day_first: bool | None = None
    exclusive: bool | None = None
    sheet: str | None = None
    zone: Line | None = None
    encoding: str | None = None
    mapping: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies it)


@dataclass
class ImportPlan:
    """The file's entries by outcome, each paired with its row number."""

    parsed_file: ParsedCommitments
    mandate_version: int
    rejected: list[Rejection]
    added: list[tuple[int, CalendarEntry]] = field(default_factory=list)
    unchanged: list[tuple[int, CalendarEntry]] = field(default_factory=list)
    past: list[tuple[int, CalendarEntry]] = field(default_factory=list)

    @property
    def added_commitments(self) -> list[Commitment]:
        return [entry for _, entry in self.added if isinstance(entry, Commitment)]

    @property
    def added_blackouts(self) -> list[BlackoutEntry]:
        return [entry for _, entry in self.added if isinstance(entry, BlackoutEntry)]


def parse_commitments_file(
    filename: str, data: bytes, options: ImportOptions, today: date
) -> ParsedCommitments:
    """Parse a spreadsheet or an iCalendar file. This blocks, so call it from a worker thread."""

    if len(data) > MAX_IMPORT_BYTES:
        raise TooLargeError(
            f"{filename} is over {MAX_IMPORT_BYTES >> 20} MB. Split it into smaller files."
        )
    if is_calendar(data):
        return read_calendar(
            filename, data, today, _parse_time_zone(options.zone) if options.zone else None
        )
    codec = resolve_encoding(data, options.encoding)
    parsed_file = parse_commitments(
        read_sheet(filename, data, codec),
        mapping=options.mapping,
        sheet=options.sheet,
        day_first=options.day_first,
        exclusive=options.exclusive,
    )
    notes = parsed_file.notes + list_hidden_sheet_notes(data)
    return replace(parsed_file, encoding=codec, notes=notes)


def _parse_time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except ValueError, LookupError, OSError:
        raise InvalidError(
            f"'{name[:60]}' is not a time zone. Write it like Europe/Paris."
        ) from None


def _find_blackout_error(
    access: AccountAccess, mandate: Mandate | None, new_blackout_count: int
) -> str | None:
    """Return why `new_blackout_count` blackouts cannot be added to `mandate`, if they cannot."""
    if mandate is None:
        return f"{NO_MANDATE_MESSAGE} Then import this file again."
    if not access.has_permission("person"):
        return "A blackout changes the mandate, which an assistant's token cannot do."
    if len(mandate.blackouts) + new_blackout_count > MAX_BLACKOUTS:
        return BLACKOUT_LIMIT_MESSAGE
    return None


def _get_series_key(entry: CalendarEntry) -> object:
    """Return a key that is equal for entries that differ only in their dates."""
    return entry.kind if isinstance(entry, BlackoutEntry) else get_commitment_key(entry)[:-2]


def _trim_covered_days(
    entry: CalendarEntry, sorted_periods: Iterable[tuple[date, date]]
) -> CalendarEntry | None:
    """Return `entry` without its leading days in `sorted_periods`, or None if no day is left."""
    for starts_on, ends_on in sorted_periods:
        if starts_on <= entry.starts_on <= ends_on:
            if ends_on >= entry.ends_on:
                return None
            entry = entry.model_copy(update={"starts_on": ends_on + timedelta(days=1)})
    return entry


def plan_commitment_import(
    tx: Transaction,
    actor: Actor,
    parsed_file: ParsedCommitments,
    excluded_rows: Collection[int] = (),
) -> ImportPlan:
    access = authorize_talent(tx, actor)
    existing_rows = lock_calendar(tx, access.account.id)
    talent = accounts.get_or_raise(tx, access.account.id, lock=True)
    mandate = mandates.find_current_mandate(tx, talent)
    existing_keys: set[object] = {get_commitment_key(row.commitment) for row in existing_rows}
    existing_keys.update(mandate.blackouts if mandate else ())
    periods_by_series: dict[object, list[tuple[date, date]]] = defaultdict(list)
    for row in existing_rows:
        period = row.commitment.starts_on, row.commitment.ends_on
        periods_by_series[_get_series_key(row.commitment)].append(period)
    for blackout in mandate.blackouts if mandate else ():
        periods_by_series["blackout"].append((blackout.starts_on, blackout.ends_on))
    for periods in periods_by_series.values():
        periods.sort()
    repeating_rows = set(parsed_file.repeating_rows)
    plan = ImportPlan(parsed_file, talent.mandate_version, list(parsed_file.rejected))
    new_blackout_count = 0
    for row_number, entry in parsed_file.commitments:
        if entry.ends_on < tx.now.date():
            plan.past.append((row_number, entry))
            continue
        key = entry.blackout if isinstance(entry, BlackoutEntry) else get_commitment_key(entry)
        if key in existing_keys:
            plan.unchanged.append((row_number, entry))
            continue
        if row_number in repeating_rows:
            # A series is expanded from today, so a later import overlaps the earlier one.
            remainder = _trim_covered_days(entry, periods_by_series[_get_series_key(entry)])
            if remainder is None:
                plan.unchanged.append((row_number, entry))
                continue
            entry = remainder
        if isinstance(entry, BlackoutEntry):
            # Excluded rows count too, so that a row which the preview rejected stays rejected.
            new_blackout_count += 1
            if error := _find_blackout_error(access, mandate, new_blackout_count):
                plan.rejected.append(Rejection(row_number, entry.brand, error))
                continue
        if row_number not in excluded_rows:
            existing_keys.add(key)
            plan.added.append((row_number, entry))
    # The occurrences of a repeating event share one rejection.
    plan.rejected = sorted(dict.fromkeys(plan.rejected), key=lambda rejection: rejection.row)
    require_calendar_capacity(len(existing_rows) + len(plan.added_commitments))
    return plan


def import_commitments(
    tx: Transaction,
    actor: Actor,
    parsed_file: ParsedCommitments,
    excluded_rows: Collection[int] = (),
    previewed_mandate_version: int | None = None,
) -> ImportPlan:
    """Store the file's new entries. Blackouts go into the mandate, as one new version."""
    talent = authorize_talent(tx, actor, "imported commitments").account
    plan = plan_commitment_import(tx, actor, parsed_file, excluded_rows)
    has_blackout_rows = any(entry.kind == "blackout" for _, entry in parsed_file.commitments)
    is_stale = previewed_mandate_version not in (None, plan.mandate_version)
    if is_stale and has_blackout_rows and plan.added:
        raise ConflictError(
            "Your mandate has changed since the preview, and this file has blackouts. "
            "Check the new preview.",
            code="stale_mandate",
        )
    insert_commitments(tx, talent.id, None, plan.added_commitments)
    if plan.added_blackouts:
        add_blackouts(tx, actor, [entry.blackout for entry in plan.added_blackouts])
    return plan
