"""Database connections. Each transaction runs entirely in one call to a worker thread."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import Any, Concatenate

import orjson
import sqlalchemy as sa

from zagent.clock import Clock
from zagent.domain.core.errors import UnavailableError
from zagent.settings import Settings
from zagent.store.core.access_lock import ExclusiveLockRequiredError
from zagent.store.core.executors import PostgresExecutor, SqliteExecutor, StatementExecutor
from zagent.store.core.peers import PeerRelay
from zagent.store.core.signals import SignalBus
from zagent.store.core.transaction import (
    CommitThenRaiseError,
    JobStarter,
    Transaction,
    WorkInProgressError,
)

_MAX_THREADS = 8
_MAX_ATTEMPTS = 4
_IDLE_TIMEOUT_MS = 25_000
# deadlock, serialization failure, unique violation, deallocated statement
_RETRYABLE_SQLSTATES = {"40P01", "40001", "23505", "26000"}
# PostgreSQL's disk full, I/O error and read-only transaction, then SQLite's equivalents
_STORAGE_ERROR_CODES = ("53100", "58030", "25006", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")
_BUSY_TIMEOUT_MS = 30_000
_CHECKPOINT_TIMEOUT_MS = 200
_WORK_IN_PROGRESS_POLL_SECONDS = 0.2
WORK_IN_PROGRESS_TIMEOUT_SECONDS = 50

write_precondition: ContextVar[Callable[[Transaction], None] | None] = ContextVar(
    "write_precondition", default=None
)
"""Runs first in each write transaction of the current task, and raises to abort it."""


def create_database_engine(settings: Settings) -> sa.Engine:
    options: dict[str, Any] = {
        "json_serializer": lambda value: orjson.dumps(value).decode(),
        "json_deserializer": orjson.loads,
        "hide_parameters": True,  # Errors are logged, and parameters contain floors and messages.
        "pool_size": 2 * _MAX_THREADS,
        "pool_use_lifo": True,  # The most recently used connection has the warmest caches.
    }
    if settings.database_url and not settings.database_url.startswith("sqlite"):
        return _create_postgres_engine(settings.database_url, options)
    return _create_sqlite_engine(settings, options)


def _create_postgres_engine(database_url: str, options: dict[str, Any]) -> sa.Engine:
    url = sa.make_url(database_url).set(drivername="postgresql+psycopg")
    timeouts = {"connect_timeout": 5, "tcp_user_timeout": _IDLE_TIMEOUT_MS}
    engine = sa.create_engine(url, connect_args=timeouts, **options)

    @sa.event.listens_for(engine, "connect")
    def set_idle_timeout(connection: Any, _: Any) -> None:
        # Otherwise a host that fails mid-transaction would keep its row locks.
        connection.execute(f"SET idle_in_transaction_session_timeout = {_IDLE_TIMEOUT_MS}")
        connection.commit()

    @sa.event.listens_for(engine, "checkout")
    def disable_autocommit(connection: Any, *_: Any) -> None:
        connection.autocommit = False

    _invalidate_pool_on_disconnect(engine)
    return engine


def _invalidate_pool_on_disconnect(engine: sa.Engine) -> None:
    """When one connection is lost, replace every older one at its checkout, without a ping."""
    disconnected_at = -math.inf

    @sa.event.listens_for(engine, "connect")
    def record_connect_time(_: Any, record: Any) -> None:
        record.info["connected_at"] = time.monotonic()

    @sa.event.listens_for(engine, "invalidate")
    def record_disconnect_time(_: Any, __: Any, error: BaseException | None) -> None:
        nonlocal disconnected_at
        if not isinstance(error, sa.exc.DisconnectionError):
            disconnected_at = time.monotonic()

    @sa.event.listens_for(engine, "checkout", insert=True)
    def reject_stale_connection(_: Any, record: Any, __: Any) -> None:
        if record.info["connected_at"] < disconnected_at:
            raise sa.exc.DisconnectionError


def _is_storage_error(error: sa.exc.DBAPIError) -> bool:
    code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", "")
    return str(code).startswith(_STORAGE_ERROR_CODES)


def _create_sqlite_engine(settings: Settings, options: dict[str, Any]) -> sa.Engine:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = sa.create_engine(
        settings.database_url or sa.URL.create("sqlite", database=f"{settings.data_dir}/zagent.db"),
        connect_args={"isolation_level": None, "timeout": _BUSY_TIMEOUT_MS / 1000},
        **options,
    )

    @sa.event.listens_for(engine, "connect")
    def set_pragmas(connection: Any, _: Any) -> None:
        for pragma in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "foreign_keys=ON",
            "secure_delete=ON",
            "mmap_size=268435456",  # Halves the time of list queries on a large roster.
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


async def _run_after_work_in_progress[T](executor: ThreadPoolExecutor, task: Callable[[], T]) -> T:
    """Run `task`, retrying it after a `WorkInProgressError` without occupying a thread."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + WORK_IN_PROGRESS_TIMEOUT_SECONDS
    while True:
        try:
            future = loop.run_in_executor(executor, task)
            if future.done():
                # Awaiting it would not yield, so the caller would precede after-commit effects.
                await asyncio.sleep(0)
            return await future
        except WorkInProgressError:
            if loop.time() >= deadline:
                raise
        await asyncio.sleep(_WORK_IN_PROGRESS_POLL_SECONDS)


