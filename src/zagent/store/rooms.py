"""Tables and queries for rooms, panes and messages.

Writers lock the room row first, which serializes all changes within the room.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.values import Side
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.message_data import MessageData, NoticeData
from zagent.domain.rooms.rooms import Author, Message, MessageKind, Pane, Room
from zagent.domain.rooms.tape import TapePosition
from zagent.domain.terms.terms import Terms
from zagent.store.core.columns import (
    Json,
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.signals import format_pane_topic
from zagent.store.core.transaction import Transaction

MESSAGE_BATCH_SIZE = 1000


@dataclass(slots=True)
class IdempotencyRecord:
    """The response to the first request with `client_id`, returned again for its retries."""

    room_id: str
    side: Side
    client_id: str
    fingerprint: str
    answer: dict[str, Any]


rooms = RowMapper(
    sa.Table(
        "rooms",
        metadata,
        define_primary_key(),
        define_column("kind"),
        define_foreign_key("host_id", "accounts"),
        define_foreign_key("visitor_id", "accounts", nullable=True),
        define_column("created_at", UtcDateTime),
        define_column("stage"),
        define_nullable_column("offer_id"),
        define_column("deal_start", sa.Integer),
        define_column("guest", sa.Boolean),
        define_column("paused", sa.Boolean),
        define_column("listed", sa.Boolean),
        define_nullable_column("tape", ModelJson(TapePosition)),
        define_nullable_column("mandate", ModelJson(Mandate)),
        define_column("models", Json),
        define_nullable_column("guard_at", UtcDateTime),
        define_column("instructions", ModelJson(DealInstructions), server_default="{}"),
        define_nullable_column("contact_id", index=True),
        define_nullable_column("signer_id", index=True),
        define_column("is_reviewed", sa.Boolean, server_default=sa.false()),
        define_column("is_blocked", sa.Boolean, server_default=sa.false()),
        sa.Index(None, "host_id", "kind", "offer_id"),
        sa.Index(None, "visitor_id", "host_id"),
    ),
    Room,
    use_identity_map=True,
)
panes = RowMapper(
    sa.Table(
        "panes",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("side"),
        define_foreign_key("account_id", "accounts"),
        define_column("goals", Json),
        define_column("active_at", UtcDateTime),
        define_column("seq", sa.Integer),
        define_column("asked_seq", sa.Integer),
        define_column("answered_seq", sa.Integer),
        define_column("distilled_seq", sa.Integer),
        define_column("read_seq", sa.Integer),
        define_column("memory_version", sa.Integer),
        define_column("plan"),
        define_column("preview"),
        define_column("asset_count", sa.Integer),
        sa.Index(None, "account_id", "active_at"),
    ),
    Pane,
    use_identity_map=True,
)
messages = RowMapper(
    sa.Table(
        "messages",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("side"),
        define_primary_key("seq", sa.Integer),
        define_column("author"),
        define_column("kind"),
        define_column("text"),
        define_column("data", Json),
        define_column("created_at", UtcDateTime),
        define_nullable_column("attribution", ModelJson(Attribution)),
    ),
    Message,
)
idempotency_records = RowMapper(
    sa.Table(
        "idempotency_records",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("side"),
        define_primary_key("client_id"),
        define_column("fingerprint"),
        define_column("answer", Json),
    ),
    IdempotencyRecord,
)

_IN_PANE = messages.select_by("room_id", "side")
_seq = messages.c.seq
_MESSAGES_AFTER_SEQ = (
    _IN_PANE.where(_seq > sa.bindparam("after")).order_by(_seq).limit(MESSAGE_BATCH_SIZE)
)
_VISIBLE_MESSAGES_PAGE = (
    _IN_PANE.where(_seq < sa.bindparam("before"), messages.c.kind != "sync")
    .order_by(_seq.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
)


def lock_room(tx: Transaction, room_id: str) -> Room:
    """Return the room, locking its row if `tx` is a write transaction."""
    return rooms.get_or_raise(tx, room_id, lock=True)


def get_pane(tx: Transaction, room_id: str, side: Side) -> Pane:
    """Return the pane of `side`, after locking its room."""
    lock_room(tx, room_id)
    return panes.get_or_raise(tx, room_id, side)


def append_pane_message(
    tx: Transaction,
    room_id: str,
    side: Side,
    author: Author,
    kind: MessageKind,
    text: str,
    data: MessageData | None = None,
    *,
    terms: Terms | None = None,
    attribution: Attribution | None = None,
    **pane_changes: Any,
) -> Message:
    """Insert the pane's next message, update the pane, and notify its listeners on commit."""
    pane = get_pane(tx, room_id, side)
    data = data or NoticeData()
    if terms:
        data["terms"] = terms.to_json()
    message = Message(room_id, side, pane.seq + 1, author, kind, text, data, tx.now, attribution)
    messages.insert(tx, message)
    if kind != "sync":
        pane_changes |= {"preview": " ".join(text[:200].split()), "active_at": tx.now}
    if message.is_from_pane_owner or (kind == "sync" and pane.read_seq == pane.seq):
        pane_changes["read_seq"] = message.seq
    if message.is_from_pane_owner and kind == "chat":
        pane_changes["asked_seq"] = message.seq
    panes.update(tx, pane, seq=message.seq, **pane_changes)
    if (topic := format_pane_topic(room_id, side)) not in tx.cache:  # One signal per transaction.
        tx.cache[topic] = True
        tx.after_commit.append(partial(tx.context.signals.notify_log_changed, topic))
    return message


