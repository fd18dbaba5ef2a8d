"""Records of sent emails and SMS, kept so that a later failure report can be matched."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from zagent.domain.core.values import Side

MailPurpose = Literal["conversation", "invitation", "invoice", "sign-in link"]


@dataclass(frozen=True, kw_only=True)
class EmailOrigin:
    """What an email was sent for, which determines who is told if it fails."""

    room_id: str | None = None
    side: Side = "visitor"
    """The recipient's side of `room_id`."""
    is_copy: bool = False
    invoice_id: str | None = None
    invitation_id: str | None = None
    account_id: str | None = None
    """The account that sent an email outside any room."""
    title: str = "An email"
    """The grammatical subject of the failure notice, such as "Invoice 12"."""


@dataclass(slots=True)
class SentEmail:
    id: str
    """The value of the email's delivery id header."""
    message_id: str
    purpose: MailPurpose
    recipient: str
    room_id: str | None
    account_id: str | None
    origin: dict[str, str | bool | None]
    """The fields of an `EmailOrigin`."""
    created_at: datetime
    has_bounced: bool = False
    """Also true if the SMTP server refused the email."""


@dataclass(slots=True)
class SentSms:
    """An SMS whose final status is not known yet."""

    sid: str
    account_id: str
    number: str
    created_at: datetime
    room_id: str | None = None
    """None for a verification code, whose `body` is not stored."""
    body: str = ""
    reply_codes: list[int] = field(default_factory=list)
    is_reply: bool = False
