"""System-generated pane messages: receipts and notifications."""

from typing import Unpack

from zagent.actions.core.authorization import RoomAccess
from zagent.actions.core.events import NotificationCreated, emit_event
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.channels.channels import DeliveryChannel
from zagent.domain.core.values import Side
from zagent.domain.rooms.message_data import (
    AgentData,
    NoticeData,
    NoticeFields,
    PersonData,
    VerdictData,
)
from zagent.domain.rooms.rooms import Author, Message, MessageKind, Room
from zagent.domain.terms.terms import Terms
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels.channels import channel_settings
from zagent.store.core.transaction import Transaction


def get_party_name(tx: Transaction, room: Room, side: Side) -> str:
    return accounts.get_or_raise(tx, room.get_account_id(side)).name


def list_delivery_channels(tx: Transaction, room: Room, side: Side) -> list[DeliveryChannel]:
    """Return the channels that can deliver the pane's notifications.

    It runs no query if neither email nor SMS is configured.
    """
    delivery_channels: list[DeliveryChannel] = []
    if room.is_blocked:
        return delivery_channels
    if tx.settings.smtp_url and (room.tape.send_emails if room.tape else room.listed):
        delivery_channels.append("email")
    if tx.settings.twilio_from and side == "host" and room.listed and not room.tape:
        preferences = channel_settings.get(tx, room.host_id)
        if preferences and preferences.phone and not preferences.opted_out:
            delivery_channels.append("sms")
    if delivery_channels and accounts.get_or_raise(tx, room.host_id).is_on_demo_roster:
        return []
    return delivery_channels


def append_receipt(
    tx: Transaction,
    room_id: str,
    side: Side,
    text: str,
    *,
    terms: Terms | None = None,
    attribution: Attribution | None = None,
    **fields: Unpack[NoticeFields],
) -> Message:
    """Append a system line that reports the result of an action taken in this pane."""
    data: NoticeData = {**fields}
    return rooms.append_pane_message(
        tx, room_id, side, "system", "receipt", text, data, terms=terms, attribution=attribution
    )


def append_action_receipt(
    tx: Transaction,
    access: RoomAccess,
    text: str,
    *,
    terms: Terms | None = None,
    **fields: Unpack[NoticeFields],
) -> Message:
    """Append a receipt to the caller's pane, attributed to the caller."""
    return append_receipt(
        tx, access.room.id, access.side, text, terms=terms, attribution=access.attribution, **fields
    )


def send_notification(
    tx: Transaction,
    room: Room,
    side: Side,
    text: str,
    *,
    terms: Terms | None = None,
    attribution: Attribution | None = None,
    **fields: Unpack[NoticeFields],
) -> Message:
    """Append a system notice to the pane of `side` and enqueue its email and SMS notifications."""
    data: NoticeData = {**fields}
    return deliver_message(tx, room, side, "system", "notice", text, data, terms, attribution)


def deliver_message(
    tx: Transaction,
    room: Room,
    side: Side,
    author: Author,
    kind: MessageKind,
    text: str,
    data: PersonData | AgentData | NoticeData | VerdictData,
    terms: Terms | None = None,
    attribution: Attribution | None = None,
) -> Message:
    """Append an unsolicited message to the pane of `side` and enqueue email and SMS delivery."""
    if channels := list_delivery_channels(tx, room, side):
        data["news"] = True
    message = rooms.append_pane_message(
        tx, room.id, side, author, kind, text, data, terms=terms, attribution=attribution
    )
    emit_event(tx, NotificationCreated(room, message, channels))
    return message
