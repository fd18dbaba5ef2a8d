"""The desk's input and output types."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from zagent.domain.core.values import Value
from zagent.domain.mandates.instructions import NO_INSTRUCTIONS, DealInstructions
from zagent.domain.terms.terms import Terms

QUOTE_VALIDITY = timedelta(days=14)


class Verdict(Value):
    """`reason` is for the host side only. The rest may be shown to the brand."""

    verdict: Literal["decline", "ask", "escalate", "accept", "counter"]
    terms: Terms
    message: str
    missing: tuple[str, ...] = ()
    smaller: Terms | None = None
    bundle: Terms | None = None
    """A larger package, for a bundle discount or for the brand's budget."""
    listed: Terms | None = None
    """The terms with the desk's quote, if the verdict is not `counter` but has one."""
    rate_formats: tuple[str, ...] = ()
    """The formats whose base price an `ask` verdict states, because it has no quote."""
    reason: str = ""
    stalled: bool = False
    by_talent: bool = False
    """Whether the talent accepted these exact terms. That sets no price for other terms."""

    def list_quotes(self) -> list[Terms]:
        """Return the priced terms that this verdict lets the brand take."""
        quote = self.terms if self.verdict == "counter" else self.listed
        return [terms for terms in (quote, self.smaller, self.bundle) if terms]


class Round(Value):
    """A proposal and its verdict. `key` identifies the brand message that made the proposal."""

    key: str
    proposal: Terms
    verdict: Verdict
    on: date
    mandate_version: int


@dataclass(frozen=True)
class NegotiationContext:
    """A room's negotiation history and parameters. `secret` is per talent."""

    brand: str
    brand_id: str | None
    today: date
    key: str
    secret: bytes
    mandate_version: int
    rounds: Sequence[Round]
    instructions: DealInstructions = NO_INSTRUCTIONS
    is_paused: bool = False
    is_final: bool = False
    """The brand says that it will not improve on this proposal."""
    is_chat: bool = False
    """The terms come from a chat message, so an `ask` verdict asks only its first questions."""
    budget: int | None = None
    """What the brand has set aside, if it named no fee."""
    mention_notes: Sequence[str] = ()
    """Restricted names and signs of fraud. They turn only `accept` into `escalate`."""

    def list_active_rounds(self) -> list[Round]:
        """Return the rounds under this mandate version since the last gap of `QUOTE_VALIDITY`."""
        active_rounds: list[Round] = []
        later_day = self.today
        for earlier_round in reversed(self.rounds):
            if later_day - earlier_round.on > QUOTE_VALIDITY:
                break
            later_day = earlier_round.on
            is_current = earlier_round.mandate_version == self.mandate_version
            if is_current and not earlier_round.verdict.by_talent:
                active_rounds.append(earlier_round)
        return active_rounds[::-1]
