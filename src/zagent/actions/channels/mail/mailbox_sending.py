"""Sends a brand's thread from the user's own mailbox in which it started.

The user can read their Sent mailbox, so these emails contain no secret of the brand's: no reply
address, signing link or unsubscribe link.
"""

from dataclasses import replace
from datetime import timedelta

from zagent.actions.channels.mail.failures import report_undelivered_email
from zagent.actions.channels.mail.mailbox_access import lock_inbox_if_unchanged, run_in_mailbox
from zagent.actions.channels.mail.mailbox_alerts import report_outage
from zagent.actions.channels.recipients import find_host_actor
from zagent.actions.channels.subscriptions import build_thread_mute_key, is_muted
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import DeliverEmail
from zagent.actions.core.notifications import append_receipt
from zagent.domain.channels.channels import Inbox
from zagent.domain.channels.deliveries import EmailOrigin
from zagent.domain.channels.email_body import Link
from zagent.domain.core.errors import InvalidError, TransientError, UnavailableError
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.outbound import OutboundMail, compose_email
from zagent.store.channels.mail import inboxes
from zagent.store.channels.mailbox_threads import mailbox_threads
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.users import users

_RETRY_DELAY = timedelta(minutes=5)
_UNSUBSCRIBE_INSTRUCTION = "To get no more of these emails, reply with the one word UNSUBSCRIBE."
_PROVIDERS_THAT_KEEP_SENT_EMAIL = ("smtp.gmail.com", "smtp.office365.com")


def find_sending_mailbox(tx: Transaction, room: Room) -> Inbox | None:
    """Return the mailbox that sends the room's email to the brand, or None if the server does."""
    mailbox_thread = mailbox_threads.get(tx, room.id)
    if mailbox_thread is None or (mailbox_thread.needs_confirmation and room.guest):
        return None
    inbox = inboxes.get(tx, mailbox_thread.inbox_id)
    has_access = inbox and inbox.address and find_host_actor(tx, room, inbox.user_id or "")
    return inbox if has_access else None


def adapt_to_mailbox(tx: Transaction, room: Room, inbox: Inbox, mail: OutboundMail) -> OutboundMail:
    """Return `mail` from the mailbox's address, as one email to all its recipients."""
    footer = [
        _UNSUBSCRIBE_INSTRUCTION
        if isinstance(line, Link) and line.url == mail.unsubscribe_url
        else line
        for line in mail.body.footer
    ]
    cc_recipients = tuple(
        recipient
        for recipient in mail.cc
        if recipient.email != inbox.address
        and not is_muted(tx, recipient.email)
        and not is_muted(tx, build_thread_mute_key(recipient.email, room.id))
    )
    return replace(
        mail,
        sender=Address(inbox.address, users.get_or_raise(tx, inbox.user_id or "").name),
        reply_to=None,
        cc=cc_recipients,
        unsubscribe_url=None,
        body=replace(mail.body, footer=footer),
    )


def defer_delivery(tx: Transaction, job: DeliverEmail, inbox: Inbox, reason: str) -> None:
    """Notify the mailbox's user and enqueue `job` again. Its messages stay in the outbox."""
    if current_inbox := lock_inbox_if_unchanged(tx, inbox):
        inboxes.update(tx, current_inbox, send_error=reason)
        report_outage(tx, current_inbox, "cannot send, so a reply to a brand is waiting", reason)
    jobs.enqueue_job(tx, job, _RETRY_DELAY)


def _clear_send_error(tx: Transaction, inbox: Inbox) -> None:
    if current_inbox := lock_inbox_if_unchanged(tx, inbox):
        inboxes.update(tx, current_inbox, send_error=None)


async def send_from_mailbox(
    services: Services, room_id: str, inbox: Inbox, mail: OutboundMail
) -> None:
    """Send `mail` and keep a copy in Sent. Raises what `SmtpSender.send` raises."""
    try:
        rejections = await run_in_mailbox(
            services, inbox, lambda login: login.open_sender().send(mail)
        )
    except InvalidError as error:
        if error.code == "private_host":  # Not a fault of this email, so it is kept.
            raise TransientError(error.detail) from error
        raise
    for rejection in rejections:
        origin = EmailOrigin(room_id=room_id)
        await services.db.write(report_undelivered_email, origin, rejection.email, rejection.reason)
    if inbox.send_error:
        await services.db.write(_clear_send_error, inbox)
    if not (inbox.provider or inbox.smtp_host.partition(":")[0] in _PROVIDERS_THAT_KEEP_SENT_EMAIL):
        try:
            await run_in_mailbox(
                services,
                inbox,
                lambda login: login.open_inbox().save_sent_email(
                    mail.message_id, compose_email(mail)
                ),
            )
        # Raising would send the email again.
        except (InvalidError, UnavailableError) as error:
            text = f"An email was sent from {inbox.address}, but not saved in Sent. {error.detail}"
            await services.db.write(append_receipt, room_id, "host", text, on_page=True)
