"""The proposals that the desk has evaluated in each room, with their verdicts."""

import sqlalchemy as sa

from zagent.domain.desk.verdicts import Round
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts
from zagent.store.core.columns import (
    ModelJson,
    define_column,
    define_foreign_key,
    define_primary_key,
    metadata,
)
from zagent.store.core.transaction import Transaction

rounds = sa.Table(
    "rounds",
    metadata,
    define_foreign_key("room_id", "rooms", primary_key=True),
    define_primary_key("seq", sa.Integer),  # seq of the visitor-pane message that shows the verdict
    define_column("round", ModelJson(Round)),
)


_INSERT_ROUND = rounds.insert()


_ROUNDS = (
    sa.select(rounds.c.round)
    .where(rounds.c.room_id == sa.bindparam("room_id"), rounds.c.seq > sa.bindparam("after"))
    .order_by(rounds.c.seq.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
)


def list_rounds(tx: Transaction, room: Room, limit: int = 60) -> list[Round]:
    """Return the latest negotiation rounds of the room's current deal, oldest first."""
    rows = tx.execute(_ROUNDS, room_id=room.id, after=room.deal_start, limit=limit).rows
    return [row[0] for row in reversed(rows)]


def insert_round(tx: Transaction, room_id: str, seq: int, negotiation_round: Round) -> None:
    tx.execute(_INSERT_ROUND, room_id=room_id, seq=seq, round=negotiation_round)


def get_desk_secret(tx: Transaction, room: Room) -> bytes:
    """A scripted room has a fixed secret, so its quotes are reproducible and reveal no margin."""
    if room.tape:
        return b"script %d" % room.tape.desk_seed
    return accounts.get_or_raise(tx, room.host_id).desk_secret.encode()
