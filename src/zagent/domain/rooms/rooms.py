"""Rooms, their panes, and each pane's numbered message log."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Stage
from zagent.domain.mandates.instructions import NO_INSTRUCTIONS, DealInstructions
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.message_data import MessageData
from zagent.domain.rooms.tape import TapePosition

RoomKind = Literal["home", "deal", "campaign", "onboarding", "welcome"]
RoomMode = Literal["auto", "review", "paused"]
Author = Literal["person", "agent", "system"]
MessageKind = Literal[
    "chat",  # a user message that needs a reply, or the persona's reply
    "form",  # a form submission or button click
    "own_words",  # the talent, writing in the visitor pane
    "verdict",  # a desk verdict
    "notice",  # a system-generated notification
    "receipt",  # the result of a persona's action
    "outage",  # the reason that a reply is delayed
    "sync",  # account memory was merged in; product panes hide it
]


@dataclass(slots=True)
class Room:
    id: str
    kind: RoomKind
    host_id: str
    visitor_id: str | None
    created_at: datetime
    stage: Stage = "NEGOTIATING"
    offer_id: str | None = None
    deal_start: int = 0
    """The visitor pane's `seq` when the last deal ended.

    The current deal ignores earlier messages.
    """
    guest: bool = False
    paused: bool = False
    listed: bool = True
    """False for a playground room, which is hidden from dashboards."""
    tape: TapePosition | None = None
    mandate: Mandate | None = None
    """A script's mandate, which overrides the talent's in this room."""
    models: dict[str, str] = field(default_factory=dict)
    """The operator's model overrides, by role."""
    guard_at: datetime | None = None
    """When Guard next checks whether the room is idle."""
    instructions: DealInstructions = NO_INSTRUCTIONS
    """The talent's instructions for the current deal, which are as secret as the mandate."""
    contact_id: str | None = None
    """The `BrandPerson` who gets the visitor pane's email. None means the brand's first owner."""
    signer_id: str | None = None
    """The `BrandPerson` who is named to sign for the brand, if any."""
    is_blocked: bool = False
    """The talent's side has blocked the brand's address, so the room accepts and sends nothing."""
    is_reviewed: bool = False
    """The agent's replies are drafts. A pause keeps this, so that a resume returns to review."""

    @property
    def mode(self) -> RoomMode:
        return "paused" if self.paused else "review" if self.is_reviewed else "auto"

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("host", "visitor") if self.visitor_id else ("host",)

    def get_deal_instructions(self, offer_id: str) -> DealInstructions:
        """`instructions` belong to the room's current deal, so an earlier one has none."""
        return self.instructions if self.offer_id == offer_id else NO_INSTRUCTIONS

    def get_current_date(self, now: datetime) -> date:
        """Return the date of `now`, shifted by `tape.days_ahead` in a scripted room."""
        return now.date() + timedelta(days=self.tape.days_ahead if self.tape else 0)

    def get_account_id(self, side: Side) -> str:
        return self.visitor_id if side == "visitor" and self.visitor_id else self.host_id


@dataclass(slots=True)
class Pane:
    room_id: str
    side: Side
    account_id: str
    goals: dict[str, str]
    active_at: datetime
    seq: int = 0
    """The sequence number of the latest message. The `*_seq` fields use the same numbering."""
    asked_seq: int = 0
    answered_seq: int = 0
    distilled_seq: int = 0
    read_seq: int = 0
    memory_version: int = 0
    plan: str = ""
    preview: str = ""
    asset_count: int = 0


@dataclass(slots=True)
class Message:
    room_id: str
    side: Side
    seq: int
    author: Author
    kind: MessageKind
    text: str
    data: MessageData
    created_at: datetime
    attribution: Attribution | None = None
    """Set if a user wrote the message, or performed the action that it reports."""

    @property
    def id(self) -> str:
        return format_message_id(self.room_id, self.side, self.seq)

    @property
    def is_from_pane_owner(self) -> bool:
        """Whether the user who owns this pane wrote the message."""
        return self.author == "person" and self.kind != "own_words"


def format_message_id(room_id: str, side: Side, seq: int) -> str:
    return f"{room_id}-{side[0]}{seq}"


def parse_message_seq(id_or_number: str) -> int | None:
    digits = id_or_number.rpartition("-")[2].lstrip("hv")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else None
