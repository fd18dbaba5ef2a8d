import pytest
from playwright.sync_api import expect

from tests.operations.operator_helpers import (
    MARKUP,
    PLAYGROUND,
    create_deal_with_markup,
    create_operator_client,
    insert_failing_job,
    insert_past_run,
    start_playground_room,
)
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, assert_accessible, save_screenshot
from zagent.actions.operations.demo import issue_demo_links
from zagent.replay.demo_room import ensure_demo_room
from zagent.store import rooms

# An idle room is polled every four seconds.
POLL_TIMEOUT_MS = 15_000


def check_and_capture_page(page, name):
    """Assert that the page is accessible and escapes `MARKUP`, then save a screenshot."""
    assert page.locator("main img[src=x]").count() == 0
    assert_accessible(page)
    save_screenshot(page, name)


def click_button(container, label):
    container.get_by_role("button", name=label, exact=True).first.click()


def open_tab(page, name):
    page.get_by_role("navigation", name="Records").get_by_role("link", name=name).click()
    expect(page.locator("#records [aria-current]")).to_have_text(name)


def locate_panes(page):
    return (page.get_by_role("region", name=f"{side} pane") for side in ("Visitor", "Host"))


def send_script_line(page, number):
    expect(page.locator("#cue")).to_contain_text(f"line {number} of")
    click_button(page, "Send this line")


def test_a_newcomer_drives_the_demo_room_to_booked(create_harness, new_page):
    harness = create_harness(mock_enabled=True)
    links = harness.write(lambda tx: issue_demo_links(tx, ensure_demo_room(tx).id))
    page = new_page()
    page.goto(links["Sign in as Demo Operator:"])
    page.locator("main form button").click()
    visitor, host = locate_panes(page)
    expect(page.locator("h1")).to_have_text("Nimbus × Mara Vale")
    save_screenshot(page, "demo-start", full_page=False)

    for number in (1, 2, 3, 4):
        send_script_line(page, number)
    expect(page.locator("#cue")).to_contain_text("A card waits in Mara Vale’s pane")
    check_and_capture_page(page, "demo-draft")
    click_button(host.locator("article"), "Send")
    expect(visitor).to_contain_text("she would love to film on a trail")
    expect(visitor).not_to_contain_text("March is empty")
    for number in (5, 6):
        send_script_line(page, number)
    expect(page.locator("#cue")).to_contain_text("first Nimbus approves the offer.")
    expect(visitor).to_contain_text("Offer, version 2")
    click_button(visitor, "Approve")
    expect(page.locator("#cue")).not_to_contain_text("Nimbus approves")
    send_script_line(page, 7)
    expect(page.locator("#cue")).to_contain_text("Approve the offer in both panes")
    save_screenshot(page, "demo-offer")
    click_button(host, "Approve")
    expect(page.locator("#room-header [data-stage]")).to_have_text("Booked")

    open_tab(page, "Memory")
    expect(page.locator("[data-memory=host]")).to_contain_text("empty, so keen to take work")
    expect(page.locator("[data-memory=visitor]")).to_contain_text("did not push back")
    expect(page.locator("[data-memory=visitor]")).to_contain_text("Get the date and the rights")
    save_screenshot(page, "demo-memory")
    open_tab(page, "Dispatches")
    expect(page.locator("#records")).to_contain_text("Mara would love to film on a trail.")
    open_tab(page, "Guard")
    click_button(page, "Run Guard now")
    expect(page.locator("#records")).to_contain_text("Healthy")
    save_screenshot(page, "demo-guard")
    click_button(page, "Rewind")
    expect(page.locator("#cue")).to_contain_text("line 1 of 7")


