"""Queries for leads that arrived by email, and the table of blocked senders."""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from zagent.domain.channels.channels import Lead, SenderBlock
from zagent.domain.channels.verification import VerificationStatus
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts, grants
from zagent.store.channels.mail import is_lead_visible_to, leads, select_roster_talent_ids, threads
from zagent.store.core.columns import (
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms
lazy from zagent.domain.channels.talent_mentions import TalentName

sender_blocks = RowMapper(
    sa.Table(
        "sender_blocks",
        metadata,
        define_primary_key(),
        define_foreign_key("account_id", "accounts"),
        define_column("sender"),
        define_column("created_at", UtcDateTime),
        sa.Index(None, "account_id", "sender", unique=True),
    ),
    SenderBlock,
)

_ROOM_LEAD = leads.select_by("room_id").order_by(leads.c.id).limit(1)
_MARK_ANSWERED = (
    leads.table.update()
    .where(leads.c.room_id == sa.bindparam("answered_room_id"), leads.c.is_waiting)
    .values(is_waiting=sa.false())
)
_PARTY_LEADS = leads.select.join(rooms.table, rooms.c.id == leads.c.room_id).where(
    leads.c.talent_id == sa.bindparam("talent_id"),
    rooms.c.visitor_id == sa.bindparam("visitor_id"),
)


def find_room_lead(tx: Transaction, room_id: str) -> Lead | None:
    return leads.fetch_first(tx, _ROOM_LEAD, room_id=room_id)


def list_party_leads(tx: Transaction, room: Room) -> list[Lead]:
    """Return the leads of every room that has the same two parties as `room`."""
    return leads.fetch_all(tx, _PARTY_LEADS, talent_id=room.host_id, visitor_id=room.visitor_id)


def mark_lead_answered(tx: Transaction, room_id: str) -> None:
    tx.execute(_MARK_ANSWERED, answered_room_id=room_id)


def set_lead_verification(tx: Transaction, room_id: str, status: VerificationStatus) -> None:
    tx.execute(leads.table.update().where(leads.c.room_id == room_id).values(verification=status))


def list_group_leads(tx: Transaction, group_ids: Collection[str]) -> list[Lead]:
    """Return the leads of `group_ids` that have a room, in the order in which to lock the rooms.

    The id of a lead without a group stands for a group of that lead alone.
    """
    is_member = leads.c.group_id.in_(group_ids) | leads.c.id.in_(group_ids)
    query = leads.select.where(is_member, leads.c.room_id.is_not(None))
    return leads.fetch_all(tx, query.order_by(leads.c.room_id)) if group_ids else []


def has_roster_talents(tx: Transaction, agency_id: str) -> bool:
    return bool(tx.execute(select_roster_talent_ids(agency_id).limit(1)).get_scalar())


def list_roster_names(tx: Transaction, agency_id: str) -> list[TalentName]:
    query = sa.select(*accounts.c["id", "name", "handle"]).where(
        accounts.c.id.in_(select_roster_talent_ids(agency_id)),
        accounts.c.deleted_at.is_(None),
        accounts.c.is_published,
    )
    return [TalentName(*row) for row in tx.execute(query)]


def _select_agency_ids(talent_id: str) -> sa.Select[Any]:
    conditions = grants.c.talent_id == talent_id, grants.c.status == "active"
    return sa.select(grants.c.agency_id).where(*conditions)


def find_common_agency_id(tx: Transaction, talent_ids: Collection[str]) -> str | None:
    """Return an agency that has an active grant from all of `talent_ids`."""
    query = (
        sa.select(grants.c.agency_id)
        .where(grants.c.talent_id.in_(talent_ids), grants.c.status == "active")
        .group_by(grants.c.agency_id)
        .having(sa.func.count() == len(talent_ids))
    )
    return next(iter(tx.execute(query.order_by(grants.c.agency_id)).list_scalars()), None)


def _is_block_applied_to(account_id: str) -> sa.ColumnElement[bool]:
    owner_id = sender_blocks.c.account_id
    return sa.or_(owner_id == account_id, owner_id.in_(_select_agency_ids(account_id)))


def is_sender_blocked(tx: Transaction, account_id: str, addresses: Iterable[str]) -> bool:
    """Return whether the account, or one of its agencies, blocks one of `addresses`."""
    senders = [sender for address in addresses for sender in (address, address.rpartition("@")[2])]
    query = sender_blocks.select.where(
        _is_block_applied_to(account_id), sender_blocks.c.sender.in_(senders)
    )
    return sender_blocks.fetch_first(tx, query.limit(1)) is not None


def select_visible_blocks(account_id: str) -> sa.Select[Any]:
    """Select the blocks of the account and its talents. An agency's would name others' brands."""
    is_of_talent = sender_blocks.c.account_id.in_(select_roster_talent_ids(account_id))
    return sender_blocks.select.where((sender_blocks.c.account_id == account_id) | is_of_talent)


def count_blocks(tx: Transaction, account_id: str) -> int:
    query = sa.select(sa.func.count()).where(sender_blocks.c.account_id == account_id)
    return int(tx.execute(query).get_scalar())


def _match_sender(column: sa.ColumnElement[Any], sender: str) -> sa.ColumnElement[bool]:
    return column == sender if "@" in sender else column.endswith(f"@{sender}", autoescape=True)


def list_sender_room_ids(tx: Transaction, block: SenderBlock) -> list[str]:
    """Return the rooms in the scope of `block` whose brand writes from its sender."""
    host_id = rooms.c.host_id
    query = (
        sa.select(rooms.c.id)
        .join(threads.table, threads.c.room_id == rooms.c.id)
        .where(threads.c.side == "visitor", _match_sender(threads.c.address, block.sender))
        .where(
            (host_id == block.account_id) | host_id.in_(select_roster_talent_ids(block.account_id))
        )
    )
    return list(tx.execute(query.order_by(rooms.c.id)).list_scalars())


def dismiss_sender_leads(tx: Transaction, block: SenderBlock) -> None:
    conditions = (
        is_lead_visible_to(block.account_id),
        _match_sender(leads.c.address, block.sender),
        leads.c.state != "routed",
    )
    tx.execute(leads.table.update().where(*conditions).values(state="dismissed"))
