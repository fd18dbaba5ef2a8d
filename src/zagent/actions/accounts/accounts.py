"""Account creation, public profiles and preferences."""

import secrets
from dataclasses import asdict
from typing import Any, Literal

from zagent.actions.accounts.credentials import (
    OPERATOR_LINK_LIFETIME,
    issue_sign_in_link,
    issue_token,
)
from zagent.actions.accounts.users import add_membership, ensure_user
from zagent.actions.core.authorization import (
    Actor,
    authorize_account,
    authorize_talent,
    require_operator,
)
from zagent.actions.core.jobs import UpdateOfferNames
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.accounts import Account, Email, Profile
from zagent.domain.accounts.handles import append_handle_number, derive_handle
from zagent.domain.accounts.users import Invitation, User
from zagent.domain.conversations.views import Party
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from zagent.domain.core.values import Name, Role, Value
from zagent.store.accounts import (
    accounts,
    find_account_by_handle,
    is_account_managed,
    is_handle_taken,
)
from zagent.store.core.columns import generate_id
from zagent.store.core.jobs import enqueue_job
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import list_open_offer_room_ids
from zagent.store.invitations import list_invitations
from zagent.store.users import find_owner, find_user_by_email, list_account_users, users

_MAX_SEQUENTIAL_HANDLE_SUFFIX = 20


class NewAccount(Value):
    name: Name
    role: Literal["talent", "brand", "agency", "operator"]
    email: Email | None = None


def build_account(tx: Transaction, name: str, role: Role, handle: str) -> Account:
    """Return a new `Account` without storing it."""
    return Account(generate_id("ac"), handle, name, role, Profile(), secrets.token_hex(), tx.now)


def generate_unique_handle(tx: Transaction, name: str) -> str:
    handle = base_handle = derive_handle(name)
    suffix = 1
    while is_handle_taken(tx, handle):
        suffix = (
            suffix + 1
            if suffix < _MAX_SEQUENTIAL_HANDLE_SUFFIX
            else _MAX_SEQUENTIAL_HANDLE_SUFFIX + secrets.randbelow(10**9)
        )
        handle = append_handle_number(base_handle, suffix)
    return handle


def create_account(
    tx: Transaction, name: str, role: Role, email: str | None = None, *, is_demo: bool = False
) -> Account:
    """Create an account whose owner is the user with `email`, or else a new user."""
    account = build_account(tx, name, role, generate_unique_handle(tx, name))
    account.is_demo = is_demo
    accounts.insert(tx, account)
    add_membership(tx, account.id, ensure_user(tx, email, name), "owner")
    if role == "brand":
        create_room(tx, "campaign", account)
    create_room(tx, "home", account)
    return account


def create_guest(tx: Transaction, name: str = "Guest") -> Account:
    # User handles cannot contain an underscore, so a guest's handle never collides with one.
    return accounts.insert(tx, build_account(tx, name, "guest", generate_id("guest")))


def register_account(tx: Transaction, params: NewAccount) -> dict[str, str]:
    """Create an account and return its id, handle, first API token and sign-in link.

    The email address is not verified, so the caller must trust it.
    """
    if params.email and find_user_by_email(tx, params.email):
        raise ConflictError(
            f"A user with the address {params.email} already exists.", code="email_taken"
        )
    account = create_account(tx, params.name, params.role, params.email)
    return {
        "id": account.id,
        "handle": account.handle,
        "token": issue_token(tx, account.id, label="First token"),
        "link": issue_sign_in_link(tx, account.id, OPERATOR_LINK_LIFETIME),
    }


def issue_sign_in_link_for_handle(tx: Transaction, handle: str) -> str:
    account = find_account_by_handle(tx, handle)
    if account is None:
        raise NotFoundError("account")
    return issue_sign_in_link(tx, account.id, OPERATOR_LINK_LIFETIME)


def register_account_as_operator(
    tx: Transaction, actor: Actor, params: NewAccount
) -> dict[str, str]:
    require_operator(actor)
    return register_account(tx, params)


def describe_account(tx: Transaction, actor: Actor) -> dict[str, Any]:
    """Return the fields of the account acted for, with the calling user and an address."""
    access = authorize_account(tx, actor)
    account = access.account
    contact: User | Invitation | None = actor.user
    if access.grant:
        contact = find_owner(tx, account.id) or next(iter(list_invitations(tx, account.id)), None)
    return {**asdict(account), "email": contact.email if contact else None, "user": actor.user}


def get_public_talent(tx: Transaction, handle: str) -> Account:
    """Return the talent with `handle`, unless it is a placeholder, unpublished or unmanaged."""
    talent = find_account_by_handle(tx, handle)
    if (
        talent is None
        or talent.role != "talent"
        or talent.is_placeholder
        or not talent.is_published
        or not is_account_managed(tx, talent)
    ):
        raise NotFoundError("talent")
    return talent


def get_public_profile(tx: Transaction, handle: str) -> Party:
    return Party.from_account(get_public_talent(tx, handle))


def enqueue_offer_name_updates(tx: Transaction, account_id: str) -> None:
    # Use one job per offer, because the lock order is room first, then account.
    for room_id in list_open_offer_room_ids(tx, account_id):
        enqueue_job(tx, UpdateOfferNames(room_id))


def publish_profile(tx: Transaction, actor: Actor, name: str, profile: Profile) -> Account:
    access = authorize_account(tx, actor, "changed the public profile")
    access.require_permission("person")
    if name != access.account.name:
        enqueue_offer_name_updates(tx, access.account.id)
        # A user who signed up as the account, and has no name of their own, follows its name.
        for user in list_account_users(tx, access.account.id):
            if user.name == access.account.name:
                users.update(tx, user, name=name)
    return accounts.update(tx, access.account, name=name, profile=profile)


def set_auto_release(tx: Transaction, actor: Actor, is_enabled: bool) -> Account:
    """Set whether the persona may send a reviewed message draft for the talent."""
    access = authorize_talent(tx, actor)
    access.require_permission("person")
    if access.grant:
        raise ForbiddenError("Only the talent can let their agent send drafts.")
    return accounts.update(tx, access.account, auto_release=is_enabled)


MAX_BOUNDARIES = 30


def update_boundaries(
    tx: Transaction, account: Account, added_line: str | None, removed_line: str | None = None
) -> None:
    """Add and remove one line of the boundaries on the account's public profile."""
    remaining_lines = [line for line in account.profile.boundaries if line != removed_line]
    boundaries = list(
        dict.fromkeys([*remaining_lines, added_line] if added_line else remaining_lines)
    )
    if len(boundaries) > MAX_BOUNDARIES:
        raise InvalidError(
            f"A profile holds at most {MAX_BOUNDARIES} boundaries. Remove one first."
        )
    profile = Profile(**{**account.profile.to_json(), "boundaries": boundaries})
    accounts.update(tx, account, profile=profile)
