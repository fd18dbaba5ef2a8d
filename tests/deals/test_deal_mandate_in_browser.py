import pytest
from playwright.sync_api import expect

from tests.deals.test_deal_mandate import LIMITS, build_package, get_mandate_path
from tests.support.browser import DESKTOP_WIDTH, MARKUP, PHONE_WIDTH, check_and_capture_page
from tests.support.pages import fill_proposal_form, get_button, get_conversation_path, visit_page

pytestmark = pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])


def test_a_package_that_changes_during_typing_is_shown_before_saving(harness, new_page, width):
    deal = harness.create_deal(brand=harness.create_brand(MARKUP))
    deal.visitor.propose(build_package(paid_usage_days=90, fee=700_000))
    page = new_page(width, allow=[409])
    visit_page(page, deal.talent, f"{get_conversation_path(deal)}#offer")
    form = page.locator("#deal-mandate")
    form.locator("summary").click()
    expect(form).to_contain_text("ask for this package is $9,800, and your floor is $7,000")
    form.get_by_label("Ask", exact=True).fill("16,000")
    form.get_by_label("Settle from").fill("14,500")
    form.get_by_label("Also send the ask").check()

    deal.visitor.propose(build_package())
    expect(page.locator("#offer .amount")).to_contain_text("$11,000")
    get_button(page, "Save deal mandate").click()

    expect(form.locator("[data-refusal]")).to_contain_text("180 days")
    expect(form.get_by_label("Settle from")).to_have_value("14,500")
    deal.talent.get(get_mandate_path(deal), 404)
    form.scroll_into_view_if_needed()
    check_and_capture_page(page, "deal-mandate-stale")

    get_button(page, "Save deal mandate").click()
    expect(form.locator("summary")).to_contain_text("Asking $16,000, settling from $14,500")
    assert deal.talent.get(get_mandate_path(deal)).items() >= LIMITS.items()
    assert deal.brand.list_decisions()[0]["terms"]["fee"] == LIMITS["ask"]
    check_and_capture_page(page, "deal-mandate-saved")

    form.locator("summary").click()
    form.get_by_role("button", name="Remove").click()
    expect(form.locator("summary")).to_contain_text("Set an ask and a floor")
    deal.talent.get(get_mandate_path(deal), 404)


def test_a_brand_gives_a_budget_in_the_proposal_form(harness, new_page, width):
    talent, page = harness.create_talent(), new_page(width, allow=[422])
    page.goto(f"{harness.url}/z/{talent.handle}")
    fill_proposal_form(page, "2,000")
    page.get_by_text("Have a budget, or a final offer?").click()
    page.get_by_label("Budget", exact=True).fill("9,000")
    get_button(page, "Send proposal").click()
    expect(page.locator("#proposal [data-refusal]")).to_contain_text("a fee or a budget, not both")
    check_and_capture_page(page, "proposal-budget")

    page.get_by_label("Fee", exact=True).fill("")
    get_button(page, "Send proposal").click()

    expect(page.locator("#chat")).to_contain_text("$2,800")
    expect(page.locator("#chat")).to_contain_text("3 Instagram Reels")
