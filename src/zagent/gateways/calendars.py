"""The entry point for importing an iCalendar (.ics) file, which is parsed in the sandbox."""

from datetime import date, tzinfo

lazy from dateutil.relativedelta import relativedelta

from zagent.domain.core.errors import TooLargeError
from zagent.domain.imports.commitment_rows import ParsedCommitments
from zagent.gateways.sandbox import run_parser
lazy from zagent.gateways.calendar_parser import parse_calendar

MAX_CALENDAR_BYTES = 5 * 2**20
HORIZON_YEARS = 2
TIMEOUT_SECONDS = 30


def is_calendar(data: bytes) -> bool:
    return b"BEGIN:VCALENDAR" in data[:100].replace(b"\x00", b"").upper()


def read_calendar(
    filename: str, data: bytes, today: date, zone: tzinfo | None = None
) -> ParsedCommitments:
    """Parse a calendar's events into commitments. An event's `row` is its 1-based index.

    Repeating events are expanded from `today` to the end of the month, `HORIZON_YEARS` later. UTC
    times are converted to dates in `zone` or, by default, in the calendar's own time zone.
    """
    if len(data) > MAX_CALENDAR_BYTES:
        raise TooLargeError(
            f"{filename} is over {MAX_CALENDAR_BYTES >> 20} MB. Export fewer events."
        )
    return run_parser(
        _parse_file, filename, data, today, zone, label=filename, timeout_seconds=TIMEOUT_SECONDS
    )


def _parse_file(filename: str, data: bytes, today: date, zone: tzinfo | None) -> ParsedCommitments:
    # A wrapper, so that only the worker imports the calendar libraries.
    horizon = today + relativedelta(years=HORIZON_YEARS, day=31)
    return parse_calendar(filename, data, today, horizon, zone)
