"""Composes the email that a user on the host side gets for a batch of the pane's messages."""

import re
from collections.abc import Sequence

from zagent.actions.channels.cards import Digest, format_card, format_reply_instructions
from zagent.actions.core.notifications import get_party_name
from zagent.domain.accounts.accounts import Grant
from zagent.domain.channels.email_body import EmailBody
from zagent.domain.channels.salutations import format_greeting
from zagent.domain.deals.drafts import Decision
from zagent.domain.deals.offer import get_email_stage_line
from zagent.domain.rooms.rooms import Message, Room
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import find_current_offer

# The first alternative consumes quotations, which must stay as they were written.
_TALENT_POSSESSIVE = re.compile(
    r"“[^”]*”|\b([Yy]our)(?= (?:agent|ask|blackout|calendar|floor|limit|list price|mandate|"
    r"minimum|profile|rates?|rules?)\b)"
)


def _readdress_to_manager(text: str, talent_name: str) -> str:
    """Reword a system message, which the pane addresses to the talent."""
    text = _TALENT_POSSESSIVE.sub(lambda match: f"{talent_name}'s" if match[1] else match[0], text)
    return text.replace("Booked. You both approved", "Booked. Both sides approved")


def _format_reader_note(tx: Transaction, grant: Grant | None, digest: Digest) -> str:
    """Return who reads a host-side reply, and the limits of a manager's `grant`."""
    if grant is None:
        return "Only your agent reads your reply."
    talent = accounts.get_or_raise(tx, grant.talent_id)
    agency = accounts.get_or_raise(tx, grant.agency_id)
    note = (
        f"You act for {talent.name}, through {agency.name}. "
        f"{talent.name} can read your reply, and the brand cannot."
    )
    if digest.cards and talent.claimed and not (grant.can_approve and grant.can_loosen):
        scope = " outside their mandate" if grant.can_approve else ""
        note += f" Only {talent.name} can accept terms{scope}."
    return note


def compose_host_email(
    tx: Transaction,
    room: Room,
    messages: Sequence[Message],
    digest: Digest,
    reader_name: str | None,
    grant: Grant | None,
) -> EmailBody:
    talent_name, is_deal = get_party_name(tx, room, "host"), room.kind == "deal"
    paragraphs = list(digest.notifications)
    for card in digest.cards:
        is_card_included = isinstance(card, Decision) and paragraphs and card.text in paragraphs[-1]
        paragraphs.append(
            format_reply_instructions(card) if is_card_included else format_card(card)
        )
    if grant:
        subject = f"'s deal with {get_party_name(tx, room, 'visitor')}" if is_deal else ""
        paragraphs = [
            f"This is about {talent_name}{subject}.",
            *(_readdress_to_manager(paragraph, talent_name) for paragraph in paragraphs),
        ]
    is_unanswered = not digest.cards and any("needs_answer" in item.data for item in messages)
    answer_request = (
        "The agent cannot answer this, so a person must. Reply with your answer, and you will get "
        "it back as a draft to send."
    )
    footer = [get_email_stage_line(room.stage, find_current_offer(tx, room))] if is_deal else []
    if any(message.author == "agent" for message in messages):
        footer.append("Written by an AI agent.")
    return EmailBody(
        greeting=format_greeting(reader_name),
        blocks=paragraphs,
        next_step=[answer_request] if is_unanswered else [],
        footer=[
            *footer,
            f"Reply to this email to answer. {_format_reader_note(tx, grant, digest)}",
        ],
    )
