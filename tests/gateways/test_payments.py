import pytest
from hypothesis import given
from hypothesis import strategies as st
from stripe.params.checkout import SessionCreateParams

from tests.support.fake_stripe import FakeStripe
from tests.support.stripe_params import find_validation_error, parse_nested_form
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError, UnavailableError
from zagent.domain.core.money import get_currency_codes
from zagent.gateways.payments import StripePayments
from zagent.gateways.stripe_amounts import check_chargeable, from_stripe_amount, to_stripe_amount

pytestmark = pytest.mark.anyio
RETURN_URL = "https://agent.example/back"


@pytest.fixture
def fake_stripe():
    with FakeStripe() as server:
        yield server


@pytest.fixture
def stripe(fake_stripe):
    return fake_stripe.create_gateway()


async def create_checkout(stripe, amount=280_000, currency="USD", key="pay-1"):
    return await stripe.create_checkout(
        idempotency_key=key,
        reference="offer-1",
        amount=amount,
        currency=currency,
        description="One Reel",
        success_url=RETURN_URL,
        cancel_url=RETURN_URL,
    )


async def create_paid_charge(fake, stripe, currency="USD", **payment_options):
    session_id = (await create_checkout(stripe, currency=currency)).session_id
    fake.pay(session_id, **payment_options)
    return (await stripe.fetch_payment(session_id)).charge_id


async def create_onboarded_payee(fake, stripe):
    account_id = await stripe.create_payee(
        idempotency_key="payee-1", email="mia@example.com", country="US"
    )
    fake.complete_onboarding(account_id)
    return account_id


async def test_a_repeated_checkout_is_the_same_session_as_it_is_now(fake_stripe, stripe):
    first = await create_checkout(stripe)
    assert (first.status, first.amount, first.reference) == ("open", 280_000, "offer-1")
    assert first.url
    fake_stripe.pay(first.session_id)
    repeated_session = await create_checkout(stripe)
    assert (repeated_session.session_id, repeated_session.status, repeated_session.url) == (
        first.session_id,
        "paid",
        None,
    )
    with pytest.raises(ConflictError):
        await create_checkout(stripe, amount=100)


@pytest.mark.parametrize(("succeeded", "status"), [(True, "paid"), (False, "failed")])
async def test_a_completed_checkout_is_not_paid_until_it_settles(
    fake_stripe, stripe, succeeded, status
):
    webhook = fake_stripe.pay((await create_checkout(stripe)).session_id, delayed=True)
    event = stripe.parse_webhook(webhook.body, webhook.signature)
    payment = await stripe.fetch_payment(event.object_id)
    assert event.type == "checkout.session.completed"
    assert (payment.status, payment.charge_id) == ("processing", None)
    fake_stripe.complete_payment(event.object_id, succeeded=succeeded)
    assert (await stripe.fetch_payment(event.object_id)).status == status


async def test_expiring_a_link_reports_a_payment_that_came_first(fake_stripe, stripe):
    unpaid_id, paid_id = [(await create_checkout(stripe, key=key)).session_id for key in "ab"]
    fake_stripe.pay(paid_id)
    states = [
        (await stripe.expire_checkout(session_id)).status
        for session_id in (unpaid_id, unpaid_id, paid_id)
    ]
    assert states == ["expired", "expired", "paid"]


async def test_a_payee_is_paid_only_after_onboarding(fake_stripe, stripe):
    account_id = await stripe.create_payee(idempotency_key="payee", email="mia@example.com")
    order = {
        "charge_id": await create_paid_charge(fake_stripe, stripe),
        "account_id": account_id,
        "amount": 900,
    }
    assert account_id in await stripe.create_onboarding_link(
        account_id, return_url=RETURN_URL, refresh_url=RETURN_URL
    )
    assert (await stripe.fetch_payee(account_id)).requirements == ("external_account",)
    assert not (await stripe.fetch_payee(account_id)).ready
    with pytest.raises(InvalidError, match="not ready"):
        await stripe.transfer(idempotency_key="first", **order)
    fake_stripe.complete_onboarding(account_id)
    assert (await stripe.fetch_payee(account_id)).ready
    assert (await stripe.transfer(idempotency_key="second", **order)).amount == 900


async def test_money_moves_once_when_answers_are_lost_and_retries_come_days_later(
    fake_stripe, stripe
):
    charge_id, account_id = (
        await create_paid_charge(fake_stripe, stripe),
        await create_onboarded_payee(fake_stripe, stripe),
    )

    async def retry_after_lost_response(operation, **order):
        fake_stripe.responses_to_drop = 1
        with pytest.raises(UnavailableError):
            await operation(**order)
        fake_stripe.expire_idempotency_keys()
        return await operation(**order)

    transfer = await retry_after_lost_response(
        stripe.transfer,
        idempotency_key="t",
        charge_id=charge_id,
        account_id=account_id,
        amount=1000,
    )
    refund = await retry_after_lost_response(
        stripe.refund, idempotency_key="r", charge_id=charge_id, amount=500
    )
    stripe_objects = [fake_stripe.list_objects(kind) for kind in ("transfer", "refund")]
    assert [[item["id"] for item in items] for items in stripe_objects] == [
        [transfer.id],
        [refund.id],
    ]


