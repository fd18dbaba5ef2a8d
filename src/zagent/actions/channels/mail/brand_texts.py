"""Extracts from a visitor pane's messages the words that an email to the brand contains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from zagent.actions.channels.outbox import PendingMessages
from zagent.domain.rooms.rooms import Message


@dataclass(frozen=True)
class Passage:
    text: str
    source: Literal["persona", "person", "code"]
    author: str | None = None
    """The label of the person on the talent's side whose email this makes it."""


def list_passages(message: Message, talent_name: str) -> list[Passage]:
    """Return what an email says for `message`. Receipts, verdicts and outages say nothing."""
    data = message.data
    author = message.attribution.label if message.attribution else talent_name
    if message.kind == "own_words":
        author = data.get("name") or author
        return [Passage(message.text.removesuffix(f"\n\n— {author}"), "person", author)]
    if carried_texts := data.get("carries"):
        # The persona's retelling is for the page. An email has the author's text alone.
        author = data.get("carried_from") or talent_name
        return [Passage(text, "person", author) for text in carried_texts]
    if message.author == "agent":
        return [Passage(message.text, "persona")]
    text = data.get("email_text", message.text if message.kind == "notice" else "")
    passages = (
        [Passage(text, "code", author if data.get("written_offer") else None)] if text else []
    )
    if note := data.get("note"):
        passages.append(Passage(note, "person", author))
    return passages


def limit_to_one_author(batch: PendingMessages, talent_name: str) -> PendingMessages:
    """Cut `batch` where its author changes, so that nobody signs another's words."""
    authors: set[str | None] = set()
    for index, message in enumerate(batch.messages):
        authors |= {
            passage.author
            for passage in list_passages(message, talent_name)
            if passage.author or passage.source == "persona"
        }
        if len(authors) > 1:
            return replace(batch, messages=batch.messages[:index], through_seq=message.seq - 1)
    return batch


def remove_superseded_notices(messages: Sequence[Message]) -> list[Message]:
    """Keep only the last of the notices that ask for a signature, and none if one booked it."""
    last_seq = max(
        (item.seq for item in messages if {"asks_to_sign", "documents"} & item.data.keys()),
        default=0,
    )
    written_seq = max((item.seq for item in messages if "written_offer" in item.data), default=0)
    is_booked = any(item.seq == last_seq and "documents" in item.data for item in messages)
    kept_seq = written_seq if written_seq and not is_booked else last_seq
    return [item for item in messages if "asks_to_sign" not in item.data or item.seq == kept_seq]
