"""The deliverable items of booked deals."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from zagent.domain.deals.deliverables import DeliverableItem
from zagent.store.accounts import accounts
from zagent.store.core.columns import (
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers

deliverable_items = RowMapper(
    sa.Table(
        "deliverable_items",
        metadata,
        define_primary_key(),
        define_foreign_key("offer_id", "offers", index=True),
        define_column("room_id"),
        define_column("talent_id"),
        define_column("format"),
        define_column("number", sa.Integer),
        define_column("quantity", sa.Integer),
        define_nullable_column("due_on", sa.Date),
        define_nullable_column("url"),
        define_nullable_column("live_on", sa.Date),
        sa.Index(None, "talent_id", "due_on"),
    ),
    DeliverableItem,
)
_columns = deliverable_items.c
_ORDER = _columns.due_on.nulls_last(), _columns.format, _columns.number
_DEAL_ITEMS = deliverable_items.select_by("offer_id").order_by(*_ORDER)


def list_deal_items(tx: Transaction, offer_id: str) -> list[DeliverableItem]:
    return deliverable_items.fetch_all(tx, _DEAL_ITEMS, offer_id=offer_id)


def list_items_due_between(
    tx: Transaction,
    talent_ids: Sequence[str] | sa.Select[Any],
    first_day: date,
    last_day: date,
    limit: int,
    *,
    is_pending_only: bool = False,
) -> list[tuple[DeliverableItem, str]]:
    """Return each item due in the inclusive range, with the brand's name.

    Demos, cancelled deals and the unpublished items of completed deals are omitted.
    """
    query = (
        deliverable_items.select.add_columns(accounts.c.name)
        .join(offers.table, offers.c.id == _columns.offer_id)
        .join(accounts.table, accounts.c.id == offers.c.brand_id)
        .where(
            _columns.talent_id.in_(talent_ids),
            _columns.due_on.between(first_day, last_day),
            ~offers.c.is_demo,
            offers.c.status != "CANCELLED",
            (offers.c.status != "COMPLETED") | _columns.live_on.is_not(None),
        )
        .order_by(*_ORDER)
        .limit(limit)
    )
    if is_pending_only:
        query = query.where(_columns.live_on.is_(None))
    return [(DeliverableItem(*row[:-1]), row[-1]) for row in tx.execute(query).rows]


def has_live_item(tx: Transaction, offer_id: str) -> bool:
    return any(item.live_on for item in list_deal_items(tx, offer_id))
