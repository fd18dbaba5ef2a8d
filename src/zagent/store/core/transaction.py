"""A database transaction: statement execution, and hooks before and after the commit."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, Protocol

import sqlalchemy as sa

from zagent.domain.core.errors import ProblemError, UnavailableError
from zagent.settings import Settings
from zagent.store.core.access_lock import ExclusiveLockRequiredError
from zagent.store.core.executors import StatementExecutor
from zagent.store.core.prepared import Result
from zagent.store.core.signals import SignalBus

_MAX_SEPARATE_EXECUTIONS = 4


class JobStarter(Protocol):
    """The worker in this process, which starts a new job without waiting for a poll."""

    @property
    def id(self) -> str: ...
    def has_capacity(self) -> bool: ...
    def start_after_commit(self, tx: Transaction, job: Any) -> None: ...
    def trigger_poll(self) -> None: ...


class ProcessContext(Protocol):
    """The state that all transactions of one process share."""

    settings: Settings
    signals: SignalBus
    worker: JobStarter | None
    queue: str
    handle_event: Callable[[Transaction, Any], None]


class CommitThenRaiseError(Exception):
    """Ends a transaction with a commit, after which `error` is raised to its caller.

    Use it for a rejected request that must still be recorded, such as a wrong verification code.
    """

    def __init__(self, error: ProblemError) -> None:
        self.error = error


class WorkInProgressError(UnavailableError):
    """Batched work is incomplete. The transaction is retried until that work ends or a timeout."""


class _QueryQueuedError(Exception):
    """Stops a loader of `Transaction.prefetch` at its first query."""


class Transaction:
    def __init__(
        self,
        executor: StatementExecutor,
        context: ProcessContext,
        now: datetime,
        is_writable: bool,
        is_exclusive: bool = False,
    ) -> None:
        self._executor = executor
        self.is_postgres = executor.dialect.name == "postgresql"
        self._is_prefetching = False
        self._prefetched_results: list[tuple[sa.Executable, dict[str, Any], Result]] = []
        self.context = context
        self.now = now
        self.is_writable = is_writable
        self._is_exclusive = is_exclusive
        self.cache: dict[Hashable, Any] = {}
        """Values that stay valid until the transaction ends, such as rows that were loaded."""
        self.before_commit: list[Callable[[], None]] = []
        self.after_commit: list[Callable[[], None]] = []
        """Run on the event loop. A crash can skip them, so required work must be a job."""

    @property
    def settings(self) -> Settings:
        return self.context.settings

    @property
    def connection(self) -> sa.Connection:
        """The SQLAlchemy connection, with every queued statement executed."""
        self._executor.flush()
        return self._executor.connection

    def require_exclusive_lock(self) -> None:
        """Restart this transaction, if necessary, so that no other write overlaps any part of it.

        Call it after the checks, so that a rejected request delays no other writer.
        """
        if self.is_postgres and not self._is_exclusive:
            raise ExclusiveLockRequiredError

    def execute(self, statement: sa.Executable, /, **params: Any) -> Result:
        """Execute `statement`, which is prepared if the same object is executed again.

        On PostgreSQL it may be queued until a result is read, and raise its error only then.
        """
        self._check_writable(statement)
        if self._is_prefetching:
            if prepared_statement := self._executor.find_prepared(statement, params):
                result = self._executor.execute_prepared(prepared_statement, params)
                self._prefetched_results.append((statement, params, result))
            raise _QueryQueuedError
        for index, (queued_statement, queued_params, result) in enumerate(self._prefetched_results):
            if queued_statement is statement and queued_params == params:
                del self._prefetched_results[index]
                return result
        return self._executor.execute(statement, params)

    @contextmanager
    def prefetch(self, *loaders: Callable[[], object]) -> Iterator[None]:
        """Queue the first query of each loader, so that the block's calls share one round trip.

        The loaders must only read. Each result is used once, and the block must not change its rows
        before that.
        """
        if self.is_postgres:
            self._is_prefetching = True
            try:
                for load in loaders:
                    with suppress(_QueryQueuedError):
                        load()
            finally:
                self._is_prefetching = False
        try:
            yield
        finally:
            self._prefetched_results.clear()

    def execute_many(self, statement: sa.Executable, param_sets: list[dict[str, Any]]) -> None:
        if len(param_sets) > _MAX_SEPARATE_EXECUTIONS:
            self._check_writable(statement)
            self.connection.execute(statement, param_sets)
        else:
            for params in param_sets:
                self.execute(statement, **params)

    def _check_writable(self, statement: sa.Executable) -> None:
        if statement.is_dml and not self.is_writable:
            raise RuntimeError("A read-only transaction tried to write.")
