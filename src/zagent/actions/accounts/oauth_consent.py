"""A user's consent to an OAuth client, and the connections that result from it."""

import re
import secrets
from dataclasses import dataclass
from datetime import timedelta

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.accounts.oauth_tokens import extend_client_lifetime
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_account_member
from zagent.domain.accounts.oauth import OAuthClient, OAuthConnection, OAuthError, check_resource
from zagent.domain.core.errors import ConflictError, InvalidError, NotFoundError
from zagent.store.accounts import accounts
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.oauth import (
    delete_connection,
    list_user_connections,
    oauth_clients,
    oauth_connections,
)

CODE_LIFETIME = timedelta(minutes=5)
MAX_CONNECTIONS = 50
MAX_APPROVALS_PER_HOUR = 60
_CODE_CHALLENGE_PATTERN = re.compile(r"[A-Za-z0-9_-]{43}")


@dataclass(frozen=True)
class AuthorizationRequest:
    """The query of an authorization request. `scope` is ignored, because only one is granted."""

    client_id: str = ""
    redirect_uri: str = ""
    response_type: str = ""
    code_challenge: str = ""
    code_challenge_method: str = ""
    state: str | None = None
    resource: str | None = None


@dataclass(frozen=True)
class ConsentPrompt:
    client: OAuthClient
    fingerprint: str
    """A hash of the client, redirect URI, account and user that the consent page shows."""


def load_consent_prompt(
    tx: Transaction, actor: Actor, request: AuthorizationRequest
) -> ConsentPrompt:
    """Validate `request`. Only an `OAuthError` may be reported to its redirect URI."""
    account = authorize_account_member(tx, actor)
    client = oauth_clients.get(tx, request.client_id)
    if client is None:
        raise InvalidError(
            "This app's client_id is not registered. Remove zagent from the app and add it again."
        )
    if not client.allows_redirect_uri(request.redirect_uri):
        raise InvalidError("This app's redirect_uri is missing, or is not one that it registered.")
    if request.response_type != "code":
        raise OAuthError("response_type must be code.", code="unsupported_response_type")
    is_challenge_valid = _CODE_CHALLENGE_PATTERN.fullmatch(request.code_challenge)
    if request.code_challenge_method != "S256" or not is_challenge_valid:
        raise OAuthError("PKCE is required: send code_challenge, with code_challenge_method S256.")
    check_resource(request.resource, tx.settings.public_url)
    user_id = actor.user.id if actor.user else None
    shown_values = client.id, client.name, request.redirect_uri, account.id, user_id
    return ConsentPrompt(client, hash_secret(repr(shown_values)))


def _list_own_connections(tx: Transaction, actor: Actor) -> list[OAuthConnection]:
    account = authorize_account_member(tx, actor)
    return list_user_connections(tx, account.id, actor.user.id if actor.user else None)


def approve_authorization(
    tx: Transaction, actor: Actor, request: AuthorizationRequest, fingerprint: str
) -> str:
    """Create a connection, and return its authorization code."""
    account = accounts.get_or_raise(tx, actor.account.id, lock=True)
    prompt = load_consent_prompt(tx, actor, request)
    if fingerprint != prompt.fingerprint:
        raise ConflictError("The app's details or your account changed. Check them again.")
    if len(_list_own_connections(tx, actor)) >= MAX_CONNECTIONS:
        raise ConflictError(
            f"You can have at most {MAX_CONNECTIONS} connections. Revoke one under Account."
        )
    counter_name = f"oauth-approvals:{account.id}"
    rate_limits.consume_rate_limit(tx, counter_name, MAX_APPROVALS_PER_HOUR, "hour", "connections")
    extend_client_lifetime(tx, prompt.client.id)
    code = secrets.token_urlsafe(32)
    connection = OAuthConnection(
        id=generate_id("oc"),
        account_id=account.id,
        user_id=actor.user.id if actor.user else None,
        client_id=prompt.client.id,
        client_name=prompt.client.name,
        redirect_uri=request.redirect_uri,
        code_hash=hash_secret(code),
        code_challenge=request.code_challenge,
        created_at=tx.now,
        expires_at=tx.now + CODE_LIFETIME,
    )
    oauth_connections.insert(tx, connection)
    return code


def list_connections(tx: Transaction, actor: Actor) -> list[OAuthConnection]:
    """Return the connections of the actor's user whose authorization code was redeemed."""
    return [item for item in _list_own_connections(tx, actor) if item.refreshed_at]


def revoke_connection(tx: Transaction, actor: Actor, connection_id: str) -> None:
    for connection in _list_own_connections(tx, actor):
        if connection.id == connection_id:
            return delete_connection(tx, connection)
    raise NotFoundError("connection")
