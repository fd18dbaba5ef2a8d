"""Queries on booked deals: the payment overview, the invoice and the pending steps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime

from zagent.actions.billing.checkout import find_card_payment_blocker
from zagent.actions.billing.progress import (
    authorize_booking,
    build_payment_path,
    load_deal_formatter,
)
from zagent.actions.billing.steps import is_step_granted
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.payment_details import (
    MissingPaymentDetails,
    find_missing_payment_details,
)
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.fulfilment import (
    Progress,
    Step,
    find_pending_step,
    list_allowed_steps,
)
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.domain.billing.messages import DealFormatter
from zagent.domain.billing.payments import Checkout, LedgerEntry, Milestone
from zagent.domain.billing.schedule import calculate_tax
from zagent.domain.billing.settlement import calculate_cancellation_fee, list_reversible_payments
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.offer import Offer, format_recorded_line
from zagent.store.accounts import map_accounts_by_id
from zagent.store.billing import payments
from zagent.store.billing.invoices import AccountIds, list_deal_invoices, list_deal_payments
from zagent.store.core.transaction import Transaction


@dataclass(frozen=True)
class TimelineEntry:
    what: str
    text: str
    note: str
    at: datetime
    attribution: Attribution | None = None


@dataclass(frozen=True)
class PaymentOverview:
    offer: Offer
    side: Side
    counterpart: str
    talent_name: str
    progress: Progress
    next: str
    owed: Step | None
    steps: list[Step]
    is_step_withheld: bool
    """Whether the next step needs a permission that the reading agency lacks."""
    money: str
    payment_due_on: date | None
    total_amount: int
    """The sum of the invoices, with tax and less credit notes."""
    cancellation_fee: int
    """What the brand owes, with tax, if it cancels."""
    payment_details: str | None
    """The issuer's payment details, present only while there is something to pay."""
    missing_payment_details: MissingPaymentDetails | None
    receivable_invoices: list[tuple[str, str]]
    """The id and label of each invoice against which the reader can record a payment."""
    reversible_payments: list[InvoicePayment]
    card_payment: bool
    timeline: list[TimelineEntry]
    ledger: list[LedgerEntry]
    can_sign: bool


@dataclass(frozen=True)
class PendingStep:
    offer: Offer
    account_id: str
    counterpart: str
    step: Step
    text: str
    path: str


def build_timeline(
    formatter: DealFormatter, milestones: Iterable[Milestone]
) -> list[TimelineEntry]:
    assert formatter.offer.booked_at
    recorded_by = formatter.offer.recorded_by
    text = format_recorded_line(recorded_by) if recorded_by else "Booked: both approved the offer."
    booking_entry = TimelineEntry("booked", text, "", formatter.offer.booked_at)
    milestone_entries = (
        TimelineEntry(
            milestone.what,
            formatter.format_event(
                milestone.what, milestone.side, milestone.attribution, milestone.amount
            ),
            milestone.note,
            milestone.created_at,
            milestone.attribution,
        )
        for milestone in milestones
    )
    return [booking_entry, *milestone_entries]


def load_deal_formatters(tx: Transaction, offers: Collection[Offer]) -> dict[str, DealFormatter]:
    """Return a message formatter for each offer, by offer id, using one query."""
    account_ids = [
        account_id for offer in offers for account_id in (offer.talent_id, offer.brand_id)
    ]
    accounts_by_id = map_accounts_by_id(tx, account_ids) if account_ids else {}
    return {
        offer.id: DealFormatter(
            offer,
            accounts_by_id[offer.talent_id].name,
            accounts_by_id[offer.brand_id].name,
        )
        for offer in offers
    }


def _describe_stripe_status(checkouts: list[Checkout]) -> str:
    if any(checkout.error and checkout.state != "paid_out" for checkout in checkouts):
        return "A payment is stopped at Stripe, and the operator has been asked to look."
    if any(checkout.state == "paying_out" for checkout in checkouts):
        return "The transfer has not been made yet."
    return (
        "A refund is on its way."
        if any(checkout.state == "refunding" for checkout in checkouts)
        else ""
    )


