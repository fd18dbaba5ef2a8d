from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.booking_driver import BookingDriver, build_stripe_settings
from tests.support.fake_stripe import FakeStripe
from tests.support.harness import build_terms
from zagent.actions.billing import reconcile
from zagent.domain.core.errors import UnavailableError
from zagent.store.billing.payments import has_unsettled_payments

FEE = 280000
PAYMENT_ENTRY, TRANSFER_ENTRY, REFUND_ENTRY = ("payment", FEE), ("transfer", FEE), ("refund", FEE)


@pytest.fixture
def fake_stripe():
    with FakeStripe() as stripe:
        yield stripe


@pytest.fixture
def booking(create_harness, fake_stripe):
    return BookingDriver(create_harness(**build_stripe_settings(fake_stripe)), stripe=fake_stripe)


@pytest.fixture
def operator(booking):
    return booking.harness.create_user("Ops", "operator")


def resolve_failed_payment(operator, remedy):
    """Apply `remedy` to the only payment awaiting the operator and return its error text."""
    (payment,) = operator.get("/payments")["payments"]
    operator.post(f"/payments/{payment['id']}/resolve", {"remedy": remedy})
    return payment["trouble"]


def test_money_is_held_until_completion_then_transferred_once(
    create_harness, database_url, fake_stripe
):
    booking = BookingDriver(
        create_harness(database_url=database_url, **build_stripe_settings(fake_stripe)),
        stripe=fake_stripe,
    )
    with ThreadPoolExecutor(3) as pool:
        responses = pool.map(
            lambda _: booking.brand.request("POST", f"{booking.path}/checkout"), "abc"
        )
    (session,) = {response.json()["url"].rpartition("/")[2] for response in responses}

    paid_webhook = fake_stripe.pay(session)
    assert [booking.post_webhook(paid_webhook)["duplicate"] for _ in range(2)] == [False, True]
    assert (booking.status, booking.list_stripe_amounts("transfer")) == ("PAID", [])
    assert booking.harness.read(has_unsettled_payments, booking.brand.id)
    booking.brand.post(f"{booking.path}/checkout", status=409)
    booking.submit_step(booking.brand, "cancel", status=409)

    booking.deliver_and_complete()
    for event_type in ("checkout.session.completed", "checkout.session.expired"):
        booking.post_webhook(fake_stripe.create_webhook(event_type, session))
    booking.harness.advance_time(days=2)
    assert (booking.status, booking.ledger) == ("COMPLETED", [PAYMENT_ENTRY, TRANSFER_ENTRY])
    assert [(t["amount"], t["destination"]) for t in fake_stripe.list_objects("transfer")] == [
        (FEE, booking.stripe_account_id)
    ]
    assert not booking.harness.read(has_unsettled_payments, booking.brand.id)


def test_situation_12_a_cancelled_deal_is_refunded_once_and_the_next_starts_clean(
    create_harness, fake_stripe
):
    harness = create_harness(**build_stripe_settings(fake_stripe))
    exclusive_terms = build_terms(fee=336000, exclusivity_days=30, starts_on="2027-03-01")
    booking = BookingDriver(harness, exclusive_terms, stripe=fake_stripe)
    deal, rival = booking.deal, harness.create_deal(booking.talent, harness.create_brand("Rival"))
    booking.pay()
    assert rival.visitor.propose(build_terms(starts_on="2027-03-01"))["verdict"] == "decline"

    booking.submit_step(booking.brand, "request-cancellation", "Launch moved")
    for _ in range(2):
        booking.submit_step(booking.talent, "agree-cancellation")
    booking.post_webhook(
        fake_stripe.create_webhook("refund.updated", fake_stripe.list_objects("refund")[0]["id"])
    )
    assert (booking.status, booking.list_stripe_amounts("refund")) == ("CANCELLED", [336000])
    assert booking.ledger == [("payment", 336000), ("refund", 336000)]
    assert rival.visitor.propose(build_terms(starts_on="2027-03-01"))["verdict"] == "accept"

    assert deal.visitor.propose({"currency": "USD", "fee": FEE})["verdict"] == "ask"
    assert deal.visitor.propose(build_terms())["verdict"] == "accept"
    new_offer = deal.visitor.find_offer()
    assert new_offer["id"] != booking.id
    assert (new_offer["version"], new_offer["status"], new_offer["approved_by"]) == (1, "DRAFT", [])
    assert new_offer["terms"] == build_terms(payment_days=30)
    deal.visitor.approve()
    deal.host.approve()
    second = deal.brand.get(f"/offers/{new_offer['id']}/payment")
    assert (second["progress"]["money"], second["ledger"]) == ("unpaid", [])


