"""What one side of a room may see. Prompts, pages and tool results are built from a `View`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Protocol

from zagent.domain.accounts.accounts import Account, Profile
from zagent.domain.assets.assets import Asset
from zagent.domain.billing.invoices import Invoice
from zagent.domain.commitments import Commitment
from zagent.domain.core.values import Role, Side
from zagent.domain.deals.drafts import Decision, Dispatch, Draft
from zagent.domain.deals.offer import Offer, Stage
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.mandates.instructions import NO_INSTRUCTIONS, DealInstructions
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.media_kits.media_kit import EMPTY_MEDIA_KIT, MediaKit
from zagent.domain.memory.entries import MemoryEntry, format_memory_value
from zagent.domain.rooms.message_data import Channel
from zagent.domain.rooms.rooms import Message, Pane, Room, RoomKind

WINDOW_STEP = 20
MAX_TRANSCRIPT_CHARS = 48_000
MAX_UNANSWERED_CHARS = 72_000
MAX_STABLE_MEMORY_CHARS = 10_000
MAX_FRESH_MEMORY_CHARS = 8_000
MAX_QUOTED_EMAIL_CHARS = 4_000
_LINE_OVERHEAD_CHARS = 40


class RoomRecords(Protocol):
    """All of a room's stored data, including secrets. Only `build_view` filters it by side."""

    def get_account(self, side: Side) -> Account: ...
    def get_pane(self, side: Side) -> Pane: ...
    def list_messages(self, side: Side, after: int) -> Sequence[Message]: ...
    def list_memory_entries(self, side: Side) -> Sequence[MemoryEntry]: ...
    def list_decisions(self) -> Sequence[Decision]: ...
    def list_drafts(self, side: Side) -> Sequence[Draft]: ...
    def list_dispatches(self) -> Sequence[Dispatch]: ...
    def find_mandate(self) -> Mandate | None: ...
    def get_media_kit(self) -> MediaKit: ...
    def list_commitments(self) -> Sequence[Commitment]: ...
    def list_assets(self, side: Side) -> Sequence[Asset]: ...
    def get_worksheet(self) -> Mapping[str, Any]: ...
    def find_offer(self) -> Offer | None: ...
    def list_invoices(self) -> Sequence[Invoice]: ...
    def find_verdict(self) -> Verdict | None: ...
    def list_copied_addresses(self) -> Sequence[str]: ...


@dataclass(frozen=True, slots=True)
class Party:
    name: str
    handle: str
    role: Role
    profile: Profile

    @classmethod
    def from_account(cls, account: Account) -> Party:
        return cls(account.name, account.handle, account.role, account.profile)


@dataclass(frozen=True, slots=True)
class AgencyRoster:
    """A summary of bounded size, for an agency's persona."""

    represented_count: int
    without_access_count: int
    first_names_by_handle: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class View:
    room_id: str
    kind: RoomKind
    side: Side
    now: datetime
    host: Party
    visitor: Party | None
    guest: bool
    paused: bool
    stage: Stage | None
    offer: Offer | None
    verdict: Verdict | None
    deal_start: int
    goals: dict[str, str]
    plan: str
    seq: int
    answered_seq: int
    messages: Sequence[Message]
    memory: Sequence[MemoryEntry]
    dispatches: Sequence[Dispatch]
    decisions: Sequence[Decision]
    drafts: Sequence[Draft]
    waiting_on_host: bool
    media_kit: MediaKit = EMPTY_MEDIA_KIT
    mandate: Mandate | None = None
    instructions: DealInstructions = NO_INSTRUCTIONS
    commitments: Sequence[Commitment] = ()
    visitor_messages: Sequence[Message] = ()
    invoices: Sequence[Invoice] = ()
    """The booked deal's invoices. The visitor has only those that were issued."""
    auto_release: bool = False
    assets: Sequence[Asset] = ()
    worksheet: Mapping[str, Any] = field(default_factory=dict)
    """The answers collected so far in an onboarding or campaign room."""
    is_memory_truncated: bool = False
    """Whether the pane has facts that did not fit in `memory`."""
    channel: Channel = "web"
    """The channel of the last message from the pane's owner, which the reply goes back on."""
    copied_addresses: Sequence[str] = ()
    recalled_messages: Sequence[Message] = ()
    recalled_facts: Sequence[MemoryEntry] = ()
    is_reviewed: bool = False
    """Whether this pane's replies are drafts, which is so for the visitor pane in review mode."""
    agency_roster: AgencyRoster | None = None

    @property
    def has_quoted_reply(self) -> bool:
        """Whether the prompt has a reply that can repeat untrusted text from a read tool."""
        return any(
            message.data.get("read_quoted_text")
            for message in (*self.messages, *self.recalled_messages)
        )

    @property
    def person(self) -> Party:
        return self.visitor if self.side == "visitor" and self.visitor else self.host

    @property
    def unanswered_messages(self) -> list[Message]:
        return [
            message
            for message in self.messages
            if message.seq > self.answered_seq
            and (
                (message.is_from_pane_owner and message.kind == "chat")
                or "handover" in message.data
            )
        ]


