import pytest
from playwright.sync_api import expect

from tests.agencies.billing_helpers import (
    book_instalments,
    get_statement_line,
    list_invoices,
    record_payment,
    represent_talent,
)
from tests.agencies.roster_helpers import create_agency
from tests.support.browser import (
    DESKTOP_WIDTH,
    MARKUP,
    PHONE_WIDTH,
    check_and_capture_page,
    click_button,
    click_navigation_link,
)
from tests.support.page_client import PageClient


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_an_agency_closes_its_month(harness, new_page, width):
    agency, talent = create_agency(harness), harness.create_talent()
    direct_talent = harness.create_talent("Jo Park")
    represent_talent(agency, direct_talent, 15)
    page = PageClient(agency).authenticate_browser(new_page(width, allow=[422]))
    talent_page = PageClient(talent).authenticate_browser(new_page(width))
    page.goto(f"{harness.url}/agency/roster/add")
    request_form = page.locator("form[action$='/request']")
    request_form.get_by_label("Their z-link or handle").fill(talent.handle)
    request_form.get_by_label("Your commission").fill("20")
    request_form.get_by_label("Collect their fees").check()
    click_button(page, "Ask for consent")
    check_and_capture_page(page, "commission-roster")
    talent_page.goto(f"{harness.url}/account/agencies")
    expect(talent_page.locator("main")).to_contain_text("20% of each fee")
    click_button(talent_page, "Allow")
    expect(talent_page.locator("main")).to_contain_text("Acts for you")
    agency.put(f"/roster/{talent.handle}/commission", {"commission_percent": 25})
    talent_page.reload()
    check_and_capture_page(talent_page, "commission-consent")
    click_button(talent_page, "Keep the current terms")
    for person, brand_name in (talent, MARKUP), (direct_talent, "Nimbus"):
        deal = harness.create_deal(person, harness.create_brand(brand_name))
        offer = book_instalments(deal, 300_000, tax_percent=10)
        record_payment(agency, *list_invoices(agency, offer), 110_000)
        harness.advance_time(days=9)

    click_navigation_link(page, "Money")
    expect(page.locator("#receivables tbody tr").first).to_contain_text("11 days")
    expect(page.locator("[data-stat=overdue-USD]")).to_contain_text("$4,400")
    check_and_capture_page(page, "money-receivables")
    page.get_by_role("link", name="Statements").click()
    expect(page.locator("[data-stat=commission-USD]")).to_contain_text("$350")
    check_and_capture_page(page, "money-statements")
    page.get_by_role("link", name="Mara Vale").click()
    page.get_by_label("Amount").fill("901")
    click_button(page, "Record payout")
    expect(page.get_by_role("alert")).to_contain_text("$901 is more than the $900")
    page.get_by_label("Amount").fill("500")
    click_button(page, "Record payout")
    expect(page.locator("main")).to_contain_text("Northlight holds $400 for Mara Vale")
    check_and_capture_page(page, "money-statement")
    page.goto(f"{harness.url}/money/statements/jo-park")
    click_button(page, "Record commission as settled")
    expect(page.locator("#transfers")).to_contain_text("$150")
    assert get_statement_line(direct_talent)["closing_balance"] == 0
    page.goto(f"{harness.url}/money/export")
    page.get_by_label("Dates").select_option("dmy")
    check_and_capture_page(page, "money-export")
    with page.expect_download() as download:
        click_button(page, "Download")
    assert download.value.suggested_filename == "xero-invoices.csv"

    click_navigation_link(talent_page, "Money")
    talent_page.get_by_role("link", name="Statements").click()
    expect(talent_page.locator("main")).to_contain_text("Northlight holds $400 for Mara Vale")
    expect(talent_page.get_by_role("button", name="Reverse")).to_have_count(0)
