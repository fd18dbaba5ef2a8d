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
from tests.support.page_client import PageClient, set_grant

SHEET = f"""Brand,Category,Start,End,Exclusive
{MARKUP},travel,2027-01-11,2027-01-24,yes
Glow,beauty,2027-01-18,2027-02-05,no
Broken,food,2027-02-30,2027-03-01,no
"""


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_talent_uses_every_dashboard_section_and_deletes_the_account(harness, new_page, width):
    talent = harness.create_talent(email="mara@example.com")
    page = PageClient(talent).authenticate_browser(new_page(width, allow=[422]))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else pytest.fail())
    page.goto(f"{harness.url}/dashboard")
    expect(page.get_by_label("Your z-link")).to_have_value(f"{harness.url}/z/mara-vale")
    check_and_capture_page(page, "needs-empty")

    offered_deal, escalated_deal = (
        harness.create_deal(talent, harness.create_brand(name)) for name in (MARKUP, "Skyway")
    )
    offered_deal.visitor.propose(offered_deal.visitor.propose(build_terms(fee=210000))["terms"])
    offered_deal.visitor.approve()
    escalated_deal.visitor.propose(build_terms(fee=300000, category="travel", perpetual_use=True))
    harness.create_guest_deal(talent).visitor.propose(build_terms())
    page.reload()
    check_and_capture_page(page, "needs-busy")
    click_button(page, "Approve and book")
    expect(page.get_by_role("status").first).to_contain_text("Booked")
    click_button(page, "Counter at")
    expect(page.locator("article.card")).to_have_count(0)
    assert escalated_deal.brand.list_decisions()[0]["terms"]["perpetual_use"] is False

    click_navigation_link(page, "Conversations")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    check_and_capture_page(page, "conversations")
    click_navigation_link(page, "Offers")
    check_and_capture_page(page, "offers")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert MARKUP in download.value.path().read_text()

    click_navigation_link(page, "Calendar")
    page.get_by_label("What is it?").select_option("blackout")
    page.get_by_label("First day").fill("2027-01-27")
    page.get_by_label("Last day").fill("2027-01-29")
    click_button(page, "Add to calendar")
    page.get_by_role("link", name="Import").click()
    file = {"name": "<b>deals.csv", "mimeType": "text/csv", "buffer": SHEET.encode()}
    page.get_by_label("Spreadsheet or calendar").set_input_files(file)
    click_button(page, "Preview")
    expect(page.get_by_text("2 to add from <b>deals.csv")).to_be_visible()
    check_and_capture_page(page, "import-preview")
    click_button(page, "Import these")
    expect(page.get_by_role("status").first).to_contain_text("Imported 2 commitments")
    check_and_capture_page(page, "calendar")
    click_button(page, "Remove Beauty deal")
    expect(page.locator("#commitments .row")).to_have_count(2)

    click_navigation_link(page, "Account")
    page.get_by_label("Name for a new token").fill(MARKUP)
    click_button(page, "Create token")
    expect(page.get_by_text("Copy it now")).to_be_visible()
    check_and_capture_page(page, "account")
    page.get_by_role("link", name="Delete my account").click()
    page.get_by_label("to confirm").fill("no")
    click_button(page, "Delete my account for good")
    expect(page.locator(".field-error")).to_be_visible()
    check_and_capture_page(page, "delete-refused")
    page.get_by_label("to confirm").fill("mara-vale")
    click_button(page, "Delete my account for good")
    expect(page.get_by_text("Your account is deleted.")).to_be_visible()


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_brand_and_an_agency_book_a_deal_from_their_queues(harness, new_page, width):
    deal, agency = (
        harness.create_deal(harness.create_talent(MARKUP)),
        harness.create_user("North Talent", "agency"),
    )
    set_grant(agency, deal.talent, can_approve=True)
    deal.brand.post("/campaigns", {"name": "Spring", "currency": "USD", "budget": 100000})
    deal.visitor.propose(build_terms())

    for person, name in ((deal.brand, "brand"), (agency, "agency")):
        page = PageClient(person).authenticate_browser(new_page(width, dark=name == "agency"))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{harness.url}/dashboard")
        expect(page.get_by_text("over its budget")).to_have_count(int(name == "brand"))
        check_and_capture_page(page, f"{name}-queue")
        page.get_by_role("button", name="Approve").press("Enter")
        expect(page.locator("article")).to_have_count(0)
    click_navigation_link(page, "Offers")
    expect(page.locator("[data-offer]")).to_contain_text("Booked")
    check_and_capture_page(page, "agency-offers")
