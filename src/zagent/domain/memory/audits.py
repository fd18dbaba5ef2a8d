"""Guard's rule-based checks and repair types. A repair never contains model-written text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from zagent.domain.core.values import Name, Side, Value
from zagent.domain.deals.booking_claims import find_booking_claims
from zagent.domain.rooms.rooms import Message

RepairKind = Literal[
    "walk_back_booking",
    "unsent_message",
    "unsupported_claim",
    "drop_note",
    "clear_plan",
    "correct_goal",
]

_PARTY = r"(?:them|him|her|the (?:brand|talent|team|creator)|(?-i:[A-Z][\w’'-]*))"
_OBJECT = r"(?:it|that|this|(?:your|the) \w+)"
_SENT_CLAIM = re.compile(
    r"\bi(?:['’]ve| have)?(?: (?:just|now|already))? "
    rf"(?:(?:told|informed|notified|messaged|emailed) {_PARTY}|let {_PARTY}(?: \w+)? know"
    rf"|(?:sent|passed|forwarded|relayed) (?:{_OBJECT} (?:on|along|over|through|to {_PARTY})"
    rf"|(?:on|along) {_OBJECT}|them)|(?:forwarded|relayed) {_OBJECT})\b"
    r"|\b(?:message|note|answer|reply) (?:has been|was|is) (?:sent|passed on|delivered)\b",
    re.IGNORECASE,
)
_CLAIM_QUALIFIER = re.compile(
    r"\b(?:if|once|when|until|unless|after|before|earlier|yesterday|last|ago|no|not|never)\b",
    re.IGNORECASE,
)
_PAST_REFERENCE = re.compile(
    r"\b(?:earlier|yesterday|ago|last (?:week|month|time))\b", re.IGNORECASE
)
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_MIN_SUBSTANTIVE_WORDS = 4


class Repair(Value):
    kind: RepairKind
    side: Side
    message: int | None = None
    owed: int | None = None
    path: Name | None = None
    status: Literal["open", "blocked"] | None = None


@dataclass(slots=True)
class Audit:
    id: str
    room_id: str
    verdict: Literal["healthy", "repaired", "overtaken"]
    """`overtaken` means that messages arrived during the audit, so no repair was applied."""
    findings: list[dict[str, str]]
    """Each has the keys `kind`, `side`, `by` (code or model) and `text`."""
    model: str | None
    """None if only the rule-based checks ran."""
    audited: dict[str, int]
    """The `seq` of the last audited message in each pane."""
    created_at: datetime


def has_sent_claim(text: str) -> bool:
    """Return whether `text` claims that a message was passed to the other side.

    The patterns are English only. Guard's model covers what they miss.
    """
    for sentence in _SENTENCE.findall(text):
        match = _SENT_CLAIM.search(sentence)
        is_hedged = sentence.endswith("?") or _PAST_REFERENCE.search(sentence)
        if match and not is_hedged and not _CLAIM_QUALIFIER.search(sentence, 0, match.start()):
            return True
    return False


def list_user_messages_before(messages: Sequence[Message], seq: int) -> list[Message]:
    return [
        message
        for message in messages
        if message.seq < seq and message.is_from_pane_owner and message.kind == "chat"
    ]


def _is_substantive(message: Message) -> bool:
    return len(message.text.split()) >= _MIN_SUBSTANTIVE_WORDS


def find_unsent_message(messages: Sequence[Message], claim_seq: int) -> Message | None:
    """Return the user message that the agent's claim at `claim_seq` refers to.

    A short confirmation such as "No, that's all" is skipped in favour of the message before it.
    """
    user_messages = list_user_messages_before(messages, claim_seq)[::-1][:2]
    return next(filter(_is_substantive, user_messages), user_messages[0] if user_messages else None)


def has_sent_since(messages: Sequence[Message], after_seq: int) -> bool:
    """Return whether the pane shows anything sent to the other side after `after_seq`."""
    return any(
        message.data.get("sent")
        or message.kind == "form"
        or message.data.get("verdict") == "escalate"
        or (message.side == "visitor" and "offer" in message.data)
        for message in messages
        if message.seq > after_seq
    )


def iter_false_claim_repairs(messages: Sequence[Message], after_seq: int) -> Iterator[Repair]:
    """Yield a repair for each unsupported booking or sent claim after `after_seq`."""
    for message in messages:
        if message.seq <= after_seq or message.author != "agent":
            continue
        if find_booking_claims(message.text):
            yield Repair(kind="walk_back_booking", side=message.side, message=message.seq)
        if "answers" not in message.data or not has_sent_claim(message.text):
            continue
        user_messages = list_user_messages_before(messages, message.seq)[-2:]
        # A question or a short message may refer to what the previous turn sent.
        is_follow_up = user_messages and (
            user_messages[-1].text.endswith("?") or not _is_substantive(user_messages[-1])
        )
        if user_messages and not has_sent_since(
            messages, user_messages[0 if is_follow_up else -1].seq
        ):
            yield Repair(kind="unsent_message", side=message.side, message=message.seq)
