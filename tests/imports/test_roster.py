from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.core.errors import InvalidError
from zagent.domain.imports.roster import parse_roster
from zagent.domain.imports.roster_fields import FIELDS, format_roster_value
from zagent.domain.imports.roster_plan import plan_import
from zagent.domain.imports.tables import Row
from zagent.domain.terms.formats import FORMATS
from zagent.gateways.sheets import read_sheet

ASK, USAGE = "ask:instagram_reel", "paid_usage_percent_per_30_days"


def parse_roster_csv(text, **options):
    return parse_roster(read_sheet("r.csv", text.encode()), **options)


def test_control_characters_are_removed_from_a_name():
    result = parse_roster_csv("Name,Email\n\x1b[31mAna\x1b[0m\tSil\x07va\x9b,ana@example.com\n")

    assert [entry.name for entry in result.entries] == ["Ana Silva"]


def test_banned_categories_are_formatted_as_labels():
    [entry] = parse_roster_csv('Name,Banned\nAna,"weight loss, crypto"\n').entries

    assert format_roster_value(entry.values, "banned_categories") == "crypto, weight loss"


def test_columns_map_by_themselves_and_the_rest_are_reported():
    result = parse_roster_csv(
        "Talent\n\nFirst name;Surname;E-mail;Website;Reel rate (EUR);Min. TikTok;TikTok;"
        "No-go categories;Usage %;Payment terms;\n"
        "Ana;Silva;Ana@Example.com;ana.example;2.800,50;1k;@ana;Casinos & vodka;25;Net 30;note\n"
    )
    assert result.entries[0].row == 4
    assert result.entries[0].values == {
        "name": "Ana Silva",
        "email": "ana@example.com",
        "site": "https://ana.example",
        "currency": "EUR",
        ASK: 280_050,
        "floor:tiktok_video": 100_000,
        "tiktok.account": "ana",
        "banned_categories": ["casino", "spirits"],
        USAGE: 25,
        "max_payment_days": 30,
    }
    assert result.unmapped_labels == ["Column K"]


def test_every_field_maps_by_its_label_and_every_format_by_its_synonyms():
    headings = {label: field for field, label in FIELDS.items()}
    for name, spec in FORMATS.items():
        headings |= {f"{word} floor": f"floor:{name}" for word in spec.synonyms}
    for heading, field in headings.items():
        columns = parse_roster([Row(1, ("Talent", heading))]).columns
        assert columns[1].field == field, heading


def test_a_mapping_by_heading_or_letter_overrides():
    result = parse_roster_csv(
        "Who,Name,X\nAna,Acme,5\n", mapping={"who": "name", "C": ASK}, currency="jpy"
    )
    assert result.entries[0].values == {"name": "Ana", ASK: 5, "currency": "JPY"}
    assert result.unmapped_labels == ["Name"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("Ana,5\n", {}, "No header row"),
        ("Name,Reel ask,Reel rate\n", {}, "same thing"),
        ("Name\n", {"mapping": {"Fee": ASK}}, "not a column"),
        ("Name\n", {"mapping": {"Name": "nom"}}, "not a field"),
    ],
)
def test_a_table_that_is_not_clear_is_refused(text, options, cause):
    with pytest.raises(InvalidError, match=cause):
        parse_roster_csv(text, **options)


def test_of_several_sheets_the_roster_is_found_and_two_rosters_are_asked_about():
    def build_sheet(name):
        return [Row(1, ("Name",), name), Row(2, (f"{name} Ana",), name)]

    assert parse_roster([Row(1, ("Hi",), "Notes"), *build_sheet("New")]).other_sheets == ("Notes",)
    with pytest.raises(InvalidError, match="Old, New"):
        parse_roster(build_sheet("Old") + build_sheet("New"))
    assert (
        parse_roster(build_sheet("Old") + build_sheet("New"), sheet="New").entries[0].name
        == "New Ana"
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Ana,,,2800,", "no currency"),
        ("Ana,,,$2800,", "several currencies"),
        ("Ana,,USD,€2800,", "does not match"),
        ("Ana,,EUR,1.500,", "Reel ask: '1.500' could mean"),
        ("Ana,,USD,2,800,", "more cells than the header"),
        ("Ana,,USD,#REF!,", "formula"),
        ("Ana,ana@,USD,1,", "email address"),
        ("Ana,ana.@x.co,USD,1,", "email address"),
        ("Ana,ana@x_y.co,USD,1,", "email address"),
        ("Ana,,USD,1,gamblng", "not a category"),
        (",,USD,1,", "name is empty"),
        ("Total,,,99,", "totals"),
        ("Exported on Monday,,,,", "heading or a note"),
    ],
)
def test_a_bad_row_is_rejected_with_its_cause_and_the_rest_are_read(row, cause):
    result = parse_roster_csv(f"Name,Email,Currency,Reel ask,Banned\nBo,,USD,5,\n{row}\n")
    assert [entry.name for entry in result.entries] == ["Bo"]
    [rejection] = result.rejected
    assert rejection.row == 3
    assert cause in rejection.reason


def test_options_resolve_the_currency_and_the_thousands_separator():
    text = "Name,Reel ask\nAna,$1.500\nBo,€20\nCy,30\n"
    entries = parse_roster_csv(text, currency="CAD", dots_group_thousands=True).entries
    rates = [(entry.values[ASK], entry.values["currency"]) for entry in entries]
    assert rates == [(150_000, "CAD"), (2_000, "EUR"), (3_000, "CAD")]


@pytest.mark.parametrize(
    ("cells", "percents"), [(["0.25", "1"], [25, 100]), (["25", "0.5"], [25]), (["1"], [])]
)
def test_a_workbooks_percent_cells_are_interpreted_by_their_column(cells, percents):
    body = [Row(n, (f"T{n}", Decimal(cell))) for n, cell in enumerate(cells, 2)]
    result = parse_roster([Row(1, ("Name", "Paid usage %")), *body])
    assert [entry.values[USAGE] for entry in result.entries] == percents
    assert len(result.rejected) == len(cells) - len(percents)


CELLS = (
    st.sampled_from(["", "", "", "USD", "5", "a@b.co", "25%", "-", "gambling"])
    | st.text(max_size=6)
    | st.decimals(allow_nan=False, allow_infinity=False)
    | st.dates()
    | st.booleans()
)


@given(st.lists(st.sampled_from(list(FIELDS)[3:22]), unique=True, max_size=3), st.data())
def test_every_row_ends_in_exactly_one_list(fields, data):
    body = data.draw(st.lists(st.tuples(*[CELLS] * (len(fields) + 1)), max_size=6))
    rows = [Row(n, cells) for n, cells in enumerate([("Name", *fields), *body], 1)]
    result = parse_roster(rows, currency="USD")
    plan = plan_import(result.entries, [], rejected=result.rejected).to_json()
    assert sorted(i["row"] for items in plan.values() for i in items) == [
        r.number for r in rows[1:]
    ]
