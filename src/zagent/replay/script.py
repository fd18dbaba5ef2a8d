"""A parsed script: the ordered user actions, and the agents' output for each turn."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from zagent.domain.billing.invoices import InvoiceKind, InvoiceStatus
from zagent.domain.core.values import Side, Value
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.goals import GoalRuling
from zagent.domain.rooms.message_data import Channel
from zagent.domain.rooms.tape import Tape, TapeEntry, TapeTurn
from zagent.domain.terms.terms import Terms

DEFAULT_START_DATE = date(2027, 1, 4)
INVOICE_VERBS = ("send-invoice", "payment", "expect invoice", "expect invoices")


class ExpectedItem(Value):
    """The fields that `@expect item` can check. Only those that a script sets are compared."""

    format: str | None = None
    quantity: int | None = None
    due_on: date | None = None
    url: str | None = None
    live_on: date | None = None


class ExpectedInvoice(Value):
    """The fields that `@expect invoice` can check. Only those that a script sets are compared."""

    kind: InvoiceKind | None = None
    status: InvoiceStatus | None = None
    number: str | None = None
    net_amount: int | None = None
    tax_amount: int | None = None
    total_amount: int | None = None
    paid_amount: int | None = None
    due_on: date | None = None
    billing_name: str | None = None
    billing_email: str | None = None
    po_number: str | None = None


@dataclass
class Extraction:
    """An `@offer` or `@update` statement."""

    line: int
    terms: Terms
    is_update: bool
    may_depend_on_talent: bool
    """Whether an earlier talent answer or counter exists, which a guest's room skips."""
    expects_refusal: bool = False
    agent: str = ""
    entry_index: int = 0
    """The index of this entry in the tape of `agent`."""


@dataclass
class Turn:
    side: Side
    line: int
    text: str
    channel: Channel = "web"
    files: list[tuple[str, str]] = field(default_factory=list)
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    entries_by_agent: dict[str, TapeEntry] = field(default_factory=dict)
    rulings: list[tuple[int, str, GoalRuling]] = field(default_factory=list)
    extraction: Extraction | None = None
    crash_at: int | None = None
    burst: bool = False
    duplicate: bool = False
    disconnect: bool = False


@dataclass(frozen=True)
class Step:
    """A user action, a clock change or an expectation."""

    verb: str
    line: int
    side: Side = "host"
    value: Any = None
    terms: Terms | None = None


@dataclass
class Script:
    file: str
    source: str
    name: str
    talent: str = "Demo Talent"
    brand: str = "Demo Brand"
    mandate: Mandate | None = None
    today: date = DEFAULT_START_DATE
    seed: int = 0
    guest: bool = False
    timeline: list[Turn | Step] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)

    def list_steps(self, *verbs: str) -> list[Step]:
        return [item for item in self.timeline if isinstance(item, Step) and item.verb in verbs]

    def get_last_day(self) -> date:
        """Return the day that the last `@today` set. Searching backwards keeps parsing linear."""
        steps = (item for item in reversed(self.timeline) if isinstance(item, Step))
        return next((step.value for step in steps if step.verb == "today"), self.today)

    def build_tape(self) -> Tape:
        entries: dict[str, list[TapeEntry]] = {}
        for turn in self.turns:
            for agent, entry in turn.entries_by_agent.items():
                if agent.startswith("persona:"):
                    entry = entry.model_copy(update={"calls": tuple(turn.calls)})
                entries.setdefault(agent, []).append(entry)
        return Tape(
            name=self.name,
            turns=tuple(
                TapeTurn(side=turn.side, line=turn.line, text=turn.text) for turn in self.turns
            ),
            entries={agent: tuple(agent_entries) for agent, agent_entries in entries.items()},
        )
