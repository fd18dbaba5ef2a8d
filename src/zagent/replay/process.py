"""The simulated process of a replay: database, fake clock, crash injection and restart."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Concatenate

from zagent import app
from zagent.actions.assets.uploads import ingest_upload
from zagent.agents.models import StubModelFactory
from zagent.clock import FakeClock
from zagent.domain.assets.assets import Upload
from zagent.settings import Settings
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.signals import SignalBus
from zagent.store.core.transaction import Transaction

_EXTERNAL_SERVICE_SETTINGS = (
    "database_url",
    "media_url",
    "smtp_url",
    "twilio_account_sid",
    "stripe_secret_key",
)


class SimulatedCrashError(asyncio.CancelledError):
    """Simulates a kill. As a `CancelledError`, it bypasses every `except Exception` handler."""


class ReplayProcess:
    def __init__(self, settings: Settings, stub_model: StubModelFactory | None = None) -> None:
        self.clock = FakeClock(datetime.now(UTC))
        self.services = app.build_services(settings, self.clock, stub_model)
        app.warm_up_caches()
        self.db = self.services.db
        self.db.queue = generate_id("replay")
        self.db.on_commit = self._count_commit
        self.commit_count = 0
        self.crash_count = 0
        self._crash_commit_numbers: set[int] = set()
        self._is_crashed = False
        self._stub_model = stub_model
        self._loop = asyncio.get_running_loop()

    def schedule_crash(self, commit_offset: int) -> None:
        """Crash right after `commit_offset` more commits, before subscribers are notified."""
        self.db.on_begin = self._raise_if_crashed
        self._crash_commit_numbers.add(self.commit_count + commit_offset)

    def cancel_scheduled_crashes(self) -> None:
        self._crash_commit_numbers.clear()

    async def write[T](self, operation: Callable[[Transaction], T]) -> T:
        """Run `operation` in a write transaction, retrying after a crash as a client would."""
        return await self._retry_after_crash(lambda: self.db.write(operation))

    async def upload_file(self, filename: str, content: bytes) -> Upload:
        """Ingest a file, retrying after a crash as a client would."""
        return await self._retry_after_crash(
            lambda: ingest_upload(self.services, filename, content, "")
        )

    async def _retry_after_crash[T](self, request: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await request()
            except SimulatedCrashError:
                await self._restart()

    async def read[**P, T](
        self,
        operation: Callable[Concatenate[Transaction, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run `operation` in a read transaction, recovering from any crash first."""
        while True:
            try:
                return await self.db.read(operation, *args, **kwargs)
            except SimulatedCrashError:
                await self.drain_jobs()

    async def drain_jobs(self) -> None:
        """Run jobs until none is running or due, restarting after each crash."""
        while True:
            try:
                await self.services.worker.drain()
                if not self._is_crashed:
                    return
            except SimulatedCrashError:
                pass
            await self._restart()

    async def advance_clock_to(self, end_time: datetime) -> None:
        """Advance the clock to `end_time`, running each job at its due time."""
        while (
            due_at := await self.read(jobs.find_next_due_time)
        ) and self.clock.now() < due_at <= end_time:
            self.clock.set(due_at)
            await self.drain_jobs()
        self.clock.set(max(end_time, self.clock.now()))

    def set_jobs_paused(self, is_paused: bool) -> None:
        """While paused, jobs are enqueued but not started, as if every worker were busy."""
        self.db.worker = None if is_paused else self.services.worker

    def _count_commit(self) -> None:
        self.commit_count += 1
        if self.commit_count in self._crash_commit_numbers:
            self._is_crashed = True
            self._loop.call_soon_threadsafe(self.db.signals.close)
            raise SimulatedCrashError

    def _raise_if_crashed(self) -> None:
        if self._is_crashed:
            raise SimulatedCrashError

    async def _restart(self) -> None:
        """Rebuild the services around the same database.

        The crashed worker's jobs are requeued, as they would be after a missed heartbeat.
        """
        crashed_services, is_paused = self.services, self.db.worker is None
        await crashed_services.worker.abort()
        await crashed_services.models.close()
        await self._wait_for_open_transactions()
        self.db.signals, self._is_crashed = SignalBus(), False
        self.services = app.assemble_services(self.db, self._stub_model)
        self.db.on_commit = None
        await self.db.write(jobs.remove_worker, crashed_services.worker.id)
        await self.services.worker.start(polling=False)
        self.db.on_commit = self._count_commit
        self.set_jobs_paused(is_paused)
        self.crash_count += 1

    async def _wait_for_open_transactions(self) -> None:
        """Wait for all connections to return; a cancelled job's thread may still hold one."""
        while self.db.engine.pool.checkedout():  # type: ignore[attr-defined]  # noqa: ASYNC110
            await asyncio.sleep(0.001)


@asynccontextmanager
async def start_process(
    settings: Settings, stub_model: StubModelFactory | None = None
) -> AsyncIterator[ReplayProcess]:
    # Scripted turns arrive faster than the rate limit allows.
    process = ReplayProcess(settings.model_copy(update={"turns_per_minute": 10**9}), stub_model)
    await process.services.worker.start(polling=False)
    try:
        yield process
    finally:
        process.cancel_scheduled_crashes()
        await process.services.worker.close(grace_seconds=0)
        await process.services.models.close()
        process.db.close()


@contextmanager
def create_temporary_settings(settings: Settings) -> Iterator[Settings]:
    """Yield `settings` with an empty temporary database, and no email, SMS or payments."""
    with TemporaryDirectory(prefix="zreplay-") as data_directory:
        overrides = {
            **dict.fromkeys(_EXTERNAL_SERVICE_SETTINGS),
            "data_dir": Path(data_directory),
            "mock_enabled": True,
        }
        yield settings.model_copy(update=overrides)
