"""Releasing a draft of review mode: checks that it is still current, then applies its effects."""

from collections.abc import Sequence
from typing import Any, NoReturn, cast

from zagent.actions.core.authorization import RoomAccess, require_parties_not_deleted
from zagent.actions.core.events import (
    InvoiceReminderReleased,
    ReplyReleased,
    ReplyReleaseStarted,
    emit_event,
)
from zagent.actions.core.notifications import (
    append_action_receipt,
    append_receipt,
    deliver_message,
    get_party_name,
    send_notification,
)
from zagent.actions.deals.dispatches import send_dispatch
from zagent.actions.deals.proposals import apply_terms_request, preview_verdict
from zagent.actions.deals.reply_drafts import (
    build_brand_fields,
    format_offer_revision,
    insert_agent_draft,
    list_brand_messages,
)
from zagent.domain.core.errors import ConflictError, InvalidError, ProblemError
from zagent.domain.deals.drafts import Dispatch, Draft
from zagent.domain.deals.reply_drafts import (
    DeskRequest,
    PendingReply,
    PendingVerdict,
    format_verdict_lines,
    is_same_outcome,
)
from zagent.domain.rooms.message_data import AgentData, NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.channels.leads import mark_lead_answered
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import CommitThenRaiseError, Transaction
from zagent.store.deals import drafts, offers
lazy from zagent.actions.deals.amendments import apply_amendment_request, preview_amendment


def preview_request(
    tx: Transaction, room: Room, request: DeskRequest, earlier: Sequence[PendingVerdict]
) -> PendingVerdict:
    if request.kind == "amendment":
        return preview_amendment(tx, room, request)
    return preview_verdict(tx, room, request, earlier)


def apply_request(tx: Transaction, room: Room, request: DeskRequest) -> None:
    (apply_amendment_request if request.kind == "amendment" else apply_terms_request)(
        tx, room, request
    )


def _raise_stale_error(reason: str, replacement: Draft | None = None) -> NoReturn:
    outcome = f"Draft {replacement.code} replaces it." if replacement else "It is discarded."
    extra: dict[str, Any] = {"draft_id": replacement.id} if replacement else {}
    detail = f"The draft was not sent. {reason} {outcome}"
    raise CommitThenRaiseError(ConflictError(detail, code="stale_draft", **extra))


def _discard_stale_draft(tx: Transaction, draft: Draft, reason: str) -> NoReturn:
    drafts.drafts.update(tx, draft, state="discarded")
    append_receipt(tx, draft.room_id, "host", f"Draft {draft.code} is discarded. {reason}")
    _raise_stale_error(reason)


def _require_current_reply(
    tx: Transaction, room: Room, draft: Draft, reply: PendingReply, should_drop_terms: bool
) -> None:
    """Replace `draft` and raise, if the conversation or the desk's answer has changed."""
    brand_name, pane = get_party_name(tx, room, "visitor"), rooms.get_pane(tx, room.id, "visitor")
    if pane.asked_seq > pane.answered_seq:
        raise ConflictError(
            f"The draft was not sent. {brand_name} wrote again, and your agent is writing a new "
            "draft that answers that too.",
            code="stale_draft",
        )
    text, reasons = draft.text, []
    changes: dict[str, Any] = {}
    messages = list_brand_messages(tx, room, reply.first_seq)
    if messages and messages[-1].seq > reply.last_seq:
        reasons.append(f"{brand_name} wrote again.")
        changes |= build_brand_fields(messages)
    revision = format_offer_revision(offers.find_current_offer(tx, room))
    if revision != reply.offer_revision:
        reasons.append("The offer has changed.")
        changes |= {"offer_revision": revision, "tool_calls": ()}
    verdicts: list[PendingVerdict] = []
    for pending in () if should_drop_terms else reply.verdicts:
        try:
            verdicts.append(preview_request(tx, room, pending.request, verdicts))
        except (ConflictError, InvalidError) as error:
            _discard_stale_draft(tx, draft, error.detail)
    if not all(map(is_same_outcome, verdicts, reply.verdicts, strict=False)):
        # The persona's text and tool calls rest on the old verdict.
        reasons.append("Your mandate, calendar or instructions now give a different answer.")
        text = format_verdict_lines(verdicts)
        changes |= {"verdicts": tuple(verdicts), "is_from_persona": False, "tool_calls": ()}
    if reasons:
        reason = " ".join(reasons)
        drafts.drafts.update(tx, draft, state="discarded")
        new_reply = reply.model_copy(update={**changes, "replacement_reason": reason})
        _raise_stale_error(reason, insert_agent_draft(tx, room, "reply", text, new_reply))


