"""Turns the talent's ask and floor from chat into one counter draft that sets a deal mandate."""

from zagent.actions.deals.counters import (
    build_counter_terms,
    create_counter_draft,
    validate_counter,
)
from zagent.actions.deals.deal_mandates import get_last_proposed_package, require_signed_in_brand
from zagent.actions.deals.escalation import create_terms_decision
from zagent.actions.rooms.cards import create_draft
from zagent.agents.persona_tools import SetDealMandate
from zagent.domain.conversations.views import View
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import format_money, to_major_units
from zagent.domain.deals.drafts import Decision
from zagent.domain.mandates.grounding import QuoteMatcher
from zagent.domain.mandates.payment_terms import fill_standard_terms
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms, summarize_terms
from zagent.store import mandates
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import list_rounds


def _require_amounts_in_own_messages(view: View, call: SetDealMandate, currency: str) -> None:
    matchers = [
        QuoteMatcher(message.text)
        for message in view.unanswered_messages
        if message.data.get("channel") != "assistant"
    ]
    for amount in (call.ask, call.floor):
        if not any(matcher.has_number(to_major_units(amount, currency)) for matcher in matchers):
            raise InvalidError(
                "A deal mandate needs both amounts in your own message, and "
                f"{format_money(amount, currency)} is not there. Write both, or use the Offer tab."
            )


def _find_terms_decision(tx: Transaction, room: Room) -> Decision | None:
    decisions = drafts.list_open_decisions(tx, room.id)
    return next((item for item in decisions if item.side == "host" and item.terms), None)


def draft_deal_mandate(tx: Transaction, room: Room, view: View, call: SetDealMandate) -> None:
    """Draft a counter at `call.ask` that, once sent, also settles from `call.floor`."""
    require_signed_in_brand(room)
    package = get_last_proposed_package(tx, room)
    decision, offer = _find_terms_decision(tx, room), offers.find_current_offer(tx, room)
    changes = (call.terms or Terms()).with_fee(call.ask)
    terms = build_counter_terms((decision and decision.terms) or package, changes)
    terms = fill_standard_terms(mandates.find_room_mandate(tx, room), terms)
    _require_amounts_in_own_messages(view, call, terms.currency or "USD")
    validate_counter(tx, room, "host", terms, call.floor)
    if offer and offer.is_open and decision is None:
        create_counter_draft(
            tx, room, "host", offer, build_counter_terms(offer.terms, terms), call.floor
        )
        return
    if decision is None:
        # With no offer, a counter is an answer to the brand's bid. The draft's card replaces the
        # decision's, and the brand learns of neither.
        last_round = list_rounds(tx, room, limit=1)[0]
        build_counter_terms(last_round.proposal, terms)
        decision = create_terms_decision(
            tx, room, last_round.proposal, int(last_round.key), "", is_idle_bid=True
        )
    create_draft(
        tx,
        room,
        "host",
        "answer",
        f"I'd do {summarize_terms(terms)}.",
        decision_id=decision.id,
        answer="counter",
        terms=terms,
        settle_from=call.floor,
    )
