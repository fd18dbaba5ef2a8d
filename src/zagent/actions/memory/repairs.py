"""Guard's repairs. Code validates each one against stored state and generates its text.

A repair handler returns a description of what it did, or None if the repair does not apply.
"""

from collections.abc import Callable, Iterator, Sequence

from zagent.actions.core.jobs import GenerateReply
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.deals.dispatches import (
    deliver_verbatim,
    format_dispatch_receipt,
    route_dispatch,
    send_dispatch,
)
from zagent.actions.rooms.cards import create_draft
from zagent.actions.rooms.goals import set_goal
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import STAGE_LINES
from zagent.domain.memory.audits import (
    Repair,
    RepairKind,
    find_unsent_message,
    has_sent_since,
    list_user_messages_before,
)
from zagent.domain.memory.entries import get_source_room_id
from zagent.domain.rooms.goals import NEW_OFFER
from zagent.domain.rooms.rooms import Message, Room
from zagent.store import rooms
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.memory import memory

RepairFinding = tuple[str, Side, str]
"""The kind, the side and a description of a repair."""


def repair_room_state(tx: Transaction, room: Room) -> Iterator[RepairFinding]:
    """Repair the stalled dispatches, unanswered messages and goals that a failed job left behind.

    The room must have no active turn or offer job.
    """
    for state in ("waiting", "queued") if room.kind == "deal" else ():
        for dispatch in drafts.list_dispatches_by_state(tx, room.id, state):
            (route_dispatch if room.guest and dispatch.to_side == "host" else deliver_verbatim)(
                tx, room, dispatch
            )
            yield (
                "undelivered",
                dispatch.to_side,
                f"Sent on dispatch {dispatch.id}, which had stalled.",
            )
    offer = offers.find_current_offer(tx, room)
    for side in room.sides:
        pane = rooms.get_pane(tx, room.id, side)
        if pane.asked_seq > pane.answered_seq:
            jobs.enqueue_job(tx, GenerateReply(room.id, side))
            yield "unanswered", side, f"Message {pane.asked_seq} had no answer. Asked for one."
        goal_status = pane.goals.get(NEW_OFFER)
        if goal_status == "abandoned" and offer and not offer.is_finished:
            set_goal(tx, room, side, NEW_OFFER, "met")
            yield "correct_goal", side, "The goal was abandoned, but an offer stands."
        elif (
            goal_status == "met" and offer is None and not drafts.list_deferred_effects(tx, room.id)
        ):
            set_goal(tx, room, side, NEW_OFFER, "open")
            yield "correct_goal", side, "The goal was met, but no offer was written."


def _find_claim_message(repair: Repair, messages: Sequence[Message]) -> Message | None:
    return next(
        (
            message
            for message in messages
            if message.seq == repair.message and message.author == "agent"
        ),
        None,
    )


def _repair_booking_claim(
    tx: Transaction, room: Room, repair: Repair, pane_messages: Sequence[Message]
) -> str | None:
    claim = _find_claim_message(repair, pane_messages)
    if not claim or room.kind != "deal" or "BOOKED" in (room.stage, claim.data.get("stage")):
        return None
    text = f"Correction: the agent spoke as if this deal were booked. {STAGE_LINES[room.stage]}"
    send_notification(tx, room, repair.side, text)
    return f"Walked back the booking claimed in message {claim.seq}."


def _repair_unsent_message(
    tx: Transaction, room: Room, repair: Repair, pane_messages: Sequence[Message]
) -> str | None:
    """Send a brand's message that the persona falsely claimed to have sent, or draft a talent's."""
    claim = _find_claim_message(repair, pane_messages)
    if not claim or room.kind != "deal":
        return None
    matches = (
        message
        for message in list_user_messages_before(pane_messages, claim.seq)
        if message.seq == repair.owed
    )
    unsent_message = next(matches, None) or find_unsent_message(pane_messages, claim.seq)
    if unsent_message is None or has_sent_since(pane_messages, unsent_message.seq):
        return None
    if repair.side == "visitor":
        dispatch = send_dispatch(tx, room, "host", "note", unsent_message.text)
        append_receipt(
            tx,
            room.id,
            "visitor",
            f"{format_dispatch_receipt(tx, room, dispatch)}: “{unsent_message.text}”",
            sent=True,
        )
        return f"Sent message {unsent_message.seq}, which the agent had not."
    brand_name = get_party_name(tx, room, "visitor")
    pending_drafts = drafts.list_open_drafts(tx, room.id, "host")
    next_step = (
        "The draft is still waiting for you."
        if pending_drafts
        else "Here are your own words as a draft: take out anything private before you send it."
    )
    send_notification(
        tx, room, "host", f"Correction: your agent has not passed that to {brand_name}. {next_step}"
    )
    if not pending_drafts:
        create_draft(tx, room, "host", "message", unsent_message.text)
    return f"Corrected message {claim.seq}, and offered the draft."


def _repair_unsupported_claim(
    tx: Transaction, room: Room, repair: Repair, pane_messages: Sequence[Message]
) -> str | None:
    if not _find_claim_message(repair, pane_messages):
        return None
    text = (
        "Correction: the agent said that it had done something that is not on record. "
        "Rely only on what has a receipt here, and ask again if you still need it."
    )
    send_notification(tx, room, repair.side, text)
    return f"Corrected the claim in message {repair.message}."


def _drop_note(
    tx: Transaction, room: Room, repair: Repair, pane_messages: Sequence[Message]
) -> str | None:
    """Retract a note or fact, unless it is pinned or was synced from account memory."""
    entry = memory.memory_entries.get(tx, room.id, repair.side, repair.path or "")
    if not entry or entry.kind not in ("note", "fact") or entry.pinned:
        return None
    if get_source_room_id(entry.source) != room.id:
        return None
    entry.kind, entry.value, entry.reviewed, entry.changed_at = "retracted", None, True, tx.now
    memory.save_entries(tx, [entry], "guard")
    return f"Dropped {entry.path}."


def _clear_plan(
    tx: Transaction, room: Room, repair: Repair, pane_messages: Sequence[Message]
) -> str | None:
    pane = rooms.get_pane(tx, room.id, repair.side)
    if not pane.plan:
        return None
    rooms.panes.update(tx, pane, plan="")
    return "Cleared a stale plan."


def _repair_goal_status(
    tx: Transaction, room: Room, repair: Repair, pane_messages: Sequence[Message]
) -> str | None:
    """Switch a goal between `open` and `blocked`.

    Only the persona may rule `met` or `abandoned`, because those have side effects.
    """
    goal = repair.path or NEW_OFFER
    status = rooms.get_pane(tx, room.id, repair.side).goals.get(goal)
    if not repair.status or {status, repair.status} != {"open", "blocked"}:
        return None
    set_goal(tx, room, repair.side, goal, repair.status)
    return f"Set {goal} to {repair.status}."


REPAIR_HANDLERS: dict[
    RepairKind, Callable[[Transaction, Room, Repair, Sequence[Message]], str | None]
] = {
    "walk_back_booking": _repair_booking_claim,
    "unsent_message": _repair_unsent_message,
    "unsupported_claim": _repair_unsupported_claim,
    "drop_note": _drop_note,
    "clear_plan": _clear_plan,
    "correct_goal": _repair_goal_status,
}
