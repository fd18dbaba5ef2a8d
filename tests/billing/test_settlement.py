from uuid import uuid4

import pytest

from tests.support.booking_driver import BookingDriver, build_stripe_settings
from tests.support.fake_stripe import FakeStripe
from tests.support.harness import build_terms
from zagent.actions.queries.billing import list_pending_steps
from zagent.domain.accounts.attribution import Attribution
from zagent.store.billing.invoices import deal_billings, list_deal_payments
from zagent.store.deals.offers import offers

DEPOSIT, BALANCE = 120000, 240000
"""The instalments of `build_deposit_terms`, with tax."""


def build_deposit_terms(**changes):
    schedule = [
        {"amount": 100000, "trigger": "booking", "due_days": 7},
        {"amount": 200000, "trigger": "delivery", "due_days": 30},
    ]
    return build_terms(fee=300000, payment_schedule=schedule, tax_percent=20, **changes)


@pytest.fixture
def stripe_booking(create_harness):
    with FakeStripe() as stripe:
        harness = create_harness(**build_stripe_settings(stripe))
        yield BookingDriver(harness, build_deposit_terms(), stripe=stripe)


def list_balances(booking):
    """Return each invoice's status and balance, after checking that they agree with the ledger."""
    invoices = booking.list_invoices()
    signs = {"direct_payment": 1, "payment": 1, "transfer": 0}
    ledger_total = sum(signs.get(kind, -1) * amount for kind, amount in booking.ledger)
    payments = booking.harness.read(list_deal_payments, booking.id)
    assert ledger_total == sum(payment.amount for payment in payments)
    assert ledger_total == sum(invoice["paid_amount"] for invoice in invoices)
    return [(invoice["status"], invoice["balance"]) for invoice in invoices]


def record_payment(booking, index, amount, status=None, **fields):
    body = {"amount": amount, "client_id": uuid4().hex, **fields}
    path = f"/invoices/{booking.list_invoices()[index]['id']}/payments"
    return booking.talent.post(path, body, status)


def list_brand_steps(booking):
    steps = booking.harness.read(list_pending_steps, [booking.brand.id], "visitor")
    return [step.text for step in steps]


def test_a_deposit_arrives_in_two_transfers_and_the_balance_waits_for_delivery(
    create_harness, database_url
):
    booking = BookingDriver(create_harness(database_url=database_url), build_deposit_terms())
    assert list_brand_steps(booking) == []
    booking.send_invoice(0)
    for _ in range(2):
        assert record_payment(booking, 0, 50000, client_id="first")["paid_amount"] == 50000
    assert list_brand_steps(booking) == ["Pay $700, due 11 January 2027"]
    record_payment(booking, 0, 70000, received_on="2027-01-03")
    assert list_balances(booking) == [("paid", 0), ("scheduled", BALANCE)]
    assert (booking.status, list_brand_steps(booking)) == ("ACCEPTED", [])
    assert booking.get_payment_view(booking.brand)["money"] == "$1,200 is paid, and $2,400 remains."
    for person in (booking.talent, booking.brand):
        booking.submit_step(person, "cancel", status=409)

    assert booking.deliver_and_complete()["offer"]["status"] == "DELIVERED"
    assert booking.get_payment_view(booking.talent)["next"] == "Send the invoice for $2,400"
    view = booking.submit_step(booking.brand, "mark-paid")
    assert view["timeline"][-1]["text"].endswith("marked $2,400 as paid.")
    assert booking.submit_step(booking.talent, "confirm-paid")["offer"]["status"] == "COMPLETED"
    assert list_balances(booking) == [("paid", 0), ("paid", 0)]