def _list_receivable_invoices(progress: Progress, invoices: list[Invoice]) -> list[tuple[str, str]]:
    invoices_by_id = {invoice.id: invoice for invoice in invoices}
    choices = []
    for payable in progress.balance.payable_invoices:
        invoice = invoices_by_id[payable.id]
        name = invoice.number or f"Invoice {invoice.position} (not sent)"
        amount_text = format_money(payable.amount, invoice.currency)
        state = f"void, was {amount_text}" if payable.status == "void" else f"{amount_text} unpaid"
        choices.append((invoice.id, f"{name}: {state}"))
    return choices


def _select_current_invoice(progress: Progress, invoices: list[Invoice]) -> Invoice | None:
    """Return the next invoice to pay or, if there is none, the last one."""
    next_id = progress.next_invoice.id if progress.next_invoice else None
    matches = [invoice for invoice in invoices if invoice.id == next_id]
    return next(reversed(matches or invoices), None)


def load_payment_overview(tx: Transaction, actor: Actor, offer_id: str) -> PaymentOverview:
    access, offer, progress = authorize_booking(tx, actor, offer_id)
    formatter = load_deal_formatter(tx, access.room, offer)
    invoices = list_deal_invoices(tx, offer.id)
    invoice, payment_details = _select_current_invoice(progress, invoices), None
    if invoice and progress.balance.unpaid_amount and progress.deleted_side != "host":
        payment_details = payments.load_payout_settings(tx, invoice.issuer_id).payment_details
    can_record = access.side == "host" and is_step_granted(tx, access, offer.id, "confirm-paid")
    cancellation_fee = calculate_cancellation_fee(offer.terms) if invoices else 0
    pending_step = find_pending_step(progress, access.side)
    allowed_steps = list_allowed_steps(progress, access.side)
    granted_steps = [step for step in allowed_steps if is_step_granted(tx, access, offer.id, step)]
    return PaymentOverview(
        offer=offer,
        side=access.side,
        counterpart=formatter.get_party_name(get_other_side(access.side)),
        talent_name=formatter.get_party_name("host"),
        progress=progress,
        next=formatter.format_next_step(progress, access.side),
        owed=pending_step if pending_step in granted_steps else None,
        steps=granted_steps,
        is_step_withheld=bool(access.grant and pending_step and pending_step not in granted_steps),
        money=(
            f"{formatter.format_payment_state(progress)} "
            f"{_describe_stripe_status(payments.list_checkouts(tx, offer.id))}"
        ).strip(),
        payment_due_on=invoice.due_on if invoice else None,
        total_amount=sum(invoice.balance + invoice.paid_amount for invoice in invoices),
        cancellation_fee=cancellation_fee
        + calculate_tax(cancellation_fee, offer.terms.tax_percent),
        payment_details=payment_details,
        missing_payment_details=find_missing_payment_details(tx, actor, invoice.issuer_id)
        if invoice and payment_details == "" and access.side == "host"
        else None,
        receivable_invoices=_list_receivable_invoices(progress, invoices) if can_record else [],
        reversible_payments=list_reversible_payments(list_deal_payments(tx, offer.id))
        if can_record
        else [],
        card_payment=find_card_payment_blocker(tx, offer, progress) is None,
        timeline=build_timeline(formatter, payments.list_milestones(tx, [offer.id])),
        ledger=payments.list_ledger_entries(tx, offer.id),
        can_sign=access.can_sign,
    )


def list_pending_steps(
    tx: Transaction, account_ids: AccountIds, side: Side, limit: int = 1000
) -> list[PendingStep]:
    """Return the steps that wait on `account_ids` as talents (`host`) or brands (`visitor`).

    The caller must have authorized access to these accounts.
    """
    unfinished_deals = payments.list_unfinished_bookings(tx, account_ids, limit)
    deal_steps = [
        (deal, step)
        for deal in unfinished_deals
        if (step := find_pending_step(deal.progress, side))
    ]
    formatters = load_deal_formatters(tx, [deal.offer for deal, _ in deal_steps])
    return [
        PendingStep(
            deal.offer,
            deal.offer.talent_id if side == "host" else deal.offer.brand_id,
            formatters[deal.offer.id].get_party_name(get_other_side(side)),
            step,
            formatters[deal.offer.id].format_next_step(deal.progress, side),
            build_payment_path(deal.offer.id),
        )
        for deal, step in deal_steps
    ]
