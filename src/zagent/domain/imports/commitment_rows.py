"""Parses external deals, exclusivities, busy days and blackouts from spreadsheets and calendars."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Literal

from zagent.domain.commitments import Commitment
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import Value
from zagent.domain.imports.dates import infer_day_first, parse_date
from zagent.domain.imports.tables import (
    Cell,
    Layout,
    Rejection,
    Row,
    Table,
    build_heading_index,
    find_table,
    get_cell_text,
    normalize_heading,
    split_cell_items,
)
from zagent.domain.mandates.mandate import Blackout
from zagent.domain.terms.categories import (
    is_known_category,
    is_related_category,
    normalize_category,
    slugify_text,
)

_SYNONYMS = {
    "brand": "brand_name sponsor company client partner advertiser name title",
    "category": "categories brand_category product_category industry sector vertical",
    "starts_on": "start start_date starts from begins begin date_from exclusivity_start date",
    "ends_on": "end end_date ends until to through date_to exclusivity_end expires expiry finish",
    "exclusive": "exclusivity is_exclusive",
    "kind": "type",
}
FIELDS = tuple(_SYNONYMS)
_BY_HEADING = build_heading_index(_SYNONYMS)
_LAYOUT = Layout(
    FIELDS,
    lambda heading: _BY_HEADING.get(normalize_heading(heading)),
    ("starts_on",),
    "a 'Start' column",
)
_TRUE_VALUES = {
    "yes",
    "y",
    "true",
    "t",
    "1",
    "x",
    "✓",
    "✔",
    "exclusive",
    "ja",
    "oui",
    "sí",
    "wahr",
    "vrai",
}
_FALSE_VALUES = {
    "no",
    "n",
    "false",
    "f",
    "0",
    "none",
    "non-exclusive",
    "nein",
    "non",
    "falsch",
    "faux",
}
_TIME_OFF = (
    r"(?:black_?outs?|blacked_out|holidays?|vacations?|vacay|honeymoon|sabbatical|unavailable"
    r"|not_available|(?:time|days?|weeks?)_off|out_of_(?:the_)?office|ooo|pto"
    r"|(?:annual|sick|medical|maternity|paternity|parental|personal|on)_leave)"
)
# The phrase must be the head noun: "Family holiday in Spain", but not "Holiday campaign shoot".
_BLACKOUT_LABEL = re.compile(
    rf"(?:(?:[^_]+_){{0,2}}{_TIME_OFF}|away|off|leave|blocked)"
    r"(?:_(?:dates?|days?|period|\d+)|(?<!leave)_(?:in|to|with|from|until|at)_.*)?"
)
_LABEL_SEPARATOR = re.compile(r"[:,/(–—]| - ")
_EXCLUSIVE = re.compile(r"\b(?P<denied>no[nt]?_?)?exclusiv", re.IGNORECASE)
_MAX_NAME_CHARS = 120


class BlackoutEntry(Value):
    """Imported days off. `brand` is the row's title, which the mandate does not store."""

    kind: Literal["blackout"] = "blackout"
    starts_on: date
    ends_on: date
    brand: str

    @property
    def party_label(self) -> str:
        return self.brand

    @property
    def blackout(self) -> Blackout:
        return Blackout(starts_on=self.starts_on, ends_on=self.ends_on)


type CalendarEntry = Commitment | BlackoutEntry


@dataclass(frozen=True)
class ParsedCommitments:
    """Commitments with their row numbers. A row produces one commitment per category."""

    commitments: tuple[tuple[int, CalendarEntry], ...]
    rejected: tuple[Rejection, ...]
    unmapped: tuple[str, ...] = ()
    other_sheets: tuple[str, ...] = ()
    skipped: tuple[Rejection, ...] = ()
    """Calendar events that are valid but block no day, such as free and cancelled ones."""
    repeating_rows: tuple[int, ...] = ()
    horizon: date | None = None
    """The last day to which `repeating_rows` were expanded."""
    notes: tuple[str, ...] = ()
    encoding: str | None = None
    """The codec of a CSV file."""


def parse_commitments(
    rows: Iterable[Row],
    *,
    mapping: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    exclusive: bool | None = None,
) -> ParsedCommitments:
    """Parse spreadsheet rows into commitments, recording invalid rows as rejections.

    The keyword arguments are user choices. `exclusive` applies if the file has no such column.
    """
    table = find_table(rows, _LAYOUT, mapping, sheet)
    if day_first is None:
        day_first = infer_day_first(
            table.get_cell(row, field) for row in table.rows for field in ("starts_on", "ends_on")
        )
    mapped_columns = [column for column in table.columns if column.field]
    if any(column.field == "exclusive" for column in mapped_columns):
        exclusive = False  # An empty cell in this column means "not exclusive".
    elif any(_EXCLUSIVE.search(column.header) for column in mapped_columns):
        exclusive = True
    # Without a brand, category or kind column, rows default to busy days. An unknown column might
    # contradict that default.
    mapping_keys = {key.strip().casefold() for key in mapping or ()}
    unknown_columns = [
        column
        for column in table.columns
        if column.field is None
        and not {column.header.casefold(), column.letter.lower()} & mapping_keys
    ]
    if unknown_columns and not any(
        column.field in ("brand", "category", "kind") for column in mapped_columns
    ):
        raise InvalidError(
            f"Are these deals or busy days? Say what the column '{unknown_columns[0].label[:60]}' "
            "holds, or "
            "add a Category column for deals or a Type column that says 'busy' or 'blackout'.",
            code="unread_column",
            headings=[column.label for column in unknown_columns],
        )
    commitments, rejections = [], []
    for row in table.rows:
        try:
            commitments += [
                (row.number, commitment)
                for commitment in _parse_row(table, row, day_first, exclusive)
            ]
        except InvalidError as error:
            brand = get_cell_text(table.get_cell(row, "brand"))[:_MAX_NAME_CHARS]
            rejections.append(Rejection(row.number, brand, error.detail))
    unmapped_labels = tuple(column.label for column in table.columns if column.field is None)
    return ParsedCommitments(
        tuple(commitments),
        tuple(rejections),
        unmapped_labels,
        table.other_sheets,
        notes=table.notes,
    )


