"""Tables and queries for channel settings, outbox cursors, received SMS ids and sent follow-ups."""

import sqlalchemy as sa

from zagent.domain.channels.channels import ChannelSettings, OutboxCursor
from zagent.domain.core.values import Side
from zagent.domain.rooms.rooms import Message, Room
from zagent.store.core.columns import (
    Json,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.jobs import jobs
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import messages

channel_settings = RowMapper(
    sa.Table(
        "channel_settings",
        metadata,
        define_foreign_key("id", "accounts", primary_key=True),
        define_column("answer_leads", sa.Boolean),
        define_nullable_column("time_zone"),
        define_column("quiet_from", sa.Integer),
        define_column("quiet_until", sa.Integer),
        define_nullable_column("phone", unique=True),
        define_column("opted_out", sa.Boolean),
        define_nullable_column("texted_room_id"),
        define_nullable_column("texted_at", UtcDateTime),
        define_nullable_column("new_phone"),
        define_nullable_column("code_hash"),
        define_nullable_column("code_expires_at", UtcDateTime),
        define_column("code_tries", sa.Integer),
        define_nullable_column("phone_error"),
        define_nullable_column("phone_user_id"),
    ),
    ChannelSettings,
    use_identity_map=True,
)
outbox_cursors = RowMapper(
    sa.Table(
        "outbox_cursors",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("side"),
        define_primary_key("channel"),
        define_nullable_column("from_seq", sa.Integer),
        define_column("answering", sa.Boolean),
        define_column("shown", Json),
        define_primary_key("user_id"),
        define_nullable_column("read_seq", sa.Integer),
        sa.Index(None, "user_id"),
    ),
    OutboxCursor,
    use_identity_map=True,
)
received_sms = sa.Table(
    "received_sms",
    metadata,
    define_primary_key("sid"),
    define_foreign_key("account_id", "accounts", index=True),
)
follow_ups = sa.Table(
    "follow_ups",
    metadata,
    define_foreign_key("room_id", "rooms", primary_key=True),
    define_primary_key("name"),
)


def find_channel_settings(tx: Transaction, column_name: str, value: str) -> ChannelSettings | None:
    """Return and lock the channel settings whose `column_name` column equals `value`."""
    account_id = tx.execute(
        sa.select(channel_settings.c.id).where(channel_settings.c[column_name] == value)
    ).get_scalar()
    return channel_settings.get(tx, account_id, lock=True) if account_id else None


def mark_host_cursors_read(tx: Transaction, room: Room, user_id: str, seq: int) -> None:
    """Exclude the notifications up to `seq` from this user's pending email and SMS."""
    cursors = [outbox_cursors.get(tx, room.id, "host", "email", user_id)]
    if tx.settings.twilio_from:
        preferences = channel_settings.get(tx, room.host_id)
        if preferences and preferences.phone_user_id == user_id:
            cursors.append(outbox_cursors.get(tx, room.id, "host", "sms", ""))
    for cursor in cursors:
        if cursor and cursor.from_seq is not None:
            outbox_cursors.update(tx, cursor, read_seq=seq)


def record_received_sms(tx: Transaction, sid: str, account_id: str) -> bool:
    """Record `sid`, and return False if it was already recorded."""
    insert = build_upsert(tx.is_postgres, received_sms).values(sid=sid, account_id=account_id)
    return (
        tx.execute(insert.on_conflict_do_nothing().returning(received_sms.c.sid)).get_scalar()
        is not None
    )


def has_active_job(tx: Transaction, room_id: str, *concurrency_groups: str) -> bool:
    """Return whether the room has a running or pending job in `concurrency_groups`.

    Jobs with a recorded error are ignored.
    """
    conditions = (
        jobs.c.room_id == room_id,
        jobs.c.concurrency_group.in_(concurrency_groups),
        jobs.c.error.is_(None),
    )
    return tx.execute(sa.select(jobs.c.id).where(*conditions).limit(1)).get_scalar() is not None


def list_sent_follow_ups(tx: Transaction, room_id: str) -> set[str]:
    query = sa.select(follow_ups.c.name).where(follow_ups.c.room_id == room_id)
    return set(tx.execute(query).list_scalars())


def record_follow_up(tx: Transaction, room_id: str, name: str) -> None:
    tx.execute(follow_ups.insert(), room_id=room_id, name=name)


def find_last_user_message(tx: Transaction, room_id: str, side: Side) -> Message | None:
    """Return the latest message written by the pane's own user."""
    conditions = messages.c.author == "person", messages.c.kind != "own_words"
    query = messages.select_by("room_id", "side").where(*conditions).order_by(messages.c.seq.desc())
    return messages.fetch_first(tx, query.limit(1), room_id=room_id, side=side)
