"""Follow-ups for booked deals: overdue steps, and payments near Stripe's maximum hold time."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import partial

from zagent.actions.billing.progress import build_payment_path, load_deal_formatter
from zagent.actions.core.notifications import send_notification
from zagent.actions.deals.reply_drafts import create_reminder_draft
from zagent.actions.follow_ups.invoice_reminders import iter_invoice_reminders
from zagent.actions.follow_ups.timer import (
    FIRST_REMINDER_DELAY,
    FollowUp,
    get_global_end_of_day,
    iter_reminder_pair,
)
from zagent.domain.billing.fulfilment import Progress, Step, find_pending_step
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import format_long_date
from zagent.gateways.stripe_amounts import MAX_HOLD_DURATION
from zagent.store.billing import payments
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.deals.deliverables import list_deal_items

HOLD_WARNING_LEAD_TIME = timedelta(days=10)


def iter_post_booking_follow_ups(tx: Transaction, room: Room) -> Iterator[FollowUp]:
    """Yield follow-ups for every booked deal in `room`: an earlier one may still be unpaid."""
    for offer in offers.list_room_offers(tx, room.id):
        if offer.booked_at and not offer.is_demo:
            progress = payments.load_progress(tx, offer)
            yield from _iter_step_reminders(tx, room, offer, progress)
            yield from iter_invoice_reminders(tx, room, offer, progress)
            yield from _iter_hold_expiry_warnings(tx, room, offer, progress)


def _send_payment_notification(
    tx: Transaction,
    room: Room,
    offer: Offer,
    side: Side,
    notification_text: str,
    email_text: str | None = None,
) -> None:
    fields = NoticeFields(offer=offer.id, path=build_payment_path(offer.id))
    if email_text:
        fields["email_text"] = email_text
    send_notification(tx, room, side, notification_text, **fields)


def _iter_step_reminders(
    tx: Transaction, room: Room, offer: Offer, progress: Progress
) -> Iterator[FollowUp]:
    milestones = payments.list_milestones(tx, [offer.id])
    formatter = load_deal_formatter(tx, room, offer)
    last_activity_at = milestones[-1].created_at if milestones else offer.booked_at
    assert last_activity_at
    due_dates: dict[Step, date | None] = {"mark-paid": None}  # Invoices have their own.
    if progress.work == "awaited":
        # `overdue_items.py` sends the reminders while an item is pending.
        has_pending_item = any(not item.live_on for item in list_deal_items(tx, offer.id))
        due_dates["deliver"] = None if has_pending_item else offer.terms.due_on

    def send_reminder(side: Side, text: str, is_last: bool) -> None:
        text += " This is the last reminder." if is_last else ""
        if side == "visitor" and room.is_reviewed:
            create_reminder_draft(tx, room, text, offer=offer.id, path=build_payment_path(offer.id))
            return
        is_review = find_pending_step(progress, side) == "complete"
        _send_payment_notification(
            tx,
            room,
            offer,
            side,
            text,
            "Just following up on the work that we sent you." if is_review else None,
        )
        if is_last:
            dispute_hint = (
                " If they do not answer, you can open a dispute." if progress.is_active else ""
            )
            notification_text = (
                f"{formatter.get_party_name(side)} has had a last reminder: "
                f"{formatter.format_pending_step(progress, side)}."
            )
            _send_payment_notification(
                tx, room, offer, get_other_side(side), notification_text + dispute_hint
            )

    for side in room.sides:
        if (step := find_pending_step(progress, side)) is None:
            continue
        due_at = last_activity_at + FIRST_REMINDER_DELAY
        text = f"Still waiting for you: {formatter.format_pending_step(progress, side)}."
        if step in due_dates:
            if (day := due_dates[step]) is None:
                continue
            due_at = max(due_at, get_global_end_of_day(day))
            text = f"Overdue: {formatter.format_pending_step(progress, side)}."
        name = f"{step}:{offer.id}:{len(milestones)}"
        yield from iter_reminder_pair(tx, name, due_at, partial(send_reminder, side, text))


def _iter_hold_expiry_warnings(
    tx: Transaction, room: Room, offer: Offer, progress: Progress
) -> Iterator[FollowUp]:
    def send_warning(hold_expires_at: datetime) -> None:
        notification_text = (
            f"Stripe may not hold this deal's payment past {format_long_date(hold_expires_at)}."
        )
        advice = (
            "The operator has yet to rule on the dispute."
            if progress.disputed_by
            else "Before then, complete or cancel the deal, or open a dispute for the operator."
        )
        for side in room.sides:
            _send_payment_notification(tx, room, offer, side, f"{notification_text} {advice}")

    for checkout in payments.list_checkouts(tx, offer.id) if progress.balance.held_amount else ():
        if checkout.state == "held":
            hold_expires_at = checkout.created_at + MAX_HOLD_DURATION
            yield FollowUp(
                f"hold:{checkout.id}",
                hold_expires_at - HOLD_WARNING_LEAD_TIME,
                partial(send_warning, hold_expires_at),
            )
