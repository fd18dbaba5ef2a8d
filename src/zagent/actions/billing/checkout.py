"""Send Payment: creates a Stripe Checkout link on demand.

An invoice has at most one open checkout.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from zagent.actions.billing.payees import refresh_payee
from zagent.actions.billing.progress import (
    authorize_booking,
    build_payment_path,
    enqueue_reconciliation,
    lock_deal,
    select_deal_invoice,
)
from zagent.actions.billing.stripe_gateway import (
    NO_STRIPE_MESSAGE,
    get_stripe_gateway,
)
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, ActorResolver
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import format_payment_group
from zagent.domain.billing.fulfilment import Progress, explain_disallowed_step
from zagent.domain.billing.payments import Checkout
from zagent.domain.billing.settlement import is_checkout_due
from zagent.domain.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
)
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import format_long_date
from zagent.gateways.stripe_amounts import MAX_HOLD_DURATION, check_chargeable
from zagent.store.accounts import accounts
from zagent.store.billing import payments
from zagent.store.billing.invoices import deal_billings, invoices
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers
lazy from zagent.gateways.payments import Payment

STRIPE_POLL_INTERVAL = timedelta(minutes=30)
"""The polling interval for unsettled payments, which makes up for lost webhooks."""
_RECONCILE_TIMEOUT_SECONDS = 8


def find_card_payment_blocker(tx: Transaction, offer: Offer, progress: Progress) -> str | None:
    """Return why the deal's next invoice cannot be paid through Stripe, or None if it can."""
    invoice = progress.next_invoice
    if not progress.is_payable or invoice is None or invoice.status == "void":
        return explain_disallowed_step(progress, "mark-paid")
    if deal_billings.get_or_raise(tx, offer.id).issuer_id != offer.talent_id:
        return "The talent's agency collects for this deal. Pay the invoice instead."
    # The talent's side accepts the work on a recorded deal, so holding would protect nobody.
    if progress.is_recorded:
        return "This deal was signed elsewhere. Pay the invoice instead."
    if not tx.settings.stripe_secret_key:
        return f"{NO_STRIPE_MESSAGE} Pay the invoice instead."
    if accounts.get_or_raise(tx, offer.brand_id).is_demo:
        return "A demo account cannot pay through Stripe."
    # Accept a payment only if it can be paid out.
    if not payments.load_payout_settings(tx, offer.talent_id).stripe_ready:
        return "The talent has not set up Stripe payouts. Pay the invoice instead."
    due_on = offer.terms.due_on
    if progress.work == "awaited" and due_on and due_on - tx.now.date() > MAX_HOLD_DURATION:
        return (
            f"Stripe cannot hold money until the work is due. Pay the invoice instead, or pay "
            f"through Stripe from {format_long_date(due_on - MAX_HOLD_DURATION)}."
        )
    try:
        check_chargeable(invoice.amount, offer.terms.currency or "")
    except InvalidError as error:
        return error.detail
    return None


def _get_or_create_checkout(
    tx: Transaction, actor: Actor, offer_id: str, invoice_id: str | None
) -> tuple[Checkout, str]:
    """Authorize the brand, and return the invoice's open checkout and its payment description."""
    access, offer, progress = authorize_booking(tx, actor, offer_id, "paid")
    access.require_permission("sign")
    if access.side != "visitor":
        raise ForbiddenError("Only the brand pays.")
    if progress.is_payable:
        progress = select_deal_invoice(tx, offer, progress, invoice_id)
    if reason := find_card_payment_blocker(tx, offer, progress):
        raise ConflictError(reason, code="not_payable")
    rate_limits.consume_turn_quota(tx, actor.account.id)
    assert progress.next_invoice
    invoice = invoices.get_or_raise(tx, progress.next_invoice.id)
    # A retry reuses the idempotency key, so this must not change when the invoice gets its number.
    description = (
        f"{accounts.get_or_raise(tx, offer.talent_id).name}: {invoice.description}".partition("\n")[
            0
        ]
    )
    for checkout in payments.list_checkouts(tx, offer.id):
        if checkout.state == "open" and checkout.invoice_id == invoice.id:
            return checkout, description
    checkout = Checkout(
        generate_id("co"),
        offer.id,
        offer.room_id,
        invoice.balance,
        invoice.currency,
        tx.now,
        invoice_id=invoice.id,
    )
    enqueue_reconciliation(tx, checkout, STRIPE_POLL_INTERVAL)
    return payments.checkouts.insert(tx, checkout), description


