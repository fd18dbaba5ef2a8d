"""Tables and queries for hand-overs, users' aliases and the emails that await confirmation."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from zagent.domain.accounts.users import User
from zagent.domain.channels.channels import Thread
from zagent.domain.channels.handovers import EmailAlias, Handover, UnconfirmedEmail
from zagent.store.accounts import grants
from zagent.store.channels.mail import inboxes, originals, threads
from zagent.store.core.columns import (
    Json,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms
from zagent.store.users import memberships, users

handovers = RowMapper(
    sa.Table(
        "handovers",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("user_id"),
        define_column("message_id", index=True),
    ),
    Handover,
)
aliases = RowMapper(
    sa.Table(
        "email_aliases",
        metadata,
        define_foreign_key("user_id", "users", primary_key=True),
        define_primary_key("address"),
        sa.Index(None, "address"),
    ),
    EmailAlias,
)
unconfirmed_emails = RowMapper(
    sa.Table(
        "unconfirmed_emails",
        metadata,
        define_primary_key(),
        define_foreign_key("account_id", "accounts", index=True),
        define_column("user_id", index=True),
        define_column("reason"),
        define_column("sender"),
        define_column("addressees", Json),
        define_column("subject"),
        define_column("text"),
        define_column("created_at", UtcDateTime),
        define_nullable_column("talent_id"),
        define_foreign_key("room_id", "rooms", nullable=True, index=True),
        define_column("is_private", sa.Boolean),
    ),
    UnconfirmedEmail,
)

_ADDRESS = sa.bindparam("address", type_=sa.Text)
_TALENT_ID = sa.bindparam("talent_id", type_=sa.Text)
_USER_IDS_BY_ADDRESS = sa.union(
    sa.select(users.c.id).where(users.c.email == _ADDRESS),
    sa.select(aliases.c.user_id).where(aliases.c.address == _ADDRESS),
)
_AGENCY_IDS = sa.select(grants.c.agency_id).where(
    grants.c.talent_id == _TALENT_ID, grants.c.status == "active"
)
_HOST_USER_IDS = sa.select(memberships.c.user_id).where(
    (memberships.c.account_id == _TALENT_ID) | memberships.c.account_id.in_(_AGENCY_IDS)
)
_HOST_ADDRESSES = sa.union(
    sa.select(users.c.email).where(users.c.id.in_(_HOST_USER_IDS), users.c.email.is_not(None)),
    sa.select(aliases.c.address).where(aliases.c.user_id.in_(_HOST_USER_IDS)),
    sa.select(inboxes.c.address).where(
        (inboxes.c.account_id == _TALENT_ID) | inboxes.c.account_id.in_(_AGENCY_IDS),
        inboxes.c.address != "",
    ),
)
_COPIED_ADDRESSES = (
    sa.select(users.c.email)
    .join_from(handovers.table, users.table, users.c.id == handovers.c.user_id)
    .where(handovers.c.room_id == sa.bindparam("room_id"))
    .where(users.c.id.in_(_HOST_USER_IDS), users.c.email.is_not(None))
    .order_by(users.c.email)
)


def list_user_ids_by_address(tx: Transaction, address: str) -> list[str]:
    """Return the users who have `address` as their own or as an alias."""
    return sorted(tx.execute(_USER_IDS_BY_ADDRESS, address=address).list_scalars())


def list_host_side_addresses(tx: Transaction, account_id: str) -> list[str]:
    """Return the user, alias and mailbox addresses of the account and of its agencies."""
    return list(tx.execute(_HOST_ADDRESSES, talent_id=account_id).list_scalars())


def list_host_copy_addresses(tx: Transaction, room_id: str, talent_id: str) -> list[str]:
    """Return the addresses of the users who handed the room over and still have access to it."""
    return list(tx.execute(_COPIED_ADDRESSES, room_id=room_id, talent_id=talent_id).list_scalars())


def list_handover_users(tx: Transaction, room_id: str) -> list[User]:
    query = users.select.join(handovers.table, users.c.id == handovers.c.user_id)
    return users.fetch_all(tx, query.where(handovers.c.room_id == room_id).order_by(users.c.id))


def list_handover_threads(tx: Transaction, message_ids: Collection[str]) -> list[Thread]:
    room_ids = sa.select(handovers.c.room_id).where(handovers.c.message_id.in_(message_ids))
    query = threads.select.where(threads.c.room_id.in_(room_ids), threads.c.side == "visitor")
    return threads.fetch_all(tx, query.order_by(threads.c.room_id))


def list_jointly_handed_room_ids(tx: Transaction, room_id: str) -> list[str]:
    """Return the rooms that one email handed over together with `room_id`, including it."""
    message_ids = sa.select(handovers.c.message_id).where(handovers.c.room_id == room_id)
    query = sa.select(handovers.c.room_id).where(handovers.c.message_id.in_(message_ids))
    return list(tx.execute(query.distinct().order_by(handovers.c.room_id)).list_scalars())


def list_visitor_threads(
    tx: Transaction, talent_id: str, addresses: Collection[str]
) -> list[Thread]:
    """Return the talent's visitor threads with any of `addresses`, newest first."""
    query = threads.select.join(rooms.table).where(
        threads.c.address.in_(addresses), threads.c.side == "visitor", rooms.c.host_id == talent_id
    )
    return threads.fetch_all(tx, query.order_by(rooms.c.id.desc()))


def list_aliases(tx: Transaction, user_id: str) -> list[str]:
    query = sa.select(aliases.c.address).where(aliases.c.user_id == user_id)
    return list(tx.execute(query.order_by(aliases.c.address)).list_scalars())


def list_unconfirmed_emails(tx: Transaction, user_id: str) -> list[UnconfirmedEmail]:
    query = unconfirmed_emails.select_by("user_id").order_by("created_at", "id")
    return unconfirmed_emails.fetch_all(tx, query, user_id=user_id)


def delete_unconfirmed_email(tx: Transaction, email: UnconfirmedEmail) -> None:
    unconfirmed_emails.delete(tx, email)
    tx.execute(originals.table.delete().where(originals.c.id == email.id))


def prune_unconfirmed_emails(tx: Transaction, cutoff: datetime) -> None:
    is_expired = unconfirmed_emails.c.created_at < cutoff
    expired_ids = sa.select(unconfirmed_emails.c.id).where(is_expired)
    tx.execute(originals.table.delete().where(originals.c.id.in_(expired_ids)))
    tx.execute(unconfirmed_emails.table.delete().where(is_expired))