def test_a_webhook_proves_nothing_by_itself(booking, fake_stripe):
    session = booking.start_checkout()
    premature_webhook = fake_stripe.create_webhook(
        "checkout.session.async_payment_succeeded", session
    )
    booking.post_webhook(fake_stripe.sign(premature_webhook.body, secret="whsec_other"), 403)
    booking.post_webhook(fake_stripe.sign(premature_webhook.body, age=3600), 403)
    assert booking.post_webhook(premature_webhook) == {"duplicate": False}
    assert (booking.status, booking.ledger) == ("ACCEPTED", [])


def test_a_bank_debit_counts_when_it_clears_in_any_webhook_order(booking, fake_stripe):
    failing_session = booking.start_checkout()
    booking.post_webhook(fake_stripe.pay(failing_session, delayed=True))
    assert booking.get_payment_view(booking.brand)["progress"]["money"] == "clearing"
    booking.brand.post(f"{booking.path}/checkout", status=409)
    booking.post_webhook(fake_stripe.complete_payment(failing_session, succeeded=False))

    session = booking.start_checkout()
    completed_webhook = fake_stripe.pay(session, delayed=True)
    booking.post_webhook(fake_stripe.complete_payment(session))
    booking.post_webhook(completed_webhook)
    assert (booking.status, booking.ledger) == ("PAID", [PAYMENT_ENTRY])


def test_a_payment_is_noticed_with_no_webhook_at_all(booking, fake_stripe):
    fake_stripe.expire_session(booking.start_checkout())
    fake_stripe.pay(booking.start_checkout())
    booking.harness.advance_time(hours=1)
    assert (booking.status, booking.ledger) == ("PAID", [PAYMENT_ENTRY])


def test_the_second_of_two_paid_checkouts_is_refunded(booking, fake_stripe):
    first = booking.start_checkout()
    booking.post_webhook(fake_stripe.expire_session(first))
    second_charge = booking.pay()
    fake_stripe.objects[first]["status"] = "open"
    booking.post_webhook(fake_stripe.pay(first))
    booking.deliver_and_complete()
    assert booking.ledger == [PAYMENT_ENTRY, PAYMENT_ENTRY, REFUND_ENTRY, TRANSFER_ENTRY]
    assert fake_stripe.list_objects("transfer")[0]["source_transaction"] == second_charge
    assert fake_stripe.list_objects("refund")[0]["charge"] != second_charge


@pytest.mark.parametrize("step", ["cancel", "mark-paid"])
def test_a_payment_that_is_no_longer_due_is_refunded(booking, fake_stripe, step):
    late_webhook = fake_stripe.pay(booking.start_checkout())
    booking.submit_step(booking.brand, step)
    booking.post_webhook(late_webhook)
    assert (booking.ledger, booking.list_stripe_amounts("refund")) == (
        [PAYMENT_ENTRY, REFUND_ENTRY],
        [FEE],
    )
    assert booking.status == ("CANCELLED" if step == "cancel" else "ACCEPTED")


def test_cancelling_closes_an_open_link(booking, fake_stripe):
    session = booking.start_checkout()
    booking.submit_step(booking.talent, "cancel")
    assert fake_stripe.objects[session]["status"] == "expired"


