"""Determines which cards were shown in the email that an inbound email answers."""

import re
from collections.abc import Iterable

from zagent.actions.channels.cards import list_open_cards
from zagent.domain.channels.channels import Thread
from zagent.domain.deals.drafts import Draft
from zagent.domain.rooms.rooms import Room
from zagent.store.channels.channels import outbox_cursors
from zagent.store.core.transaction import Transaction


def list_email_seqs(thread: Thread, message_ids: Iterable[str]) -> list[int]:
    """Return the pane's `seq` in each of `message_ids` that the server created for `thread`."""
    pattern = re.compile(rf"<{re.escape(thread.cc_token)}\.([0-9]{{1,9}})@")
    return [int(match[1]) for match in map(pattern.match, message_ids) if match]


def list_shown_codes(
    tx: Transaction, room: Room, thread: Thread, references: Iterable[str]
) -> list[int]:
    """Return the codes that a bare reply can mean in answer to our last email in `references`.

    Every email contains the drafts that were open when it was built. A decision also requires that
    no later email was sent, because only the latest email's subject matter is recorded.
    """
    answered_seqs = list_email_seqs(thread, references)
    cursor = outbox_cursors.get(tx, room.id, thread.side, "email", thread.user_id)
    if not (answered_seqs and cursor):
        return []
    answered_seq = answered_seqs[-1]
    is_latest = answered_seq >= max(list_email_seqs(thread, thread.references), default=0)
    return [
        card.code
        for card in list_open_cards(tx, room, thread.side)
        if (
            card.shown_seq <= answered_seq
            if isinstance(card, Draft)
            else is_latest and card.code in cursor.shown
        )
    ]
