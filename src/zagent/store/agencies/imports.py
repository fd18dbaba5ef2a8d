"""Tables and queries for roster imports that span several transactions."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from zagent.store.core.columns import (
    CompressedJson,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.counters import get_counter_totals, increment_counter
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction, WorkInProgressError


@dataclass(slots=True)
class RosterImport:
    """An import that is committed, and whose remaining batches are being applied."""

    agency_id: str
    import_id: str
    user_id: str | None
    applied_count: int
    total_count: int


@dataclass(slots=True)
class StagedBatch:
    import_id: str
    start_index: int
    agency_id: str
    changes: list[dict[str, Any]]


roster_imports = RowMapper(
    sa.Table(
        "roster_imports",
        metadata,
        define_foreign_key("agency_id", "accounts", primary_key=True),
        define_column("import_id"),
        define_nullable_column("user_id"),
        define_column("applied_count", sa.Integer),
        define_column("total_count", sa.Integer),
    ),
    RosterImport,
)
staged_batches = RowMapper(
    sa.Table(
        "roster_import_batches",
        metadata,
        define_primary_key("import_id"),
        define_primary_key("start_index", sa.Integer),
        define_foreign_key("agency_id", "accounts", index=True),
        define_column("changes", CompressedJson),
    ),
    StagedBatch,
)


def require_no_pending_import(tx: Transaction, agency_id: str) -> None:
    """Make the caller wait while an import is being applied, so that it never sees part of one."""
    if pending := roster_imports.get(tx, agency_id):
        raise WorkInProgressError(
            f"A roster import is in progress: {pending.applied_count:,} of "
            f"{pending.total_count:,} rows are stored. Try again shortly.",
            code="import_in_progress",
        )


def count_staged_batches(tx: Transaction, import_id: str) -> int:
    query = sa.select(sa.func.count()).where(staged_batches.c.import_id == import_id)
    return int(tx.execute(query).get_scalar())


def delete_staged_batches(tx: Transaction, import_id: str) -> None:
    tx.execute(staged_batches.table.delete().where(staged_batches.c.import_id == import_id))


def _format_version_name(agency_id: str) -> str:
    return f"roster-version:{agency_id}"


def get_roster_version(tx: Transaction, agency_id: str) -> int:
    name = _format_version_name(agency_id)
    return get_counter_totals(tx, [name], 0).get(name, 0)


def increment_roster_version(tx: Transaction, agency_id: str) -> None:
    """Invalidate earlier import plans, whose rows may now match other talents."""
    increment_counter(tx, _format_version_name(agency_id))