def parse_calendar_event(
    title: str, labels: Iterable[str], start: date, end: date
) -> list[CalendarEntry]:
    """Return a deal or a blackout if the title or a label names one, and otherwise busy days."""
    labels = list(labels)
    words = slugify_text(" ".join([title[:500], *labels[:20]])).split("_")
    exclusivity_match = _EXCLUSIVE.search(
        re.sub(r"\b(no[nt]?) (?=exclusiv)", r"\1", " ".join(words))
    )
    if not exclusivity_match:
        is_blackout = any(map(_is_blackout_label, [title, *labels[:20]]))
        return _build_commitments(
            "blackout" if is_blackout else "busy", [None], start, end, False, title
        )
    categories = _extract_known_categories(labels)
    if not categories:
        pairs = map("_".join, pairwise(words))
        categories = _extract_known_categories([*pairs, *words])
        if not categories or not all(
            is_related_category(categories[0], category) for category in categories
        ):
            raise InvalidError(
                "The exclusivity needs one clear category. "
                "Title it like 'Fitness exclusivity', or add it by hand."
            )
    return _build_commitments(
        "deal", categories, start, end, not exclusivity_match["denied"], title
    )


def _is_blackout_label(label: str) -> bool:
    parts = _LABEL_SEPARATOR.split(label[:_MAX_NAME_CHARS])
    return any(_BLACKOUT_LABEL.fullmatch(slugify_text(part)) for part in parts)


def _infer_row_kind(kind: str, brand: str, category: str) -> Literal["deal", "busy", "blackout"]:
    """Classify a row by its Type cell or, if that does not decide, by its other cells."""
    if _is_blackout_label(kind):
        return "blackout"
    if slugify_text(kind) == "busy":
        return "busy"
    if slugify_text(kind) in ("deal", "exclusive", "exclusivity"):
        return "deal"
    # A sponsor can be named "Away", and a sponsor's category can be "Holidays".
    labels = [label for label in (brand, category) if slugify_text(label)]
    if labels and all(map(_is_blackout_label, labels)):
        return "blackout"
    return "deal" if slugify_text(category) or slugify_text(brand) not in ("", "busy") else "busy"


def _extract_known_categories(words: Iterable[str]) -> list[str]:
    return [
        name for name in dict.fromkeys(map(normalize_category, words)) if is_known_category(name)
    ]


def _parse_row(
    table: Table, row: Row, day_first: bool | None, exclusive: bool | None
) -> list[CalendarEntry]:
    cells = {column.field: cell for column, cell in table.list_filled_cells(row)}
    if "starts_on" not in cells:
        raise InvalidError("The start date is empty.")
    start = parse_date(cells["starts_on"], day_first)
    end = parse_date(cells["ends_on"], day_first) if "ends_on" in cells else None
    brand, kind = (get_cell_text(cells.get(field, "")) for field in ("brand", "kind"))
    categories = [
        normalize_category(item[:60]) for item in split_cell_items(cells.get("category", ""))
    ]
    categories = [category for category in dict.fromkeys(categories) if category]
    if "exclusive" in cells:
        exclusive = _parse_exclusive_cell(cells["exclusive"])
    elif slugify_text(kind) in ("exclusive", "exclusivity"):
        exclusive = True

    row_kind = _infer_row_kind(kind, brand, get_cell_text(cells.get("category", "")))
    # An exclusive "blackout" of a category is the trade's term for an exclusivity.
    is_exclusivity = exclusive and (categories or row_kind == "busy" or "exclusive" in cells)
    if row_kind != "deal" and not is_exclusivity:
        return _build_commitments(row_kind, [None], start, end or start, False, brand)
    if not 1 <= len(categories) <= 20:
        raise InvalidError(
            "A deal needs its category, such as fitness. As the Type, write 'blackout' for days "
            "off, or 'busy' for days with no in-person work."
        )
    if exclusive is None:
        raise InvalidError("Is this deal exclusive? Add an Exclusive column with yes or no.")
    if end is None:
        raise InvalidError("The end date is empty. For a one-day deal, repeat the start date.")
    return _build_commitments("deal", categories, start, end, exclusive, brand)


def _parse_exclusive_cell(cell: Cell) -> bool:
    word = get_cell_text(cell).casefold()
    if word not in _TRUE_VALUES | _FALSE_VALUES:
        raise InvalidError(f"Exclusive: '{word[:60]}' is neither yes nor no.")
    return word in _TRUE_VALUES


def _build_commitments(
    kind: Literal["deal", "busy", "blackout"],
    categories: Iterable[str | None],
    start: date,
    end: date,
    exclusive: bool,
    brand: str,
) -> list[CalendarEntry]:
    if end < start:
        raise InvalidError(f"It ends on {end}, before it starts on {start}.")
    if kind == "blackout":
        return [BlackoutEntry(starts_on=start, ends_on=end, brand=brand[:_MAX_NAME_CHARS])]
    return [
        Commitment(
            kind=kind,
            category=category,
            starts_on=start,
            ends_on=end,
            exclusive=exclusive,
            brand=brand[:_MAX_NAME_CHARS],
        )
        for category in categories
    ]
