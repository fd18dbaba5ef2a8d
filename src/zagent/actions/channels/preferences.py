"""Email and SMS preferences of an account and its users. An agency has no access to a talent's."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from zagent.actions.channels.addresses import (
    ServerAddresses,
    find_server_addresses,
    generate_email_token,
)
from zagent.actions.channels.subscriptions import is_muted, set_muted
from zagent.actions.core.authorization import Actor, authorize_account
from zagent.actions.core.jobs import PollInbox, PollMailboxReplies
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import ChannelSettings, Inbox, PrivateAddress
from zagent.domain.core.errors import ForbiddenError
from zagent.domain.core.values import Value
from zagent.store.channels import mail
from zagent.store.channels.channels import channel_settings
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction


@cache
def list_time_zones() -> list[str]:
    """Return UTC and the geographic time zones, without aliases such as `US/Eastern` and `EST`."""
    regions = ("Africa", "America", "Antarctica", "Asia", "Atlantic", "Australia", "Europe")
    prefixes = (*regions, "Indian", "Pacific")
    return ["UTC", *sorted(zone for zone in available_timezones() if zone.startswith(prefixes))]


def _validate_time_zone(name: str) -> str:
    if name not in list_time_zones():
        raise ValueError("must be a time zone such as Europe/London")
    return name


TimeZone = Annotated[str, AfterValidator(_validate_time_zone)]


class QuietHours(Value):
    quiet_from: Annotated[int, Field(ge=0, le=23)]
    quiet_until: Annotated[int, Field(ge=0, le=23)]
    time_zone: TimeZone


@dataclass(frozen=True)
class ChannelOverview:
    account: Account
    email: str | None
    """The address of the user who is viewing the settings."""
    preferences: ChannelSettings
    server_addresses: ServerAddresses | None
    private_token: str | None
    """The secret in the private address of the user who is viewing the settings."""
    mail_on: bool
    inbox: Inbox | None


def require_channel_account(tx: Transaction, actor: Actor, *roles: str) -> Account:
    """Return the actor's account, rejecting guests, agency delegates and roles not in `roles`."""
    access = authorize_account(tx, actor)
    access.require_permission("person")
    if access.grant:
        raise ForbiddenError(f"Only {access.account.name} can see their email and text settings.")
    if access.account.role == "guest" or (roles and access.account.role not in roles):
        raise ForbiddenError(f"Only {' or '.join(roles or ['signed-in'])} accounts can do this.")
    return access.account


def ensure_channel_settings(tx: Transaction, account_id: str) -> ChannelSettings:
    """Return and lock the account's channel settings, creating them if they are missing."""
    preferences = channel_settings.get(tx, account_id, lock=True)
    return preferences or channel_settings.insert(tx, ChannelSettings(account_id))


def _ensure_private_token(tx: Transaction, actor: Actor) -> str | None:
    """The caller holds the lock on the account's channel settings."""
    if actor.user is None:
        return None
    key = actor.account.id, actor.user.id
    private_address = mail.private_addresses.get(tx, *key) or mail.private_addresses.insert(
        tx, PrivateAddress(*key, generate_email_token())
    )
    return private_address.token


def _delete_private_address(tx: Transaction, account_id: str, user_id: str) -> None:
    if private_address := mail.private_addresses.get(tx, account_id, user_id):
        mail.private_addresses.delete(tx, private_address)


def load_channel_overview(tx: Transaction, actor: Actor) -> ChannelOverview:
    """Load the account's channel settings.

    It needs a write transaction, because the private address is created on first view.
    """
    account = require_channel_account(tx, actor)
    email = actor.user.email if actor.user else None
    mail_on = not (email and is_muted(tx, email))
    preferences = ensure_channel_settings(tx, account.id)
    inbox = mail.find_user_inbox(tx, account.id, actor.user.id if actor.user else "")
    return ChannelOverview(
        account,
        email,
        preferences,
        find_server_addresses(tx.settings),
        _ensure_private_token(tx, actor),
        mail_on,
        inbox,
    )


def set_email_preferences(tx: Transaction, actor: Actor, mail_on: bool, answer_leads: bool) -> None:
    account = require_channel_account(tx, actor)
    if actor.user and actor.user.email:
        set_muted(tx, actor.user.email, not mail_on)
    channel_settings.update(tx, ensure_channel_settings(tx, account.id), answer_leads=answer_leads)


def set_quiet_hours(tx: Transaction, actor: Actor, hours: QuietHours) -> None:
    channel_settings.update(
        tx,
        ensure_channel_settings(tx, require_channel_account(tx, actor, "talent").id),
        **hours.to_json(),
    )


def replace_private_address(tx: Transaction, actor: Actor) -> None:
    """Revoke the user's private address. The next view of the settings creates another."""
    account = require_channel_account(tx, actor, "talent", "agency")
    if actor.user:
        _delete_private_address(tx, account.id, actor.user.id)


def delete_inbox(tx: Transaction, inbox: Inbox) -> None:
    mail.inboxes.delete(tx, inbox)
    jobs.cancel_pending_job(tx, PollInbox(inbox.id))
    jobs.cancel_pending_job(tx, PollMailboxReplies(inbox.id))


def disconnect_member_channels(tx: Transaction, account_id: str, user_id: str) -> None:
    """Remove a former member's private address, phone number and inbox label."""
    _delete_private_address(tx, account_id, user_id)
    preferences = channel_settings.get(tx, account_id, lock=True)
    if preferences and preferences.phone_user_id == user_id:
        channel_settings.update(tx, preferences, phone=None, phone_user_id=None, opted_out=False)
    if inbox := mail.find_user_inbox(tx, account_id, user_id):
        delete_inbox(tx, inbox)
