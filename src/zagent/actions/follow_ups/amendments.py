"""Follow-ups of booked deals: a renewal before paid usage ends, and an amendment's expiry."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from functools import partial

from zagent.actions.commitments.deliverables import find_usage_end
from zagent.actions.deals.offers import drop_amendment
from zagent.actions.deals.renewals import draft_renewal
from zagent.actions.follow_ups.timer import FollowUp
from zagent.domain.rooms.rooms import Room
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

RENEWAL_LEAD_TIME = timedelta(days=14)
AMENDMENT_LIFETIME = timedelta(days=14)


def iter_amendment_follow_ups(tx: Transaction, room: Room) -> Iterator[FollowUp]:
    """Yield follow-ups for every booked deal in `room`, including completed ones."""
    for offer in offers.list_room_offers(tx, room.id):
        if amendment := offer.amendment:
            reason = f"The amendment has expired after {AMENDMENT_LIFETIME.days} days."
            yield FollowUp(
                f"expire:{offer.id}:{amendment.version}",
                amendment.proposed_at + AMENDMENT_LIFETIME,
                partial(drop_amendment, tx, room, offer, reason),
            )
            continue
        is_renewable = offer.stage == "BOOKED" and offer.status != "DISPUTED" and not offer.is_demo
        if not is_renewable or not offer.terms.paid_usage_days or offer.terms.perpetual_use:
            continue
        ends_on = find_usage_end(tx, offer)
        if ends_on and ends_on >= tx.now.date():
            yield FollowUp(
                f"renew:{offer.id}:{ends_on}",
                datetime.combine(ends_on - RENEWAL_LEAD_TIME, time(), UTC),
                partial(draft_renewal, tx, room, offer, ends_on),
            )
