"""Interprets the roster columns whose heading alone does not say how to read them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from zagent.domain.core.currency_symbols import lookup_currency_codes
from zagent.domain.imports.roster_fields import (
    PERCENT_FIELDS,
    find_heading_field,
    infer_rate_field,
)
from zagent.domain.imports.tables import Column, Table, get_cell_text, is_placeholder_text
from zagent.domain.media_kits.platforms import PLATFORMS, normalize_platform
from zagent.domain.terms.categories import slugify_text
from zagent.domain.terms.formats import FORMATS

_SAMPLE_ROW_COUNT = 200
_HOURS = re.compile(
    r"\b(?:(?P<half>half|1/2|½)[ -]?day|(?:full[ -]?)?day"
    r"|(?P<count>[1-9]\d?)[ -]?(?:h|hrs?|hours?))\b",
    re.IGNORECASE,
)
_HALF_DAY_HOURS, _DAY_HOURS = 4, 8
# The length of one item. A count of items, as in "Reel (3 videos)", must not match.
_ITEM_LENGTH = re.compile(
    r"\b\d+(?:[-–]\d+)?[ -]?(?:s|secs?|seconds?|mins?|minutes?|frames?|slides?)\b", re.IGNORECASE
)
_AUDIENCE_HEADINGS = {
    "account": "handle|username|account|profile|url|link",
    "follower_count": "followers?|follower_count|following|subscribers?|subs|listeners|readers",
    "average_view_count": "(?:avg|average)_views",
    "engagement_percent": "engagement(?:_rate)?|eng_rate|er",
}
_AUDIENCE_PATTERNS = {
    attribute: re.compile(f"(?:(.+?)_)??(?:{words})(?:_(.+))?")
    for attribute, words in _AUDIENCE_HEADINGS.items()
}
_ACCOUNT_CELL = re.compile(r"@\S+|\S+\.[a-z]+/\S+")
_DOT_GROUPED_AMOUNT = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,]?\d)")
# A number that has only one reading, such as 1.250,50, 99,5 or 1.250.000, and is no percentage.
_DECIMAL_MARK_PATTERNS = {
    mark: re.compile(
        rf"(?:\d[{mark}]\d\d?|\d[{separator}]\d{{2,3}}[.,]\d+)(?![\d.,]?\d| ?%)",
    )
    for mark, separator in (",.", ".,")
}


def count_priced_hours(column: Column) -> int | None:
    """Return the hours that an in-person rate covers, if its heading states them."""
    spec = FORMATS.get((column.field or "").partition(":")[2])
    match = _HOURS.search(column.header) if spec and spec.is_in_person else None
    if match is None:
        return None
    return int(match["count"] or (_HALF_DAY_HOURS if match["half"] else _DAY_HOURS))


def map_remaining_columns(table: Table, chosen_keys: Collection[str]) -> Table:
    """Map unmapped columns by heading and cells, except those that `chosen_keys` names.

    If several columns fit one field, none is mapped, because choosing would be a guess.
    """
    chosen_keys = {key.strip().casefold() for key in chosen_keys}
    fields = {
        column.index: field
        for column in table.columns
        if column.field is None
        and not {column.header.casefold(), column.letter.lower()} & chosen_keys
        and (field := _infer_column_field(column, _sample_cells(table, column)))
    }
    mapped_fields = [column.field for column in table.columns if column.field]
    platforms = {
        field.partition(".")[0] for field in (*mapped_fields, *fields.values()) if "." in field
    } - {""}
    # A figure that names no platform belongs to the file's only one.
    only_platform = platforms.pop() if len(platforms) == 1 else ""
    fields = {
        index: only_platform + field if field.startswith(".") else field
        for index, field in fields.items()
        if only_platform or not field.startswith(".")
    }
    field_counts = Counter([*mapped_fields, *fields.values()])
    columns = tuple(
        replace(column, field=fields[column.index])
        if column.index in fields and field_counts[fields[column.index]] == 1
        else column
        for column in table.columns
    )
    return replace(table, columns=columns)


def list_column_notes(table: Table) -> list[str]:
    """Describe each interpretation of a heading that the user should check."""
    notes = []
    for column in table.columns:
        spec = FORMATS.get((column.field or "").partition(":")[2])
        note = None
        if (hours := count_priced_hours(column)) and hours > 1:
            note = f"is read as {hours} hours, and stored per hour with a {hours}-hour minimum."
        elif spec and spec.is_in_person and "hour" not in column.header.lower() and not hours:
            note = "is read as the price of one hour. Otherwise, add '(half day)' or '(2 hours)'."
        elif spec and (length := _ITEM_LENGTH.search(column.header)):
            note = f"is read as the price of one {spec.label}. '{length[0]}' is not stored."
        elif column.field in ("rush_fee_percent", "podcast_cpm"):
            note = "is stored as a rule, which is shown at approval and does not change quotes."
        elif column.field is None and normalize_platform(column.header) in PLATFORMS:
            note = "could hold prices, followers or accounts. Map it, or say which in its heading."
        if note:
            notes.append(f"'{column.label}' {note}")
    return notes


def find_decimal_comma_columns(table: Table, columns: Sequence[Column]) -> dict[Column, str]:
    """Return the columns in which other amounts show that 2.800 is 2800, each with such a number.

    A column's own amounts decide. If none has a decisive form, those of all `columns` do.
    """
    examples, marks_by_column = {}, {}
    for column in columns:
        cells = (row.cells[column.index] for row in table.rows if column.index < len(row.cells))
        text = "\n".join(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
        marks_by_column[column] = {
            mark for mark, pattern in _DECIMAL_MARK_PATTERNS.items() if pattern.search(text)
        }
        if match := _DOT_GROUPED_AMOUNT.search(text):
            examples[column] = match[0]
    all_marks = set[str]().union(*marks_by_column.values())
    return {
        column: example
        for column, example in examples.items()
        if (marks_by_column[column] or all_marks) == {","}
    }


def _sample_cells(table: Table, column: Column) -> list[str]:
    rows = (row for row in table.rows if column.index < len(row.cells))
    texts = (get_cell_text(row.cells[column.index]) for row in rows)
    return [text for text in texts if not is_placeholder_text(text)][:_SAMPLE_ROW_COUNT]


def _has_currency_symbol(text: str) -> bool:
    symbols = re.findall(r"[^\d\s.,+]+", text)
    return any(map(str.isdigit, text)) and any(
        lookup_currency_codes(symbol) for symbol in symbols if symbol.casefold() not in "km"
    )


def _infer_column_field(column: Column, cells: list[str]) -> str | None:
    """Return the column's field. An audience field with no platform starts with a dot."""
    heading = column.header
    field = find_heading_field(heading)
    if field in PERCENT_FIELDS:
        return field if cells and all(cell.endswith("%") for cell in cells) else None
    if field := _infer_audience_field(heading):
        return field
    platform = normalize_platform(heading)
    price_count = sum(_has_currency_symbol(cell) for cell in cells if cell[0] != "@")
    if platform in PLATFORMS and not price_count and any(map(_ACCOUNT_CELL.fullmatch, cells)):
        return f"{platform}.account"
    for rate_heading in (_ITEM_LENGTH.sub(" ", heading), _HOURS.sub(" ", heading)):
        if (rate := infer_rate_field(rate_heading)) is None:
            continue
        field, is_explicit = rate
        if _HOURS.search(heading) and not count_priced_hours(replace(column, field=field)):
            return None
        # Plain numbers under a platform's name are as likely to be followers.
        number_count = 0 if platform in PLATFORMS else sum(cell[0].isdigit() for cell in cells)
        if is_explicit or max(price_count, number_count) * 2 >= len(cells) > 0:
            return field
        if not cells and platform not in PLATFORMS:
            return field
    return None


def _infer_audience_field(heading: str) -> str | None:
    for attribute, pattern in _AUDIENCE_PATTERNS.items():
        if match := pattern.fullmatch(slugify_text(heading)):
            platform = normalize_platform("_".join(filter(None, match.groups())))
            if platform in PLATFORMS or not (platform or attribute == "account"):
                return f"{platform}.{attribute}"
    return None