def test_an_invalid_payment_is_refused_with_its_values_and_a_mistake_is_reversed(harness):
    booking = BookingDriver(harness)
    for amount, text in ((280001, "$2,800.01"), (-500, "-$5"), (0, "$0")):
        detail = record_payment(booking, 0, amount, 422)["detail"]
        assert text in detail and "$2,800 " in detail
    assert "9 March 2027" in record_payment(booking, 0, 1, 422, received_on="2027-03-09")["detail"]

    path = f"/invoices/{record_payment(booking, 0, 280000)['id']}/payments"
    (payment,) = booking.brand.get(path)["payments"]
    assert booking.status == "PAID" and "commission_amount" not in payment
    for _ in range(2):
        booking.talent.post(f"{path}/{payment['id']}/reverse")
    assert (booking.status, list_balances(booking)) == ("ACCEPTED", [("sent", 280000)])
    booking.submit_step(booking.talent, "cancel", status=409)
    reversal_id = booking.talent.get(path)["payments"][-1]["id"]
    booking.talent.post(f"{path}/{reversal_id}/reverse", status=409)


def test_a_repeated_or_stale_confirmation_does_not_pay_the_next_instalment(harness):
    booking = BookingDriver(harness, build_deposit_terms())
    booking.send_invoice(0)
    booking.send_invoice(1)
    deposit = list_balances(booking)[0][1]
    for _ in range(2):
        booking.talent.post(f"{booking.path}/steps/confirm-paid", {"amount": deposit})
    problem = booking.submit_step(booking.talent, "confirm-paid", status=409)
    assert problem["code"] == "invoice_needed"
    assert problem["invoice_id"] == booking.list_invoices()[1]["id"]
    assert list_balances(booking) == [("paid", 0), ("sent", BALANCE)]

    path, body = (
        f"{booking.path}/steps/confirm-paid",
        {"invoice_id": booking.list_invoices()[1]["id"]},
    )
    assert "now $2,400, not $1" in booking.talent.post(path, {**body, "amount": 100}, 409)["detail"]
    booking.talent.post(path, {"invoice_id": BookingDriver(harness).list_invoices()[0]["id"]}, 404)
    assert booking.talent.post(path, body)["offer"]["status"] == "PAID"


def test_a_credit_note_completes_a_deal_or_makes_a_refund_due(harness):
    booking = BookingDriver(harness)
    booking.deliver_and_complete()
    path = f"/invoices/{record_payment(booking, 0, 270000)['id']}/credit-notes"
    booking.talent.post(path, {"net_amount": 30000, "reason": "Posted late", "client_id": "a"})
    view = booking.get_payment_view(booking.talent)
    assert (view["offer"]["status"], view["next"]) == ("COMPLETED", "Pay $200 back")
    booking.submit_step(booking.brand, "confirm-refund")
    assert list_balances(booking) == [("paid", 0)]


@pytest.mark.parametrize(
    ("paid_amount", "requester", "expected_balances"),
    [
        (DEPOSIT, "brand", [("void", -30000), ("void", 0), ("paid", 0)]),
        (50000, "brand", [("void", 0), ("void", 0), ("sent", 40000)]),
        (DEPOSIT, "talent", [("void", -DEPOSIT), ("void", 0)]),
    ],
)
def test_cancelling_credits_invoices_and_charges_only_a_brand_that_cancels(
    harness, paid_amount, requester, expected_balances
):
    booking = BookingDriver(harness, build_deposit_terms(cancellation_fee_percent=25))
    record_payment(booking, 0, paid_amount)
    booking.submit_step(getattr(booking, requester), "request-cancellation")
    other_party = booking.talent if requester == "brand" else booking.brand
    booking.submit_step(other_party, "agree-cancellation")
    assert list_balances(booking) == expected_balances
    assert [bool(invoice["number"]) for invoice in booking.list_invoices()[:2]] == [True, False]

    if paid_amount == DEPOSIT:
        claim_text = booking.submit_step(booking.brand, "mark-paid")["timeline"][-1]["text"]
        assert claim_text.endswith("marked $2,400 as paid.")
        booking.submit_step(booking.talent, "deny-paid")
        booking.submit_step(booking.brand, "confirm-refund")
    else:
        assert list_brand_steps(booking) == ["Pay $400, due 3 February 2027"]
        booking.submit_step(booking.talent, "confirm-paid")
    assert not any(balance for _, balance in list_balances(booking))