def test_the_forms_and_links_of_a_live_room_act_for_their_side(stub_harness, new_page):
    operator = create_operator_client(stub_harness)
    room_id = start_playground_room(operator)
    page = operator.authenticate_browser(new_page(PHONE_WIDTH, dark=True))
    address = f"{stub_harness.url}{PLAYGROUND}?room={room_id}"
    page.goto(address)
    visitor, host = locate_panes(page)
    host.get_by_label("Message", exact=True).fill("Only for my agent")
    click_button(host, "Send")
    expect(host).to_contain_text("Noted.")

    form = page.locator("#proposal")
    form.locator("[name='format.0']").select_option("instagram_reel")
    form.locator("[name=category]").select_option("fitness")
    for name, value in {"fee": "2800", "due_on": "2027-03-31", "quantity.0": "1"}.items():
        form.locator(f"[name='{name}']").fill(value)
    for name in ("paid_usage_days", "exclusivity_days"):
        form.locator(f"[name={name}]").select_option("0")
    click_button(form, "Send proposal")
    expect(visitor).to_contain_text("Offer, version 1")
    check_and_capture_page(page, "live-dark")

    page.locator("#offer-host").get_by_role("link", name="Counter").click()
    page.locator("[name=fee]").fill("3100")
    page.locator("main form button.primary").click()
    expect(host.locator("article")).to_contain_text("$3,100")
    expect(visitor).not_to_contain_text("Only for my agent")
    assert page.url == address
    assert stub_harness.read(rooms.lock_room, room_id).listed is False


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_an_operator_retries_jobs_inspects_rooms_and_overrides_models(
    create_harness, new_page, width
):
    harness = create_harness(stub_models=True, mock_enabled=True)
    page = create_operator_client(harness).authenticate_browser(new_page(width, allow=[404]))
    page.goto(f"{harness.url}/dashboard")
    expect(page.get_by_text("No job is held up.")).to_be_visible()
    save_screenshot(page, "ops-empty")

    deal = create_deal_with_markup(harness)
    for days_ago in range(1, 12):
        insert_past_run(
            harness, days_ago, cost_usd=days_ago % 5 + 0.4, first_token_ms=500 + 40 * (days_ago % 4)
        )
    insert_failing_job(harness, "sms.deliver", "Twilio cannot be reached.", deal.id)
    insert_failing_job(harness, "memory.guard", MARKUP, deal.id, is_dead_lettered=True)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Text messages: failing")
    check_and_capture_page(page, "ops-busy")
    click_button(page, "Retry")
    expect(page.get_by_role("status")).to_contain_text("Trying 1 job again.")

    page.locator("#flags").get_by_role("link", name=MARKUP).click()
    expect(page.locator("[data-memory=visitor]")).to_contain_text(MARKUP)
    expect(page.locator("main textarea")).to_have_count(0)
    deal.visitor.send_message("Is anybody there?")
    expect(next(locate_panes(page))).to_contain_text("Is anybody there?", timeout=POLL_TIMEOUT_MS)
    open_tab(page, "Runs")
    check_and_capture_page(page, "real-runs")
    page.get_by_role("link", name="persona, visitor").last.click()
    expect(page.locator("main")).to_contain_text(f"I have told Mara that. {MARKUP}")
    check_and_capture_page(page, "run")

    page.goto(f"{harness.url}{PLAYGROUND}")
    page.get_by_label("Find a room by id").fill(MARKUP)
    click_button(page, "Open")
    expect(page.get_by_text("No room has this id.")).to_be_visible()
    check_and_capture_page(page, "rooms")
    click_button(page, "Start")
    send_script_line(page, 1)
    expect(page.locator("#cue")).to_contain_text("line 2 of 7")
    open_tab(page, "Models")
    page.get_by_label("Guard", exact=True).fill("openai:another")
    click_button(page, "Save models")
    expect(page.get_by_text("This room’s models are saved.")).to_be_in_viewport()
    check_and_capture_page(page, "models")

    page.goto(f"{harness.url}/z-agent/agents")
    page.locator("#persona").get_by_text("Facing the brand").click()
    check_and_capture_page(page, "agents")
