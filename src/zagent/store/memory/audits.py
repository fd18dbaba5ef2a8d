"""Table and queries for Guard's audit results."""

import sqlalchemy as sa

from zagent.domain.memory.audits import Audit
from zagent.store.core.columns import (
    Json,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.jobs import JobRow, jobs
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

audits = RowMapper(
    sa.Table(
        "audits",
        metadata,
        define_primary_key(),
        define_foreign_key("room_id", "rooms"),
        define_column("verdict"),
        define_column("findings", Json),
        define_nullable_column("model"),
        define_column("audited", Json),
        define_column("created_at", UtcDateTime),
        sa.Index(None, "room_id", "id"),
    ),
    Audit,
)


def list_audits(tx: Transaction, room_id: str, limit: int = 20) -> list[Audit]:
    """Return the room's audits, newest first."""
    query = audits.select_by("room_id").order_by(audits.c.id.desc()).limit(limit)
    return audits.fetch_all(tx, query, room_id=room_id)


def find_latest_audit(tx: Transaction, room_id: str) -> Audit | None:
    return next(iter(list_audits(tx, room_id, 1)), None)


def list_active_room_jobs(tx: Transaction, room_id: str) -> list[JobRow]:
    """Return the room's running and pending jobs, excluding dead-lettered ones."""
    query = jobs.select_by("room_id").where(jobs.c.dead_lettered_at.is_(None))
    return jobs.fetch_all(tx, query, room_id=room_id)
