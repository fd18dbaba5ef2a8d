"""Two tabs of one browser, each in its own account."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.page_client import PageClient, set_grant
from tests.web.test_url_prefix import add_owner_to_account
from zagent.store.accounts import accounts

pytest_plugins = ["tests.support.browser"]

# Each value is (page path, field selector, text to type, button label, API path).
FORMS = {
    "mandate": (
        "/dashboard/mandate",
        "#mandate [name='ask.0']",
        "7654",
        "Save mandate",
        "/mandate",
    ),
    "payout": ("/account/payouts", "[name=payment_details]", "IBAN 7654", "Save", "/payouts"),
    "profile": ("/dashboard/personalize", "[name=bio]", "Bio 7654", "Publish profile", "/me"),
}


def fill_field(page, selector, text):
    field = page.locator(selector)
    field.evaluate("field => field.closest('details')?.setAttribute('open', '')")
    field.fill(text)


def submit_form(page, button_label):
    with page.expect_response(
        lambda response: response.request.method == "POST" and "try" not in response.url
    ) as response_info:
        click_button(page, button_label)
    return response_info.value.status


@pytest.mark.parametrize("form_name", FORMS)
def test_each_tab_saves_onto_its_own_talent(harness, new_page, form_name):
    path, selector, text, button_label, api_path = FORMS[form_name]
    agency = harness.create_user("North", "agency")
    mara, bo = harness.create_talent(), harness.create_talent("Bo")
    first_tab = PageClient(agency).authenticate_browser(new_page())
    for tab, talent in ((first_tab, mara), (first_tab.context.new_page(), bo)):
        set_grant(agency, talent, can_approve=True, can_loosen=True)
        if form_name == "payout":
            mark_unclaimed(harness, talent)
        tab.goto(f"{harness.url}/agency/roster/talent/{talent.handle}")
        click_button(tab, "Act for them")
        tab.wait_for_url(f"**/as/{talent.handle}/dashboard")
        tab.goto(f"{harness.url}/as/{talent.handle}{path}")
    other_state = bo.get(api_path)

    fill_field(first_tab, selector, text)
    assert submit_form(first_tab, button_label) == 303

    expect(first_tab.get_by_text("You are acting for Mara Vale")).to_be_visible()
    assert "7654" in str(mara.get(api_path))
    assert bo.get(api_path) == other_state


def mark_unclaimed(harness, talent):
    """An agency may set payment details only for an unclaimed talent."""
    harness.write(lambda tx: accounts.update(tx, accounts.get(tx, talent.id), claimed=False))


@pytest.mark.parametrize("form_name", FORMS)
def test_a_form_is_not_saved_onto_an_account_that_signed_in_later(harness, new_page, form_name):
    path, selector, text, button_label, api_path = FORMS[form_name]
    mara, bo = harness.create_talent(), harness.create_talent("Bo")
    page = PageClient(mara).authenticate_browser(new_page(allow=[409]))
    page.goto(harness.url + path)
    fill_field(page, selector, text)
    other_state = bo.get(api_path)

    PageClient(bo).authenticate_browser(page)
    assert submit_form(page, button_label) == 409

    expect(page.get_by_text("now signed in as Bo")).to_be_visible()
    check_and_capture_page(page, f"account-changed-{form_name}")
    assert bo.get(api_path) == other_state
    PageClient(mara).authenticate_browser(page)
    # An asynchronous form stays on its page.
    submit_form(page, button_label if page.locator(selector).is_visible() else "Try again")
    assert "7654" in str(mara.get(api_path))


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_user_switches_account_and_writes_in_its_room(harness, new_page, width):
    deal, person = harness.create_deal(), harness.create_brand("Orbit")
    add_owner_to_account(harness, person, deal.brand)
    page = PageClient(person).authenticate_browser(new_page(width))
    page.goto(f"{harness.url}/dashboard")

    page.get_by_role("link", name="Switch account").click()
    check_and_capture_page(page, "switch-account")
    page.get_by_role("link", name="Nimbus").click()
    expect(page).to_have_url(f"{harness.url}/as/nimbus/dashboard")

    page.goto(f"{harness.url}/dashboard/conversations/{deal.id}")
    page.locator("[data-composer] textarea").fill("Hello from Nimbus")
    assert submit_form(page, "Send") < 300
    deal.visitor.send_message("Streamed to the tab")
    expect(page.locator("[data-log]")).to_contain_text("Streamed to the tab")
    check_and_capture_page(page, "switched-room")
