"""Chromium tests: typed input survives reloads, and error and sign-in pages are usable."""

from playwright.sync_api import expect

from tests.support.browser import PHONE_WIDTH, assert_accessible, save_screenshot
from tests.support.harness import build_terms
from tests.support.pages import fill_proposal_form, get_button, get_conversation_path, visit_page

expect.set_options(timeout=15_000)


def test_a_z_link_keeps_what_was_typed_until_it_is_sent(harness, new_page):
    page, z_link = new_page(PHONE_WIDTH), f"{harness.url}/z/{harness.create_talent().handle}"
    page.goto(z_link)
    message, fee = page.get_by_role("textbox", name="Message"), page.get_by_label("Fee", exact=True)
    message.fill("Half a thought")
    fill_proposal_form(page, "2,100")
    page.get_by_label("More terms").check()
    page.get_by_label("Territory").fill("Norway")
    page.get_by_label("More terms").uncheck()

    page.reload()

    expect(message).to_have_value("Half a thought")
    expect(fee).to_have_value("2,100")
    expect(page.get_by_label("Territory")).to_be_visible()
    get_button(page, "Send proposal").click()
    expect(page.locator(".own .brief")).to_contain_text("Norway")
    page.goto(z_link)
    expect(message).to_have_value("Half a thought")
    expect(fee).to_have_value("")


def test_a_counter_and_its_draft_survive_a_reload(harness, new_page):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    page = visit_page(new_page(PHONE_WIDTH), deal.talent, f"{get_conversation_path(deal)}#offer")
    fee, note_field = page.get_by_label("Fee", exact=True), page.get_by_label("Anything to add?")
    page.get_by_role("link", name="Counter").click()
    fee.fill("9999")
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Counter").click()
    expect(fee).to_have_value("2800")
    fee.fill("3100")
    page.reload()
    assert_accessible(page)
    get_button(page, "Review counter").click()
    note_field.fill("It is a long hike.")

    page.reload()
    page.locator("[data-kind=draft]").get_by_role("button", name="Send").click()

    expect(page.get_by_text("$3,100. “It is a long hike.”")).to_be_visible()
    expect(page.get_by_text("Draft, not sent").locator("visible=true")).to_have_count(0)


def test_the_error_and_sign_in_pages_are_accessible(harness, new_page):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    page = new_page(PHONE_WIDTH, allow=[409])
    page.goto(f"{harness.url}/sign-in")
    expect(page.get_by_text("printed in the terminal")).to_be_visible()
    assert_accessible(page)
    visit_page(page, deal.talent, "/dashboard")
    deal.visitor.propose(build_terms(due_on="2027-04-30"))

    get_button(page, "Approve").click()

    expect(page.get_by_role("alert")).to_contain_text("30 April")
    assert_accessible(page)
    save_screenshot(page, "refused")


def test_an_upload_shows_its_progress_until_it_is_stored(harness, new_page):
    deal, paused_routes = harness.create_deal(), []
    page = visit_page(new_page(PHONE_WIDTH), deal.brand, get_conversation_path(deal))
    page.route("**/assets", lambda route: paused_routes.append(route))
    file = {"name": "brief.txt", "mimeType": "text/plain", "buffer": b"The brief."}
    with page.expect_request("**/assets"):
        page.get_by_label("Attach a file").set_input_files(file)
    expect(page.get_by_label("Upload progress")).to_be_visible()

    paused_routes[0].continue_()

    expect(page.get_by_label("Upload progress")).to_have_count(0)
    expect(page.locator(".composer .chip")).to_have_text("brief.txt")


def test_dismissing_the_budget_warning_approves_nothing(harness, new_page):
    deal, dialog_messages = harness.create_deal(), []
    deal.brand.post("/campaigns", {"name": "Spring", "budget": 200000, "currency": "USD"})
    deal.visitor.propose(build_terms())
    page = visit_page(new_page(PHONE_WIDTH), deal.brand, f"{get_conversation_path(deal)}#offer")
    page.on("dialog", lambda dialog: (dialog_messages.append(dialog.message), dialog.dismiss()))

    get_button(page, "Approve").click()

    assert dialog_messages == ["Approving this takes “Spring” $800 over its budget of $2,000."]
    expect(page.locator("[data-offer]")).to_contain_text(dialog_messages[0])
    assert deal.visitor.find_offer()["approved_by"] == []
