"""Each talent's commitments: exclusivity periods and busy days."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from zagent.domain.commitments import Commitment
from zagent.domain.rooms.rooms import Room
from zagent.store.core.columns import (
    ModelJson,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    generate_id,
    metadata,
)
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction


@dataclass(slots=True)
class StoredCommitment:
    id: str
    talent_id: str
    offer_id: str | None
    """None for a commitment that the talent entered manually."""
    ends_on: date
    commitment: Commitment


commitments = RowMapper(
    sa.Table(
        "commitments",
        metadata,
        define_primary_key(),
        define_foreign_key("talent_id", "accounts"),
        define_nullable_column("offer_id", index=True),
        define_column("ends_on", sa.Date),
        define_column("commitment", ModelJson(Commitment)),
        sa.Index(None, "talent_id", "ends_on"),
    ),
    StoredCommitment,
)


_CURRENT_COMMITMENTS = (
    commitments.select_by("talent_id")
    .where(commitments.c.ends_on >= sa.bindparam("since"))
    .order_by(commitments.c.ends_on, commitments.c.id)
)


def list_stored_commitments(tx: Transaction, talent_id: str, since: date) -> list[StoredCommitment]:
    """Return the talent's commitments with `ends_on >= since`."""
    return commitments.fetch_all(tx, _CURRENT_COMMITMENTS, talent_id=talent_id, since=since)


def list_room_commitments(tx: Transaction, room: Room) -> list[Commitment]:
    """Return the commitments that a deal in `room` must not conflict with.

    A scripted room has none, which isolates it from the real account.
    """
    if room.tape:
        return []
    return [row.commitment for row in list_stored_commitments(tx, room.host_id, tx.now.date())]


def insert_commitments(
    tx: Transaction, talent_id: str, offer_id: str | None, new_commitments: list[Commitment]
) -> None:
    rows = [
        StoredCommitment(generate_id("cm"), talent_id, offer_id, commitment.ends_on, commitment)
        for commitment in new_commitments
    ]
    commitments.insert_many(tx, rows)


def delete_offer_commitments(tx: Transaction, offer_id: str) -> None:
    tx.execute(commitments.table.delete().where(commitments.c.offer_id == offer_id))


def _select_commitments_ending_from(talent_id: str, since: date) -> sa.Select[Any]:
    query = commitments.select.where(commitments.c.talent_id == talent_id)
    return query.where(commitments.c.ends_on >= since).order_by(
        commitments.c.ends_on, commitments.c.id
    )


def paginate_commitments(
    tx: Transaction, talent_id: str, since: date, page_number: int, page_size: int
) -> Page[StoredCommitment]:
    """Return one page of the talent's commitments with `ends_on >= since`."""
    page = paginate_query(
        tx, _select_commitments_ending_from(talent_id, since), page_number, page_size
    )
    return page.with_items(StoredCommitment(*row) for row in page.items)


def list_commitments_between(
    tx: Transaction, talent_id: str, first_day: date, last_day: date, limit: int
) -> list[StoredCommitment]:
    """Return the talent's commitments that overlap the inclusive date range."""
    commitment_json = (sa.cast if tx.is_postgres else sa.type_coerce)(
        commitments.c.commitment, sa.JSON
    )
    has_begun = commitment_json["starts_on"].as_string() <= last_day.isoformat()
    return commitments.fetch_all(
        tx, _select_commitments_ending_from(talent_id, first_day).where(has_begun).limit(limit)
    )
