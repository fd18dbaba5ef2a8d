"""Reads the replies to known threads from a user's own mailbox.

Of any other email in INBOX, only the References and In-Reply-To headers are fetched.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from zagent.actions.channels.addresses import FREE_EMAIL_DOMAINS, find_server_addresses
from zagent.actions.channels.mail.bounces import receive_bounce
from zagent.actions.channels.mail.mailbox_access import lock_inbox_if_unchanged, run_in_mailbox
from zagent.actions.channels.mail.mailbox_alerts import notify_mailbox_user, report_outage
from zagent.actions.channels.mail.posting import save_automatic_email, save_unanswered_email
from zagent.actions.channels.mail.preparation import (
    PreparedEmail,
    derive_original_id,
    prepare_email,
)
from zagent.actions.channels.mail.quotas import EmailQuotaScope
from zagent.actions.channels.mail.receiving import handle_thread_reply
from zagent.actions.channels.mail.routes import SERVER_MESSAGE_ID_PATTERN, find_cc_route
from zagent.actions.channels.mail.threads import ensure_thread, extend_thread, find_thread_address
from zagent.actions.channels.recipients import find_host_actor
from zagent.actions.channels.subscriptions import build_thread_mute_key, is_muted
from zagent.actions.core.authorization import has_deleted_party
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import PollMailboxReplies, ReadMailboxReply
from zagent.actions.core.notifications import send_notification
from zagent.domain.channels.channels import Inbox
from zagent.domain.core.email_addresses import normalize_address
from zagent.domain.core.errors import InvalidError, RateLimitedError, UnavailableError
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.imap import ImapCursor
from zagent.gateways.mail.imap_mailbox import EmailReferences
from zagent.gateways.mail.inbound import InboundMail, parse_mail
from zagent.store import rooms
from zagent.store.channels.handovers import list_host_side_addresses
from zagent.store.channels.mail import inboxes, originals
from zagent.store.channels.mailbox_threads import mailbox_threads, map_room_ids_by_message_id
from zagent.store.core import counters, jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction

POLL_INTERVAL = timedelta(minutes=2)
_OUTAGE_ALERT_DELAY = timedelta(hours=1)
_MAX_UNANSWERED_PER_DAY = 20
_MAX_FETCH_RETRIES = 30


def _list_thread_room_ids(tx: Transaction, inbox: Inbox, references: Sequence[str]) -> list[str]:
    """Return the rooms whose thread contains the latest of `references` that is known."""
    room_ids = map_room_ids_by_message_id(tx, inbox.id) if references else {}
    return next((room_ids[key] for key in reversed(references) if key in room_ids), [])


def _can_read(tx: Transaction, inbox: Inbox, room: Room) -> bool:
    is_open = not (room.is_blocked or has_deleted_party(tx, room))
    return is_open and bool(find_host_actor(tx, room, inbox.user_id or ""))


def _list_unprocessed_rooms(
    tx: Transaction, inbox: Inbox, mail: InboundMail, room_ids: list[str]
) -> list[tuple[Room, str]]:
    """Lock and return each room that lacks `mail`, with the id to store it under."""
    if originals.get(tx, derive_original_id(mail, inbox.account_id or "")):
        return []  # It is a lead's first email.
    entries = [
        (rooms.lock_room(tx, room_id), derive_original_id(mail, f"{room_id} visitor"))
        for room_id in room_ids
    ]
    return [
        (room, mail_id)
        for room, mail_id in entries
        if _can_read(tx, inbox, room) and not originals.get(tx, mail_id)
    ]


def _handle_non_brand_email(
    tx: Transaction,
    inbox: Inbox,
    prepared_email: PreparedEmail,
    room: Room,
    mail_id: str,
    is_from_host: bool,
) -> None:
    """Keep an email in the host pane if it went to the brand's contact, up to a daily limit.

    Any other email may be the user's private exchange about the thread, so it is not stored.
    """
    mail, sender = prepared_email.mail, prepared_email.sender.email
    thread = ensure_thread(tx, room, "visitor")
    contact = find_thread_address(tx, room, thread) or ""
    is_to_contact = contact in (recipient.email for recipient in (*mail.to, *mail.cc))
    domain = sender.rpartition("@")[2]
    is_colleague = contact.endswith(f"@{domain}") and domain not in FREE_EMAIL_DOMAINS
    if not (is_to_contact or is_colleague):
        return
    count = counters.increment_counter(tx, f"mails:{room.id}:mailbox", 1, tx.now.toordinal())
    if count > _MAX_UNANSWERED_PER_DAY:
        return
    text = f"{sender} wrote in this email thread."
    # Only the mailbox's user may download the original.
    host_email = replace(prepared_email, user_id=inbox.user_id)
    save_unanswered_email(tx, host_email, room, "host", mail_id, text)
    if is_from_host:
        extend_thread(tx, thread, [mail.message_id], "")
    elif counters.increment_counter(tx, f"mails:{room.id}:unknown", 1, tx.now.toordinal()) == 1:
        send_notification(
            tx, room, "host", f"{text} They are not one of its participants, so got no answer."
        )


def _deliver_reply(
    tx: Transaction, inbox: Inbox, prepared_email: PreparedEmail, room: Room, mail_id: str
) -> None:
    mail, sender = prepared_email.mail, prepared_email.sender.email
    thread = ensure_thread(tx, room, "visitor")
    own_addresses = inbox.address, normalize_address(inbox.username)
    is_from_host = sender in (*own_addresses, *list_host_side_addresses(tx, room.host_id))
    route = None if is_from_host else find_cc_route(tx, thread, sender)
    if route is None:
        _handle_non_brand_email(tx, inbox, prepared_email, room, mail_id, is_from_host)
        return
    if mail.kind == "automatic":
        save_automatic_email(tx, prepared_email, room, "visitor", mail_id)
        return
    # The mailbox's own addresses must not become the brand's Cc.
    excluded_addresses = *own_addresses, *mail.delivered_to
    to, cc = (
        tuple(recipient for recipient in recipients if recipient.email not in excluded_addresses)
        for recipients in (mail.to, mail.cc)
    )
    is_unverified = room.guest and not prepared_email.verification.is_verified
    handle_thread_reply(
        tx, replace(prepared_email, mail=replace(mail, to=to, cc=cc)), route, mail_id
    )
    if is_unverified and sender == thread.address and not thread.held:
        _request_confirmation(tx, room, sender)


def _request_confirmation(tx: Transaction, room: Room, sender: str) -> None:
    """Move the thread to the server's address, whose secret reply address can verify `sender`."""
    mailbox_thread = mailbox_threads.get_or_raise(tx, room.id)
    is_unsubscribed = is_muted(tx, build_thread_mute_key(sender, room.id))
    if not (is_unsubscribed or mailbox_thread.needs_confirmation):
        mailbox_threads.update(tx, mailbox_thread, needs_confirmation=True)
        send_notification(
            tx,
            room,
            "host",
            f"A reply from {sender} could not be verified, so it was not answered. They are "
            "asked, from your agent's own address, to confirm it.",
        )


