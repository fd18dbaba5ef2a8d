"""Parses commitments from iCalendar data. Call it only in the sandbox."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import recurring_ical_events
from icalendar import Calendar, Component, Event
from icalendar.timezone import tzp

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import sanitize_text
from zagent.domain.imports.commitment_rows import (
    CalendarEntry,
    ParsedCommitments,
    parse_calendar_event,
)
from zagent.domain.imports.dates import parse_date
from zagent.domain.imports.tables import Rejection, get_cell_text
from zagent.gateways.mail.decoding import decode_text

MAX_OCCURRENCES_PER_DAY = 24
_ONE_DAY = timedelta(days=1)
# icalendar has no common exception class for malformed input.
_PARSE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError)
_FOLD = r"(?:\r\n?|\n)[ \t]"


class _SkippedEventError(InvalidError):
    """The event is valid, but blocks no day."""


@dataclass(frozen=True)
class _Series:
    """An event, with the events that override its occurrences if it repeats."""

    row: int
    event: Event
    overrides: list[Event]
    zone: tzinfo | None


def parse_calendar(
    filename: str, data: bytes, today: date, horizon: date, zone: tzinfo | None
) -> ParsedCommitments:
    commitments: list[tuple[int, CalendarEntry]] = []
    rejected, skipped, repeating_rows = [], [], []
    for series in _iter_series(_load_calendars(filename, data), zone):
        title = _get_title(series.event)
        try:
            if _is_cancelled(series.event):
                raise _SkippedEventError("The event was cancelled.")
            if _is_repeating(series.event):
                entries = _expand_series(series, today, horizon)
                repeating_rows.append(series.row)
            else:
                entries = _parse_event(series.event, title, series.zone)
        except _SkippedEventError as error:
            skipped.append(Rejection(series.row, title[:120], error.detail))
        except InvalidError as error:
            rejected.append(Rejection(series.row, title[:120], error.detail))
        else:
            commitments += [(series.row, entry) for entry in entries]
    return ParsedCommitments(
        tuple(commitments),
        tuple(rejected),
        skipped=tuple(skipped),
        repeating_rows=tuple(repeating_rows),
        horizon=horizon if repeating_rows else None,
    )


def _load_calendars(filename: str, data: bytes) -> list[Calendar]:
    tzp.use_default()  # This clears icalendar's global cache of the previous file's time zones.
    message = f"{filename} is not a whole calendar file. Export it again as .ics."
    try:
        # Pass bytes, because icalendar treats a one-line string as a path to open.
        calendars = Calendar.from_ical(_unfold_lines(data).encode(), multiple=True)
        has_invalid_zone = any(
            rule.get("FREQ") != ["YEARLY"] or _count_daily_occurrences(rule) > 1
            for calendar in calendars
            for time_zone in calendar.walk("VTIMEZONE")
            for transition in time_zone.subcomponents
            for rule in _list_rules(transition)
        )
    except (*_PARSE_ERRORS, RecursionError) as error:
        raise InvalidError(message) from error
    if not calendars or not all(isinstance(calendar, Calendar) for calendar in calendars):
        raise InvalidError(message)
    if has_invalid_zone:
        raise InvalidError(
            f"{filename} has a time zone whose clock change repeats more often than yearly. "
            "Export it again from your calendar app."
        )
    return calendars


def _unfold_lines(data: bytes) -> str:
    """Unfold lines, then strip trailing whitespace. Whitespace before a fold is content."""
    if b"\x00" in data[:100]:  # UTF-16 and UTF-32 can be unfolded only after decoding.
        text = re.sub(_FOLD, "", decode_text(data))
    else:  # A fold may split a multi-byte character.
        text = decode_text(re.sub(_FOLD.encode(), b"", data))
    return "\n".join(line.rstrip(" \t") for line in re.split(r"\r\n?|\n", text)).strip()


def _iter_series(calendars: Iterable[Calendar], zone: tzinfo | None) -> Iterator[_Series]:
    row = 0
    for calendar in calendars:
        events, calendar_zone = calendar.events, zone or _find_time_zone(calendar)
        overrides_by_uid: defaultdict[str, list[Event]] = defaultdict(list)
        latest_sequences: dict[str, int] = {}
        for event in events:
            uid = str(event.get("UID", ""))
            if "RECURRENCE-ID" in event:
                overrides_by_uid[uid].append(event)
            elif uid and _is_repeating(event):
                latest_sequences[uid] = max(_get_sequence(event), latest_sequences.get(uid, 0))
        for event in events:
            row += 1
            uid = str(event.get("UID", ""))
            if uid not in latest_sequences:
                yield _Series(row, event, [], calendar_zone)
            elif "RECURRENCE-ID" not in event and _get_sequence(event) >= latest_sequences[uid]:
                yield _Series(row, event, overrides_by_uid[uid], calendar_zone)


def _find_time_zone(calendar: Calendar) -> tzinfo | None:
    try:
        return ZoneInfo(str(calendar["X-WR-TIMEZONE"]))
    except _PARSE_ERRORS:
        return None


def _get_sequence(event: Event) -> int:
    sequence = event.get("SEQUENCE")
    return max(sequence, 0) if isinstance(sequence, int) else 0


def _get_title(event: Component) -> str:
    return get_cell_text(sanitize_text(str(event.get("SUMMARY", ""))))[:500]


def _is_cancelled(event: Component) -> bool:
    return str(event.get("STATUS", "")).upper() == "CANCELLED"


def _is_repeating(event: Event) -> bool:
    return bool(_list_rules(event)) or "RDATE" in event


def _list_rules(component: Component) -> list[Any]:
    rules = component.get("RRULE", [])
    # Some exporters write an empty RRULE for an event that does not repeat.
    return [rule for rule in (rules if isinstance(rules, list) else [rules]) if rule]


def _count_daily_occurrences(rule: Any) -> float:
    """Return an upper bound on the occurrences that `rule` generates in one day."""
    if rule.get("INTERVAL", [1])[0] < 1 or rule["FREQ"][0] in ("SECONDLY", "MINUTELY"):
        return math.inf
    hour_count = len(rule.get("BYHOUR", range(24 if rule["FREQ"] == ["HOURLY"] else 1)))
    return hour_count * len(rule.get("BYMINUTE", [0])) * len(rule.get("BYSECOND", [0]))


def _include_last_day(rule: Any, start: date) -> None:
    """Make a date-only UNTIL inclusive for a timed event. The library reads it as 00:00 UTC."""
    [until] = rule.get("UNTIL", [None])
    if isinstance(start, datetime) and type(until) is date and until.year < date.max.year:
        end_of_day = datetime.combine(until, time(23, 59, 59), start.tzinfo)
        rule["UNTIL"] = [end_of_day.astimezone(UTC) if start.tzinfo else end_of_day]


def _list_occurrences(series: _Series, today: date, horizon: date) -> list[Event]:
    calendar = Calendar()
    calendar.subcomponents = [series.event, *series.overrides]
    try:
        rules = _list_rules(series.event)
        if sum(map(_count_daily_occurrences, rules)) > MAX_OCCURRENCES_PER_DAY:
            raise InvalidError(
                f"The event repeats over {MAX_OCCURRENCES_PER_DAY} times a day. "
                "Add its days by hand."
            )
        for rule in rules:
            _include_last_day(rule, series.event.start)
        for override in series.overrides:  # A cancellation may have no start of its own.
            override.setdefault("DTSTART", override["RECURRENCE-ID"])
        occurrences: Any = recurring_ical_events.of(calendar).between(today, horizon + _ONE_DAY)
    except _PARSE_ERRORS as error:
        raise InvalidError("The event's dates or repeat rule cannot be read.") from error
    return [occurrence for occurrence in occurrences if not _is_cancelled(occurrence)]


def _expand_series(series: _Series, today: date, horizon: date) -> list[CalendarEntry]:
    entries: list[CalendarEntry] = []
    last_error: InvalidError = _SkippedEventError(
        f"The event repeats, but on no day from today to {horizon.day} {horizon:%B %Y}."
    )
    for occurrence in _list_occurrences(series, today, horizon):
        title = _get_title(occurrence) or _get_title(series.event)
        try:
            entries += _parse_event(occurrence, title, series.zone)
        except _SkippedEventError as error:
            last_error = error
    if not entries:
        raise last_error
    return _merge_adjacent_entries(entries)


def _merge_adjacent_entries(entries: Iterable[CalendarEntry]) -> list[CalendarEntry]:
    """Join equal entries whose periods touch, so that a daily event is one commitment."""
    merged: list[CalendarEntry] = []
    for entry in sorted(entries, key=lambda entry: entry.starts_on):
        if merged and entry.starts_on <= (previous := merged[-1]).ends_on + _ONE_DAY:
            period = {"starts_on": previous.starts_on, "ends_on": previous.ends_on}
            if entry.model_copy(update=period) == previous:
                ends_on = max(entry.ends_on, previous.ends_on)
                merged[-1] = previous.model_copy(update={"ends_on": ends_on})
                continue
        merged.append(entry)
    return merged


def _parse_event(event: Event, title: str, zone: tzinfo | None) -> list[CalendarEntry]:
    try:
        start = event.start
        end = event.end
        labels = [str(category) for category in event.categories]
        # An event's end is exclusive.
        step = timedelta(seconds=1) if isinstance(end, datetime) else _ONE_DAY
        first_day = _to_local_date(start, zone)
        last_day = _to_local_date(end - step if end > start else end, zone)
    except _PARSE_ERRORS as error:
        raise InvalidError("The event's start or end is missing or cannot be read.") from error
    entries = parse_calendar_event(title, labels, parse_date(first_day), parse_date(last_day))
    # An exclusivity blocks a category, not a day, so it applies even if it is marked as free.
    if entries[0].kind != "deal" and str(event.get("TRANSP", "")).upper() == "TRANSPARENT":
        reason = "The event is marked as free, so it blocks no day."
        if entries[0].kind == "busy":
            raise _SkippedEventError(reason)
        # Calendar apps mark all-day events as free by default, so a holiday needs attention.
        raise InvalidError(f"{reason} If these are days off, mark it as busy or add a blackout.")
    return entries


def _to_local_date(value: date, zone: tzinfo | None) -> date:
    if not isinstance(value, datetime):
        return value
    return (value.astimezone(zone) if zone and value.tzname() == "UTC" else value).date()
