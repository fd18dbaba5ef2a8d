"""The job queue, a transactional outbox.

A job is inserted in the transaction that requires it, and deleted in the one that stores its
effects.
"""

import os
import secrets
import socket
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, ClassVar

import sqlalchemy as sa

from zagent.store.core.columns import (
    Json,
    UtcDateTime,
    define_column,
    define_nullable_column,
    define_primary_key,
    generate_id,
    metadata,
)
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction

MAX_IMMEDIATE_CRASH_RETRIES = 3
MAX_CRASH_JITTER_SECONDS = 16
MAX_CRASHES = 25


@dataclass(frozen=True)
class Job:
    """Base class of job types. The fields are stored as the JSON payload, except `room_id`."""

    kind: ClassVar[str]
    """The stored name of the type. Changing it, or a field's name, needs a migration."""

    @property
    def concurrency_group(self) -> str | None:
        """Jobs in the same group run one at a time, oldest first."""
        return None

    @property
    def deduplication_key(self) -> str | None:
        """At most one job with this key is pending."""
        return None


@dataclass(slots=True)
class JobRow:
    """A stored job with its scheduling state."""

    id: str
    kind: str
    room_id: str | None
    payload: dict[str, Any]
    concurrency_group: str | None
    deduplication_key: str | None
    due_at: datetime | None
    """None while the job runs, and after it is dead-lettered."""
    pending_key: str | None = None
    running_group: str | None = None
    worker: str | None = None
    claim: str | None = None
    failures: int = 0
    waits: int = 0
    error: str | None = None
    dead_lettered_at: datetime | None = None
    queue: str = ""
    failing_since: datetime | None = None
    """The time of the first transient failure."""

    def to_job[J: Job](self, job_type: type[J]) -> J:
        return job_type(**self.payload, **({"room_id": self.room_id} if self.room_id else {}))


@dataclass(frozen=True)
class StorageIdentity:
    """What every worker of one store must share. `zagent doctor` compares it with its own."""

    key_check: str | None = None
    """A ciphertext that only the worker's secret key decrypts."""
    media_store_id: str | None = None


jobs = RowMapper(
    sa.Table(
        "jobs",
        metadata,
        define_primary_key(),
        define_column("kind"),
        define_nullable_column("room_id", index=True),
        define_column("payload", Json),
        define_nullable_column("concurrency_group", index=True),
        define_nullable_column("deduplication_key"),
        define_nullable_column("due_at", UtcDateTime, index=True),
        define_nullable_column("pending_key", unique=True),
        define_nullable_column("running_group", unique=True),
        define_nullable_column("worker", index=True),
        define_nullable_column("claim"),
        define_column("failures", sa.Integer),
        define_column("waits", sa.Integer),
        define_nullable_column("error"),
        define_nullable_column("dead_lettered_at", UtcDateTime),
        define_column("queue"),
        define_nullable_column("failing_since", UtcDateTime),
    ),
    JobRow,
)
workers = sa.Table(
    "workers",
    metadata,
    define_primary_key(),
    define_column("seen_at", sa.Double),
    define_column("machine"),
    define_column("pid", sa.Integer),
    define_nullable_column("key_check"),
    define_nullable_column("media_store_id"),
)

_c = jobs.c
_IS_DUE = _c.due_at <= sa.bindparam("now")
_running_jobs = jobs.table.alias("running")
_IS_GROUP_IDLE = ~sa.exists().where(_running_jobs.c.running_group == _c.concurrency_group)
_ACTIVE_IN_GROUP = sa.select(_c.id).where(
    _c.concurrency_group == sa.bindparam("group"), _c.claim.is_not(None) | _IS_DUE
)
_DUE_JOBS = (
    jobs.select_by("queue").where(_IS_DUE, _IS_GROUP_IDLE).order_by(_c.due_at, _c.id).limit(100)
)
_NEXT_IN_GROUP = (
    jobs.select_by("concurrency_group").where(_IS_DUE, _IS_GROUP_IDLE).order_by(_c.id).limit(1)
)
_CLAIM = jobs.table.update().where(
    _c.id == sa.bindparam("job"), _c.due_at <= sa.bindparam("now"), _IS_GROUP_IDLE
)
_CLAIM_CONDITIONS = (_c.id == sa.bindparam("job"), _c.claim == sa.bindparam("token"))
_DELETE_CLAIMED = jobs.table.delete().where(*_CLAIM_CONDITIONS)
_CLAIMED = sa.select(_c.id).where(*_CLAIM_CONDITIONS)
_CANCEL = jobs.table.delete().where(_c.pending_key == sa.bindparam("key"))


