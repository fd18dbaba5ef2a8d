import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, assert_accessible, save_screenshot
from tests.support.campaigns import SAVE_CAMPAIGN_CALL, SPRING_CAMPAIGN, add_talents
from tests.support.harness import PaneDriver


def check_and_capture_page(page, name):
    """Save a screenshot called `name` and assert that the page is accessible."""
    save_screenshot(page, name)
    assert_accessible(page)


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_brand_plans_finds_proposes_and_is_warned(harness, new_page, width):
    mara = harness.create_talent()
    add_talents(
        harness, {"Jo <b>Park</b>": "Home cooking, in ten minutes.", "Ade Bello": "Sprinter."}
    )
    page = new_page(width, allow=[422])
    page.goto(harness.create_brand().link)
    page.get_by_role("button", name="Sign in").click()
    page.goto(f"{harness.url}/onboarding")
    page.get_by_label("What you sell").fill("Running shoes.")
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Confirm").click()
    page.get_by_role("link", name="Plan a campaign").click()
    page.get_by_label("Name").fill("Spring launch")
    page.get_by_label("Total budget").fill("2.000")
    page.get_by_role("button", name="Save campaign").click()
    check_and_capture_page(page, "campaign-refused")
    page.get_by_label("Total budget").fill("$2,000")
    page.get_by_role("button", name="Save campaign").click()
    save_screenshot(page, "campaign-empty")

    page.locator("main").get_by_role("link", name="Find talent").click()
    expect(page.get_by_role("heading", name="Jo <b>Park</b>")).to_be_visible()
    check_and_capture_page(page, "talents")
    page.get_by_label("Search talent").fill("mara")
    page.keyboard.press("Enter")
    expect(page.locator("main .card")).to_have_count(1)
    page.get_by_role("button", name="Start a conversation").click()

    if width == PHONE_WIDTH:
        page.get_by_role("link", name="Proposal", exact=True).click()
    choices = {"format.0": "instagram_reel", "category": "fitness"}
    for name, value in {**choices, "paid_usage_days": "0", "exclusivity_days": "0"}.items():
        page.locator(f"[name='{name}']").select_option(value)
    page.get_by_label("Fee", exact=True).fill("2800")
    page.get_by_label("Due on").fill("2027-03-31")
    page.get_by_role("button", name="Send proposal").click()
    if width == PHONE_WIDTH:
        page.get_by_role("link", name="Review offer").click()
    expect(page.locator("[data-offer]")).to_contain_text("$800 over its budget of $2,000")
    check_and_capture_page(page, "offer-warned")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("[data-offer]")).to_contain_text("Nimbus approved")
    room = next(
        candidate for candidate in mara.get("/rooms")["rooms"] if candidate["kind"] == "deal"
    )
    PaneDriver(mara, room["id"], "host").approve()

    page.goto(f"{harness.url}/dashboard/campaigns")
    expect(page.locator("main")).to_contain_text("$2,800 committed of $2,000")
    check_and_capture_page(page, "campaigns")
    page.get_by_role("link", name="Spring launch").click()
    expect(page.locator("main .row")).to_contain_text("Booked")
    check_and_capture_page(page, "campaign")


def test_a_brand_plans_a_campaign_in_a_chat(stub_harness, new_page):
    stub_harness.models.queue_reply(
        "persona", "host", "Saved.", ("note_campaign", SPRING_CAMPAIGN), SAVE_CAMPAIGN_CALL
    )
    page = new_page(dark=True)
    page.goto(stub_harness.create_brand().link)
    page.get_by_role("button", name="Sign in").click()
    page.goto(f"{stub_harness.url}/dashboard/campaigns")
    save_screenshot(page, "campaigns-empty")
    page.get_by_role("link", name="New campaign").click()
    page.get_by_role("link", name="Plan it in a chat").click()

    page.get_by_role("textbox", name="Message").fill("A spring launch, with $5,000.")
    page.get_by_role("button", name="Send").click()

    expect(page.locator("#campaigns")).to_contain_text("$5,000 left")
    check_and_capture_page(page, "campaign-chat")
