"""Who must add the payment details that an invoice lacks, and on which page."""

from dataclasses import dataclass

from zagent.actions.core.authorization import Actor
from zagent.domain.accounts.handles import build_account_path
from zagent.store.accounts import map_accounts_by_id
from zagent.store.billing.payments import load_payout_settings
from zagent.store.core.transaction import Transaction

_PAYOUTS_PATH = "/account/payouts"


@dataclass(frozen=True)
class MissingPaymentDetails:
    issuer_name: str
    is_reader_issuer: bool
    path: str | None
    """The issuer's payout settings. None for a talent whose agency is the issuer."""


def find_missing_payment_details(
    tx: Transaction, actor: Actor, issuer_id: str
) -> MissingPaymentDetails | None:
    """The caller must have authorized `actor` for the host side of the invoice's room."""
    if load_payout_settings(tx, issuer_id).payment_details:
        return None
    issuer = map_accounts_by_id(tx, [issuer_id])[issuer_id]
    is_reader_issuer = issuer.id == actor.account.id
    path = _PAYOUTS_PATH if is_reader_issuer else None
    if actor.account.role == "agency" and (is_reader_issuer or issuer.role == "talent"):
        path = build_account_path(issuer.handle, _PAYOUTS_PATH)
    return MissingPaymentDetails(issuer.name, is_reader_issuer, path)
