"""The z-link, the kit's editor, the roster page and a shortlist in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    DESKTOP_WIDTH,
    MARKUP,
    PHONE_WIDTH,
    check_and_capture_page,
    click_button,
)
from tests.support.media_kits import MEDIA_KIT, build_photo
from tests.support.page_client import PageClient, set_grant

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])


def check_both_color_schemes(page, name):
    for color_scheme in "dark", "light":
        page.emulate_media(color_scheme=color_scheme)
        check_and_capture_page(page, f"{name}-{color_scheme}")


def test_an_agency_edits_a_kit_and_a_guest_proposes_its_package(harness, new_page, width):
    talent, agency = harness.create_talent(), harness.create_user("North", "agency")
    set_grant(agency, talent)
    editor, page = PageClient(agency).authenticate_browser(new_page(width)), new_page(width)
    page.goto(f"{harness.url}/z/{talent.handle}")
    check_and_capture_page(page, "z-link-empty")
    editor.goto(f"{harness.url}/as/{talent.handle}/dashboard/media-kit")
    check_and_capture_page(editor, "kit-editor-empty")

    talent.put("/media-kit", MEDIA_KIT | {"publishes_rates": True})
    file = {"name": "me.jpg", "mimeType": "image/jpeg", "buffer": build_photo()}
    editor.get_by_label("Photo").set_input_files(file)
    expect(editor.locator("img.portrait")).to_have_js_property("naturalWidth", 640)
    editor.locator("summary", has_text="YouTube").click()
    editor.locator("[name='channels_follower_count.1']").fill("1.3m")
    editor.get_by_text("Add past work").first.click()
    editor.locator("[name='past_work_title.2']").fill(MARKUP)
    editor.locator("summary", has_text="Launch").click()
    check_both_color_schemes(editor, "kit-editor")
    click_button(editor, "Save")
    expect(editor.get_by_role("status")).to_contain_text("Saved.")
    kit = talent.get("/media-kit")
    assert [item["measured_on"] > "2027" for item in kit["channels"]] == [False, True, False]
    assert [item["publishes_price"] for item in kit["packages"]] == [True, True, False]

    page.reload()
    expect(page.locator(".channel-count")).to_have_text(["412K", "1.3M", "18.5K"])
    check_both_color_schemes(page, "z-link")
    page.get_by_role("link", name="Request this: Launch").click()
    page.get_by_label("The brand’s category").select_option("fitness")
    page.get_by_label("Due on").fill("2027-03-31")
    click_button(page, "Send proposal")
    expect(page.get_by_role("log")).to_contain_text("That works for us: $14,000")


def test_an_agency_publishes_its_roster_and_revokes_a_shortlist(harness, new_page, width):
    agency = harness.create_user("Northlight", "agency")
    manager, page = PageClient(agency).authenticate_browser(new_page(width)), new_page(width)
    manager.on("dialog", lambda dialog: dialog.accept())
    manager.goto(f"{harness.url}/agency/roster/share")
    check_and_capture_page(manager, "sharing-empty")
    manager.get_by_label("Publish the roster page").check()
    with manager.expect_navigation():
        click_button(manager, "Save")
    page.goto(f"{harness.url}/agencies/{agency.handle}")
    check_and_capture_page(page, "roster-page-empty")

    for name in "Jo Park", MARKUP, "Lena Braun", "Mara Vale":
        set_grant(agency, talent := harness.create_talent(name))
        talent.put("/media-kit", {} if name == MARKUP else MEDIA_KIT)
    talent.call("POST", "/media-kit/photo", files={"file": ("a.jpg", build_photo())})
    page.reload()
    check_both_color_schemes(page, "roster-page")

    manager.reload()
    manager.get_by_label("Brand", exact=True).fill("Nimbus")
    for name in "Jo Park", "Mara Vale":
        manager.get_by_label(name).check()
    click_button(manager, "Create the link")
    link = manager.get_by_label("Nimbus").input_value()
    check_both_color_schemes(manager, "sharing")
    page.goto(f"{harness.url}/shortlists/{link.rpartition('/')[2]}")
    expect(page.locator(".talent h2")).to_have_text(["Jo Park", "Mara Vale"])
    check_both_color_schemes(page, "shortlist")

    click_button(manager, "Revoke")
    expect(manager.get_by_role("status")).to_contain_text("Revoked.")
    assert harness.http.get(page.url).status_code == 404
