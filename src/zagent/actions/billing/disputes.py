"""Operator actions: ruling on disputes, and resolving payments that are blocked at Stripe."""

from typing import Literal

from zagent.actions.billing.movements import (
    apply_checkout_amount,
    record_direct_payment,
    record_direct_refund,
)
from zagent.actions.billing.progress import (
    advance_deal,
    enqueue_reconciliation,
    lock_deal,
    record_card_event,
)
from zagent.actions.core.authorization import AccountAccess, Actor, require_operator
from zagent.domain.billing.fulfilment import DisputeRuling, apply_ruling
from zagent.domain.billing.messages import PAYMENT_RULINGS
from zagent.domain.billing.payments import CHARGEBACK_MESSAGE, PLATFORM_HELD_STATES, Checkout
from zagent.domain.core.errors import ConflictError, InvalidError, NotFoundError
from zagent.domain.deals.offer import Offer
from zagent.store.billing import payments
from zagent.store.billing.invoices import invoices
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers

Remedy = Literal["retry", "settle"]


def resolve_dispute(
    tx: Transaction, actor: Actor, offer_id: str, ruling: DisputeRuling, note: str
) -> Offer:
    """Apply the operator's `ruling` to a disputed deal. Repeating a ruling is a no-op."""
    require_operator(actor)
    if (unlocked_offer := offers.get(tx, offer_id)) is None:
        raise NotFoundError("offer")
    room, offer = lock_deal(tx, unlocked_offer)
    progress = payments.load_progress(tx, offer)
    is_repeat = any(
        milestone.what in (ruling, PAYMENT_RULINGS[ruling])
        for milestone in payments.list_milestones(tx, [offer.id])
    )
    if is_repeat and not progress.disputed_by:
        return offer
    new_progress = apply_ruling(progress, ruling)
    if not note:
        raise InvalidError(
            "Give the reason for the ruling. Both sides will see it.", code="note_needed"
        )
    if ruling == "refund" and (claim := progress.claimed_invoice):
        record_direct_payment(tx, invoices.get_or_raise(tx, claim.id), claim.amount)
    elif progress.refund != new_progress.refund == "confirmed":
        record_direct_refund(tx, offer.id)
    event = PAYMENT_RULINGS[ruling] if progress.outcome else ruling
    access = AccountAccess(actor, actor.account, None)
    advance_deal(tx, room, offer, new_progress, event, access, note=note)
    return offer


def resolve_payment_error(
    tx: Transaction, actor: Actor, checkout_id: str, remedy: Remedy
) -> Checkout:
    """Clear a checkout's error.

    `retry` reconciles it again; `settle` records a manual fix at Stripe.
    """
    require_operator(actor)
    if (unlocked_checkout := payments.checkouts.get(tx, checkout_id)) is None:
        raise NotFoundError("payment")
    lock_deal(tx, unlocked_checkout)
    checkout = payments.checkouts.get_or_raise(tx, checkout_id)
    if not checkout.error:
        raise ConflictError("This payment is not waiting for you.", code="no_trouble")
    was_charged_back = checkout.error == CHARGEBACK_MESSAGE and checkout.state != "refunding"
    # Stripe replays the error for a reused idempotency key, so a new attempt needs a new key.
    payments.checkouts.update(tx, checkout, error=None, attempt=checkout.attempt + 1)
    if remedy == "retry":
        enqueue_reconciliation(tx, checkout)
    elif checkout.state in PLATFORM_HELD_STATES:
        # Unless the operator paid the talent by hand, the money went back to the brand.
        if was_charged_back or checkout.state == "refunding":
            apply_checkout_amount(tx, checkout, -checkout.remaining_amount)
        payments.checkouts.update(tx, checkout, state="settled")
        payments.record_checkout_ledger_entry(tx, checkout, "settled", checkout.remaining_amount)
        if was_charged_back:
            payments.checkouts.update(tx, checkout, is_applied=False)
            record_card_event(tx, checkout, "card-reversed", checkout.remaining_amount)
    elif was_charged_back and checkout.state == "paid_out":
        # The talent keeps the transfer, so the platform bears the chargeback.
        payments.record_checkout_ledger_entry(tx, checkout, "settled", checkout.remaining_amount)
    return checkout
