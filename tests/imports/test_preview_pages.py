from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.agencies.roster_helpers import create_agency, get_roster_by_handle, import_roster
from tests.agencies.test_in_browser import preview_csv
from tests.commitments.test_calendar import IMPORT, list_commitments
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.page_client import PageClient, select_texts
from zagent.web.uploads import paginate_preview

ROSTER_IMPORT = "/agency/roster/import"


def build_roster_csv(row_count):
    return "Name,Email\n" + "".join(f"T {n:05},t{n}@example.com\n" for n in range(row_count))


def upload_file(page_client, path, csv_text):
    """Return the preview of `csv_text` and its hidden form fields."""
    preview = page_client.fetch_page(
        path, 200, "POST", files={"file": ("r.csv", csv_text.encode())}
    )
    return preview, get_hidden_fields(preview)


def get_hidden_fields(preview):
    inputs = preview.select("form:has([name=content]) > [type=hidden]")
    return {element["name"]: element["value"] for element in inputs}


def test_every_row_is_on_exactly_one_page():
    sections = {"first": range(250), "empty": (), "last": range(250, 601)}
    pages = [paginate_preview(sections, number) for number in range(1, 5)]

    rows = [row for page in pages for section in page.sections.values() for row in section]
    assert rows == list(range(601))
    assert [paginate_preview(sections, number).number for number in (0, 99)] == [1, 4]


def test_a_preview_of_15000_rows_starts_with_the_problems_and_reaches_the_last_row(harness):
    page_client = PageClient(create_agency(harness))
    first_page, form = upload_file(page_client, ROSTER_IMPORT, build_roster_csv(15_000) + "X,bad\n")

    last_page = page_client.post(ROSTER_IMPORT, 200, **form, page="selected", selected_page=76)

    assert "Row 15002" in select_texts(first_page, "#rejected li")[0]
    assert select_texts(last_page, "#created li") == ["T 14999 Email: t14999@example.com"]


def test_paging_restarts_if_the_plan_has_changed(harness):
    agency = create_agency(harness)
    page_client = PageClient(agency)
    _, form = upload_file(page_client, ROSTER_IMPORT, build_roster_csv(300))
    import_roster(agency, "Name,Email\nT 00000,other@example.com\n")

    preview = page_client.post(ROSTER_IMPORT, 409, **form, page=2)

    assert "changed since the preview" in select_texts(preview, ".notice")[0]
    assert "other@example.com → t0@example.com" in select_texts(preview, "#updated li")[0]


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_rows_stay_excluded_across_pages(harness, new_page, width):
    agency = create_agency(harness)
    import_roster(agency, "Name,Email\nT 00205,typo@example.com\n")
    page = PageClient(agency).authenticate_browser(new_page(width))
    page.goto(harness.url + ROSTER_IMPORT)
    preview_csv(page, build_roster_csv(206))
    expect(page.locator("#updated")).to_contain_text("typo@example.com → t205@example.com")
    page.get_by_label("T 00001").uncheck()

    page.get_by_role("button", name="Next").first.click()
    page.get_by_label("T 00204").uncheck()
    check_and_capture_page(page, "import-page-2")
    click_button(page, "Previous")
    expect(page.get_by_label("T 00001")).not_to_be_checked()
    click_button(page, "Import all pages")

    expect(page.get_by_role("status")).to_contain_text("203 added, 1 updated, 2 left out.")
    assert get_roster_by_handle(agency, q="T 00204") == {}


def test_the_calendar_preview_is_paged_and_keeps_exclusions(harness):
    talent = harness.create_talent()
    page_client = PageClient(talent)
    rows = (f"Shoot {n},{date(2030, 1, 1) + timedelta(n)},,busy\n" for n in range(203))
    _, form = upload_file(page_client, IMPORT, "Title,Start,End,Type\n" + "".join(rows))

    last_page = page_client.post(IMPORT, 200, **form, page=2, listed=[2, 3], keep=[3])
    form = get_hidden_fields(last_page)
    page_client.post(IMPORT, **form, step="import", listed=[204], keep=[])

    assert len(select_texts(last_page, "#to-add li")) == 3
    assert form["excluded"] == "2"
    assert list_commitments(talent)[0]["brand"] == "Shoot 1"
