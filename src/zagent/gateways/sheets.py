"""Reads CSV and workbook files into rows, and writes rows as CSV."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice

from zagent.domain.core.errors import InvalidError, TooLargeError
from zagent.domain.imports.tables import Cell, Row
from zagent.gateways.encodings import ENCODING_LABELS, detect_codec, find_codec, format_encoding
from zagent.gateways.sandbox import ParserLimitError, run_parser
lazy from zagent.gateways.workbook_process import read_hidden_sheet_names, read_workbook

MAX_FILE_BYTES = 20 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_ROWS = 100_000
MAX_COLUMNS = 500
_MAX_LINES = 2**20  # Spreadsheet programs may export all their empty rows.
_TIMEOUT_SECONDS = 30
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP and OLE.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def resolve_encoding(data: bytes, label: str | None = None) -> str | None:
    """Return the codec that `label` names, or else the detected one. A workbook has none."""
    if data.startswith(_WORKBOOK_SIGNATURES):
        return None
    if not label:
        return run_parser(detect_codec, data)
    if codec := label.lower() if label.lower() in ENCODING_LABELS else find_codec(label):
        return codec
    raise InvalidError(
        f"'{label[:40]}' is not an encoding. Use one such as utf-8 or windows-1250.",
        code="bad_encoding",
    )


def read_sheet(filename: str, data: bytes, codec: str | None = None) -> list[Row]:
    """Return the numbered, non-empty rows of a CSV, TSV, xlsx, xls or ods file.

    The content determines the format; `filename` is only for error messages. Every visible sheet of
    a workbook is read. Text is decoded with `codec`, which is detected by default. It blocks, so
    call it in a thread.
    """
    if len(data) > MAX_FILE_BYTES:
        raise TooLargeError(
            f"{filename} is over {MAX_FILE_BYTES >> 20} MB. Split it into smaller files."
        )
    try:
        return run_parser(_parse_rows, filename, data, codec, timeout_seconds=_TIMEOUT_SECONDS)
    except ParserLimitError as error:
        raise _build_too_large_error(filename) from error


def list_hidden_sheet_notes(data: bytes) -> tuple[str, ...]:
    """Return a note naming the sheets that `read_sheet`, which has accepted `data`, skipped."""
    names = run_parser(_list_hidden_sheets, data) if data.startswith(_WORKBOOK_SIGNATURES) else []
    if not names:
        return ()
    return (f"Hidden sheets are not imported: {', '.join(names)[:300]}. Unhide one to import it.",)


def _list_hidden_sheets(data: bytes) -> list[str]:
    # A wrapper, so that only the sandbox imports the workbook library.
    return read_hidden_sheet_names(data)


def _build_too_large_error(filename: str) -> TooLargeError:
    return TooLargeError(
        f"{filename} is too large to read, or has a stray cell far from the table. "
        "Copy the table into a new file."
    )


def _parse_rows(filename: str, data: bytes, codec: str | None) -> list[Row]:
    row_iterator = (
        _iter_workbook_rows(filename, data)
        if data.startswith(_WORKBOOK_SIGNATURES)
        else _iter_csv_rows(filename, data, codec or detect_codec(data))
    )
    rows = list(islice(row_iterator, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise TooLargeError(f"{filename} has over {MAX_ROWS:,} rows. Split it into smaller files.")
    if not rows:
        raise InvalidError(f"{filename} is empty.")
    return rows


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return UTF-8 CSV with the BOM that Excel needs, escaping text that would run as a formula."""
    buffer = io.StringIO()
    # Quoted text stays one cell in a spreadsheet that splits on semicolons.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for row in (header, *rows):
        writer.writerow(_escape_formula(cell) for cell in row)
    return buffer.getvalue().encode("utf-8-sig", errors="replace")


def _escape_formula(cell: object) -> object:
    if cell is None or isinstance(cell, int | float | Decimal):
        return cell
    text = str(cell).replace("\x00", "")
    is_formula = text.lstrip().startswith(_FORMULA_PREFIXES) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text


def _iter_csv_rows(filename: str, data: bytes, codec: str) -> Iterator[Row]:
    text = data.decode(codec, "replace").removeprefix("\ufeff").rstrip("\x1a")
    if "\x00" in text or re.match(r"%PDF|\s*<[!?a-zA-Z]", text):
        raise InvalidError(
            f"{filename} holds binary data or markup, so it is not a spreadsheet that can be read. "
            "Save it as .xlsx or as CSV in UTF-8."
        )
    try:
        data.decode(codec)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise InvalidError(
            f"{filename}, line {line_number}: the text is not valid {format_encoding(codec)}. "
            "Choose another encoding, or save the file as CSV in UTF-8.",
            code="bad_encoding",
        ) from None
    if separator_match := re.match(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\r|\n)', text, re.IGNORECASE):
        separator, text = separator_match[1], text[separator_match.end() :]
    else:
        separator = max(",;\t|", key=lambda candidate: _score_separator(text[:65_536], candidate))
    row_number = 0
    try:
        for row_number, cells in enumerate(_parse_csv_records(text, separator), 1):
            if row_number > _MAX_LINES:
                raise TooLargeError(
                    f"{filename} has over {_MAX_LINES:,} lines. Remove the empty ones."
                )
            if row := _build_row(filename, row_number, [cell.strip() for cell in cells], ""):
                yield row
    except csv.Error as error:
        raise InvalidError(
            f"{filename}, row {row_number + 1}: a quotation mark is misplaced or never closed, or "
            'a cell is far too long. Inside a quoted cell, write " as "".'
        ) from error


def _parse_csv_records(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)


def _score_separator(sample: str, separator: str) -> int:
    """Score how consistently `separator` splits `sample` into rows of one width.

    csv.Sniffer is not used because title rows and decimal commas mislead it.
    """
    width_counts = Counter[int]()
    # A quoting error ends the count early, which lowers this separator's score.
    with suppress(csv.Error):
        for cells in islice(filter(any, _parse_csv_records(sample, separator)), 200):
            width_counts[len(cells)] += len(cells) > 1
    return max((width * count**2 for width, count in width_counts.items()), default=0)


def _iter_workbook_rows(filename: str, data: bytes) -> Iterator[Row]:
    # The reader reports a malformed archive.
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise _build_too_large_error(filename)
    for sheet, records in read_workbook(filename, data).items():
        for row_number, cells in enumerate(records, 1):
            if row := _build_row(filename, row_number, cells, sheet):
                yield row


def _build_row(filename: str, row_number: int, cells: Sequence[Cell], sheet: str) -> Row | None:
    if any(cell != "" for cell in cells[MAX_COLUMNS:]):
        raise TooLargeError(f"{filename}, row {row_number}: there are over {MAX_COLUMNS} columns.")
    if cells.count("") == len(cells):
        return None
    return Row(row_number, tuple(cells[:MAX_COLUMNS]), sheet)
