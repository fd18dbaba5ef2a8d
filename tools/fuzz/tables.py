"""Fuzzes CSV parsing, header detection, and the cells of rosters and commitment tables."""

import re
from contextlib import suppress
from decimal import Decimal

from hypothesis import strategies as st

from tools.fuzz.strategies import join_tokens, repeat_fragment
from zagent.domain.core.errors import InvalidError, TooLargeError
from zagent.domain.imports.commitment_rows import parse_commitments
from zagent.domain.imports.roster import parse_roster
from zagent.domain.imports.roster_fields import FIELDS, LAYOUT, format_roster_value
from zagent.domain.imports.roster_plan import plan_import
from zagent.domain.imports.tables import CurrencyCell, Row, find_table
from zagent.gateways.number_formats import parse_format_unit
from zagent.gateways.sheets import _parse_rows  # Without the sandbox, so that CPU time is measured.

TOKENS = [
    *"0123456789.,;|-+%$€£@/:<>()#&'\"\n\t ٣５²½İſK\x00\u200b",
    *re.findall(
        r"\S+",
        ",000 .500 1e+99 E5 k m USD JPY KWD VAT plus tax percent net days none n/a #REF! Total "
        "a@b.example mailto: https:// example.com gambling fitness yes busy holiday 2027-03-01",
    ),
]
HEADINGS = [
    *(label for field, label in FIELDS.items() if ":" not in field and "." not in field),
    *("Reel", "Reel floor", "Reel ask (€)", "Appearance (half day)", "TikTok", "Followers"),
    *("IG followers", "IG handle", "IG engagement", "Deposit", "Contact", ""),
]
MAPPINGS = [{}, {"A": "name"}, {"A": "name", "B": "email"}, {"B": None}, {"C": "name"}]
texts = join_tokens(TOKENS, 5)
numbers = st.floats(allow_nan=False, allow_infinity=False).map(
    lambda number: Decimal(f"{number:.15g}")
) | st.integers(-1, 5000).map(Decimal)
cells = st.one_of(
    texts.map(str.strip),
    repeat_fragment(join_tokens(TOKENS, 2), 20_000).map(str.strip),
    st.sampled_from(["", "Ana", "2.800", "1.250,50", "25%", "a@b.example"]),
    numbers,
    st.builds(CurrencyCell, numbers, st.sampled_from(["$", "EUR", "JPY", "?"])),
    st.dates() | st.booleans(),
)


def build_rows(records) -> list[Row]:
    return [Row(number, tuple(record)) for number, record in enumerate(records, 1)]


def check_roster_cells(case) -> None:
    """One bad cell rejects only its row, and each row is in exactly one list."""
    columns, currency = case
    headings, values = zip(*columns.items(), strict=True)
    rows = build_rows([("Talent", *headings), ("Ana", *values), ("Bo", *values[::-1])])
    try:
        roster = parse_roster(rows, currency=currency)
    except InvalidError as error:
        assert error.code == "duplicate_column", error
        return
    plan = plan_import(roster.entries, [], rejected=roster.rejected)
    assert sorted(item.row for items in vars(plan).values() for item in items) == [2, 3]
    for change in plan.created:
        assert all(format_roster_value(change.values, field) is not None for field in change.values)


def check_commitment_cells(overrides) -> None:
    values = {"Brand": "Acme", "Category": "fitness", "Start": "2027-03-01", "End": "2027-04-01"}
    values |= {"Exclusive": "yes", "Type": ""} | overrides
    parsed = parse_commitments(build_rows([values, values.values()]))
    assert bool(parsed.commitments) != bool(parsed.rejected)


def check_every_row_is_reported(case) -> None:
    records, mapping = case
    rows = build_rows(records)
    with suppress(InvalidError):
        table = find_table(rows, LAYOUT, mapping)
        noted_numbers = set(map(int, re.findall(r"row (\d+) \(", " ".join(table.notes))))
        unreported = [row for row in rows if row not in table.rows]
        unreported = [row for row in unreported if row.number not in noted_numbers]
        assert len(unreported) <= 1
        assert all(any(LAYOUT.infer_field(str(cell)) for cell in row.cells) for row in unreported)


def check_arbitrary_file(data: bytes) -> None:
    with suppress(InvalidError, TooLargeError):
        parse_roster(_parse_rows("file", data, None), currency="USD")


CASES = {
    check_roster_cells: st.tuples(
        st.dictionaries(st.sampled_from(HEADINGS) | texts, cells, min_size=1, max_size=3),
        st.sampled_from([None, "USD", "JPY"]),
    ),
    check_commitment_cells: st.dictionaries(
        st.sampled_from(["Brand", "Category", "Start", "End", "Exclusive", "Type"]),
        cells,
        max_size=2,
    ),
    check_every_row_is_reported: st.tuples(
        st.lists(
            st.lists(
                st.sampled_from(["", "Name", "Email", "Ana", "Agent", "a@b.example", "12"]),
                min_size=1,
                max_size=3,
            ).filter(any),
            min_size=1,
            max_size=6,
        ),
        st.sampled_from(MAPPINGS),
    ),
    check_arbitrary_file: st.binary()
    | st.builds(
        lambda header, body, codec: (header + body).encode(codec, "replace"),
        st.sampled_from(["Name,Reel ask\n", "sep=;\nName;Email\r", "sep=", ""]),
        join_tokens(TOKENS, 30) | repeat_fragment(texts, 5_000),
        st.sampled_from(["utf-8", "utf-16", "cp1252", "gbk"]),
    ),
    parse_format_unit: join_tokens([*'0#,.;%"\\_*[]$-€ ', "[$", "409", "en-US", "General", "kr"]),
}
