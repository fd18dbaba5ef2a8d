import asyncio
import inspect
from dataclasses import dataclass
from datetime import timedelta

import pytest

from tests.support.harness import START_TIME, list_failed_jobs
from zagent.actions.core import jobs as job_definitions
from zagent.actions.handlers.events import handle_event
from zagent.actions.handlers.jobs import JOB_HANDLERS
from zagent.clock import FakeClock
from zagent.domain.core.errors import (
    ConflictError,
    PermanentError,
    TransientError,
    UnavailableError,
)
from zagent.settings import Settings
from zagent.store.core import counters, jobs
from zagent.store.core.database import Database
from zagent.store.core.schema import migrate_database
from zagent.store.core.worker import HEARTBEAT_TIMEOUT_SECONDS, MAX_FAILURES, RETRY_WINDOW, Worker

pytestmark = pytest.mark.anyio


@dataclass(frozen=True)
class SampleJob(jobs.Job):
    kind: str
    group: str | None = None
    key: str | None = None
    n: int = 0

    @property
    def concurrency_group(self):
        return self.group

    @property
    def deduplication_key(self):
        return self.key


@pytest.fixture
def db(tmp_path, database_url):
    database = Database(
        Settings(data_dir=tmp_path, database_url=database_url), FakeClock(START_TIME), handle_event
    )
    migrate_database(database.engine)
    yield database
    database.close()


@pytest.fixture
async def worker_factory(db):
    workers = []

    async def start_worker(handle):
        workers.append(Worker(db, handle))
        await workers[-1].start(polling=False)
        return workers[-1]

    yield start_worker
    for worker in workers:
        await worker.abort()


async def test_a_job_is_enqueued_only_if_its_transaction_commits(db, worker_factory):
    executed_jobs = []

    async def handle_job(job):
        executed_jobs.append(job.kind)

    def enqueue_then_fail(tx):
        jobs.enqueue_job(tx, SampleJob("lost"))
        raise ConflictError("No.")

    worker = await worker_factory(handle_job)
    with pytest.raises(ConflictError):
        await db.write(enqueue_then_fail)
    await db.write(jobs.enqueue_job, SampleJob("kept"))
    await worker.drain()

    assert executed_jobs == ["kept"]


async def test_jobs_in_a_concurrency_group_run_one_at_a_time_in_order(db, worker_factory):
    events = []

    async def handle_job(job):
        events.append(job.kind)
        await asyncio.sleep(0.005)
        events.append(job.kind)

    worker = await worker_factory(handle_job)
    for kind in "abcd":
        await db.write(jobs.enqueue_job, SampleJob(kind, group="room"))
    await worker.drain()

    assert "".join(events) == "aabbccdd"


async def test_a_pending_job_with_the_same_deduplication_key_is_rescheduled_not_duplicated(
    db, worker_factory
):
    executed_jobs = []

    async def handle_job(job):
        executed_jobs.append(job.payload["n"])

    worker = await worker_factory(handle_job)
    for index in range(3):
        await db.write(
            jobs.enqueue_job, SampleJob("quiet", key="k", n=index), delay=timedelta(seconds=60)
        )
        db.clock.advance(timedelta(seconds=40))
        await worker.drain()
    db.clock.advance(timedelta(seconds=20))
    await worker.drain()

    assert executed_jobs == [2]


async def test_a_job_that_always_fails_is_dead_lettered_and_blocks_nothing(db, worker_factory):
    executed_jobs = []

    async def handle_job(job):
        executed_jobs.append(job.kind)
        if job.kind != "sound":
            raise {"broken": KeyError("a secret"), "waiting": UnavailableError("Down.")}[job.kind]

    worker = await worker_factory(handle_job)
    for kind in ("broken", "waiting", "sound"):
        await db.write(jobs.enqueue_job, SampleJob(kind, group="room"))
    for _ in range(8):
        await worker.drain()
        db.clock.advance(timedelta(minutes=1))

    assert [executed_jobs.count(kind) for kind in ("broken", "waiting", "sound")] == [
        MAX_FAILURES,
        8,
        1,
    ]
    failures = [(job.error, bool(job.dead_lettered_at)) for job in await db.read(list_failed_jobs)]
    assert failures == [("KeyError", True), ("Down.", False)]


