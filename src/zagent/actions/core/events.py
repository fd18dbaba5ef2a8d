"""Events, which trigger work in higher-level packages. `handlers/events.py` routes them."""

from collections.abc import Sequence
from dataclasses import dataclass

from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.users import User
from zagent.domain.channels.channels import DeliveryChannel
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Decision
from zagent.domain.deals.offer import Approval, Offer
from zagent.domain.deals.reply_drafts import DeferredToolCall
from zagent.domain.rooms.rooms import Message, Room
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction


@dataclass(frozen=True)
class UserActionRecorded:
    """A user performed a write operation in `room`."""

    room: Room


@dataclass(frozen=True)
class RoomCreated:
    """The room and its panes were inserted."""

    room: Room


@dataclass(frozen=True)
class DealActivityRecorded:
    """The deal's state changed in a way that can affect which follow-ups are due."""

    room: Room


@dataclass(frozen=True)
class NotificationCreated:
    """The unsolicited `message` was appended, and must be delivered on `channels`."""

    room: Room
    message: Message
    channels: Sequence[DeliveryChannel]


@dataclass(frozen=True)
class AgentPaused:
    room: Room


@dataclass(frozen=True)
class ReviewToggled:
    """The room's mode became `review`, or stopped being `review`."""

    room: Room


@dataclass(frozen=True)
class ReplyReleaseStarted:
    """The visitor pane's next messages answer what the brand wrote earlier."""

    room: Room


@dataclass(frozen=True)
class ReplyReleased:
    room: Room
    tool_calls: Sequence[DeferredToolCall]
    answered_seq: int


@dataclass(frozen=True)
class InvoiceReminderReleased:
    room: Room
    invoice_id: str
    text: str


@dataclass(frozen=True)
class WakeScheduled:
    """A `WakePersona` job is about to be enqueued for the pane of `side`."""

    room: Room
    side: Side


@dataclass(frozen=True)
class GuestSignedIn:
    """The guest `guest_id` proved that they own `account`."""

    account: Account
    guest_id: str
    user: User | None


@dataclass(frozen=True)
class AssetReady:
    """A file or link was shared, or its summary was stored."""

    room: Room


@dataclass(frozen=True)
class OfferVersionCreated:
    """`offer` has a new version, which may be its first."""

    room: Room
    offer: Offer


@dataclass(frozen=True)
class BrandApprovalAccepted:
    """The brand's approval passed validation, and is not yet in `offer.approved_by`."""

    room: Room
    offer: Offer


@dataclass(frozen=True)
class ApprovalRecorded:
    offer: Offer
    approval: Approval


@dataclass(frozen=True)
class DealBooked:
    """Both sides approved the same version of `offer`."""

    room: Room
    offer: Offer


@dataclass(frozen=True)
class DealAmended:
    """Both sides approved an amendment, whose version and terms are now those of `offer`."""

    room: Room
    offer: Offer
    previous_terms: Terms


@dataclass(frozen=True)
class BookedDealEnded:
    """A booked offer was completed or cancelled."""

    room: Room
    offer: Offer


@dataclass(frozen=True)
class MemoryDecisionAnswered:
    """The owner confirmed or rejected the fact in `decision`."""

    decision: Decision
    is_still_true: bool


@dataclass(frozen=True)
class MemberRemoved:
    """A user's membership of an account ended."""

    account_id: str
    user_id: str


type Event = (
    UserActionRecorded
    | RoomCreated
    | DealActivityRecorded
    | NotificationCreated
    | AgentPaused
    | ReviewToggled
    | ReplyReleaseStarted
    | ReplyReleased
    | InvoiceReminderReleased
    | WakeScheduled
    | GuestSignedIn
    | AssetReady
    | OfferVersionCreated
    | BrandApprovalAccepted
    | ApprovalRecorded
    | DealBooked
    | DealAmended
    | BookedDealEnded
    | MemoryDecisionAnswered
    | MemberRemoved
)


def emit_event(tx: Transaction, event: Event) -> None:
    """Run the handlers of `event` now, in `tx`. An error in one rolls the transaction back."""
    tx.context.handle_event(tx, event)
