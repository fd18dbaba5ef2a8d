"""PostgreSQL's pipeline mode, which sends several prepared statements in one round trip.

It uses `psycopg.pq` to avoid the CPU time that a cursor spends on each statement.
"""

import selectors
from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGresult

type RawResult = tuple[list[Any], int, list[int]]
"""A statement's rows, its row count and the type OID of each column."""
type ResultHandler = Callable[[RawResult], None]

_STATEMENT_NOT_PREPARED = "26000"
_SUCCESS = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)


class Pipeline:
    """A queue of statements for one connection. They run in order when `flush` is called."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._pgconn = connection.pgconn
        self._transformer = Transformer(connection)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._pgconn.socket, selectors.EVENT_READ)
        self._statement_names: dict[tuple[bytes, Any], bytes] = {}
        self._name_count = 0
        self._queue: list[tuple[bytes, Any, Any, Any, ResultHandler | None]] = []

    @property
    def is_in_transaction(self) -> bool:
        return self._pgconn.transaction_status != pq.TransactionStatus.IDLE

    def enqueue(
        self, sql: bytes, values: Sequence[Any] = (), on_result: ResultHandler | None = None
    ) -> None:
        transformer = self._transformer
        params = transformer.dump_sequence(values, [PyFormat.AUTO] * len(values))
        self._queue.append((sql, params, transformer.types, transformer.formats, on_result))

    def roll_back(self) -> None:
        """Discard the queue and end the transaction. psycopg's rollback would deallocate too."""
        self._queue.clear()
        if self.is_in_transaction and self._pgconn.status == pq.ConnStatus.OK:
            self._pgconn.exec_(b"ROLLBACK")

    def flush(self) -> None:
        """Run the queued statements, and raise the error of the first one that fails."""
        queue, self._queue = self._queue, []
        if not queue:
            return
        pgconn = self._pgconn
        new_names: dict[tuple[bytes, Any], bytes] = {}
        steps: list[tuple[tuple[bytes, Any] | None, ResultHandler | None]] = []
        pgconn.enter_pipeline_mode()
        for sql, params, types, formats, on_result in queue:
            key = sql, types
            if not (name := self._statement_names.get(key) or new_names.get(key)):
                self._name_count += 1
                name = new_names[key] = b"zagent_%d" % self._name_count
                pgconn.send_prepare(name, sql, types)
                steps.append((key, None))
            pgconn.send_query_prepared(name, params, formats)
            steps.append((None, on_result))
        pgconn.pipeline_sync()
        results = self._receive_results()
        pgconn.exit_pipeline_mode()
        for (prepared_key, on_result), result in zip(steps, results, strict=True):
            if result.status not in _SUCCESS:
                raise self._build_error(result)
            if prepared_key:
                self._statement_names[prepared_key] = new_names[prepared_key]
            elif on_result:
                self._deliver_result(result, on_result)

    def _receive_results(self) -> list[PGresult]:
        pgconn = self._pgconn
        results: list[PGresult] = []
        while pgconn.flush():  # The socket's send buffer is full.
            self._selector.select(0.001)
            pgconn.consume_input()
        while True:
            while pgconn.is_busy():
                self._selector.select()
                pgconn.consume_input()
            result = pgconn.get_result()
            if pgconn.status != pq.ConnStatus.OK:
                raise psycopg.OperationalError("The connection to PostgreSQL was lost.")
            if result and result.status == pq.ExecStatus.PIPELINE_SYNC:
                return results
            if result:
                results.append(result)

    def _deliver_result(self, result: PGresult, on_result: ResultHandler) -> None:
        rows, type_oids = [], []
        if result.ntuples:
            self._transformer.set_pgresult(result)
            rows = self._transformer.load_rows(0, result.ntuples, list)
            type_oids = [result.ftype(index) for index in range(result.nfields)]
        on_result((rows, result.command_tuples or 0, type_oids))

    def _build_error(self, result: PGresult) -> psycopg.Error:
        sqlstate, message = (
            (result.error_field(field) or b"").decode(errors="replace")
            for field in (pq.DiagnosticField.SQLSTATE, pq.DiagnosticField.MESSAGE_PRIMARY)
        )
        if sqlstate == _STATEMENT_NOT_PREPARED:  # psycopg ran DEALLOCATE ALL.
            self._statement_names.clear()
        try:
            return psycopg.errors.lookup(sqlstate)(message)
        except KeyError:
            return psycopg.OperationalError(message)
