"""The only job that moves money. It fetches a payment's state from Stripe and acts on it.

Webhook payloads are never trusted, and every step is idempotent: the destination of the funds is
committed before Stripe is called, and Stripe is searched for an existing transfer or refund before
one is created.
"""

from dataclasses import dataclass
from datetime import timedelta

from zagent.actions.billing.checkout import STRIPE_POLL_INTERVAL
from zagent.actions.billing.movements import apply_checkout_amount, apply_checkout_refund
from zagent.actions.billing.payees import enqueue_payee_check
from zagent.actions.billing.progress import (
    build_payment_path,
    enqueue_reconciliation,
    lock_deal,
    record_card_event,
    refresh_progress,
)
from zagent.actions.billing.stripe_gateway import get_stripe_gateway
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ReconcileCheckout
from zagent.actions.core.notifications import send_notification
from zagent.domain.billing.payments import CHARGEBACK_MESSAGE, UNPAID_STATES, Checkout
from zagent.domain.billing.settlement import is_checkout_due
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side
from zagent.gateways.payments import FundsMovement, Payment, StripePayments
from zagent.store.billing import payments
from zagent.store.billing.payments import checkouts
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction

# A chargeback or a failed refund can come months later, and its webhook can be lost.
_CHARGEBACK_WINDOW = timedelta(days=210)
_SETTLED_POLL_INTERVAL = timedelta(days=3)


@dataclass(frozen=True)
class _CheckoutSnapshot:
    checkout: Checkout
    is_payable: bool
    payee_account_id: str


async def reconcile_checkout(services: Services, job: ReconcileCheckout, job_row: JobRow) -> None:
    db, stripe = services.db, get_stripe_gateway(services)
    checkout = await db.read(checkouts.get_or_raise, job.checkout_id)
    if checkout.session_id is None:
        return await services.worker.finish(job_row, _close_sessionless_checkout, checkout)
    payment = await stripe.fetch_payment(checkout.session_id)
    snapshot = await db.write(_apply_payment_status, checkout, payment)
    if payment.status == "open" and not snapshot.is_payable:
        payment = await stripe.expire_checkout(payment.session_id)
        snapshot = await db.write(_apply_payment_status, checkout, payment)

    movement, error_message = None, None
    if snapshot.checkout.state in ("paying_out", "refunding") and not snapshot.checkout.error:
        try:
            movement = await _transfer_or_refund(stripe, snapshot, payment)
        except InvalidError as error:
            error_message = error.detail
        payment = await stripe.fetch_payment(payment.session_id)
    return await services.worker.finish(
        job_row, _save_reconciliation_result, snapshot.checkout, payment, movement, error_message
    )


async def _transfer_or_refund(
    stripe: StripePayments, snapshot: _CheckoutSnapshot, payment: Payment
) -> FundsMovement | None:
    """Create the checkout's transfer or refund.

    If funds cannot move now, look up an existing one.
    """
    checkout, remaining_amount = snapshot.checkout, payment.amount - payment.refunded
    idempotency_key, charge_id = checkout.idempotency_key, checkout.charge_id or ""
    can_move_funds = remaining_amount > 0 and (checkout.contested or not payment.disputed)
    if checkout.state == "refunding":
        if can_move_funds:
            return await stripe.refund(idempotency_key=idempotency_key, charge_id=charge_id)
        return await stripe.find_refund(idempotency_key=idempotency_key, charge_id=charge_id)
    payee_id = snapshot.payee_account_id
    if can_move_funds and payee_id and (await stripe.fetch_payee(payee_id)).ready:
        return await stripe.transfer(
            idempotency_key=idempotency_key,
            charge_id=charge_id,
            account_id=payee_id,
            amount=remaining_amount,
        )
    return await stripe.find_transfer(idempotency_key=idempotency_key, charge_id=charge_id)


def _close_sessionless_checkout(tx: Transaction, stale_checkout: Checkout) -> None:
    """Close a checkout whose Stripe session was never stored, and whose URL nobody received."""
    lock_deal(tx, stale_checkout)
    checkout = checkouts.get_or_raise(tx, stale_checkout.id)
    if checkout.session_id is None:
        checkouts.update(tx, checkout, state="closed")
    else:
        enqueue_reconciliation(tx, checkout)


def _send_payment_notification(
    tx: Transaction, checkout: Checkout, side: Side, notification_text: str
) -> None:
    room, offer = lock_deal(tx, checkout)
    send_notification(
        tx, room, side, notification_text, offer=offer.id, path=build_payment_path(offer.id)
    )


def _apply_payment_status(
    tx: Transaction, stale_checkout: Checkout, payment: Payment
) -> _CheckoutSnapshot:
    """Update the checkout and its deal from `payment.status`, and return the resulting state."""
    _, offer = lock_deal(tx, stale_checkout)
    checkout = checkouts.get_or_raise(tx, stale_checkout.id)
    is_due = is_checkout_due(payments.load_progress(tx, offer), checkout)
    was_clearing = is_due and checkout.state == "clearing"
    if payment.status == "paid" and checkout.state in UNPAID_STATES:
        _record_received_payment(tx, checkout, payment, is_due)
        if was_clearing and not checkout.is_applied:
            record_card_event(tx, checkout, "card-failed")
    elif payment.status == "processing" and checkout.state == "open":
        checkouts.update(tx, checkout, state="clearing")
        if is_due:
            record_card_event(tx, checkout, "card-clearing")
    elif payment.status in ("failed", "expired") and checkout.state in ("open", "clearing"):
        checkouts.update(tx, checkout, state="closed")
        if was_clearing:
            record_card_event(tx, checkout, "card-failed")
        elif payment.status == "failed":
            _send_payment_notification(
                tx, checkout, "visitor", "Your payment through Stripe failed. Nothing was taken."
            )
    payee_account_id = payments.load_payout_settings(tx, offer.talent_id).stripe_account or ""
    return _CheckoutSnapshot(
        checkouts.get_or_raise(tx, stale_checkout.id),
        is_due and payments.load_progress(tx, offer).is_payable,
        payee_account_id,
    )


