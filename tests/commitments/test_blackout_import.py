from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.commitments.test_calendar import (
    CALENDAR,
    ICS,
    IMPORT,
    MARCH,
    import_commitments,
    list_commitments,
    submit_import_form,
)
from tests.gateways.test_calendars import build_calendar
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.harness import MANDATE, build_terms
from tests.support.page_client import PageClient, create_assistant_client
from zagent.gateways.calendars import read_calendar

CSV = b"Title,Start,End,Type\nRome,2027-03-01,2027-04-30,holiday\nShoot,2027-06-01,,busy\n"
VACATION_ICS = ICS.replace(b"Fitness exclusivity", b"Vacation in Rome")


def list_kinds(rows):
    return [row["kind"] for row in rows]


@pytest.mark.parametrize("data", [CSV, VACATION_ICS], ids=["csv", "ics"])
def test_a_post_due_in_an_imported_holiday_is_declined(harness, data):
    deal = harness.create_deal()
    assert import_commitments(deal.talent, data, dry_run=True)["added"][0]["kind"] == "blackout"
    assert deal.talent.get("/mandate")["blackouts"] == []

    import_commitments(deal.talent, data)

    assert deal.visitor.propose(build_terms())["verdict"] == "decline"
    assert "Rome" not in str(deal.visitor.list_message_texts())
    assert import_commitments(deal.talent, data)["added"] == []
    assert deal.talent.get("/mandate")["blackouts"] == [MARCH]


@pytest.mark.parametrize("title", ["Shoot", "Vacation"])
def test_a_later_import_of_a_daily_event_adds_only_the_new_days(harness, title):
    talent = harness.create_talent()
    data = build_calendar(f"SUMMARY:{title}\nDTSTART;VALUE=DATE:20270101\nRRULE:FREQ=DAILY")
    [first_entry] = import_commitments(talent, data)["added"]

    harness.advance_time(days=1)
    assert import_commitments(talent, data)["added"] == []

    harness.advance_time(days=28)
    [second_entry] = import_commitments(talent, data)["added"]
    assert (first_entry["ends_on"], second_entry["starts_on"]) == ("2029-01-31", "2029-02-01")


def test_blackouts_are_rejected_with_the_cause_and_other_rows_are_imported(harness):
    for client, cause in (
        (harness.create_talent(mandate=None), "Set your mandate first"),
        (create_assistant_client(harness.create_talent("Noor")), "assistant's token"),
    ):
        result = import_commitments(client, CSV)

        [rejection] = result["rejected"]
        assert rejection["row"] == 2 and cause in rejection["reason"]
        assert list_kinds(list_commitments(client)) == ["busy"]


def test_blackouts_over_the_limit_are_rejected_with_the_limit(harness):
    talent = harness.create_talent()
    days = [date(2028, 1, 1) + timedelta(days=2 * index) for index in range(201)]
    data = "Start,Type\n" + "".join(f"{day},blackout\n" for day in days)

    result = import_commitments(talent, data.encode())

    [rejection] = result["rejected"]
    assert rejection["row"] == 202 and "at most 200 blackouts" in rejection["reason"]
    assert len(talent.get("/mandate")["blackouts"]) == 200
    page = PageClient(talent).post(CALENDAR, 422, kind="blackout", **MARCH)
    assert "at most 200 blackouts" in page.select_one("[role=alert]").text


def test_a_blackout_that_the_preview_rejected_needs_a_new_preview(harness):
    talent = harness.create_talent(mandate=None)
    page_client = PageClient(talent)
    page = page_client.fetch_page(IMPORT, 200, "POST", files={"file": ("x.csv", CSV)})
    talent.put("/mandate", MANDATE)

    page = submit_import_form(page_client, page, 409, step="import")

    assert talent.get("/mandate")["blackouts"] == list_commitments(talent) == []
    submit_import_form(page_client, page, 303, step="import")
    assert talent.get("/mandate")["blackouts"] == [MARCH]


@pytest.mark.parametrize(
    ("title", "transparency", "expected_kinds"),
    [
        ("Holiday campaign shoot", "OPAQUE", ["busy"]),
        ("Leave for the airport", "OPAQUE", ["busy"]),
        ("Marathon training", "TRANSPARENT", []),
        ("Summer holiday", "TRANSPARENT", []),
        ("Summer holiday", "OPAQUE", ["blackout"]),
    ],
)
def test_an_event_is_classified_by_title_and_transparency(title, transparency, expected_kinds):
    data = ICS.replace(b"Fitness exclusivity", f"{title}\r\nTRANSP:{transparency}".encode())
    assert [
        entry.kind for _, entry in read_calendar("a.ics", data, date(2027, 1, 8)).commitments
    ] == expected_kinds


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_the_preview_explains_blackouts(harness, new_page, width):
    page = new_page(width)
    PageClient(harness.create_talent()).authenticate_browser(page)
    page.goto(harness.url + IMPORT)
    file = {"name": "days.csv", "mimeType": "text/csv", "buffer": CSV}
    page.get_by_label("Spreadsheet or calendar").set_input_files(file)
    click_button(page, "Preview")

    expect(page.get_by_label("Blackout · Rome")).to_be_checked()
    expect(page.locator("#blackout-notice")).to_contain_text("go into your mandate")
    check_and_capture_page(page, "blackout-preview")
    click_button(page, "Import these")
    expect(page.get_by_text("Imported 1 commitment and 1 blackout.")).to_be_visible()
    expect(page.locator("#blackouts")).to_contain_text("1 March 2027 to 30 April 2027")


def test_preview_lists_repeating_and_skipped_events(harness, new_page):
    talent = harness.create_talent()
    start = f"DTSTART;VALUE=DATE:{harness.services.clock.now() + timedelta(days=30):%Y%m%d}"
    data = build_calendar(
        f"SUMMARY:Q&A class\n{start}\nRRULE:FREQ=WEEKLY;COUNT=5",
        f"SUMMARY:Garden sale\n{start}\nTRANSP:TRANSPARENT",
    )
    result = import_commitments(talent, data, dry_run=True)
    assert (result["repeating_rows"], result["rejected"][0]["row"]) == ([1], 2)
    page = new_page(PHONE_WIDTH)
    PageClient(talent).authenticate_browser(page)
    page.goto(harness.url + IMPORT)

    file = {"name": "a.ics", "mimeType": "text/calendar", "buffer": data}
    page.locator("[name=file]").set_input_files(file)
    click_button(page, "Preview")

    expect(page.locator("#repeat-notice")).to_contain_text(result["repeats_until"][:4])
    expect(page.locator("#to-add")).to_contain_text("and 4 more until")
    assert page.locator("#to-add").inner_text().count("Q&A class") == 1
    page.get_by_text("Events that block no day").click()
    expect(page.locator("#skipped")).to_contain_text("marked as free")
    check_and_capture_page(page, "import-repeating")
    click_button(page, "Import these")
    expect(page.get_by_text("Imported 5 commitments.")).to_be_visible()
