"""Loads what blocks a booking in a room."""

from zagent.domain.deals.amendment_blockers import evaluate_amendment_blockers
from zagent.domain.deals.blockers import BookingBlockers, evaluate_booking_blockers
from zagent.domain.deals.offer import Offer
from zagent.domain.mandates.breaches import Breach
from zagent.domain.mandates.mentions import has_restricted_names, list_mention_breaches
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store import mandates
from zagent.store.accounts import accounts
from zagent.store.commitments import list_room_commitments
from zagent.store.core.transaction import Transaction
from zagent.store.queries.brand_texts import load_brand_texts


def list_room_mentions(tx: Transaction, room: Room, terms: Terms) -> list[Breach]:
    """Return a breach for each restricted name that the brand has written in the current deal."""
    mandate, commitments = mandates.find_room_mandate(tx, room), list_room_commitments(tx, room)
    if not has_restricted_names(mandate, commitments):
        return []
    brand = accounts.get_or_raise(tx, room.get_account_id("visitor"))
    today, texts = room.get_current_date(tx.now), load_brand_texts(tx, [room.id])[room.id]
    return list_mention_breaches(mandate, commitments, terms, brand, today, texts)


def find_booking_blockers(tx: Transaction, room: Room, terms: Terms) -> BookingBlockers:
    """Return the calendar conflicts and mandate breaches that `terms` has in `room`."""
    mandate = mandates.find_room_mandate(tx, room)
    commitments = list_room_commitments(tx, room)
    brand = accounts.get_or_raise(tx, room.get_account_id("visitor"))
    today, mentions = room.get_current_date(tx.now), list_room_mentions(tx, room, terms)
    return evaluate_booking_blockers(
        mandate, commitments, terms, brand, today, room.instructions, mentions
    )


def find_amendment_blockers(
    tx: Transaction, room: Room, offer: Offer, terms: Terms
) -> BookingBlockers:
    """Return the conflicts and breaches that changing the booked `offer` to `terms` causes."""
    mandate, commitments = mandates.find_room_mandate(tx, room), list_room_commitments(tx, room)
    brand, today = accounts.get_or_raise(tx, offer.brand_id), room.get_current_date(tx.now)
    return evaluate_amendment_blockers(
        mandate, commitments, room.get_deal_instructions(offer.id), offer, terms, brand, today
    )
