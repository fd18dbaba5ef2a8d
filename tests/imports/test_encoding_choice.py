"""The encoding is shown and can be changed on the pages, the API and the command line."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.agencies.roster_helpers import create_agency, get_roster_by_handle
from tests.agencies.test_import import run_import_command  # noqa: F401
from tests.commitments.test_calendar import IMPORT, import_commitments, list_commitments
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.page_client import PageClient

ROSTER = (
    "Name;Email;Currency;Reel;Paid usage;Payment terms;Âge\nZoë Peña;z@example.com;EUR;900;25%;30\n"
)
ROSTER_BYTES = ROSTER.encode("mac-roman")
BUSY_DAY_BYTES = "Café Zoë,2031-03-01,busy\n".encode("mac-roman")


def upload_file(page, label, data):
    page.get_by_label(label).set_input_files(
        {"name": "list.csv", "mimeType": "text/csv", "buffer": data}
    )
    click_button(page, "Preview")


def select_encoding(page, codec):
    page.get_by_label("Text encoding").select_option(codec)
    click_button(page, "Read it again")


def test_the_api_reports_and_accepts_an_encoding(harness):
    roster_result = create_agency(harness).call(
        "POST",
        "/roster/import",
        None,
        200,
        files={"file": ("r.csv", ROSTER_BYTES)},
        data={"options": json.dumps({"encoding": "macintosh"})},
    )
    data = b"Spring\nTitle,Start,Type\n" + BUSY_DAY_BYTES
    calendar_result = import_commitments(harness.create_talent(), data, encoding="macintosh")

    assert roster_result["created"][0]["name"] == "Zoë Peña"
    assert calendar_result["added"][0]["brand"] == "Café Zoë"
    assert roster_result["encoding"] == calendar_result["encoding"] == "mac-roman"
    assert "row 1 ('Spring')" in calendar_result["notes"][0]


def test_the_command_reports_and_accepts_an_encoding(run_import_command):  # noqa: F811
    Path("r.csv").write_bytes(ROSTER_BYTES)

    result = run_import_command("r.csv --agency northlight --json --encoding macintosh")

    assert json.loads(result.stdout)["created"][0]["name"] == "Zoë Peña"
    assert "Western European (Mac)" in result.stderr


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_the_roster_preview_lets_the_encoding_be_changed(harness, new_page, width):
    agency = create_agency(harness)
    page = PageClient(agency).authenticate_browser(new_page(width))
    page.goto(f"{harness.url}/agency/roster/import")

    upload_file(page, "CSV or Excel file", ROSTER_BYTES)
    expect(page.locator("#encoding-notice")).to_be_visible()
    select_encoding(page, "mac-roman")
    expect(page.locator("#created")).to_contain_text(
        "Paid usage per 30 days: 25% · Payment terms: 30 days"
    )
    check_and_capture_page(page, "import-encoding")
    page.get_by_role("button", name="Import", exact=True).click()
    page.wait_for_url("**/agency/roster?*")

    assert [talent["name"] for talent in get_roster_by_handle(agency).values()] == ["Zoë Peña"]


def test_the_calendar_preview_reads_a_file_with_no_header_in_a_chosen_encoding(harness, new_page):
    talent = harness.create_talent()
    page = PageClient(talent).authenticate_browser(new_page(PHONE_WIDTH, allow=[422]))
    page.goto(harness.url + IMPORT)

    upload_file(page, "Spreadsheet or calendar", BUSY_DAY_BYTES)
    for letter, field in {"A": "brand", "B": "starts_on", "C": "kind"}.items():
        page.locator(f'[name="column:{letter}"]').select_option(field)
    select_encoding(page, "mac-roman")
    check_and_capture_page(page, "calendar-import-encoding")
    click_button(page, "Import these")

    assert [commitment["brand"] for commitment in list_commitments(talent)] == ["Café Zoë"]