class JobSupersededError(Exception):
    """The job was cancelled or claimed by another worker, so this attempt must store nothing."""


@cache
def _build_enqueue_statement(is_postgres: bool) -> Any:
    insert = build_upsert(is_postgres, jobs.table)
    new_values = {name: insert.excluded[name] for name in ("due_at", "payload")}
    return insert.on_conflict_do_update(index_elements=["pending_key"], set_=new_values)


def enqueue_job(tx: Transaction, job: Job, delay: timedelta | None = None) -> None:
    """Store `job` to run after `delay`.

    A pending job with the same deduplication key takes the new payload and due time (a debounce).
    """
    payload = dict(vars(job))
    group = job.concurrency_group
    worker = tx.context.worker
    room_id = payload.pop("room_id", None)
    row = JobRow(generate_id("job"), job.kind, room_id, payload, group, job.deduplication_key, None)
    row.queue = tx.context.queue
    if (
        worker
        and not delay
        and worker.has_capacity()
        and not (group and is_concurrency_group_busy(tx, group))
    ):
        # Inserted as claimed, so it starts at the commit with no poll and no second transaction.
        row.worker = worker.id
        row.claim = secrets.token_hex(8)
        row.running_group = group
        worker.start_after_commit(tx, jobs.insert(tx, row))
        return
    row.due_at = tx.now + (delay or timedelta())
    row.pending_key = row.deduplication_key
    values = {name: getattr(row, name) for name in row.__slots__}
    tx.execute(_build_enqueue_statement(tx.is_postgres), **values)
    if worker and not delay:
        tx.after_commit.append(worker.trigger_poll)


def is_concurrency_group_busy(tx: Transaction, concurrency_group: str) -> bool:
    """Return whether a job in `concurrency_group` is running or due."""
    return (
        tx.execute(_ACTIVE_IN_GROUP, group=concurrency_group, now=tx.now).get_scalar() is not None
    )


def has_pending_job(tx: Transaction, concurrency_group: str) -> bool:
    """Return whether a job in `concurrency_group` is waiting to run, now or later."""
    conditions = _c.concurrency_group == concurrency_group, _c.due_at.is_not(None)
    return bool(tx.execute(sa.select(sa.exists().where(*conditions))).get_scalar())


def cancel_pending_job(tx: Transaction, job: Job) -> None:
    """Delete the pending job that has the deduplication key of `job`. A running one continues."""
    tx.execute(_CANCEL, key=job.deduplication_key)


def list_due_jobs(tx: Transaction) -> list[JobRow]:
    return jobs.fetch_all(tx, _DUE_JOBS, now=tx.now, queue=tx.context.queue)


def list_queued_jobs(tx: Transaction) -> list[JobRow]:
    return jobs.fetch_all(tx, jobs.select_by("queue"), queue=tx.context.queue)


def find_next_due_time(tx: Transaction) -> datetime | None:
    due_at: datetime | None = tx.execute(
        sa.select(sa.func.min(_c.due_at)).where(_c.queue == tx.context.queue)
    ).get_scalar()
    return due_at


def claim_jobs(tx: Transaction, candidates: list[JobRow]) -> None:
    """Claim each candidate that is still due and whose concurrency group is idle.

    Claimed jobs start when the transaction commits.
    """
    worker = tx.context.worker
    for job in candidates:
        if worker is None or not worker.has_capacity():
            return
        claim_values = {
            "worker": worker.id,
            "claim": secrets.token_hex(8),
            "running_group": job.concurrency_group,
        }
        if tx.execute(
            _CLAIM, job=job.id, now=tx.now, due_at=None, pending_key=None, **claim_values
        ).row_count:
            worker.start_after_commit(tx, jobs.get_or_raise(tx, job.id))


def require_claim(tx: Transaction, job: JobRow) -> None:
    """Raise `JobSupersededError` if this worker no longer holds the job's claim."""
    if not tx.execute(_CLAIMED, job=job.id, token=job.claim).rows:
        raise JobSupersededError(job.id)


def delete_claimed_job(tx: Transaction, job: JobRow) -> None:
    """Delete the job, or raise `JobSupersededError` if this worker no longer holds its claim."""
    if not tx.execute(_DELETE_CLAIMED, job=job.id, token=job.claim).row_count:
        raise JobSupersededError(job.id)


def start_next_job_in_group(tx: Transaction, job: JobRow) -> None:
    if job.concurrency_group:
        claim_jobs(
            tx,
            jobs.fetch_all(tx, _NEXT_IN_GROUP, concurrency_group=job.concurrency_group, now=tx.now),
        )