async def receive_thread_email(
    services: Services, inbox: Inbox, mail: InboundMail, raw_email: bytes
) -> bool:
    """Process `mail` and return True if it belongs to a thread that started in `inbox`."""
    if not inbox.address:
        return False
    room_ids = await services.db.read(_list_thread_room_ids, inbox, mail.references)
    if not room_ids:
        return False
    server_addresses, sender = find_server_addresses(services.settings), mail.sender
    if mail.kind == "bounce":
        await receive_bounce(services, mail, raw_email)
        return True
    # A Gmail label also contains the emails that we sent.
    if sender is None or mail.is_auto_reply or SERVER_MESSAGE_ID_PATTERN.match(mail.message_id):
        return True
    if server_addresses and server_addresses.is_server_address(sender.email):
        return True
    if await services.db.write(_list_unprocessed_rooms, inbox, mail, room_ids):
        prepared_email = await prepare_email(
            services,
            mail,
            sender,
            raw_email,
            inbox.address,
            quota_scope=EmailQuotaScope(recipient_ids=[inbox.id]),
        )

        def deliver_replies(tx: Transaction) -> None:
            for room, mail_id in _list_unprocessed_rooms(tx, inbox, mail, room_ids):
                _deliver_reply(tx, inbox, prepared_email, room, mail_id)

        await services.db.write(deliver_replies)
    return True


