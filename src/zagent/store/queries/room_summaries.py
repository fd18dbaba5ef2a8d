"""What tells deal rooms apart in a list: the client, the package and the start date."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from zagent.domain.deals.offer import Stage
from zagent.domain.rooms.rooms import RoomKind
from zagent.domain.terms.terms import Terms, describe_deliverables, format_long_date
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers
from zagent.store.desk import rounds
from zagent.store.rooms import rooms


@dataclass(frozen=True)
class RoomSummary:
    id: str
    kind: RoomKind
    stage: Stage
    started_on: date
    client_name: str | None
    package: str | None

    @property
    def label(self) -> str:
        """A line such as `For Acme · 1 Instagram Reel · Started 4 January 2027`."""
        client = self.client_name and f"For {self.client_name}"
        start = f"Started {format_long_date(self.started_on)}"
        return " · ".join(filter(None, (client, self.package, start)))


_LATEST_ROUND = (
    sa.select(rounds.c.round)
    .where(rounds.c.room_id == rooms.c.id)
    .order_by(rounds.c.seq.desc())
    .limit(1)
    .scalar_subquery()
)
_SUMMARIES = (
    sa.select(rooms.c.id, rooms.c.kind, rooms.c.stage, rooms.c.created_at)
    .add_columns(offers.c.terms, _LATEST_ROUND)
    .outerjoin_from(rooms.table, offers.table, offers.c.id == rooms.c.offer_id)
    .where(rooms.c.id.in_(sa.bindparam("ids", expanding=True, type_=sa.String)))
)


def load_room_summaries(tx: Transaction, room_ids: Collection[str]) -> dict[str, RoomSummary]:
    """Summarize each room by its offer or, if it has none, by the brand's latest proposal.

    The result has the order of `room_ids`.
    """
    summaries = {}
    rows = tx.execute(_SUMMARIES, ids=list(room_ids)).rows
    for room_id, kind, stage, created_at, offer_terms, latest_round in rows:
        terms = offer_terms or (latest_round.proposal if latest_round else Terms())
        package = describe_deliverables(terms.deliverables or ())
        summaries[room_id] = RoomSummary(
            room_id, kind, stage, created_at.date(), terms.client_name or None, package or None
        )
    return {room_id: summaries[room_id] for room_id in room_ids}
