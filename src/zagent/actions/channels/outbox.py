"""The outbox of pane messages that await delivery by email or SMS.

One job per pane and channel sends all pending messages together, so a backlog from an outage is
delivered once, in order, with the current stage.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from zagent.actions.channels.recipients import list_host_recipients
from zagent.actions.conversations.messages import forward_as_note
from zagent.actions.core.jobs import DeliverEmail, DeliverSms, format_offer_group, format_turn_group
from zagent.actions.core.notifications import append_receipt, get_party_name, list_delivery_channels
from zagent.actions.rooms.rooms import has_paused_since
from zagent.domain.channels.channels import DeliveryChannel, OutboxCursor
from zagent.domain.core.values import Side
from zagent.domain.rooms.message_data import PersonData
from zagent.domain.rooms.rooms import Message, Pane, Room
from zagent.store import rooms
from zagent.store.channels.channels import find_last_user_message, has_active_job, outbox_cursors
from zagent.store.channels.handovers import list_host_copy_addresses
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction

READ_GRACE_PERIOD = timedelta(seconds=5)
"""A notification is sent unless an open page marks it as read within this period."""
REPLY_DELAY = timedelta(seconds=1)
_MODEL_OUTAGE_DELAY = timedelta(seconds=30)


def schedule_delivery(tx: Transaction, cursor: OutboxCursor, delay: timedelta) -> None:
    if cursor.channel == "email":
        jobs.enqueue_job(tx, DeliverEmail(cursor.room_id, cursor.side, cursor.user_id), delay)
    else:
        jobs.enqueue_job(tx, DeliverSms(cursor.room_id, cursor.side), delay)


def enqueue_notification(
    tx: Transaction, room: Room, side: Side, channel: DeliveryChannel, seq: int
) -> None:
    """Schedule delivery of the pane's notifications from `seq` onward to each recipient."""
    if (side, channel) != ("host", "email"):
        _enqueue_delivery(tx, room, side, channel, seq)
        return
    for user in list_host_recipients(tx, room):
        if user.email:
            _enqueue_delivery(tx, room, side, channel, seq, user.id)


def reassign_pending_email(tx: Transaction, room: Room, user_id: str) -> None:
    """Pass the unsent notifications of a user who lost access to the host's current recipients."""
    cursor = outbox_cursors.get_or_raise(tx, room.id, "host", "email", user_id)
    if cursor.from_seq is not None:
        enqueue_notification(tx, room, "host", "email", cursor.from_seq)


def _enqueue_delivery(
    tx: Transaction,
    room: Room,
    side: Side,
    channel: DeliveryChannel,
    seq: int,
    user_id: str = "",
    is_replying: bool = False,
) -> None:
    """Mark the pane's messages from `seq` onward as pending on `channel` and schedule delivery."""
    cursor = outbox_cursors.get(tx, room.id, side, channel, user_id)
    if cursor is None:
        cursor = outbox_cursors.insert(
            tx, OutboxCursor(room.id, side, channel, seq, is_replying, user_id=user_id)
        )
    elif cursor.from_seq is None or seq < cursor.from_seq or (is_replying and not cursor.answering):
        outbox_cursors.update(
            tx,
            cursor,
            from_seq=min(cursor.from_seq or seq, seq),
            answering=is_replying or cursor.answering,
        )
    schedule_delivery(tx, cursor, REPLY_DELAY if cursor.answering else READ_GRACE_PERIOD)


def route_replies_to_channel(
    tx: Transaction, room: Room, side: Side, channel: DeliveryChannel, user_id: str = ""
) -> None:
    """Deliver the pane's next replies on `channel`, to `user_id` if it is a host pane's email.

    Call it before appending the inbound message.
    """
    if channel in list_delivery_channels(tx, room, side):
        seq = rooms.get_pane(tx, room.id, side).seq + 1
        _enqueue_delivery(tx, room, side, channel, seq, user_id, is_replying=True)


def resume_email_replies(tx: Transaction, room: Room) -> None:
    """Email the visitor pane's next messages as a reply, if the conversation is by email."""
    message = find_last_user_message(tx, room.id, "visitor")
    is_handover = message is None and list_host_copy_addresses(tx, room.id, room.host_id)
    if is_handover or (message and message.data.get("channel") == "email"):
        route_replies_to_channel(tx, room, "visitor", "email")


@dataclass(frozen=True)
class PendingMessages:
    messages: list[Message]
    through_seq: int
    is_reply: bool


def _is_notification_due(message: Message, channel: DeliveryChannel, read_seq: int) -> bool:
    has_attachments = channel == "email" and "documents" in message.data
    return bool(message.data.get("news")) and (has_attachments or message.seq > read_seq)


def _select_deliverable_messages(
    cursor: OutboxCursor, pane: Pane, new_messages: list[Message]
) -> tuple[list[Message], bool]:
    """Return the messages for the cursor's channel, and whether replies still go to it."""
    pending_messages: list[Message] = []
    is_replying = cursor.answering
    read_seq = (cursor.read_seq or 0) if cursor.side == "host" else pane.read_seq
    for message in new_messages:
        if message.is_from_pane_owner and message.kind == "chat":
            # Replies to a message sent from the web page are not delivered on this channel.
            data = message.data
            is_replying = data.get("channel") == cursor.channel and not data.get("past_the_limit")
            if cursor.user_id and not cursor.answering:  # Another recipient wrote it.
                is_replying = False
        elif (
            message.is_from_pane_owner
            or message.kind == "sync"
            or message.data.get("on_page")
            or (cursor.channel == "sms" and "failed_sms" in message.data)
        ):
            continue
        elif is_replying or _is_notification_due(message, cursor.channel, read_seq):
            pending_messages.append(message)
    return pending_messages, is_replying


