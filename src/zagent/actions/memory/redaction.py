"""Redacts a deleted fact from model prompts. Users still see the original messages.

A deal's visitor pane is not redacted, because the other party has seen it and offers cite it.
"""

import re

from zagent.domain.memory.entries import format_memory_value, get_source_room_id
from zagent.domain.memory.recall import extract_search_tokens
from zagent.domain.rooms.rooms import Message, format_message_id, parse_message_seq
from zagent.store import rooms
from zagent.store.core.transaction import Transaction
from zagent.store.memory import mentions, recall

_REPLY_SEARCH_WINDOW = 6
_REDACTION_MARKER = "[withheld]"
_SENTENCE_PATTERN = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)


def _redact_message(tx: Transaction, message: Message, redacted_text: str = "") -> None:
    """Use `redacted_text` for `message` in prompts, and remove it from the Recall index."""
    message.data["forgotten"], message.data["spared"] = True, redacted_text
    rooms.messages.update(tx, message, data=message.data)
    recall.remove_indexed_documents(
        tx, message.room_id, "host", "message", [(message.seq, "", message.text)]
    )


def redact_source_message(tx: Transaction, source: str) -> None:
    """Redact the whole host message that `source` identifies, and the reply to it."""
    room_id, seq = get_source_room_id(source), parse_message_seq(source)
    if not room_id or not seq or source != format_message_id(room_id, "host", seq):
        return
    for message in rooms.list_visible_messages(
        tx, room_id, "host", _REPLY_SEARCH_WINDOW, seq + _REPLY_SEARCH_WINDOW
    ):
        if seq in (message.seq, message.data.get("answers")):
            _redact_message(tx, message)


def redact_mentions(tx: Transaction, account_id: str, value_text: str) -> None:
    """Redact the sentences that contain at least two thirds of the word stems of `value_text`.

    This covers the account's private messages and plans. Matching notes and flags are erased.
    """
    stems = set(extract_search_tokens(value_text))
    if not stems:
        return
    min_match_count = -(-2 * len(stems) // 3)

    def contains_mention(text: str) -> bool:
        return len(stems.intersection(extract_search_tokens(text))) >= min_match_count

    def redact_sentences(text: str) -> str:
        return _SENTENCE_PATTERN.sub(
            lambda sentence_match: (
                _REDACTION_MARKER if contains_mention(sentence_match[0]) else sentence_match[0]
            ),
            text,
        )

    # The database can prefilter only on stems that have no accent or separator variants.
    ascii_stems = [
        stem for stem in stems if stem.isascii() and stem.isalpha() and stem in value_text.lower()
    ]
    filter_stems = ascii_stems if len(stems) - len(ascii_stems) < min_match_count else []
    for message in mentions.search_private_messages(tx, account_id, filter_stems):
        prompt_text = message.data.get("spared", message.text)
        if (redacted_text := redact_sentences(prompt_text)) != prompt_text:
            _redact_message(tx, message, redacted_text)
    for pane in mentions.list_panes_with_plans(tx, account_id):
        if (plan := redact_sentences(pane.plan)) != pane.plan:
            rooms.panes.update(tx, pane, plan=plan)
    for entry in mentions.list_notes_and_flags(tx, account_id):
        if contains_mention(format_memory_value(entry.value)):
            mentions.erase_entry_with_history(tx, entry)
