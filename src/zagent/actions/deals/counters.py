"""Counters: one is drafted, reviewed and then sent, which notifies the other side."""

from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_room_row,
    set_audited_terms,
)
from zagent.actions.core.idempotency import run_idempotently
from zagent.actions.core.notifications import send_notification
from zagent.actions.deals.confirmations import lock_parties, require_counterable
from zagent.actions.deals.deal_mandates import apply_deal_mandate
from zagent.actions.deals.dispatches import send_dispatch
from zagent.actions.deals.escalation import escalate_to_talent
from zagent.actions.deals.instructions import record_talent_counter, save_instructions
from zagent.actions.deals.offers import (
    clear_counter,
    ensure_negotiable_deal,
    require_offer_version,
    update_offer,
)
from zagent.actions.deals.proposals import resolve_proposal
from zagent.actions.rooms.blockers import find_booking_blockers
from zagent.actions.rooms.cards import (
    append_terms_message,
    clear_deal_cards,
    create_decision,
    create_draft,
)
from zagent.domain.core.errors import InvalidError, format_validation_error
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.drafts import Dispatch, Draft
from zagent.domain.deals.offer import Offer, require_open_offer
from zagent.domain.mandates.instructions import CounterException, DealMandate
from zagent.domain.mandates.pricing import list_past_date_terms
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import (
    Terms,
    describe_differences,
    describe_term,
    get_term_label,
    summarize_terms,
)
from zagent.store import rooms
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers


def build_counter_terms(current_terms: Terms, changes: Terms | None) -> Terms:
    """Apply `changes` to `current_terms`, and require a complete result that differs from them."""
    try:
        terms = current_terms.merge(changes or Terms())
    except ValidationError as error:
        raise InvalidError(format_validation_error(error)) from None
    if terms == current_terms:
        raise InvalidError("A counter must change at least one term.")
    require_complete_terms(terms)
    return terms


def require_complete_terms(terms: Terms, remedy: str = "") -> None:
    if missing_fields := terms.list_missing_terms():
        missing_labels = ", ".join(get_term_label(name).lower() for name in missing_fields)
        detail = f"These terms also need: {missing_labels}. {remedy}".strip()
        raise InvalidError(detail, missing=missing_fields)


def validate_counter(
    tx: Transaction, room: Room, side: Side, terms: Terms, settle_from: int | None
) -> None:
    if past_terms := list_past_date_terms(terms, room.get_current_date(tx.now)):
        dates = "; ".join(
            f"{get_term_label(name)}: {describe_term(terms, name)}" for name in past_terms
        )
        raise InvalidError(f"A counter cannot have a date that has passed. {dates}.")
    if settle_from is None:
        return
    if side != "host":
        raise InvalidError("Only the talent's counter can have a `settle_from` amount.")
    if not terms.fee or settle_from > terms.fee:
        raise InvalidError(
            f"The amount to settle from ({format_money(settle_from, terms.currency)}) needs a "
            f"counter with at least that fee, and the fee is {describe_term(terms, 'fee')}."
        )


def create_counter_draft(
    tx: Transaction,
    room: Room,
    side: Side,
    offer: Offer,
    terms: Terms,
    settle_from: int | None = None,
) -> Draft:
    validate_counter(tx, room, side, terms, settle_from)
    text = f"I'd like to change the offer. {describe_differences(offer.terms, terms)}."
    details: dict[str, Any] = {
        "terms": terms,
        "offer_version": offer.version,
        "settle_from": settle_from,
    }
    return create_draft(tx, room, side, "counter", text, **details)


def counter_offer(
    tx: Transaction,
    actor: Actor,
    offer_id: str,
    version: int,
    changes: Terms,
    client_id: str,
    settle_from: int | None = None,
) -> Draft:
    """Create a counter draft, idempotently. The offer changes only when the draft is sent."""
    access, offer = authorize_room_row(
        tx, actor, offers.offers, offer_id, "offer", "drafted a counter"
    )

    def submit_counter_form() -> dict[str, str]:
        require_offer_version(tx, offer, version)
        require_open_offer(offer)
        terms = build_counter_terms(offer.terms, changes)
        rate_limits.consume_content_quota(tx, actor.account, terms)
        text = f"Counter: {describe_differences(offer.terms, terms)}"
        rooms.append_pane_message(
            tx, access.room.id, access.side, "person", "form", text, attribution=access.attribution
        )
        set_audited_terms(tx, access.room.id, terms)
        draft = create_counter_draft(tx, access.room, access.side, offer, terms, settle_from)
        return {"id": draft.id}

    request = ["counter", offer_id, version, changes.to_json()]
    if settle_from is not None:
        request.append(settle_from)
    response = run_idempotently(tx, access, client_id, request, submit_counter_form)
    return drafts.drafts.get_or_raise(tx, response["id"])


