"""Reading and changing an account's legal name, address and tax id."""

from zagent.actions.accounts.accounts import enqueue_offer_name_updates
from zagent.actions.core.authorization import (
    AccountAccess,
    Actor,
    authorize_account,
    is_account_owner,
)
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.domain.core.errors import ForbiddenError
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction

LEGAL_DETAILS_PATH = "/account/legal-details"


def authorize_legal_details(
    tx: Transaction, actor: Actor, audit_action: str | None = None
) -> AccountAccess:
    access = authorize_account(tx, actor, audit_action)
    if access.account.role in ("guest", "operator"):
        raise ForbiddenError("Only talent, brand and agency accounts have legal details.")
    return access


def can_edit_legal_details(tx: Transaction, access: AccountAccess) -> bool:
    """An owner can edit them, and so can the agency of a talent who has not claimed the account."""
    return not access.account.claimed if access.grant else is_account_owner(tx, access.actor)


def get_legal_details(tx: Transaction, actor: Actor) -> LegalDetails:
    return authorize_legal_details(tx, actor).account.legal_details


def set_legal_details(tx: Transaction, actor: Actor, details: LegalDetails) -> LegalDetails:
    access = authorize_legal_details(tx, actor, "changed the legal details")
    save_legal_details(tx, access, details)
    return details


def save_legal_details(tx: Transaction, access: AccountAccess, details: LegalDetails) -> None:
    access.require_permission("person")
    account = accounts.get_or_raise(tx, access.account.id, lock=True)
    if not can_edit_legal_details(tx, access):
        raise ForbiddenError(
            f"Only an owner of {account.name} can change its legal details.", code="needs_owner"
        )
    if details != account.legal_details:
        accounts.update(tx, account, legal_details=details)
        enqueue_offer_name_updates(tx, account.id)
