"""Keeps a booked deal's deliverable items consistent with its terms and its delivery."""

from datetime import date

from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.domain.core.errors import ConflictError
from zagent.domain.deals.deliverables import (
    DeliverableItem,
    calculate_usage_end,
    describe_items,
    find_web_urls,
    plan_remaining_items,
)
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import format_long_date
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import (
    deliverable_items,
    list_deal_items,
    list_items_due_between,
)

_MAX_CALENDAR_ITEMS = 500


def sync_items(tx: Transaction, offer: Offer) -> None:
    """Create, change or delete the items that are not live, so that they match `offer.terms`."""
    items = list_deal_items(tx, offer.id)
    pending_items = {(item.format, item.number): item for item in items if not item.live_on}
    new_items = []
    for planned in plan_remaining_items(offer.terms, [item for item in items if item.live_on]):
        if item := pending_items.pop((planned.format, planned.number), None):
            deliverable_items.update(tx, item, quantity=planned.quantity, due_on=planned.due_on)
        else:
            owner_ids = generate_id("it"), offer.id, offer.room_id, offer.talent_id
            new_items.append(
                DeliverableItem(
                    *owner_ids, planned.format, planned.number, planned.quantity, planned.due_on
                )
            )
    for item in pending_items.values():
        deliverable_items.delete(tx, item)
    deliverable_items.insert_many(tx, new_items)


def find_usage_end(tx: Transaction, offer: Offer) -> date | None:
    """Return the last day of the deal's paid usage, or None if it has none or it is perpetual.

    Each item's usage runs from its live date or, until it is live, from its due date.
    """
    start_dates = (item.live_on or item.due_on for item in list_deal_items(tx, offer.id))
    return calculate_usage_end(offer.terms, max(filter(None, start_dates), default=None))


def mark_pending_items_live(tx: Transaction, offer: Offer, note: str, today: date) -> None:
    """Apply the `deliver` step to the items. They take the URLs in `note` if that is unambiguous.

    A retainer with pending items cannot be delivered as a whole before its last month.
    """
    items = list_deal_items(tx, offer.id)
    pending_items = [item for item in items if not item.live_on]
    retainer, starts_on = offer.terms.retainer, offer.terms.starts_on
    if pending_items and retainer and starts_on:
        last_month_start = retainer.list_month_starts(starts_on)[-1]
        if today < last_month_start:
            raise ConflictError(
                f"This retainer's last month starts on {format_long_date(last_month_start)}, and "
                f"it has work to come: {describe_items(pending_items)}. Mark each post as live "
                "instead.",
                code="items_pending",
            )
    urls = find_web_urls(note)
    is_unambiguous = (
        len(urls) == len(pending_items) and len({item.format for item in pending_items}) == 1
    )
    for index, item in enumerate(pending_items):
        deliverable_items.update(
            tx, item, live_on=today, url=urls[index] if is_unambiguous else None
        )


def list_calendar_items(
    tx: Transaction, actor: Actor, first_day: date, last_day: date
) -> list[tuple[DeliverableItem, str]]:
    """Return the talent's items that are due in the inclusive range, with each brand's name."""
    talent_id = authorize_talent(tx, actor).account.id
    return list_items_due_between(tx, [talent_id], first_day, last_day, _MAX_CALENDAR_ITEMS)
