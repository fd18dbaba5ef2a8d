"""Issues, rotates and revokes the tokens of an OAuth connection."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import NoReturn

from zagent.actions.accounts.credentials import (
    find_valid_credential,
    hash_secret,
    issue_access_token,
)
from zagent.actions.core import rate_limits
from zagent.domain.accounts.oauth import OAuthConnection, OAuthError
from zagent.store.core.transaction import CommitThenRaiseError, Transaction
from zagent.store.oauth import (
    delete_connection,
    delete_expired_access_tokens,
    find_connection,
    oauth_clients,
    oauth_connections,
)

REFRESH_TOKEN_LIFETIME = timedelta(days=90)
CLIENT_LIFETIME = 2 * REFRESH_TOKEN_LIFETIME
"""A client outlives its connections, so that it can reconnect under the id that it stored."""
CONCURRENT_REFRESH_PERIOD = timedelta(seconds=10)
"""A replay this soon after a rotation is a race within the client, and revokes nothing."""
MAX_REFRESHES_PER_HOUR = 120


@dataclass(frozen=True)
class TokenPair:
    access_token: str
    refresh_token: str


def extend_client_lifetime(tx: Transaction, client_id: str) -> None:
    client = oauth_clients.get_or_raise(tx, client_id)
    oauth_clients.update(tx, client, expires_at=tx.now + CLIENT_LIFETIME)


def _issue_tokens(tx: Transaction, connection: OAuthConnection, family: str) -> TokenPair:
    refresh_token = f"{family}.{secrets.token_urlsafe(32)}"
    oauth_connections.update(
        tx,
        connection,
        family_hash=hash_secret(family),
        refresh_hash=hash_secret(refresh_token),
        refreshed_at=tx.now,
        expires_at=tx.now + REFRESH_TOKEN_LIFETIME,
    )
    extend_client_lifetime(tx, connection.client_id)
    delete_expired_access_tokens(tx, connection)
    return TokenPair(issue_access_token(tx, connection), refresh_token)


def _reject_replay(tx: Transaction, connection: OAuthConnection, parameter_name: str) -> NoReturn:
    """Revoke `connection`, because one of the two holders of its secret is not the client."""
    delete_connection(tx, connection)
    detail = f"{parameter_name} was already used, so the connection is revoked. Connect again."
    raise CommitThenRaiseError(OAuthError(detail, code="invalid_grant"))


def _build_invalid_grant_error(parameter_name: str) -> OAuthError:
    return OAuthError(f"{parameter_name} is unknown, expired or revoked.", code="invalid_grant")


def _get_family(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]


def find_connection_by_code(tx: Transaction, client_id: str, code: str) -> OAuthConnection | None:
    return find_connection(tx, client_id, code_hash=hash_secret(code))


def _find_connection_by_family(
    tx: Transaction, client_id: str, refresh_token: str
) -> OAuthConnection | None:
    return find_connection(tx, client_id, family_hash=hash_secret(_get_family(refresh_token)))


def redeem_code(tx: Transaction, client_id: str, code: str) -> TokenPair:
    """Exchange `code` for tokens. The caller has checked its PKCE verifier and redirect URI."""
    connection = find_connection_by_code(tx, client_id, code)
    if connection is None:
        raise _build_invalid_grant_error("code")
    if connection.refreshed_at:
        _reject_replay(tx, connection, "code")
    return _issue_tokens(tx, connection, f"zr_{secrets.token_urlsafe(16)}")


def rotate_refresh_token(tx: Transaction, client_id: str, refresh_token: str) -> TokenPair:
    connection = _find_connection_by_family(tx, client_id, refresh_token)
    if connection is None or connection.refreshed_at is None:
        raise _build_invalid_grant_error("refresh_token")
    if connection.refresh_hash != hash_secret(refresh_token):
        if tx.now - connection.refreshed_at < CONCURRENT_REFRESH_PERIOD:
            raise _build_invalid_grant_error("refresh_token")
        _reject_replay(tx, connection, "refresh_token")
    counter_name = f"oauth-refreshes:{connection.id}"
    rate_limits.consume_rate_limit(tx, counter_name, MAX_REFRESHES_PER_HOUR, "hour", "refreshes")
    return _issue_tokens(tx, connection, _get_family(refresh_token))


def revoke_connection_by_token(tx: Transaction, client_id: str, token: str) -> None:
    """Revoke the client's connection that the access or refresh `token` belongs to, if any."""
    if credential := find_valid_credential(tx, token, "access"):
        connection = find_connection(tx, client_id, id=credential.label)
    else:
        connection = _find_connection_by_family(tx, client_id, token)
    if connection:
        delete_connection(tx, connection)
