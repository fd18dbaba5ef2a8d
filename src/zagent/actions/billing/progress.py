"""Advances a booked deal, deriving its status, notifications and payments from its progress."""

from datetime import timedelta

from zagent.actions.billing.cancellation import cancel_invoices, offset_cancellation_fee
from zagent.actions.billing.instalments import draft_due_invoices
from zagent.actions.core.authorization import AccountAccess, Actor, RoomAccess, authorize_room_row
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.jobs import ReconcileCheckout
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.deals.offers import end_deal, update_offer
from zagent.domain.billing.fulfilment import (
    CardEvent,
    Progress,
    apply_balance,
    apply_invoice_change,
    select_invoice,
)
from zagent.domain.billing.messages import PAYMENT_RULINGS, DealEvent, DealFormatter
from zagent.domain.billing.payments import Checkout, Milestone
from zagent.domain.billing.settlement import is_checkout_due
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.billing import payments
from zagent.store.billing.invoices import invoices
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

_EVENTS_WITH_PAYMENT_STATE: tuple[DealEvent, ...] = (
    "card-paid",
    "payment-recorded",
    "payment-reversed",
    *PAYMENT_RULINGS.values(),
)


def build_payment_path(offer_id: str) -> str:
    return f"/offers/{offer_id}/payment"


def authorize_booking(
    tx: Transaction, actor: Actor, offer_id: str, audit_action: str | None = None
) -> tuple[RoomAccess, Offer, Progress]:
    access, offer = authorize_room_row(tx, actor, offers.offers, offer_id, "offer", audit_action)
    if not offer.booked_at:
        raise ConflictError(
            "This offer is not booked. Payment and delivery start once you both approve it.",
            code="not_booked",
        )
    return access, offer, payments.load_progress(tx, offer)


def select_deal_invoice(
    tx: Transaction, offer: Offer, progress: Progress, invoice_id: str | None
) -> Progress:
    """Return `progress` with `invoice_id`, if it is given, as its only payable invoice."""
    if invoice_id is None:
        return progress
    invoice = invoices.get(tx, invoice_id)
    if invoice is None or invoice.offer_id != offer.id:
        raise NotFoundError("invoice")
    return select_invoice(progress, invoice_id)


def lock_deal(tx: Transaction, offer: Offer | Checkout) -> tuple[Room, Offer]:
    """Lock and return the deal's room and offer without authorization, for jobs and operators."""
    room = rooms.rooms.get_or_raise(tx, offer.room_id, lock=True)
    offer_id = offer.offer_id if isinstance(offer, Checkout) else offer.id
    return room, offers.offers.get_or_raise(tx, offer_id, lock=True)


def load_deal_formatter(tx: Transaction, room: Room, offer: Offer) -> DealFormatter:
    return DealFormatter(
        offer, get_party_name(tx, room, "host"), get_party_name(tx, room, "visitor")
    )


def enqueue_reconciliation(
    tx: Transaction, checkout: Checkout, delay: timedelta | None = None
) -> None:
    job = ReconcileCheckout(checkout.room_id, checkout.id, checkout.offer_id, is_poll=bool(delay))
    jobs.enqueue_job(tx, job, delay)