class Database:
    def __init__(
        self, settings: Settings, clock: Clock, handle_event: Callable[[Transaction, Any], None]
    ) -> None:
        self.handle_event = handle_event
        self.settings = settings
        self.clock = clock
        self.engine = create_database_engine(settings)
        self.is_postgres = self.engine.dialect.name == "postgresql"
        self._executor_class = PostgresExecutor if self.is_postgres else SqliteExecutor
        self.signals = SignalBus()
        self.worker: JobStarter | None = None
        self.queue = ""
        """The job queue name.

        Jobs run only in the queue that created them. A replay uses its own queue because it has its
        own clock.
        """
        self.on_begin: Callable[[], None] | None = None
        """Called before each transaction. A replay's crashed process raises here."""
        self.on_commit: Callable[[], None] | None = None
        """Called after a commit and before its side effects. Replays inject crashes here."""
        self.storage_failed_at = -math.inf
        """The `time.monotonic()` at which a full or read-only disk last caused an error."""
        self._read_executor = ThreadPoolExecutor(_MAX_THREADS, "store-read")
        # SQLite allows one writer at a time, and queueing is faster than its busy-wait.
        self._write_executor = ThreadPoolExecutor(
            _MAX_THREADS if self.is_postgres else 1, "store-write"
        )

    async def read[**P, T](
        self,
        operation: Callable[Concatenate[Transaction, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        loop = asyncio.get_running_loop()
        task = partial(
            self._run_transaction, lambda tx: operation(tx, *args, **kwargs), False, loop
        )
        return await _run_after_work_in_progress(self._read_executor, task)

    async def write[**P, T](
        self,
        operation: Callable[Concatenate[Transaction, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run `operation` in one atomic transaction.

        It may be retried, so it must do no other I/O.
        """
        check_precondition = write_precondition.get()

        def run_operation(tx: Transaction) -> T:
            if check_precondition:
                check_precondition(tx)
            return operation(tx, *args, **kwargs)

        loop = asyncio.get_running_loop()
        task = partial(self._run_transaction, run_operation, True, loop)
        return await _run_after_work_in_progress(self._write_executor, task)

    async def truncate_wal(self) -> None:
        """Checkpoint and empty SQLite's write-ahead log, which keeps old versions of pages."""
        if not self.is_postgres:
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(self._write_executor, self._truncate_wal_sync)

    def _truncate_wal_sync(self) -> None:
        with self.engine.connect() as connection:
            # The checkpoint blocks writers while it waits for readers, such as a backup.
            connection.exec_driver_sql(f"PRAGMA busy_timeout={_CHECKPOINT_TIMEOUT_MS}")
            try:
                is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_TIMEOUT_MS}")
        if is_busy:
            raise UnavailableError("Another connection is still using the write-ahead log.")

    async def run_peer_relay(self) -> None:
        """Relay signals between processes until cancelled.

        A no-op on SQLite, which relies on polling.
        """
        if self.is_postgres:
            url = self.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
            await PeerRelay(url, self.signals).run()

    def close(self) -> None:
        self._read_executor.shutdown()
        self._write_executor.shutdown()
        self.engine.dispose()

    def _run_transaction[T](
        self,
        operation: Callable[[Transaction], T],
        is_writable: bool,
        loop: asyncio.AbstractEventLoop,
    ) -> T:
        """Run `operation`, then schedule its after-commit effects.

        It is retried after a write conflict, or a disconnect before COMMIT was sent.
        """
        attempts_left, is_exclusive = _MAX_ATTEMPTS, False
        while True:
            is_disconnected = False
            try:
                with self.engine.connect() as connection:
                    executor = self._executor_class(connection)
                    try:
                        try:
                            tx, outcome = self._run_attempt(
                                executor, operation, is_writable, is_exclusive
                            )
                        finally:
                            is_disconnected = connection.invalidated
                        if is_writable:
                            executor.commit()
                    finally:
                        executor.roll_back()
                break
            except ExclusiveLockRequiredError:
                is_exclusive = True
            except sa.exc.DBAPIError as error:
                attempts_left -= 1
                is_conflict = getattr(error.orig, "sqlstate", None) in _RETRYABLE_SQLSTATES
                if attempts_left and (is_conflict or is_disconnected):
                    continue
                if is_storage_error := _is_storage_error(error):
                    self.storage_failed_at = time.monotonic()
                if is_storage_error or isinstance(error, sa.exc.OperationalError):
                    raise UnavailableError(
                        "The store cannot be reached, or its disk is full. Try again shortly."
                    ) from error
                raise
        if is_writable and self.on_commit:
            self.on_commit()
        if tx.after_commit:
            # Scheduled from this thread, so that it runs even if the caller was cancelled.
            loop.call_soon_threadsafe(self._run_after_commit_effects, tx)
        if isinstance(outcome, CommitThenRaiseError):
            raise outcome.error
        return outcome

    def _run_attempt[T](
        self,
        executor: StatementExecutor,
        operation: Callable[[Transaction], T],
        is_writable: bool,
        is_exclusive: bool,
    ) -> tuple[Transaction, T | CommitThenRaiseError]:
        """Begin a transaction and run `operation` in it. The caller commits."""
        if self.on_begin:
            self.on_begin()
        executor.begin(is_writable, is_exclusive)
        tx = Transaction(executor, self, self.clock.now(), is_writable, is_exclusive)
        outcome: T | CommitThenRaiseError
        try:
            outcome = operation(tx)
        except CommitThenRaiseError as error:
            outcome = error
        if is_writable:
            for callback in tx.before_commit:
                callback()
            executor.prepare_commit()
        return tx, outcome

    def _run_after_commit_effects(self, tx: Transaction) -> None:
        for callback in tx.after_commit:
            callback()
