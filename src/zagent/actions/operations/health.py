"""The readiness check, and deployment-wide job counts and model spend."""

import asyncio
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from zagent.actions.core.authorization import Actor, require_role
from zagent.actions.core.container import Services
from zagent.actions.core.spending import get_total_usd_spent_today
from zagent.domain.core.errors import UnavailableError
from zagent.settings import Settings
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction

MIN_FREE_DISK_BYTES = 50_000_000  # Twice the largest upload.
STORAGE_ERROR_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class SystemLoad:
    jobs: dict[str, int]
    spend_usd_today: float


def get_system_load(tx: Transaction, actor: Actor) -> SystemLoad:
    require_role(actor, "operator")
    return SystemLoad(jobs.count_jobs_by_state(tx), get_total_usd_spent_today(tx))


def _list_local_paths(settings: Settings) -> list[Path]:
    paths = [] if settings.media_url else [settings.data_dir / "media"]
    if not settings.database_url:
        paths.append(settings.data_dir)
    elif settings.database_url.startswith("sqlite"):
        paths.append(Path(sa.make_url(settings.database_url).database or "."))
    return paths


def require_free_disk_space(settings: Settings) -> None:
    """Raise `UnavailableError` if a disk that holds the SQLite store or the media is full."""
    for path in map(Path.absolute, _list_local_paths(settings)):
        existing_path = next(filter(Path.exists, (path, *path.parents)))
        if shutil.disk_usage(existing_path).free < MIN_FREE_DISK_BYTES:
            raise UnavailableError(
                f"The disk is full: less than {MIN_FREE_DISK_BYTES // 10**6} MB is free."
            )


async def require_healthy_storage(services: Services) -> None:
    """Raise `UnavailableError` unless the store can be read and written.

    It makes no write of its own, which would queue behind others. The worker's heartbeat does.
    """
    await services.db.read(jobs.find_next_due_time)
    if time.monotonic() - services.db.storage_failed_at < STORAGE_ERROR_TIMEOUT_SECONDS:
        raise UnavailableError("The store cannot be written: its disk is full or read-only.")
    await asyncio.to_thread(require_free_disk_space, services.settings)
