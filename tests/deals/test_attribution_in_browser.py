"""An agency's refused counter, its attribution and the legal details page, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, MARKUP, PHONE_WIDTH, check_and_capture_page
from tests.support.harness import build_terms
from tests.support.page_client import PageClient, set_grant

pytest_plugins = ["tests.support.browser"]


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_counter_that_needs_the_loosen_grant_keeps_its_form(harness, new_page, width):
    deal, agency = harness.create_deal(), harness.create_user("Northlight", "agency")
    set_grant(agency, deal.talent)
    deal.visitor.propose(build_terms(fee=500000, perpetual_use=True))
    page = PageClient(agency).authenticate_browser(new_page(width, allow=[403]))
    page.goto(f"{harness.url}/dashboard/conversations/{deal.id}")
    page.get_by_role("link", name="Counter…").click()

    page.locator("[name=fee]").fill("6000")
    page.get_by_role("button", name="Send counter").click()

    expect(page.locator("[data-refusal]")).to_contain_text("These terms need an exception")
    expect(page.locator("[name=fee]")).to_have_value("6000")
    check_and_capture_page(page, "counter-not-granted")
    set_grant(agency, deal.talent, can_loosen=True)
    page.get_by_role("button", name="Send counter").click()
    expect(page.locator("[data-log] .message-author")).to_have_text(["Northlight, for Mara Vale"])
    check_and_capture_page(page, "attributed-counter")


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_saved_legal_details_appear_in_the_agreement(harness, new_page, width):
    deal = harness.create_deal()
    page = PageClient(deal.talent).authenticate_browser(new_page(width))
    page.goto(f"{harness.url}/account")
    page.get_by_role("link", name="Legal details").click()

    page.get_by_label("Legal name").fill(MARKUP)
    page.get_by_label("Address").fill("1 Quay\nLeeds")
    page.get_by_label("Tax ID").fill("GB111")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_text("Saved.")).to_be_visible()
    check_and_capture_page(page, "legal-details")
    page.goto(f"{harness.url}/offers/{deal.book()['id']}/agreement")
    expect(page.locator(".document .signers p")).to_contain_text(
        [MARKUP, "1 Quay Leeds Tax ID: GB111"]
    )
    check_and_capture_page(page, "agreement-parties")
