"""Posts an inbound email to its pane, with rate limits that end loops between autoresponders."""

from typing import Unpack

from zagent.actions.assets.storage import discard_upload
from zagent.actions.channels.inbound import handle_inbound_text
from zagent.actions.channels.mail.preparation import (
    MAX_QUOTED_CHARS,
    PreparedEmail,
    sanitize_email_text,
)
from zagent.actions.channels.mail.shown_cards import list_shown_codes
from zagent.actions.channels.mail.threads import extend_thread, get_thread_actor
from zagent.actions.channels.mail.work_acceptance import accept_work_by_reply
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.conversations.messages import post_message
from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.domain.channels.channels import Thread
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import is_send_command
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.core import counters
from zagent.store.core.transaction import Transaction

MAX_REPLIES_PER_DAY = 20
MAX_REPLIES_PER_MONTH = 100
"""Per thread. An autoresponder without automatic headers stops only when we stop replying."""
MAX_PAGE_ONLY_REPLIES = 10
"""Emails over the limit that are still answered on the page, in case a human sent them.

Later ones are only stored.
"""


def post_email(
    tx: Transaction,
    prepared_email: PreparedEmail,
    room: Room,
    thread: Thread,
    mail_id: str,
    text: str,
    is_pane_user: bool = True,
) -> None:
    """Store the email and post `text` to its pane. Reply codes work only if `is_pane_user`."""
    side, data = thread.side, prepared_email.build_message_data(mail_id)
    prepared_email.save_original(tx, mail_id, side, room.id)
    shown_codes = list_shown_codes(tx, room, thread, prepared_email.mail.references)
    extend_thread(tx, thread, prepared_email.thread_ids, prepared_email.subject)
    emit_event(tx, DealActivityRecorded(room))
    if side == "visitor" and not text and prepared_email.ambiguous_text:
        text, is_pane_user = prepared_email.ambiguous_text, False
    excess_count = _increment_email_count(tx, thread)
    is_empty = not (text or prepared_email.uploads)
    if excess_count > 1:
        data["past_the_limit"] = True
    if is_empty or excess_count > MAX_PAGE_ONLY_REPLIES:
        if excess_count <= 1:
            route_replies_to_channel(tx, room, side, "email", thread.user_id)
        data["channel"] = "email"
        attribution = (
            authorize_room(tx, get_thread_actor(tx, room, thread), room.id).attribution
            if is_pane_user
            else None
        )
        rooms.append_pane_message(
            tx,
            room.id,
            side,
            "person",
            "form",
            text or "Sent an email.",
            data,
            attribution=attribution,
        )
        discard_uploads(tx, prepared_email)
        if excess_count <= 1:
            receipt_text = "Your email had no new words that could be told from quoted text."
            append_receipt(
                tx,
                room.id,
                side,
                f"{receipt_text} Write your answer at the top.",
                email_text="Your email arrived with only the quoted text. Could you send it again, "
                "with your answer at the top?",
            )
    elif is_pane_user and accept_work_by_reply(
        tx, room, thread, text, data, prepared_email.mail.references
    ):
        discard_uploads(tx, prepared_email)
    elif is_pane_user and not prepared_email.uploads:
        handle_inbound_text(
            tx,
            get_thread_actor(tx, room, thread),
            room,
            side,
            "email",
            text,
            mail_id,
            data,
            shown_codes,
        )
    else:
        route_replies_to_channel(tx, room, side, "email", thread.user_id)
        if side == "visitor" and not is_pane_user:
            actor = Actor(accounts.get_or_raise(tx, room.get_account_id(side)))
            data["cannot_sign"] = True
        else:
            actor = get_thread_actor(tx, room, thread)
        if not is_pane_user:
            # A third party's "send" is not a command, and cannot release the brand's draft.
            text, shown_codes = f"Wrote: “{text}”" if is_send_command(text) else text, []
        post_message(
            tx,
            actor,
            room.id,
            text,
            mail_id,
            "email",
            uploads=prepared_email.uploads,
            data=data,
            shown_codes=shown_codes,
        )
    if excess_count == 1:
        receipt_text = "There have been too many emails here, so answers are not mailed for now."
        append_receipt(
            tx,
            room.id,
            side,
            f"{receipt_text} Carry on on the page.",
            email_text="We've had too many emails in this thread to keep answering them for now. "
            "You can carry on online, with the link below.",
        )
    elif excess_count == MAX_PAGE_ONLY_REPLIES + 1:
        _notify_host_about_visitor(
            tx, room, side, "is sending too many emails for the agent to answer"
        )


def save_unanswered_email(
    tx: Transaction,
    prepared_email: PreparedEmail,
    room: Room,
    side: Side,
    mail_id: str,
    receipt_text: str,
    **fields: Unpack[NoticeFields],
) -> None:
    """Store an email under `receipt_text` on the page. It is not the pane user's message."""
    prepared_email.save_original(tx, mail_id, side, room.id)
    discard_uploads(tx, prepared_email)
    text = sanitize_email_text(
        prepared_email.new_text or prepared_email.mail.body, MAX_QUOTED_CHARS
    )
    fields |= {"on_page": True, "mail": mail_id, "set_apart": text}
    append_receipt(tx, room.id, side, receipt_text, **fields)


def save_automatic_email(
    tx: Transaction, prepared_email: PreparedEmail, room: Room, side: Side, mail_id: str
) -> None:
    """Store an email marked as automatic without replying; help desks mark human replies so too."""
    receipt_text = "An email that is marked as automatic was kept, and not answered."
    save_unanswered_email(tx, prepared_email, room, side, mail_id, receipt_text)
    if (
        counters.increment_counter(tx, f"mails:{room.id}:{side}:automatic", 1, tx.now.toordinal())
        == 1
    ):
        _notify_host_about_visitor(
            tx, room, side, "sent an email that is marked as automatic, so it got no answer"
        )


def _notify_host_about_visitor(tx: Transaction, room: Room, side: Side, description: str) -> None:
    if side == "visitor" and not room.guest:
        notification = f"{get_party_name(tx, room, side)} {description}."
        send_notification(
            tx,
            room,
            "host",
            f"{notification} You can read their side of the conversation on the page.",
        )


def discard_uploads(tx: Transaction, prepared_email: PreparedEmail) -> None:
    """Schedule cleanup of the uploads. The original email still contains them."""
    for upload in prepared_email.uploads:
        discard_upload(tx, upload)


def _increment_email_count(tx: Transaction, thread: Thread) -> int:
    """Count this email and return how far the thread is over its limit, or 0.

    The monthly limit stops an autoresponder that is too slow to reach the daily one.
    """
    counter_name, today = (
        f"mails:{thread.room_id}:{thread.user_id or thread.side}",
        tx.now.toordinal(),
    )
    excess_count = counters.increment_counter(tx, counter_name, 1, today) - MAX_REPLIES_PER_DAY
    if thread.side == "visitor":
        excess_count = max(
            excess_count,
            counters.increment_counter(tx, f"{counter_name}:month", 1, today // 30)
            - MAX_REPLIES_PER_MONTH,
        )
    return max(excess_count, 0)
