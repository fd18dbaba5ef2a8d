"""Tables and queries for OAuth clients and connections. Access tokens are in `credentials`."""

from dataclasses import asdict

import sqlalchemy as sa

from zagent.domain.accounts.oauth import OAuthClient, OAuthConnection
from zagent.store.accounts import credentials
from zagent.store.core.columns import (
    Json,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction

oauth_clients = RowMapper(
    sa.Table(
        "oauth_clients",
        metadata,
        define_primary_key(),
        define_column("name"),
        define_column("redirect_uris", Json),
        define_nullable_column("secret_hash"),
        define_column("expires_at", UtcDateTime),
    ),
    OAuthClient,
)
oauth_connections = RowMapper(
    sa.Table(
        "oauth_connections",
        metadata,
        define_primary_key(),
        define_foreign_key("account_id", "accounts", index=True),
        define_foreign_key("user_id", "users", nullable=True, index=True),
        define_foreign_key("client_id", "oauth_clients", index=True),
        define_column("client_name"),
        define_column("redirect_uri"),
        define_column("code_hash", unique=True),
        define_column("code_challenge"),
        define_column("created_at", UtcDateTime),
        define_column("expires_at", UtcDateTime),
        define_nullable_column("family_hash", unique=True),
        define_nullable_column("refresh_hash"),
        define_nullable_column("refreshed_at", UtcDateTime),
    ),
    OAuthConnection,
)


def upsert_client(tx: Transaction, client: OAuthClient) -> None:
    """Insert `client`, or replace its name and redirect URIs."""
    statement = build_upsert(tx.is_postgres, oauth_clients.table).values(asdict(client))
    changes = {name: statement.excluded[name] for name in ("name", "redirect_uris")}
    tx.execute(statement.on_conflict_do_update(index_elements=["id"], set_=changes))


def find_connection(tx: Transaction, client_id: str, **values: str) -> OAuthConnection | None:
    """Lock and return the client's unexpired connection that has the column `values`."""
    query = oauth_connections.select.filter_by(client_id=client_id, **values)
    match = oauth_connections.fetch_first(tx, query)
    connection = oauth_connections.get(tx, match.id, lock=True) if match else None
    return connection if connection and connection.expires_at > tx.now else None


def list_user_connections(
    tx: Transaction, account_id: str, user_id: str | None
) -> list[OAuthConnection]:
    """Return the user's unexpired connections to the account, oldest first."""
    columns = oauth_connections.c
    query = oauth_connections.select.where(
        columns.account_id == account_id, columns.user_id == user_id, columns.expires_at > tx.now
    )
    return oauth_connections.fetch_all(tx, query.order_by(columns.created_at, columns.id))


def _build_access_token_deletion(connection: OAuthConnection) -> sa.Delete:
    return credentials.table.delete().filter_by(
        account_id=connection.account_id, kind="access", label=connection.id
    )


def delete_expired_access_tokens(tx: Transaction, connection: OAuthConnection) -> None:
    tx.execute(_build_access_token_deletion(connection).where(credentials.c.expires_at <= tx.now))


def delete_connection(tx: Transaction, connection: OAuthConnection) -> None:
    # Deleting the row first waits for a concurrent refresh, whose token is then deleted too.
    oauth_connections.delete(tx, connection)
    tx.execute(_build_access_token_deletion(connection))
