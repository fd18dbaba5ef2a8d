"""The daily job that deletes data with no further use. It never touches a deal or its record."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import batched

from zagent.actions.core.container import Services
from zagent.actions.core.jobs import PruneData, TruncateWal
from zagent.actions.privacy.room_deletion import delete_rooms
from zagent.domain.channels.handovers import UNCONFIRMED_EMAIL_LIFETIME
from zagent.store import rooms
from zagent.store.accounts import credentials
from zagent.store.channels.deliveries import SENT_EMAIL_RETENTION, sent_emails
from zagent.store.channels.handovers import prune_unconfirmed_emails
from zagent.store.channels.rejections import REJECTION_RETENTION, mail_rejections
from zagent.store.core import jobs
from zagent.store.core.counters import counters
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.oauth import oauth_clients, oauth_connections
from zagent.store.operations import pruning

PRUNING_INTERVAL = timedelta(days=1)
EXPIRED_CREDENTIAL_RETENTION = timedelta(days=30)
"""An expired signing link can still request a new one."""
GUEST_ROOM_RETENTION = timedelta(days=90)
COUNTER_RETENTION = timedelta(days=35)
"""Longer than the longest quota period, which is a month."""
ROW_BATCH_SIZE = 200
ROOM_BATCH_SIZE = 10


def start_pruning_schedule(tx: Transaction) -> None:
    if not jobs.has_pending_job(tx, PruneData().concurrency_group):
        jobs.enqueue_job(tx, PruneData(), PRUNING_INTERVAL)


def _delete_expired_rows(tx: Transaction) -> int:
    prune_unconfirmed_emails(tx, tx.now - UNCONFIRMED_EMAIL_LIFETIME)
    retention_periods = (
        (credentials.c.expires_at, EXPIRED_CREDENTIAL_RETENTION),
        (oauth_connections.c.expires_at, timedelta()),
        (oauth_clients.c.expires_at, timedelta()),
        (counters.c.updated_at, COUNTER_RETENTION),
        (sent_emails.c.created_at, SENT_EMAIL_RETENTION),
        (mail_rejections.c.created_at, REJECTION_RETENTION),
    )
    return sum(
        pruning.delete_rows_before(tx, column, tx.now - period, ROW_BATCH_SIZE)
        for column, period in retention_periods
    )


def _delete_abandoned_rooms(tx: Transaction, room_ids: Iterable[str]) -> None:
    for room_id in room_ids:
        room = rooms.rooms.get(tx, room_id, lock=True)
        if room and pruning.is_room_abandoned(tx, room_id, tx.now - GUEST_ROOM_RETENTION):
            delete_rooms(tx, [room_id])


def _delete_unused_guests(tx: Transaction) -> int:
    return pruning.delete_unused_guests(tx, tx.now - GUEST_ROOM_RETENTION, ROW_BATCH_SIZE)


async def _repeat_until_empty(services: Services, delete: Callable[[Transaction], int]) -> None:
    while await services.db.write(delete):
        pass


async def _prune_prompts(services: Services, start_time: datetime) -> datetime:
    """Delete expired prompts from `start_time` on, and return where the next job starts."""
    if not (day_count := services.settings.prompt_retention_days):
        return start_time
    cutoff = services.clock.now() - timedelta(days=day_count)
    notice = f"The prompt was deleted after {day_count} days."
    cursor = start_time, ""
    while batch := await services.db.write(
        pruning.replace_run_inputs, cursor, cutoff, notice, ROW_BATCH_SIZE
    ):
        cursor = batch[-1]
    return max(start_time, cutoff)


async def prune_data(services: Services, job: PruneData, job_row: JobRow) -> None:
    """Prune in short transactions, each of which is safe to repeat after a crash."""
    await _repeat_until_empty(services, _delete_expired_rows)
    room_cutoff = services.clock.now() - GUEST_ROOM_RETENTION
    room_ids = await services.db.read(pruning.list_abandoned_room_ids, room_cutoff)
    for batch in batched(room_ids, ROOM_BATCH_SIZE, strict=False):
        await services.db.write(_delete_abandoned_rooms, batch)
    await _repeat_until_empty(services, _delete_unused_guests)
    start_time = datetime.fromtimestamp(job.prompts_pruned_until, UTC)
    next_job = PruneData(int((await _prune_prompts(services, start_time)).timestamp()))

    def schedule_next_job(tx: Transaction) -> None:
        jobs.enqueue_job(tx, TruncateWal())
        jobs.enqueue_job(tx, next_job, PRUNING_INTERVAL)

    await services.worker.finish(job_row, schedule_next_job)
