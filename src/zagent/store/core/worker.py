"""Runs jobs in this process and recovers the jobs of dead processes."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Concatenate

from sqlalchemy.exc import DBAPIError

from zagent.domain.core.errors import PermanentError, ProblemError, TransientError, UnavailableError
from zagent.domain.core.values import sanitize_text
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.database import Database, write_precondition
from zagent.store.core.jobs import JobRow, JobSupersededError, StorageIdentity
from zagent.store.core.rows import RowNotFoundError
from zagent.store.core.transaction import Transaction

POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 3.0
HEARTBEAT_TIMEOUT_SECONDS = 12.0
YIELD_TIMEOUT_SECONDS = 0.1
MAX_FAILURES = 5
MAX_RUNNING_JOBS = 2000
MAX_RETRY_DELAY_SECONDS = 30
RETRY_WINDOW = timedelta(days=5)  # RFC 5321's minimum for email, and longer than a weekend.
MIN_TRANSIENT_RETRIES = 10  # The window can also pass while no worker runs.

log = logging.getLogger(__name__)


def _calculate_transient_delay(
    job: JobRow, error: UnavailableError, now: datetime
) -> timedelta | None:
    """Return the backoff delay, or None if `job` has failed for longer than `RETRY_WINDOW`."""
    if job.waits >= MIN_TRANSIENT_RETRIES and now - (job.failing_since or now) >= RETRY_WINDOW:
        return None
    max_seconds = error.max_retry_seconds if isinstance(error, TransientError) else None
    return timedelta(seconds=min(2 ** min(job.waits, 10), max_seconds or MAX_RETRY_DELAY_SECONDS))


class Worker:
    """Runs job handlers.

    A job is dead-lettered at once by `PermanentError`, after `RETRY_WINDOW` by `UnavailableError`,
    after `MAX_FAILURES` attempts by any other error, and after `MAX_CRASHES` by the death of its
    process. Its concurrency group always continues.
    """

    def __init__(
        self,
        db: Database,
        handler: Callable[[JobRow], Awaitable[None]],
        input_loaders: Mapping[str, Callable[[Transaction, JobRow], object]] | None = None,
        on_dead_letter: Callable[[Transaction, JobRow], None] | None = None,
    ) -> None:
        """`input_loaders` maps a job kind to the function that `load_job_input` calls."""
        self._input_loaders = input_loaders or {}
        self._on_dead_letter = on_dead_letter
        self._identity: StorageIdentity | None = None
        self._prefetched_inputs: dict[str | None, object] = {}
        self.id = generate_id("worker")
        self.outcome_counts: Counter[tuple[str, str]] = Counter()
        self._db = db
        self._handler = handler
        self._running_jobs: dict[asyncio.Task[None], JobRow] = {}
        self._background_tasks: list[asyncio.Task[None]] = []
        self._poll_requested = asyncio.Event()
        self._finished_claims: set[str | None] = set()

    async def start(self, *, polling: bool = True, identity: StorageIdentity | None = None) -> None:
        """Register the worker and start its background tasks.

        Without `polling`, only new jobs and `drain` start work, which keeps replays deterministic.
        """
        self._identity = identity
        await self._record_heartbeat()
        self._db.worker = self
        if polling:
            coroutines = (
                self._run_heartbeat_loop(),
                self._run_poll_loop(),
                self._db.run_peer_relay(),
            )
            self._background_tasks = list(map(asyncio.create_task, coroutines))

    async def close(self, grace_seconds: float = 10) -> None:
        """Wait up to `grace_seconds` for running jobs, then cancel and requeue the rest."""
        self._db.worker = None
        if self._running_jobs and grace_seconds:
            await asyncio.wait(self._running_jobs, timeout=grace_seconds)
        await self.abort()
        with suppress(UnavailableError):
            await self._db.write(jobs.remove_worker, self.id)

    async def abort(self) -> None:
        """Cancel all tasks without updating the database, as if the process had been killed."""
        self._db.worker = None
        tasks = [*self._background_tasks, *self._running_jobs]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def has_capacity(self) -> bool:
        return len(self._running_jobs) < MAX_RUNNING_JOBS

    def trigger_poll(self) -> None:
        self._poll_requested.set()

    def start_after_commit(self, tx: Transaction, job: JobRow) -> None:
        prefetched_inputs: dict[str | None, object] = {}

        def prefetch_input() -> None:
            # A loader error must not roll back this transaction; the handler reloads the input and
            # raises it.
            try:
                prefetched_inputs[job.claim] = self._input_loaders[job.kind](tx, job)
            except DBAPIError:
                raise  # The transaction is aborted and must not appear to commit.
            except Exception:
                return

        def start_task() -> None:
            if self._db.worker is self:
                self._prefetched_inputs |= prefetched_inputs
                task = asyncio.create_task(self._run_job(job))
                self._running_jobs[task] = job
                task.add_done_callback(self._running_jobs.pop)

        if job.kind in self._input_loaders:
            tx.before_commit.append(prefetch_input)
        tx.after_commit.append(start_task)

    async def load_job_input(self, job: JobRow) -> Any:
        """Return the job's input, loading it now unless it was prefetched.

        The transaction that starts a job prefetches its input, because it has most of the rows
        loaded already.
        """
        if job.claim in self._prefetched_inputs:
            return self._prefetched_inputs.pop(job.claim)
        return await self._db.read(self._input_loaders[job.kind], job)

    async def finish[**P, T](
        self,
        job: JobRow,
        operation: Callable[Concatenate[Transaction, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run `operation` in the transaction that deletes `job`, so it applies exactly once."""

        def complete_job(tx: Transaction) -> T:
            jobs.delete_claimed_job(tx, job)
            result = operation(tx, *args, **kwargs)
            jobs.start_next_job_in_group(tx, job)
            return result

        with write_precondition.set(None):  # `delete_claimed_job` checks the claim.
            result = await self._db.write(complete_job)
        self._finished_claims.add(job.claim)
        return result

    async def drain(self) -> None:
        """Run jobs until none is running or due."""
        while True:
            while self._running_jobs:
                await asyncio.wait(self._running_jobs)
            if not await self._start_due_jobs() and not self._running_jobs:
                return

    def is_running_job(self, room_id: str, kind: str) -> bool:
        return bool(self._list_job_tasks(room_id, kind))

    async def wait_until_group_idle(self, concurrency_group: str) -> None:
        """Wait until no process has a running or due job in `concurrency_group`."""
        while True:
            while tasks := [
                task
                for task, job in self._running_jobs.items()
                if job.concurrency_group == concurrency_group
            ]:
                await asyncio.wait(tasks)
            if self._db.worker is not self or not await self._db.read(
                jobs.is_concurrency_group_busy, concurrency_group
            ):
                return
            if not await self._start_due_jobs():
                await asyncio.sleep(POLL_SECONDS / 5)

    async def yield_to_job(self, room_id: str, kind: str) -> None:
        """Wait up to `YIELD_TIMEOUT_SECONDS` for the room's running jobs of `kind`.

        This avoids competing with them for CPU.
        """
        if tasks := self._list_job_tasks(room_id, kind):
            await asyncio.wait(tasks, timeout=YIELD_TIMEOUT_SECONDS)

    def _list_job_tasks(self, room_id: str, kind: str) -> list[asyncio.Task[None]]:
        running_jobs = self._running_jobs.items()
        return [task for task, job in running_jobs if job.room_id == room_id and job.kind == kind]

    async def _start_due_jobs(self) -> bool:
        due_jobs = (
            await self._db.read(jobs.list_due_jobs)
            if self._db.worker is self and self.has_capacity()
            else []
        )
        if due_jobs:
            await self._db.write(jobs.claim_jobs, due_jobs)
        return bool(due_jobs)

    async def _run_job(self, job: JobRow) -> None:
        def require_claim(tx: Transaction) -> None:
            # Deleting an account cancels its running jobs, which must not rewrite erased data.
            if job.claim not in self._finished_claims:
                jobs.require_claim(tx, job)

        try:
            # The job's room or account was deleted, so it is obsolete.
            with suppress(RowNotFoundError), write_precondition.set(require_claim):
                await self._handler(job)
            if job.claim not in self._finished_claims:
                await self.finish(job, lambda tx: None)
            self.outcome_counts[job.kind, "done"] += 1
        except JobSupersededError:
            log.warning("job taken over", extra={"job": job.id, "kind": job.kind})
        except Exception as error:
            self.outcome_counts[
                job.kind, "waiting" if isinstance(error, UnavailableError) else "failed"
            ] += 1
            # If the database is also down, the heartbeat loop requeues the job later.
            with suppress(UnavailableError):
                await self._db.write(self._requeue_failed_job, job, error)
        finally:
            self._finished_claims.discard(job.claim)
            self._prefetched_inputs.pop(job.claim, None)

    def _requeue_failed_job(self, tx: Transaction, job: JobRow, error: Exception) -> None:
        # Only our own error messages are safe to show; others may quote a user's message.
        cause = error.detail if isinstance(error, ProblemError) else type(error).__name__
        cause = sanitize_text(cause)
        log_fields = {"job": job.id, "kind": job.kind, "cause": cause}
        if isinstance(error, UnavailableError):
            delay = _calculate_transient_delay(job, error, tx.now)
            changes = {"waits": job.waits + 1, "failing_since": job.failing_since or tx.now}
            log.warning("job is waiting" if delay else "job timed out", extra=log_fields)
        else:
            log.error("job failed", extra=log_fields, exc_info=error)
            failures = job.failures + 1
            is_final = isinstance(error, PermanentError) or failures >= MAX_FAILURES
            delay = None if is_final else timedelta(seconds=2**failures)
            changes = {"failures": failures}
        jobs.requeue_job(tx, job, delay, error=cause, **changes)
        if delay is None and self._on_dead_letter:
            self._on_dead_letter(tx, job)
        jobs.start_next_job_in_group(tx, job)

    async def _run_poll_loop(self) -> None:
        while True:
            self._poll_requested.clear()
            try:
                if await self._start_due_jobs():
                    continue
            except UnavailableError:
                pass
            except Exception:
                log.exception("polling for jobs failed")
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._poll_requested.wait()

    async def _record_heartbeat(self) -> None:
        def record_heartbeat(tx: Transaction) -> None:
            for job in jobs.record_heartbeat(
                tx, self.id, time.time(), HEARTBEAT_TIMEOUT_SECONDS, self._identity
            ):
                log.error("job crashed its worker", extra={"job": job.id, "kind": job.kind})
                if self._on_dead_letter:
                    self._on_dead_letter(tx, job)

        await self._db.write(record_heartbeat)

    async def _run_heartbeat_loop(self) -> None:
        """Record heartbeats, and requeue jobs that this worker has claimed but is not running."""
        previous_idle_claims: set[str | None] = set()
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            try:
                await self._record_heartbeat()
                claimed_jobs = await self._db.read(jobs.list_claimed_jobs, self.id)
                running_claims = {job.claim for job in self._running_jobs.values()}
                idle_jobs = [job for job in claimed_jobs if job.claim not in running_claims]
                # Requeue only on the second consecutive check: a job is briefly claimed before it
                # starts.
                for job in idle_jobs:
                    if job.claim in previous_idle_claims:
                        await self._db.write(jobs.requeue_job, job, timedelta())
                previous_idle_claims = {job.claim for job in idle_jobs}
            except UnavailableError:
                log.warning("the store cannot be reached")
            except Exception:
                log.exception("the heartbeat failed")
