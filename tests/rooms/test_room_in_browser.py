import asyncio
import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, assert_accessible, save_screenshot
from tests.support.fake_models import FakeOpenAI, ModelReply
from tests.support.harness import MANDATE, build_terms
from tests.support.pages import (
    fill_proposal_form,
    get_button,
    get_conversation_path,
    read_printed_sign_in_link,
    send_chat_message,
    visit_page,
)
from tests.support.stub_models import StubModels
from zagent.actions.mandates.mandates import handle_chat_mandate_change
from zagent.agents.calls import Response
from zagent.domain.mandates.changes import MandatePatch
from zagent.store import rooms

MARKUP = '<img src=x onerror="alert(1)"><b id="injected">hi</b>'
PROFILE = {
    "bio": "Trail runner and film-maker. Long days in the mountains, told in sixty seconds.",
    "site": "https://maravale.example",
    "boundaries": ["No gambling brands"],
}
expect.set_options(timeout=15_000)


def locate_stage(page):
    return page.locator("[data-stage]")


def check_and_capture_page(page, name):
    """Assert that the page is accessible and save a screenshot called `name`."""
    assert_accessible(page)
    save_screenshot(page, name)


def sign_up_as_brand(page, harness, capsys):
    page.locator(".chat-prompt").get_by_role("link", name="Sign in").click()
    page.get_by_label("Email").fill("jo@nimbus.example")
    save_screenshot(page, "sign-in")
    get_button(page, "Send me a link").click()
    expect(page.get_by_text("jo@nimbus.example")).to_be_visible()
    page.goto(read_printed_sign_in_link(harness, capsys))
    page.get_by_label("Name").fill("Nimbus")
    check_and_capture_page(page, "new-account")
    get_button(page, "Create my account").click()


def test_forms_take_a_guest_from_z_link_to_booked_on_a_phone(harness, new_page, capsys):
    talent = harness.create_talent(mandate={**MANDATE, "other_rules": ["Nothing filmed at home"]})
    talent.put("/profile", {"name": talent.name, "profile": PROFILE})
    brand = new_page(PHONE_WIDTH)
    brand.goto(f"{harness.url}/z/{talent.handle}")
    expect(brand.get_by_text("No model is set")).to_be_visible()
    fill_proposal_form(brand, "2.1k")
    check_and_capture_page(brand, "z-link")
    get_button(brand, "Send proposal").click()
    expect(get_button(brand, "Take the quote")).to_be_visible()
    check_and_capture_page(brand, "quote")
    get_button(brand, "Take the quote").click()
    sign_up_as_brand(brand, harness, capsys)
    get_button(brand, "Approve").click()
    expect(brand.get_by_text("Nimbus approved")).to_be_visible()

    host = new_page(PHONE_WIDTH)
    host.goto(talent.link)
    get_button(host, "Sign in").click()
    host.goto(brand.url.partition("#")[0])
    save_screenshot(host, "host-chat")
    host.get_by_role("link", name="Review offer").click()
    expect(host.get_by_text("Nothing filmed at home")).to_be_visible()
    check_and_capture_page(host, "host-offer")
    get_button(host, "Approve and book").click()

    expect(locate_stage(host)).to_have_text("Booked")
    expect(locate_stage(brand)).to_have_text("Booked")
    expect(brand.get_by_role("link", name="Send Payment")).to_be_visible()
    save_screenshot(brand, "booked")


def respond_as_negotiator(request):
    if request.forced_tool:
        citations = [{"term": name, "message": 1} for name in build_terms()]
        is_offer = "citations" in str(request.body["tools"])
        output = {"terms": build_terms(), "citations": citations} if is_offer else {}
        return ModelReply(calls=[(request.forced_tool, output)])
    if "propose_terms" not in request.tools:
        return ModelReply("Nimbus has agreed your full rate for one Reel.")
    if not request.tool_results:
        return ModelReply(calls=[("propose_terms", {"terms": build_terms()})])
    goal_met_call = ("rule_goal", {"goal": "new-offer", "ruling": "met"})
    return ModelReply(
        "That works for Mara. I’ll write it up for you both to approve.", [goal_met_call]
    )


