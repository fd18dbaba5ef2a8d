"""Renewals: a drafted amendment that extends paid usage. Only the talent's side sees the draft."""

from datetime import date, timedelta

from zagent.actions.core.authorization import RoomAccess
from zagent.actions.core.notifications import get_party_name
from zagent.actions.deals.amendments import (
    build_amended_terms,
    create_amendment,
    load_amendment_confirmation,
    notify_of_amendment,
    require_amendable,
)
from zagent.actions.deals.approvals import apply_amendment_approval
from zagent.actions.deals.confirmations import require_counterable, require_rules_shown
from zagent.actions.deals.dispatches import send_dispatch
from zagent.actions.deals.offers import require_offer_version
from zagent.actions.rooms.cards import create_draft, discard_renewals
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import format_money
from zagent.domain.core.values import MAX_DAYS
from zagent.domain.deals.drafts import Dispatch, Draft
from zagent.domain.deals.offer import Offer
from zagent.domain.desk.amendment_pricing import list_unpriced_additions
from zagent.domain.mandates.pricing import PERIOD_DAYS, count_periods
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms, format_long_date
from zagent.store import mandates
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

_MAX_RENEWAL_PERIODS = 3
RENEWAL_PREFACE = "Sending this renewal from the page also approves it."


def draft_renewal(tx: Transaction, room: Room, offer: Offer, usage_ends_on: date) -> None:
    """Draft a priced renewal. If the mandate has no price for one, only notify the talent."""
    booked, booked_days = offer.terms, offer.terms.paid_usage_days or 0
    added_days = min(count_periods(booked_days), _MAX_RENEWAL_PERIODS) * PERIOD_DAYS
    if booked_days + added_days > MAX_DAYS:
        return
    discard_renewals(tx, offer)
    changes = Terms(paid_usage_days=booked_days + added_days)
    end_text = format_long_date(usage_ends_on)
    summary = f"Paid usage by {get_party_name(tx, room, 'visitor')} ends on {end_text}."
    try:
        terms = build_amended_terms(tx, room, offer, "host", changes)
    except InvalidError:  # The fee or the schedule is at its limit.
        terms = None
    if not terms or list_unpriced_additions(mandates.find_room_mandate(tx, room), booked, terms):
        text = f"{summary} Your rates have no price for a renewal. Amend the deal to offer one."
        notify_of_amendment(tx, room, offer, "host", text)
        return
    price = format_money((terms.fee or 0) - (booked.fee or 0), terms.currency)
    text = (
        f"Your paid usage ends on {end_text}. You can renew it for {added_days} more days, to "
        f"{format_long_date(usage_ends_on + timedelta(days=added_days))}, for {price}."
    )
    notify_of_amendment(tx, room, offer, "host", f"{summary} A renewal for {price} is ready.")
    details = {"terms": terms, "offer_id": offer.id, "offer_version": offer.version}
    create_draft(tx, room, "host", "renewal", text, RENEWAL_PREFACE, **details)


def send_renewal(
    tx: Transaction,
    access: RoomAccess,
    draft: Draft,
    note: str,
    *,
    should_approve: bool,
    warnings_digest: str | None,
) -> Dispatch:
    """Propose the renewal, and approve it if the sender may and `should_approve` is true."""
    assert draft.offer_id and draft.terms
    room, offer = access.room, offers.offers.get_or_raise(tx, draft.offer_id, lock=True)
    require_amendable(tx, room, offer)
    require_offer_version(tx, offer, draft.offer_version or 0)
    confirmation = load_amendment_confirmation(tx, access, offer, draft.terms)
    require_counterable(access, confirmation.blockers)
    rule_keys = require_rules_shown(confirmation, warnings_digest, draft.rule_keys)
    text = f"{draft.text} {note}".strip()
    dispatch = send_dispatch(tx, room, "visitor", "own_words", text, attribution=access.attribution)
    amendment = create_amendment(tx, room, offer, "host", draft.terms, access.attribution)
    can_except = not rule_keys or access.has_permission("loosen")
    if should_approve and access.has_permission("approve") and can_except:
        excepted = amendment.model_copy(update={"excepted_rules": tuple(rule_keys)})
        apply_amendment_approval(tx, access, offer, excepted)
    return dispatch
