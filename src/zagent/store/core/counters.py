"""Counters shared by all processes, for rate limits, spending and reply codes."""

from functools import cache
from typing import Any

import sqlalchemy as sa

from zagent.store.core.columns import (
    UtcDateTime,
    define_column,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import build_upsert
from zagent.store.core.transaction import Transaction

counters = sa.Table(
    "counters",
    metadata,
    define_primary_key("name"),
    define_column("period", sa.BigInteger),
    define_column("total", sa.BigInteger),
    # Null for a counter with no period, which is never pruned.
    define_nullable_column("updated_at", UtcDateTime),
)


@cache
def _build_increment_statement(is_postgres: bool) -> Any:
    insert = build_upsert(is_postgres, counters)
    previous_total = sa.case(
        (counters.c.period == insert.excluded.period, counters.c.total), else_=0
    )
    new_values = {name: insert.excluded[name] for name in ("period", "updated_at")}
    new_values["total"] = previous_total + insert.excluded.total
    return insert.on_conflict_do_update(index_elements=["name"], set_=new_values)


@cache
def _build_increment_returning_total(is_postgres: bool) -> Any:
    return _build_increment_statement(is_postgres).returning(counters.c.total)


@cache
def _build_pair_increment(is_postgres: bool) -> Any:
    rows = [
        {
            column.name: sa.bindparam(f"{column.name}{index}", type_=column.type)
            for column in counters.c
        }
        for index in range(2)
    ]
    statement = _build_increment_statement(is_postgres).values(rows)
    return statement.returning(counters.c.name, counters.c.total)


@cache
def _build_totals_query(name_count: int) -> Any:
    has_name = counters.c.name.in_([sa.bindparam(f"name{index}") for index in range(name_count)])
    is_current_period = counters.c.period == sa.bindparam("period")
    return sa.select(counters.c.name, counters.c.total).where(has_name, is_current_period)


def _build_row(tx: Transaction, name: str, amount: int, period: int) -> dict[str, Any]:
    updated_at = tx.now if period else None
    return {"name": name, "period": period, "total": amount, "updated_at": updated_at}


def increment_counter(tx: Transaction, name: str, amount: int = 1, period: int = 0) -> int:
    """Add `amount` and return the new total. The total resets when `period` changes."""
    statement = _build_increment_returning_total(tx.is_postgres)
    return int(tx.execute(statement, **_build_row(tx, name, amount, period)).get_scalar())


def increment_counter_pair(
    tx: Transaction, first: tuple[str, int, int], second: tuple[str, int, int]
) -> tuple[int, int]:
    """Apply two (name, amount, period) increments in one statement, and return both totals."""
    params = {
        f"{column_name}{index}": value
        for index, increment in enumerate((first, second))
        for column_name, value in _build_row(tx, *increment).items()
    }
    rows = tx.execute(_build_pair_increment(tx.is_postgres), **params).rows
    totals = {row[0]: row[1] for row in rows}
    return totals[first[0]], totals[second[0]]


def increment_counters(tx: Transaction, names: list[str], amount: int, period: int) -> None:
    rows = [_build_row(tx, name, amount, period) for name in names]
    tx.execute_many(_build_increment_statement(tx.is_postgres), rows)


def get_counter_totals(tx: Transaction, names: list[str], period: int) -> dict[str, int]:
    name_params = {f"name{index}": name for index, name in enumerate(names)}
    rows = tx.execute(_build_totals_query(len(names)), period=period, **name_params).rows
    return {row[0]: row[1] for row in rows}
