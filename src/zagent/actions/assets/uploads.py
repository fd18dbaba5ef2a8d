"""File ingestion. A file is parsed and stored outside any transaction, then added to a room."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from zagent.actions.assets.storage import release_upload_lease, store_upload_bytes
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_room, require_parties_not_deleted
from zagent.actions.core.container import Services
from zagent.domain.assets.assets import Asset, Upload, sanitize_filename
from zagent.domain.core.errors import TooLargeError
from zagent.domain.core.values import Side
from zagent.domain.rooms.rooms import Room
from zagent.store.assets import AssetText, assets, texts
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
lazy from zagent.gateways.documents import MAX_BYTES, UnreadableDocumentError, read_document

GUEST_QUOTA_DIVISOR = 10
QUOTA_MB_PER_UPLOAD = 5
# A dedicated pool bounds parser memory and keeps slow files from blocking other work.
_PARSER_POOL = ThreadPoolExecutor(4, "file-read")


def _parse_file_sync(name: str, data: bytes, declared_type: str | None) -> Upload:
    try:
        document = read_document(name, data, declared_type)
    except (UnreadableDocumentError, TooLargeError) as error:
        return Upload(name, len(data), error=error.detail)
    return Upload(name, len(data), document.media_type, document.text, document.native)


async def ingest_upload(
    services: Services, name: str | None, data: bytes, declared_type: str | None = None
) -> Upload:
    """Parse and store a file. An unreadable file is stored too, with its `Upload.error` set."""
    upload = await parse_file(sanitize_filename(name), data, declared_type)
    return (
        await store_upload_bytes(services, upload, data) if 0 < len(data) <= MAX_BYTES else upload
    )


async def parse_file(name: str, data: bytes, declared_type: str | None) -> Upload:
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_PARSER_POOL, _parse_file_sync, name, data, declared_type)


def consume_upload_quota(tx: Transaction, room: Room, side: Side, size: int) -> None:
    """Count one file of `size` bytes against the account's daily file and byte limits."""
    account_id = room.get_account_id(side)
    daily_limit = get_daily_upload_limit(tx, room, side)
    rate_limits.consume_rate_limit(tx, f"uploads:{account_id}", daily_limit, "day", "files")
    limit_mb = max(daily_limit * QUOTA_MB_PER_UPLOAD, 25)
    rate_limits.consume_byte_quota(tx, f"upload-bytes:{account_id}", size, limit_mb, "files")


def get_daily_upload_limit(tx: Transaction, room: Room, side: Side) -> int:
    is_guest = room.guest and side == room.sides[-1]
    return max(1, tx.settings.uploads_per_day // (GUEST_QUOTA_DIVISOR if is_guest else 1))


def populate_asset(tx: Transaction, asset: Asset, upload: Upload) -> Asset:
    """Save the content of `upload` to `asset` and mark it ready or failed. Call once per asset."""
    release_upload_lease(tx, upload)
    if upload.text:
        texts.insert(tx, AssetText(asset.id, upload.text))
    return assets.update(
        tx,
        asset,
        status="failed" if upload.error else "ready",
        size=upload.size,
        media_type=upload.media_type,
        native=upload.native,
        media_key=upload.media_key,
        error=upload.error,
    )


def create_pending_asset(
    tx: Transaction, room: Room, side: Side, name: str, url: str | None = None
) -> Asset:
    return assets.insert(tx, Asset(generate_id("as"), room.id, side, name, "reading", tx.now, url))


def authorize_upload(tx: Transaction, actor: Actor, room_id: str, size: int) -> None:
    """Check access and consume quota before parsing, so that a rejected file costs no work."""
    access = authorize_room(tx, actor, room_id, "uploaded a file")
    require_parties_not_deleted(tx, access)
    consume_upload_quota(tx, access.room, access.side, size)


def add_upload(tx: Transaction, actor: Actor, room_id: str, upload: Upload) -> Asset:
    access = authorize_room(tx, actor, room_id)
    return populate_asset(
        tx, create_pending_asset(tx, access.room, access.side, upload.name), upload
    )
