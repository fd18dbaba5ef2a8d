"""Listing and answering decisions."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from zagent.actions.accounts.accounts import update_boundaries
from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_account,
    authorize_room_row,
)
from zagent.actions.core.events import MemoryDecisionAnswered, emit_event
from zagent.actions.core.notifications import append_action_receipt
from zagent.actions.deals.approvals import apply_approval
from zagent.actions.deals.confirmations import (
    load_confirmation,
    require_bookable,
    require_counterable,
    require_rules_shown,
)
from zagent.actions.deals.counters import build_counter_terms, require_complete_terms, send_counter
from zagent.actions.deals.dispatches import send_dispatch
from zagent.actions.deals.instructions import (
    record_talent_acceptance,
    record_talent_decline,
    save_instructions,
)
from zagent.actions.deals.merging import merge_room
from zagent.actions.deals.offers import (
    add_excepted_rules,
    clear_counter,
    create_offer_version,
    update_offer_names,
)
from zagent.actions.mandates import mandates
from zagent.actions.rooms.cards import append_terms_message, discard_drafts
from zagent.domain.core.errors import ConflictError, InvalidError
from zagent.domain.core.values import get_other_side
from zagent.domain.deals.confirmations import Confirmation
from zagent.domain.deals.drafts import Answer, Decision, DecisionKind, Dispatch
from zagent.domain.terms.terms import Terms, summarize_terms
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers


@dataclass(frozen=True)
class ShownWarnings:
    """What the person saw when they answered. By default, only the decision's own text."""

    digest: str | None = None
    rule_keys: Collection[str] | None = None
    """The broken rules on the draft that carries the answer."""


_DECISION_TEXT_ONLY = ShownWarnings()


def list_decisions(tx: Transaction, actor: Actor) -> list[Decision]:
    return drafts.list_open_decisions_for_accounts(tx, [authorize_account(tx, actor).account.id])


def answer_decision(
    tx: Transaction,
    actor: Actor,
    decision_id: str,
    answer: Answer,
    terms: Terms | None = None,
    *,
    settle_from: int | None = None,
    warnings_digest: str | None = None,
) -> Decision:
    """Accept, decline or counter a decision. Repeating the same answer is a no-op."""
    access, decision = authorize_room_row(
        tx, actor, drafts.decisions, decision_id, "decision", f"answered a decision: {answer}"
    )
    access.require_permission("person")
    is_repeat = (
        decision.answer == answer
        and decision.data.get("changes") == _serialize_terms(terms)
        and decision.data.get("settle_from") == settle_from
    )
    if not is_repeat:
        shown = ShownWarnings(digest=warnings_digest)
        apply_decision_answer(
            tx, access, decision, answer, terms, settle_from=settle_from, shown=shown
        )
    return decision


def _serialize_terms(terms: Terms | None) -> dict[str, object] | None:
    return terms.to_json() if terms else None


def apply_decision_answer(
    tx: Transaction,
    access: RoomAccess,
    decision: Decision,
    answer: Answer,
    terms: Terms | None,
    note: str = "",
    *,
    should_approve: bool = True,
    settle_from: int | None = None,
    shown: ShownWarnings = _DECISION_TEXT_ONLY,
) -> Dispatch | None:
    """Apply `answer` to an open decision, and return the dispatch to the other side, if any.

    If `should_approve` is false, accepted terms become an offer that must be approved separately.
    """
    require_open_decision(decision)
    if (terms or settle_from is not None) and answer != "counter":
        raise InvalidError("Terms go with a counter. To change them, answer `counter`.")
    dispatch = None
    if decision.terms and answer == "counter":
        counter_terms = build_counter_terms(decision.terms, terms)
        rule_keys = _confirm_counter(tx, access, decision, counter_terms, shown)
        append_terms_message(tx, access, "Counter", counter_terms)
        dispatch = send_counter(
            tx, access, counter_terms, note, settle_from=settle_from, shown_rule_keys=rule_keys
        )
    elif decision.terms and answer == "accept":
        dispatch = _accept_terms(tx, access, decision, decision.terms, note, should_approve, shown)
    elif decision.terms:
        dispatch = _decline_terms(tx, access, decision.terms, note)
    elif answer == "counter":
        raise InvalidError("This decision has no terms to counter. Accept or decline it.")
    elif decision.kind == "memory":
        emit_event(tx, MemoryDecisionAnswered(decision, is_still_true=answer == "accept"))
    elif answer == "accept":
        _ACCEPT_HANDLERS[decision.kind](tx, access, decision)
    else:
        text = "Kept as a separate deal." if decision.kind == "merge" else "Left as it was."
        append_action_receipt(tx, access, text)
    data = {**decision.data, "changes": _serialize_terms(terms), "settle_from": settle_from}
    drafts.decisions.update(
        tx, decision, state="answered", answer=answer, data=data, attribution=access.attribution
    )
    return dispatch


