"""Tables and queries for room assets.

Extracted text is in a separate table so that listing assets does not load it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from zagent.domain.assets.assets import Asset, Summary
from zagent.domain.core.values import Side
from zagent.store.core.columns import (
    CompressedJson,
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

MAX_RECENT_ASSETS = 30


@dataclass(slots=True)
class AssetText:
    asset_id: str
    text: str


assets = RowMapper(
    sa.Table(
        "assets",
        metadata,
        define_primary_key(),
        define_foreign_key("room_id", "rooms"),
        define_column("side"),
        define_column("name"),
        define_column("status"),
        define_column("created_at", UtcDateTime),
        define_nullable_column("url"),
        define_column("size", sa.Integer),
        define_column("media_type"),
        define_column("native", sa.Boolean),
        define_nullable_column("media_key", index=True),
        define_nullable_column("error"),
        define_nullable_column("number", sa.Integer),
        define_column("seq", sa.Integer),
        define_column("deal", sa.Integer),
        define_column("from_host", sa.Boolean),
        define_nullable_column("summary", ModelJson(Summary)),
        sa.Index(None, "room_id", "side", "seq"),
    ),
    Asset,
    use_identity_map=True,
)
texts = RowMapper(
    sa.Table(
        "asset_texts",
        metadata,
        define_foreign_key("asset_id", "assets", primary_key=True),
        define_column("text", CompressedJson),
    ),
    AssetText,
)

_c = assets.c
_IN_PANE = assets.select_by("room_id", "side")
_RECENT_ASSETS = (
    _IN_PANE.where(_c.seq > 0).order_by(_c.seq.desc(), _c.id.desc()).limit(MAX_RECENT_ASSETS)
)


def list_recent_assets(tx: Transaction, room_id: str, side: Side) -> list[Asset]:
    """Return the latest assets sent or received in the pane of `side`, oldest first."""
    return assets.fetch_all(tx, _RECENT_ASSETS, room_id=room_id, side=side)[::-1]


def list_pending_link_assets(tx: Transaction, room_id: str, side: Side) -> list[Asset]:
    """Return the pane's link assets that are still being fetched."""
    query = _IN_PANE.where(_c.status == "reading").order_by(_c.id)
    return assets.fetch_all(tx, query, room_id=room_id, side=side)


def list_visible_assets(
    tx: Transaction, room_id: str, side: Side, limit: int, offset: int = 0
) -> list[Asset]:
    """Return the assets visible to `side`, newest first.

    The host also sees the assets that the visitor sent, but not the visitor's copies of the host's
    files.
    """
    is_visible = _c.side == side
    if side == "host":
        is_visible |= _c.number.is_not(None) & ~_c.from_host
    query = assets.select_by("room_id").where(is_visible).order_by(_c.id.desc())
    return assets.fetch_all(tx, query.limit(limit).offset(offset), room_id=room_id)


def get_asset_text(tx: Transaction, asset_id: str) -> str:
    """Return the asset's extracted text, or an empty string if it has none."""
    row = texts.get(tx, asset_id)
    return row.text if row else ""


def list_scan_ids(tx: Transaction, room_id: str) -> set[str]:
    """Return the ids of the room's images and scanned PDFs, which have no extracted text."""
    has_text = sa.exists().where(texts.c.asset_id == _c.id)
    query = sa.select(_c.id).where(_c.room_id == room_id, _c.native, ~has_text)
    return {row.id for row in tx.execute(query)}


def list_media_keys(tx: Transaction, room_ids: Sequence[str] | sa.Select[Any]) -> list[str]:
    query = sa.select(_c.media_key).where(_c.room_id.in_(room_ids), _c.media_key.is_not(None))
    return tx.execute(query.distinct()).list_scalars()


def is_media_referenced(tx: Transaction, media_key: str) -> bool:
    return bool(tx.execute(sa.select(_c.id).where(_c.media_key == media_key).limit(1)).get_scalar())
