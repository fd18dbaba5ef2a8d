"""Deletes whole rooms."""

from collections.abc import Sequence

from zagent.actions.assets.storage import enqueue_media_cleanup
from zagent.store import assets
from zagent.store.core.transaction import Transaction
from zagent.store.privacy import erasure


def delete_rooms(tx: Transaction, room_ids: Sequence[str]) -> None:
    """Delete the rooms with all their rows, jobs and files.

    The caller locks and checks them, and passes at most `erasure.MAX_BATCH_ROOMS`.
    """
    media_keys = assets.list_media_keys(tx, room_ids)
    erasure.cancel_room_jobs(tx, room_ids)
    erasure.delete_room_rows(tx, room_ids)
    enqueue_media_cleanup(tx, media_keys)
