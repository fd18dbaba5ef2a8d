"""Locates a table in spreadsheet rows: its sheet, header row and columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import remove_control_characters
from zagent.domain.terms.categories import slugify_text


@dataclass(frozen=True, slots=True)
class CurrencyCell:
    """A workbook number whose format shows a currency `symbol`."""

    number: Decimal
    symbol: str

    def __str__(self) -> str:
        return f"{self.number:f} {self.symbol}"


Cell = str | Decimal | CurrencyCell | date | bool
"""A cell value, or an empty string for an empty cell.

Only workbooks have typed cells. A percentage or a formula error is its text: 7.5%, #REF!.
"""

_HEADER_SEARCH_ROWS = 30
_PLACEHOLDERS = frozenset({"", "-", "--", "–", "—", "n/a", "tbd", "tbc", "null"})
_MAX_LISTED_ROWS = 10
# An email address, or a number or date with an optional currency.
_DATA_TEXT = re.compile(r"[^@\s]+@[^@\s]+|\W?\d[\d\W]*")
_FORMULA_ERROR = re.compile(r"#(?:[A-ZÀ-Ý¡¿/0_]{3,14}[!?]|N/?[ADV]|#+)|Err:\d{3}")


@dataclass(frozen=True, slots=True)
class Row:
    """A spreadsheet row. `number` is the displayed row number. `sheet` is empty for CSV."""

    number: int
    cells: tuple[Cell, ...]
    sheet: str = ""


@dataclass(frozen=True, slots=True)
class Rejection:
    row: int
    name: str
    reason: str


@dataclass(frozen=True)
class Column:
    """`field` is None for a column that is not imported."""

    index: int
    header: str
    field: str | None

    @property
    def letter(self) -> str:
        return format_column_letter(self.index)

    @property
    def label(self) -> str:
        return self.header or f"Column {self.letter}"


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    other_sheets: tuple[str, ...]
    header_width: int
    modal_width: int
    notes: tuple[str, ...]
    """Names the rows of the sheet that are neither in `rows` nor a recognized header."""

    def list_filled_cells(self, row: Row) -> list[tuple[Column, Cell]]:
        """Return the row's non-empty mapped cells.

        Raise an error if the row has extra cells or a formula error.
        """
        extra_cells = row.cells[self.header_width :]
        if extra_cells and (
            any(cell != "" for cell in extra_cells) or len(row.cells) != self.modal_width
        ):
            raise InvalidError(
                "The row has more cells than the header. Put quotes around any cell that holds "
                'the separator, such as "2,800", or give every column a heading.'
            )
        cells = []
        for column in self.columns:
            if column.field is None or column.index >= len(row.cells):
                continue
            cell = row.cells[column.index]
            if isinstance(cell, str):
                if is_placeholder_text(cell):
                    continue
                if _FORMULA_ERROR.fullmatch(cell):
                    raise InvalidError(
                        f"{column.label}: the cell shows {cell}. Repair its formula."
                    )
            cells.append((column, cell))
        return cells

    def get_cell(self, row: Row, field: str) -> Cell:
        for column in self.columns:
            if column.field == field and column.index < len(row.cells):
                return row.cells[column.index]
        return ""


@dataclass(frozen=True)
class Layout:
    """The expected columns of one kind of table.

    `infer_field` returns a heading's field and rank. If two headings map to one field, the lower
    rank wins. A header row must have one of `key_fields`, which `key_description` names in errors.
    """

    fields: Collection[str]
    infer_field: Callable[[str], tuple[str, int] | None]
    key_fields: Collection[str]
    key_description: str


def build_heading_index(synonyms: Mapping[str, str]) -> dict[str, tuple[str, int]]:
    """Invert `synonyms` into a map from heading to field and rank. Earlier synonyms rank lower."""
    return {
        word.replace("_", ""): (field, rank)
        for field, words in synonyms.items()
        for rank, word in enumerate([field, *words.split()])
    }


def normalize_heading(heading: str) -> str:
    """Return the same key for `E-mail address`, `email_address` and `EmailAddress`."""
    return slugify_text(heading).replace("_", "")


def is_placeholder_text(text: str) -> bool:
    return text.casefold() in _PLACEHOLDERS


def get_cell_text(cell: Cell) -> str:
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return " ".join(remove_control_characters(str(cell)).split())


def split_cell_items(cell: Cell) -> list[str]:
    """Split `cell` on commas, semicolons, bars and newlines."""
    return [item for part in re.split(r"[,;|\n]", str(cell)) if (item := " ".join(part.split()))]


def find_table(
    rows: Iterable[Row],
    layout: Layout,
    mapping: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
) -> Table:
    """Return the table that matches `layout`, or raise an error if none or several do.

    `mapping` maps a heading or column letter to a field, or to None to ignore the column.
    """
    column_mapping = {key.strip().casefold(): field for key, field in (mapping or {}).items()}
    for field in column_mapping.values():
        if field is not None and field not in layout.fields:
            raise InvalidError(f"'{field[:60]}' is not a field that a column can be imported as.")
    sheets: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        sheets[row.sheet].append(row)
    if sheet is not None and sheet not in sheets:
        raise InvalidError(f"There is no sheet named '{sheet[:60]}'.", sheets=list(sheets))

    headers = {
        name: header
        for name in (sheets if sheet is None else [sheet])
        if (header := _find_header_row(sheets[name], layout, column_mapping))
    }
    if not headers:
        first_row = next(iter(sheets.values()), [Row(1, ())])[0]
        raise InvalidError(
            f"No header row was found. Add a row of headings with {layout.key_description}, "
            "or say which column that is.",
            code="no_header",
            headings=[get_cell_text(cell)[:60] for cell in first_row.cells],
        )
    if len(headers) > 1:
        raise InvalidError(
            f"Several sheets could be the one to import: {', '.join(headers)}. Choose one.",
            code="which_sheet",
            sheets=list(headers),
        )
    [(name, header)] = headers.items()
    # A heading row may end before the last column that a letter maps.
    width = max([len(header.cells), *_list_mapped_widths(sheets[name], header, column_mapping)])
    later_rows = [row for row in sheets[name] if row.number > header.number]
    body = tuple(row for row in later_rows if row.cells != header.cells)
    notes = [
        *_describe_skipped_rows(
            "Above the headings", [row for row in sheets[name] if row.number < header.number]
        ),
        *_describe_skipped_rows(
            "Read as headings",
            [header] if header.number and not _count_known_headings(header, layout) else [],
        ),
        *_describe_skipped_rows(
            "Repeated headings", [row for row in later_rows if row.cells == header.cells]
        ),
    ]
    header = Row(header.number, header.cells + ("",) * (width - len(header.cells)))
    widths = Counter(len(row.cells) for row in body)
    return Table(
        columns=_build_columns(header, body, layout, column_mapping),
        rows=body,
        other_sheets=tuple(sheet_name for sheet_name in sheets if sheet_name != name),
        header_width=len(header.cells),
        modal_width=max(widths, key=lambda width: (widths[width], -width), default=0),
        notes=tuple(notes),
    )


def _list_mapped_widths(
    rows: Sequence[Row], header: Row, column_mapping: Mapping[str, str | None]
) -> list[int]:
    """Return the width that each column mapped by letter needs."""
    headings = {get_cell_text(cell).casefold() for cell in header.cells}
    letters = column_mapping.keys() - headings
    row_width = max(len(row.cells) for row in rows) if letters else 0
    return [
        index + 1 for index in range(row_width) if format_column_letter(index).lower() in letters
    ]


def _describe_skipped_rows(reason: str, rows: Sequence[Row]) -> list[str]:
    descriptions = [
        f"row {row.number} ('{', '.join(filter(None, map(get_cell_text, row.cells)))[:60]}')"
        for row in rows[:_MAX_LISTED_ROWS]
    ]
    if remaining_count := len(rows) - len(descriptions):
        descriptions.append(f"and {remaining_count:,} more")
    return [f"{reason}, so not imported: {', '.join(descriptions)}."] if rows else []


def format_column_letter(index: int) -> str:
    return (format_column_letter(index // 26 - 1) if index >= 26 else "") + chr(
        ord("A") + index % 26
    )


def _infer_column_fields(
    row: Row, layout: Layout, column_mapping: Mapping[str, str | None]
) -> dict[int, tuple[str, int]]:
    fields_by_index = {}
    for index, cell in enumerate(row.cells):
        heading = get_cell_text(cell)[:200]
        if keys := [
            key
            for key in (heading.casefold(), format_column_letter(index).lower())
            if key in column_mapping
        ]:
            if field := column_mapping[keys[0]]:
                fields_by_index[index] = (field, -1)
        elif heading and (field_and_rank := layout.infer_field(heading)):
            fields_by_index[index] = field_and_rank
    return fields_by_index


def _find_header_row(
    rows: Sequence[Row], layout: Layout, column_mapping: Mapping[str, str | None]
) -> Row | None:
    """Return the row near the top that matches the most fields. A title matches one at most.

    A column letter matches every row, so then the header must precede the data. If no row does,
    return an empty row numbered 0.
    """
    best_row, best_score = None, (-1, False)
    has_data_started = False
    for row in rows[:_HEADER_SEARCH_ROWS]:
        fields_by_index = _infer_column_fields(row, layout, column_mapping)
        key_indexes = [
            index for index, (field, _) in fields_by_index.items() if field in layout.key_fields
        ]
        if not key_indexes:
            continue
        filled_count = len(row.cells) - row.cells.count("")
        heading_count = len({field for field, _ in fields_by_index.values()})
        if all(format_column_letter(index).lower() in column_mapping for index in key_indexes):
            heading_count = _count_known_headings(row, layout)
            has_blank_key = all(row.cells[index] == "" for index in key_indexes)
            is_data = heading_count < 2 and any(map(_is_data_cell, row.cells))
            has_data_started |= is_data
            if is_data or (has_data_started and heading_count + has_blank_key < 2):
                best_row = best_row or Row(0, ())
                continue
            filled_count += has_blank_key  # A blank corner is no title.
        score = (heading_count, filled_count > 1)
        if score > best_score:
            best_row, best_score = row, score
    return best_row


def _count_known_headings(row: Row, layout: Layout) -> int:
    return len({field for field, _ in _infer_column_fields(row, layout, {}).values()})


def _is_data_cell(cell: Cell) -> bool:
    return not isinstance(cell, str) or _DATA_TEXT.fullmatch(cell) is not None


def _build_columns(
    header: Row, body: Sequence[Row], layout: Layout, column_mapping: Mapping[str, str | None]
) -> tuple[Column, ...]:
    headings = [get_cell_text(cell)[:200] for cell in header.cells]
    valid_keys = {
        *map(str.casefold, headings),
        *(format_column_letter(index).lower() for index in range(len(headings))),
    }
    if unknown_keys := sorted(set(column_mapping) - valid_keys):
        raise InvalidError(
            f"The mapping names '{unknown_keys[0][:60]}', which is not a column of the file."
        )

    candidates = _infer_column_fields(header, layout, column_mapping)
    index_by_field: dict[str, int] = {}
    for index, (field, rank) in sorted(candidates.items(), key=lambda item: item[1][1]):
        first_index = index_by_field.setdefault(field, index)
        if first_index != index and candidates[first_index][1] == rank:
            raise InvalidError(
                f"Columns {format_column_letter(first_index)} ('{headings[first_index]}') and "
                f"{format_column_letter(index)} "
                f"('{headings[index]}') say the same thing. Remove one, or leave it out.",
                code="duplicate_column",
                headings=headings,
            )
    fields = {index: field for field, index in index_by_field.items()}
    return tuple(
        Column(index, heading, fields.get(index))
        for index, heading in enumerate(headings)
        if heading
        or index in fields
        or any(index < len(row.cells) and row.cells[index] != "" for row in body)
    )