def record_counter_instructions(
    tx: Transaction,
    access: RoomAccess,
    terms: Terms,
    settle_from: int | None,
    shown_rule_keys: Collection[str],
) -> None:
    """Authorize the talent's counter, and store what it instructs the desk and excepts."""
    room = access.room
    lock_parties(tx, room)
    blockers = find_booking_blockers(tx, room, terms)
    require_counterable(access, blockers)
    if settle_from is not None and terms.fee:
        lowest_terms = terms.with_changes(fee=settle_from)
        require_counterable(access, find_booking_blockers(tx, room, lowest_terms))
        apply_deal_mandate(tx, access, DealMandate(terms=terms, ask=terms.fee, floor=settle_from))
    record_talent_counter(tx, room, terms)
    can_loosen = access.has_permission("loosen")
    rule_keys = tuple(key for key in blockers.rule_keys if can_loosen and key in shown_rule_keys)
    instructions = room.instructions.with_counter_exception(
        CounterException(terms=terms, rule_keys=rule_keys) if rule_keys else None
    )
    if can_loosen:
        instructions = instructions.with_owner_minimum(terms)
    save_instructions(tx, room, instructions)


def send_counter(
    tx: Transaction,
    access: RoomAccess,
    terms: Terms,
    note: str = "",
    *,
    settle_from: int | None = None,
    shown_rule_keys: Collection[str] = (),
) -> Dispatch:
    """Send `terms` to the other side, and mark the current offer, if any, as COUNTERED.

    A brand's counter is evaluated by the desk. A talent's counter becomes a decision for the brand,
    and makes an exception to the broken rules in `shown_rule_keys`. With `settle_from`, it also
    sets a deal mandate from that floor up to its fee.
    """
    room, side, attribution = access.room, access.side, access.attribution
    validate_counter(tx, room, side, terms, settle_from)
    set_audited_terms(tx, room.id, terms)
    ensure_negotiable_deal(tx, room)
    if side == "host":
        record_counter_instructions(tx, access, terms, settle_from, shown_rule_keys)
    clear_deal_cards(tx, room)
    terms_text = summarize_terms(terms)
    if offer := offers.find_current_offer(tx, room):
        terms_text = describe_differences(offer.terms, terms) or terms_text
        remaining_approvals = [
            approving_side for approving_side in offer.approved_by if approving_side != side
        ]
        counter_fields = {"status": "COUNTERED", "countered_by": side, "counter_terms": terms}
        update_offer(tx, room, offer, approved_by=remaining_approvals, **counter_fields)
    notification_text = f"{attribution.sentence_subject} countered: {terms_text}." + (
        f" “{note}”" if note else ""
    )
    dispatch = send_dispatch(
        tx,
        room,
        get_other_side(side),
        "counter",
        notification_text,
        terms=terms,
        attribution=attribution,
        fields={"note": note, "email_text": "" if note else "Here is what we can do:"},
    )
    if side == "host":
        text = f"{attribution.sentence_subject} proposes {summarize_terms(terms)}."
        create_decision(tx, room, "visitor", "counter", text, terms, seq=dispatch.delivered_seq)
        return dispatch
    terms_message = append_terms_message(tx, access, "Counter sent", terms)
    verdict = resolve_proposal(tx, room, terms, terms_message.seq, {})
    if verdict.verdict == "counter" and offer:
        escalate_to_talent(
            tx, room, terms, terms_message.seq, f"Your agent answered: “{verdict.message}”"
        )
    elif verdict.verdict in ("decline", "ask") and offer:
        # The talent gets no decision for this counter, so it must stop blocking their approval.
        clear_counter(tx, room, offer)
        reason = verdict.reason or verdict.message
        notification_text = (
            f"Your agent did not take that counter, so the offer stands as it was. {reason}"
        )
        send_notification(tx, room, "host", notification_text, offer=offer.id)
    return dispatch