def require_open_decision(decision: Decision) -> None:
    if decision.state != "open":
        closed_reason = "already answered" if decision.answer else "overtaken by newer terms"
        raise ConflictError(f"This decision was {closed_reason}.", code="decision_closed")


def _list_named_rule_keys(
    decision: Decision, confirmation: Confirmation, shown: ShownWarnings
) -> list[str]:
    if shown.rule_keys is not None:
        return list(shown.rule_keys)
    if "rule_keys" in decision.data:
        return list(decision.data["rule_keys"])
    # A decision that an earlier release stored names its rules only in its text.
    breaches = confirmation.blockers.breaches if confirmation.blockers else []
    return [breach.key for breach in breaches if breach.text in decision.text]


def _confirm_counter(
    tx: Transaction,
    access: RoomAccess,
    decision: Decision,
    counter_terms: Terms,
    shown: ShownWarnings,
) -> list[str]:
    """Return the keys of the broken rules that were shown with `counter_terms`."""
    confirmation = load_confirmation(tx, access, counter_terms, is_counter=True)
    if shown.digest is None:
        return _list_named_rule_keys(decision, confirmation, shown)
    require_counterable(access, confirmation.blockers)
    # The digest is that of the decision's terms, whose warnings a counter is meant to remove.
    shown_confirmation = replace(confirmation, terms=decision.terms or counter_terms)
    shown_confirmation.require_shown(shown.digest, allow_removed=True)
    return confirmation.blockers.rule_keys if confirmation.blockers else []


def _send_answer(
    tx: Transaction, access: RoomAccess, verb: str, terms: Terms, note: str
) -> Dispatch:
    room, side = access.room, access.side
    append_terms_message(tx, access, verb.title(), terms)
    text = f"{access.attribution.sentence_subject} {verb} {summarize_terms(terms)}." + (
        f" “{note}”" if note else ""
    )
    email_text = (
        f"Good news: {access.account.name} has agreed to your terms."
        if verb == "accepted"
        else f"Thank you for the proposal. Unfortunately, {access.account.name} can't agree to it."
    )
    return send_dispatch(
        tx,
        room,
        get_other_side(side),
        "answer",
        text,
        terms=terms,
        attribution=access.attribution,
        fields={"note": note, "email_text": email_text},
    )


def _accept_terms(
    tx: Transaction,
    access: RoomAccess,
    decision: Decision,
    terms: Terms,
    note: str,
    should_approve: bool,
    shown: ShownWarnings,
) -> Dispatch:
    room, is_host = access.room, access.side == "host"
    if is_host:
        access.require_permission("approve")
    require_complete_terms(terms, "Counter with them instead of accepting.")
    confirmation = load_confirmation(tx, access, terms)
    require_bookable(access, confirmation.blockers)
    named_rule_keys = _list_named_rule_keys(decision, confirmation, shown)
    rule_keys = require_rules_shown(confirmation, shown.digest, named_rule_keys)
    shown_name = decision.data.get("brand_name", confirmation.counterpart_name)
    if shown.digest is None and shown_name != confirmation.counterpart_name:
        change = f"{shown_name} is now named {confirmation.counterpart_name}."
        raise confirmation.build_stale_error([change])

    dispatch = _send_answer(tx, access, "accepted", terms, note)
    if is_host:
        record_talent_acceptance(tx, room, terms)
        has_minimum = room.instructions.owner_minimum or room.instructions.owner_deal_mandate
        if has_minimum and access.has_permission("loosen"):
            save_instructions(tx, room, room.instructions.with_owner_minimum(terms))
    offer = create_offer_version(tx, room, terms, "talent", {}, decision.data["seq"])
    update_offer_names(tx, room)
    add_excepted_rules(tx, room, offer, rule_keys)
    if is_host and should_approve and "host" not in offer.approved_by:
        apply_approval(tx, access, offer)
    return dispatch


def _decline_terms(tx: Transaction, access: RoomAccess, terms: Terms, note: str) -> Dispatch:
    room, side = access.room, access.side
    dispatch = _send_answer(tx, access, "declined", terms, note)
    if side == "host":
        record_talent_decline(tx, room, terms)
        if access.has_permission("loosen"):
            instructions = room.instructions.with_owner_minimum(terms, is_declined=True)
            save_instructions(tx, room, instructions)
    discard_drafts(tx, room, side, "answer")
    current_offer = offers.find_current_offer(tx, room)
    if current_offer and current_offer.countered_by == get_other_side(side):
        clear_counter(tx, room, current_offer)
    return dispatch


def _publish_boundary(tx: Transaction, access: RoomAccess, decision: Decision) -> None:
    account = accounts.get_or_raise(tx, access.account.id, lock=True)
    boundary = decision.data["boundary"]
    update_boundaries(tx, account, boundary)
    append_action_receipt(tx, access, f"Published: “{boundary}”")


_ACCEPT_HANDLERS: dict[DecisionKind, Callable[[Transaction, RoomAccess, Decision], None]] = {
    "mandate": mandates.confirm_chat_mandate_change,
    "publish": _publish_boundary,
    "merge": merge_room,
}
