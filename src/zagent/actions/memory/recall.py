"""Recall: retrieves messages and facts that no longer fit in the prompt, by keyword search."""

from dataclasses import replace
from functools import partial

from zagent.domain.conversations.views import (
    MAX_TRANSCRIPT_CHARS,
    View,
    get_stable_seq,
    truncate_messages,
)
from zagent.domain.memory.recall import select_query_tokens
from zagent.domain.rooms.rooms import Pane
from zagent.store import rooms
from zagent.store.core.transaction import Transaction
from zagent.store.memory import memory, recall

MAX_RECALLED_MESSAGES = 3
MAX_RECALLED_FACTS = 5


def index_messages(tx: Transaction, pane: Pane, last_seq: int) -> None:
    """Add the messages between `pane.distilled_seq` and `last_seq` to the search index.

    Only whole window steps are indexed, so most turns write nothing.
    """
    start_seq, end_seq = get_stable_seq(pane.distilled_seq), get_stable_seq(last_seq)
    if end_seq > start_seq:
        entries = (
            (message.seq, "", message.text)
            for message in rooms.list_visible_messages(
                tx, pane.room_id, pane.side, end_seq - start_seq, end_seq + 1
            )
            if message.seq > start_seq
            and message.kind != "outage"
            and not message.data.get("forgotten")
        )
        recall.index_documents(tx, pane.room_id, pane.side, "message", entries)


def add_recalled_context(tx: Transaction, view: View) -> View:
    """Add the omitted messages and facts that match the unanswered messages to `view`.

    Only the view's own pane is searched.
    """
    visible_messages = truncate_messages(view.messages, MAX_TRANSCRIPT_CHARS)
    first_seq = visible_messages[0].seq if visible_messages else 1
    if first_seq == 1 and not view.is_memory_truncated:
        return view
    keywords = select_query_tokens(
        " ".join(message.text for message in view.unanswered_messages[-3:])
    )
    pane_key = view.room_id, view.side
    if keywords and first_seq > 1:
        top_matches = recall.search_index(tx, *pane_key, "message", keywords, first_seq)[
            :MAX_RECALLED_MESSAGES
        ]
        # Fetch individually: with a list of keys, PostgreSQL may scan the whole pane.
        loaders = [
            partial(rooms.messages.get_or_raise, tx, *pane_key, seq)
            for seq, _ in sorted(top_matches)
        ]
        with tx.prefetch(*loaders):
            view = replace(view, recalled_messages=[load() for load in loaders])
    if keywords and view.is_memory_truncated:
        visible_paths = {entry.path for entry in view.memory}
        ranked_matches = recall.search_index(tx, *pane_key, "leaf", keywords)
        paths = [path for _, path in ranked_matches if path not in visible_paths][
            :MAX_RECALLED_FACTS
        ]
        entries = (memory.memory_entries.get(tx, *pane_key, path) for path in paths)
        view = replace(view, recalled_facts=[entry for entry in entries if entry])
    return view
