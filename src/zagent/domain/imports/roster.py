"""Parses an agency's spreadsheet into one entry per talent. Empty cells set no value."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from pydantic import ConfigDict, TypeAdapter, ValidationError

from zagent.domain.accounts.accounts import Email
from zagent.domain.accounts.handles import parse_handle
from zagent.domain.core.amounts import split_amount, to_money
from zagent.domain.core.currency_symbols import lookup_currency_codes, resolve_currency
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import format_money
from zagent.domain.imports.roster_columns import (
    count_priced_hours,
    find_decimal_comma_columns,
    list_column_notes,
    map_remaining_columns,
)
from zagent.domain.imports.roster_fields import (
    LAYOUT,
    PERCENT_FIELDS,
    RosterValues,
    extract_heading_currency_symbols,
    is_amount_field,
    is_mandate_field,
)
from zagent.domain.imports.roster_kits import KIT_FIELDS
from zagent.domain.imports.tables import (
    Cell,
    Column,
    CurrencyCell,
    Rejection,
    Row,
    Table,
    find_table,
    get_cell_text,
    split_cell_items,
)
from zagent.domain.terms.categories import is_known_category, normalize_category

MAX_NAME_CHARS = 120
MAX_BIO_CHARS = 2_000
_EMPTY_LIST_WORDS = ("none", "no", "nothing")
_TOTALS = re.compile(r"(?:grand |sub-?)?totals?:?|sum|average", re.IGNORECASE)
_LOCAL_PART = re.compile(r"[\w%&'+=-]+(?:\.[\w%&'+=-]+)*")
_EMAIL: TypeAdapter[str] = TypeAdapter(Email, config=ConfigDict(defer_build=True))
_SITE = re.compile(r"(https?://)?[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]\S*)?", re.IGNORECASE)
_PERCENT = re.compile(r"\+?(\d{1,4}(?:[.,]\d{1,6})?) ?(%|percent)?")
_EXCLUDED_TAX = re.compile(
    r"\(?(?:\+|\bplus|\bex(?:cl(?:uding)?)?\.?) ?(?:(?P<before>[\d.,]+) ?% ?)?"
    r"(?P<name>VAT|GST|HST|tax)(?: ?(?:at|@)? ?\(?(?P<after>[\d.,]+) ?%)?\)?$",
    re.IGNORECASE,
)
_GROUPED_COUNT = re.compile(r"\d{1,10}|\d{1,3}(?:[,. '’]\d{2,3})*[,. '’]\d{3}")
_FLOAT_COUNT = re.compile(r"\d{1,10}[.,]0+|\d(?:[.,]\d{1,9})?[eE]\+?0?\d")
_ABBREVIATED_COUNT = re.compile(r"(\d{1,3}(?:\.\d{1,3}|,\d{1,2})?) ?([km])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class RosterEntry:
    row: int
    values: RosterValues
    notes: tuple[str, ...] = ()
    """What was not imported from this row, and why."""

    @property
    def name(self) -> str:
        return str(self.values["name"])


@dataclass(frozen=True)
class Roster:
    """A parsed roster.

    `unmapped_labels` and `other_sheets` are not imported, so previews list them.
    """

    entries: tuple[RosterEntry, ...]
    rejected: tuple[Rejection, ...]
    columns: tuple[Column, ...]
    other_sheets: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """How ambiguous headings and amounts were read, and which rows are not entries."""
    encoding: str | None = None
    """The codec of a text file."""

    @property
    def unmapped_labels(self) -> list[str]:
        return [column.label for column in self.columns if column.field is None]


def parse_roster(
    rows: Iterable[Row],
    *,
    mapping: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    currency: str | None = None,
    dots_group_thousands: bool = False,
) -> Roster:
    """Parse `rows`, recording each invalid row as a rejection.

    An error is raised only if the table cannot be found or an option is invalid. The options are
    user choices. `mapping` maps a heading or column letter to a key of `roster_fields.FIELDS`, or
    to None. `currency` is the default for rows without an unambiguous one. `dots_group_thousands`
    parses "1.500" as 1500.
    """
    table = map_remaining_columns(find_table(rows, LAYOUT, mapping, sheet), mapping or ())
    default_currency = resolve_currency([currency], None) if currency else None
    parser = _RowParser(table, default_currency, dots_group_thousands)
    entries, rejections = [], []
    for row in table.rows:
        try:
            entries.append(parser.parse_entry(row))
        except InvalidError as error:
            rejections.append(
                Rejection(row.number, parser.get_name(row)[:MAX_NAME_CHARS], error.detail)
            )
    notes = (
        *table.notes,
        *list_column_notes(table),
        *(
            f"In '{column.label}', {text} is read as {text.replace('.', '')}, because other "
            "amounts have a decimal comma or group thousands with dots."
            for column, text in parser.decimal_comma_columns.items()
        ),
    )
    return Roster(tuple(entries), tuple(rejections), table.columns, table.other_sheets, notes)


class _RowParser:
    def __init__(self, table: Table, currency: str | None, dots_group_thousands: bool) -> None:
        self.table = table
        self.currency = currency
        self.dots_group_thousands = dots_group_thousands
        self.heading_symbols = {
            column.field: extract_heading_currency_symbols(column.header)
            for column in table.columns
            if column.field and (is_amount_field(column.field) or column.field == "podcast_cpm")
        }
        amount_columns = [
            column for column in table.columns if column.field in self.heading_symbols
        ]
        self.decimal_comma_columns = (
            {} if dots_group_thousands else find_decimal_comma_columns(table, amount_columns)
        )
        self.priced_hours = {column.field: count_priced_hours(column) for column in table.columns}
        self.fraction_fields = {field for field in PERCENT_FIELDS if self._has_fractions(field)}
        multi_cell_row_count = sum(not self._has_single_cell(row) for row in table.rows)
        self.rows_have_details = multi_cell_row_count * 2 >= len(table.rows)

    def get_name(self, row: Row) -> str:
        name = get_cell_text(self.table.get_cell(row, "name")) or " ".join(
            get_cell_text(self.table.get_cell(row, part)) for part in ("first_name", "last_name")
        )
        return unicodedata.normalize("NFC", name.strip())

    def parse_entry(self, row: Row) -> RosterEntry:
        cells = self.table.list_filled_cells(row)
        values: RosterValues = {"name": self._validate_name(row)}
        amounts: list[tuple[Column, Decimal]] = []
        currency_text = unicodedata.normalize(
            "NFKC", get_cell_text(self.table.get_cell(row, "currency"))
        )
        currency_code = currency_text.upper()
        currency_hint = (
            currency_code
            if lookup_currency_codes(currency_code) == {currency_code}
            else self.currency
        )
        symbols: list[str] = []
        notes = []
        for column, cell in cells:
            field = column.field or ""
            try:
                if field in self.heading_symbols:
                    major_units, cell_symbols = self._parse_amount(
                        _extract_excluded_tax(cell, values),
                        column,
                        currency_hint,
                    )
                    amounts.append((column, major_units))
                    symbols += [*self.heading_symbols[field], *cell_symbols]
                elif field == "currency":
                    symbols.insert(0, currency_text)
                elif field in PERCENT_FIELDS:
                    percent = _parse_percent(cell, has_fractions=field in self.fraction_fields)
                    _set_percent(values, field, percent)
                elif field in _CELL_PARSERS:
                    values[field] = _CELL_PARSERS[field](cell)
            except InvalidError as error:
                if field not in KIT_FIELDS:
                    raise InvalidError(f"{column.label}: {error.detail}") from error
                notes.append(f"{column.label} is not imported: {error.detail}")

        has_rules = amounts or any(map(is_mandate_field, values))
        if currency := self._resolve_currency(symbols) or (self.currency if has_rules else None):
            values["currency"] = currency
        elif amounts:
            raise InvalidError(
                "The rates have no currency. Add a Currency column, or choose one for the file."
            )
        for column, major_units in amounts:
            try:
                amount = to_money(major_units, currency).amount
            except InvalidError as error:
                raise InvalidError(f"{column.label}: {error.detail}") from error
            if hours := self.priced_hours[column.field]:
                amount = -(-amount // hours)
                values["minimum_hours"] = max(hours, values.get("minimum_hours", 1))
            is_rule = column.field == "podcast_cpm"
            values[column.field or ""] = format_money(amount, currency) if is_rule else amount
        return RosterEntry(row.number, values, tuple(notes))

    def _validate_name(self, row: Row) -> str:
        name = self.get_name(row)
        if not name.strip("-–— "):
            raise InvalidError("The name is empty.")
        if len(name) > MAX_NAME_CHARS:
            raise InvalidError(f"The name is over {MAX_NAME_CHARS} characters long.")
        if _TOTALS.fullmatch(name):
            raise InvalidError("This looks like a row of totals, not a talent.")
        if self.rows_have_details and self._has_single_cell(row):
            raise InvalidError(
                "The row has only one cell, like a heading or a note. "
                "If it is a talent, add their email or handle."
            )
        return name

    def _parse_amount(
        self, cell: Cell, column: Column, currency_hint: str | None
    ) -> tuple[Decimal, list[str]]:
        if isinstance(cell, Decimal):
            return cell, []
        if isinstance(cell, CurrencyCell):
            return cell.number, [cell.symbol]
        if not isinstance(cell, str):
            raise InvalidError(f"the cell holds {cell}, which is not an amount.")
        if self.dots_group_thousands or column in self.decimal_comma_columns:
            cell = re.sub(r"(?<=\d)\.(?=\d{3}(?!\d))", " ", cell)
        heading_symbols = self.heading_symbols[column.field or ""]
        return _split_amount_cached(
            cell,
            self._resolve_currency(heading_symbols)
            if heading_symbols and not currency_hint
            else currency_hint,
        )

    def _resolve_currency(self, symbols: list[str]) -> str | None:
        return _resolve_currency_with_default(tuple(symbols), self.currency) if symbols else None

    def _has_fractions(self, field: str) -> bool:
        """Return whether the column holds fractions, as 0.25 with no percent format for 25%."""
        if not any(column.field == field for column in self.table.columns):
            return False
        cells = (self.table.get_cell(row, field) for row in self.table.rows)
        numbers = [cell for cell in cells if isinstance(cell, Decimal) and cell > 0]
        return bool(numbers) and min(numbers) < 1 and max(numbers) < 5

    @staticmethod
    def _has_single_cell(row: Row) -> bool:
        return len(row.cells) - row.cells.count("") == 1


# Cached, because the rows of a roster repeat the same symbols and amounts.
_split_amount_cached = lru_cache(maxsize=1024)(split_amount)


@lru_cache(maxsize=256)
def _resolve_currency_with_default(
    symbols: tuple[str, ...], default_currency: str | None
) -> str | None:
    matches_default = all(default_currency in lookup_currency_codes(symbol) for symbol in symbols)
    return default_currency if matches_default else resolve_currency(symbols, None)


def _extract_excluded_tax(cell: Cell, values: RosterValues) -> Cell:
    """Return `cell` without a suffix such as `+ VAT` or `plus 10% GST`, which goes in `values`."""
    if not isinstance(cell, str) or cell[-1].isdigit():
        return cell
    text = get_cell_text(cell)
    match = _EXCLUDED_TAX.search(text[:100])
    if not match or match.end() < len(text):
        return cell
    if percent_text := match["before"] or match["after"]:
        _set_percent(values, "tax_percent", _parse_percent(f"{percent_text}%", has_fractions=False))
    else:
        values["excluded_tax"] = match["name"].upper().replace("TAX", "tax")
    return text[: match.start()].strip()


def _set_percent(values: RosterValues, field: str, percent: float) -> None:
    if field == "rush_fee_percent":
        values[field] = f"{percent:g}%"
    elif field == "commission_percent" or field in KIT_FIELDS:
        if percent > 100:
            raise InvalidError(f"{percent:g}% is over 100%.")
        values[field] = round(percent, 4)
    elif values.setdefault(field, percent) != percent:
        raise InvalidError(f"{percent:g}% differs from the {values[field]:g}% in another cell.")


def _parse_percent(cell: Cell, *, has_fractions: bool) -> float:
    if isinstance(cell, Decimal) and has_fractions:
        return float(cell * 100)
    match = _PERCENT.fullmatch(get_cell_text(cell))
    if not match:
        raise InvalidError(f"'{get_cell_text(cell)[:60]}' is not a percentage. Write it like 25%.")
    number = float(match[1].replace(",", "."))
    if not match[2] and 0 < number < (5 if isinstance(cell, Decimal) else 1):
        raise InvalidError(
            f"{number:g} could mean {number:g}% or {number * 100:g}%. "
            f"Write '{number:g} percent' or '{number * 100:g} percent'."
        )
    return number


def _parse_email(cell: Cell) -> str:
    text = get_cell_text(cell).lower().removeprefix("mailto:")
    address = text.rpartition("<")[2].removesuffix(">") if text.count("<") == 1 else text
    local_part, _, domain = address.rpartition("@")
    try:
        # Fully validating each address would dominate the import time, so domains are validated
        # once and cached.
        if (
            local_part.isascii()
            and len(local_part) <= 64
            and len(address) <= 254
            and _LOCAL_PART.fullmatch(local_part)
        ):
            return f"{local_part}@{_validate_email_domain(domain)}"
        return _EMAIL.validate_python(address)
    except ValidationError as error:
        raise InvalidError(f"'{text[:60]}' is not one email address.") from error


@lru_cache(maxsize=1024)
def _validate_email_domain(domain: str) -> str:
    return _EMAIL.validate_python(f"a@{domain}").removeprefix("a@")


def _parse_bio(cell: Cell) -> str:
    bio = "\n".join(unicodedata.normalize("NFC", str(cell)).splitlines())
    if len(bio) > MAX_BIO_CHARS:
        raise InvalidError(f"it is over {MAX_BIO_CHARS:,} characters long. Shorten it.")
    return bio


def _parse_site_url(cell: Cell) -> str:
    text = get_cell_text(cell)
    match = _SITE.fullmatch(text) if len(text) <= 490 else None
    if not match:
        raise InvalidError(f"'{text[:60]}' is not a web address. Write it like example.com.")
    return (match[1] or "https://").lower() + text.removeprefix(match[1] or "")


@lru_cache(maxsize=1024)
def _parse_categories(text: str) -> frozenset[str]:
    if text.casefold() in _EMPTY_LIST_WORDS:
        return frozenset()
    categories = set()
    for item in split_cell_items(re.sub(r"[/&]|\band\b", ",", text)):
        if not is_known_category(category := normalize_category(item)):
            raise InvalidError(
                f"'{item[:60]}' is not a category. Use one such as gambling or alcohol."
            )
        categories.add(category)
    return frozenset(categories)


def _parse_brands(cell: Cell) -> list[str]:
    return (
        []
        if get_cell_text(cell).casefold() in _EMPTY_LIST_WORDS
        else sorted(set(split_cell_items(cell)))
    )


def _parse_day_count(cell: Cell) -> int:
    text = get_cell_text(cell)
    match = re.fullmatch(r"(?:net[ -]?)?(\d{1,4})(?:[.,]0+)? ?(?:days?|d)?", text, re.IGNORECASE)
    if not match:
        raise InvalidError(f"'{text[:60]}' is not a number of days. Write it like 30.")
    return int(match[1])


def _parse_count(cell: Cell) -> int:
    text = get_cell_text(cell.normalize() if isinstance(cell, Decimal) else cell)
    if match := _ABBREVIATED_COUNT.fullmatch(text):
        multiplier = 1000 if match[2] in "kK" else 1_000_000
        return int(Decimal(match[1].replace(",", ".")) * multiplier)
    if not _GROUPED_COUNT.fullmatch(text) and _FLOAT_COUNT.fullmatch(text):
        text = f"{Decimal(text.replace(',', '.')).normalize():f}"
        text = "" if "." in text else text
    if not _GROUPED_COUNT.fullmatch(text) or len(digits := re.sub(r"\D", "", text)) > 10:
        raise InvalidError(
            f"'{get_cell_text(cell)[:60]}' is not a whole number. Write it like 412000 or 412K."
        )
    return int(digits)


def _parse_short_text(cell: Cell, max_length: int = MAX_NAME_CHARS) -> str:
    text = unicodedata.normalize("NFC", get_cell_text(cell))
    if len(text) > max_length:
        raise InvalidError(f"it is over {max_length} characters long. Shorten it.")
    return text


def _parse_channel_account(cell: Cell) -> str:
    if "/" in get_cell_text(cell):
        return _parse_site_url(cell)
    handle = _parse_short_text(cell).lstrip("@ ")
    if not re.fullmatch(r"[\w.-]+", handle):
        raise InvalidError(f"'{handle[:60]}' is not a handle or a web address.")
    return handle


_CELL_PARSERS: dict[str, Callable[[Cell], object]] = {
    **{field: _parse_count for field in KIT_FIELDS if field.endswith("_count")},
    **{field: _parse_channel_account for field in KIT_FIELDS if field.endswith(".account")},
    "minimum_hours": _parse_count,
    "headline": _parse_short_text,
    "manager": _parse_short_text,
    "excluded_tax": _parse_short_text,
    "tax_id": lambda cell: _parse_short_text(cell, 60),
    "email": _parse_email,
    "handle": lambda cell: parse_handle(get_cell_text(cell)),
    "bio": _parse_bio,
    "site": _parse_site_url,
    "banned_categories": lambda cell: sorted(_parse_categories(str(cell))),
    "banned_brands": _parse_brands,
    "max_payment_days": _parse_day_count,
}
