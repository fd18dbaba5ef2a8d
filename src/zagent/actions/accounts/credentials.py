"""API tokens, browser sessions and single-use links. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from zagent.actions.core.authorization import Actor, find_active_grant
from zagent.domain.accounts.accounts import Account, Credential, CredentialKind, Scope
from zagent.domain.accounts.oauth import MCP_PATH, OAUTH_SCOPE, OAuthConnection
from zagent.domain.accounts.users import User
from zagent.domain.core.errors import UnauthenticatedError
from zagent.domain.core.values import Side
from zagent.store.accounts import accounts, credentials, find_account_by_handle
from zagent.store.core.transaction import Transaction
from zagent.store.users import find_owner, list_user_accounts, users

SESSION_LIFETIME = timedelta(days=30)
EMAILED_LINK_LIFETIME = timedelta(minutes=30)
OPERATOR_LINK_LIFETIME = timedelta(days=7)
SIGNING_LINK_LIFETIME = timedelta(days=14)
ACCESS_TOKEN_LIFETIME = timedelta(hours=1)
_INVALID_CREDENTIAL_MESSAGE = "This token or session is not valid. Sign in again."


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _issue_credential(
    tx: Transaction,
    kind: CredentialKind,
    account_id: str | None,
    user: User | None,
    lifetime: timedelta | None,
    scope: Scope = "full",
    label: str = "",
    data: dict[str, Any] | None = None,
) -> str:
    """Store the hash of a new secret, and return the secret.

    Without `user`, the credential belongs to the account's first owner.
    """
    user = user or (find_owner(tx, account_id) if account_id else None)
    secret = f"z{kind[0]}_{secrets.token_urlsafe(32)}"
    expires_at = tx.now + lifetime if lifetime else None
    credential = Credential(
        hash_secret(secret), kind, account_id, scope, label, data or {}, tx.now, expires_at
    )
    credential.user_id = user.id if user else None
    credentials.insert(tx, credential)
    return secret


def issue_token(
    tx: Transaction,
    account_id: str,
    scope: Scope = "full",
    label: str = "",
    user: User | None = None,
) -> str:
    return _issue_credential(tx, "token", account_id, user, None, scope, label)


def issue_access_token(tx: Transaction, connection: OAuthConnection) -> str:
    """Return an OAuth access token for the MCP endpoint. Its label is the connection's id."""
    user = users.get_or_raise(tx, connection.user_id) if connection.user_id else None
    data = {"audience": tx.settings.public_url + MCP_PATH}
    return _issue_credential(
        tx,
        "access",
        connection.account_id,
        user,
        ACCESS_TOKEN_LIFETIME,
        OAUTH_SCOPE,
        connection.id,
        data,
    )


def issue_session(tx: Transaction, account_id: str, user: User | None = None) -> str:
    """Return the secret of a new session whose default account is `account_id`."""
    return _issue_credential(tx, "session", account_id, user, SESSION_LIFETIME)


def issue_sign_in_link(
    tx: Transaction,
    account_id: str | None,
    lifetime: timedelta,
    user: User | None = None,
    **data: Any,
) -> str:
    secret = _issue_credential(tx, "link", account_id, user, lifetime, data=data)
    return f"{tx.settings.public_url}/sign-in/{secret}"


def issue_signing_link(tx: Transaction, offer_id: str, version: int, email: str) -> str:
    """Return a URL at which `email` can sign one offer. It signs nobody in."""
    data = {"offer_id": offer_id, "version": version, "email": email}
    secret = _issue_credential(tx, "offer", None, None, SIGNING_LINK_LIFETIME, data=data)
    return f"{tx.settings.public_url}/sign/{secret}"


def issue_calendar_feed_url(
    tx: Transaction, actor: Actor, subject_id: str, is_managed_only: bool
) -> str:
    """Return a URL that only reads the calendar of the account `subject_id`, which is its label."""
    data = {"is_managed_only": is_managed_only}
    secret = _issue_credential(
        tx, "calendar", actor.account.id, actor.user, None, label=subject_id, data=data
    )
    return f"{tx.settings.public_url}/calendar/{secret}/feed.ics"


def find_valid_credential(
    tx: Transaction, secret: str, *kinds: str, lock: bool = False
) -> Credential | None:
    """Return the unexpired credential for `secret` if its kind is one of `kinds`."""
    credential = credentials.get(tx, hash_secret(secret), lock=lock)
    if credential is None or credential.kind not in kinds:
        return None
    return None if credential.expires_at and credential.expires_at <= tx.now else credential


def authenticate_actor(
    tx: Transaction,
    secret: str,
    acting_for: str | None = None,
    operator_side: Side | None = None,
    request_path: str = "",
) -> Actor:
    """Return the actor of a token or session.

    `acting_for` is the handle of a talent that the actor's agency represents or, for a session,
    of any account of its user. Authorization rejects any other handle. An OAuth access token is
    valid only if `request_path` is its audience.
    """
    credential = find_valid_credential(tx, secret, "token", "session", "access")
    if credential is None:
        raise UnauthenticatedError(_INVALID_CREDENTIAL_MESSAGE)
    if (
        credential.kind == "access"
        and credential.data["audience"] != tx.settings.public_url + request_path
    ):
        raise UnauthenticatedError(f"This token is valid only at {credential.data['audience']}.")
    load_account = partial(accounts.get, tx, credential.account_id)
    with tx.prefetch(load_account, partial(users.get, tx, credential.user_id)):
        account = load_account()
        user = users.get(tx, credential.user_id) if credential.user_id else None
    if account is None or account.deleted_at:
        raise UnauthenticatedError(_INVALID_CREDENTIAL_MESSAGE)
    actor = Actor(account, credential.scope, None, operator_side, user)
    if not acting_for:
        return actor
    if user and credential.kind == "session":
        return _select_account(tx, actor, acting_for, list_user_accounts(tx, user.id))
    return _select_account(tx, actor, acting_for, [account])


def _select_account(
    tx: Transaction, actor: Actor, handle: str, own_accounts: list[Account]
) -> Actor:
    """Return `actor` as the one of `own_accounts` that is, or that represents, `handle`."""
    if target := find_account_by_handle(tx, handle):
        if any(account.id == target.id for account in own_accounts):
            return replace(actor, account=target)
        for account in own_accounts:
            agency_actor = replace(actor, account=account, acting_for=target.handle)
            if find_active_grant(tx, agency_actor, target.id):
                return agency_actor
    return replace(actor, acting_for=handle)


def sign_out(tx: Transaction, secret: str) -> None:
    if credential := find_valid_credential(tx, secret, "session"):
        credentials.delete(tx, credential)
