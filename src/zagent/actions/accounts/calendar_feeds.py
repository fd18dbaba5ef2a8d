"""The secret URL of a calendar feed. A user has at most one for each account that they act as."""

from dataclasses import dataclass
from datetime import datetime

from zagent.actions.accounts.credentials import find_valid_credential, issue_calendar_feed_url
from zagent.actions.core.authorization import (
    AccountAccess,
    Actor,
    authorize_account,
    find_active_grant,
    record_audit_entry,
    require_role,
)
from zagent.domain.accounts.accounts import Account, Credential
from zagent.domain.core.errors import NotFoundError
from zagent.store.accounts import accounts, credentials, find_calendar_feed
from zagent.store.core.transaction import Transaction
from zagent.store.users import memberships


@dataclass(frozen=True)
class FeedStatus:
    is_active: bool
    created_at: datetime | None = None
    is_managed_only: bool = False


def _authorize_feed(tx: Transaction, actor: Actor) -> tuple[AccountAccess, Credential | None]:
    require_role(actor, "talent", "agency")
    access = authorize_account(tx, actor)
    access.require_permission("person")
    accounts.get_or_raise(tx, actor.account.id, lock=True)
    user_id = actor.user.id if actor.user else None
    return access, find_calendar_feed(tx, actor.account.id, user_id, access.account.id)


def get_feed_status(tx: Transaction, actor: Actor) -> FeedStatus:
    if feed := _authorize_feed(tx, actor)[1]:
        return FeedStatus(True, feed.created_at, feed.data["is_managed_only"])
    return FeedStatus(False)


def create_feed(tx: Transaction, actor: Actor, is_managed_only: bool = False) -> str:
    """Replace the user's feed, and return its URL, which cannot be retrieved later."""
    access, previous_feed = _authorize_feed(tx, actor)
    if previous_feed:
        credentials.delete(tx, previous_feed)
    else:
        record_audit_entry(tx, access, "subscribed to the calendar")
    is_managed_only = is_managed_only and access.account.role == "agency"
    return issue_calendar_feed_url(tx, actor, access.account.id, is_managed_only)


def revoke_feed(tx: Transaction, actor: Actor) -> None:
    if feed := _authorize_feed(tx, actor)[1]:
        credentials.delete(tx, feed)


def authenticate_feed(tx: Transaction, secret: str) -> tuple[Account, str | None]:
    """Return the account whose calendar `secret` reads, and the manager that it is limited to."""
    feed = find_valid_credential(tx, secret, "calendar")
    if not (feed and feed.account_id and memberships.get(tx, feed.account_id, feed.user_id)):
        raise NotFoundError("calendar")
    holder = accounts.get_or_raise(tx, feed.account_id)
    if feed.label != holder.id and not find_active_grant(tx, Actor(holder), feed.label):
        raise NotFoundError("calendar")
    manager_id = feed.user_id if feed.data["is_managed_only"] else None
    return accounts.get_or_raise(tx, feed.label), manager_id
