"""A user's API tokens and browser sessions."""

from dataclasses import dataclass
from datetime import datetime

from zagent.actions.accounts.credentials import hash_secret, issue_token
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_account_member
from zagent.domain.accounts.accounts import Credential, Scope
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.core.values import Name, Value
from zagent.store.accounts import accounts, credentials, list_credentials, revoke_user_sessions
from zagent.store.core.transaction import Transaction

MAX_TOKENS = 50


class NewToken(Value):
    label: Name
    scope: Scope = "assistant"


@dataclass(frozen=True)
class TokenSummary:
    id: str
    label: str
    scope: Scope
    created_at: datetime


def _build_token_summary(credential: Credential) -> TokenSummary:
    token_id = f"tk_{credential.hash[:16]}"
    return TokenSummary(token_id, credential.label, credential.scope, credential.created_at)


def _list_own_tokens(tx: Transaction, actor: Actor) -> list[Credential]:
    """Return the tokens that the actor's user holds for the actor's account."""
    account_tokens = list_credentials(tx, authorize_account_member(tx, actor).id, "token")
    user_id = actor.user.id if actor.user else None
    return [token for token in account_tokens if token.user_id == user_id]


def list_tokens(tx: Transaction, actor: Actor) -> list[TokenSummary]:
    return [_build_token_summary(credential) for credential in _list_own_tokens(tx, actor)]


def create_token(tx: Transaction, actor: Actor, params: NewToken) -> tuple[TokenSummary, str]:
    """Create an API token, and return it with its secret, which cannot be retrieved later."""
    accounts.get_or_raise(tx, actor.account.id, lock=True)
    if len(_list_own_tokens(tx, actor)) >= MAX_TOKENS:
        raise ConflictError(f"You can have at most {MAX_TOKENS} tokens. Revoke one first.")
    secret = issue_token(tx, actor.account.id, params.scope, params.label, actor.user)
    return _build_token_summary(credentials.get_or_raise(tx, hash_secret(secret))), secret


def revoke_token(tx: Transaction, actor: Actor, token_id: str) -> None:
    for credential in _list_own_tokens(tx, actor):
        if _build_token_summary(credential).id == token_id:
            return credentials.delete(tx, credential)
    raise NotFoundError("token")


def revoke_all_sessions(tx: Transaction, actor: Actor) -> None:
    """Revoke the user's sessions, and their unused sign-in links, which could create new ones."""
    authorize_account_member(tx, actor)
    if actor.user:
        rate_limits.consume_turn_quota(tx, actor.account.id)
        tx.require_exclusive_lock()  # A link that is being consumed would leave a session behind.
        revoke_user_sessions(tx, actor.user.id)
