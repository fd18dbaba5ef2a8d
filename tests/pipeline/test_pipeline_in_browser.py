"""The pipeline, totals, calendar feed and brand history in Chromium."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    DESKTOP_WIDTH,
    MARKUP,
    PHONE_WIDTH,
    check_and_capture_page,
    click_button,
    click_navigation_link,
)
from tests.support.harness import build_terms
from tests.support.page_client import PageClient

pytest_plugins = ["tests.support.browser"]


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_manager_reviews_the_pipeline_and_subscribes(create_roster, new_page, width):
    roster = create_roster()
    harness, page = roster.harness, new_page(width)

    def check_page(name):
        for scheme in "dark", "light":
            page.emulate_media(color_scheme=scheme)
            check_and_capture_page(page, f"{name}-{scheme}")

    def click_link(name):
        page.get_by_role("link", name=name).first.click()

    PageClient(roster.mara).authenticate_browser(page).goto(f"{harness.url}/dashboard/offers")
    for name in "Pipeline", "Totals":
        click_link(name)
        check_page(f"{name}-empty")
    click_navigation_link(page, "Calendar")
    click_link("Subscribe")
    check_page("feed-empty")

    roster.book_and_pay_late(roster.mara, 40)
    roster.book(roster.noor, fee=1_250_000, reel_count=4)
    deal = roster.create_deal(roster.noor, roster.brand)
    deal.visitor.propose(build_terms(150_000))
    lost_deal = roster.create_deal(roster.mara, harness.create_brand(MARKUP))
    lost_deal.visitor.propose(build_terms(category="gambling"))
    PageClient(roster.agency).authenticate_browser(page).goto(f"{harness.url}/dashboard/offers")
    click_link("Totals")
    expect(page.locator("[data-currency=USD] .amount")).to_have_text(
        ["$15,300", "$2,800", "$2,800"]
    )
    check_page("totals")
    click_link("Pipeline")
    click_link("Negotiating")
    click_link("Nimbus")
    if width == PHONE_WIDTH:
        click_link("Offer")
    page.locator("[data-brand-history]").scroll_into_view_if_needed()
    check_page("brand-history")
    page.goto(f"{harness.url}/dashboard/offers/pipeline")
    click_link("Lost")
    page.get_by_text("Give a reason").click()
    page.get_by_label("Reason").select_option("fit")
    page.get_by_label("Note").fill(MARKUP)
    with page.expect_navigation():
        click_button(page, "Save")
    page.get_by_text("Change the reason").click()
    check_page("stage")
    click_link("Back")
    expect(page.locator("#reasons")).to_contain_text("Not a good fit")
    check_page("pipeline")
    click_link("Calendar feed")
    click_button(page, "Create a link")
    feed_path = urlsplit(page.locator("#feed-url").input_value()).path
    check_page("feed")
    assert "Noor Aziz" in harness.http.get(feed_path).text
