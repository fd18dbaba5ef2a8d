"""A page removes a dropped reply, and its composer releases only the draft that it displays."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page
from tests.support.gated_model import GatedModel, set_mode
from tests.support.pages import get_conversation_path, send_chat_message, visit_page

WIDTHS = pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])


@WIDTHS
def test_a_pause_removes_the_partial_reply(stub_harness, new_page, monkeypatch, width):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch)
    page = visit_page(new_page(width), deal.brand, get_conversation_path(deal))
    send_chat_message(page, "What is your price?")

    with model.hold():
        expect(page.get_by_text(GatedModel.FIRST_TEXT)).to_be_visible()
        set_mode(deal, "paused")
        expect(page.get_by_role("log")).to_contain_text("Sent to Mara Vale, as a note.")
    stub_harness.drain()

    expect(page.locator(".chat")).not_to_contain_text(GatedModel.FIRST_TEXT)
    expect(page.locator(".message.agent:visible, [data-typing]:visible")).to_have_count(0)
    check_and_capture_page(page, "paused-mid-reply")


@WIDTHS
def test_send_does_not_release_a_draft_that_appeared_during_typing(harness, new_page, width):
    deal = harness.create_deal()
    deal.host.send_message("March works.")
    page = visit_page(new_page(width), deal.talent, get_conversation_path(deal))
    page.locator(".composer textarea").fill("sen")
    deal.host.send_message("I would take $2,000.")
    expect(page.get_by_label("Anything to add?")).to_have_value("I would take $2,000.")

    page.locator(".composer textarea").press("d")
    page.locator(".composer").get_by_role("button", name="Send").click()

    expect(page.get_by_role("log")).to_contain_text("Nothing was sent")
    assert deal.visitor.list_messages() == []
    check_and_capture_page(page, "send-refused")
    send_chat_message(page, "send")
    expect(page.get_by_role("log")).to_contain_text("Sent to Nimbus: “I would take $2,000.”")


def test_send_does_not_release_the_unedited_text_of_an_edited_draft(harness, new_page):
    deal = harness.create_deal()
    deal.host.send_message("March works. I would take $2,000.")
    page = visit_page(new_page(), deal.talent, get_conversation_path(deal))
    page.get_by_label("Anything to add?").fill("March works.")

    send_chat_message(page, "send")

    expect(page.locator(".toast")).to_contain_text("you edited the draft")
    assert deal.visitor.list_messages() == []


def test_send_without_javascript_releases_only_the_displayed_draft(harness, new_page):
    deal = harness.create_deal()
    deal.host.send_message("March works.")
    page = new_page(java_script_enabled=False)
    visit_page(page, deal.talent, get_conversation_path(deal))
    deal.host.send_message("I would take $2,000.")

    send_chat_message(page, "send")

    expect(page.get_by_role("log")).to_contain_text("Nothing was sent")
    assert deal.visitor.list_messages() == []
