"""Connected accounts that Stripe cannot pay, and events that arrive late or never."""

import pytest

from tests.support.booking_driver import BookingDriver, build_stripe_settings
from tests.support.fake_stripe import FakeStripe
from tests.support.page_client import PageClient
from zagent.store.billing.payments import save_payout_settings


@pytest.fixture
def fake_stripe():
    with FakeStripe() as stripe:
        yield stripe


@pytest.fixture
def app(create_harness, fake_stripe):
    return create_harness(**build_stripe_settings(fake_stripe))


@pytest.fixture
def booking(app, fake_stripe):
    return BookingDriver(app, stripe=fake_stripe)


@pytest.mark.parametrize(("platform_country", "country_count"), [("US", 34), ("AU", 1)])
def test_only_countries_that_can_be_paid_are_offered(
    app, fake_stripe, platform_country, country_count
):
    fake_stripe.country = platform_country
    talent = app.create_talent()

    options = PageClient(talent).fetch_page("/account/payouts").select("#country option[value]")
    error = talent.post("/payouts/stripe", {"country": "IN"}, 422)

    assert len([option for option in options if option["value"]]) == country_count
    assert error["code"] == "country_not_payable"
    assert fake_stripe.list_objects("account") == []


def test_held_money_reaches_a_talent_who_replaces_a_deleted_account(booking, fake_stripe):
    booking.pay()
    del fake_stripe.objects[booking.stripe_account_id]

    booking.deliver_and_complete()
    assert not booking.talent.get("/payouts")["stripe_ready"]
    assert "Connect Stripe again" in booking.talent.home.list_message_texts()[-1]
    booking.harness.advance_time(hours=1)
    new_account_id = booking.talent.post("/payouts/stripe")["url"].rpartition("/")[2]
    booking.post_webhook(fake_stripe.complete_onboarding(new_account_id))

    [transfer] = fake_stripe.list_objects("transfer")
    assert (transfer["destination"], transfer["amount"]) == (new_account_id, 280000)


def test_a_payee_of_the_other_mode_is_not_ready(booking):
    booking.harness.write(save_payout_settings, booking.talent.id, is_stripe_live=True)

    assert not booking.talent.get("/payouts")["stripe_ready"]
    booking.brand.post(f"{booking.path}/checkout", status=409)
    assert booking.stripe_account_id not in booking.talent.post("/payouts/stripe")["url"]


def test_a_late_chargeback_is_found_without_its_webhook(booking, fake_stripe):
    charge_id = booking.pay()
    booking.deliver_and_complete()
    booking.harness.advance_time(days=40)

    fake_stripe.open_dispute(charge_id)
    booking.harness.advance_time(days=3)

    [payment] = booking.harness.create_user("Ops", "operator").get("/payments")["payments"]
    assert "disputed" in payment["trouble"]


def test_no_payment_is_taken_for_an_account_that_stripe_no_longer_has(booking, fake_stripe):
    del fake_stripe.objects[booking.stripe_account_id]

    assert booking.brand.post(f"{booking.path}/checkout", status=409)["code"] == "not_payable"
    assert fake_stripe.list_objects("checkout.session") == []