def test_a_chat_through_the_real_openai_client_is_booked(
    create_harness, new_page, monkeypatch, capsys
):
    with FakeOpenAI(respond_as_negotiator) as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        harness = create_harness(model=fake.model)
        talent, brand = harness.create_talent(), new_page(DESKTOP_WIDTH)
        talent.put("/profile", {"name": talent.name, "profile": PROFILE})
        brand.goto(f"{harness.url}/z/{talent.handle}")
        check_and_capture_page(brand, "z-link")
        send_chat_message(
            brand, "We make running shoes. One Reel by 31 March for $2,800, no ads or exclusivity?"
        )
        reply = brand.get_by_role("log").locator(".agent")
        expect(reply).to_contain_text("That works for Mara.")
        expect(reply).to_contain_text("Negotiating · nothing is booked")
        save_screenshot(brand, "guest-room")
        sign_up_as_brand(brand, harness, capsys)

        brand.get_by_role("link", name="See where the fee was said").click()
        expect(brand.locator(".message:target")).to_contain_text("running shoes")
        check_and_capture_page(brand, "offer")
        get_button(brand, "Approve").click()
        host = visit_page(
            new_page(DESKTOP_WIDTH), talent, re.search("/dashboard[^#]+", brand.url)[0]
        )
        get_button(host, "Approve and book").click()

        expect(locate_stage(brand)).to_have_text("Booked")
        assert any(request.stream for request in fake.requests)


def move_focus_to(page, name):
    """Press Tab until the control whose label or text is `name` has the focus."""
    focused_label_script = "(e => (e.labels?.[0] ?? e).textContent.trim())(document.activeElement)"
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate(focused_label_script) == name:
            return
    pytest.fail(f"The keyboard cannot reach {name}.")


def test_a_deal_is_closed_by_keyboard_alone(harness, new_page):
    talent = harness.create_talent()
    brand = visit_page(new_page(), harness.create_brand(), f"/z/{talent.handle}")
    for field, keys in {
        "What do you need?": "Instagram R",
        "Fee": "2800",
        "The brand’s category": "Fitness",
        "Paid usage": "None",
        "Exclusivity": "None",
        "Due on": "03312027",
        "Send proposal": "\n",
    }.items():
        move_focus_to(brand, field)
        brand.keyboard.type(keys)
    brand.wait_for_url("**/dashboard/conversations/*")
    host = visit_page(new_page(), talent, re.search("/dashboard[^#]+", brand.url)[0])
    for page, label in ((brand, "Approve"), (host, "Approve and book")):
        expect(get_button(page, label)).to_be_enabled()
        move_focus_to(page, label)
        page.keyboard.press("Enter")

    expect(locate_stage(brand)).to_have_text("Booked")


class PausingModel:
    """Streams half of its first reply, and the rest once `resume_event` is set."""

    name = "halting"

    def __init__(self):
        self.resume_event = threading.Event()

    async def complete(self, request, on_text=None):
        if self.resume_event.is_set():
            on_text("Noted.")
            return Response(self.name, "Noted.", (), 1, 1, 0)
        on_text("First half.")
        await asyncio.to_thread(self.resume_event.wait, 60)
        on_text(" Second half.")
        return Response(self.name, "First half. Second half.", (), 1, 1, 0)


def test_a_reply_survives_a_reload_and_a_network_outage(stub_harness, new_page, monkeypatch):
    deal, model, original_call = stub_harness.create_deal(), PausingModel(), StubModels.__call__
    monkeypatch.setattr(
        StubModels, "__call__", lambda *args: model if "persona" in args else original_call(*args)
    )
    page = visit_page(new_page(allow=["ERR_INTERNET"]), deal.brand, get_conversation_path(deal))
    send_chat_message(page, "Hello?")
    reply_bubble = page.locator("[data-speech] .bubble")
    expect(reply_bubble).to_have_text("First half.")
    page.get_by_role("textbox", name="Message").fill("Still typing")

    page.reload()
    expect(reply_bubble).to_have_text("First half.")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Still typing")
    page.context.set_offline(True)
    model.resume_event.set()
    stub_harness.drain()
    send_chat_message(page, "Sent in a tunnel")
    expect(page.get_by_text("Not sent yet")).to_be_visible()
    save_screenshot(page, "offline")
    page.context.set_offline(False)

    expected_texts = ["Hello?", "First half. Second half.", "Sent in a tunnel", "Noted."]
    expect(page.locator(".bubble:visible")).to_have_text(expected_texts)
    assert deal.visitor.list_message_texts() == expected_texts


