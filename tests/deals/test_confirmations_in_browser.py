import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page
from tests.support.campaigns import SPRING_CAMPAIGN
from tests.support.harness import MANDATE, build_terms
from tests.support.pages import get_button, get_conversation_path, visit_page

parametrize_width = pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])


@parametrize_width
def test_review_counter_shows_the_draft_and_not_the_old_offer(harness, new_page, width):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.visitor.approve()
    page = visit_page(new_page(width), deal.talent, "/dashboard")

    page.get_by_role("link", name="Counter", exact=True).click()
    page.get_by_label("Fee", exact=True).fill("3300")
    page.get_by_label("Settle from").fill("3000")
    check_and_capture_page(page, "counter-settle-from")
    get_button(page, "Review counter").click()

    expect(page.locator("main")).to_contain_text("settle from $3,000")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    check_and_capture_page(page, "counter-review")
    get_button(page, "Send").click()
    page.wait_for_url("**/dashboard")
    assert deal.visitor.find_offer()["counter_terms"]["fee"] == 330000


@parametrize_width
def test_situation_30_the_talent_prices_late_payment(harness, new_page, width):
    deal = harness.create_deal()
    body = {"terms": build_terms(fee=190000, payment_days=60), "client_id": "c", "is_final": True}
    deal.brand.post(f"/rooms/{deal.id}/proposals", body)
    page = visit_page(new_page(width, allow=[409]), deal.talent, "/dashboard")

    expect(page.locator("main .notice p").first).to_contain_text("$1,900 is below your floor")
    expect(get_button(page, "Accept as an exception")).to_be_visible()
    check_and_capture_page(page, "late-payment")
    page.get_by_role("link", name="Price the 60 days").click()
    page.get_by_label("Fee", exact=True).fill("3000")
    deal.talent.put("/mandate", {**MANDATE, "banned_brands": ["Nimbus"]})
    get_button(page, "Send counter").click()

    expect(page.locator("[data-refusal]")).to_contain_text("You have banned Nimbus.")
    check_and_capture_page(page, "counter-stale")
    get_button(page, "Send it anyway").click()
    page.wait_for_url("**/dashboard")
    assert deal.brand.list_decisions()[0]["terms"] == build_terms(fee=300000, payment_days=60)


def test_a_draft_keeps_its_note_when_its_warnings_change(harness, new_page):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.host.counter({"fee": 330000})
    page = visit_page(new_page(), deal.talent, get_conversation_path(deal))
    page.get_by_label("Anything to add?").fill("Happy to talk.")

    deal.talent.put("/mandate", {**MANDATE, "banned_brands": ["Nimbus"]})

    expect(page.locator("[data-kind=draft]")).to_contain_text("You have banned Nimbus.")
    expect(page.get_by_label("Anything to add?")).to_have_value("Happy to talk.")
    check_and_capture_page(page, "draft-new-warning")


def test_choosing_a_campaign_saves_it(harness, new_page):
    deal = harness.create_deal()
    for name in ("Spring", "Summer"):
        deal.brand.post("/campaigns", {**SPRING_CAMPAIGN, "name": name})
    deal.visitor.propose(build_terms())
    page = visit_page(new_page(), deal.brand, get_conversation_path(deal))

    page.get_by_label("Counts against").select_option(label="Summer")

    expect(page.locator("#offer")).to_contain_text("$0 committed of $5,000")
    assert deal.brand.get(f"/rooms/{deal.id}/campaign")["campaign"]["name"] == "Summer"