def get_stable_seq(seq: int) -> int:
    """Round `seq` down to `WINDOW_STEP`, so that consecutive prompts share a cacheable prefix."""
    return seq // WINDOW_STEP * WINDOW_STEP


def get_window_start(seq: int, steps: int = 2) -> int:
    return max(0, get_stable_seq(seq) - steps * WINDOW_STEP)


def get_quoted_email_text(message: Message) -> str:
    if message.data.get("unverified"):
        return ""
    return str(message.data.get("set_apart", ""))[:MAX_QUOTED_EMAIL_CHARS]


def estimate_message_chars(message: Message) -> int:
    return len(message.text) + len(get_quoted_email_text(message)) + _LINE_OVERHEAD_CHARS


def truncate_messages(messages: Sequence[Message], max_chars: int) -> Sequence[Message]:
    """Return the newest messages that fit in `max_chars`.

    Old messages are dropped in steps of a third of `max_chars`, so that the prefix rarely changes.
    """
    excess_chars = sum(map(estimate_message_chars, messages)) - max_chars
    step = max_chars // 3
    chars_to_drop, start = -(-excess_chars // step) * step, 0
    while chars_to_drop > 0 and start < len(messages) - 1:
        chars_to_drop -= estimate_message_chars(messages[start])
        start += 1
    return messages[start:]


def select_message_prefix(messages: list[Message], max_chars: int) -> list[Message]:
    """Return the longest prefix of `messages` within `max_chars`, with at least one message."""
    for index, message in enumerate(messages):
        if (max_chars := max_chars - estimate_message_chars(message)) < 0:
            return messages[: max(index, 1)]
    return messages


def select_transcript(view: View) -> Sequence[Message]:
    """Return the newest messages, and before them any unanswered ones that did not fit."""
    messages = truncate_messages(view.messages, MAX_TRANSCRIPT_CHARS)
    if len(messages) == len(view.messages):
        return messages
    unanswered = select_message_prefix(view.unanswered_messages[::-1], MAX_UNANSWERED_CHARS)
    return [*(item for item in reversed(unanswered) if item.seq < messages[0].seq), *messages]


def remove_history(view: View) -> View:
    """Return `view` with only the unanswered messages, the rules and the deal's state."""
    return replace(
        view,
        messages=view.unanswered_messages,
        memory=[entry for entry in view.memory if entry.pinned],
        assets=[
            asset
            for asset in view.assets
            if asset.side == view.side and asset.seq > view.answered_seq
        ],
        plan="",
        dispatches=(),
        visitor_messages=(),
        recalled_messages=(),
        recalled_facts=(),
    )


def _truncate_memory(entries: Sequence[MemoryEntry], stable_seq: int) -> list[MemoryEntry]:
    """Select all pinned entries and the newest others from `entries`, which are newest first.

    Entries after `stable_seq` have a separate budget, so that they do not displace older ones.
    """
    remaining_chars = {True: MAX_STABLE_MEMORY_CHARS, False: MAX_FRESH_MEMORY_CHARS}
    selected_entries = []
    for entry in entries:
        if not entry.pinned:
            remaining_chars[entry.seq <= stable_seq] -= (
                len(entry.path) + len(format_memory_value(entry.value)) + _LINE_OVERHEAD_CHARS
            )
        if entry.pinned or remaining_chars[entry.seq <= stable_seq] >= 0:
            selected_entries.append(entry)
    return selected_entries[::-1]


def redact_verdict(verdict: Verdict) -> Verdict:
    return verdict.model_copy(update={"reason": ""})


def build_view(room: Room, records: RoomRecords, side: Side, now: datetime) -> View:
    is_host, is_deal = side == "host", room.kind == "deal"
    pane, host = records.get_pane(side), records.get_account("host")
    decisions = records.list_decisions()
    verdict = records.find_verdict() if is_deal else None
    dispatches = records.list_dispatches() if is_deal else ()
    invoices = records.list_invoices() if is_deal and room.stage == "BOOKED" else ()
    is_talent = is_host and host.role == "talent"
    visitor_window_start = (
        get_window_start(records.get_pane("visitor").seq, 1) if is_host and is_deal else 0
    )
    facts = [entry for entry in records.list_memory_entries(side) if entry.kind == "fact"]
    memory = _truncate_memory(facts, get_stable_seq(pane.seq))
    messages = records.list_messages(side, get_window_start(pane.seq))
    last_message = next((item for item in reversed(messages) if item.is_from_pane_owner), None)
    channel: Channel = last_message.data.get("channel", "web") if last_message else "web"
    return View(
        room_id=room.id,
        kind=room.kind,
        side=side,
        now=now,
        host=Party.from_account(host),
        visitor=Party.from_account(records.get_account("visitor")) if is_deal else None,
        guest=room.guest,
        paused=room.paused,
        is_reviewed=not is_host and room.mode == "review",
        stage=room.stage if is_deal else None,
        offer=records.find_offer(),
        verdict=redact_verdict(verdict) if verdict else None,
        deal_start=room.deal_start,
        goals=pane.goals,
        plan=pane.plan,
        seq=pane.seq,
        answered_seq=pane.answered_seq,
        messages=messages,
        channel=channel,
        copied_addresses=records.list_copied_addresses()
        if channel == "email" and not is_host
        else (),
        worksheet=records.get_worksheet() if room.kind in ("onboarding", "campaign") else {},
        memory=memory,
        is_memory_truncated=len(memory) < len(facts),
        dispatches=[
            dispatch for dispatch in dispatches if not (is_host and dispatch.state == "held")
        ],
        decisions=[decision for decision in decisions if decision.side == side],
        drafts=records.list_drafts(side),
        waiting_on_host=any(
            decision.side == "host" and decision.kind in ("terms", "counter")
            for decision in decisions
            # An `unasked` decision exists only if the bid meets the floor, so the visitor must not
            # see it.
            if is_host or not decision.data.get("unasked")
        ),
        media_kit=records.get_media_kit() if host.role == "talent" else EMPTY_MEDIA_KIT,
        mandate=records.find_mandate() if is_talent else None,
        instructions=room.instructions if is_talent else NO_INSTRUCTIONS,
        commitments=records.list_commitments() if is_talent else (),
        visitor_messages=(
            [
                message
                for message in records.list_messages("visitor", visitor_window_start)
                if message.kind != "sync"
            ]
            if is_host and is_deal
            else ()
        ),
        invoices=[invoice for invoice in invoices if is_host or invoice.is_issued],
        auto_release=is_host and host.auto_release,
        assets=[
            *(asset for asset in records.list_assets("visitor") if not asset.from_host),
            *records.list_assets("host"),
        ]
        if is_host and is_deal
        else records.list_assets(side),
    )