def test_a_message_whose_answer_was_lost_is_not_doubled(stub_harness, new_page):
    deal = stub_harness.create_deal()
    page = visit_page(new_page(allow=["ERR_FAILED"]), deal.brand, get_conversation_path(deal))
    page.route("**/messages", lambda route: (route.fetch(), route.abort()), times=1)
    with page.expect_event("requestfailed"):
        send_chat_message(page, "Only once")

    with page.expect_response("**/messages"):
        page.reload()

    expect(page.locator(".bubble:visible")).to_have_text(["Only once", "Noted."])
    assert deal.visitor.list_message_texts() == ["Only once", "Noted."]


def test_markup_in_names_messages_replies_and_files_stays_text(stub_harness, new_page):
    deal = stub_harness.create_deal(
        stub_harness.create_talent(MARKUP), stub_harness.create_brand(MARKUP)
    )
    deal.visitor.queue_reply(MARKUP)
    page = visit_page(new_page(dark=True), deal.brand, get_conversation_path(deal))
    file = {"name": "<b id=injected>.txt", "mimeType": "text/plain", "buffer": b"The brief."}
    page.get_by_label("Attach a file").set_input_files(file)
    send_chat_message(page, MARKUP)
    log = page.get_by_role("log")
    expect(log.locator(".bubble")).to_have_text([MARKUP, MARKUP])
    expect(log.get_by_role("link")).to_contain_text("injected")
    deal.visitor.propose(build_terms(other_clauses=[MARKUP], territory=MARKUP))
    expect(log).to_contain_text("passed on")
    assert page.locator("#injected").count() == 0

    for path in (
        get_conversation_path(deal),
        f"{get_conversation_path(deal)}?pane=visitor",
        f"/z/{deal.talent.handle}",
    ):
        page.goto("about:blank")  # The brand's page would get a 409 from the new session.
        visit_page(page, deal.talent, path)
        expect(page.locator("h1")).to_have_text(MARKUP)
        assert page.locator("#injected").count() == 0
        if path == get_conversation_path(deal):
            check_and_capture_page(page, "dark-decision")


def test_situation_7_a_stale_approval_is_refused_with_the_difference(harness, new_page):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    # Otherwise the page would refresh itself when it marks the pane as read.
    deal.talent.post(f"{deal.host.path}/read")
    page = new_page(PHONE_WIDTH, allow=[409, "ERR_FAILED"])
    page.route("**/stream?*", lambda route: route.abort())
    visit_page(page, deal.talent, f"{get_conversation_path(deal)}#offer")
    deal.visitor.propose(build_terms(due_on="2027-04-30"))

    get_button(page, "Approve").click()

    expect(page.get_by_role("alert")).to_contain_text(re.compile("31 March.*30 April", re.S))
    expect(page.get_by_text("Changed since version 1")).to_be_visible()
    save_screenshot(page, "stale")
    assert deal.host.find_offer()["approved_by"] == []


