"""Splits the messages that accumulated during an outage into batches, oldest first."""

from dataclasses import replace

from zagent.domain.conversations.views import MAX_UNANSWERED_CHARS, View, select_message_prefix
from zagent.store import rooms
from zagent.store.core.transaction import Transaction

MAX_BATCH_MESSAGES = 100


def select_next_batch(tx: Transaction, view: View, max_messages: int) -> tuple[View, int]:
    """Return `view` with only the oldest unanswered messages that fit in one prompt.

    Also returns the `seq` of the last message that is deferred to a later turn, or 0.
    """
    if view.messages and (first_seq := view.messages[0].seq) > view.answered_seq + 1:
        candidates = rooms.list_messages_after(tx, view.room_id, view.side, view.answered_seq)
        earlier_view = replace(view, messages=[item for item in candidates if item.seq < first_seq])
        view = replace(view, messages=[*earlier_view.unanswered_messages, *view.messages])
    unanswered_messages = view.unanswered_messages
    batch = select_message_prefix(unanswered_messages[:max_messages], MAX_UNANSWERED_CHARS)
    deferred_seqs = {message.seq for message in unanswered_messages[len(batch) :]}
    if not deferred_seqs:
        return view, 0
    messages = [message for message in view.messages if message.seq not in deferred_seqs]
    assets = [
        asset for asset in view.assets if asset.side != view.side or asset.seq not in deferred_seqs
    ]
    return replace(view, messages=messages, assets=assets), max(deferred_seqs)
