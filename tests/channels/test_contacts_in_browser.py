"""Handing a deal over on the room page, in Chromium."""

import pytest
from playwright.sync_api import expect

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
def test_the_contact_hands_over_with_one_button(harness, new_page, width):
    deal = harness.create_deal(brand=harness.create_brand(email="dana@nimbus.example.com"))
    harness.add_member(deal.brand, MARKUP, "sam@nimbus.example.com")
    deal.visitor.propose(build_terms())
    page = PageClient(deal.brand).authenticate_browser(new_page(width))
    page.goto(f"{harness.url}/dashboard/conversations/{deal.id}#offer")
    summary = page.locator("#participants summary")
    summary.click()

    click_button(page, "Make contact")
    expect(summary).to_contain_text(f"{MARKUP} is the contact")
    summary.click()
    page.fill("#participant-email", "lou@pr.example.com")
    page.locator("#participants form:has(#participant-email) [value=signer]").click()

    expect(summary).to_contain_text("lou signs")
    summary.click()
    page.locator("#participants").scroll_into_view_if_needed()
    check_and_capture_page(page, "participants")
