"""Polls the server's mailbox and each account's connected label over IMAP."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail import leads
from zagent.actions.channels.mail.bounces import receive_bounce
from zagent.actions.channels.mail.mailbox_access import lock_inbox_if_unchanged, run_in_mailbox
from zagent.actions.channels.mail.mailbox_alerts import notify_mailbox_user
from zagent.actions.channels.mail.mailbox_replies import receive_thread_email
from zagent.actions.channels.mail.preparation import (
    PreparedEmail,
    derive_original_id,
    prepare_email,
)
from zagent.actions.channels.mail.quotas import EmailQuotaScope
from zagent.actions.channels.mail.receiving import receive_email
from zagent.actions.channels.recipients import find_member_actor, list_member_addresses
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import PollInbox, RereadEmail
from zagent.domain.channels.channels import Inbox
from zagent.domain.core.email_addresses import normalize_address
from zagent.domain.core.errors import InvalidError, RateLimitedError, UnavailableError
from zagent.gateways.mail.imap import FetchedEmail, ImapCursor
from zagent.gateways.mail.inbound import parse_mail
from zagent.store.accounts import accounts
from zagent.store.channels.mail import inboxes, originals
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction

LABEL_POLL_INTERVAL = timedelta(minutes=2)
MAX_FETCH_RETRIES = 10
"""The delay doubles from one minute, so an email is reported after about 17 hours."""


async def _fetch_emails(
    services: Services, inbox: Inbox, cursor: ImapCursor, limit: int = 20
) -> list[FetchedEmail]:
    if inbox.account_id:
        return await run_in_mailbox(
            services, inbox, lambda login: login.open_label().fetch_after(cursor, limit)
        )
    try:
        server_inbox = services.gateways.imap
        return await server_inbox.fetch_after(cursor, limit) if server_inbox else []
    # A configuration error: keep retrying until the operator fixes it.
    except InvalidError as error:
        raise UnavailableError(error.detail) from None


async def _process_email(services: Services, inbox: Inbox, fetched_email: FetchedEmail) -> None:
    """Route an email from the server's mailbox, or create a lead from one in an account's label."""
    if fetched_email.skip_reason:
        raise InvalidError(fetched_email.skip_reason)
    if inbox.account_id is None:
        await receive_email(services, fetched_email.raw)
        return
    mail = await asyncio.to_thread(parse_mail, fetched_email.raw)
    if mail.kind == "bounce":
        await receive_bounce(services, mail, fetched_email.raw)
        return
    if await receive_thread_email(services, inbox, mail, fetched_email.raw):
        return
    account_id, own_address = inbox.account_id, inbox.address or normalize_address(inbox.username)
    mail_id = derive_original_id(mail, account_id)
    server_addresses = find_server_addresses(services.settings)

    def is_new_lead(tx: Transaction) -> bool:
        # A label covers a whole thread, the owner's own replies included.
        owner_addresses = (
            *list_member_addresses(tx, account_id),
            own_address,
            normalize_address(inbox.username),
        )
        is_external = sender.email not in owner_addresses and not (
            server_addresses and server_addresses.is_server_address(sender.email)
        )
        return is_external and originals.get(tx, mail_id) is None

    def save_lead(tx: Transaction, prepared_email: PreparedEmail) -> None:
        actor = find_member_actor(tx, accounts.get_or_raise(tx, account_id), inbox.user_id)
        if actor and is_new_lead(tx):
            leads.create_lead_from_label(tx, actor, prepared_email, mail_id, inbox)

    # Automatic email is accepted: the owner labelled it, and mailing tools mark pitches as bulk.
    if not mail.is_auto_reply and mail.sender:
        sender = mail.sender
        if await services.db.read(is_new_lead):
            await services.db.write(
                save_lead,
                await prepare_email(
                    services,
                    mail,
                    sender,
                    fetched_email.raw,
                    own_address,
                    quota_scope=EmailQuotaScope(account_id),
                ),
            )


async def poll_inbox(services: Services, job: PollInbox, job_row: JobRow) -> None:
    """Job handler: process one batch of new email and schedule the next poll."""
    db = services.db
    inbox = await db.read(inboxes.get, job.inbox_id)
    if inbox is None or not (inbox.account_id or services.settings.imap_url):
        return
    try:
        batch = await _fetch_emails(services, inbox, ImapCursor(inbox.uid_validity, inbox.uid))
    except (InvalidError, UnavailableError) as error:
        if inbox.account_id is None:
            raise
        is_permanent = _requires_reconnection(error)
        await services.worker.finish(job_row, _record_poll_error, inbox, error.detail, is_permanent)
        return
    retry_cursors = []
    for fetched_email in batch:
        try:
            await _process_email(services, inbox, fetched_email)
        except Exception:
            # One email must not block the rest, so it is retried in its own job.
            retry_cursors.append(fetched_email.cursor)
    await services.worker.finish(
        job_row, _advance_inbox_cursor, inbox, batch[-1].cursor if batch else None, retry_cursors
    )


def _requires_reconnection(error: InvalidError | UnavailableError) -> bool:
    return isinstance(error, InvalidError) or error.code in ("bad_credentials", "needs_reconnect")


def _record_poll_error(
    tx: Transaction, polled_inbox: Inbox, detail: str, is_permanent: bool
) -> None:
    """Save the error, then notify the owner if it is permanent or else poll again later."""
    if inbox := lock_inbox_if_unchanged(tx, polled_inbox):
        inboxes.update(tx, inbox, error=detail)
        if not is_permanent:
            jobs.enqueue_job(tx, PollInbox(inbox.id), LABEL_POLL_INTERVAL)
        elif not inbox.login_error:  # A rejected login is reported already.
            text = f"Your label “{inbox.label}” is no longer being read. {detail}"
            notify_mailbox_user(tx, inbox, f"{text} Connect it again under Email and texts.")


def _advance_inbox_cursor(
    tx: Transaction,
    polled_inbox: Inbox,
    last_cursor: ImapCursor | None,
    retry_cursors: list[ImapCursor],
) -> None:
    """Save the cursor, enqueue a retry for each of `retry_cursors`, and schedule the next poll."""
    if inbox := lock_inbox_if_unchanged(tx, polled_inbox):
        cursor_values = (
            {"uid_validity": last_cursor.uid_validity, "uid": last_cursor.uid}
            if last_cursor
            else {}
        )
        inboxes.update(tx, inbox, checked_at=tx.now, error=None, **cursor_values)
        for cursor in retry_cursors:
            jobs.enqueue_job(tx, RereadEmail(inbox.id, cursor.uid_validity, cursor.uid))
        poll_interval = (
            LABEL_POLL_INTERVAL if inbox.account_id else timedelta(seconds=tx.settings.imap_poll_s)
        )
        jobs.enqueue_job(tx, PollInbox(inbox.id), None if last_cursor else poll_interval)


async def retry_inbound_email(services: Services, job: RereadEmail, job_row: JobRow) -> None:
    """Job handler: refetch and process an email that was rate-limited or failed."""
    cursor = ImapCursor(job.uid_validity, job.uid)
    inbox = await services.db.read(inboxes.get, job.inbox_id)
    if inbox is None:
        return
    previous_cursor = ImapCursor(cursor.uid_validity, cursor.uid - 1)
    try:
        batch = await _fetch_emails(services, inbox, previous_cursor, 1)
    except (InvalidError, UnavailableError) as error:
        # The poll reports this error, and a reconnected label is read from its first email.
        if inbox.account_id and _requires_reconnection(error):
            return
        raise
    if not batch or batch[0].cursor != cursor:
        return
    if batch[0].is_transient and job.failed_fetch_count < MAX_FETCH_RETRIES:
        next_job = replace(job, failed_fetch_count=job.failed_fetch_count + 1)
        delay = timedelta(minutes=2**job.failed_fetch_count)
        await services.worker.finish(job_row, jobs.enqueue_job, next_job, delay)
        return
    try:
        await _process_email(services, inbox, batch[0])
    except RateLimitedError as error:
        delay = timedelta(seconds=error.extra["retry_after"])
        await services.worker.finish(job_row, jobs.enqueue_job, job, delay)
    except InvalidError as error:
        if inbox.account_id is None:
            raise  # The dead-lettered job appears on the operator's dashboard.
        await services.worker.finish(job_row, _report_unreadable_email, inbox, error.detail)


def _report_unreadable_email(tx: Transaction, inbox: Inbox, reason: str) -> None:
    text = f"An email in “{inbox.label}” could not be read, so look at it in your mailbox."
    notify_mailbox_user(tx, inbox, f"{text} {reason}")