def _is_agent_output(message: Message) -> bool:
    return message.author == "agent" or message.kind == "verdict" or "reminder" in message.data


def _remove_paused_output(tx: Transaction, room: Room, messages: list[Message]) -> list[Message]:
    """Remove what the agent wrote before a pause, keeping the talent's words that it carried."""
    remaining_messages = []
    for message in messages:
        if not (_is_agent_output(message) and has_paused_since(tx, room, message.seq)):
            remaining_messages.append(message)
        elif carried_texts := message.data.get("carries"):
            data = PersonData(
                name=message.data.get("carried_from") or get_party_name(tx, room, "host"),
                assets=message.data.get("assets", []),
            )
            text = "\n\n".join(carried_texts)
            remaining_messages.append(
                replace(message, author="person", kind="own_words", text=text, data=data)
            )
    return remaining_messages


def report_withheld_email(tx: Transaction, room: Room) -> None:
    """At a pause, pass the talent each email whose queued reply will no longer be sent."""
    cursor = outbox_cursors.get(tx, room.id, "visitor", "email", "")
    if cursor is None or cursor.from_seq is None:
        return
    pane = rooms.get_pane(tx, room.id, "visitor")
    new_messages = rooms.list_messages_after(tx, room.id, "visitor", cursor.from_seq - 1)
    # The last message announces this pause. An earlier pause reported the messages before it.
    pause_seqs = [message.seq for message in new_messages[:-1] if message.data.get("paused")]
    new_messages = [message for message in new_messages if message.seq > max(pause_seqs, default=0)]
    queued_messages, _ = _select_deliverable_messages(cursor, pane, new_messages)
    answered_seq = max((message.data.get("answers", 0) for message in queued_messages), default=0)
    if not answered_seq:
        return
    receipt_text = "Your agent's last reply is on the page, but was not emailed before the pause."
    append_receipt(tx, room.id, "host", receipt_text)
    for message in new_messages:
        if message.is_from_pane_owner and message.kind == "chat" and message.seq <= answered_seq:
            forward_as_note(tx, room, message)


def collect_pending_messages(
    tx: Transaction, room: Room, side: Side, channel: DeliveryChannel, user_id: str = ""
) -> PendingMessages | None:
    """Return the pane's messages to deliver on `channel`.

    While a reply is still being generated, reschedules delivery and returns None, so that the reply
    is sent complete.
    """
    cursor = outbox_cursors.get_or_raise(tx, room.id, side, channel, user_id)
    pane = rooms.get_pane(tx, room.id, side)
    if cursor.from_seq is None:
        return PendingMessages([], pane.seq, False)
    groups = format_turn_group(room.id, side), format_offer_group(room.id)
    if cursor.answering and has_active_job(tx, room.id, *groups):
        schedule_delivery(tx, cursor, REPLY_DELAY)
        return None
    new_messages = rooms.list_messages_after(tx, room.id, side, cursor.from_seq - 1)
    pending_messages, is_replying = _select_deliverable_messages(cursor, pane, new_messages)
    if side == "visitor":
        pending_messages = _remove_paused_output(tx, room, pending_messages)
    is_reply = cursor.answering
    if is_reply and not is_replying:
        outbox_cursors.update(tx, cursor, answering=False)
    return PendingMessages(
        pending_messages, new_messages[-1].seq if new_messages else pane.seq, is_reply
    )


def mark_sent(
    tx: Transaction,
    room_id: str,
    side: Side,
    channel: DeliveryChannel,
    through_seq: int,
    reply_codes: list[int] | None = None,
    user_id: str = "",
) -> None:
    """Advance the outbox cursor past `through_seq`, and reschedule if more may be pending."""
    pane = rooms.get_pane(tx, room_id, side)
    cursor = outbox_cursors.get_or_raise(tx, room_id, side, channel, user_id)
    if side == "host" and reply_codes is not None:
        outbox_cursors.update(tx, cursor, read_seq=max(cursor.read_seq or 0, through_seq))
    is_awaiting_reply = cursor.answering and pane.asked_seq > pane.answered_seq
    codes = cursor.shown if reply_codes is None else reply_codes
    if pane.seq > through_seq or is_awaiting_reply:
        outbox_cursors.update(tx, cursor, from_seq=through_seq + 1, shown=codes)
        schedule_delivery(
            tx, cursor, READ_GRACE_PERIOD if pane.seq > through_seq else _MODEL_OUTAGE_DELAY
        )
    else:
        outbox_cursors.update(tx, cursor, from_seq=None, answering=False, shown=codes)


def format_message_text(message: Message) -> str:
    """Return the message as plain text, with the attribution or quotations that the page shows."""
    if message.kind == "own_words":
        return f"{message.data.get('name', 'They')} writes:\n\n{message.text}"
    sender = message.data.get("carried_from")
    prefix = f"From {sender}" if sender else "In their words"
    quotations = (f"{prefix}: “{text}”" for text in message.data.get("carries", ()))
    return "\n\n".join([message.text, *quotations])