def _record_checkout_session(
    tx: Transaction, stale_checkout: Checkout, payment: Payment | None
) -> str | None:
    """Store the Stripe session id, and return the payment URL if the checkout is still payable.

    The URL is released only after its session is stored, so that every payment can be reconciled.
    """
    _, offer = lock_deal(tx, stale_checkout)
    checkout = payments.checkouts.get_or_raise(tx, stale_checkout.id)
    if checkout.state != "open":
        return None
    if payment is None or payment.status == "expired":
        payments.checkouts.update(tx, checkout, state="closed")
        return None
    if checkout.session_id is None:
        payments.checkouts.update(tx, checkout, session_id=payment.session_id)
    if checkout.session_id != payment.session_id:
        return None
    progress = payments.load_progress(tx, offer)
    if payment.url and progress.is_payable and is_checkout_due(progress, checkout):
        return payment.url
    enqueue_reconciliation(tx, checkout)
    return None


async def _require_ready_payee(services: Services, offer_id: str) -> None:
    """Ask Stripe again, because the talent's account may have been deleted without a webhook."""
    offer = await services.db.read(offers.get_or_raise, offer_id)
    if not (await refresh_payee(services, offer.talent_id)).stripe_ready:
        raise ConflictError(
            "Stripe cannot pay the talent at present. Pay the invoice instead.", code="not_payable"
        )


async def start_checkout(
    services: Services, get_actor: ActorResolver, offer_id: str, invoice_id: str | None = None
) -> str:
    """Return the Checkout URL for `invoice_id` or the next invoice, reusing an open session."""
    db = services.db
    payment_page_url = services.settings.public_url + build_payment_path(offer_id)
    # The second attempt handles an existing session that has expired or was already paid.
    for _ in range(2):
        checkout, description = await db.write(
            lambda tx: _get_or_create_checkout(tx, get_actor(tx), offer_id, invoice_id)
        )
        stripe = get_stripe_gateway(services)
        if checkout.session_id:
            payment = await stripe.fetch_payment(checkout.session_id)
        else:
            try:
                await _require_ready_payee(services, offer_id)
                payment = await stripe.create_checkout(
                    idempotency_key=checkout.id,
                    reference=offer_id,
                    amount=checkout.amount,
                    currency=checkout.currency,
                    description=description,
                    success_url=f"{payment_page_url}/return",
                    cancel_url=payment_page_url,
                )
            except InvalidError, ConflictError:
                await db.write(_record_checkout_session, checkout, None)
                raise
        if url := await db.write(_record_checkout_session, checkout, payment):
            return url
        await _wait_for_reconciliation(services, offer_id)
    raise ConflictError(
        "An earlier payment is being checked. Look again in a minute.", code="checking"
    )


async def handle_checkout_return(
    services: Services, get_actor: ActorResolver, offer_id: str
) -> None:
    """Reconcile the offer's open checkout now. The redirect itself is not proof of payment."""

    def reconcile_open_checkouts(tx: Transaction) -> None:
        authorize_booking(tx, get_actor(tx), offer_id)
        for checkout in payments.list_checkouts(tx, offer_id):
            if checkout.state == "open":
                enqueue_reconciliation(tx, checkout)

    await services.db.write(reconcile_open_checkouts)
    await _wait_for_reconciliation(services, offer_id)


async def _wait_for_reconciliation(services: Services, offer_id: str) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_RECONCILE_TIMEOUT_SECONDS):
            await services.worker.wait_until_group_idle(format_payment_group(offer_id))
