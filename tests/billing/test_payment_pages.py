from functools import partial

from playwright.sync_api import expect

from tests.support.booking_driver import BookingDriver, build_stripe_settings
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, assert_accessible, save_screenshot
from tests.support.fake_stripe import FakeStripe
from tests.support.harness import build_terms
from zagent.actions.accounts.credentials import issue_session


def open_signed_in_page(new_page, person, path, width=PHONE_WIDTH):
    harness, page = person.harness, new_page(width)
    session = harness.write(issue_session, person.id)
    page.context.add_cookies([{"name": "zagent_session", "value": session, "url": harness.url}])
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(harness.url + path)
    return page


def click_and_wait(page, name):
    """Click the button called `name` and wait for the navigation."""
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def test_both_sides_carry_a_deal_to_completion_on_a_phone(harness, new_page):
    booking = BookingDriver(harness)
    booking.send_invoice()
    talent_page = open_signed_in_page(new_page, booking.talent, f"{booking.path}/payment")
    save_screenshot(talent_page, "talent-booked")
    talent_page.get_by_role("link", name="Add your payment details").click()
    talent_page.get_by_label("How to pay you").fill(
        "Example Bank\nIBAN DE02 1203 0000 0000 2020 51"
    )
    click_and_wait(talent_page, "Save")

    brand_page = open_signed_in_page(
        new_page, booking.brand, f"{booking.path}/payment", DESKTOP_WIDTH
    )
    expect(brand_page.locator("#next")).to_contain_text("IBAN DE02")
    save_screenshot(brand_page, "brand-booked")
    with brand_page.expect_download() as invoice:
        brand_page.get_by_role("link", name="Download invoice").click()
    assert invoice.value.path().read_bytes().startswith(b"%PDF")
    click_and_wait(brand_page, "Mark as paid")

    talent_page.goto(brand_page.url)
    assert_accessible(talent_page)
    click_and_wait(talent_page, "The money arrived")
    talent_page.get_by_label("Link to the work").fill("https://example.com/reel <script>")
    click_and_wait(talent_page, "Deliver")
    brand_page.reload()
    expect(brand_page.locator("#next")).to_contain_text("https://example.com/reel <script>")
    save_screenshot(brand_page, "brand-review")
    click_and_wait(brand_page, "Accept the work")
    expect(brand_page.locator("#next")).to_contain_text("This deal is completed")
    expect(brand_page.locator("#ledger")).to_contain_text("$2,800")


def test_a_stale_step_reports_the_reason_and_keeps_the_note(harness):
    booking = BookingDriver(harness)
    booking.submit_step(booking.brand, "cancel")
    form = {"step": "deliver", "note": "My long description"}
    response = harness.http.post(
        f"{booking.path}/payment", data=form, headers=booking.talent.headers
    )
    assert response.status_code == 409
    assert "This deal is cancelled." in response.text
    assert "My long description" in response.text


def test_the_operator_rules_on_held_money(create_harness, new_page):
    with FakeStripe() as fake:
        harness = create_harness(**build_stripe_settings(fake))
        booking, chargeback_booking = (
            BookingDriver(harness, stripe=fake),
            BookingDriver(harness, stripe=fake),
        )
        chargeback_booking.post_webhook(fake.open_dispute(chargeback_booking.pay()))
        save_screenshot(
            open_signed_in_page(new_page, harness.create_talent("Noor"), "/account/payouts"),
            "payouts",
        )
        brand_page = open_signed_in_page(new_page, booking.brand, f"{booking.path}/payment")
        expect(brand_page.get_by_role("button", name="Send Payment")).to_be_visible()
        save_screenshot(brand_page, "brand-card")
        checkout_response = brand_page.request.post(f"{brand_page.url}/checkout", max_redirects=0)
        fake.pay(checkout_response.headers["location"].rpartition("/")[2])
        brand_page.goto(f"{brand_page.url}/return")
        expect(brand_page.locator("#ledger")).to_contain_text("Received through Stripe")

        booking.submit_step(booking.brand, "dispute", "Nothing was posted, and the launch is over.")
        operator_page = open_signed_in_page(
            new_page, harness.create_user("Ops", "operator"), "/z-agent/disputes", DESKTOP_WIDTH
        )
        assert_accessible(operator_page)
        save_screenshot(operator_page, "disputes")
        operator_page.set_viewport_size({"width": PHONE_WIDTH, "height": 844})
        save_screenshot(operator_page, "disputes")
        operator_page.get_by_label("Reason for your ruling").fill("No work was delivered.")
        click_and_wait(operator_page, "Refund Nimbus")
        expect(operator_page.get_by_text("No open disputes")).to_be_visible()
        click_and_wait(operator_page, "Settled at Stripe")
        harness.drain()
        assert booking.list_stripe_amounts("refund") == [280000]
        assert chargeback_booking.ledger[-1] == ("settled", 280000)


def test_a_part_payment_is_recorded_corrected_and_set_against_a_cancellation_fee(harness, new_page):
    booking = BookingDriver(harness, build_terms(tax_percent=20, cancellation_fee_percent=25))
    booking.send_invoice()
    page = open_signed_in_page(
        partial(new_page, allow=[422]), booking.talent, f"{booking.path}/payment"
    )
    page.get_by_text("Record a part payment").click()
    for amount, error in (("4,000", "$4,000 is more than the $3,360"), ("-5", "zero, not -$5")):
        page.get_by_label("Amount received").fill(amount)
        click_and_wait(page, "Record payment")
        expect(page.get_by_text(error)).to_be_visible()
        expect(page.get_by_label("Amount received")).to_have_value(amount)
    assert_accessible(page)
    save_screenshot(page, "part-payment-error")
    page.get_by_label("Amount received").fill("100")
    click_and_wait(page, "Record payment")
    page.get_by_text("Correct a payment").click()
    click_and_wait(page, "Reverse $100")
    page.get_by_text("Record a part payment").click()
    page.get_by_label("Amount received").fill("1000")
    click_and_wait(page, "Record payment")

    brand_page = open_signed_in_page(
        new_page, booking.brand, f"{booking.path}/payment", DESKTOP_WIDTH
    )
    expect(brand_page.locator("#next")).to_contain_text("Pay $2,360")
    brand_page.locator("summary", has_text="Ask to cancel").click()
    expect(brand_page.get_by_text("cancellation fee of $840")).to_be_visible()
    save_screenshot(brand_page, "brand-cancels")
    click_and_wait(brand_page, "Ask to cancel")
    page.reload()
    click_and_wait(page, "Agree to cancel")
    expect(page.locator("#next")).to_contain_text("Pay $160 back")
    save_screenshot(page, "talent-owes-back")
