"""Tables and queries for users and their memberships of accounts."""

from collections.abc import Collection

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.users import Membership, User
from zagent.domain.core.email_addresses import normalize_address
from zagent.store.accounts import accounts, credentials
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

users = RowMapper(
    sa.Table(
        "users",
        metadata,
        define_primary_key(),
        define_nullable_column("email", unique=True),
        define_column("name"),
        define_column("created_at", UtcDateTime),
    ),
    User,
    use_identity_map=True,
)
memberships = RowMapper(
    sa.Table(
        "memberships",
        metadata,
        define_foreign_key("account_id", "accounts", primary_key=True),
        define_foreign_key("user_id", "users", primary_key=True, index=True),
        define_column("role"),
        define_column("created_at", UtcDateTime),
    ),
    Membership,
    controls_access=True,
)

OWNERS_FIRST = memberships.c.role.desc(), memberships.c.created_at
_BY_EMAIL = users.select_by("email")
_ACCOUNT_USERS = (
    users.select.join(memberships.table)
    .where(memberships.c.account_id == sa.bindparam("account_id"))
    .order_by(*OWNERS_FIRST, users.c.id)
)
_USER_ACCOUNTS = (
    accounts.select.join(memberships.table)
    .where(memberships.c.user_id == sa.bindparam("user_id"))
    .order_by(*OWNERS_FIRST, accounts.c.id)
)

OWNER_EMAIL = (
    sa.select(users.c.email)
    .select_from(users.table.join(memberships.table))
    .where(memberships.c.account_id == accounts.c.id)
    .order_by(*OWNERS_FIRST, users.c.id)
    .limit(1)
    .correlate(accounts.table)
    .scalar_subquery()
)
"""SQL expression: the address of the first owner of the enclosing query's account."""


def find_user_by_email(tx: Transaction, email: str) -> User | None:
    return users.fetch_first(tx, _BY_EMAIL, email=normalize_address(email))


def list_account_users(tx: Transaction, account_id: str) -> list[User]:
    """Return the account's owners and then its other members, each oldest first."""
    return users.fetch_all(tx, _ACCOUNT_USERS, account_id=account_id)


def map_account_users(tx: Transaction, account_ids: Collection[str]) -> dict[str, list[User]]:
    """Return each account's users in the order of `list_account_users`, by account id."""
    is_selected = memberships.c.account_id.in_(account_ids)
    users_query = users.select.join(memberships.table).where(is_selected)
    users_by_id = {user.id: user for user in users.fetch_all(tx, users_query)}
    query = memberships.select.where(is_selected).order_by(*OWNERS_FIRST, memberships.c.user_id)
    users_by_account: dict[str, list[User]] = {}
    for membership in memberships.fetch_all(tx, query):
        if user := users_by_id.get(membership.user_id):
            users_by_account.setdefault(membership.account_id, []).append(user)
    return users_by_account


def find_owner(tx: Transaction, account_id: str) -> User | None:
    """Return the account's first owner. Guests and unclaimed accounts have none."""
    return users.fetch_first(tx, _ACCOUNT_USERS, account_id=account_id)


def list_user_accounts(tx: Transaction, user_id: str) -> list[Account]:
    """Return the accounts that the user owns and then their others, each oldest first."""
    return accounts.fetch_all(tx, _USER_ACCOUNTS, user_id=user_id)


def list_memberships(tx: Transaction, account_id: str) -> list[Membership]:
    return memberships.fetch_all(tx, memberships.select_by("account_id"), account_id=account_id)


def move_sessions_to_other_account(tx: Transaction, account_id: str) -> None:
    """Move sessions whose default account is `account_id` to another account of their user."""
    other_account_ids = sa.select(memberships.c.account_id).where(
        memberships.c.user_id == credentials.c.user_id, memberships.c.account_id != account_id
    )
    statement = credentials.table.update().where(
        credentials.c.kind == "session",
        credentials.c.account_id == account_id,
        other_account_ids.exists(),
    )
    first_account_id = other_account_ids.order_by(*OWNERS_FIRST).limit(1).scalar_subquery()
    tx.execute(statement.values(account_id=first_account_id))
