"""Copies a whole database into an empty one. Either may be SQLite or PostgreSQL."""

import sqlite3
from typing import Any

import sqlalchemy as sa

from zagent.domain.core.errors import ConflictError, InvalidError
from zagent.store.core.columns import CompressedJson, ModelJson, UtcDateTime
from zagent.store.core.jobs import workers
from zagent.store.core.schema import (
    REVISION,
    create_or_upgrade_schema,
    load_metadata,
    version_table,
)

_BATCH_SIZE = 2000
_SQLITE_TIME_FORMAT = "YYYY-MM-DD HH24:MI:SS.US"


def _build_raw_table(table: sa.Table) -> sa.TableClause:
    """Return `table` with raw column types, so that copying skips parsing and reserializing."""
    columns = (
        sa.column(
            column.name,
            column.type.impl
            if isinstance(column.type, ModelJson | CompressedJson)
            else column.type,
        )
        for column in table.columns
    )
    return sa.table(table.name, *columns)


def _list_copyable_tables() -> list[sa.TableClause]:
    return [
        _build_raw_table(table) for table in load_metadata().sorted_tables if table is not workers
    ]


def require_empty_store(target: sa.Connection) -> None:
    if target.execute(load_metadata().tables["accounts"].select().limit(1)).first():
        raise ConflictError(
            "This store already has accounts, and a restore never overwrites. Point "
            "Z_AGENT_DATA_DIR or Z_AGENT_DATABASE_URL at an empty one."
        )


def begin_snapshot(source: sa.Connection) -> None:
    """Begin a transaction whose reads all see one state of the store, which may be in use."""
    if source.dialect.name == "sqlite":
        source.exec_driver_sql("BEGIN")
    else:
        source.execution_options(isolation_level="REPEATABLE READ")
    if not sa.inspect(source).has_table(version_table.name):
        raise InvalidError(
            "There is no store here. Check Z_AGENT_DATA_DIR and Z_AGENT_DATABASE_URL."
        )
    if (revision := source.scalar(version_table.select())) != REVISION:
        raise InvalidError(f"This store has format {revision}. Use the zagent that serves it.")


def _select_in_sqlite_format(source: sa.Connection, table: sa.TableClause) -> sa.Select[Any]:
    """Select the values as SQLite stores them, so that Python converts none of them."""
    columns: list[sa.ColumnElement[Any]] = []
    is_postgres = source.dialect.name == "postgresql"
    for column in table.columns:
        # A column without a type passes the driver's value through.
        expression: sa.ColumnElement[Any] = sa.column(column.name)
        if is_postgres and isinstance(column.type, sa.JSON):
            expression = sa.cast(expression, sa.Text)
        elif is_postgres and isinstance(column.type, UtcDateTime):
            expression = sa.func.to_char(sa.func.timezone("UTC", expression), _SQLITE_TIME_FORMAT)
        elif is_postgres and isinstance(column.type, sa.Date):
            expression = sa.func.to_char(expression, "YYYY-MM-DD")
        columns.append(expression)
    return sa.select(*columns).select_from(table)


def _copy_rows(source: sa.Connection, target: sa.Connection) -> int:
    row_count = 0
    is_sqlite_target = target.dialect.name == "sqlite"
    for table in _list_copyable_tables():
        target.execute(table.delete())  # A server that ran on the target leaves jobs and counters.
        query = _select_in_sqlite_format(source, table) if is_sqlite_target else table.select()
        for batch in source.execute(query.execution_options(yield_per=_BATCH_SIZE)).partitions():
            if is_sqlite_target:
                # SQLAlchemy takes longer to build a row's parameters than SQLite to store the row.
                statement = str(table.insert().compile(dialect=target.dialect))
                target.exec_driver_sql(statement, list(map(tuple, batch)))
            else:
                target.execute(table.insert(), [row._asdict() for row in batch])
            row_count += len(batch)
    return row_count


def save_snapshot(source: sa.Connection, target: sqlite3.Connection) -> int:
    """Copy the snapshot that `source` has begun into the empty `target`. Return the row count."""
    if isinstance(driver := source.connection.driver_connection, sqlite3.Connection):
        driver.backup(target)  # Copies pages, so no row is decoded and no index is rebuilt.
        return sum(
            source.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
            for table in _list_copyable_tables()
        )
    engine = sa.create_engine("sqlite://", creator=lambda: target, poolclass=sa.StaticPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA cache_size=-65536")
        connection.exec_driver_sql("BEGIN")
        create_or_upgrade_schema(connection)
        return _copy_rows(source, connection)


def copy_store(source: sa.Engine, target: sa.Engine) -> int:
    """Copy all rows into `target`, which must have no accounts, and return their count."""
    with source.connect() as source_connection, target.begin() as target_connection:
        begin_snapshot(source_connection)
        if target.dialect.name == "sqlite":
            target_connection.exec_driver_sql("BEGIN IMMEDIATE")
        require_empty_store(target_connection)
        return _copy_rows(source_connection, target_connection)
