"""Invitations to join or claim an account. Only the emailed link accepts one."""

from datetime import timedelta

from zagent.actions.accounts.claiming import claim_account
from zagent.actions.accounts.credentials import hash_secret, issue_sign_in_link
from zagent.actions.accounts.users import add_membership, ensure_user
from zagent.actions.core import rate_limits
from zagent.domain.accounts.users import Invitation, MemberRole, User
from zagent.domain.core.errors import InvalidError
from zagent.store.accounts import accounts
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import invitations

INVITATION_LINK_LIFETIME = timedelta(days=14)
MAX_INVITATIONS_PER_DAY = 200
_MAX_EMAILS_PER_RECIPIENT_PER_DAY = 2


def build_invitation(
    tx: Transaction, account_id: str, email: str, name: str, role: MemberRole, inviter_id: str
) -> Invitation:
    """Return a new `Invitation` without storing it."""
    return Invitation(generate_id("iv"), account_id, email, name, role, inviter_id, tx.now)


def consume_invitation_quota(tx: Transaction, inviter_id: str, recipient: str) -> None:
    """Count one email from the account `inviter_id` to `recipient`, an address or an account id."""
    rate_limits.consume_rate_limit(
        tx, f"letters:{inviter_id}", MAX_INVITATIONS_PER_DAY, "day", "invitations and requests"
    )
    rate_limits.consume_rate_limit(
        tx,
        f"letters:{hash_secret(recipient)}:{inviter_id}",
        _MAX_EMAILS_PER_RECIPIENT_PER_DAY,
        "day",
        "invitations to one person",
    )


def mark_invitation_requested(tx: Transaction, invitation: Invitation) -> None:
    """Count the email against the inviter's quota, and show the invitation as being sent."""
    consume_invitation_quota(tx, invitation.inviter_id, invitation.email)
    invitations.update(tx, invitation, requested_at=tx.now, sent_at=None, error=None)


def issue_invitation_link(tx: Transaction, invitation: Invitation) -> str:
    invitations.update(tx, invitation, link_expires_at=tx.now + INVITATION_LINK_LIFETIME)
    return issue_sign_in_link(tx, None, INVITATION_LINK_LIFETIME, invitation=invitation.id)


def get_pending_invitation(tx: Transaction, invitation_id: str) -> Invitation:
    """Return the invitation, holding its account's lock in a write transaction."""
    if invitation := invitations.get(tx, invitation_id):
        accounts.get_or_raise(tx, invitation.account_id, lock=True)
        invitation = invitations.get(tx, invitation_id)
    if invitation is None:
        raise InvalidError(
            "This invitation was withdrawn or has already been accepted.", code="link"
        )
    return invitation


def accept_invitation(tx: Transaction, invitation: Invitation) -> User:
    """Make the invited address a user of the account. The caller has verified the address."""
    account = accounts.get_or_raise(tx, invitation.account_id)
    user = ensure_user(tx, invitation.email, invitation.name if account.claimed else account.name)
    if account.claimed:
        invitations.delete(tx, invitation)
        add_membership(tx, account.id, user, invitation.role)
    else:
        claim_account(tx, account, user)
    return user
