"""Fuzzes the dates of imported tables."""

import re
from contextlib import suppress
from datetime import date

from hypothesis import strategies as st

from tools.fuzz.strategies import join_tokens, repeat_fragment
from zagent.domain.core.errors import InvalidError
from zagent.domain.imports.dates import infer_day_first, parse_date

TOKENS = [
    *"0123456789-/.,:+T '٣５²\u200b\u00a0",
    *re.findall(
        r"\S+",
        "2027 2027- 0000 9999 27 31 12 02 29 99999999999 1e9 inf nan Jan feb March may SEPT dec "
        "Mon Tuesday 1st 22nd of at am pm h m s UTC Z +25:00 10:15 24:00 00:00:60",
    ),
]
DAY_FIRST_FORMATS = ["%d/%m/%Y", "%d.%m.%y", "%d-%m-%Y", "%d-%m-%y", "%d. %m. %Y", "%d/%m/%Y 09:30"]
MONTH_FIRST_FORMATS = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%y", "%m/%d/%Y 9:30 PM"]
UNAMBIGUOUS_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT23:59:59+02:00", "%d %B %Y", "%B %d, %Y"),
    *("%d-%b-%y", "%d-%b-%Y", "%b %d %y", "%A, %d %B %Y", "%a %b %d %Y 10:15", "%Y-%b-%d"),
    *("%d %b '%y", "%d%b%Y"),
]
dates = st.dates(date(2000, 1, 1), date(2068, 12, 31))


def check_arbitrary_text(text: str) -> None:
    for day_first in (None, infer_day_first([text]), True, False):
        with suppress(InvalidError):
            assert 2000 <= parse_date(text, day_first).year <= 2100


def check_round_trip(case: tuple[date, str, bool]) -> None:
    """A formatted date is parsed as itself or is reported as ambiguous."""
    expected, date_format, is_order_known = case
    text = expected.strftime(date_format)
    day_first = date_format not in MONTH_FIRST_FORMATS if is_order_known else None
    try:
        assert parse_date(text, day_first) == expected, text
    except InvalidError as error:
        assert error.code == "ambiguous_date", error


def check_incomplete_date(case: tuple[date, str]) -> None:
    text = case[0].strftime(case[1])
    with suppress(InvalidError):
        raise AssertionError(f"{text!r} was parsed as {parse_date(text)}")


CASES = {
    check_arbitrary_text: join_tokens(TOKENS, 12) | repeat_fragment(join_tokens(TOKENS, 3), 5_000),
    check_round_trip: st.tuples(
        dates,
        st.sampled_from(DAY_FIRST_FORMATS + MONTH_FIRST_FORMATS + UNAMBIGUOUS_FORMATS),
        st.booleans(),
    ),
    check_incomplete_date: st.tuples(
        dates,
        st.sampled_from(
            [
                *("%B %Y", "%d %B", "%b-%y", "%d/%m", "%a %B %Y", "%b %d-28", "%d-28 %B"),
                *("%d-28 %B %Y", "%B %d-28, %Y", "%Y-%m-%d 10:00 - %Y-12-31"),
            ]
        ),
    ),
}
