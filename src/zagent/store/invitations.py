"""Table and queries for invitations to join or claim an account."""

import sqlalchemy as sa

from zagent.domain.accounts.users import Invitation
from zagent.store.core.columns import (
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

invitations = RowMapper(
    sa.Table(
        "invitations",
        metadata,
        define_primary_key(),
        define_foreign_key("account_id", "accounts", index=True),
        define_column("email", index=True),
        define_column("name"),
        define_column("role"),
        define_foreign_key("inviter_id", "accounts", index=True),
        define_column("created_at", UtcDateTime),
        define_nullable_column("requested_at", UtcDateTime),
        define_nullable_column("sent_at", UtcDateTime),
        define_nullable_column("error"),
        define_nullable_column("link_expires_at", UtcDateTime),
    ),
    Invitation,
)


def list_invitations(tx: Transaction, account_id: str) -> list[Invitation]:
    """Return the account's invitations, oldest first. An unclaimed account has at most one."""
    query = invitations.select_by("account_id").order_by(invitations.c.id)
    return invitations.fetch_all(tx, query, account_id=account_id)


def list_expired_invitations(tx: Transaction, email: str, limit: int) -> list[Invitation]:
    """Return the newest invitations that were sent to `email` and have no valid link."""
    expires_at = invitations.c.link_expires_at
    query = invitations.select.where(
        invitations.c.email == email,
        invitations.c.sent_at.is_not(None),
        expires_at.is_(None) | (expires_at <= tx.now),
    )
    return invitations.fetch_all(tx, query.order_by(invitations.c.id.desc()).limit(limit))


def delete_invitations(tx: Transaction, account_ids: list[str]) -> None:
    statement = invitations.table.delete().where(invitations.c.account_id == sa.bindparam("target"))
    tx.execute_many(statement, [{"target": account_id} for account_id in account_ids])
