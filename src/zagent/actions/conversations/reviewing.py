"""The visitor persona's turns in review mode, and what a change of mode does to them."""

from collections.abc import Sequence
from dataclasses import replace

from zagent.actions.conversations.messages import (
    enqueue_reply,
    forward_as_note,
    reply_without_model,
)
from zagent.actions.conversations.pausing import drop_visitor_stream
from zagent.actions.conversations.tool_handlers import TOOL_HANDLERS, apply_tool_calls
from zagent.actions.core.events import ReplyReleaseStarted, emit_event
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.reply_drafts import (
    append_review_receipt,
    create_reply_draft,
    discard_nudge_drafts,
    find_reply_draft,
    format_offer_revision,
    list_brand_messages,
)
from zagent.actions.deals.reply_release import apply_form_requests
from zagent.agents import persona_tools as tools
from zagent.agents.persona import Reply
from zagent.domain.conversations.views import View
from zagent.domain.deals.reply_drafts import DeferredToolCall, PendingVerdict
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.conversations.records import load_view
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts
lazy from zagent.actions.deals.rates import format_room_rates

_TOOLS_BY_NAME = {tool.tool_name: tool for tool in TOOL_HANDLERS}


def include_drafted_messages(tx: Transaction, room: Room, view: View) -> View:
    """Mark the messages of the open draft as unanswered, because the next draft replaces it."""
    if view.side != "visitor" or not view.is_reviewed or not view.unanswered_messages:
        return view
    draft = find_reply_draft(tx, room)
    answered_seq = draft.reply.answered_seq if draft and draft.reply else None
    return view if answered_seq is None else replace(view, answered_seq=answered_seq)


def _defer_tool_call(tx: Transaction, room: Room, call: tools.Tool) -> DeferredToolCall:
    match call:
        case tools.Relay(text=text):
            description = f"The brand is told that this was passed on to you: “{text}”"
        case tools.ShareRates(formats=formats):
            rates_text = format_room_rates(tx, room, formats)
            description = f"{rates_text} A link to your public page is added.".lstrip()
        case tools.RuleGoal(ruling="met"):
            description = "The offer is then written, if you have released its terms."
        case tools.RuleGoal(ruling="abandoned"):
            description = "The deal is then closed, and any open offer is rejected."
        case _:
            description = ""
    return DeferredToolCall(name=call.tool_name, arguments=call.to_json(), description=description)


def save_reply_draft(
    tx: Transaction, room: Room, view: View, reply: Reply, verdicts: Sequence[PendingVerdict]
) -> None:
    """Store the persona's `reply`, its tool calls and the desk's `verdicts` as one draft."""
    if not (reply.text or verdicts):
        reply_without_model(tx, room, "visitor", reason="")
        return
    first_message, last_message = view.unanswered_messages[0], view.unanswered_messages[-1]
    create_reply_draft(
        tx,
        room,
        first_message.seq,
        verdicts,
        persona_text=reply.text,
        tool_calls=[_defer_tool_call(tx, room, call) for call in reply.actions],
        last_seq=view.seq,
        answered_seq=view.answered_seq,
        offer_revision=format_offer_revision(view.offer),
    )
    append_review_receipt(tx, room)
    pane = rooms.get_pane(tx, room.id, "visitor")
    rooms.panes.update(tx, pane, answered_seq=max(pane.answered_seq, last_message.seq))


def apply_deferred_tool_calls(
    tx: Transaction, room: Room, calls: Sequence[DeferredToolCall], answered_seq: int
) -> None:
    view = replace(load_view(tx, room, "visitor"), answered_seq=answered_seq)
    parsed_calls = [_TOOLS_BY_NAME[call.name].model_validate(call.arguments) for call in calls]
    apply_tool_calls(tx, room, view, parsed_calls)


def restart_visitor_turns(tx: Transaction, room: Room) -> None:
    """After `room` enters or leaves review, answer every waiting brand message in its new mode."""
    drop_visitor_stream(tx, room.id)
    pane = rooms.get_pane(tx, room.id, "visitor")
    if room.paused:
        discard_nudge_drafts(tx, room)
    if (draft := find_reply_draft(tx, room)) and (reply := draft.reply):
        drafts.drafts.update(tx, draft, state="discarded")
        outcome = "passed to you" if room.paused else "answered by your agent"
        text = f"Draft {draft.code} is discarded, and the brand's message is {outcome}."
        append_receipt(tx, room.id, "host", text)
        emit_event(tx, ReplyReleaseStarted(room))
        apply_form_requests(tx, room, reply)
        if reply.answered_seq is not None and room.paused:
            for message in list_brand_messages(tx, room, reply.answered_seq + 1):
                if message.kind == "chat" and message.seq <= reply.last_seq:
                    forward_as_note(tx, room, message)
        elif reply.answered_seq is not None:
            rooms.panes.update(tx, pane, answered_seq=reply.answered_seq)
    if pane.asked_seq > pane.answered_seq:
        enqueue_reply(tx, room, "visitor")
