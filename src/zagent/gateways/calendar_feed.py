"""Writes an iCalendar (.ics) feed.

It formats the lines itself, because icalendar takes almost a second for an agency's 4,000 events.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from zagent.domain.calendar_events import CalendarEvent

_MAX_LINE_BYTES = 75
_ONE_DAY = timedelta(days=1)
_ESCAPED_CHARACTER = re.compile(r"\r\n|[\\;,\x00-\x08\x0a-\x1f\x7f]")
_ESCAPES = {"\\": r"\\", ";": r"\;", ",": r"\,", "\r\n": r"\n", "\r": r"\n", "\n": r"\n"}
# A continuation line starts with a space, and a fold must not split a UTF-8 character.
_LINE_SEGMENT = re.compile(rb".{1,%d}(?![\x80-\xbf])" % (_MAX_LINE_BYTES - 1))


def _escape_text(text: str) -> str:
    """Escape a TEXT value (RFC 5545 3.3.11), dropping the control characters that it forbids."""
    return _ESCAPED_CHARACTER.sub(lambda match: _ESCAPES.get(match[0], ""), text)


def _fold_line(line: bytes) -> bytes:
    return line if len(line) <= _MAX_LINE_BYTES else b"\r\n ".join(_LINE_SEGMENT.findall(line))


def _format_event(event: CalendarEvent, timestamp: str) -> str:
    return f"""\
BEGIN:VEVENT
UID:{_escape_text(event.uid)}
DTSTAMP:{timestamp}
DTSTART;VALUE=DATE:{event.starts_on.isoformat().replace("-", "")}
DTEND;VALUE=DATE:{(event.ends_on + _ONE_DAY).isoformat().replace("-", "")}
SUMMARY:{_escape_text(event.title)}
CATEGORIES:{event.category}
URL:{event.url}
TRANSP:{"OPAQUE" if event.category in ("Busy", "Blackout") else "TRANSPARENT"}
END:VEVENT
"""


def write_calendar(name: str, events: Iterable[CalendarEvent], now: datetime) -> bytes:
    timestamp = f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}"
    content = f"""\
BEGIN:VCALENDAR
VERSION:2.0
PRODID:-//zagent//calendar feed//EN
NAME:{_escape_text(name)}
X-WR-CALNAME:{_escape_text(name)}
REFRESH-INTERVAL;VALUE=DURATION:PT1H
{"".join(_format_event(event, timestamp) for event in events)}END:VCALENDAR
"""
    return b"\r\n".join(map(_fold_line, content.encode().split(b"\n")))
