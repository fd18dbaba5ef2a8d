"""Reminds the talent's side of each due date that has items that are not live."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

from zagent.actions.billing.progress import build_payment_path
from zagent.actions.core.notifications import get_party_name, send_notification
from zagent.actions.follow_ups.timer import (
    FIRST_REMINDER_DELAY,
    FollowUp,
    get_global_end_of_day,
    iter_reminder_pair,
)
from zagent.domain.deals.deliverables import describe_items
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import format_long_date
from zagent.store.billing.payments import load_progress
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import list_deal_items
from zagent.store.deals.offers import list_room_offers


def iter_item_reminders(tx: Transaction, room: Room) -> Iterator[FollowUp]:
    for offer in list_room_offers(tx, room.id):
        if not offer.booked_at or offer.is_demo or not load_progress(tx, offer).is_active:
            continue
        pending_items = (item for item in list_deal_items(tx, offer.id) if not item.live_on)
        for due_on, items in groupby(pending_items, key=lambda item: item.due_on):
            if due_on is None:
                continue
            name = f"items:{offer.id}:{due_on}"
            description = f"{describe_items(items)}, due {format_long_date(due_on)}"
            due_at = max(offer.booked_at + FIRST_REMINDER_DELAY, get_global_end_of_day(due_on))
            send_reminder = partial(_send_reminder, tx, room, offer, description)
            yield from iter_reminder_pair(tx, name, due_at, send_reminder)


def _send_reminder(
    tx: Transaction, room: Room, offer: Offer, description: str, is_last: bool
) -> None:
    notify = partial(send_notification, tx, room, offer=offer.id, path=build_payment_path(offer.id))
    suffix = " This is the last reminder." if is_last else ""
    notify("host", f"Overdue: {description}. If it is posted, mark it as live.{suffix}")
    if is_last:
        notify(
            "visitor",
            f"{get_party_name(tx, room, 'host')} has had a last reminder: {description}. "
            "If they do not answer, you can open a dispute.",
        )
