"""Asks a returning brand whether a guest's room belongs in an existing one, and merges the two."""

from zagent.actions.assets.sharing import (
    build_attachment_data,
    copy_file_to_visitor,
    list_forwardable_files,
)
from zagent.actions.core.authorization import (
    RoomAccess,
    authorize_room,
    require_parties_not_deleted,
)
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.deals.offers import end_deal
from zagent.actions.deals.proposals import defer_unreleased_verdict, resolve_proposal
from zagent.actions.deals.reply_drafts import find_reply_draft
from zagent.actions.rooms.cards import (
    append_terms_message,
    clear_deal_cards,
    create_decision,
    discard_drafts,
)
from zagent.domain.core.errors import ConflictError
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Decision
from zagent.domain.deals.offer import Stage
from zagent.domain.deals.reply_drafts import DeskRequest
from zagent.domain.rooms.message_data import PersonData
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms, format_long_date, summarize_terms
from zagent.store import rooms
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.deals.losses import save_deal_loss
from zagent.store.desk import list_rounds

_STAGE_LABELS: dict[Stage, str] = {
    "NEGOTIATING": "a conversation",
    "AWAITING_APPROVAL": "an offer awaiting approval",
    "COUNTERED": "a countered offer",
    "BOOKED": "a booked deal",
    "CLOSED": "a closed deal",
}


def create_merge_decision(tx: Transaction, room: Room, existing_room: Room) -> None:
    """Ask the brand whether `room` is a separate deal. Until it answers, both rooms work as usual.

    The text has no terms of `existing_room`, because someone in Cc may read this room only.
    """
    text = (
        f"You already have {_STAGE_LABELS[existing_room.stage]} with "
        f"{get_party_name(tx, room, 'host')}, started on "
        f"{format_long_date(existing_room.created_at.date())}. Move this into that "
        "conversation, or keep it as a separate deal? Moving it copies your messages, files and "
        "latest terms there, and closes this one. The terms replace an open offer, but not a "
        "booked deal."
    )
    create_decision(tx, room, "visitor", "merge", text, existing_room_id=existing_room.id)


def _is_booked(tx: Transaction, room: Room) -> bool:
    offer = offers.find_current_offer(tx, room)
    return offer is not None and offer.stage == "BOOKED" and not offer.is_finished


def _append_link(tx: Transaction, room: Room, side: Side, text: str, target: Room) -> None:
    path = f"/dashboard/conversations/{target.id}"
    append_receipt(tx, room.id, side, text, href=path, label="Open that conversation")


def _copy_brand_messages(tx: Transaction, source: Room, target: Room) -> None:
    """Copy the brand's messages as `form` messages, which the persona does not answer again."""
    after_seq = source.deal_start
    copy_ids: dict[str, str] = {}
    while batch := rooms.list_messages_after(tx, source.id, "visitor", after_seq):
        after_seq = batch[-1].seq
        for message in batch:
            if message.is_from_pane_owner:
                files = list_forwardable_files(tx, message)
                for file in files:
                    if file.id not in copy_ids:
                        copy_ids[file.id] = copy_file_to_visitor(tx, target, file)
                attachments = build_attachment_data(tx, [copy_ids[file.id] for file in files])
                data: PersonData = {"copied_from": message.id, **attachments}
                if quoted_text := message.data.get("set_apart"):
                    data["set_apart"] = quoted_text
                rooms.append_pane_message(
                    tx,
                    target.id,
                    "visitor",
                    "person",
                    "form",
                    message.text,
                    data,
                    attribution=message.attribution,
                )


def _close_room(tx: Transaction, room: Room, target: Room) -> None:
    text = f"{get_party_name(tx, room, 'visitor')} moved this to an earlier conversation."
    offer = offers.find_current_offer(tx, room)
    if offer and offer.is_open:
        save_deal_loss(tx, room.id, offer.id, cause="merged")
        end_deal(tx, room, offer, "REJECTED", "This offer is withdrawn. Nothing is booked here.")
    clear_deal_cards(tx, room)
    discard_drafts(tx, room, "host", "reply", "reminder")
    rooms.rooms.update(tx, room, stage="CLOSED")
    for side in room.sides:
        _append_link(tx, room, side, text, target)


def _move_terms(tx: Transaction, access: RoomAccess, terms: Terms | None) -> None:
    """Submit `terms` under the instructions of `access.room`, or relay them if it is booked."""
    target = access.room
    text = f"{get_party_name(tx, target, 'visitor')} moved a second conversation into this one."
    if terms and _is_booked(tx, target):
        text += f" It asks for {summarize_terms(terms)}. The booked deal is unchanged."
        receipt = f"Sent to {get_party_name(tx, target, 'host')}. The booked deal is unchanged."
        append_receipt(tx, target.id, "visitor", receipt)
    send_notification(tx, target, "host", text, attribution=access.attribution)
    if terms and not _is_booked(tx, target):
        terms_message = append_terms_message(tx, access, "Moved proposal", terms)
        request = DeskRequest(kind="offer", terms=terms, seq=terms_message.seq)
        if not defer_unreleased_verdict(tx, target, request):
            resolve_proposal(tx, target, terms, terms_message.seq, {})


def merge_room(tx: Transaction, access: RoomAccess, decision: Decision) -> None:
    """Copy the room's messages and latest terms to the existing room, and close it."""
    room = access.room
    target_access = authorize_room(
        tx, access.actor, decision.data["existing_room_id"], "merged two conversations"
    )
    require_parties_not_deleted(tx, target_access)
    if _is_booked(tx, room):
        raise ConflictError("A deal is booked here, so it stays separate.", code="booked")
    target = target_access.room
    terms = next((last_round.proposal for last_round in list_rounds(tx, room, limit=1)), None)
    if (draft := find_reply_draft(tx, room)) and draft.reply and draft.reply.verdicts:
        terms = draft.reply.verdicts[-1].request.terms
    text = "Moved here from your other conversation, which keeps its replies:"
    _append_link(tx, target, "visitor", text, room)
    _copy_brand_messages(tx, room, target)
    _close_room(tx, room, target)
    _move_terms(tx, target_access, terms)
    emit_event(tx, DealActivityRecorded(target))
