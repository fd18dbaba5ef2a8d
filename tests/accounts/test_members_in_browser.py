import pytest
from playwright.sync_api import expect

from tests.support.browser import check_and_capture_page
from tests.support.page_client import PageClient


@pytest.mark.parametrize("width", [390, 1280])
def test_an_owner_invites_and_removes_a_colleague(harness, new_page, capfd, width):
    brand = harness.create_brand(email="kit@nimbus.example")
    page = PageClient(brand).authenticate_browser(new_page(width))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{harness.url}/account")
    page.get_by_role("link", name="Members").click()
    page.get_by_label("Their name").fill("Sam Ito")
    page.get_by_label("Their email").fill("sam@nimbus.example")
    page.get_by_role("button", name="Send invitation").click()
    expect(page.locator("#members")).to_contain_text("Sam Ito")
    check_and_capture_page(page, "members")
    harness.drain()

    colleague_page = new_page(width, allow=[401])
    colleague_page.goto(capfd.readouterr().out.split()[-1])
    check_and_capture_page(colleague_page, "invitation")
    colleague_page.get_by_role("button", name="Accept and sign in").click()
    expect(colleague_page).to_have_url(f"{harness.url}/dashboard")
    page.reload()
    page.get_by_role("button", name="Remove Sam Ito").click()
    expect(page.locator("#members")).not_to_contain_text("Sam Ito")

    colleague_page.reload()
    assert "/sign-in" in colleague_page.url