def test_a_payment_of_the_wrong_amount_is_refunded(booking, fake_stripe):
    session = booking.start_checkout()
    fake_stripe.objects[session]["amount_total"] = 100
    booking.post_webhook(fake_stripe.pay(session))
    assert (booking.status, booking.ledger) == ("ACCEPTED", [("payment", 100), ("refund", 100)])


@pytest.mark.parametrize("kind", ["transfer", "refund"])
@pytest.mark.parametrize("fault", ["lost answer", "crash before our commit"])
def test_money_moves_once_when_stripe_acted_and_we_did_not_record_it(
    booking, fake_stripe, monkeypatch, kind, fault
):
    def raise_unavailable(*_):
        raise UnavailableError("The store went away.")

    booking.pay()
    with monkeypatch.context() as patch:
        if fault == "lost answer":
            fake_stripe.responses_to_drop = 1
        else:
            patch.setattr(reconcile, "_save_reconciliation_result", raise_unavailable)
        booking.deliver_and_complete() if kind == "transfer" else booking.submit_step(
            booking.talent, "cancel"
        )
    assert (booking.list_stripe_amounts(kind), booking.ledger) == ([FEE], [PAYMENT_ENTRY])

    fake_stripe.expire_idempotency_keys()
    booking.harness.advance_time(days=2)
    assert (booking.list_stripe_amounts(kind), booking.ledger) == (
        [FEE],
        [PAYMENT_ENTRY, (kind, FEE)],
    )


def test_a_click_during_an_outage_can_be_repeated(booking, fake_stripe):
    fake_stripe.responses_to_drop = 1
    booking.brand.post(f"{booking.path}/checkout", status=503)
    booking.pay()
    assert (len(fake_stripe.list_objects("checkout.session")), booking.status) == (1, "PAID")


@pytest.mark.parametrize(
    ("ruling", "status", "entry"),
    [("release", "COMPLETED", TRANSFER_ENTRY), ("refund", "CANCELLED", REFUND_ENTRY)],
)
def test_a_dispute_holds_the_money_for_the_operator(booking, operator, ruling, status, entry):
    booking.pay()
    booking.submit_step(booking.talent, "deliver", "Posted")
    booking.submit_step(booking.brand, "dispute", "Wrong product")
    booking.submit_step(booking.brand, "complete", status=409)
    booking.submit_step(booking.talent, "withdraw-dispute", status=409)
    booking.harness.advance_time(days=30)
    assert booking.ledger == [PAYMENT_ENTRY]
    assert operator.get("/disputes")["disputes"][0]["timeline"][-1]["note"] == "Wrong product"

    opposite_ruling = "refund" if ruling == "release" else "release"
    for submitted_ruling, expected_status in ((ruling, 200), (ruling, 200), (opposite_ruling, 409)):
        operator.post(
            f"{booking.path}/ruling",
            {"ruling": submitted_ruling, "note": "Seen both"},
            expected_status,
        )
    assert (booking.status, booking.ledger) == (status, [PAYMENT_ENTRY, entry])
    assert booking.list_stripe_amounts("transfer") + booking.list_stripe_amounts("refund") == [FEE]


@pytest.mark.parametrize("initial_status", ["pending", "succeeded"])
def test_a_failed_refund_waits_for_the_operator_and_is_then_made_once(
    booking, fake_stripe, operator, initial_status
):
    booking.pay()
    fake_stripe.refund_status = initial_status
    booking.submit_step(booking.talent, "cancel")
    booking.post_webhook(
        fake_stripe.complete_refund(fake_stripe.list_objects("refund")[0]["id"], succeeded=False)
    )
    fake_stripe.refund_status = "succeeded"
    booking.harness.advance_time(hours=2)
    assert booking.list_stripe_amounts("refund") == []

    assert "refund failed" in resolve_failed_payment(operator, "retry")
    reversal_entries = (
        [REFUND_ENTRY, ("refund_failed", FEE)] if initial_status == "succeeded" else []
    )
    assert (booking.list_stripe_amounts("refund"), booking.ledger) == (
        [FEE],
        [PAYMENT_ENTRY, *reversal_entries, REFUND_ENTRY],
    )


