"""The recorded reasons of lost deals."""

from typing import Any

import sqlalchemy as sa

from zagent.domain.deals.pipeline import DealLoss
from zagent.store.core.columns import (
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.desk import rounds
from zagent.store.rooms import rooms

deal_losses = RowMapper(
    sa.Table(
        "deal_losses",
        metadata,
        define_primary_key("deal_id"),
        define_foreign_key("room_id", "rooms", index=True),
        define_column("proposal_seq", sa.Integer),
        define_nullable_column("cause"),
        define_nullable_column("reason"),
        define_column("note"),
    ),
    DealLoss,
)

_all_rounds = rounds.alias("all_rounds")
PROPOSAL_SEQ = (
    sa.select(sa.func.coalesce(sa.func.max(_all_rounds.c.seq), 0))
    .where(_all_rounds.c.room_id == rooms.c.id, _all_rounds.c.seq > rooms.c.deal_start)
    .correlate(rooms.table)
    .scalar_subquery()
)
"""For a row of `rooms`, the `seq` of the current deal's latest round, or 0."""


def save_deal_loss(tx: Transaction, room_id: str, deal_id: str, **changes: Any) -> None:
    """Apply `changes` to the deal's row, replacing an obsolete one. The room must be locked."""
    proposal_seq = 0
    if deal_id == room_id:
        query = sa.select(PROPOSAL_SEQ).select_from(rooms.table).where(rooms.c.id == room_id)
        proposal_seq = tx.execute(query).get_scalar()
    loss = deal_losses.get(tx, deal_id)
    if loss and loss.proposal_seq == proposal_seq:
        deal_losses.update(tx, loss, **changes)
        return
    if loss:
        deal_losses.delete(tx, loss)
    deal_losses.insert(tx, DealLoss(deal_id, room_id, proposal_seq, **changes))
