"""Reads a workbook's visible sheets. Call it only in the sandbox.

The reader allocates a sheet's whole bounding rectangle: a tiny file with one distant cell can need
gigabytes, and a failed allocation aborts the process.
"""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO

import python_calamine as calamine

from zagent.domain.core.errors import InvalidError
from zagent.domain.imports.tables import Cell, CurrencyCell
from zagent.gateways.number_formats import CellUnit, NumberFormatError, read_cell_units

MAX_CELLS = 5_000_000


def _convert_cell(value: object, unit: CellUnit | None) -> Cell:
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, datetime):
        return value.date()
    if isinstance(value, bool | date):
        return value
    if not isinstance(value, int | float):
        return str(value).replace("\x00", "").strip()
    # Digits after the 15th are floating-point error.
    number = Decimal(f"{value * (unit.factor if unit else 1):.15g}")
    if unit is None:
        return number
    if unit.symbol == "%":
        return f"{number:.6f}".rstrip("0").removesuffix(".") + "%"
    return CurrencyCell(number, unit.symbol)


def _read_visible_sheets(data: bytes) -> dict[str, list[list[Cell]]]:
    workbook = calamine.load_workbook(BytesIO(data))
    units_by_sheet = read_cell_units(data)
    sheets, cell_count = {}, 0
    for sheet_metadata in workbook.sheets_metadata:
        is_worksheet = sheet_metadata.typ == calamine.SheetTypeEnum.WorkSheet
        if not is_worksheet or sheet_metadata.visible != calamine.SheetVisibleEnum.Visible:
            continue
        try:
            sheet = workbook.get_sheet_by_name(sheet_metadata.name, load_merged_cells=True)
            merged_ranges = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            sheet = workbook.get_sheet_by_name(sheet_metadata.name, load_merged_cells=False)
            merged_ranges = []
        last_row, last_column = sheet.end or (0, 0)
        cell_count += (last_row + 1) * (last_column + 1)
        if cell_count > MAX_CELLS:
            raise MemoryError
        units = units_by_sheet.get(sheet_metadata.name, {})
        records: Sequence[Sequence[object]] = sheet.to_python(
            skip_empty_area=False, preserve_errors=True
        )
        rows = [
            [_convert_cell(value, units.get((row, column))) for column, value in enumerate(values)]
            for row, values in enumerate(records)
        ]
        # A vertically merged cell's value applies to each of its rows.
        for (top, column), (bottom, right) in merged_ranges:
            if column == right <= last_column:
                for row in rows[top + 1 : bottom + 1]:
                    row[column] = rows[top][column]
        sheets[sheet_metadata.name] = rows
    return sheets


def read_hidden_sheet_names(data: bytes) -> list[str]:
    sheets = calamine.load_workbook(BytesIO(data)).sheets_metadata
    return [sheet.name for sheet in sheets if sheet.visible != calamine.SheetVisibleEnum.Visible]


def read_workbook(filename: str, data: bytes) -> dict[str, list[list[Cell]]]:
    try:
        return _read_visible_sheets(data)
    except calamine.PasswordError:
        reason = "is protected by a password. Save a copy without one."
    except (calamine.CalamineError, OSError, NumberFormatError) as error:
        if "limit exceeded" in str(error):
            raise MemoryError from error
        reason = "is damaged, or is not a spreadsheet. Save it again as .xlsx or CSV."
    raise InvalidError(f"{filename} {reason}")
