import io
from datetime import date

import openpyxl
import pytest

from tests.support.harness import build_terms
from tests.support.page_client import (
    PageClient,
    create_acting_client,
    create_assistant_client,
    select_texts,
    set_grant,
)
from zagent.gateways.calendars import read_calendar

CALENDAR, IMPORT = "/dashboard/calendar", "/dashboard/calendar/import"
MARCH = {"starts_on": "2027-03-01", "ends_on": "2027-04-30"}
EXCLUSIVITY = {"kind": "deal", "category": "Fitness", "exclusive": True, "brand": "Rival", **MARCH}
HEADER = ["Brand", "Category", "Start", "End", "Exclusive"]
CSV = b"Brand,Category,Start,End,Exclusive\nRival,fitness,2027-03-01,2027-04-30,yes\n"
ICS = (
    b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nBEGIN:VEVENT\r\nSUMMARY:Fitness exclusivity\r\n"
    b"DTSTART;VALUE=DATE:20270301\r\nDTEND;VALUE=DATE:20270501\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
)


def build_workbook():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(HEADER)
    book.active.append(["Rival", "fitness", date(2027, 3, 1), date(2027, 4, 30), True])
    book.save(buffer)
    return buffer.getvalue()


def import_commitments(talent, data, status=200, **params):
    files = {"file": ("deals", data)}
    return talent.call("POST", "/commitments/import", None, status, files=files, params=params)


def list_commitments(talent):
    return talent.get("/commitments")["commitments"]


def submit_import_form(page_client, page, status, **answers):
    form = page.select_one("form:has([name=content])")
    data = {}
    for field in form.select("input[type=hidden], input[checked]"):
        data.setdefault(field["name"], []).append(field["value"])
    return page_client.fetch_page(IMPORT, status, "POST", data={**data, **answers})


def test_the_desk_keeps_an_exclusivity_until_it_is_removed(create_harness, database_url):
    deal = create_harness(database_url=database_url).create_deal()
    new_commitment = deal.talent.post("/commitments", EXCLUSIVITY)
    assert deal.talent.post("/commitments", EXCLUSIVITY)["id"] == new_commitment["id"]
    page_client = PageClient(deal.talent)
    assert page_client.fetch_texts(f"{CALENDAR}?month=2027-02", ".calendar-entry") == []
    assert page_client.fetch_texts(f"{CALENDAR}?month=2027-03", ".calendar-entry") == ["Rival"] * 35

    verdict = deal.visitor.propose(build_terms())
    assert verdict["verdict"] == "decline"
    assert "Rival" not in str(deal.visitor.list_message_texts())

    deal.talent.delete(f"/commitments/{new_commitment['id']}")
    assert deal.visitor.propose(build_terms())["verdict"] == "accept"


def test_removing_takes_the_talent_or_an_agency_that_may_loosen(harness):
    talent, agency = harness.create_talent(), harness.create_user("North", "agency")
    set_grant(agency, talent, can_approve=True)
    path = f"/commitments/{create_assistant_client(talent).post('/commitments', EXCLUSIVITY)['id']}"

    assert create_assistant_client(talent).delete(path, 403)["code"] == "needs_person"
    assert create_acting_client(agency, talent).delete(path, 403)["code"] == "not_granted"
    harness.create_talent("Another").delete(path, 404)
    harness.create_brand().get("/commitments", 403)
    assert len(list_commitments(talent)) == 1

    set_grant(agency, talent, can_loosen=True)
    create_acting_client(agency, talent).delete(path)
    assert list_commitments(talent) == []


def test_a_deal_booked_here_cannot_be_removed_and_a_conflict_with_it_is_reported(harness):
    deal = harness.create_deal()
    offer = deal.book()
    [commitment] = list_commitments(deal.talent)

    assert commitment["offer_id"] == offer["id"]
    deal.talent.delete(f"/commitments/{commitment['id']}", 409)
    assert deal.talent.post("/commitments", EXCLUSIVITY)["clashes"][0]["brand"] == "Nimbus"


def test_a_blackout_from_the_form_goes_into_the_mandate_and_out_again(harness):
    deal = harness.create_deal()
    page_client = PageClient(deal.talent)

    page_client.post(CALENDAR, kind="blackout", **MARCH)
    assert deal.visitor.propose(build_terms())["verdict"] == "decline"
    assert page_client.fetch_texts(CALENDAR, "#blackouts .row-title") == [
        "1 March 2027 to 30 April 2027"
    ]

    page_client.post(f"{CALENDAR}/blackouts/remove", **MARCH)
    assert deal.talent.get("/mandate")["blackouts"] == []


