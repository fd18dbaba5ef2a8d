import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, assert_accessible, save_screenshot
from tests.support.harness import build_terms


def check_and_capture_page(page, name):
    """Save a screenshot called `name` and assert that the page is accessible."""
    save_screenshot(page, name)
    assert_accessible(page)


def request_sign_in_link(page, harness, capsys):
    page.get_by_label("Email").fill("mara@example.com")
    page.get_by_role("button", name="Email me a link").click()
    page.wait_for_url(re.compile("/sign-in"))
    harness.drain()
    return re.search(r"http\S+/sign-in/\S+", capsys.readouterr().out)[0]


def open_link(page, link):
    page.goto(link)
    page.locator("main button.primary").click()


def confirm_and_get_a_quote(page, harness):
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_label("Your z-link")).to_have_value(f"{harness.url}/z/mara-vale")
    check_and_capture_page(page, "done")
    page.get_by_role("link", name="See what brands see").click()
    expect(page.locator("main")).to_contain_text("Trail runner and coach.")

    brand = harness.create_brand()
    room = brand.post("/rooms", {"host": "mara-vale"})["id"]
    proposal = {"terms": build_terms(fee=60000), "client_id": "first"}
    assert brand.post(f"/rooms/{room}/proposals", proposal)["verdict"] == "accept"


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_new_talent_gets_a_z_link_by_form(harness, new_page, capsys, width):
    page = new_page(width, allow=[422])
    page.goto(harness.url)
    check_and_capture_page(page, "landing")
    page.get_by_role("link", name="I'm a talent").click()
    page.get_by_label("What you do").fill("Trail runner and coach.")
    page.get_by_text("I don't know my rate").click()
    page.get_by_label("Followers or subscribers").fill("40k")
    page.get_by_role("button", name="Estimate my rate").click()
    expect(page.get_by_label("Ask", exact=True)).to_have_value("600")
    page.get_by_label("Your name").fill("Mara Vale")
    page.get_by_role("button", name="Add a format").click()
    page.get_by_label("Format", exact=True).last.select_option("instagram_story")
    page.get_by_label("Ask", exact=True).last.fill("1.500")
    page.get_by_text("Brands that I never work with").click()
    page.get_by_label("Gambling").check()
    page.get_by_label("Your name").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("could mean")
    check_and_capture_page(page, "form-refused")
    page.get_by_label("Ask", exact=True).last.fill("150")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("main")).to_contain_text("Estimate for one Instagram Reel")
    check_and_capture_page(page, "review-guest")

    other_device = new_page(width)
    open_link(other_device, request_sign_in_link(page, harness, capsys))
    expect(other_device.locator("main")).to_contain_text("gambling")
    confirm_and_get_a_quote(other_device, harness)


def test_a_new_talent_gets_a_z_link_by_chat(stub_harness, new_page, capsys):
    stub_harness.models.queue_reply(
        "persona", "host", "Let's set up your agent.", ("route_to", {"role": "talent"})
    )
    stub_harness.models.queue_reply(
        "persona",
        "host",
        "Here is a figure to start from. It is only an estimate.",
        ("note_profile", {"bio": "Trail runner and coach."}),
        ("estimate_rate", {"format": "instagram_reel", "audience": 40000}),
        ("rule_goal", {"goal": "setup", "ruling": "met"}),
    )
    page = new_page(PHONE_WIDTH, dark=True)
    page.goto(stub_harness.url)
    save_screenshot(page, "landing-chat")
    page.get_by_label("What brings you here?").fill("I run trails for 40k followers.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Set up my agent")).to_be_visible()
    check_and_capture_page(page, "welcome")
    page.get_by_role("link", name="Set up my agent").click()
    page.get_by_label("Your name").fill("Mara Vale")
    save_screenshot(page, "start")
    page.keyboard.press("Enter")
    page.get_by_role("textbox", name="Message").fill("I coach too. I don't know my rate.")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#answers")).to_contain_text("ask $600, floor $420")
    check_and_capture_page(page, "interview")
    page.locator("#chat").get_by_role("link", name="Review and confirm").click()

    open_link(page, request_sign_in_link(page, stub_harness, capsys))
    confirm_and_get_a_quote(page, stub_harness)


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_finish_setting_up_leads_to_a_rate_form(stub_harness, new_page, capsys, width):
    page = new_page(width)
    page.goto(f"{stub_harness.url}/onboarding/talent/form")
    page.get_by_label("Your name").fill("Mara Vale")
    page.get_by_role("button", name="Continue").click()
    open_link(page, request_sign_in_link(page, stub_harness, capsys))
    page.wait_for_url(re.compile("/review"))

    page.goto(f"{stub_harness.url}/dashboard")
    expect(page.locator("main")).to_contain_text("Your z-link is not live yet")
    check_and_capture_page(page, "unconfirmed-dashboard")
    page.get_by_role("link", name="Finish setting up").click()
    expect(page.get_by_label("Ask", exact=True)).to_be_editable()

    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("link", name="Add your rates")).to_be_visible()
    check_and_capture_page(page, "done-without-rates")
    page.get_by_role("link", name="Go to my dashboard").click()
    page.get_by_role("link", name="Finish setting up").click()
    page.get_by_label("Format", exact=True).first.select_option("instagram_reel")
    page.get_by_label("Ask", exact=True).first.fill("900")
    page.get_by_label("Floor", exact=True).first.fill("700")
    check_and_capture_page(page, "first-rates")
    with page.expect_navigation():
        page.get_by_role("button", name="Save mandate").click()
    page.goto(f"{stub_harness.url}/dashboard")
    expect(page.locator("main")).to_contain_text("Your agent is answering brands")