def list_messages_after(tx: Transaction, room_id: str, side: Side, after: int) -> list[Message]:
    return messages.fetch_all(tx, _MESSAGES_AFTER_SEQ, room_id=room_id, side=side, after=after)


def list_visible_messages(
    tx: Transaction, room_id: str, side: Side, limit: int, before: int | None = None
) -> list[Message]:
    """Return the newest `limit` messages, excluding sync messages, oldest first."""
    bounds = {"limit": limit, "before": 2**31 - 1 if before is None else before}
    rows = messages.fetch_all(tx, _VISIBLE_MESSAGES_PAGE, room_id=room_id, side=side, **bounds)
    return rows[::-1]


def find_hosted_room(tx: Transaction, account_id: str, kind: str) -> Room | None:
    """Return the newest room of `kind` that the account hosts."""
    query = rooms.select_by("host_id", "kind").order_by(rooms.c.id.desc()).limit(1)
    return rooms.fetch_first(tx, query, host_id=account_id, kind=kind)


def _select_deal_rooms(talent_id: str, brand_id: str) -> sa.Select[Any]:
    parties = rooms.c.visitor_id == brand_id, rooms.c.host_id == talent_id
    return rooms.select.where(*parties, rooms.c.tape.is_(None))


def list_deal_rooms(tx: Transaction, talent_id: str, brand_id: str, limit: int) -> list[Room]:
    """Return the unscripted rooms between the two accounts, newest first, with closed ones last."""
    is_closed = sa.case((rooms.c.stage == "CLOSED", 1), else_=0)
    query = _select_deal_rooms(talent_id, brand_id).order_by(is_closed, rooms.c.id.desc())
    return rooms.fetch_all(tx, query.limit(limit))


def find_deal_room(tx: Transaction, talent_id: str, brand_id: str) -> Room | None:
    """Return the room that the brand continues by default: the first of `list_deal_rooms`."""
    return next(iter(list_deal_rooms(tx, talent_id, brand_id, 1)), None)


def find_room_by_client_id(
    tx: Transaction, talent_id: str, brand_id: str, client_id: str
) -> Room | None:
    """Return the room in which the brand has already made the request `client_id`."""
    records = idempotency_records.c
    has_record = sa.exists().where(
        records.room_id == rooms.c.id, records.side == "visitor", records.client_id == client_id
    )
    return rooms.fetch_first(tx, _select_deal_rooms(talent_id, brand_id).where(has_record))


def find_host_idempotency_record(
    tx: Transaction, host_id: str, client_id: str
) -> IdempotencyRecord | None:
    """Return the record of the request `client_id` in any room of `host_id`."""
    records = idempotency_records.c
    query = idempotency_records.select.where(
        records.room_id.in_(sa.select(rooms.c.id).where(rooms.c.host_id == host_id)),
        records.side == "host",
        records.client_id == client_id,
    )
    return idempotency_records.fetch_first(tx, query)


def include_shared_panes(
    condition: sa.ColumnElement[bool], pane_columns: Any, shared_room_ids: Collection[str]
) -> sa.ColumnElement[bool]:
    """Extend `condition` to the visitor panes of `shared_room_ids`.

    Without any, it is returned unchanged, so that the query keeps its index.
    """
    if not shared_room_ids:
        return condition
    is_shared = sa.and_(pane_columns.room_id.in_(shared_room_ids), pane_columns.side == "visitor")
    return condition | is_shared


def list_account_rooms(
    tx: Transaction,
    account_ids: list[str] | sa.Select[Any],
    limit: int = 1000,
    offset: int = 0,
    shared_room_ids: Collection[str] = (),
) -> list[Room]:
    """Return the listed rooms of these accounts and `shared_room_ids`, most recent first."""
    is_included = include_shared_panes(
        panes.c.account_id.in_(account_ids), panes.c, shared_room_ids
    )
    query = (
        rooms.select.join(panes.table)
        .where(is_included, rooms.c.listed)
        .order_by(panes.c.active_at.desc(), rooms.c.id.desc())
    )
    return rooms.fetch_all(tx, query.limit(limit).offset(offset))