def _record_received_payment(
    tx: Transaction, checkout: Checkout, payment: Payment, is_due: bool
) -> None:
    """Hold a successful payment, or mark it for refund if it was not due or its amount differs."""
    matches_checkout = (payment.amount, payment.currency) == (checkout.amount, checkout.currency)
    received_fields = {"amount": payment.amount, "currency": payment.currency}
    checkouts.update(tx, checkout, state="held", charge_id=payment.charge_id, **received_fields)
    payments.record_checkout_ledger_entry(tx, checkout, "payment", payment.amount)
    if matches_checkout and is_due:
        checkouts.update(tx, checkout, is_applied=True)
        apply_checkout_amount(tx, checkout, payment.amount)
        record_card_event(tx, checkout, "card-paid")
    else:
        checkouts.update(tx, checkout, state="refunding")
        amount_text = format_money(payment.amount, payment.currency)
        _send_payment_notification(
            tx,
            checkout,
            "visitor",
            f"Your payment of {amount_text} was not due, so it is being refunded.",
        )


def _save_reconciliation_result(
    tx: Transaction,
    stale_checkout: Checkout,
    payment: Payment,
    movement: FundsMovement | None,
    error_message: str | None,
) -> None:
    """Record the transfer, refund, error or chargeback, and poll an unsettled checkout again."""
    lock_deal(tx, stale_checkout)
    checkout = checkouts.get_or_raise(tx, stale_checkout.id)
    if checkout.state == "settled":
        return
    is_pending = movement is not None and movement.status == "pending"
    if checkout.state not in UNPAID_STATES and not is_pending:
        transfer = movement if checkout.state == "paying_out" else None
        _record_refunds_and_transfer(tx, checkout, payment, transfer)
    if movement and movement.status == "failed":
        error_message = f"The refund failed ({movement.failure_reason or 'no reason given'})."
    if error_message and checkout.idempotency_key == stale_checkout.idempotency_key:
        checkouts.update(tx, checkout, error=error_message)
    if payment.disputed and not checkout.contested:
        checkouts.update(tx, checkout, contested=True, error=CHARGEBACK_MESSAGE)
        notification_text = (
            "The brand's bank has disputed the payment. The operator has been asked to look."
        )
        _send_payment_notification(tx, checkout, "host", notification_text)
    if checkout.state in ("open", "clearing", "paying_out", "refunding") and not checkout.error:
        enqueue_reconciliation(tx, checkout, STRIPE_POLL_INTERVAL)
    elif checkout.charge_id and tx.now < checkout.created_at + _CHARGEBACK_WINDOW:
        enqueue_reconciliation(tx, checkout, _SETTLED_POLL_INTERVAL)
    if checkout.state == "paying_out" and not checkout.error:
        # The transfer is waiting for the payee, whose account may have been deleted.
        enqueue_payee_check(tx, lock_deal(tx, checkout)[1].talent_id)


def _record_refunds_and_transfer(
    tx: Transaction, checkout: Checkout, payment: Payment, transfer: FundsMovement | None
) -> None:
    """Update the ledger and the checkout from `payment.refunded` and `transfer`.

    Stripe's refund total is authoritative, so refunds made in its dashboard are recorded too.
    """
    refund_delta = payment.refunded - checkout.refunded
    if refund_delta:
        payments.record_checkout_ledger_entry(
            tx, checkout, "refund" if refund_delta > 0 else "refund_failed", abs(refund_delta)
        )
        checkouts.update(tx, checkout, refunded=payment.refunded)
        apply_checkout_refund(tx, checkout, refund_delta)
    refund_text = format_money(abs(refund_delta), checkout.currency)
    if refund_delta > 0:
        _send_payment_notification(
            tx, checkout, "visitor", f"{refund_text} has been refunded to you through Stripe."
        )

    if transfer:
        transferred_amount = (
            transfer.amount if transfer.currency == checkout.currency else checkout.remaining_amount
        )
        payments.record_checkout_ledger_entry(
            tx, checkout, "transfer", transferred_amount, transfer.id
        )
        checkouts.update(tx, checkout, state="paid_out")
        transfer_text = format_money(transfer.amount, transfer.currency)
        _send_payment_notification(
            tx, checkout, "host", f"{transfer_text} has been transferred to your Stripe account."
        )
    elif checkout.state == "paid_out":
        if refund_delta:
            error_message = "Its refunds changed after the talent was paid. Settle it in Stripe."
            checkouts.update(tx, checkout, error=error_message)
    elif not checkout.remaining_amount and checkout.state != "refunded":
        was_fee_payment = checkout.state != "refunding"
        checkouts.update(tx, checkout, state="refunded", error=None)
        if was_fee_payment:
            checkouts.update(tx, checkout, is_applied=False)
            record_card_event(tx, checkout, "card-reversed")
    elif checkout.remaining_amount and checkout.state == "refunded":
        checkouts.update(tx, checkout, state="refunding", error="The refund failed later on.")
        notification_text = (
            f"The refund of {refund_text} failed. The operator has been asked to look."
        )
        _send_payment_notification(tx, checkout, "visitor", notification_text)
    elif refund_delta > 0 and checkout.state != "refunding":
        _send_payment_notification(
            tx,
            checkout,
            "host",
            f"The operator refunded {refund_text} of the payment to the brand.",
        )
    if refund_delta and checkout.is_applied:
        refresh_progress(tx, *lock_deal(tx, checkout))
