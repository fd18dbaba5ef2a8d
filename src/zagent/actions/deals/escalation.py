"""Keeps the talent's decision, or a guest's deferred effect, on the brand's latest bid."""

from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.deals.offers import clear_counter
from zagent.actions.rooms.blockers import find_booking_blockers
from zagent.actions.rooms.cards import create_decision, discard_drafts, withdraw_decisions
from zagent.domain.deals.drafts import Decision
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.mandates.instructions import is_same_package
from zagent.domain.mandates.payment_terms import fill_default_terms
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms, summarize_terms
from zagent.store import mandates
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers


def create_terms_decision(
    tx: Transaction, room: Room, terms: Terms, seq: int, reason: str, *, is_idle_bid: bool = False
) -> Decision:
    """Create the talent's decision on `terms`. Its text names every rule that they break."""
    brand = get_party_name(tx, room, "visitor")
    breaches = find_booking_blockers(tx, room, terms).breaches
    sentences = [
        f"{brand} proposes {summarize_terms(terms)}.",
        *(breach.text for breach in breaches if breach.text not in reason),
        reason,
    ]
    data = {"seq": seq, "deal": room.deal_start, "rule_keys": [breach.key for breach in breaches]}
    if is_idle_bid:
        data["unasked"] = True  # Hidden from the brand, for whom it could reveal the floor.
    return create_decision(tx, room, "host", "terms", " ".join(sentences).strip(), terms, **data)


def escalate_to_talent(tx: Transaction, room: Room, terms: Terms, seq: int, reason: str) -> None:
    """Create the talent's decision on `terms`, or defer it if the visitor is a guest.

    It replaces the room's earlier terms decision, so that an answer always applies to exact terms.
    """
    if room.guest:
        drafts.delete_deferred_effects(tx, room.id, "decision")
        drafts.defer_effect(tx, room.id, "decision", {"terms": terms.to_json(), "seq": seq})
        append_receipt(
            tx, room.id, "visitor", f"Sign in to put this to {get_party_name(tx, room, 'host')}."
        )
        return
    mandate = mandates.find_room_mandate(tx, room)
    if (pending_decision := _find_terms_decision(tx, room)) and pending_decision.terms:
        if fill_default_terms(mandate, pending_decision.terms) == fill_default_terms(
            mandate, terms
        ):
            return
        _withdraw_terms_decision(tx, room)
    decision = create_terms_decision(tx, room, terms, seq, reason)
    if not pending_decision:
        notification_text = f"Your decision is needed. {decision.text}"
        send_notification(tx, room, "host", notification_text, decision=decision.id, terms=terms)


def supersede_earlier_bid(
    tx: Transaction, room: Room, terms: Terms, seq: int, verdict: Verdict
) -> None:
    """Update or withdraw whatever is pending on a bid from before message `seq`."""
    if room.guest:
        _supersede_deferred_bid(tx, room, seq, verdict)
        return
    decision = _find_terms_decision(tx, room)
    if not (decision and decision.terms) or decision.data["seq"] >= seq:
        return
    bid = fill_default_terms(mandates.find_room_mandate(tx, room), terms)
    if verdict.verdict == "escalate" or decision.terms in (terms, bid):
        return
    is_followed = is_same_package(decision.terms, terms) and not decision.data.get("unasked")
    if verdict.verdict == "counter" and is_followed:
        escalate_to_talent(tx, room, bid, seq, f"This replaces its earlier bid. {verdict.reason}")
        return
    _withdraw_terms_decision(tx, room)
    offer = offers.find_current_offer(tx, room)
    if offer and offer.countered_by == "visitor":
        clear_counter(tx, room, offer)


def _find_terms_decision(tx: Transaction, room: Room) -> Decision | None:
    decisions = drafts.list_open_decisions(tx, room.id)
    return next((decision for decision in decisions if decision.kind == "terms"), None)


def _withdraw_terms_decision(tx: Transaction, room: Room) -> None:
    withdraw_decisions(tx, room, "terms")
    discard_drafts(tx, room, "host", "answer")


def _supersede_deferred_bid(tx: Transaction, room: Room, seq: int, verdict: Verdict) -> None:
    for effect in drafts.list_deferred_effects(tx, room.id):
        if effect.kind == "dispatch" or effect.data["seq"] >= seq:
            continue
        if effect.kind == "offer" and verdict.verdict == "accept":
            old_terms, terms = effect.data["terms"], verdict.terms.to_json()
            cited_seqs = {
                name: effect.data["cited"].get(name, effect.data["seq"])
                for name, value in terms.items()
                if old_terms.get(name) == value
            }
            data = {"terms": terms, "seq": seq, "cited": cited_seqs}
            drafts.deferred_effects.update(tx, effect, data=data)
        else:
            drafts.deferred_effects.delete(tx, effect)
