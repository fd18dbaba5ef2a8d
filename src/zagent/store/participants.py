"""The table and queries for the participants of deal rooms."""

from collections.abc import Collection

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.users import User
from zagent.domain.rooms.participants import Participant
from zagent.store.accounts import accounts
from zagent.store.core.columns import define_column, define_foreign_key, metadata
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms

participants = RowMapper(
    sa.Table(
        "room_participants",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_column("email", primary_key=True, index=True),
        define_column("name"),
        define_column("token", unique=True),
        define_column("is_removed", sa.Boolean),
    ),
    Participant,
    use_identity_map=True,
)

_MAX_SHARED_ROOMS = 1000
_IN_ROOM = participants.select_by("room_id").order_by(participants.c.email)
_SHARED_ROOM_IDS = (
    sa.select(participants.c.room_id)
    .where(participants.c.email == sa.bindparam("email"), ~participants.c.is_removed)
    .order_by(participants.c.room_id.desc())
    .limit(_MAX_SHARED_ROOMS)
)


def list_participants(tx: Transaction, room_id: str) -> list[Participant]:
    """Return the room's participants, including the removed ones."""
    return participants.fetch_all(tx, _IN_ROOM, room_id=room_id)


def map_room_participants(
    tx: Transaction, room_ids: Collection[str]
) -> dict[str, list[Participant]]:
    """Return each room's participants, including the removed ones, by room id."""
    query = participants.select.where(participants.c.room_id.in_(room_ids))
    participants_by_room: dict[str, list[Participant]] = {}
    for participant in participants.fetch_all(tx, query):
        participants_by_room.setdefault(participant.room_id, []).append(participant)
    return participants_by_room


def find_active_participant(tx: Transaction, room_id: str, email: str | None) -> Participant | None:
    participant = participants.get(tx, room_id, email) if email else None
    return participant if participant and not participant.is_removed else None


def find_participant_by_token(tx: Transaction, token: str) -> Participant | None:
    query = participants.select_by("token").where(~participants.c.is_removed)
    return participants.fetch_first(tx, query, token=token)


def find_placeholder_brand(
    tx: Transaction, talent_id: str, name: str, email: str
) -> Account | None:
    """Return the placeholder brand named `name` in which the talent already deals with `email`."""
    brand_ids = (
        sa.select(rooms.c.visitor_id)
        .join(participants.table, participants.c.room_id == rooms.c.id)
        .where(rooms.c.host_id == talent_id, participants.c.email == email)
        .where(~participants.c.is_removed)
    )
    query = accounts.select.where(accounts.c.id.in_(brand_ids), accounts.c.name == name)
    return next((brand for brand in accounts.fetch_all(tx, query) if brand.is_placeholder), None)


def list_shared_room_ids(tx: Transaction, user: User | None) -> list[str]:
    """Return the ids of the rooms in which `user` is a participant."""
    if user is None or user.email is None:
        return []
    return tx.execute(_SHARED_ROOM_IDS, email=user.email).list_scalars()


def remove_from_brand_rooms(tx: Transaction, brand_id: str, user: User) -> None:
    """Remove `user` as a participant of every room of the brand."""
    brand_room_ids = sa.select(rooms.c.id).where(rooms.c.visitor_id == brand_id)
    tx.execute(
        participants.table.update()
        .where(participants.c.email == user.email, participants.c.room_id.in_(brand_room_ids))
        .values(is_removed=True)
    )
