"""An account's members: listing, inviting, promoting and removing them."""

from dataclasses import dataclass
from typing import Literal

from zagent.actions.accounts.credentials import (
    OPERATOR_LINK_LIFETIME,
    issue_sign_in_link,
    issue_token,
)
from zagent.actions.accounts.invitations import build_invitation, mark_invitation_requested
from zagent.actions.accounts.users import add_membership, ensure_user
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    authorize_account_member,
    authorize_account_owner,
)
from zagent.actions.core.events import MemberRemoved, emit_event
from zagent.actions.core.jobs import SendInvitation
from zagent.domain.accounts.accounts import Account, Email
from zagent.domain.accounts.users import Invitation, InvitationStatus, MemberRole, Membership
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.core.values import Name, Value
from zagent.store.accounts import accounts, find_account_by_handle, revoke_credentials
from zagent.store.core.jobs import enqueue_job
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import invitations, list_invitations
from zagent.store.oauth import delete_connection, list_user_connections
from zagent.store.participants import remove_from_brand_rooms
from zagent.store.users import (
    list_account_users,
    list_memberships,
    memberships,
    users,
)

MAX_MEMBERS = 200


class NewMember(Value):
    name: Name
    email: Email
    role: MemberRole = "member"


@dataclass(frozen=True)
class MemberSummary:
    """A user of the account, or an invitation that has not been accepted."""

    id: str
    name: str
    email: str | None
    role: MemberRole
    status: Literal["active"] | InvitationStatus
    error: str | None = None


def _summarize_invitation(invitation: Invitation) -> MemberSummary:
    return MemberSummary(
        invitation.id,
        invitation.name,
        invitation.email,
        invitation.role,
        invitation.status,
        invitation.error,
    )


def _list_account_members(tx: Transaction, account_id: str) -> list[MemberSummary]:
    roles = {row.user_id: row.role for row in list_memberships(tx, account_id)}
    active_members = [
        MemberSummary(user.id, user.name, user.email, roles[user.id], "active")
        for user in list_account_users(tx, account_id)
    ]
    return [*active_members, *map(_summarize_invitation, list_invitations(tx, account_id))]


def list_members(tx: Transaction, actor: Actor) -> list[MemberSummary]:
    return _list_account_members(tx, authorize_account_member(tx, actor).id)


def _lock_and_authorize_account(
    tx: Transaction, actor: Actor, *, requires_owner: bool = True
) -> Account:
    """Authorize under the account's lock, so that two owners cannot remove each other."""
    accounts.get_or_raise(tx, actor.account.id, lock=True)
    return (authorize_account_owner if requires_owner else authorize_account_member)(tx, actor)


def invite_member(tx: Transaction, actor: Actor, params: NewMember) -> MemberSummary:
    """Email an invitation, which replaces any earlier one to that address.

    The result does not depend on whether the address has a user.
    """
    account = _lock_and_authorize_account(tx, actor)
    current_members = _list_account_members(tx, account.id)
    same_member = next((row for row in current_members if row.email == params.email), None)
    if same_member and same_member.status == "active":
        raise ConflictError(f"{params.email} is already a member.", code="already_member")
    if same_member:
        invitations.delete(tx, invitations.get_or_raise(tx, same_member.id))
    elif len(current_members) >= MAX_MEMBERS:
        raise ConflictError(
            f"An account has at most {MAX_MEMBERS} members and invitations. Remove one first.",
            code="too_many_members",
        )
    invitation = invitations.insert(
        tx, build_invitation(tx, account.id, params.email, params.name, params.role, account.id)
    )
    mark_invitation_requested(tx, invitation)
    enqueue_job(tx, SendInvitation(invitation.id))
    return _summarize_invitation(invitation)


def register_member(tx: Transaction, handle: str, params: NewMember) -> dict[str, str]:
    """Add a user to the account `handle`, and return their id, first API token and sign-in link.

    The email address is not verified, so the caller must trust it.
    """
    account = find_account_by_handle(tx, handle)
    if account is None or account.is_placeholder:
        raise NotFoundError("account")
    if not account.claimed:
        raise ConflictError(
            f"{account.name} has not claimed the account, so it cannot have members yet.",
            code="unclaimed",
        )
    user = ensure_user(tx, params.email, params.name)
    add_membership(tx, account.id, user, params.role)
    return {
        "id": user.id,
        "token": issue_token(tx, account.id, label="First token", user=user),
        "link": issue_sign_in_link(tx, account.id, OPERATOR_LINK_LIFETIME, user),
    }


def _require_other_owner(tx: Transaction, account_id: str, user_id: str) -> None:
    if not any(
        membership.role == "owner" and membership.user_id != user_id
        for membership in list_memberships(tx, account_id)
    ):
        raise ConflictError(
            "An account needs an owner. Make another member an owner first.", code="last_owner"
        )


def _lock_membership(tx: Transaction, account_id: str, user_id: str) -> Membership:
    membership = memberships.get(tx, account_id, user_id, lock=True)
    if membership is None:
        raise NotFoundError("member")
    return membership


def set_member_role(
    tx: Transaction, actor: Actor, member_id: str, role: MemberRole
) -> MemberSummary:
    account = _lock_and_authorize_account(tx, actor)
    membership = _lock_membership(tx, account.id, member_id)
    if role != "owner":
        _require_other_owner(tx, account.id, member_id)
    rate_limits.consume_turn_quota(tx, account.id)
    memberships.update(tx, membership, role=role)
    user = users.get_or_raise(tx, member_id)
    return MemberSummary(user.id, user.name, user.email, role, "active")


def rename_user(tx: Transaction, actor: Actor, name: str) -> None:
    """Change the name that the actor's own user has in all their accounts."""
    authorize_account_member(tx, actor)
    if actor.user:
        users.update(tx, actor.user, name=name)


def remove_member(tx: Transaction, actor: Actor, member_id: str) -> None:
    """Withdraw an invitation, or end a membership and revoke its credentials.

    Any member can leave. Only an owner can remove someone else.
    """
    is_leaving = actor.user is not None and actor.user.id == member_id
    account = _lock_and_authorize_account(tx, actor, requires_owner=not is_leaving)
    invitation = invitations.get(tx, member_id)
    if invitation and invitation.account_id == account.id:
        invitations.delete(tx, invitation)
        return
    membership = _lock_membership(tx, account.id, member_id)
    _require_other_owner(tx, account.id, member_id)
    memberships.delete(tx, membership)
    remove_from_brand_rooms(tx, account.id, users.get_or_raise(tx, member_id))
    emit_event(tx, MemberRemoved(account.id, member_id))
    revoke_credentials(tx, account.id, "token", "session", "link", "calendar", user_id=member_id)
    for connection in list_user_connections(tx, account.id, member_id):
        delete_connection(tx, connection)