@pytest.mark.parametrize("resolution", ["confirm-paid", "amount", "ruling"])
def test_a_transfer_that_crosses_a_cancellation_is_recorded_and_owed_back(harness, resolution):
    booking = BookingDriver(harness)
    booking.submit_step(booking.talent, "cancel")
    assert "can still be marked as paid" in booking.deal.visitor.list_message_texts()[-1]
    booking.submit_step(booking.brand, "mark-paid", "Sent on Monday")
    assert booking.get_payment_view(booking.talent)["next"] == "Confirm that $2,800 arrived"
    if resolution == "confirm-paid":
        booking.submit_step(booking.talent, "confirm-paid")
    elif resolution == "amount":
        record_payment(booking, 0, 280000)
    else:
        booking.submit_step(booking.talent, "deny-paid")
        booking.submit_step(booking.brand, "dispute", "Here is the bank's receipt")
        operator = harness.create_user("Ops", "operator")
        assert len(operator.get("/disputes")["disputes"]) == 1
        for _ in range(2):
            operator.post(f"{booking.path}/ruling", {"ruling": "refund", "note": "It was paid"})
    assert (booking.status, list_balances(booking)) == ("CANCELLED", [("void", -280000)])
    assert booking.get_payment_view(booking.talent)["next"] == "Pay $2,800 back"
    booking.submit_step(booking.brand, "confirm-refund")
    assert booking.ledger == [("direct_payment", 280000), ("direct_refund", 280000)]


@pytest.mark.parametrize("outcome", ["COMPLETED", "CANCELLED"])
def test_the_talent_alone_ends_a_deal_that_was_signed_elsewhere(harness, outcome):
    booking = BookingDriver(harness, build_deposit_terms(cancellation_fee_percent=25))
    recorder = Attribution(user_name="Mara", account_id=booking.talent.id, account_name="Mara")
    harness.write(
        lambda tx: offers.update(tx, offers.get_or_raise(tx, booking.id), recorded_by=recorder)
    )
    booking.send_invoice(0)
    assert list_brand_steps(booking) == []
    record_payment(booking, 0, DEPOSIT)
    if outcome == "COMPLETED":
        booking.submit_step(booking.talent, "deliver", "Posted")
        booking.submit_step(booking.talent, "complete")
        record_payment(booking, 1, BALANCE)
    else:
        booking.talent.post(f"{booking.path}/steps/cancel", {"is_cancelled_by_brand": True})
        booking.submit_step(booking.talent, "confirm-refund")
        assert booking.ledger[-1] == ("direct_refund", 30000)
    assert booking.status == outcome
    assert not any(balance for _, balance in list_balances(booking))


def test_stripe_pays_each_instalment_once_and_holds_it_until_the_work_is_accepted(stripe_booking):
    booking, stripe = stripe_booking, stripe_booking.stripe
    stale_webhook = stripe.pay(booking.start_checkout())
    record_payment(booking, 0, 20000)
    booking.post_webhook(stale_webhook)
    booking.pay()
    assert booking.list_stripe_amounts("refund") == [DEPOSIT]
    assert list_balances(booking) == [("paid", 0), ("scheduled", BALANCE)]
    assert (booking.status, booking.list_stripe_amounts("transfer")) == ("ACCEPTED", [])

    booking.deliver_and_complete()
    assert (booking.status, booking.list_stripe_amounts("transfer")) == ("DELIVERED", [100000])
    booking.pay()
    assert booking.list_stripe_amounts("transfer") == [100000, BALANCE]
    assert (booking.status, list_balances(booking)) == ("COMPLETED", [("paid", 0), ("paid", 0)])