def _release_reply(
    tx: Transaction,
    access: RoomAccess,
    draft: Draft,
    reply: PendingReply,
    edited_text: str | None,
    should_drop_terms: bool,
) -> Dispatch | None:
    room = access.room
    if should_drop_terms and not (edited_text or reply.is_from_persona):
        raise InvalidError(
            "Without its terms, this draft has nothing to send. Write a message, or discard it."
        )
    _require_current_reply(tx, room, draft, reply, should_drop_terms)
    emit_event(tx, ReplyReleaseStarted(room))
    for pending in () if should_drop_terms else reply.verdicts:
        apply_request(tx, room, pending.request)
    dispatch = _send_edited_text(tx, access, edited_text) if edited_text else None
    if reply.is_from_persona and not edited_text:
        messages = list_brand_messages(tx, room, reply.first_seq)
        request_seq = max((item.seq for item in messages if item.kind == "chat"), default=0)
        data = AgentData(stage=room.stage, answers=request_seq)
        deliver_message(tx, room, "visitor", "agent", "chat", draft.text, data)
    # A plan can repeat what an edit removed, and the card does not show it.
    calls = [call for call in reply.tool_calls if call.description or not edited_text]
    if calls and not should_drop_terms:
        emit_event(tx, ReplyReleased(room, calls, reply.answered_seq or 0))
    return dispatch


def _release_reminder(
    tx: Transaction, access: RoomAccess, draft: Draft, reply: PendingReply, edited_text: str | None
) -> Dispatch | None:
    room = access.room
    if edited_text:
        return _send_edited_text(tx, access, edited_text)
    if reply.invoice_id:
        emit_event(tx, InvoiceReminderReleased(room, reply.invoice_id, draft.text))
        return None
    later_messages = rooms.list_messages_after(tx, room.id, "visitor", reply.last_seq)
    if any(message.kind != "sync" for message in later_messages):
        _discard_stale_draft(tx, draft, "The conversation has continued since it was written.")
    send_notification(tx, room, "visitor", draft.text, **cast(NoticeFields, reply.notice_fields))
    return None


def _send_edited_text(tx: Transaction, access: RoomAccess, text: str) -> Dispatch:
    return send_dispatch(
        tx, access.room, "visitor", "own_words", text, attribution=access.attribution
    )


def release_agent_draft(
    tx: Transaction, access: RoomAccess, draft: Draft, text: str | None, should_drop_terms: bool
) -> Dispatch:
    """Send a `reply` or `reminder`. A `text` that differs from the draft's goes as its author's.

    The desk decided the terms within the mandate, so an agency needs no grant for them.
    """
    room, reply = access.room, draft.reply
    assert reply
    require_parties_not_deleted(tx, access)
    edited_text = text if text and text.split() != draft.text.split() else None
    if draft.kind == "reminder":
        dispatch = _release_reminder(tx, access, draft, reply, edited_text)
    else:
        dispatch = _release_reply(tx, access, draft, reply, edited_text, should_drop_terms)
    if dispatch is None:
        dispatch = Dispatch(
            generate_id("dp"), room.id, "visitor", "reply", draft.text, "delivered", tx.now
        )
        dispatch.attribution = access.attribution
        drafts.dispatches.insert(tx, dispatch)
    drafts.drafts.update(tx, draft, state="sent", dispatch_id=dispatch.id)
    mark_lead_answered(tx, draft.room_id)
    brand_name = get_party_name(tx, room, "visitor")
    append_action_receipt(tx, access, f"Sent to {brand_name}: “{dispatch.text}”", sent=True)
    return dispatch


def apply_form_requests(tx: Transaction, room: Room, reply: PendingReply) -> None:
    """Answer the form proposals of a draft that is discarded because its room left review."""
    for pending in reply.verdicts:
        if not pending.request.is_from_persona:
            try:
                apply_request(tx, room, pending.request)
            except ProblemError as error:
                send_notification(tx, room, "visitor", error.detail)
