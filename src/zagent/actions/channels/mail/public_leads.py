"""Records a first email to a public address as a lead, and notifies the talent's side."""

from collections.abc import Iterable
from dataclasses import dataclass

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.mail.preparation import (
    MAX_QUOTED_CHARS,
    PreparedEmail,
    format_sender_name,
    sanitize_email_text,
)
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor
from zagent.actions.core.notifications import append_receipt, send_notification
from zagent.actions.rooms.rooms import get_or_create_home_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import Lead, LeadSource, Thread
from zagent.domain.channels.fraud_signs import FraudSign, list_fraud_signs
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.address import Address
from zagent.store import managers, rooms
from zagent.store.channels.mail import leads, threads
from zagent.store.core import counters
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction

_ACCOUNT_LIMIT_MULTIPLIER = 10
MAX_NOTIFICATIONS_PER_ACCOUNT = 10
MAX_NOTIFICATIONS_PER_MANAGER = 30
"""Both are per day. Further leads appear only in the queue."""


@dataclass(frozen=True)
class FirstEmail:
    """A first email, as one talent receives it."""

    talent_id: str
    mail_id: str
    email: PreparedEmail
    """Only the content that this talent may read."""
    original: PreparedEmail
    group_id: str | None = None
    lead: Lead | None = None
    """The agency's lead to reuse, if the email waited for assignment."""
    is_counted: bool = True
    """Whether the email has already passed the limits on new conversations."""


def consume_first_email_quota(tx: Transaction, address: str, account_ids: Iterable[str]) -> None:
    """Count one new conversation against its sender and against each of `account_ids`."""
    limit, label = tx.settings.guest_rooms_per_hour, "new conversations by email"
    account_limits = dict.fromkeys(account_ids, limit * _ACCOUNT_LIMIT_MULTIPLIER)
    for key, key_limit in {hash_secret(address): limit, **account_limits}.items():
        rate_limits.consume_rate_limit(tx, f"guest-rooms:{key}", key_limit, "hour", label)


def get_reply_address(email: PreparedEmail) -> str:
    return (email.mail.reply_to or email.sender).email


def list_email_signs(email: PreparedEmail) -> list[FraudSign]:
    text = f"{email.subject}\n{email.mail.body}"
    sender = email.sender
    return list_fraud_signs(
        sender.name, sender.email, get_reply_address(email), text, email.verification
    )


def build_lead(
    tx: Transaction, email: PreparedEmail, owner_id: str, mail_id: str, source: LeadSource
) -> Lead:
    address = get_reply_address(email)
    return Lead(
        id=generate_id("ld"),
        owner_id=owner_id,
        name=format_sender_name(Address(address, email.sender.name)),
        address=address,
        subject=email.subject,
        text=sanitize_email_text(email.mail.body, MAX_QUOTED_CHARS),
        note="",
        mail_id=mail_id,
        references=[],
        cc=[],
        created_at=tx.now,
        source=source,
        verification=email.verification.status,
    )


def notify_within_limit(tx: Transaction, room: Room, text: str) -> None:
    """Notify the host side of a stranger's email, or only on the page if a limit is exceeded."""
    today = tx.now.toordinal()
    limits = {room.host_id: MAX_NOTIFICATIONS_PER_ACCOUNT} | {
        manager.id: MAX_NOTIFICATIONS_PER_MANAGER
        for manager in managers.list_managers(tx, room.host_id)
    }
    if all(
        counters.increment_counter(tx, f"lead-notices:{recipient_id}", 1, today) <= limit
        for recipient_id, limit in limits.items()
    ):
        send_notification(tx, room, "host", text, quoted=True)
    else:
        append_receipt(tx, room.id, "host", text, quoted=True, on_page=True)


def _describe_lead(lead: Lead) -> str:
    subject_clause = f" about “{lead.subject}”" if lead.subject else ""
    status = "verified" if lead.sender_verification.is_verified else "not verified"
    text = f"New lead: {lead.name} wrote from {lead.address} ({status}){subject_clause}."
    if lead.serious_signs:
        sign_texts = " ".join(sign["text"] for sign in lead.serious_signs)
        text += f" Signs of fraud: {sign_texts} You can block the sender from your queue."
    return text


def record_room_lead(tx: Transaction, first_email: FirstEmail, room: Room, thread: Thread) -> None:
    """Put the email that opened `room` in the queue of the talent and their agencies."""
    lead = build_lead(tx, first_email.email, room.host_id, first_email.mail_id, "public")
    if assigned_lead := first_email.lead:
        leads.delete(tx, assigned_lead)
        lead.id, lead.created_at = assigned_lead.id, assigned_lead.created_at
    lead.state, lead.talent_id, lead.room_id = "assigned", room.host_id, room.id
    lead.is_waiting, lead.group_id = True, first_email.group_id
    lead.signs = list_email_signs(first_email.original)
    leads.insert(tx, lead)
    # A talent's part has no prices in its subject, but the brand's thread must keep the original.
    threads.update(tx, thread, subject=first_email.original.subject)
    notify_within_limit(tx, room, _describe_lead(lead))


def record_unassigned_lead(
    tx: Transaction, email: PreparedEmail, agency: Account, mail_id: str
) -> None:
    lead = build_lead(tx, email, agency.id, mail_id, "public")
    lead.signs = list_email_signs(email)
    leads.insert(tx, lead)
    room = rooms.lock_room(tx, get_or_create_home_room(tx, Actor(agency)).id)
    text = f"{_describe_lead(lead)} It waits in your queue until you assign it to a talent."
    notify_within_limit(tx, room, text)
