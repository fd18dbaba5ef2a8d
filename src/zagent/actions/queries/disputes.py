"""Read models for the operator: open disputes, and payments that are blocked at Stripe."""

from dataclasses import dataclass

from zagent.actions.core.authorization import Actor, require_role
from zagent.actions.queries.billing import TimelineEntry, build_timeline, load_deal_formatters
from zagent.domain.billing.fulfilment import Progress
from zagent.domain.billing.payments import Checkout
from zagent.domain.deals.offer import Offer
from zagent.store.billing import payments
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers

DISPUTES_PAGE_SIZE = 50


@dataclass(frozen=True)
class DisputeViewModel:
    offer: Offer
    talent: str
    brand: str
    progress: Progress
    money: str
    timeline: list[TimelineEntry]


@dataclass(frozen=True)
class HeldPaymentViewModel:
    checkout: Checkout
    talent: str
    brand: str


def list_disputes(tx: Transaction, actor: Actor, offset: int = 0) -> list[DisputeViewModel]:
    require_role(actor, "operator")
    disputed_deals = payments.list_disputed_bookings(tx, DISPUTES_PAGE_SIZE, offset)
    formatters = load_deal_formatters(tx, [deal.offer for deal in disputed_deals])
    milestones = payments.list_milestones(tx, list(formatters))
    disputes = []
    for deal in disputed_deals:
        formatter, progress = formatters[deal.offer.id], deal.progress
        timeline_entries = build_timeline(
            formatter,
            (milestone for milestone in milestones if milestone.offer_id == deal.offer.id),
        )
        disputes.append(
            DisputeViewModel(
                deal.offer,
                formatter.talent_name,
                formatter.brand_name,
                progress,
                formatter.format_payment_state(progress),
                timeline_entries,
            )
        )
    return disputes


def list_held_payments(
    tx: Transaction, actor: Actor, offset: int = 0
) -> list[HeldPaymentViewModel]:
    require_role(actor, "operator")
    held_checkouts = payments.list_checkouts_for_operator(tx, DISPUTES_PAGE_SIZE, offset)
    offer_query = offers.select.where(
        offers.c.id.in_([held_checkout.offer_id for held_checkout in held_checkouts])
    )
    formatters = load_deal_formatters(tx, offers.fetch_all(tx, offer_query))
    return [
        HeldPaymentViewModel(
            checkout,
            formatters[checkout.offer_id].talent_name,
            formatters[checkout.offer_id].brand_name,
        )
        for checkout in held_checkouts
    ]
