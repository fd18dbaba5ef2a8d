"""Claiming an agency-created account."""

from zagent.actions.accounts.users import add_membership
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.users import User
from zagent.store.accounts import accounts, grants, revoke_credentials
from zagent.store.agencies.roster import roster_entries
from zagent.store.billing import payments
from zagent.store.billing.transfers import reassign_unsent_invoices
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import delete_invitations

AGENCIES_PATH = "/account/agencies"


def claim_account(tx: Transaction, talent: Account, owner: User) -> None:
    """Give `talent` to `owner`, reset its grants to `requested` and clear its payment details.

    Claiming is not consent, because any agency can create an account in any name.
    The payment details move to the roster entry, from which the talent can restore them.
    """
    tx.require_exclusive_lock()
    accounts.update(tx, accounts.get_or_raise(tx, talent.id, lock=True), claimed=True)
    add_membership(tx, talent.id, owner, "owner")
    delete_invitations(tx, [talent.id])
    revoke_credentials(tx, talent.id, "link")
    payment_details = payments.load_payout_settings(tx, talent.id).payment_details
    if payment_details:
        payments.save_payout_settings(tx, talent.id, payment_details="")
    for grant in grants.fetch_all(tx, grants.select_by("talent_id"), talent_id=talent.id):
        grants.update(tx, grant, status="requested", created_at=tx.now)
        reassign_unsent_invoices(tx, grant.agency_id, talent.id)
        if payment_details and (entry := roster_entries.get(tx, grant.agency_id, talent.id)):
            roster_entries.update(tx, entry, payment_details=payment_details)
