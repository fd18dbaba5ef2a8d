"""Runs one transaction's statements on a connection, in the fastest way that each driver has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, cast

import sqlalchemy as sa

from zagent.store.core import access_lock
from zagent.store.core.prepared import PreparedStatement, Result, find_prepared_statement
lazy from zagent.store.core.pipeline import Pipeline, RawResult


class StatementExecutor(ABC):
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.dialect = connection.dialect
        self._driver: Any = connection.connection.driver_connection

    @abstractmethod
    def begin(self, is_writable: bool, is_exclusive: bool) -> None: ...

    @abstractmethod
    def prepare_commit(self) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def roll_back(self) -> None:
        """End the transaction, unless it has ended."""

    @abstractmethod
    def flush(self) -> None:
        """Run the statements that are queued."""

    @abstractmethod
    def execute_prepared(self, statement: PreparedStatement, params: dict[str, Any]) -> Result: ...

    def find_prepared(
        self, statement: sa.Executable, params: dict[str, Any]
    ) -> PreparedStatement | None:
        if self.connection.dispatch.before_cursor_execute:
            return None  # A prepared statement would bypass the listener.
        return find_prepared_statement(statement, self.dialect, params)

    def execute(self, statement: sa.Executable, params: dict[str, Any]) -> Result:
        if prepared_statement := self.find_prepared(statement, params):
            return self.execute_prepared(prepared_statement, params)
        self.flush()
        result = self.connection.execute(statement, params)
        if not result.returns_rows:
            return Result(()).resolve((), result.rowcount)
        return Result(tuple(result.keys())).resolve(result.all(), result.rowcount)

    def _convert_error(self, error: Any, sql: str | None = None) -> Exception:
        """Return a driver's error as SQLAlchemy's, without the statement's parameters."""
        if self.dialect.is_disconnect(error, self.connection.connection, None):
            self.connection.invalidate(error)
        error_class = self.dialect.loaded_dbapi.Error
        return cast(Exception, sa.exc.DBAPIError.instance(sql, None, error, error_class))


class SqliteExecutor(StatementExecutor):
    def begin(self, is_writable: bool, is_exclusive: bool) -> None:
        self._run("BEGIN IMMEDIATE" if is_writable else "BEGIN")

    def prepare_commit(self) -> None:
        """A file needs no connection check."""

    def commit(self) -> None:
        self._run("COMMIT")

    def roll_back(self) -> None:
        if self._driver.in_transaction:
            self._run("ROLLBACK")

    def flush(self) -> None:
        """Nothing is queued, because a statement needs no round trip."""

    def execute_prepared(self, statement: PreparedStatement, params: dict[str, Any]) -> Result:
        rows, row_count = self._run(statement.sql, statement.convert_params(params))
        if rows:
            rows = statement.convert_rows(rows, [None] * len(statement.column_names))
        return Result(statement.column_names).resolve(rows, row_count)

    def _run(self, sql: str, values: Any = ()) -> tuple[Any, int]:
        try:
            cursor = self._driver.execute(sql, values)
            return cursor.fetchall(), cursor.rowcount
        except self._driver.Error as error:
            raise self._convert_error(error, sql) from error


class PostgresExecutor(StatementExecutor):
    """Queues each statement until a result is read, so writes add no round trip."""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        # A read needs no transaction: each statement sees the latest commit either way.
        self._driver.autocommit = True
        if "pipeline" not in connection.info:
            connection.info["pipeline"] = Pipeline(self._driver)
        self._pipeline: Pipeline = connection.info["pipeline"]

    def begin(self, is_writable: bool, is_exclusive: bool) -> None:
        if is_exclusive:
            access_lock.begin_with_exclusive_lock(self.connection)
        elif is_writable:
            self._pipeline.enqueue(b"BEGIN")
            self._pipeline.enqueue(access_lock.TAKE_SHARED_LOCK)

    def prepare_commit(self) -> None:
        # A stale connection must fail before COMMIT is sent, after which a retry is unsafe.
        if not self._pipeline.is_in_transaction:
            self.flush()

    def commit(self) -> None:
        self._pipeline.enqueue(b"COMMIT")
        self.flush()

    def roll_back(self) -> None:
        if not self.connection.invalidated:
            self._pipeline.roll_back()

    def flush(self) -> None:
        try:
            self._pipeline.flush()
        except self._driver.Error as error:
            raise self._convert_error(error) from error

    def execute_prepared(self, statement: PreparedStatement, params: dict[str, Any]) -> Result:
        raw_results: list[RawResult] = []

        # Rows are converted when read. In `flush`, an error could follow a successful COMMIT.
        def load_result() -> tuple[Sequence[Sequence[Any]], int]:
            if not raw_results:
                self.flush()
            [(rows, row_count, type_oids)] = raw_results
            return statement.convert_rows(rows, type_oids), row_count

        try:
            values = statement.convert_params(params)
            self._pipeline.enqueue(statement.encoded_sql, values, raw_results.append)
        except self._driver.Error as error:
            raise self._convert_error(error, statement.sql) from error
        return Result(statement.column_names, load_result)
