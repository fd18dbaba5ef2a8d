"""Writes each movement of money to its invoice, so that invoices and the ledger agree.

Callers authorize, validate, hold the room lock, and then advance the deal.
"""

from datetime import date

from zagent.actions.billing.balances import apply_gross_credit, apply_payment
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.domain.billing.payments import Checkout
from zagent.domain.billing.settlement import calculate_refundable_amount
from zagent.store.billing.invoices import invoices, list_deal_invoices
from zagent.store.billing.payments import list_checkouts, record_ledger_entry
from zagent.store.core.transaction import Transaction


def record_direct_payment(
    tx: Transaction,
    invoice: Invoice,
    amount: int,
    received_on: date | None = None,
    attribution: Attribution | None = None,
) -> None:
    apply_payment(tx, invoice, amount, "direct", received_on, attribution)
    record_ledger_entry(tx, invoice.offer_id, "direct_payment", amount, invoice.currency)


def record_reversal(
    tx: Transaction, invoice: Invoice, payment: InvoicePayment, attribution: Attribution
) -> None:
    """Offset `payment` on its own date, so that no statement shows money that never came."""
    apply_payment(
        tx, invoice, -payment.amount, "direct", payment.received_on, attribution, payment.id
    )
    record_ledger_entry(tx, invoice.offer_id, "direct_reversal", payment.amount, invoice.currency)


def record_direct_refund(tx: Transaction, offer_id: str) -> None:
    """Record that the talent's side paid back all that it owed."""
    checkouts = list_checkouts(tx, offer_id)
    for invoice in list_deal_invoices(tx, offer_id):
        if amount := calculate_refundable_amount(invoice, checkouts):
            apply_payment(tx, invoice, -amount, "direct")
            record_ledger_entry(tx, offer_id, "direct_refund", amount, invoice.currency)


def apply_checkout_amount(tx: Transaction, checkout: Checkout, amount: int) -> None:
    """Count `amount` towards the checkout's invoice, unless its payment was not due."""
    if checkout.is_applied:
        apply_payment(tx, invoices.get_or_raise(tx, checkout.invoice_id), amount, "stripe")


def apply_checkout_refund(tx: Transaction, checkout: Checkout, amount: int) -> None:
    """Deduct a refund from the checkout's invoice. `amount` is negative if a refund failed."""
    # After the transfer, the talent keeps the money and the platform bears the refund.
    if not checkout.is_applied or checkout.state == "paid_out":
        return
    apply_checkout_amount(tx, checkout, -amount)
    # A partial refund is how the operator splits held money, so the brand does not owe it again.
    invoice = invoices.get_or_raise(tx, checkout.invoice_id)
    if checkout.remaining_amount and (credit_amount := min(amount, invoice.balance)) > 0:
        apply_gross_credit(tx, invoice, credit_amount, "Refunded by the operator")