async def test_a_job_reclaimed_from_a_stalled_worker_takes_effect_once(db, worker_factory):
    resume_event = asyncio.Event()

    async def finish_after_resume(job):
        await resume_event.wait()
        await first_worker.finish(job, counters.increment_counter, "effects")

    async def finish_immediately(job):
        await second_worker.finish(job, counters.increment_counter, "effects")

    first_worker = await worker_factory(finish_after_resume)
    await db.write(jobs.enqueue_job, SampleJob("pay"))
    second_worker = await worker_factory(finish_immediately)
    await db.write(jobs.record_heartbeat, second_worker.id, 4e9, HEARTBEAT_TIMEOUT_SECONDS)
    await second_worker.drain()
    resume_event.set()
    await first_worker.drain()

    assert await db.read(counters.get_counter_totals, ["effects"], 0) == {"effects": 1}


async def test_a_job_that_kills_every_worker_is_dead_lettered_and_reported(db):
    attempts, reported_kinds = [], []

    async def block_forever(job):
        attempts.append(job.kind)
        await asyncio.Event().wait()

    await db.write(jobs.enqueue_job, SampleJob("fatal"))
    for _ in range(jobs.MAX_CRASHES + 2):
        worker = Worker(db, block_forever, {}, lambda _, job: reported_kinds.append(job.kind))
        await worker.start(polling=False)
        db.clock.advance(timedelta(hours=1))
        await db.write(jobs.claim_jobs, await db.read(jobs.list_due_jobs))
        await asyncio.sleep(0.01)
        await worker.abort()
        await db.write(lambda tx: tx.execute(jobs.workers.update().values(seen_at=0)))

    [job] = await db.read(list_failed_jobs)
    assert (len(attempts), reported_kinds) == (jobs.MAX_CRASHES, ["fatal"])
    assert job.dead_lettered_at and "process died" in job.error


def test_every_job_type_has_a_handler_and_its_own_kind():
    job_types = [
        job_type for job_type in vars(job_definitions).values() if hasattr(job_type, "kind")
    ]

    assert set(job_types) == set(JOB_HANDLERS)
    assert len({job_type.kind for job_type in job_types}) == len(job_types)
    assert all(
        inspect.iscoroutinefunction(load_handler()) for load_handler in JOB_HANDLERS.values()
    )


async def test_a_permanent_error_stops_a_job_at_once_and_a_transient_one_after_the_window(
    db, worker_factory
):
    executed_jobs = []

    async def handle_job(job):
        executed_jobs.append(job.kind)
        raise PermanentError("No\0.") if job.kind == "refused" else TransientError("Down.")

    async def list_stopped_kinds():
        await worker.drain()
        return [job.kind for job in await db.read(list_failed_jobs) if job.dead_lettered_at]

    worker = await worker_factory(handle_job)
    for kind in ("refused", "waiting"):
        await db.write(jobs.enqueue_job, SampleJob(kind, group="room"))
    for _ in range(20):
        assert await list_stopped_kinds() == ["refused"]
        db.clock.advance(RETRY_WINDOW / 20)
    assert await list_stopped_kinds() == ["refused", "waiting"]
    assert executed_jobs.count("refused") == 1

    await db.write(jobs.retry_job, (await db.read(list_failed_jobs))[1].id)
    assert await list_stopped_kinds() == ["refused"]


async def test_after_commit_effects_precede_the_return_of_a_write_that_ends_at_once(
    db, monkeypatch
):
    effects, submit = [], db._write_executor.submit

    def submit_and_wait(*args):
        future = submit(*args)
        future.result()
        return future

    monkeypatch.setattr(db._write_executor, "submit", submit_and_wait)
    await db.write(lambda tx: tx.after_commit.append(lambda: effects.append("ran")))

    assert effects == ["ran"]
