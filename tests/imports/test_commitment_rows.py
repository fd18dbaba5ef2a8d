from contextlib import suppress
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.commitments import describe_commitment
from zagent.domain.core.errors import InvalidError
from zagent.domain.imports.commitment_rows import parse_commitments
from zagent.domain.imports.dates import parse_date
from zagent.gateways.sheets import read_sheet

HEADER = "Brand,Category,Start,End,Exclusive"


def parse_rows(*rows, **options):
    return parse_commitments(read_sheet("c.csv", "\n".join(rows).encode()), **options)


def list_descriptions(result):
    return [describe_commitment(commitment) for _, commitment in result.commitments]


@pytest.mark.parametrize(
    "cell",
    [
        *("2027-03-31", "2027/3/31", "20270331", "31.03.2027", "3/31/27", "31-Mar-27"),
        *("March 31st, 2027", "Wed 31 March 2027", "2027-03-31T00:00:00Z", "3/31/2027 0:00"),
        Decimal(46477),
    ],
)
def test_a_date_is_read_as_people_spell_it(cell):
    assert parse_date(cell) == date(2027, 3, 31)


@pytest.mark.parametrize(
    "cell", ["01/02/2027", "27-03-15", "March 2027", "31 March", "2027-02-30", "1999-01-01", "soon"]
)
def test_an_ambiguous_partial_or_impossible_date_is_refused(cell):
    with pytest.raises(InvalidError, match="Write it like"):
        parse_date(cell)


@given(
    st.dates(date(2000, 1, 1), date(2100, 12, 31)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]),
)
def test_a_printed_date_is_read_back_and_never_as_another(day, date_format):
    assert parse_date(day.strftime(date_format), date_format.startswith("%d")) == day
    with suppress(InvalidError):
        assert parse_date(day.strftime(date_format)) == day


@given(st.lists(st.sampled_from([*"0123 /-.:T", "2027", "May", "99999"])).map("".join) | st.text())
def test_any_text_is_refused_or_gives_a_plausible_date(text):
    with suppress(InvalidError):
        assert 2000 <= parse_date(text).year <= 2100


def test_one_unambiguous_date_determines_the_date_order_for_the_file():
    result = parse_rows(
        HEADER, "Acme,Gym,01/02/2027,03/04/2027,x", "Zed,tea,05/06/2027,25/06/2027,"
    )
    assert list_descriptions(result) == [
        "Fitness exclusivity with Acme from 1 February 2027 to 3 April 2027",
        "Coffee deal with Zed from 5 June 2027 to 25 June 2027",
    ]


def test_a_file_with_mixed_date_orders_needs_the_day_first_option():
    rows = HEADER, "A,gym,01/02/2027,25/06/2027,no", "B,gym,06/25/2027,06/26/2027,no"
    assert "2 January 2027 or 1 February 2027" in parse_rows(*rows).rejected[0].reason
    assert parse_rows(*rows, day_first=False).commitments[0][1].starts_on == date(2027, 1, 2)


@pytest.mark.parametrize(
    ("brand", "category", "exclusive", "kind", "expected_kind"),
    [
        *(
            ("Lisbon", "", "", kind, "blackout")
            for kind in ("Blackout", "black-out dates", "HOLIDAYS", "Vacation", "Annual leave")
        ),
        *(("", "", "no", kind, "blackout") for kind in ("PTO", "Away", "Time off", "Unavailable")),
        ("Holiday", "", "", "", "blackout"),
        ("Family holiday in Spain", "", "", "", "blackout"),
        ("Vacation - Rome", "", "", "personal", "blackout"),
        ("", "Vacation", "", "", "blackout"),
        ("Holiday", "", "", "busy", "busy"),
        ("Away", "travel", "no", "", "deal"),
        ("Rival", "fitness", "no", "Holiday campaign", "deal"),
        ("Rival", "fitness", "yes", "blackout", "deal"),
    ],
)
def test_days_off_are_blackouts(brand, category, exclusive, kind, expected_kind):
    row = f"{brand},{category},2027-05-01,2027-05-09,{exclusive},{kind}"
    [(_, entry)] = parse_rows(f"{HEADER},Type", row).commitments
    assert entry.kind == expected_kind


def test_days_off_stay_blackouts_when_all_deals_are_declared_exclusive():
    result = parse_rows("Brand,Start,Type", "Rome,2027-05-01,holiday", exclusive=True)
    assert [entry.kind for _, entry in result.commitments] == ["blackout"]


def test_a_row_of_dates_is_busy_and_two_categories_are_two_commitments():
    result = parse_rows(HEADER, ",,2027-05-01,,", "A,gym;protein,2027-05-01,2027-05-01,yes")
    assert list_descriptions(result) == [
        "Busy on 1 May 2027",
        "Fitness exclusivity with A on 1 May 2027",
        "Supplements exclusivity with A on 1 May 2027",
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([HEADER, "A,,2027-05-01,2027-05-02,yes"], "needs its category"),
        ([HEADER, "A,gym,2027-05-01,,yes"], "end date is empty"),
        ([HEADER, "A,gym,2027-05-03,2027-05-02,yes"], "before it starts"),
        ([HEADER, "A,gym,2027-05-01,2027-05-02,maybe"], "neither yes nor no"),
        (["Brand,Category,From,To", "A,gym,2027-05-01,2027-05-02"], "exclusive?"),
    ],
)
def test_a_row_that_is_not_clear_is_rejected_with_its_cause(rows, cause):
    [rejection] = parse_rows(*rows).rejected
    assert (rejection.row, rejection.name) == (2, "A")
    assert cause in rejection.reason


@pytest.mark.parametrize(
    "text", ["Jun 05-28", "5-28 June", "June 5 - 28", "2027-03-01 10:00 - 2027-12-31"]
)
def test_a_range_in_one_cell_is_not_parsed_as_a_date(text):
    with pytest.raises(InvalidError, match="not a whole date"):
        parse_date(text)