def advance_deal(
    tx: Transaction,
    room: Room,
    offer: Offer,
    new_progress: Progress,
    event: DealEvent,
    access: AccountAccess | None = None,
    side: Side | None = None,
    note: str = "",
    *,
    amount: int | None = None,
    cancelled_by: Side | None = None,
) -> None:
    """Save `new_progress` and its milestone, update the payments and notify both sides.

    The caller must hold the room lock.
    """
    old_progress = payments.load_progress(tx, offer)
    if new_progress.outcome == "CANCELLED" and not old_progress.outcome:
        cancel_invoices(tx, room, offer, cancelled_by)
    elif old_progress.work == "awaited" != new_progress.work:
        draft_due_invoices(tx, offer, is_delivered=True)
    new_progress = _save_progress(tx, offer, new_progress)
    account_id = access.actor.account.id if access else None
    attribution = access.attribution if access and side else None
    payments.milestones.insert(
        tx,
        Milestone(
            generate_id("ms"), offer.id, event, side, account_id, note, tx.now, attribution, amount
        ),
    )
    emit_event(tx, DealActivityRecorded(room))

    formatter = load_deal_formatter(tx, room, offer)
    event_text = formatter.format_event(event, side, attribution, amount)
    email_text = formatter.format_brand_email(event, side, new_progress, amount)
    if email_text and note and event != "deliver" and side != "visitor":
        label = f"A note from {formatter.talent_name}" if side == "host" else "The reason given"
        email_text += f"\n\n{label}: “{note}”"
    if new_progress.outcome and not old_progress.outcome:
        end_deal(
            tx,
            room,
            offer,
            new_progress.status,
            f"{event_text} {formatter.format_outcome(new_progress)}",
            email_text,
        )
        return
    update_offer(tx, room, offer, status=new_progress.status)
    if event in _EVENTS_WITH_PAYMENT_STATE:
        event_text = f"{event_text} {formatter.format_payment_state(new_progress)}"
    for recipient_side in room.sides:
        text = f"{event_text} “{note}”" if note else event_text
        if next_step_text := formatter.format_pending_step(new_progress, recipient_side):
            text = f"{text} Next: {next_step_text[0].lower()}{next_step_text[1:]}."
        data = NoticeFields(offer=offer.id, path=build_payment_path(offer.id), quoted=bool(note))
        if recipient_side == "visitor" and email_text:
            data["email_text"] = email_text
            if event == "deliver":
                data |= {"note": note, "delivers_work": True}
        if recipient_side == side:
            append_receipt(tx, room.id, recipient_side, text, attribution=attribution, **data)
        else:
            send_notification(tx, room, recipient_side, text, attribution=attribution, **data)


def refresh_progress(tx: Transaction, room: Room, offer: Offer) -> None:
    """Derive the deal's status again after its invoices changed. The caller holds the room lock."""
    old_progress = payments.load_progress(tx, offer)
    progress = _save_progress(tx, offer, apply_invoice_change(old_progress))
    emit_event(tx, DealActivityRecorded(room))
    if progress.outcome and not old_progress.outcome:
        outcome_text = load_deal_formatter(tx, room, offer).format_outcome(progress)
        end_deal(tx, room, offer, progress.status, outcome_text)
    elif progress.status != offer.status:
        update_offer(tx, room, offer, status=progress.status)


def record_card_event(
    tx: Transaction, checkout: Checkout, card_event: CardEvent, amount: int | None = None
) -> None:
    """Advance the deal after the state of `checkout` changed."""
    room, offer = lock_deal(tx, checkout)
    progress = apply_invoice_change(payments.load_progress(tx, offer))
    advance_deal(tx, room, offer, progress, card_event, amount=amount or checkout.amount)


def _save_progress(tx: Transaction, offer: Offer, progress: Progress) -> Progress:
    """Enqueue the Stripe operations that are now due, and save `progress` with the new balance."""
    if progress.outcome == "CANCELLED":
        offset_cancellation_fee(tx, offer)
    checkouts = payments.list_checkouts(tx, offer.id)
    for checkout in checkouts:
        if checkout.state != "held":
            continue
        is_void = invoices.get_or_raise(tx, checkout.invoice_id).status == "void"
        if is_void or progress.can_release_held_payments:
            payments.checkouts.update(tx, checkout, state="refunding" if is_void else "paying_out")
            enqueue_reconciliation(tx, checkout)
    progress = apply_balance(progress, payments.load_deal_balance(tx, offer))
    payments.save_progress(tx, offer.id, progress)
    for checkout in checkouts:
        if checkout.state == "open" and not (
            progress.is_payable and is_checkout_due(progress, checkout)
        ):
            enqueue_reconciliation(tx, checkout)  # Expires the Checkout session.
    return progress