@pytest.mark.parametrize("remedy", ["retry", "settle"])
def test_a_chargeback_stops_the_transfer_even_if_its_webhook_is_lost(
    booking, fake_stripe, operator, remedy
):
    fake_stripe.open_dispute(booking.pay())
    booking.deliver_and_complete()
    assert booking.list_stripe_amounts("transfer") == []

    assert "bank has disputed" in resolve_failed_payment(operator, remedy)
    is_won = remedy == "retry"
    assert booking.ledger == [PAYMENT_ENTRY, TRANSFER_ENTRY if is_won else ("settled", FEE)]
    assert booking.get_payment_view(booking.talent)["progress"]["money"] == (
        "released" if is_won else "unpaid"
    )


@pytest.mark.parametrize(("refunded_amount", "transfer_amounts"), [(80000, [200000]), (FEE, [])])
def test_what_was_refunded_in_stripes_dashboard_is_not_also_transferred(
    booking, fake_stripe, refunded_amount, transfer_amounts
):
    fake_stripe.objects[booking.pay()]["amount_refunded"] = refunded_amount
    booking.deliver_and_complete()
    assert booking.list_stripe_amounts("transfer") == transfer_amounts
    assert booking.ledger == [
        PAYMENT_ENTRY,
        ("refund", refunded_amount),
        *(("transfer", amount) for amount in transfer_amounts),
    ]


def test_a_transfer_waits_for_a_payee_that_stripe_has_restricted(booking, fake_stripe):
    booking.pay()
    fake_stripe.objects[booking.stripe_account_id]["capabilities"]["transfers"] = "inactive"
    booking.deliver_and_complete()
    assert booking.list_stripe_amounts("transfer") == []
    booking.post_webhook(fake_stripe.complete_onboarding(booking.stripe_account_id))
    assert booking.ledger == [PAYMENT_ENTRY, TRANSFER_ENTRY]


def test_no_money_is_taken_until_the_talent_can_receive_it(create_harness, fake_stripe):
    booking = BookingDriver(create_harness(**build_stripe_settings(fake_stripe)))
    links = {booking.talent.post("/payouts/stripe")["url"] for _ in range(2)}
    assert "invoice" in booking.brand.post(f"{booking.path}/checkout", status=409)["detail"]
    (link,) = links
    fake_stripe.complete_onboarding(link.rpartition("/")[2])
    booking.harness.advance_time(minutes=5)
    assert booking.start_checkout().startswith("cs_")


def test_no_money_is_taken_for_longer_than_stripe_can_hold_it(create_harness, fake_stripe):
    booking = BookingDriver(
        create_harness(**build_stripe_settings(fake_stripe)),
        build_terms(due_on="2027-05-01"),
        stripe=fake_stripe,
    )
    error = booking.brand.post(f"{booking.path}/checkout", status=409)
    assert "from 31 January 2027" in error["detail"]
    booking.harness.advance_time(days=27)
    booking.pay()

    booking.harness.advance_time(days=81)

    for pane in (booking.deal.host, booking.deal.visitor):
        assert "may not hold this deal's payment past 1 May 2027" in pane.list_message_texts()[-1]


def test_a_chargeback_lost_after_the_transfer_is_in_the_ledger(booking, fake_stripe, operator):
    charge = booking.pay()
    booking.deliver_and_complete()
    booking.post_webhook(fake_stripe.open_dispute(charge))

    assert "bank has disputed" in resolve_failed_payment(operator, "settle")
    booking.post_webhook(fake_stripe.open_dispute(charge))
    assert (booking.list_stripe_amounts("transfer"), booking.ledger) == (
        [FEE],
        [PAYMENT_ENTRY, TRANSFER_ENTRY, ("settled", FEE)],
    )