def test_a_talent_reviews_and_sends_a_counter_then_takes_over(harness, new_page):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    host = visit_page(new_page(PHONE_WIDTH), deal.talent, f"{get_conversation_path(deal)}#offer")
    brand = visit_page(new_page(), deal.brand, get_conversation_path(deal))
    host.get_by_role("link", name="Counter").click()
    host.get_by_label("Fee", exact=True).fill("$3,000")
    get_button(host, "Review counter").click()
    host.get_by_label("Anything to add?").fill("It is a long hike.")
    check_and_capture_page(host, "draft")
    assert deal.host.find_offer()["status"] == "DRAFT"
    host.locator("[data-kind=draft]").get_by_role("button", name="Send").click()

    expect(brand.get_by_role("log")).to_contain_text("It is a long hike.")
    expect(get_button(brand, "Accept")).to_be_visible()
    save_screenshot(brand, "countered")
    get_button(brand, "Accept").click()
    expect(brand.locator("[data-offer] .amount")).to_contain_text("$3,000")

    get_button(host, "Pause agent").click()
    expect(get_button(host, "Resume agent")).to_be_visible()
    host.get_by_role("link", name="The brand’s chat").click()
    send_chat_message(host, "Mara here.")
    expect(brand.locator(".message.talent")).to_contain_text(re.compile("talent.*Mara here", re.S))
    save_screenshot(host, "watching")


def test_the_form_asks_only_for_what_a_format_needs_and_keeps_a_refused_one(harness, new_page):
    page = new_page(PHONE_WIDTH, allow=[422])
    page.goto(f"{harness.url}/z/{harness.create_talent().handle}")
    page.get_by_label("What do you need?").select_option("appearance")
    expect(page.get_by_label("Place")).to_be_visible()
    expect(page.get_by_label("Paid usage", exact=True)).to_be_hidden()

    page.get_by_label("Place").fill("Leeds")
    page.get_by_label("Fee", exact=True).fill("1.500")
    get_button(page, "Send proposal").click()

    expect(page.locator("#fee-error")).to_contain_text("could mean 1500 or 1.5")
    expect(page.get_by_label("Fee", exact=True)).to_be_focused()
    expect(page.get_by_label("Place")).to_have_value("Leeds")
    page.get_by_label("More terms").check()
    save_screenshot(page, "refused-proposal")


def test_a_link_to_an_old_message_loads_back_to_it(harness, new_page):
    deal = harness.create_deal()
    first = deal.visitor.send_message("The very first")
    for number in range(30):
        deal.visitor.send_message(f"Message {number}")

    page = visit_page(new_page(), deal.brand, f"{get_conversation_path(deal)}#{first['id']}")

    expect(page.locator(f"#{first['id']}")).to_be_in_viewport()
    expect(get_button(page, "Show earlier messages")).to_have_count(0)


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_the_mandate_editor_quotes_unsaved_rates_then_saves_and_undoes(harness, new_page, width):
    talent = harness.create_talent()
    page = visit_page(new_page(width), talent, "/dashboard/mandate")
    expect(page.locator("#trial")).to_contain_text("$2,800")
    page.get_by_label("Ask", exact=True).first.fill("3.2k")
    expect(page.locator("#trial")).to_contain_text("$3,200")
    assert talent.get("/mandate")["version"] == 1

    get_button(page, "Add dates").click()
    page.get_by_label("First day").last.fill("2027-08-01")
    get_button(page, "Save mandate").click()
    expect(page.get_by_text("Saved. Your agent")).to_be_visible()
    mandate = talent.get("/mandate")
    assert mandate["rates"][0]["ask"] == 320000
    assert mandate["blackouts"] == [{"starts_on": "2027-08-01", "ends_on": "2027-08-01"}]
    check_and_capture_page(page, "mandate")

    get_button(page, "Undo").click()
    expect(page.get_by_label("Ask", exact=True).first).to_have_value("2800")


def test_a_chat_rule_shows_a_receipt_whose_undo_works(stub_harness, new_page):
    talent = stub_harness.create_talent()
    home = talent.home.room_id
    page = visit_page(new_page(), talent, f"/dashboard/conversations/{home}")
    patch = MandatePatch(max_payment_days=14)

    def apply_chat_change(tx):
        room = rooms.lock_room(tx, home)
        message = rooms.append_pane_message(
            tx, room.id, "host", "person", "chat", "Pay me within 14 days"
        )
        handle_chat_mandate_change(tx, room, patch, message.text, [message])

    stub_harness.write(apply_chat_change)
    assert talent.get("/mandate")["max_payment_days"] == 14
    get_button(page, "Undo").click()

    expect(page.get_by_text("Undone.")).to_be_visible()
    assert talent.get("/mandate")["max_payment_days"] == 30
