import pytest
from playwright.sync_api import expect

from tests.agencies.roster_helpers import (
    create_acting_client,
    create_agency,
    import_roster,
    issue_claim_link,
    sign_in_by_email,
)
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

SHEET = f"""Name,Email,Currency,Price,Reel floor
Mara Vale,mara@example.com,USD,2800,2000
{MARKUP},co@example.com,USD,900,700
Jo Park,jo@example.com,USD,1200,900
Lena Braun,lena@example.com,EUR,1.500,1000
"""


def preview_csv(page, csv_text):
    file = {"name": "roster.csv", "mimeType": "text/csv", "buffer": csv_text.encode()}
    page.get_by_label("CSV or Excel file").set_input_files(file)
    click_button(page, "Preview")


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_an_agency_imports_a_roster_gets_consent_and_acts_for_a_talent(harness, new_page, width):
    agency, _ = create_agency(harness), harness.create_talent("Jo Park", email="jo@example.com")
    page, talent_page = (
        PageClient(agency).authenticate_browser(new_page(width, allow=[409])),
        new_page(width, dark=width == DESKTOP_WIDTH),
    )
    talent_page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{harness.url}/agency/roster")
    check_and_capture_page(page, "roster-empty")

    page.get_by_role("link", name="Import").click()
    check_and_capture_page(page, "import-start")
    preview_csv(page, SHEET)
    page.get_by_label("D · Price").select_option("ask:instagram_reel")
    click_button(page, "Read it again")
    expect(page.locator("#counts")).to_have_text("3 new 1 unreadable")
    check_and_capture_page(page, "import-preview")
    page.get_by_label("Jo Park").uncheck()
    page.get_by_label("1.500 means fifteen hundred").check()
    # The options differ from the previewed ones, so the preview is shown again.
    click_button(page, "Import")
    expect(page.get_by_role("alert")).to_contain_text("changed since the preview")
    click_button(page, "Import")
    expect(page.get_by_role("status")).to_contain_text("3 added, 1 left out.")

    page.get_by_role("link", name="Add a talent").click()
    check_and_capture_page(page, "roster-add")
    page.get_by_label("Their z-link or handle").fill(f"{harness.url}/z/jo-park")
    click_button(page, "Ask for consent")
    expect(page.get_by_text("Jo Park has been asked.")).to_be_visible()
    click_navigation_link(page, "Roster")
    check_and_capture_page(page, "roster")
    page.get_by_role("link", name="Mara Vale").click()
    check_and_capture_page(page, "roster-talent")

    create_acting_client(agency, "mara-vale").put("/payouts", {"payment_details": "IBAN GB00 0000"})
    talent_page.goto(issue_claim_link(harness, "mara@example.com"))
    click_button(talent_page, "Accept and sign in")
    expect(talent_page.get_by_text("This agency set up your account")).to_be_visible()
    check_and_capture_page(talent_page, "consent-asked")
    talent_page.get_by_label("Approve offers").check()
    click_button(talent_page, "Allow")
    expect(talent_page.get_by_text("Acts for you")).to_be_visible()

    deal = harness.create_deal(sign_in_by_email(harness, "mara@example.com"))
    deal.visitor.propose(build_terms())
    deal.visitor.approve()
    click_navigation_link(page, "Queue")
    expect(page.locator(".for-talent")).to_contain_text("For Mara Vale")
    check_and_capture_page(page, "queue")
    click_button(page, "Approve")
    expect(page.locator(".for-talent")).to_have_count(0)
    assert deal.host.find_offer()["stage"] == "BOOKED"

    page.goto(f"{harness.url}/agency/roster/talent/mara-vale")
    click_button(page, "Edit the mandate")
    expect(page.get_by_text("You are acting for Mara Vale")).to_be_visible()
    check_and_capture_page(page, "acting")
    page.get_by_role("link", name="Stop acting").click()
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()
    page.goto(f"{harness.url}/agency/roster/talent/mara-vale")
    click_button(page, "Act for them")
    expect(page.get_by_text("You are acting for Mara Vale")).to_be_visible()

    talent_page.reload()
    expect(talent_page.locator("#acts")).to_contain_text("Northlight, for Mara Vale, approved")
    check_and_capture_page(talent_page, "consent-active")
    click_button(talent_page, "End its access")
    expect(talent_page.get_by_text("No access", exact=True)).to_be_visible()
    page.reload()
    expect(page.get_by_text("You can no longer act for that talent")).to_be_visible()


def test_a_file_without_known_headings_is_mapped_by_hand(harness, new_page):
    agency = create_agency(harness)
    import_roster(agency, "Name,Bio\nAna Silva,Sings\n")
    page = PageClient(agency).authenticate_browser(new_page(PHONE_WIDTH, allow=[422]))
    page.goto(f"{harness.url}/agency/roster/import")
    preview_csv(page, "Wer;Info\nAna Silva;Singt\nJo Park;Läuft\n")
    check_and_capture_page(page, "import-error")

    page.get_by_label("A · Wer").select_option("name")
    page.get_by_label("B · Info").select_option("bio")
    click_button(page, "Read it again")
    click_button(page, "Import")

    expect(page.get_by_role("status")).to_contain_text("1 added, 1 updated.")