def test_a_refused_entry_names_the_cause_and_comes_back_filled_in(harness):
    talent = harness.create_talent(mandate=None)
    page_client = PageClient(talent)
    entry = {"kind": "exclusivity", "category": "travel", "brand": "Skyway", **MARCH}

    for changes, cause in (
        ({"ends_on": "2027-02-01"}, "before the first day"),
        ({"ends_on": ""}, "Choose the first day and the last"),
        ({"category": ""}, "needs its category"),
        ({"starts_on": "soon"}, "not a whole date"),
        ({"starts_on": "2026-01-01", "ends_on": "2026-02-01"}, "has passed"),
        ({"kind": "blackout"}, "Set your mandate first"),
    ):
        page = page_client.post(CALENDAR, 422, **{**entry, **changes})
        assert cause in page.select_one("[role=alert]").text
        assert page.select_one("[name=brand]")["value"] == "Skyway"
    assert list_commitments(talent) == []


@pytest.mark.parametrize("data", [CSV, ICS, build_workbook()], ids=["csv", "ics", "xlsx"])
def test_an_import_can_be_previewed_and_repeated(harness, data):
    deal = harness.create_deal()

    assert len(import_commitments(deal.talent, data, dry_run=True)["added"]) == 1
    assert list_commitments(deal.talent) == []
    import_commitments(deal.talent, data)
    second_import = import_commitments(deal.talent, data)

    assert (len(second_import["added"]), len(second_import["unchanged"])) == (0, 1)
    assert [
        {name: commitment[name] for name in MARCH} for commitment in list_commitments(deal.talent)
    ] == [MARCH]
    assert deal.visitor.propose(build_terms())["verdict"] == "decline"


def test_the_preview_asks_about_unclear_dates_and_imports_only_what_was_shown_and_ticked(harness):
    talent = harness.create_talent()
    page_client = PageClient(talent)
    rows = [
        "Brand,Category,Start,Bis,Exclusive",
        "A,travel,01/02/2027,03/04/2027,yes",
        "B,beauty,05/06/2027,07/08/2027,no",
        "Old,travel,2026-01-01,2026-02-01,yes",
    ]
    page = page_client.fetch_page(
        IMPORT, 200, "POST", files={"file": ("x.csv", "\n".join(rows).encode())}
    )
    assert "could be 2 January 2027 or 1 February 2027" in select_texts(page, "#rejected .row")[0]

    answers = {"day_first": "yes", "column:Bis": "ends_on"}
    page = submit_import_form(page_client, page, 200, step="import", **answers)
    assert list_commitments(talent) == []
    assert len(page.select("#to-add li")) == 2
    assert "1 already over" in page.text

    submit_import_form(page_client, page, 303, step="import", keep="2", **answers)
    assert [
        (commitment["brand"], commitment["starts_on"]) for commitment in list_commitments(talent)
    ] == [("A", "2027-02-01")]


def test_a_calendar_reads_the_same_whatever_ends_its_lines():
    folded_ics = ICS.replace(b"Fitness exclusivity", b"Fitness \r\n exclusivity")
    expected = read_calendar("a.ics", ICS, date(2027, 1, 8))

    assert len(expected.commitments) == 1
    for data in (folded_ics, *(ICS.replace(b"\r\n", end) for end in (b"\n", b"\r", b"  \r\n"))):
        assert read_calendar("a.ics", data, date(2027, 1, 8)) == expected


def test_the_example_file_imports_whole(harness):
    talent = harness.create_talent()
    example = PageClient(talent).request("GET", f"{IMPORT}/example.csv").content

    assert [commitment["kind"] for commitment in import_commitments(talent, example)["added"]] == [
        "deal",
        "busy",
        "blackout",
    ]


def test_files_that_cannot_be_imported_are_refused_with_the_cause(harness):
    talent = harness.create_talent()
    excess_rows = "".join(f"B{number},travel,2027-03-01,2027-03-02,no\n" for number in range(5000))

    assert "is empty" in import_commitments(talent, b"", 422)["detail"]
    assert "not a spreadsheet" in import_commitments(talent, b"%PDF-1.7", 422)["detail"]
    unknown_columns_csv = b"Marke,Branche,Start,End\nRival,fitness,2027-03-01,2027-04-30\n"
    assert "deals or busy days" in import_commitments(talent, unknown_columns_csv, 422)["detail"]
    assert "not a time zone" in import_commitments(talent, ICS, 422, zone="Mars/Base")["detail"]
    assert "over 5 MB" in import_commitments(talent, CSV + b"\n" * 2**23, 413)["detail"]
    assert "at most 5,000" in import_commitments(talent, CSV + excess_rows.encode(), 413)["detail"]
    assert "Choose a file first" in PageClient(talent).post(IMPORT, 422, content="é").text
    assert list_commitments(talent) == []
