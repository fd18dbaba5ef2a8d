import csv
import io
import json
import zipfile
from contextlib import suppress
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.prerequisites import require_public_data
from zagent.domain.core.errors import InvalidError, ProblemError, TooLargeError
from zagent.domain.imports.tables import Row
from zagent.gateways import sheets
from zagent.gateways.sheets import read_sheet, write_csv

TABLE = [("Name", "Ask"), ("Zoë Peña", "2,50 €"), ("Bo", "3,10 €")]


def serialize_workbook(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("separator", "newline", "preamble"),
    [(",", "\n", ""), (";", "\r\n", ""), ("\t", "\r", ""), ("|", "\r\n", "sep=|\r\n")],
)
def test_a_csv_reads_the_same_however_it_was_saved(encoding, separator, newline, preamble):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=newline).writerows(TABLE)
    # Two accented letters are too few to tell Windows-1252 from other code pages.
    codec = encoding if encoding == "cp1252" else None
    rows = read_sheet("r.csv", (preamble + buffer.getvalue()).encode(encoding), codec)
    assert rows == [Row(number, cells) for number, cells in enumerate(TABLE, 1)]


def test_rows_keep_the_numbers_that_a_spreadsheet_shows():
    rows = read_sheet("r.csv", b'Roster, 2027\n\nName;Bio\n;\nAna;"two\nlines"\nBo;x\n')
    assert [row.number for row in rows] == [1, 3, 5, 6]
    assert rows[2].cells == ("Ana", "two\nlines")


def test_csv_spectrum_reads_right():
    data_directory = require_public_data("csv-spectrum")
    files = sorted((data_directory / "csvs").glob("*.csv"))
    assert len(files) == 11
    for file in files:
        header, *rows = read_sheet(file.name, file.read_bytes())
        expected = json.loads((data_directory / "json" / f"{file.stem}.json").read_bytes())
        assert [dict(zip(header.cells, r.cells, strict=True)) for r in rows] == expected, file.name


def test_a_workbook_keeps_types_errors_and_merges_and_leaves_out_hidden_sheets():
    book = openpyxl.Workbook()
    book.active.append([])
    book.active.append(["Ana", 2800 * 1.1, date(2027, 2, 1), True, "#REF!", "EUR"])
    book.active.append(["Bo"])
    book.active.merge_cells("F2:F3")
    book.create_sheet("Old").append(["gone"])
    book["Old"].sheet_state = "hidden"
    book.create_sheet("Empty")
    book.create_sheet("Notes").append(["hello"])
    assert read_sheet("misnamed.csv", serialize_workbook(book)) == [
        Row(2, ("Ana", Decimal(3080), date(2027, 2, 1), True, "#REF!", "EUR"), "Sheet"),
        Row(3, ("Bo", "", "", "", "", "EUR"), "Sheet"),
        Row(1, ("hello",), "Notes"),
    ]


def test_a_tiny_workbook_with_a_far_off_cell_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    with pytest.raises(TooLargeError, match="stray cell"):
        read_sheet("r.xlsx", serialize_workbook(book))


def test_files_past_a_limit_are_refused():
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" ")
        archive.infolist()[0].file_size = sheets.MAX_UNPACKED_BYTES + 1
    for data in (
        zip_buffer.getvalue(),
        b"a\n" * (sheets.MAX_ROWS + 1),
        b"a," * 600,
        b"a" * (sheets.MAX_FILE_BYTES + 1),
    ):
        with pytest.raises(TooLargeError):
            read_sheet("r", data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7", "not a spreadsheet"),
        (b"PK\x03\x04cut short", "damaged"),
        (b'Name,Bio\nAna,"open\nBo,x\n', "row 2: a quotation mark"),
    ],
)
def test_an_unreadable_file_names_its_cause(data, cause):
    with pytest.raises(InvalidError, match=cause):
        read_sheet("r", data)


def test_an_exported_formula_stays_text_and_a_number_stays_a_number():
    data = write_csv(["=a", "b", "c", "d"], [[" =1+1", "@x", "a;=1", Decimal("-2.5")]])
    assert data.decode("utf-8-sig").splitlines() == [
        '"\'=a","b","c","d"',
        '"\' =1+1","\'@x","a;=1",-2.5',
    ]


@example([("x;\n;\n;y",) * 3])
@given(st.lists(st.tuples(*[st.text('ab é,;|"\n\t').map("x{}y".format)] * 3), max_size=5))
def test_what_is_written_is_read_back(table):
    rows = read_sheet("r", write_csv(["a", "b", "c"], table))
    assert [row.cells for row in rows[1:]] == table


@given(st.binary() | st.text('a,;"\r\n sep=').map(str.encode))
def test_any_bytes_are_refused_or_give_rows_with_content(data):
    with suppress(ProblemError):
        assert all(any(row.cells) for row in read_sheet("r", data))
