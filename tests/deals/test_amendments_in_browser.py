import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, MARKUP, PHONE_WIDTH, check_and_capture_page
from tests.support.harness import build_terms
from tests.support.pages import get_button, get_conversation_path, visit_page


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_brand_extends_a_deal_and_the_talent_later_sends_its_renewal(harness, new_page, width):
    deal = harness.create_deal(brand=harness.create_brand(MARKUP))
    deal.book(build_terms(350_000, paid_usage_days=30, due_on="2027-01-10"))
    brand_page, talent_page = new_page(width, allow=[422]), new_page(width)
    visit_page(brand_page, deal.brand, f"{get_conversation_path(deal)}#offer")
    visit_page(talent_page, deal.talent, "/dashboard")

    brand_page.get_by_role("link", name="Change this deal").click()
    get_button(brand_page, "Propose amendment").click()
    expect(brand_page.locator("[data-refusal]")).to_contain_text("at least one term")
    brand_page.get_by_label("Due on").fill("2027-01-24")
    brand_page.get_by_label("Paid usage", exact=True).select_option("90")
    get_button(brand_page, "Propose amendment").click()
    expect(brand_page.locator("[data-amendment]")).to_contain_text("$4,900")
    check_and_capture_page(brand_page, "amendment-page")
    get_button(brand_page, "Approve amendment").click()
    expect(brand_page.locator("[data-amendment]")).to_contain_text("You have.")
    check_and_capture_page(brand_page, "amendment-offer-tab")

    talent_page.reload()
    check_and_capture_page(talent_page, "amendment-queue")
    get_button(talent_page, "Approve amendment").click()
    expect(brand_page.locator("#offer .amount")).to_contain_text("$4,900")

    brand_page.close()  # Its session expires meanwhile.
    harness.advance_time(days=97)
    visit_page(talent_page, deal.talent, "/dashboard")
    expect(talent_page.locator("[data-kind=draft]")).to_contain_text("90 more days")
    check_and_capture_page(talent_page, "renewal-queue")
    talent_page.locator("[data-kind=draft]").get_by_role("button", name="Send").click()
    expect(talent_page.locator("[data-kind=draft]")).to_have_count(0)
    assert deal.visitor.find_offer()["amendment"]["terms"]["fee"] == 700_000
