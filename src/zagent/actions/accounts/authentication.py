"""Sign-in by single-use link, which verifies the email address and creates a missing account."""

from dataclasses import dataclass
from typing import Literal

from zagent.actions.accounts.accounts import create_account
from zagent.actions.accounts.claiming import AGENCIES_PATH, claim_account
from zagent.actions.accounts.credentials import (
    find_valid_credential,
    issue_session,
)
from zagent.actions.accounts.invitations import accept_invitation, get_pending_invitation
from zagent.actions.accounts.users import ensure_user
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor
from zagent.actions.core.events import GuestSignedIn, emit_event
from zagent.actions.core.jobs import SendInvitation, SendSignInLink
from zagent.domain.accounts.accounts import Account, Credential, Email
from zagent.domain.accounts.users import Invitation, User
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import Name, Value
from zagent.store.accounts import accounts, credentials
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import invitations, list_expired_invitations, list_invitations
from zagent.store.onboarding.interviews import find_latest_interview
from zagent.store.users import find_owner, find_user_by_email, list_user_accounts, users

_ADDRESSES_PER_CLIENT = 5
_MAX_RESENT_INVITATIONS = 3


class SignIn(Value):
    email: Email
    name: Name | None = None
    role: Literal["talent", "brand", "agency"] | None = None


@dataclass(frozen=True)
class LinkTarget:
    link: Credential
    email: str | None
    user: User | None
    account: Account | None
    """None if the link creates an account."""
    invitation: Invitation | None = None


@dataclass(frozen=True)
class SignInResult:
    account: Account
    session: str
    next_path: str | None
    is_new: bool
    user: User | None


def request_sign_in(
    tx: Transaction,
    request: SignIn,
    client: str,
    guest: Actor | None = None,
    next_path: str | None = None,
    is_participant: bool = False,
) -> None:
    """Enqueue a sign-in email. The response does not reveal whether the address has an account."""
    limit = tx.settings.sign_ins_per_hour
    rate_limits.consume_rate_limit(
        tx, f"sign-in:{request.email}", limit, "hour", "sign-in links to one address"
    )
    rate_limits.consume_rate_limit(
        tx, f"sign-in-from:{client}", limit * _ADDRESSES_PER_CLIENT, "hour", "sign-ins"
    )
    # Store the guest id with the link, so that the guest's rooms can be claimed on another device.
    guest_id = guest.account.id if guest and guest.account.role == "guest" else None
    jobs.enqueue_job(
        tx,
        SendSignInLink(
            request.email, request.name, request.role, guest_id, next_path, is_participant
        ),
    )
    # Signing in accepts no invitation, so someone whose link has expired gets a new one.
    for invitation in list_expired_invitations(tx, request.email, _MAX_RESENT_INVITATIONS):
        invitations.update(tx, invitation, sent_at=None, requested_at=tx.now)
        jobs.enqueue_job(tx, SendInvitation(invitation.id))


def _get_valid_link(tx: Transaction, secret: str) -> Credential:
    link = find_valid_credential(tx, secret, "link", lock=True)
    if link is None:
        raise InvalidError(
            "This link has expired or was already used. Ask for a new one.", code="link"
        )
    return link


def _select_default_account(tx: Transaction, user: User, role: str | None) -> Account | None:
    """Return the user's first account of `role`, or else their first account of any role."""
    user_accounts = list_user_accounts(tx, user.id)
    return min(user_accounts, key=lambda account: account.role != role, default=None)


def preview_sign_in_link(tx: Transaction, secret: str) -> LinkTarget:
    """Return what the link signs in to, without consuming it: mail scanners open links."""
    link = _get_valid_link(tx, secret)
    if invitation_id := link.data.get("invitation"):
        invitation = get_pending_invitation(tx, invitation_id)
        account = accounts.get(tx, invitation.account_id)
        return LinkTarget(link, invitation.email, None, account, invitation)
    email = link.data.get("email")
    user = users.get(tx, link.user_id) if link.user_id else None
    if link.account_id:
        account = accounts.get(tx, link.account_id, lock=True)
    else:
        user = user or find_user_by_email(tx, link.data["email"])
        account = _select_default_account(tx, user, link.data.get("role")) if user else None
    return LinkTarget(link, user.email if user else email, user, account)


def _is_onboarding_sign_up(tx: Transaction, link: Credential, guest_ids: list[str]) -> bool:
    """Return whether a new talent began onboarding as a guest, or chose their role on a page.

    A sign-up through the API names the role in its request, and has no confirmation step.
    """
    return not link.data.get("role") or any(
        find_latest_interview(tx, guest_id, "talent") for guest_id in guest_ids
    )


def _create_claiming_user(tx: Transaction, talent: Account, verified_email: str | None) -> User:
    """Return the owner for an unclaimed account that a link signs in to directly.

    An operator's link verifies no address, so it never signs in as an existing user.
    """
    unused_emails = (
        invitation.email
        for invitation in list_invitations(tx, talent.id)
        if not find_user_by_email(tx, invitation.email)
    )
    return ensure_user(tx, verified_email or next(unused_emails, None), talent.name)


def consume_sign_in_link(
    tx: Transaction, secret: str, details: SignIn | None = None, guest: Actor | None = None
) -> SignInResult:
    """Consume the link, create or join its account, claim the guest's rooms and issue a session.

    `details` supplies a new account's name and role if the sign-in request omitted them.
    """
    target = preview_sign_in_link(tx, secret)
    link, account, user = target.link, target.account, target.user
    credentials.delete(tx, link)
    is_claim = account is not None and not account.claimed
    is_new = account is None or is_claim
    current_guest_id = guest.account.id if guest and guest.account.role == "guest" else None
    guest_ids = list(dict.fromkeys(filter(None, (link.data.get("guest_id"), current_guest_id))))
    if account is None:
        values = {**link.data, **(details.to_json() if details else {})}
        if not values.get("name") or not values.get("role"):
            raise InvalidError("A new account needs a name and a role.", code="details_needed")
        account = create_account(tx, values["name"], values["role"], target.email)
        if account.role == "talent" and _is_onboarding_sign_up(tx, link, guest_ids):
            accounts.update(tx, account, is_published=False)
    elif target.invitation:
        user = accept_invitation(tx, target.invitation)
    elif is_claim:
        user = _create_claiming_user(tx, account, target.email)
        claim_account(tx, account, user)
    for guest_id in guest_ids:
        emit_event(tx, GuestSignedIn(account, guest_id, user))
    next_path = AGENCIES_PATH if is_claim else link.data.get("next")
    user = user or find_owner(tx, account.id)
    return SignInResult(account, issue_session(tx, account.id, user), next_path, is_new, user)
