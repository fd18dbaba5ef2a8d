import pytest
from playwright.sync_api import expect

from tests.support.booking_driver import BookingDriver
from tests.support.browser import (
    DESKTOP_WIDTH,
    MARKUP,
    PHONE_WIDTH,
    check_and_capture_page,
    click_button,
)
from tests.support.harness import build_terms
from tests.support.page_client import PageClient

pytest_plugins = ["tests.support.browser"]


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_talent_addresses_sends_and_credits_an_invoice(harness, new_page, width):
    schedule = [{"amount": 140000, "trigger": trigger} for trigger in ("booking", "delivery")]
    booking = BookingDriver(harness, build_terms(payment_schedule=schedule, tax_percent=20))
    page = PageClient(booking.talent).authenticate_browser(new_page(width, allow=[422]))
    page.on("dialog", lambda dialog: dialog.accept())

    page.goto(f"{harness.url}/account/invoicing")
    page.get_by_label("Next number").fill("41")
    click_button(page, "Save")
    expect(page.get_by_text("Your next invoice is INV-0041")).to_be_visible()
    tax_form = {"name": "W-9.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1.4"}
    for _ in range(2):  # A repeated upload adds no second attachment.
        page.get_by_label("PDF to attach").set_input_files(tax_form)
        with page.expect_navigation():
            click_button(page, "Add attachment")
    expect(page.get_by_role("button", name="Remove")).to_be_visible()
    check_and_capture_page(page, "invoice-settings")

    page.goto(f"{harness.url}/dashboard")
    page.locator("#invoices").get_by_role("link").click()
    page.get_by_role("link", name="Change the billing details").click()
    page.get_by_label("Company").fill(MARKUP)
    page.get_by_label("PO number").fill("4471")
    with page.expect_navigation():
        click_button(page, "Save")
    check_and_capture_page(page, "invoice-list")
    page.locator("#invoices .row-link").first.click()
    check_and_capture_page(page, "invoice-draft")
    click_button(page, "Send invoice")
    click_button(page, "Stop reminders")
    page.get_by_text("Issue a credit note").click()
    page.get_by_label("Amount before tax").fill("5,000")
    page.get_by_label("Reason").fill("One Story fewer")
    click_button(page, "Issue credit note")
    expect(page.get_by_role("alert")).to_contain_text("at most $1,400")
    page.get_by_label("Amount before tax").fill("100")
    click_button(page, "Issue credit note")

    expect(page.locator("#credit-notes")).to_contain_text("One Story fewer")
    for text in (MARKUP, "4471", "Balance due", "$1,560", "INV-0041"):
        expect(page.locator(".invoice-document")).to_contain_text(text)
    expect(page.get_by_role("button", name="Resume reminders")).to_be_visible()
    check_and_capture_page(page, "invoice-sent")
