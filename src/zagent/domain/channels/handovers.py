"""Records for email that a user on the host side writes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

type UnconfirmedReason = Literal["unverified", "alias", "talent"]

UNCONFIRMED_EMAIL_LIFETIME = timedelta(days=30)


@dataclass(slots=True)
class Handover:
    """A host-side user who wrote in a room's visitor thread, and who is in Cc of its email."""

    room_id: str
    user_id: str
    message_id: str
    """The user's first email in the thread. A reply that references it belongs to the room."""


@dataclass(slots=True)
class EmailAlias:
    """Another address that a user writes from. It signs nobody in, and receives no email."""

    user_id: str
    address: str


@dataclass(slots=True)
class UnconfirmedEmail:
    """An email that has no effect until the user whom it claims to be from confirms it."""

    id: str
    """The id of its original."""
    account_id: str
    """The account that the user acts from."""
    user_id: str
    reason: UnconfirmedReason
    """`talent` means that it was sent to an agency and does not identify one talent."""
    sender: str
    addressees: list[str]
    subject: str
    text: str
    created_at: datetime
    talent_id: str | None = None
    room_id: str | None = None
    is_private: bool = False
    """Whether it was sent to the user's secret reply address, and so belongs in the host pane."""

    @property
    def needs_talent(self) -> bool:
        return self.talent_id is None and bool(self.addressees)

    @property
    def question(self) -> str:
        if self.reason == "talent":
            return f"Which talent is your email to {self.addressees[0]} about?"
        if self.reason == "alias":
            return f"Did you write from {self.sender}?"
        return f"Did you send this email{f' to {self.addressees[0]}' if self.addressees else ''}?"

    @property
    def explanation(self) -> str:
        if self.reason == "talent":
            return (
                "Your email does not name exactly one talent in full, so nothing has been done "
                "with it yet. Choose the talent to hand it over."
            )
        if self.reason == "alias":
            return (
                f"An email from {self.sender} reached an address that only you were given. Your "
                "account has a different address, so nothing has been done with it yet."
            )
        return (
            f"It says it is from {self.sender}, but anyone can claim that. Nothing is done with it "
            "until you confirm."
        )
