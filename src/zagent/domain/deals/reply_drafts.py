"""What a draft of review mode answers, and the effects that its release applies."""

from collections.abc import Iterable
from typing import Any, Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.values import Value
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.terms.terms import Terms


class DeskRequest(Value):
    """A brand's terms, whose verdict has not been stored or shown to the brand."""

    kind: Literal[
        "quote",  # evaluate the terms
        "offer",  # evaluate them, and write the offer if they are accepted
        "amendment",  # price them as changes to the booked offer `offer_id`
    ]
    terms: Terms
    seq: int
    """The brand's message that states the terms."""
    is_from_persona: bool = False
    is_final: bool = False
    budget: int | None = None
    cited_seqs: dict[str, int] = {}  # noqa: RUF012
    offer_id: str | None = None
    attribution: Attribution | None = None


class PendingVerdict(Value):
    request: DeskRequest
    verdict: Verdict


class DeferredToolCall(Value):
    name: str
    arguments: dict[str, Any]
    description: str = ""
    """What the call does, for the reviewer. Empty if the brand cannot observe it."""


class PendingReply(Value):
    brand_text: str = ""
    """The brand's messages that the draft answers."""
    first_seq: int = 0
    last_seq: int = 0
    """The `seq` range of those messages in the visitor pane."""
    answered_seq: int | None = None
    """The pane's `answered_seq` before the draft. None if it answers no chat message."""
    is_from_persona: bool = False
    verdicts: tuple[PendingVerdict, ...] = ()
    tool_calls: tuple[DeferredToolCall, ...] = ()
    offer_revision: str = ""
    replacement_reason: str = ""
    notice_fields: dict[str, Any] = {}  # noqa: RUF012
    """The message data of a reminder."""
    invoice_id: str | None = None
    """The overdue invoice that a reminder is about."""

    def find_terms(self) -> Terms | None:
        """Return the terms that the last verdict quotes or accepts."""
        if not self.verdicts:
            return None
        verdict = self.verdicts[-1].verdict
        return verdict.terms if verdict.verdict in ("accept", "counter") else verdict.listed

    def list_effects(self) -> list[str]:
        """Describe what the release does besides sending the draft's text."""
        return [
            *(pending.verdict.message for pending in self.verdicts),
            *(call.description for call in self.tool_calls if call.description),
        ]


def remove_wording(verdict: Verdict) -> Verdict:
    """The wording includes a validity date, which counts from the day of the release."""
    return verdict.model_copy(update={"message": "", "reason": ""})


def format_verdict_lines(verdicts: Iterable[PendingVerdict]) -> str:
    return "\n\n".join(pending.verdict.message for pending in verdicts)


def is_same_outcome(first: PendingVerdict, second: PendingVerdict) -> bool:
    return remove_wording(first.verdict) == remove_wording(second.verdict)
