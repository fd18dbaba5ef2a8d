"""Which agency earns commission on a deal, and who may see that it does."""

from dataclasses import dataclass, replace

from zagent.actions.core.authorization import Actor, authorize_room_row
from zagent.domain.accounts.accounts import Grant
from zagent.domain.billing.invoices import DealBilling
from zagent.domain.deals.offer import Offer
from zagent.store.accounts import accounts, grants
from zagent.store.billing.invoices import deal_billings, list_deal_payments
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import list_approvals, offers

_TALENT_GRANTS = grants.select_by("talent_id", "status")


@dataclass(frozen=True)
class DealCommission:
    agency_name: str
    commission_percent: float
    collects_payments: bool
    earned_amount: int
    currency: str


def _find_deal_grant(tx: Transaction, offer: Offer) -> Grant | None:
    """Prefer the agency that approved the deal, then the oldest grant with commission terms."""
    active_grants = grants.fetch_all(tx, _TALENT_GRANTS, talent_id=offer.talent_id, status="active")
    if len(active_grants) < 2:
        return next(iter(active_grants), None)
    approver_ids = {
        approval.account_id
        for approval in list_approvals(tx, offer.id)
        if approval.version == offer.version
    }
    return min(
        active_grants,
        key=lambda grant: (
            grant.agency_id not in approver_ids,
            grant.commission.is_empty,
            grant.created_at,
            grant.agency_id,
        ),
    )


def freeze_commission(tx: Transaction, offer: Offer, billing: DealBilling) -> DealBilling:
    """Return `billing` with the agency, rate and issuer that the talent has agreed to."""
    grant = _find_deal_grant(tx, offer)
    if grant is None:
        return billing
    return replace(
        billing,
        agency_id=grant.agency_id,
        commission_percent=grant.commission.commission_percent,
        issuer_id=grant.agency_id if grant.commission.collects_payments else billing.issuer_id,
    )


def find_deal_commission(tx: Transaction, actor: Actor, offer_id: str) -> DealCommission | None:
    """Return the deal's commission to its talent or its agency, and None to anyone else."""
    access, offer = authorize_room_row(tx, actor, offers, offer_id, "offer")
    billing = deal_billings.get(tx, offer.id)
    if not (billing and billing.agency_id and access.side == "host"):
        return None
    collects_payments = billing.issuer_id == billing.agency_id
    is_party = actor.account.id in (offer.talent_id, billing.agency_id)
    if not (is_party and (billing.commission_percent or collects_payments)):
        return None
    return DealCommission(
        accounts.get_or_raise(tx, billing.agency_id).name,
        billing.commission_percent,
        collects_payments,
        sum(payment.commission_amount for payment in list_deal_payments(tx, offer.id)),
        offer.terms.currency or "",
    )
