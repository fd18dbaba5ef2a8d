"""Forms under a reload, Back, a double click, a dropped connection and a second tab."""

import pytest
from playwright.sync_api import expect

from tests.support.booking_driver import BookingDriver
from tests.support.browser import PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.page_client import PageClient

pytest_plugins = ["tests.support.browser"]


@pytest.fixture
def open_page(harness, new_page):
    def open_as(person, path):
        page = new_page(PHONE_WIDTH, allow=["ERR_", 401, 422])
        page.on("dialog", lambda dialog: dialog.accept())
        PageClient(person).authenticate_browser(page).goto(harness.url + path)
        return page

    return open_as


def submit_and_drop_response(page, button_label):
    """Let the server process the submission, fail its response, then go back to the form."""

    def drop_response(route):
        if route.request.method != "POST" or route.request.url.endswith("/try"):
            return route.continue_()
        route.fetch(max_redirects=0)
        return route.abort("connectionreset")

    page.route("**/*", drop_response)
    with page.expect_event("framenavigated"):
        click_button(page, button_label)
    page.wait_for_load_state()
    page.unroute("**/*")
    page.go_back()


def test_a_payment_is_recorded_once_despite_retries(harness, open_page):
    booking = BookingDriver(harness)
    page = open_page(booking.talent, f"{booking.path}/payment")
    amount, ledger_rows = page.get_by_label("Amount received"), page.locator("#ledger li")
    page.get_by_text("Record a part payment").click()
    amount.fill("311")

    submit_and_drop_response(page, "Record payment")
    expect(page.get_by_text("got no confirmation")).to_be_visible()
    expect(amount).to_have_value("311")
    check_and_capture_page(page, "form-restored")
    click_button(page, "Record payment")
    expect(amount).to_have_value("")
    expect(ledger_rows).to_have_count(1)

    page.get_by_text("Record a part payment").click()
    amount.fill("47")
    page.get_by_role("button", name="Record payment").dblclick()
    expect(ledger_rows).to_have_count(2)


def test_back_restores_unsaved_input_but_not_a_submitted_deal(harness, open_page):
    page = open_page(harness.create_talent(), "/deals/new")
    brand, message = page.get_by_label("Brand", exact=True), page.get_by_label("Your message")
    page.locator("[name=kind][value=pitch]").check()
    brand.fill("Fjällbär")
    page.get_by_label("Their email").fill("ines@fjallbar.example")
    message.fill("Shall we talk?")
    page.goto(f"{harness.url}/account")
    page.go_back()
    expect(message).to_have_value("Shall we talk?")
    page.reload()
    expect(page.locator("[name=kind][value=pitch]")).to_be_checked()

    page.locator("[name=kind][value=signed]").check()
    page.locator("[name^=format]").first.select_option("instagram_reel")
    page.get_by_label("Fee", exact=True).fill("2934")
    page.get_by_label("The brand’s category").select_option("fitness")
    page.get_by_label("Due on").fill("2027-04-19")
    page.get_by_label("Paid usage", exact=True).select_option("0")
    page.get_by_label("Exclusivity", exact=True).select_option("0")
    click_button(page, "Record deal")
    page.wait_for_url("**/conversations/**")
    page.go_back()
    page.evaluate("new Promise((resolve) => setTimeout(resolve, 100))")

    expect(brand).to_have_value("")


def test_a_stale_tab_does_not_overwrite_newer_settings(harness, open_page):
    talent = harness.create_talent()
    page = open_page(talent, "/account/legal-details")
    other_tab = open_page(talent, "/account/legal-details")
    other_tab.get_by_label("Tax ID").fill("SE556677")
    other_tab.get_by_label("Legal name").fill("Vale AB")
    click_button(other_tab, "Save")
    expect(other_tab.locator("[data-flash]")).to_be_visible()
    page.get_by_label("Legal name").fill("Vale Studio AB")

    page.context.set_offline(True)
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("no connection")
    page.context.set_offline(False)
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Legal name: Vale AB")
    check_and_capture_page(page, "form-stale")
    click_button(page, "Save")

    expect(page.locator("[data-flash]")).to_be_visible()
    expect(page.get_by_label("Legal name")).to_have_value("Vale Studio AB")
    expect(page.get_by_label("Tax ID")).to_have_value("SE556677")
    expect(page.locator("[data-form-notice]")).to_have_count(0)


def test_added_mandate_rows_survive_a_reload_until_reset(harness, open_page):
    page = open_page(harness.create_talent(), "/dashboard/mandate")
    asks = page.locator("#mandate [name^='ask.']")
    row_count = asks.count()
    for ask in ("810", "920"):
        click_button(page, "Add a rate")
        page.locator("#mandate [name^='rate.']").last.select_option("instagram_reel")
        asks.last.fill(ask)
    click_button(page, "Remove this row")

    page.reload()
    expect(asks.first).to_have_value("")
    expect(asks.nth(row_count)).to_have_value("810")
    expect(asks.last).to_have_value("920")
    page.get_by_role("link", name="Reset the form").click()
    expect(asks).to_have_count(row_count)


def test_a_password_reaches_neither_storage_nor_a_page(harness, open_page):
    page = open_page(harness.create_talent(), "/account/channels")
    form = page.locator("form:has([name=password])")
    form.evaluate("form => form.closest('details')?.setAttribute('open', '')")
    form.locator("[name=username]").fill("mara@mail.example")
    form.locator("[name=password]").fill("quince-71")
    storage = page.evaluate("JSON.stringify(sessionStorage)")
    assert "mara@mail.example" in storage
    assert "quince-71" not in storage

    page.context.clear_cookies()
    form.evaluate("form => form.submit()")

    expect(page.get_by_label("Enter the password again")).to_be_visible()
    assert "quince-71" not in page.content()
