"""Standard clauses, named competitors and the discount limit, from the forms to the agreement."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page
from tests.support.pages import get_button, visit_page


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_accepted_clauses_and_named_competitors_reach_the_agreement(harness, new_page, width):
    talent = harness.create_talent()
    editor = visit_page(new_page(width), talent, "/dashboard/mandate")
    editor.get_by_label("Largest discount").fill("10")
    editor.get_by_label("Tag the brand’s account").check()
    editor.get_by_label("Link in bio, up to").fill("14")
    get_button(editor, "Save mandate").click()
    expect(editor.get_by_text("Link in bio: not set → accepted up to 14 days")).to_be_visible()
    expect(editor.get_by_label("Tag the brand’s account")).to_be_checked()
    assert talent.get("/mandate")["max_discount_percent"] == 10
    check_and_capture_page(editor, "mandate-clauses")

    deal = harness.create_deal(talent)
    page = visit_page(new_page(width), deal.brand, f"/z/{talent.handle}")
    form = page.locator("#proposal")
    form.get_by_label("What do you need?").select_option("instagram_reel")
    expect(form.get_by_label("Only against these competitors")).to_be_hidden()
    expect(form.get_by_label("Link in bio", exact=True)).to_be_hidden()
    form.get_by_label("Fee", exact=True).fill("3360")
    form.get_by_label("The brand’s category").select_option("footwear")
    form.get_by_label("Paid usage", exact=True).select_option("0")
    form.get_by_label("Exclusivity", exact=True).select_option("30")
    form.get_by_label("Only against these competitors").fill("Nike\nAdidas")
    form.get_by_label("Starts on").fill("2027-03-01")
    form.get_by_label("Due on").fill("2027-03-31")
    form.get_by_label("More terms").check()
    form.get_by_label("Tagging the brand").select_option("yes")
    form.get_by_label("Link in bio", exact=True).select_option("14")
    check_and_capture_page(page, "proposal-clauses")
    get_button(page, "Send proposal").click()

    expect(page.locator('[data-term="exclusivity_competitors"]').first).to_contain_text(
        "Adidas; Nike"
    )
    check_and_capture_page(page, "offer-clauses")
    agreement = deal.brand.get(f"/offers/{deal.visitor.find_offer()['id']}/agreement")["text"]
    for sentence in (
        "will not promote a competing brand. Only the following count",
        "• Adidas\n• Nike",
        "will tag the Brand’s account",
        "link in their profile for 14 days",
    ):
        assert sentence in agreement