def requeue_job(tx: Transaction, job: JobRow, delay: timedelta | None, /, **changes: Any) -> None:
    """Release the job's claim and retry after `delay`, or dead-letter it if `delay` is None."""
    new_values = {"worker": None, "claim": None, "running_group": None, **changes}
    if delay is None:
        new_values["dead_lettered_at"] = tx.now
    elif (
        job.deduplication_key
        and tx.execute(sa.select(_c.id).where(_c.pending_key == job.deduplication_key)).get_scalar()
    ):
        # The newer pending job does the same work.
        tx.execute(_DELETE_CLAIMED, job=job.id, token=job.claim)
        return
    else:
        new_values |= {"due_at": tx.now + delay, "pending_key": job.deduplication_key}
    tx.execute(
        jobs.table.update().where(*_CLAIM_CONDITIONS), job=job.id, token=job.claim, **new_values
    )


def list_claimed_jobs(tx: Transaction, worker_id: str) -> list[JobRow]:
    return jobs.fetch_all(tx, jobs.select_by("worker"), worker=worker_id)


def remove_worker(tx: Transaction, worker_id: str) -> None:
    """Requeue the jobs of a stopped worker and delete its row."""
    for job in list_claimed_jobs(tx, worker_id):
        requeue_job(tx, job, timedelta())
    tx.execute(workers.delete().where(workers.c.id == worker_id))


def _requeue_crashed_job(tx: Transaction, job: JobRow) -> bool:
    """Count a worker's death as a failure of its `job`, and return whether it is dead-lettered."""
    failures = job.failures + 1
    if failures <= MAX_IMMEDIATE_CRASH_RETRIES:
        requeue_job(tx, job, timedelta(), failures=failures)
        return False
    # Jitter separates the job that kills its process from the jobs that ran beside it.
    jitter = timedelta(seconds=secrets.randbelow(MAX_CRASH_JITTER_SECONDS))
    delay = jitter if failures < MAX_CRASHES else None
    error = "The worker process died while it ran this job."
    requeue_job(tx, job, delay, failures=failures, error=error)
    return delay is None


def _has_process_exited(pid: int) -> bool:
    try:
        if os.name == "posix":
            os.kill(pid, 0)  # Signal 0 only tests whether the process exists.
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def record_heartbeat(
    tx: Transaction,
    worker_id: str,
    wall_time: float,
    timeout_seconds: float,
    identity: StorageIdentity | None = None,
) -> list[JobRow]:
    """Record this worker's heartbeat, requeue dead workers' jobs, and return those dead-lettered.

    A worker is dead after `timeout_seconds` without a heartbeat, or immediately if its process on
    this machine has exited.
    """
    process_info = {"machine": socket.gethostname(), "pid": os.getpid()}
    insert = build_upsert(tx.is_postgres, workers).values(
        id=worker_id, seen_at=wall_time, **process_info, **vars(identity or StorageIdentity())
    )
    tx.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": wall_time}))
    for worker_row in tx.execute(workers.select()):
        has_timed_out = worker_row.seen_at < wall_time - timeout_seconds
        if has_timed_out or (
            worker_row.machine == process_info["machine"] and _has_process_exited(worker_row.pid)
        ):
            tx.execute(workers.delete().where(workers.c.id == worker_row.id))
    orphan_conditions = (
        _c.worker > "",
        _c.worker.not_in(sa.select(workers.c.id)),
        _c.queue == tx.context.queue,
    )
    orphaned_jobs = jobs.fetch_all(tx, jobs.select.where(*orphan_conditions))
    return [job for job in orphaned_jobs if _requeue_crashed_job(tx, job)]


def count_jobs_by_state(tx: Transaction) -> dict[str, int]:
    state_conditions = {
        "running": _c.claim.is_not(None),
        "due": _c.due_at <= tx.now,
        "retrying": _c.error.is_not(None) & _c.dead_lettered_at.is_(None),
        "parked": _c.dead_lettered_at.is_not(None),
    }
    counts = tx.execute(
        sa.select(*(sa.func.count().filter(condition) for condition in state_conditions.values()))
    ).get_one()
    return dict(zip(state_conditions, counts, strict=True))


def retry_job(tx: Transaction, job_id: str) -> bool:
    """Make an unclaimed job due now, reset its failure count, and return whether it matched."""
    statement = jobs.table.update().where(_c.id == job_id, _c.claim.is_(None))
    if tx.context.worker:
        tx.after_commit.append(tx.context.worker.trigger_poll)
    reset_values = {"dead_lettered_at": None, "failing_since": None, "failures": 0}
    return bool(tx.execute(statement, due_at=tx.now, **reset_values).row_count)
