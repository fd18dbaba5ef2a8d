"""Uploading, reading and removing a talent's photo."""

import asyncio
import hashlib

from zagent.actions.accounts.accounts import get_public_talent
from zagent.actions.core.authorization import Actor, ActorResolver, authorize_talent
from zagent.actions.core.container import Services
from zagent.actions.core.rate_limits import consume_rate_limit
from zagent.domain.core.errors import NotFoundError, TooLargeError
from zagent.gateways.photos import encode_photo
from zagent.store.core.transaction import Transaction
from zagent.store.media_kits import media_kits

MAX_PHOTO_BYTES = 10 << 20
MAX_PHOTOS_PER_HOUR = 20


def _authorize_photo_change(tx: Transaction, actor: Actor, audit_action: str | None = None) -> str:
    access = authorize_talent(tx, actor, audit_action)
    access.require_permission("person")
    return access.account.id


async def upload_photo(services: Services, resolve_actor: ActorResolver, data: bytes) -> None:
    def consume_quota(tx: Transaction) -> None:
        talent_id = _authorize_photo_change(tx, resolve_actor(tx))
        if len(data) > MAX_PHOTO_BYTES:
            raise TooLargeError(f"A photo may be at most {MAX_PHOTO_BYTES >> 20} MB.")
        consume_rate_limit(tx, f"photos:{talent_id}", MAX_PHOTOS_PER_HOUR, "hour", "photos")

    def save_photo(tx: Transaction, photo: bytes) -> None:
        talent_id = _authorize_photo_change(tx, resolve_actor(tx), "changed the photo")
        media_kits.save_photo(tx, talent_id, hashlib.sha256(photo).hexdigest()[:16], photo)

    await services.db.write(consume_quota)
    await services.db.write(save_photo, await asyncio.to_thread(encode_photo, data))


def remove_photo(tx: Transaction, actor: Actor) -> None:
    media_kits.delete_photo(tx, _authorize_photo_change(tx, actor, "removed the photo"))


def _get_photo(tx: Transaction, talent_id: str) -> bytes:
    if photo := media_kits.find_photo(tx, talent_id):
        return photo
    raise NotFoundError("photo")


def get_own_photo(tx: Transaction, actor: Actor) -> bytes:
    return _get_photo(tx, authorize_talent(tx, actor).account.id)


def get_public_photo(tx: Transaction, handle: str) -> bytes:
    return _get_photo(tx, get_public_talent(tx, handle).id)
