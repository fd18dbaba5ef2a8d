"""Decisions and drafts that await a user, and dispatches between panes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side
from zagent.domain.deals.reply_drafts import PendingReply
from zagent.domain.terms.terms import Terms

Answer = Literal["accept", "decline", "counter"]
DecisionKind = Literal[
    "terms",  # terms that the desk escalated
    "counter",  # the other side's counter
    "mandate",  # a mandate change from chat that needs confirmation
    "publish",  # a fact or boundary to publish to brands
    "memory",  # an old fact to confirm
    "merge",  # whether a claimed guest room belongs in the brand's existing room
]
DraftKind = Literal["message", "own_words", "counter", "answer", "renewal", "reply", "reminder"]
DispatchKind = Literal["relay", "note", "own_words", "counter", "answer", "reply"]
DispatchState = Literal[
    "held",  # until the guest signs in
    "waiting",  # until its turn's offer job completes
    "queued",  # for the recipient's persona
    "delivered",
]


@dataclass(slots=True)
class Decision:
    id: str
    room_id: str
    side: Side
    account_id: str
    code: int
    """A short number that users and personas refer to. It is never reused within an account."""
    kind: DecisionKind
    text: str
    terms: Terms | None
    created_at: datetime
    data: dict[str, Any] = field(default_factory=dict)
    state: Literal["open", "answered", "withdrawn"] = "open"
    answer: Answer | None = None
    attribution: Attribution | None = None
    """Who answered."""


@dataclass(slots=True)
class Draft:
    """An outgoing message, shown verbatim for review. An edit creates a new draft."""

    id: str
    room_id: str
    side: Side
    account_id: str
    code: int
    kind: DraftKind
    text: str
    shown_seq: int
    created_at: datetime
    terms: Terms | None = None
    offer_version: int | None = None
    decision_id: str | None = None
    answer: Answer | None = None
    asset_ids: list[str] = field(default_factory=list)
    state: Literal["open", "sent", "discarded"] = "open"
    dispatch_id: str | None = None
    rule_keys: list[str] = field(default_factory=list)
    """The `Breach.key` of each broken rule that `notice` names."""
    settle_from: int | None = None
    """The floor of the deal mandate that sending this counter sets. The brand never sees it."""
    notice: str = ""
    """What else sending does. Show it to the sender wherever the draft can be released."""
    offer_id: str | None = None
    """The booked offer that a renewal amends. The room may hold a newer one."""
    reply: PendingReply | None = None
    """Set for the kinds `reply` and `reminder`, which the agent writes in review mode."""

    @property
    def in_reply_to(self) -> str | None:
        return (self.reply.brand_text or None) if self.reply else None

    @property
    def effects(self) -> list[str]:
        return self.reply.list_effects() if self.reply else []

    @property
    def is_editable(self) -> bool:
        """Whether the sender's text replaces `text`. Otherwise it is added as a note."""
        return self.kind in ("message", "own_words", "reply", "reminder")


@dataclass(slots=True)
class Dispatch:
    id: str
    room_id: str
    to_side: Side
    kind: DispatchKind
    text: str
    state: DispatchState
    created_at: datetime
    asset_ids: list[str] = field(default_factory=list)
    delivered_seq: int | None = None
    attribution: Attribution | None = None
    """Who wrote or released it. None if a persona sent it."""


@dataclass(slots=True)
class DeferredEffect:
    """An effect of a guest's conversation on the talent, queued until the guest signs in."""

    room_id: str
    position: int
    kind: Literal["dispatch", "decision", "offer"]
    data: dict[str, Any]


def describe_settle_from(settle_from: int, terms: Terms) -> str:
    amount = format_money(settle_from, terms.currency)
    return f"Your agent may then settle from {amount}. The brand is not told."


def is_send_command(text: str) -> bool:
    return text.strip(" \n\t.!\"'“”").casefold() == "send"
