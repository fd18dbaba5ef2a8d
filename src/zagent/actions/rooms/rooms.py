"""Creating rooms, reading their messages and setting their mode."""

from typing import Any

from zagent.actions.core.authorization import Actor, RoomAccess, authorize_account, authorize_room
from zagent.actions.core.brand_people import is_same_person, load_brand_people
from zagent.actions.core.events import AgentPaused, ReviewToggled, RoomCreated, emit_event
from zagent.actions.core.notifications import (
    append_action_receipt,
    send_notification,
)
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ForbiddenError, InvalidError
from zagent.domain.memory.entries import is_real_room
from zagent.domain.rooms.goals import build_initial_goals
from zagent.domain.rooms.rooms import Message, Pane, Room, RoomKind, RoomMode, parse_message_seq
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels.channels import mark_host_cursors_read
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.mandates import find_room_mandate
from zagent.store.participants import list_shared_room_ids

_MODE_RECEIPTS: dict[RoomMode, str] = {
    "auto": "Your agent now answers by itself here.",
    "review": "Your agent now drafts each reply here, for you to send.",
    "paused": "Your agent is paused here.",
}


def create_room(
    tx: Transaction, kind: RoomKind, host: Account, visitor: Account | None = None, **options: Any
) -> Room:
    """Create a room. A real deal room starts in the mandate's `default_room_mode`.

    `is_reviewed=True` starts it in review mode even if that default is `auto`.
    """
    room = Room(
        generate_id("rm"), kind, host.id, visitor.id if visitor else None, tx.now, **options
    )
    room.guest = (visitor or host).role == "guest"
    if kind == "deal" and is_real_room(room) and (mandate := find_room_mandate(tx, room)):
        room.paused |= mandate.default_room_mode == "paused"
        room.is_reviewed |= mandate.default_room_mode == "review"
    rooms.rooms.insert(tx, room)
    for side in room.sides:
        pane = Pane(room.id, side, room.get_account_id(side), build_initial_goals(kind), tx.now)
        rooms.panes.insert(tx, pane)
    emit_event(tx, RoomCreated(room))
    return room


def get_or_create_home_room(tx: Transaction, actor: Actor) -> Room:
    """Return the account's home room, which is created lazily for an imported talent."""
    account = accounts.get_or_raise(tx, authorize_account(tx, actor).account.id, lock=True)
    return rooms.find_hosted_room(tx, account.id, "home") or create_room(tx, "home", account)


def list_rooms(tx: Transaction, actor: Actor, limit: int = 1000, offset: int = 0) -> list[Room]:
    account = authorize_account(tx, actor).account
    return rooms.list_account_rooms(
        tx, [account.id], limit, offset, list_actor_shared_rooms(tx, actor)
    )


def list_actor_shared_rooms(tx: Transaction, actor: Actor) -> list[str]:
    """Return the ids of the rooms that the actor's lists include because their user is in Cc."""
    return [] if actor.acting_for else list_shared_room_ids(tx, actor.user)


def list_messages(
    tx: Transaction,
    actor: Actor,
    room_id: str,
    limit: int = 100,
    before: str | None = None,
    visitor_pane: bool = False,
) -> list[Message]:
    """Return messages from the actor's pane, or from the visitor's pane if `visitor_pane` is true.

    The host may read both panes. The visitor can never read the host's.
    """
    access = authorize_room(tx, actor, room_id)
    before_seq = parse_message_seq(before) if before else None
    if before and before_seq is None:
        raise InvalidError("`before` must be the id of a message.")
    return rooms.list_visible_messages(
        tx, room_id, "visitor" if visitor_pane else access.side, limit, before_seq
    )


def mark_pane_read(tx: Transaction, actor: Actor, room_id: str) -> None:
    access = authorize_room(tx, actor, room_id)
    if access.is_participant and is_real_room(access.room):
        # A message that is marked as read is not emailed to the contact.
        contact = load_brand_people(tx, access.room).contact
        if not is_same_person(access.room, contact, actor.user):
            return
    pane = rooms.get_pane(tx, room_id, access.side)
    if pane.read_seq < pane.seq:
        rooms.panes.update(tx, pane, read_seq=pane.seq)
    if access.side == "host" and actor.user:
        mark_host_cursors_read(tx, access.room, actor.user.id, pane.seq)


def get_hosted_room(tx: Transaction, actor: Actor, room_id: str) -> Room:
    access = authorize_room(tx, actor, room_id)
    if access.side != "host":
        raise ForbiddenError("Only the talent's side can read the agent's mode.")
    return access.room


def _authorize_mode_change(
    tx: Transaction, actor: Actor, room_id: str, audit_action: str
) -> RoomAccess:
    access = authorize_room(tx, actor, room_id, audit_action)
    if access.side != "host" or access.room.kind != "deal":
        raise ForbiddenError(
            "Only the talent can pause their agent or set its mode, in a conversation with a brand."
        )
    access.require_permission("person")
    return access


def _apply_mode(tx: Transaction, access: RoomAccess, paused: bool, is_reviewed: bool) -> Room:
    room, previous_mode = access.room, access.room.mode
    rooms.rooms.update(tx, room, paused=paused, is_reviewed=is_reviewed)
    if room.mode == previous_mode:
        return room
    is_resumed = (previous_mode, room.mode) == ("paused", "auto")
    receipt_text = "Your agent is back on here." if is_resumed else _MODE_RECEIPTS[room.mode]
    append_action_receipt(tx, access, receipt_text)
    name = access.account.name
    if paused:
        notification_text = f"{name} is answering in person for now."
        send_notification(tx, room, "visitor", notification_text, paused=True, email_text="")
        emit_event(tx, AgentPaused(room))
    elif previous_mode == "paused":
        send_notification(tx, room, "visitor", f"{name}'s agent is back.", email_text="")
    if "review" in (previous_mode, room.mode):
        emit_event(tx, ReviewToggled(room))
    return room


def set_agent_paused(tx: Transaction, actor: Actor, room_id: str, paused: bool) -> Room:
    """Pause the persona in the brand's pane, or resume it in the mode that it had.

    While it is paused, the brand's messages and proposals go directly to the talent.
    """
    audit_action = "paused the agent" if paused else "resumed the agent"
    access = _authorize_mode_change(tx, actor, room_id, audit_action)
    return _apply_mode(tx, access, paused, access.room.is_reviewed)


def set_room_mode(tx: Transaction, actor: Actor, room_id: str, mode: RoomMode) -> Room:
    if mode == "paused":
        return set_agent_paused(tx, actor, room_id, paused=True)
    access = _authorize_mode_change(tx, actor, room_id, f"set the agent's mode to {mode}")
    return _apply_mode(tx, access, paused=False, is_reviewed=mode == "review")


def has_paused_since(tx: Transaction, room: Room, seq: int) -> bool:
    """Return whether the room is paused, or was paused after the visitor pane's message `seq`."""
    if room.paused or rooms.get_pane(tx, room.id, "visitor").seq == seq:
        return room.paused
    later_messages = rooms.list_messages_after(tx, room.id, "visitor", seq)
    return any(message.data.get("paused") for message in later_messages)