async def test_an_old_refund_is_found_past_the_first_page(fake_stripe, stripe):
    charge_id = await create_paid_charge(fake_stripe, stripe)
    refunds = [
        await stripe.refund(idempotency_key=f"r{n}", charge_id=charge_id, amount=1)
        for n in range(11)
    ]
    assert await stripe.find_refund(idempotency_key="r0", charge_id=charge_id) == refunds[0]


async def test_refunded_money_cannot_be_paid_out(fake_stripe, stripe):
    charge_id, account_id = (
        await create_paid_charge(fake_stripe, stripe),
        await create_onboarded_payee(fake_stripe, stripe),
    )
    assert (await stripe.refund(idempotency_key="r", charge_id=charge_id)).amount == 280_000
    with pytest.raises(InvalidError, match="left of the payment"):
        await stripe.transfer(
            idempotency_key="t", charge_id=charge_id, account_id=account_id, amount=100
        )


async def test_a_converted_charge_pays_out_the_same_share_of_what_arrived(fake_stripe, stripe):
    charge_id = await create_paid_charge(fake_stripe, stripe, "EUR", settlement=(300_000, "usd"))
    order = {
        "charge_id": charge_id,
        "account_id": await create_onboarded_payee(fake_stripe, stripe),
    }
    transfer = await stripe.transfer(idempotency_key="t", amount=140_000, **order)
    assert (transfer.amount, transfer.currency) == (150_000, "USD")


async def test_a_pending_refund_can_fail_later(fake_stripe, stripe):
    fake_stripe.refund_status = "pending"
    charge_id = await create_paid_charge(fake_stripe, stripe)
    refund = await stripe.refund(idempotency_key="r", charge_id=charge_id)
    webhook = fake_stripe.complete_refund(refund.id, succeeded=False)
    event = stripe.parse_webhook(webhook.body, webhook.signature)
    updated_refund = await stripe.find_refund(idempotency_key="r", charge_id=charge_id)
    assert (refund.status, updated_refund.status, event.charge_id) == (
        "pending",
        "failed",
        charge_id,
    )
    assert updated_refund.failure_reason == "expired_or_canceled_card"


async def test_a_chargeback_shows_on_the_payment(fake_stripe, stripe):
    fake_stripe.open_dispute(await create_paid_charge(fake_stripe, stripe))
    assert (await create_checkout(stripe)).disputed


@pytest.mark.parametrize("status", [409, 429, 500])
async def test_an_outage_is_temporary(fake_stripe, stripe, status):
    fake_stripe.failure_status = status
    with pytest.raises(UnavailableError):
        await create_checkout(stripe)


async def test_the_check_names_a_wrong_key_or_an_inactive_account(fake_stripe, stripe):
    await stripe.check()
    with pytest.raises(UnavailableError, match="secret key"):
        await StripePayments("sk_wrong", "whsec", base_url=fake_stripe.url).check()
    fake_stripe.charges_enabled = False
    with pytest.raises(InvalidError, match="activate"):
        await stripe.check()


async def test_forged_changed_and_stale_webhooks_are_refused(fake_stripe, stripe):
    webhook = fake_stripe.pay((await create_checkout(stripe)).session_id)
    for body, signature in [
        (webhook.body + b" ", webhook.signature),
        (b"\xff", webhook.signature),
        (webhook.body, None),
        (webhook.body, "t=1,v1=é"),
        (webhook.body, fake_stripe.sign(webhook.body, secret="other").signature),
        (webhook.body, fake_stripe.sign(webhook.body, age=400).signature),
    ]:
        with pytest.raises(ForbiddenError):
            stripe.parse_webhook(body, signature)
    with pytest.raises(InvalidError):
        stripe.parse_webhook(b"[]", fake_stripe.sign(b"[]").signature)


@pytest.mark.parametrize(
    ("currency", "expected"),
    [("USD", 500), ("JPY", 500), ("ISK", 50_000), ("UGX", 50_000), ("KWD", 500)],
)
def test_amounts_are_sent_in_stripes_units(currency, expected):
    assert to_stripe_amount(500, currency) == expected


@given(st.integers(1, 10**10), st.sampled_from(sorted(get_currency_codes())))
def test_an_amount_converts_exactly_or_is_refused(amount, currency):
    try:
        stripe_amount = to_stripe_amount(amount, currency)
    except InvalidError:
        assert amount % 100
    else:
        assert from_stripe_amount(stripe_amount, currency) == amount


@pytest.mark.parametrize("money", [(49, "USD"), (100_000_000, "USD"), (1234, "KWD"), (0, "JPY")])
def test_an_amount_that_stripe_cannot_take_is_refused(money):
    with pytest.raises(InvalidError):
        check_chargeable(*money)


@pytest.mark.parametrize(
    "form",
    [{"mood": "payment"}, {"mode": "pay"}, {"line_items[0][price_data][unit_amount]": "5"}],
)
def test_the_fake_refuses_what_the_sdk_does_not_declare(form):
    assert find_validation_error(parse_nested_form(form), SessionCreateParams)


async def test_the_check_refuses_automatic_payouts(fake_stripe, stripe, monkeypatch):
    schedule = {"interval": "manual"}
    account = {
        **fake_stripe._retrieve_platform_account({}),
        "settings": {"payouts": {"schedule": schedule}},
    }
    monkeypatch.setattr(fake_stripe, "_retrieve_platform_account", lambda _: account)
    await stripe.check()

    schedule["interval"] = "daily"
    with pytest.raises(InvalidError, match="drain held money"):
        await stripe.check()
