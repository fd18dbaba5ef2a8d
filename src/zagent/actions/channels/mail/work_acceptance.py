"""Lets a brand accept delivered work by replying "Accept" to an email that asked for it."""

from collections.abc import Iterable

from zagent.actions.billing.steps import submit_fulfilment_step
from zagent.actions.channels.mail.shown_cards import list_email_seqs
from zagent.actions.channels.mail.threads import get_thread_actor
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.core.authorization import authorize_room
from zagent.domain.billing.fulfilment import list_allowed_steps
from zagent.domain.channels.channels import Thread
from zagent.domain.channels.reply_codes import ReplyCode, parse_reply_code
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.message_data import PersonData
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.billing.payments import list_checkouts, load_progress
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import find_current_offer


def find_delivered_offer(tx: Transaction, room: Room) -> Offer | None:
    """Return the room's offer if its work awaits acceptance, and no amendment awaits an answer."""
    offer = find_current_offer(tx, room) if room.stage == "BOOKED" else None
    if offer is None or offer.amendment:
        return None
    progress = load_progress(tx, offer)
    can_accept = "complete" in list_allowed_steps(progress, "visitor")
    return offer if can_accept and progress.work == "delivered" else None


def is_acceptable_by_reply(tx: Transaction, offer: Offer) -> bool:
    """Return False if acceptance would release money at Stripe.

    Anyone to whom our email was forwarded has the secret reply address, and can forge `From`.
    """
    checkouts = list_checkouts(tx, offer.id)
    return not any(checkout.state in ("open", "clearing", "held") for checkout in checkouts)


def accept_work_by_reply(
    tx: Transaction,
    room: Room,
    thread: Thread,
    text: str,
    data: PersonData,
    references: Iterable[str],
) -> bool:
    """Accept the delivered work if the contact's `text` says only that, and return whether it did.

    "Yes" is not enough, because it may answer another question.
    """
    if thread.side != "visitor" or not text.lstrip("\"'“ ").casefold().startswith("accept"):
        return False
    if not ((offer := find_delivered_offer(tx, room)) and is_acceptable_by_reply(tx, offer)):
        return False
    actor = get_thread_actor(tx, room, thread)
    access = authorize_room(tx, actor, room.id)
    if parse_reply_code(text, (actor.user or actor.account).name) != ReplyCode("accept", None):
        return False
    # The answered email must be no older than the latest delivery.
    answered_seq = max(list_email_seqs(thread, references), default=0)
    later_messages = rooms.list_messages_after(tx, room.id, "visitor", answered_seq)
    is_stale = not answered_seq or any("delivers_work" in item.data for item in later_messages)
    if is_stale or not access.can_sign:
        return False
    route_replies_to_channel(tx, room, "visitor", "email")
    data = {**data, "channel": "email"}
    rooms.append_pane_message(
        tx, room.id, "visitor", "person", "form", text, data, attribution=access.attribution
    )
    submit_fulfilment_step(tx, actor, offer.id, "complete")
    return True
