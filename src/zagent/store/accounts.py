"""Tables and queries for accounts, credentials, agency grants and the agency audit log."""

from collections.abc import Iterable

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account, AuditEntry, Credential, Grant, Profile
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.commission import CommissionTerms
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.store.core.columns import (
    Json,
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

accounts = RowMapper(
    sa.Table(
        "accounts",
        metadata,
        define_primary_key(),
        define_column("handle", unique=True),
        define_column("name"),
        define_column("role"),
        define_column("profile", ModelJson(Profile)),
        define_column("desk_secret"),
        define_column("created_at", UtcDateTime),
        define_column("is_demo", sa.Boolean),
        define_column("claimed", sa.Boolean),
        define_column("auto_release", sa.Boolean),
        define_column("mandate_version", sa.Integer),
        define_column("memory_version", sa.Integer),
        define_nullable_column("deleted_at", UtcDateTime),
        define_column("is_published", sa.Boolean),
        define_column("legal_details", ModelJson(LegalDetails), server_default="{}"),
        sa.Index(None, "role", "name"),
    ),
    Account,
    use_identity_map=True,
)
credentials = RowMapper(
    sa.Table(
        "credentials",
        metadata,
        define_primary_key("hash"),
        define_column("kind"),
        define_foreign_key("account_id", "accounts", nullable=True, index=True),
        define_column("scope"),
        define_column("label"),
        define_column("data", Json),
        define_column("created_at", UtcDateTime),
        define_nullable_column("expires_at", UtcDateTime),
        define_foreign_key("user_id", "users", nullable=True, index=True),
    ),
    Credential,
)
grants = RowMapper(
    sa.Table(
        "grants",
        metadata,
        define_foreign_key("agency_id", "accounts", primary_key=True),
        define_foreign_key("talent_id", "accounts", primary_key=True, index=True),
        define_column("status"),
        define_column("created_at", UtcDateTime),
        define_column("can_approve", sa.Boolean),
        define_column("can_loosen", sa.Boolean),
        define_nullable_column("manager_id"),
        define_column("commission", ModelJson(CommissionTerms), server_default="{}"),
        define_nullable_column("requested_commission", ModelJson(CommissionTerms)),
    ),
    Grant,
    controls_access=True,
)
audit_entries = RowMapper(
    sa.Table(
        "audit_entries",
        metadata,
        define_primary_key(),
        define_foreign_key("agency_id", "accounts"),
        define_foreign_key("talent_id", "accounts"),
        define_nullable_column("room_id"),
        define_column("what"),
        define_column("created_at", UtcDateTime),
        define_nullable_column("attribution", ModelJson(Attribution)),
        define_nullable_column("brand_name"),
        define_nullable_column("fee", sa.BigInteger),
        define_nullable_column("currency"),
        sa.Index(None, "talent_id", "id"),
        sa.Index(None, "agency_id", "id"),
    ),
    AuditEntry,
)

IS_MANAGED = accounts.c.claimed | sa.exists().where(
    grants.c.talent_id == accounts.c.id, grants.c.status == "active"
)
"""SQL condition: the account is claimed or has an active agency grant.

Only then can someone reply to a brand.
"""

_BY_HANDLE = accounts.select_by("handle")


def find_account_by_handle(
    tx: Transaction, handle: str, *, include_deleted: bool = False
) -> Account | None:
    """Return the account with `handle`, ignoring case and a leading `@`."""
    normalized_handle = handle.lower().removeprefix("@").replace("\x00", "")
    account = accounts.fetch_first(tx, _BY_HANDLE, handle=normalized_handle)
    return account if account and (include_deleted or not account.deleted_at) else None


def is_account_managed(tx: Transaction, account: Account) -> bool:
    """Return whether the account is claimed by its owner or has an active agency grant."""
    query = sa.select(accounts.c.id).where(accounts.c.id == account.id, IS_MANAGED)
    return account.claimed or tx.execute(query).get_scalar() is not None


def map_accounts_by_id(tx: Transaction, ids: Iterable[str]) -> dict[str, Account]:
    matching_accounts = accounts.fetch_all(tx, accounts.select.where(accounts.c.id.in_(set(ids))))
    return {account.id: account for account in matching_accounts}


def list_accounts_by_name(tx: Transaction, name: str, role: str) -> list[Account]:
    return accounts.fetch_all(tx, accounts.select_by("role", "name"), role=role, name=name)


def is_handle_taken(tx: Transaction, handle: str) -> bool:
    return accounts.fetch_first(tx, _BY_HANDLE, handle=handle) is not None


def list_credentials(tx: Transaction, account_id: str, kind: str) -> list[Credential]:
    query = credentials.select_by("account_id", "kind").order_by(credentials.c.created_at)
    return credentials.fetch_all(tx, query, account_id=account_id, kind=kind)


def revoke_credentials(
    tx: Transaction, account_id: str, *kinds: str, user_id: str | None = None
) -> None:
    """Delete the account's credentials of `kinds`, or only those of `user_id`."""
    conditions = [credentials.c.account_id == account_id, credentials.c.kind.in_(kinds)]
    if user_id:
        conditions.append(credentials.c.user_id == user_id)
    tx.execute(credentials.table.delete().where(*conditions))


def _match_calendar_feeds(account_id: str, subject_id: str) -> sa.ColumnElement[bool]:
    columns = credentials.c
    return sa.and_(
        columns.account_id == account_id, columns.kind == "calendar", columns.label == subject_id
    )


def find_calendar_feed(
    tx: Transaction, account_id: str, user_id: str | None, subject_id: str
) -> Credential | None:
    conditions = _match_calendar_feeds(account_id, subject_id), credentials.c.user_id == user_id
    return credentials.fetch_first(tx, credentials.select.where(*conditions))


def revoke_calendar_feeds(tx: Transaction, agency_id: str, talent_id: str) -> None:
    """Delete the agency's feeds of the talent, so that a later grant does not restore them."""
    tx.execute(credentials.table.delete().where(_match_calendar_feeds(agency_id, talent_id)))


def revoke_user_sessions(tx: Transaction, user_id: str) -> None:
    """Delete the user's sessions and sign-in links, in every account."""
    conditions = credentials.c.user_id == user_id, credentials.c.kind.in_(("session", "link"))
    tx.execute(credentials.table.delete().where(*conditions))
