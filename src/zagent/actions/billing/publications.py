"""Marks deliverable items as live, and corrects them."""

from zagent.actions.billing.progress import build_payment_path
from zagent.actions.billing.steps import submit_fulfilment_step
from zagent.actions.commitments.deliverables import sync_items
from zagent.actions.core.authorization import Actor, RoomAccess, authorize_room_row
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.notifications import append_action_receipt, send_notification
from zagent.actions.core.rate_limits import consume_turn_quota
from zagent.domain.billing.fulfilment import Progress, list_allowed_steps
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError
from zagent.domain.core.values import get_other_side
from zagent.domain.deals.deliverables import (
    TIME_ZONE_TOLERANCE,
    DeliverableItem,
    Publication,
    map_item_titles,
)
from zagent.domain.terms.terms import format_long_date
from zagent.store.billing.payments import load_progress
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import deliverable_items, list_deal_items
from zagent.store.deals.offers import offers


def find_item_edit_blocker(progress: Progress) -> str | None:
    if progress.outcome == "CANCELLED":
        return "This deal is cancelled, so its items cannot change."
    if progress.deleted_side:
        return "The other side has deleted their account, so this deal's items cannot change."
    return None


def announce_deal_change(tx: Transaction, access: RoomAccess, offer_id: str, text: str) -> None:
    """Tell both sides what the caller did. `text` is the sentence without its subject."""
    text, path = f"{access.attribution.sentence_subject} {text}", build_payment_path(offer_id)
    append_action_receipt(tx, access, text, offer=offer_id, path=path)
    send_notification(
        tx,
        access.room,
        get_other_side(access.side),
        text,
        attribution=access.attribution,
        offer=offer_id,
        path=path,
    )
    emit_event(tx, DealActivityRecorded(access.room))


def _authorize_item_edit(
    tx: Transaction, actor: Actor, item_id: str, audit_action: str
) -> tuple[RoomAccess, DeliverableItem, Progress]:
    access, item = authorize_room_row(tx, actor, deliverable_items, item_id, "item", audit_action)
    if access.side != "host":
        raise ForbiddenError("Only the talent's side can say that work is live.")
    access.require_permission("sign")
    progress = load_progress(tx, offers.get_or_raise(tx, item.offer_id, lock=True))
    if reason := find_item_edit_blocker(progress):
        raise ConflictError(reason, code="step_not_open")
    return access, item, progress


def mark_item_live(
    tx: Transaction, actor: Actor, item_id: str, publication: Publication
) -> DeliverableItem:
    """Set or correct the item's URL and live date. The last pending item delivers the deal."""
    access, item, progress = _authorize_item_edit(tx, actor, item_id, "marked work as live")
    today, was_live = access.room.get_current_date(tx.now), item.live_on is not None
    url, live_on = publication.url, publication.live_on or item.live_on or today
    if live_on > today + TIME_ZONE_TOLERANCE:
        raise InvalidError(
            f"The live date, {format_long_date(live_on)}, is after today, "
            f"{format_long_date(today)}. Mark the work once it is live.",
            code="future_date",
        )
    if (item.url, item.live_on) == (url, live_on):
        return item
    deliverable_items.update(tx, item, url=url, live_on=live_on)
    items = list_deal_items(tx, item.offer_id)
    title = map_item_titles(items)[item.id]
    description = f"{title} went live on {format_long_date(live_on)}{f': {url}' if url else '.'}"
    is_last = not was_live and all(other_item.live_on for other_item in items)
    if is_last and "deliver" in list_allowed_steps(progress, "host"):
        submit_fulfilment_step(tx, actor, item.offer_id, "deliver", description)
    else:
        consume_turn_quota(tx, actor.account.id)
        verb = "made a correction" if was_live else "marked work as live"
        announce_deal_change(tx, access, item.offer_id, f"{verb}. {description}")
    return item


def mark_item_pending(tx: Transaction, actor: Actor, item_id: str) -> DeliverableItem:
    """Undo `mark_item_live`, unless the deal has been delivered since."""
    access, item, progress = _authorize_item_edit(tx, actor, item_id, "marked work as not live")
    if not item.live_on:
        return item
    if progress.work != "awaited":
        raise ConflictError(
            "The work is delivered. You can still correct an item's link and live date.",
            code="step_not_open",
        )
    consume_turn_quota(tx, actor.account.id)
    deliverable_items.update(tx, item, url=None, live_on=None)
    title = map_item_titles(list_deal_items(tx, item.offer_id))[item.id]
    announce_deal_change(tx, access, item.offer_id, f"made a correction. {title} is not live yet.")
    # The terms may have been amended while the item was live.
    sync_items(tx, offers.get_or_raise(tx, item.offer_id))
    return item
