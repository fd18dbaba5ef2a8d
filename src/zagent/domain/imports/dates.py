"""Parses dates from cells. An ambiguous date such as 01/02/2027 needs a known day order."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal

from dateutil import parser

from zagent.domain.core.errors import InvalidError
from zagent.domain.imports.tables import Cell, get_cell_text
from zagent.domain.terms.terms import format_long_date

# Any text may follow the time, except a second date.
_TIME = r"(?:(?:T|,? )\d\d?:\d\d(?!.*\d[-/.]\d\d?[-/.]\d).{0,20})?"
_DAY_RANGE = re.compile(r"[^\W\d_]\.? \d\d? ?[-/] ?\d\d?(?![\d:])|^\d\d? ?[-/] ?\d\d? ")
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/. ]+(\d\d?)[-/. ]+(\d\d?)\.?{_TIME}")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{{4}}|\d\d)\.?{_TIME}")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def infer_day_first(cells: Iterable[Cell]) -> bool | None:
    """Infer the day order from unambiguous dates such as 25/03/2027.

    Return None if there are none, or if they disagree.
    """
    orders = set()
    for cell in cells:
        match = _YEAR_LAST.fullmatch(get_cell_text(cell))
        if match and len(candidates := _parse_both_orders(match)) == 1:
            orders |= set(candidates)
    return orders.pop() if len(orders) == 1 else None


def parse_date(cell: Cell, day_first: bool | None = None) -> date:
    """Parse a complete date between 2000 and 2100. A missing day or year is an error."""
    text = get_cell_text(cell)
    day = (
        cell
        if isinstance(cell, date)
        else _parse_date_text(text, day_first)
        if len(text) <= 60
        else None
    )
    if day is None:
        raise InvalidError(f"'{text[:60]}' is not a whole date. Write it like 2027-03-31.")
    if not 2000 <= day.year <= 2100:
        raise InvalidError(f"'{text}' is not between 2000 and 2100. Write it like 2027-03-31.")
    return day


def _parse_date_text(text: str, day_first: bool | None) -> date | None:
    if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return _try_build_date(*map(int, match.groups()))
    if match := _YEAR_LAST.fullmatch(text):
        return _resolve_date_order(text, match, day_first)
    if re.fullmatch(r"\d{5}(?:\.\d+)?", text):  # A spreadsheet serial date.
        return _SPREADSHEET_EPOCH + timedelta(days=int(Decimal(text)))
    return (
        _parse_month_name_date(text)
        if re.search("jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec", text.lower())
        else None
    )


def _resolve_date_order(text: str, match: re.Match[str], day_first: bool | None) -> date | None:
    """Return the single date that `match` can denote, or raise an error if it is ambiguous."""
    candidates = _parse_both_orders(match)
    if len(set(candidates.values())) > 1 and day_first is not None:
        candidates = {day_first: candidates[day_first]}
    dates = set(candidates.values())
    first, month, last = map(int, match.groups())
    # With hyphens, 27-03-15 may also be year first.
    if (
        "-" in text[:3]
        and first >= 20
        and (year_first := _try_build_date(2000 + first, month, last))
    ):
        dates.add(year_first)
    if len(dates) > 1:
        raise InvalidError(
            f"'{text}' could be {' or '.join(map(format_long_date, sorted(dates)))}. "
            f"Write it like {max(dates)}, or say whether the day comes first.",
            code="ambiguous_date",
        )
    return min(dates, default=None)


def _parse_both_orders(match: re.Match[str]) -> dict[bool, date]:
    """Return the valid dates for `match`, keyed by whether the day comes first."""
    first, second, year = map(int, match.groups())
    year += 2000 if year < 100 else 0
    dates_by_order = {
        True: _try_build_date(year, second, first),
        False: _try_build_date(year, first, second),
    }
    return {day_first: day for day_first, day in dates_by_order.items() if day}


def _try_build_date(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day)
    return None


def _parse_month_name_date(text: str) -> date | None:
    if _DAY_RANGE.search(text):  # The parser would take the 28 of "June 5-28" as the year.
        return None
    # The parser fills missing parts from `default`, so two different defaults reveal them.
    defaults = [datetime.fromisoformat(day) for day in ("2000-01-01", "2004-03-02")]
    with suppress(ValueError, ArithmeticError):
        first, second = (parser.parse(text, default=day, ignoretz=True) for day in defaults)
        if first == second:
            return first.date()
    return None