def _enqueue_replies(tx: Transaction, polled_inbox: Inbox, batch: list[EmailReferences]) -> None:
    """Enqueue a job for each reply in `batch`, save the cursor and schedule the next poll."""
    inbox = lock_inbox_if_unchanged(tx, polled_inbox)
    if inbox is None:
        return
    has_references = any(email.message_ids for email in batch)
    room_ids = map_room_ids_by_message_id(tx, inbox.id) if has_references else {}
    for email in batch:
        known_room_ids = {key for item in email.message_ids for key in room_ids.get(item, ())}
        if any(_can_read(tx, inbox, rooms.rooms.get_or_raise(tx, key)) for key in known_room_ids):
            cursor = email.cursor
            jobs.enqueue_job(tx, ReadMailboxReply(inbox.id, cursor.uid_validity, cursor.uid))
    if batch:
        cursor = batch[-1].cursor
        inboxes.update(tx, inbox, reply_uid_validity=cursor.uid_validity, reply_uid=cursor.uid)
    inboxes.update(tx, inbox, replies_checked_at=tx.now)
    jobs.enqueue_job(tx, PollMailboxReplies(inbox.id), None if batch else POLL_INTERVAL)


def _record_poll_error(tx: Transaction, polled_inbox: Inbox, reason: str) -> None:
    if inbox := lock_inbox_if_unchanged(tx, polled_inbox):
        if inbox.replies_checked_at and tx.now - inbox.replies_checked_at >= _OUTAGE_ALERT_DELAY:
            report_outage(tx, inbox, "cannot be read, so brands' emails are waiting", reason)
        if not inbox.login_error:
            jobs.enqueue_job(tx, PollMailboxReplies(inbox.id), POLL_INTERVAL)


async def poll_replies(services: Services, job: PollMailboxReplies, job_row: JobRow) -> None:
    inbox = await services.db.read(inboxes.get, job.inbox_id)
    if not (inbox and inbox.address):
        return
    cursor = ImapCursor(inbox.reply_uid_validity, inbox.reply_uid)
    try:
        batch = await run_in_mailbox(
            services, inbox, lambda login: login.open_inbox().fetch_references_after(cursor)
        )
    except (InvalidError, UnavailableError) as error:
        await services.worker.finish(job_row, _record_poll_error, inbox, error.detail)
    else:
        await services.worker.finish(job_row, _enqueue_replies, inbox, batch)


def _report_unreadable_reply(tx: Transaction, inbox: Inbox, reason: str) -> None:
    if lock_inbox_if_unchanged(tx, inbox):
        text = f"A reply in a brand's thread could not be read. It is in {inbox.address}. {reason}"
        notify_mailbox_user(tx, inbox, text)


async def read_reply(services: Services, job: ReadMailboxReply, job_row: JobRow) -> None:
    inbox = await services.db.read(inboxes.get, job.inbox_id)
    if not (inbox and inbox.address):
        return
    cursor = ImapCursor(job.uid_validity, job.uid)
    try:
        email = await run_in_mailbox(
            services, inbox, lambda login: login.open_inbox().fetch_at(cursor)
        )
        if email and email.is_transient and job.failed_fetch_count < _MAX_FETCH_RETRIES:
            next_job = replace(job, failed_fetch_count=job.failed_fetch_count + 1)
            await services.worker.finish(job_row, jobs.enqueue_job, next_job, POLL_INTERVAL)
            return
        if email and email.skip_reason:
            raise InvalidError(email.skip_reason)
        if email:
            mail = await asyncio.to_thread(parse_mail, email.raw)
            await receive_thread_email(services, inbox, mail, email.raw)
    except RateLimitedError, UnavailableError:
        await services.worker.finish(job_row, jobs.enqueue_job, job, POLL_INTERVAL)
    except InvalidError as error:
        await services.worker.finish(job_row, _report_unreadable_reply, inbox, error.detail)
