"""Notifies a user that their connected mailbox cannot be read or cannot send."""

from datetime import timedelta

from zagent.actions.channels.recipients import list_host_recipients
from zagent.actions.core.authorization import Actor
from zagent.actions.core.jobs import SendMailboxAlert
from zagent.actions.core.notifications import send_notification
from zagent.actions.rooms.rooms import get_or_create_home_room
from zagent.domain.channels.channels import Inbox
from zagent.store.accounts import accounts
from zagent.store.channels.mail import inboxes
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction

_OUTAGE_ALERT_INTERVAL = timedelta(days=1)


def notify_mailbox_user(tx: Transaction, inbox: Inbox, text: str) -> None:
    room = get_or_create_home_room(tx, Actor(accounts.get_or_raise(tx, inbox.account_id or "")))
    send_notification(tx, room, "host", text)
    # An agency's home room emails only its first owner.
    if inbox.user_id and all(user.id != inbox.user_id for user in list_host_recipients(tx, room)):
        jobs.enqueue_job(tx, SendMailboxAlert(inbox.user_id, text))


def record_login_failure(tx: Transaction, inbox: Inbox, reason: str) -> None:
    if not inbox.login_error:
        inboxes.update(tx, inbox, login_error=reason)
        notify_mailbox_user(
            tx,
            inbox,
            f"Please reconnect your mailbox {inbox.address} under Email and texts. {reason} "
            "Until then, brands' emails there are not read and your replies wait. Nothing is lost.",
        )


def report_outage(tx: Transaction, inbox: Inbox, problem: str, reason: str) -> None:
    """Notify the user of a transient failure, at most once per `_OUTAGE_ALERT_INTERVAL`."""
    is_due = inbox.alerted_at is None or tx.now - inbox.alerted_at >= _OUTAGE_ALERT_INTERVAL
    if is_due and not inbox.login_error:
        inboxes.update(tx, inbox, alerted_at=tx.now)
        notify_mailbox_user(
            tx,
            inbox,
            f"Your mailbox {inbox.address} {problem}. "
            f"We keep trying, and nothing is lost. {reason}",
        )
