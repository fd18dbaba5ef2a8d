"""The settings of the morning digest, and the users who receive it."""

from collections.abc import Collection
from datetime import date

import sqlalchemy as sa

from zagent.domain.channels.morning_digest import DigestSettings
from zagent.store.accounts import accounts
from zagent.store.channels.channels import channel_settings
from zagent.store.core.columns import (
    define_column,
    define_foreign_key,
    define_nullable_column,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.users import memberships, users

digest_settings = RowMapper(
    sa.Table(
        "digest_settings",
        metadata,
        define_foreign_key("user_id", "users", primary_key=True),
        define_column("is_enabled", sa.Boolean),
        define_nullable_column("time_zone"),
        define_nullable_column("processed_on", sa.Date),
    ),
    DigestSettings,
)

_ACCOUNT_TIME_ZONE = (
    sa.select(sa.func.min(channel_settings.c.time_zone))
    .join_from(
        channel_settings.table, memberships.table, channel_settings.c.id == memberships.c.account_id
    )
    .where(memberships.c.user_id == users.c.id)
    .scalar_subquery()
)
_TIME_ZONE = sa.func.coalesce(digest_settings.c.time_zone, _ACCOUNT_TIME_ZONE, "UTC")
_USERS_WITH_SETTINGS = users.table.outerjoin(digest_settings.table)
_IS_RECIPIENT = sa.and_(
    users.c.email.is_not(None),
    digest_settings.c.is_enabled.is_not(False),
    sa.exists().where(
        memberships.c.user_id == users.c.id,
        memberships.c.account_id == accounts.c.id,
        accounts.c.role.in_(["talent", "agency"]),
    ),
)


def get_user_time_zone(tx: Transaction, user_id: str) -> str:
    """Return the user's own time zone, or else that of their quiet hours, or else UTC."""
    query = sa.select(_TIME_ZONE).select_from(_USERS_WITH_SETTINGS).where(users.c.id == user_id)
    return str(tx.execute(query).get_scalar())


def list_recipient_time_zones(tx: Transaction) -> list[str]:
    query = sa.select(_TIME_ZONE).select_from(_USERS_WITH_SETTINGS).where(_IS_RECIPIENT)
    return list(tx.execute(query.distinct()).list_scalars())


def list_unprocessed_user_ids(tx: Transaction, time_zones: Collection[str], day: date) -> list[str]:
    """Return the recipients in `time_zones` whose digest of `day` is not yet processed."""
    is_unprocessed = digest_settings.c.processed_on.is_(None) | (
        digest_settings.c.processed_on < day
    )
    query = sa.select(users.c.id).select_from(_USERS_WITH_SETTINGS)
    query = query.where(_IS_RECIPIENT, _TIME_ZONE.in_(time_zones), is_unprocessed)
    return list(tx.execute(query).list_scalars())
