"""Finds the currency or percent sign that a workbook's number formats add to its cells.

Calamine returns only the values. Call `read_cell_units` only in the sandbox.
"""

import io
import locale
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from xml.etree import ElementTree
from xml.parsers import expat

from babel.numbers import get_territory_currencies
lazy import xlrd

from zagent.domain.core.currency_symbols import lookup_currency_codes


class NumberFormatError(Exception):
    """The workbook's number formats are malformed, so its amounts cannot be trusted."""


@dataclass(frozen=True, slots=True)
class CellUnit:
    """`symbol` is `%` or a currency. The displayed number is the stored one times `factor`."""

    symbol: str
    factor: int = 1


type UnitsBySheet = dict[str, dict[tuple[int, int], CellUnit]]
"""Each sheet's units, by zero-based row and column."""

_PERCENT = CellUnit("%", 100)
_BUILT_IN_XLSX_FORMATS = {"9": "0%", "10": "0.00%"}
_FORMAT_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^]-]*)(?:-(?P<locale>[^]]*))?\]'
    r"|\[[^]]*\]|[_*].|General|[#0?,@]|(?P<plain>.)"
)


def read_cell_units(data: bytes) -> UnitsBySheet:
    """Return the units of an xlsx, xls or ods workbook. Other formats have none."""
    try:
        if not data.startswith(b"PK"):
            return _read_xls_units(data)
        archive = zipfile.ZipFile(io.BytesIO(data))
        if "content.xml" in archive.namelist():
            return _read_ods_units(archive)
        return _read_xlsx_units(archive) if "xl/workbook.xml" in archive.namelist() else {}
    except MemoryError:
        raise
    except Exception as error:  # These readers raise many types for a malformed file.
        raise NumberFormatError from error


@lru_cache(maxsize=256)
def parse_format_unit(format_code: str) -> CellUnit | None:
    """Return the unit that an Excel format, such as `[$£-809]#,##0`, gives a positive number."""
    literal = ""
    for token in _FORMAT_TOKEN.finditer(format_code[:255]):
        if token["plain"] == ";":
            break
        if token["plain"] == "%":
            return _PERCENT
        if token["currency"]:
            return CellUnit(_resolve_locale_symbol(token["currency"], token["locale"] or ""))
        literal += token["quoted"] or token["escaped"] or token["plain"] or " "
    for word in (word.strip("().+-") for word in literal.split()):
        # In `0,"K"`, K abbreviates thousands and is not the kyat's symbol.
        if word == "%" or (word.casefold() != "k" and lookup_currency_codes(word)):
            return CellUnit(word)
    return None


def _resolve_locale_symbol(symbol: str, locale_id: str) -> str:
    """Return the code of an ambiguous `symbol` if its locale, an LCID or a tag, determines it."""
    codes = lookup_currency_codes(symbol)
    if re.fullmatch(r"[0-9A-Fa-f]+", locale_id):
        locale_id = locale.windows_locale.get(int(locale_id, 16) & 0xFFFF, "")
    territory = re.split("[_-]", locale_id)[-1]
    matching_codes = codes.intersection(get_territory_currencies(territory))
    return min(matching_codes) if len(codes) > 1 and len(matching_codes) == 1 else symbol


def _read_xls_units(data: bytes) -> UnitsBySheet:
    book = xlrd.open_workbook(
        file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    style_units = [
        parse_format_unit(book.format_map[style.format_key].format_str or "")
        for style in book.xf_list
    ]
    return {
        sheet.name: {
            (row, column): unit
            for row in range(sheet.nrows)
            for column in range(sheet.row_len(row))
            if (unit := style_units[sheet.cell_xf_index(row, column)])
        }
        for sheet in book.sheets()
    }


def _read_xlsx_units(archive: zipfile.ZipFile) -> UnitsBySheet:
    paths = {
        relationship.get("Id"): posixpath.join("/xl", relationship.get("Target", "")).lstrip("/")
        for relationship in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    format_codes = _BUILT_IN_XLSX_FORMATS | {
        number_format.attrib["numFmtId"]: number_format.attrib["formatCode"]
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    style_units = {
        str(index): unit
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (unit := parse_format_unit(format_codes.get(style.get("numFmtId", ""), "")))
    }
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    return {
        sheet.attrib["name"]: _read_xlsx_sheet_units(archive, paths[value], style_units)
        for sheet in workbook.iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if style_units and attribute.endswith("}id") and paths.get(value) in archive.namelist()
    }


def _read_xlsx_sheet_units(
    archive: zipfile.ZipFile, path: str, style_units: dict[str, CellUnit]
) -> dict[tuple[int, int], CellUnit]:
    units = {}
    row = column = -1
    unit = None

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, unit
        match name.rpartition(":")[2]:
            case "c":
                letters = attributes.get("r", "").rstrip("0123456789")
                column = _parse_column_letters(letters) if letters else column + 1
                unit = style_units.get(attributes.get("s", "0"))
            case "v" if unit:
                units[row, column] = unit
            case "row":
                row, column = int(attributes.get("r", row + 2)) - 1, -1

    _stream_elements(archive, path, start_element)
    return units


@lru_cache(maxsize=1024)
def _parse_column_letters(letters: str) -> int:
    return sum((int(letter, 36) - 9) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _read_ods_units(archive: zipfile.ZipFile) -> UnitsBySheet:
    units: UnitsBySheet = defaultdict(dict)
    sheet_name, rows, columns = "", range(0), range(0)

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal sheet_name, rows, columns
        match name:
            case "table:table":
                sheet_name, rows = attributes.get("table:name", ""), range(0)
            case "table:table-row":
                row_count = int(attributes.get("table:number-rows-repeated", 1))
                rows, columns = range(rows.stop, rows.stop + row_count), range(0)
            case "table:table-cell" | "table:covered-table-cell":
                column_count = int(attributes.get("table:number-columns-repeated", 1))
                columns = range(columns.stop, columns.stop + column_count)
                is_percent = attributes.get("office:value-type") == "percentage"
                if is_percent or attributes.get("office:currency"):
                    unit = _PERCENT if is_percent else CellUnit(attributes["office:currency"])
                    units[sheet_name] |= {(row, column): unit for row in rows for column in columns}

    _stream_elements(archive, "content.xml", start_element)
    return dict(units)


def _stream_elements(
    archive: zipfile.ZipFile, path: str, start_element: Callable[[str, dict[str, str]], None]
) -> None:
    parser = expat.ParserCreate()
    parser.StartElementHandler = start_element
    with archive.open(path) as part:
        parser.ParseFile(part)
