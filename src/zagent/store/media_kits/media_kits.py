"""Tables and queries for media kits and their photos."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from zagent.domain.media_kits.media_kit import EMPTY_MEDIA_KIT, MediaKit
from zagent.store.core.columns import ModelJson, define_column, define_foreign_key, metadata
from zagent.store.core.rows import build_upsert
from zagent.store.core.transaction import Transaction

media_kits = sa.Table(
    "media_kits",
    metadata,
    define_foreign_key("account_id", "accounts", primary_key=True),
    define_column("kit", ModelJson(MediaKit)),
)
photos = sa.Table(
    "media_kit_photos",
    metadata,
    define_foreign_key("account_id", "accounts", primary_key=True),
    define_column("digest"),
    define_column("content", sa.LargeBinary),
)

_KIT = sa.select(media_kits.c.kit).where(media_kits.c.account_id == sa.bindparam("account_id"))
_IS_ACCOUNT_PHOTO = photos.c.account_id == sa.bindparam("account_id")
_PHOTO_DIGEST = sa.select(photos.c.digest).where(_IS_ACCOUNT_PHOTO)
_PHOTO_CONTENT = sa.select(photos.c.content).where(_IS_ACCOUNT_PHOTO)


def load_media_kit(tx: Transaction, account_id: str) -> MediaKit:
    kit: MediaKit | None = tx.execute(_KIT, account_id=account_id).get_scalar()
    return kit or EMPTY_MEDIA_KIT


def map_media_kits(tx: Transaction, account_ids: Iterable[str]) -> dict[str, MediaKit]:
    """Return the stored kits by account id. An account without one has no entry."""
    query = sa.select(media_kits).where(media_kits.c.account_id.in_(set(account_ids)))
    return {row[0]: row[1] for row in tx.execute(query).rows}


def save_media_kits(tx: Transaction, kits: Mapping[str, MediaKit]) -> None:
    """Insert or replace the kit of each account id in `kits`, in one batch."""
    insert = build_upsert(tx.is_postgres, media_kits)
    tx.execute_many(
        insert.on_conflict_do_update(
            index_elements=["account_id"], set_={"kit": insert.excluded.kit}
        ),
        [{"account_id": account_id, "kit": kit} for account_id, kit in kits.items()],
    )


def find_photo_digest(tx: Transaction, account_id: str) -> str | None:
    digest: str | None = tx.execute(_PHOTO_DIGEST, account_id=account_id).get_scalar()
    return digest


def find_photo(tx: Transaction, account_id: str) -> bytes | None:
    content = tx.execute(_PHOTO_CONTENT, account_id=account_id).get_scalar()
    return bytes(content) if content else None


def save_photo(tx: Transaction, account_id: str, digest: str, content: bytes) -> None:
    values = {"digest": digest, "content": content}
    insert = build_upsert(tx.is_postgres, photos).values(account_id=account_id, **values)
    tx.execute(insert.on_conflict_do_update(index_elements=["account_id"], set_=values))


def delete_photo(tx: Transaction, account_id: str) -> None:
    tx.execute(photos.delete().where(photos.c.account_id == account_id))
