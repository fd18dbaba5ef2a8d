"""The terms that either side proposed last in a room's current deal."""

import sqlalchemy as sa

from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.store.deals.drafts import decisions
from zagent.store.desk import rounds

_TALENT_COUNTERS = decisions.select.where(
    decisions.c.room_id == sa.bindparam("room_id"),
    decisions.c.side == "visitor",
    decisions.c.kind == "counter",
)
_LATEST_ROUND = (
    sa.select(rounds.c.round)
    .where(rounds.c.room_id == sa.bindparam("room_id"), rounds.c.seq > sa.bindparam("after"))
    .order_by(rounds.c.seq.desc())
    .limit(1)
)


def find_last_proposed_terms(tx: Transaction, room: Room) -> Terms | None:
    """Return the terms of the latest desk round or of the talent's counter, whichever is newer."""
    terms, seq = None, room.deal_start
    for counter in decisions.fetch_all(tx, _TALENT_COUNTERS, room_id=room.id):
        if counter.data["seq"] > seq:
            terms, seq = counter.terms, counter.data["seq"]
    rows = tx.execute(_LATEST_ROUND, room_id=room.id, after=seq).rows
    return rows[0][0].verdict.terms if rows else terms