def test_cancelling_refunds_what_stripe_holds_and_the_talent_owes_the_rest(stripe_booking):
    booking = stripe_booking
    record_payment(booking, 0, 20000)
    charge_id = booking.pay()
    booking.stripe.objects[charge_id]["amount_refunded"] = 10001
    booking.harness.advance_time(days=4)
    assert list_balances(booking)[0] == ("paid", 0)

    booking.submit_step(booking.talent, "request-cancellation")
    booking.submit_step(booking.brand, "agree-cancellation")
    assert list_balances(booking) == [("void", -20000), ("void", 0)]
    assert booking.get_payment_view(booking.talent)["next"] == "Pay $200 back"


def test_a_cancellation_fee_paid_through_stripe_is_transferred(create_harness):
    with FakeStripe() as stripe:
        harness = create_harness(**build_stripe_settings(stripe))
        terms = build_deposit_terms(cancellation_fee_percent=50)
        booking = BookingDriver(harness, terms, stripe=stripe)
        booking.submit_step(booking.brand, "cancel")

        booking.pay()

        assert booking.ledger == [("payment", 180000), ("transfer", 180000)]


@pytest.mark.parametrize(("is_live", "expected"), [(True, ("draft", 12000)), (False, ("void", 0))])
def test_cancelling_keeps_the_share_of_sales_only_from_live_work(create_harness, is_live, expected):
    booking = BookingDriver(create_harness(), build_deposit_terms(sales_commission_percent=10))
    period = {"starts_on": "2027-01-01", "ends_on": "2027-01-03", "client_id": "january"}
    booking.brand.post(f"/offers/{booking.id}/sales-reports", {**period, "sales_amount": 100000})
    if is_live:
        booking.submit_step(booking.talent, "deliver", "The reel is live.")
        booking.submit_step(booking.brand, "request-cancellation")
    booking.submit_step(booking.talent, "agree-cancellation" if is_live else "cancel")

    assert list_balances(booking) == [("void", 0), ("void", 0), expected]


def test_an_amended_agreement_states_no_total_that_a_sent_invoice_contradicts(create_harness):
    booking = BookingDriver(create_harness(), build_deposit_terms())
    path = f"/offers/{booking.id}"
    assert "the total is $3,600" in str(booking.brand.get(f"{path}/agreement"))
    booking.send_invoice(0)
    booking.harness.advance_time(days=1)

    amendment = {"version": 1, "terms": {"tax_percent": 10}, "client_id": "tax"}
    booking.talent.post(f"{path}/amend", amendment)
    for person in (booking.brand, booking.talent):
        person.post(f"{path}/approve", {"version": 2})

    assert list_balances(booking) == [("sent", DEPOSIT), ("scheduled", 220000)]
    agreement_text = str(booking.brand.get(f"{path}/agreement"))
    assert "already sent keeps its tax rate" in agreement_text
    assert "the total is" not in agreement_text


def test_stripe_is_not_offered_where_the_agency_collects(stripe_booking):
    booking = stripe_booking
    agency = booking.harness.create_user("Agency", "agency")
    booking.harness.write(
        lambda tx: deal_billings.update(
            tx, deal_billings.get_or_raise(tx, booking.id), issuer_id=agency.id
        )
    )
    assert "agency collects" in booking.brand.post(f"{booking.path}/checkout", status=409)["detail"]


def test_the_room_offers_send_payment_only_while_there_is_something_to_pay(harness):
    booking = BookingDriver(harness, build_deposit_terms())

    def has_button():
        path = f"/dashboard/conversations/{booking.deal.visitor.room_id}"
        return "Send Payment" in harness.http.get(path, headers=booking.brand.headers).text

    assert has_button()
    for person, step in ((booking.brand, "mark-paid"), (booking.talent, "confirm-paid")):
        booking.submit_step(person, step)
        assert not has_button()
    booking.send_invoice(1)
    assert has_button()
