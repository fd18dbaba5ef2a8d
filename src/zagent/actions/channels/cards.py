"""Formats decisions and drafts as plain text with their reply codes."""

from dataclasses import dataclass
from textwrap import shorten

from zagent.actions.channels.outbox import format_message_text
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Decision, Draft
from zagent.domain.rooms.rooms import Message, Room
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts

Card = Decision | Draft

_MAX_BRAND_TEXT_CHARS = 400


def list_open_cards(tx: Transaction, room: Room, side: Side) -> list[Card]:
    decisions = [
        decision for decision in drafts.list_open_decisions(tx, room.id) if decision.side == side
    ]
    return [*decisions, *drafts.list_open_drafts(tx, room.id, side)]


def format_reply_instructions(card: Card) -> str:
    if isinstance(card, Draft) and card.reply:
        terms_note = " with the same terms" if card.effects else ""
        return (
            f"Reply SEND {card.code} to send it, or DISCARD {card.code} to drop it. To send your "
            f"own words{terms_note}, reply REPLACE {card.code}: and then your text."
        )
    if isinstance(card, Draft):
        return f"Reply SEND {card.code} to send it, DISCARD {card.code} to drop it, or write more."
    if card.terms is None:
        return "This one needs your tap, on the page."
    return f"Reply YES {card.code} to accept or NO {card.code} to decline."


def format_draft_context(draft: Draft) -> str:
    """Return the lines that precede a reply: why it replaces another, and what it answers."""
    if draft.reply is None:
        return ""
    brand_text = shorten(draft.reply.brand_text, _MAX_BRAND_TEXT_CHARS, placeholder="...")
    lines = draft.reply.replacement_reason, brand_text and f"They wrote: “{brand_text}”"
    return "".join(f"{line}\n" for line in lines if line)


def count_card_chars(card: Card) -> int:
    if isinstance(card, Draft):
        return len(format_draft_context(card) + card.text + card.notice)
    return len(card.text)


def format_card(card: Card) -> str:
    body = card.text
    if isinstance(card, Draft):
        body = f"{format_draft_context(card)}Draft, not sent: “{card.text}” {card.notice}".rstrip()
    return f"{body}\n{format_reply_instructions(card)}"


@dataclass(frozen=True)
class Digest:
    """Messages as plain text, omitting those whose card has since been resolved."""

    notifications: list[str]
    cards: list[Card]
    reply_codes: list[int]
    """The codes that a bare "send" or "yes" can refer to. "Yes" covers only the last message."""


def build_digest(tx: Transaction, room: Room, side: Side, messages: list[Message]) -> Digest:
    cards = list_open_cards(tx, room, side) if messages else []
    open_ids = {card.id for card in cards}
    notifications = []
    for message in messages:
        decision_id = message.data.get("decision")
        if not message.data.get("draft") and (decision_id is None or decision_id in open_ids):
            text = format_message_text(message)
            if side == "host" and (files := message.data.get("assets")):
                names = ", ".join(f"“{file['name']}”" for file in files)
                text += f"\n\nFiles on the conversation page: {names}"
            notifications.append(text)
    last_decision_id = messages[-1].data.get("decision") if messages else None
    reply_codes = [
        card.code for card in cards if isinstance(card, Draft) or card.id == last_decision_id
    ]
    return Digest(notifications, cards, reply_codes)
