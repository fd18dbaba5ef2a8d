"""What cancelling a deal does to its invoices. Callers hold the room lock."""

from zagent.actions.billing.balances import apply_credit, apply_payment
from zagent.actions.billing.instalments import add_invoice, draft_due_invoices
from zagent.actions.billing.invoice_delivery import announce_credit_note
from zagent.domain.billing.settlement import calculate_cancellation_fee, calculate_refundable_amount
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.schedule import DEFAULT_DUE_DAYS, Instalment
from zagent.store.billing.invoices import invoices, list_deal_invoices
from zagent.store.billing.payments import list_checkouts
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import has_live_item


def cancel_invoices(tx: Transaction, room: Room, offer: Offer, cancelled_by: Side | None) -> None:
    """Void unsent invoices, credit sent ones, and bill any cancellation fee that the brand owes."""
    deal_invoices = list_deal_invoices(tx, offer.id)
    # Live work has earned its share of sales, unless the operator rules for a refund.
    keeps_sales = cancelled_by is not None and has_live_item(tx, offer.id)
    for invoice in deal_invoices:
        if keeps_sales and invoice.kind == "sales_commission":
            continue
        if not invoice.is_issued:
            invoices.update(tx, invoice, status="void")
        elif invoice.status != "void":
            net_amount = invoice.net_amount - invoice.credited_net_amount
            credit_note = apply_credit(tx, invoice, net_amount, "The deal was cancelled")
            if invoice.sent_at:
                announce_credit_note(tx, room, invoice, credit_note)
    fee = calculate_cancellation_fee(offer.terms)
    if deal_invoices and fee and cancelled_by == "visitor":
        payment_days = offer.terms.payment_days
        due_days = DEFAULT_DUE_DAYS if payment_days is None else payment_days
        description = f"Cancellation fee ({offer.terms.cancellation_fee_percent:g}% of the fee)"
        instalment = Instalment(amount=fee, trigger="booking", due_days=due_days)
        add_invoice(tx, offer, "cancellation_fee", description, instalment)
        offset_cancellation_fee(tx, offer)
        draft_due_invoices(tx, offer)


def offset_cancellation_fee(tx: Transaction, offer: Offer) -> None:
    """Pay the cancellation fee out of what is owed back. No money moves, so no ledger row."""
    deal_invoices = list_deal_invoices(tx, offer.id)
    fee_invoice = next(
        (invoice for invoice in deal_invoices if invoice.kind == "cancellation_fee"), None
    )
    if fee_invoice is None:
        return
    checkouts = list_checkouts(tx, offer.id)
    for invoice in deal_invoices:
        amount = min(calculate_refundable_amount(invoice, checkouts), fee_invoice.balance)
        if amount > 0:
            withdrawal = apply_payment(tx, invoice, -amount, "direct")
            apply_payment(tx, fee_invoice, amount, "direct", offsets_id=withdrawal.id)
