"""Users, their memberships of accounts, and invitations to become a member."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

MemberRole = Literal["owner", "member"]
InvitationStatus = Literal["not_sent", "sending", "sent", "failed"]


@dataclass(slots=True)
class User:
    id: str
    email: str | None
    """None for a user whom an operator added without an address, who signs in by printed link."""
    name: str
    created_at: datetime


@dataclass(slots=True)
class Membership:
    account_id: str
    user_id: str
    role: MemberRole
    created_at: datetime


@dataclass(slots=True)
class Invitation:
    """An address that may become a user of an account. It grants and reserves nothing."""

    id: str
    account_id: str
    email: str
    name: str
    role: MemberRole
    inviter_id: str
    """The account itself or, for an unclaimed talent, the agency."""
    created_at: datetime
    requested_at: datetime | None = None
    """When someone last asked for the email to be sent. An import does not."""
    sent_at: datetime | None = None
    error: str | None = None
    """Why the mail server refused the last email."""
    link_expires_at: datetime | None = None

    @property
    def status(self) -> InvitationStatus:
        if self.error:
            return "failed"
        if self.sent_at:
            return "sent"
        return "sending" if self.requested_at else "not_sent"
