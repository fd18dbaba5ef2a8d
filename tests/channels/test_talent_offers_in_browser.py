"""Writing, signing and recording a deal, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.harness import MANDATE
from tests.support.mail_driver import BRAND_ADDRESS, extract_link_path
from tests.support.page_client import PageClient

pytest_plugins = ["tests.support.browser"]


def fill_new_deal(page, fee):
    page.fill("[name=brand_name]", "Nimbus")
    page.fill("[name=brand_email]", BRAND_ADDRESS)
    page.select_option("[name='format.0']", "instagram_reel")
    page.fill("[name=fee]", fee)
    page.select_option("[name=category]", "fitness")
    page.select_option("[name=paid_usage_days]", "0")
    page.select_option("[name=exclusivity_days]", "0")
    page.fill("[name=due_on]", "2027-03-31")


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_talent_confirms_an_exception_and_the_brand_signs(mail_driver, new_page, width):
    harness = mail_driver.harness
    page = PageClient(mail_driver.talent).authenticate_browser(new_page(width, allow=("409",)))
    page.goto(f"{harness.url}/deals/new")
    fill_new_deal(page, "1500")
    click_button(page, "Send offer")
    expect(page.locator("[data-confirmation]")).to_contain_text("floor")
    check_and_capture_page(page, "new-deal")
    click_button(page, "Send offer anyway")
    expect(page.locator("[data-offer]")).to_contain_text("Mara Vale approved")
    harness.advance_time(seconds=10)

    brand_page = new_page(width)
    email_text = mail_driver.get_last_email_to(BRAND_ADDRESS).body
    brand_page.goto(harness.url + extract_link_path(email_text, "/sign/"))
    brand_page.fill("[name=name]", "Dana Lee")
    brand_page.locator("#sign summary").click()
    check_and_capture_page(brand_page, "sign")
    click_button(brand_page, "Sign the agreement")

    expect(brand_page.get_by_text("This deal is booked")).to_be_visible()


def test_a_manager_records_a_signed_contract_for_a_chosen_talent(mail_driver, new_page):
    harness = mail_driver.harness
    agency = harness.create_user("North Star", "agency", "sam@agency.example.com")
    agency.post("/roster", {"name": "Kai Reed"})
    page = PageClient(agency).authenticate_browser(new_page(allow=("409",)))
    page.goto(f"{harness.url}/dashboard/offers")
    page.get_by_role("link", name="New deal").click()
    page.select_option("[name=talent]", label="Kai Reed")
    click_button(page, "Continue")
    page.check("[name=kind][value=signed]")
    fill_new_deal(page, "5000")
    click_button(page, "Record deal")
    click_button(page, "Record deal anyway")  # Kai has no mandate.

    contract = {"name": "contract.txt", "mimeType": "text/plain", "buffer": b"Signed by both."}
    page.set_input_files("#signed-file", contract)
    click_button(page, "Save the contract")

    expect(page.get_by_role("link", name="Download the signed contract")).to_be_visible()
    expect(page.locator("[data-recorded]")).to_contain_text("North Star, for Kai Reed")
    check_and_capture_page(page, "recorded-deal")


def test_own_rules_on_the_form_need_no_confirmation_but_a_new_one_does(mail_driver, new_page):
    talent, rules = mail_driver.talent, ["Rush fee: 30%"]
    page = PageClient(talent).authenticate_browser(new_page(PHONE_WIDTH, allow=("409",)))
    talent.put("/mandate", {**MANDATE, "deposit_percent": 40, "other_rules": rules})
    page.goto(f"{mail_driver.harness.url}/deals/new")
    expect(page.locator("[data-standard-terms]")).to_contain_text("40% deposit")
    expect(page.get_by_text("Rush fee: 30%")).to_be_visible()
    fill_new_deal(page, "2800")
    click_button(page, "Send offer")
    expect(page.locator("[data-offer]")).to_contain_text("$1,120 invoiced on booking")

    page.goto(f"{mail_driver.harness.url}/deals/new")
    fill_new_deal(page, "2800")
    talent.put("/mandate", {**MANDATE, "other_rules": [*rules, "No Sundays"]})
    click_button(page, "Send offer")
    expect(page.locator("[data-confirmation]")).to_contain_text("No Sundays")
