"""Creating and withdrawing the decisions and drafts that wait for a user."""

from collections.abc import Sequence
from typing import Any

from zagent.actions.core.authorization import RoomAccess
from zagent.actions.core.notifications import append_receipt, get_party_name
from zagent.actions.rooms.blockers import find_amendment_blockers, find_booking_blockers
from zagent.domain.core.values import Side
from zagent.domain.deals.blockers import format_breach_message
from zagent.domain.deals.drafts import (
    Decision,
    DecisionKind,
    Draft,
    DraftKind,
    describe_settle_from,
)
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Message, Room
from zagent.domain.terms.terms import Terms, summarize_terms
from zagent.store import rooms
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers

DRAFT_REVIEW_PROMPT = "Anything to add? If not, tap Send or type “send”."


def append_terms_message(tx: Transaction, access: RoomAccess, label: str, terms: Terms) -> Message:
    """Append `label` and a summary of `terms` to the pane as the user's own form message."""
    text = f"{label}: {summarize_terms(terms)}"
    return rooms.append_pane_message(
        tx,
        access.room.id,
        access.side,
        "person",
        "form",
        text,
        terms=terms,
        attribution=access.attribution,
    )


def create_decision(
    tx: Transaction,
    room: Room,
    side: Side,
    kind: DecisionKind,
    text: str,
    terms: Terms | None = None,
    **data: Any,
) -> Decision:
    owner_id = room.get_account_id(side)
    code = drafts.generate_reply_code(tx, owner_id)
    if terms and side == "host":
        data["brand_name"] = get_party_name(tx, room, "visitor")
    decision = Decision(
        generate_id("dc"), room.id, side, owner_id, code, kind, text, terms, tx.now, data
    )
    return drafts.decisions.insert(tx, decision)


def withdraw_decisions(tx: Transaction, room: Room, *kinds: DecisionKind) -> list[Decision]:
    decisions_to_withdraw = [
        decision for decision in drafts.list_open_decisions(tx, room.id) if decision.kind in kinds
    ]
    for decision in decisions_to_withdraw:
        drafts.decisions.update(tx, decision, state="withdrawn")
    return decisions_to_withdraw


def get_draft_category(kind: DraftKind) -> tuple[DraftKind, ...]:
    """Return the kinds that replace each other: those with text, or those with terms."""
    if kind == "renewal":
        return ()  # Each of the room's deals can have one.
    if kind in ("reply", "reminder"):
        return (kind,)
    text_kinds: tuple[DraftKind, ...] = ("message", "own_words")
    return text_kinds if kind in text_kinds else ("counter", "answer")


def repeat_drafts(tx: Transaction, open_drafts: Sequence[Draft]) -> None:
    """Show `open_drafts` in their pane again, so that a reply on any channel includes them."""
    for draft in open_drafts:
        # The first receipt also names the rules that sending the draft makes an exception to.
        receipt = rooms.messages.get_or_raise(tx, draft.room_id, draft.side, draft.shown_seq)
        append_receipt(tx, draft.room_id, draft.side, receipt.text, draft=draft.id)


def refuse_draft_command(tx: Transaction, open_drafts: Sequence[Draft], reason: str) -> None:
    """Answer a command with `reason` and `open_drafts`, which are one pane's and not empty."""
    room_id, side = open_drafts[0].room_id, open_drafts[0].side
    append_receipt(tx, room_id, side, f"{reason} Here is what is waiting now.")
    repeat_drafts(tx, open_drafts)


def _build_notice_fields(tx: Transaction, room: Room, details: dict[str, Any]) -> dict[str, Any]:
    """Return the `notice` and `rule_keys` of the talent's draft with the fields `details`."""
    terms = details.get("terms")
    if details.get("answer") == "accept":
        terms = drafts.decisions.get_or_raise(tx, details["decision_id"]).terms
    if terms is None:
        return {}
    if offer_id := details.get("offer_id"):
        blockers = find_amendment_blockers(
            tx, room, offers.offers.get_or_raise(tx, offer_id), terms
        )
    else:
        blockers = find_booking_blockers(tx, room, terms)
    sentences = [format_breach_message(blockers.breaches)] if blockers.breaches else []
    if (settle_from := details.get("settle_from")) is not None:
        sentences.append(describe_settle_from(settle_from, terms))
    return {"notice": " ".join(sentences), "rule_keys": blockers.rule_keys}


def create_draft(
    tx: Transaction,
    room: Room,
    side: Side,
    kind: DraftKind,
    text: str,
    preface: str = "",
    **details: Any,
) -> Draft:
    """Create a draft for the user to review, replacing the open drafts of the same category."""
    discard_drafts(tx, room, side, *get_draft_category(kind))
    owner_id, draft_id = room.get_account_id(side), generate_id("df")
    if side == "host":
        details |= _build_notice_fields(tx, room, details)
    lines = preface, details.get("notice"), f"Draft, not sent: “{text}”", DRAFT_REVIEW_PROMPT
    receipt_text = " ".join(filter(None, lines))
    receipt_message = append_receipt(tx, room.id, side, receipt_text, draft=draft_id)
    code = drafts.generate_reply_code(tx, owner_id)
    draft = Draft(
        draft_id, room.id, side, owner_id, code, kind, text, receipt_message.seq, tx.now, **details
    )
    return drafts.drafts.insert(tx, draft)


def discard_drafts(tx: Transaction, room: Room, side: Side, *kinds: str) -> None:
    for draft in drafts.list_open_drafts(tx, room.id, side):
        if draft.kind in kinds:
            drafts.drafts.update(tx, draft, state="discarded")


def discard_renewals(tx: Transaction, offer: Offer) -> None:
    for draft in drafts.list_open_drafts(tx, offer.room_id, "host"):
        if draft.offer_id == offer.id:
            drafts.drafts.update(tx, draft, state="discarded")


def clear_deal_cards(tx: Transaction, room: Room) -> None:
    """Withdraw the decisions and discard the drafts about terms that have been superseded."""
    withdraw_decisions(tx, room, "terms", "counter")
    for side in room.sides:
        discard_drafts(tx, room, side, "counter", "answer")
