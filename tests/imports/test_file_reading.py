"""Encodings, number formats, decimal marks and header rows."""

from datetime import date
from pathlib import Path

import openpyxl
import pytest

from tests.gateways.test_sheets import serialize_workbook
from tests.imports.test_roster import ASK, parse_roster_csv
from zagent.actions.agencies.importing import ReadingOptions, parse_roster_file
from zagent.actions.commitments.calendar_import import ImportOptions, parse_commitments_file
from zagent.domain.core.errors import InvalidError
from zagent.gateways.number_formats import CellUnit, parse_format_unit

FILES = Path(__file__).parent / "files"
LETTER_MAPPING = {"A": "name", "B": "email"}


def encode_roster(names, codec):
    rows = "".join(f"{name};t{index}@example.com\n" for index, name in enumerate(names))
    return f"Name;Email\n{rows}".encode(codec)


def parse_file(data, **options):
    return parse_roster_file("roster", data, ReadingOptions(**options))


@pytest.mark.parametrize(
    ("codec", "names"),
    [
        ("cp1250", ["Małgorzata Wiśniewska", "Paweł Dąbrowski"]),
        ("cp1252", ["Søren Ågård", "François Müller"]),
        ("cp1252", ["Zoë Peña"]),
        ("cp1252", ["Chloé Dubois £1400", "Jürgen Müller £1300"]),
        ("cp1251", [*["Tom Reed the travel creator"] * 20, "Ольга Смирнова"]),
        ("gb18030", [*["Tom Reed the travel creator"] * 20, "王小明", "陈美玲"]),
        ("cp1251", ["Ольга Смирнова", "Иван Петров"]),
        ("gb18030", ["王小明", "陈美玲"]),
        ("cp932", ["山﨑花子", "さくら"]),
        ("cp949", ["김민준", "이서연"]),
        ("utf-8", ["Ana", "Bo"]),
        ("utf-8", [*["Ana"] * 10_000, "Zoë"]),
    ],
)
def test_the_encoding_is_detected_and_reported(codec, names):
    roster = parse_file(encode_roster(names, codec))

    assert ([entry.name for entry in roster.entries], roster.encoding) == (names, codec)


def test_both_imports_name_the_hidden_sheets_that_they_skip():
    book = openpyxl.Workbook()
    book.active.append(["Name", "Start"])
    book.active.append(["Ana", "2027-03-01"])
    book.create_sheet("Archive").sheet_state = "hidden"
    data = serialize_workbook(book)

    for parsed_file in (
        parse_file(data),
        parse_commitments_file("c", data, ImportOptions(), date.min),
    ):
        assert "Hidden sheets are not imported: Archive." in parsed_file.notes[-1]


def test_a_chosen_encoding_is_used_and_an_unusable_one_is_an_error():
    data = encode_roster(["Zoë Peña"], "mac-roman")

    assert parse_file(data, encoding="macintosh").entries[0].name == "Zoë Peña"
    for label, message in (("utf-8", "line 2: .* not valid"), ("zlib", "not an encoding")):
        with pytest.raises(InvalidError, match=message):
            parse_file(data, encoding=label)


@pytest.mark.parametrize(
    ("format_code", "expected"),
    [
        ('"$"#,##0', CellUnit("$")),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', CellUnit("$")),
        ("[$$-409]#,##0", CellUnit("USD")),
        ("[$$-en-AU]#,##0", CellUnit("AUD")),
        ("[$$-407]#,##0", CellUnit("$")),
        ("#,##0.00\\ [$kr.-406];[Red]-#,##0", CellUnit("DKK")),
        ("#,##0\\ \\z\\ł", CellUnit("zł")),
        ("[$CHF] #,##0", CellUnit("CHF")),
        ("0.0%", CellUnit("%", 100)),
        ('0"%"', CellUnit("%")),
        ("_-* #,##0\\ _€_-", None),
        ('0,"K"', None),
        ('0 "days"', None),
        ("[$-409]0.00E+00", None),
    ],
)
def test_a_number_format_gives_its_unit(format_code, expected):
    assert parse_format_unit(format_code) == expected


def build_formatted_workbook():
    book = openpyxl.Workbook()
    book.active.append([])
    book.active.append(["Name", "Reel ask", "Reel floor", "Deposit"])
    for row, format_code in (
        (["Ines", 2000, 2000, 0.075], "[$£-809]#,##0"),
        (["Olu", 2800.5, 2800.5, 0.5], "[$$-1009]#,##0"),
    ):
        book.active.append(row)
        _, ask, floor, deposit = book.active[book.active.max_row]
        ask.number_format = floor.number_format = format_code
        deposit.number_format = "0%"
    return serialize_workbook(book)


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_cells_keep_the_currency_and_percent_of_their_format(extension):
    path = FILES / f"formats.{extension}"
    data = build_formatted_workbook() if extension == "xlsx" else path.read_bytes()

    entries = parse_file(data, currency="USD").entries

    fields = ("currency", ASK, "deposit_percent")
    assert [tuple(entry.values[field] for field in fields) for entry in entries] == [
        ("GBP", 200_000, 7.5),
        ("CAD", 280_050, 50),
    ]


@pytest.mark.parametrize(
    ("other_rows", "is_settled"),
    [
        ("Bo;1.250,50;", True),
        ("Bo;€ 99,5;", True),
        ("Bo;1.250.000;", True),
        ("Bo;900;1.250,50", True),
        ("Bo;1.250;", False),
        ("Bo;1,250;", False),
        ("Bo;1,25,000;", False),
        ("Bo;900 + 7,7% VAT;", False),
        ("Bo;99.50;1.250,50", False),
        ("Bo;1.250,50;\nCy;1,250.50;", False),
    ],
)
def test_other_amounts_settle_what_a_dot_means(other_rows, is_settled):
    roster = parse_roster_csv(
        f"Name;Reel ask;Story ask\nAna;2.800;\n{other_rows}\n", currency="EUR"
    )

    if is_settled:
        assert roster.entries[0].values[ASK] == 280_000
        assert "2.800 is read as 2800" in roster.notes[0]
    else:
        assert "could mean 2800 or 2.8" in roster.rejected[0].reason


@pytest.mark.parametrize(
    ("top_rows", "expected_notes"),
    [
        (",Email\n", []),
        ("", []),
        (",Contact\n", ["Read as headings, so not imported: row 1 ('Contact')."]),
        ("Spring roster\n", ["Read as headings, so not imported: row 1 ('Spring roster')."]),
        (
            "Updated,2027\n,Email\n",
            ["Above the headings, so not imported: row 1 ('Updated, 2027')."],
        ),
    ],
)
def test_a_mapping_by_letter_never_takes_a_talent_as_the_header(top_rows, expected_notes):
    text = f"{top_rows}Ines,ines@example.com\nOlu,olu@example.com\n"

    roster = parse_roster_csv(text, mapping=LETTER_MAPPING)

    assert [entry.name for entry in roster.entries] == ["Ines", "Olu"]
    assert (list(roster.notes), roster.rejected) == (expected_notes, ())


def test_rows_above_the_header_and_repeated_headers_are_reported():
    roster = parse_roster_csv("Ines,i@example.com\nName,Email\nOlu,o@example.com\nName,Email\n")

    assert roster.notes == (
        "Above the headings, so not imported: row 1 ('Ines, i@example.com').",
        "Repeated headings, so not imported: row 4 ('Name, Email').",
    )
