"""Listing and downloading assets, and storing and deleting their bytes."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import CleanUpMedia, DeleteMedia
from zagent.domain.assets.assets import Asset, Upload
from zagent.domain.core.errors import NotFoundError
from zagent.gateways.media import compute_media_key
from zagent.store import assets
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction

UPLOAD_LEASE_DURATION = timedelta(hours=1)


def list_assets(
    tx: Transaction, actor: Actor, room_id: str, limit: int = 100, offset: int = 0
) -> list[Asset]:
    return assets.list_visible_assets(
        tx, room_id, authorize_room(tx, actor, room_id).side, limit, offset
    )


def get_asset(tx: Transaction, actor: Actor, asset_id: str) -> Asset:
    asset = assets.assets.get(tx, asset_id)
    if asset and asset.is_visible_to(
        authorize_room(tx, actor, asset.room_id, resource_name="asset").side
    ):
        return asset
    raise NotFoundError("asset")


async def load_asset_bytes(services: Services, asset: Asset) -> bytes:
    if not (media_key := asset.media_key):
        raise NotFoundError("file")
    return await asyncio.to_thread(lambda: services.gateways.media.get(media_key))


def enqueue_media_cleanup(tx: Transaction, media_keys: Sequence[str]) -> None:
    """Enqueue deletion of the `media_keys` that no asset references.

    When deleting rooms, collect their keys before the asset rows are removed.
    """
    if media_keys:
        jobs.enqueue_job(tx, CleanUpMedia(list(media_keys)))


async def store_upload_bytes(services: Services, upload: Upload, data: bytes) -> Upload:
    """Store `data` under a lease, which protects it until an asset references it.

    Identical files share a key, which another account's cleanup may be deleting. A deletion that
    starts after the lease commits sees the lease, and one that started earlier is awaited. If no
    asset is ever stored, the expired lease deletes the file.
    """
    lease = DeleteMedia(await asyncio.to_thread(compute_media_key, data), generate_id("lease"))
    await services.db.write(jobs.enqueue_job, lease, UPLOAD_LEASE_DURATION)
    await services.worker.wait_until_group_idle(lease.concurrency_group)
    await asyncio.to_thread(lambda: services.gateways.media.put(data))
    return replace(upload, media_key=lease.media_key, lease_id=lease.lease_id)


def release_upload_lease(tx: Transaction, upload: Upload) -> None:
    if upload.media_key and upload.lease_id:
        jobs.cancel_pending_job(tx, DeleteMedia(upload.media_key, upload.lease_id))


def discard_upload(tx: Transaction, upload: Upload) -> None:
    """Enqueue deletion of the bytes of an upload that will not become an asset."""
    if upload.media_key:
        release_upload_lease(tx, upload)
        jobs.enqueue_job(tx, DeleteMedia(upload.media_key))


async def enqueue_media_deletions(services: Services, job: CleanUpMedia, job_row: JobRow) -> None:
    def enqueue_deletions(tx: Transaction) -> None:
        for media_key in job.media_keys:
            jobs.enqueue_job(tx, DeleteMedia(media_key))

    await services.worker.finish(job_row, enqueue_deletions)


async def delete_unreferenced_media(services: Services, job: DeleteMedia, job_row: JobRow) -> None:
    def is_in_use(tx: Transaction) -> bool:
        # Leases are read first, because an upload replaces its lease with a reference.
        return jobs.has_pending_job(tx, job.concurrency_group) or assets.is_media_referenced(
            tx, job.media_key
        )

    if not await services.db.read(is_in_use):
        await asyncio.to_thread(lambda: services.gateways.media.delete(job.media_key))
