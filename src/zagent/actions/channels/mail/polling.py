"""Schedules one recurring poll job per inbox, deduplicated across processes by its key."""

from zagent.actions.core.jobs import PollInbox
from zagent.domain.channels.channels import Inbox
from zagent.gateways.mail.server_url import parse_server_url
from zagent.store.channels.mail import inboxes
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction

SERVER_INBOX_ID = "server"


def start_polling(tx: Transaction) -> None:
    """Register the server's IMAP inbox and schedule its first poll. Called at startup."""
    server = parse_server_url(tx.settings.imap_url or "", "imap")
    configured_inbox = Inbox(SERVER_INBOX_ID, None, server.host, server.username, server.path)
    stored_inbox = inboxes.get(tx, SERVER_INBOX_ID, lock=True) or inboxes.insert(
        tx, configured_inbox
    )
    if (stored_inbox.host, stored_inbox.username, stored_inbox.label) != (
        server.host,
        server.username,
        server.path,
    ):
        inboxes.delete(tx, stored_inbox)  # The stored cursor is invalid for a different mailbox.
        inboxes.insert(tx, configured_inbox)
    jobs.enqueue_job(tx, PollInbox(SERVER_INBOX_ID))
