"""Records for email and SMS: settings, threads, subscriptions, inboxes and leads."""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from zagent.domain.channels.fraud_signs import FraudSign, get_address_domain, is_free_mail_domain
from zagent.domain.channels.verification import EmailVerification, VerificationStatus
from zagent.domain.core.values import Side

DeliveryChannel = Literal["email", "sms"]
MAX_TALENTS_PER_EMAIL = 10
LeadState = Literal["new", "assigned", "dismissed", "routed"]
LeadSource = Literal[
    "forward",  # forwarded or labelled by the talent's side
    "public",  # a first email to a public address
    "withheld",  # an email about several talents that a person must divide among their rooms
]
MailOutcome = Literal["message", "duplicate", "automatic", "bounce", "unroutable"]


@dataclass(slots=True)
class ChannelSettings:
    """An account's email and SMS settings."""

    id: str
    answer_leads: bool = False
    """Whether the standard first reply to a lead is sent without review."""
    time_zone: str | None = None
    quiet_from: int = 21
    quiet_until: int = 8
    phone: str | None = None
    """The verified number."""
    opted_out: bool = False
    texted_room_id: str | None = None
    texted_at: datetime | None = None
    new_phone: str | None = None
    code_hash: str | None = None
    code_expires_at: datetime | None = None
    code_tries: int = 0
    phone_error: str | None = None
    phone_user_id: str | None = None
    """The member who verified `phone`."""

    def calculate_quiet_hours_delay(self, now: datetime) -> timedelta:
        """Return the time until quiet hours end, or zero outside them.

        `quiet_from == quiet_until` disables quiet hours.
        """
        local_time = now.astimezone(ZoneInfo(self.time_zone or "UTC"))
        if (local_time.hour - self.quiet_from) % 24 >= (self.quiet_until - self.quiet_from) % 24:
            return timedelta()
        end_date = local_time.date() + timedelta(days=local_time.hour >= self.quiet_until)
        end = datetime.combine(end_date, time(self.quiet_until), local_time.tzinfo)
        return timedelta(seconds=max(0, end.timestamp() - now.timestamp()))


@dataclass(slots=True)
class OutboxCursor:
    """The position up to which a pane's messages were processed for one delivery channel."""

    room_id: str
    side: Side
    channel: DeliveryChannel
    from_seq: int | None = None
    """The `seq` of the first message not yet considered for sending."""
    answering: bool = False
    """Whether the user wrote on this channel.

    If so, replies are sent on it as well as notifications.
    """
    shown: list[int] = field(default_factory=list)
    """The reply codes in the last message sent."""
    user_id: str = ""
    """The recipient of a host pane's email. Empty for the visitor pane and for SMS."""
    read_seq: int | None = None
    """In a host pane, the last `seq` that this recipient read on the page or was sent.

    Several users share that pane, so its own `read_seq` does not show who has read it.
    """


@dataclass(slots=True)
class Thread:
    room_id: str
    side: Side
    token: str
    """The secret in the user's reply address. Mail sent to it is authenticated as theirs."""
    cc_token: str
    """Used in Cc addresses and message ids. It identifies the thread but authenticates nobody."""
    address: str | None = None
    """On the visitor side, the address that `token` is for: a guest's, or the contact's."""
    subject: str = ""
    references: list[str] = field(default_factory=list)
    cc: list[str] = field(default_factory=list)
    held: bool = False
    """True for a lead's thread, which sends nothing until the talent releases the first reply, and
    for a recorded deal's, which sends nothing until the first invoice.
    """
    user_id: str = ""
    """In a host pane, each user has their own thread and secrets. Empty for the visitor pane."""
    verification: VerificationStatus | None = None
    """For a brand's thread, its first email's status, or `confirmed` after the sender's answer.

    None if the brand has not emailed us. The sender is verified exactly if the room is no guest's.
    """


@dataclass(slots=True)
class PrivateAddress:
    """The secret address to which one member of an account forwards email."""

    account_id: str
    user_id: str
    token: str


@dataclass(slots=True)
class MailSubscription:
    """An address's opt-out state, keyed by hash because the address may have no account."""

    id: str
    token: str
    muted: bool = False


@dataclass(slots=True)
class RawEmail:
    """The record of a received email that is stored byte for byte."""

    id: str
    account_id: str | None
    room_id: str | None
    side: Side
    created_at: datetime
    user_id: str | None = None
    """The only user who may read it, because it contains their secret reply address."""


@dataclass(slots=True)
class Inbox:
    """An IMAP mailbox to poll: the server's own, or a label in an account's mail."""

    id: str
    account_id: str | None
    host: str = ""
    username: str = ""
    label: str = ""
    sealed_url: str = ""
    uid_validity: int = 0
    uid: int = 0
    checked_at: datetime | None = None
    error: str | None = None
    user_id: str | None = None
    """The member who connected the label."""
    address: str = ""
    """The From address of its threads. Empty for a connection that only reads `label`."""
    smtp_host: str = ""
    sealed_smtp_url: str = ""
    provider: str | None = None
    """The OAuth provider's name, or None for a password."""
    sealed_tokens: str = ""
    reply_uid_validity: int = 0
    reply_uid: int = 0
    """The cursor in INBOX. `uid` is the cursor in `label`."""
    replies_checked_at: datetime | None = None
    login_error: str | None = None
    """Why the credentials were rejected. No login is attempted until the user reconnects."""
    send_error: str | None = None
    alerted_at: datetime | None = None
    """When the user was last notified of an outage."""


@dataclass(slots=True)
class MailboxThread:
    """Marks a room whose brand thread started in a user's own mailbox."""

    room_id: str
    inbox_id: str
    """Not a foreign key, so that the thread resumes if the same address is connected again."""
    needs_confirmation: bool = False
    """True after an unverified reply. The server sends the thread while the brand is a guest."""


@dataclass(slots=True)
class Lead:
    id: str
    owner_id: str
    """The talent or agency that forwarded or received the lead."""
    name: str
    address: str
    subject: str
    text: str
    note: str
    """The text that the forwarder added. It is never shown to the brand.

    For a `withheld` email, the names of its files.
    """
    mail_id: str
    references: list[str]
    cc: list[str]
    created_at: datetime
    state: LeadState = "new"
    talent_id: str | None = None
    room_id: str | None = None
    inbox_id: str | None = None
    """The user's mailbox that the email came from, if replies are to leave from it."""
    source: LeadSource = "forward"
    verification: VerificationStatus = "unsigned"
    signs: list[FraudSign] = field(default_factory=list)
    is_waiting: bool = False
    """True for a first email in a room, until a person answers it or it becomes an offer."""
    group_id: str | None = None
    """Shared by the leads of one email thread that is about several talents."""

    @property
    def sender_verification(self) -> EmailVerification:
        return EmailVerification(self.verification)

    @property
    def blockable_domain(self) -> str | None:
        domain = get_address_domain(self.address)
        return None if is_free_mail_domain(domain) else domain

    @property
    def serious_signs(self) -> list[FraudSign]:
        return [sign for sign in self.signs if sign["is_serious"]]


@dataclass(slots=True)
class SenderBlock:
    id: str
    account_id: str
    """A talent, or an agency, whose block also covers every talent on its roster."""
    sender: str
    """An email address or a domain, in lower case."""
    created_at: datetime
