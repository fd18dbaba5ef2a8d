"""The queue's card for a reply that was drafted in review mode."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page
from tests.support.harness import MANDATE, build_terms
from tests.support.pages import get_button, get_conversation_path, visit_page


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_reply_is_edited_and_sent_from_the_queue(stub_harness, new_page, width):
    deal = stub_harness.create_deal()
    page = visit_page(new_page(width), deal.talent, f"{get_conversation_path(deal)}#offer")
    get_button(page, "Review each reply first").click()
    expect(page.get_by_text("In review")).to_be_visible()
    check_and_capture_page(page, "review-room")
    call = "propose_terms", {"terms": build_terms(150000)}
    deal.visitor.queue_reply("Thanks for thinking of Mara. A Reel is $2,800.", call)
    deal.visitor.queue_reply("")
    deal.visitor.send_message("Hi! One Reel for our fitness app in March. Would $1,500 do?")
    visit_page(page, deal.talent, "/dashboard")
    check_and_capture_page(page, "review-queue")

    page.get_by_label("Your agent’s reply").fill("Let us talk first.")
    page.get_by_label("Send with these terms").uncheck()
    get_button(page, "Send").click()

    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert deal.visitor.list_message_texts()[-1] == "Let us talk first."
    assert "$2,800" not in str(deal.visitor.list_messages())


def test_a_stale_quote_is_replaced_with_the_reason(harness, new_page):
    deal = harness.create_deal(
        harness.create_talent(mandate=MANDATE | {"default_room_mode": "review"})
    )
    deal.visitor.propose(build_terms(150000))
    page = visit_page(new_page(PHONE_WIDTH, allow=["409"]), deal.talent, "/dashboard")
    rates = [{"format": "instagram_reel", "ask": 350000, "floor": 300000}]
    deal.talent.put("/mandate", {**MANDATE, "rates": rates})

    get_button(page, "Send").click()
    expect(page.get_by_text("The draft was not sent.")).to_be_visible()
    check_and_capture_page(page, "review-stale")
    get_button(page, "Send").click()

    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert "$3,500" in deal.visitor.list_message_texts()[-1]


def test_an_agency_sets_the_default_that_the_mandate_form_shows(harness, new_page):
    talent, agency = harness.create_talent(), harness.create_user("Harbor", "agency")
    agency.post("/roster/requests", {"handle": talent.handle})
    talent.put(f"/agencies/{agency.handle}", {"can_approve": False, "can_loosen": False})
    page = visit_page(new_page(PHONE_WIDTH), agency, "/agency/roster")
    mode_select = page.get_by_label("In a new conversation, the agent")
    expect(mode_select).to_have_value("")

    mode_select.select_option("review")
    get_button(page, "Set for the whole roster").click()

    expect(page.get_by_text("start in review mode for 1 of your talent")).to_be_visible()
    check_and_capture_page(page, "review-roster")
    page = visit_page(new_page(PHONE_WIDTH), talent, "/dashboard/mandate")
    expect(page.get_by_label("In a new conversation, the agent")).to_have_value("review")
