"""The only changes to an invoice's balance. Callers authorize, validate and hold the room lock."""

from datetime import date

from zagent.actions.billing.invoice_delivery import enqueue_credit_note_email
from zagent.actions.billing.issuing import issue_invoice
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.invoice_settings import CREDIT_NOTE_PREFIX, format_document_number
from zagent.domain.billing.invoices import CreditNote, Invoice, InvoicePayment, PaymentMethod
from zagent.domain.billing.schedule import calculate_net_amount, calculate_tax
from zagent.domain.core.money import calculate_share
from zagent.store.billing.invoices import (
    allocate_number,
    credit_notes,
    deal_billings,
    invoice_payments,
    invoices,
    list_deal_payments,
)
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction


def apply_payment(
    tx: Transaction,
    invoice: Invoice,
    amount: int,
    method: PaymentMethod,
    received_on: date | None = None,
    attribution: Attribution | None = None,
    offsets_id: str | None = None,
) -> InvoicePayment:
    """Record `amount` against `invoice`, issuing it if necessary. A refund is negative.

    Net amount and commission are differences of running totals, so rounding never accumulates.
    """
    was_dropped = invoice.status == "void" and not invoice.is_issued
    issue_invoice(tx, invoice)
    if was_dropped:
        apply_credit(tx, invoice, invoice.net_amount, "Paid after it was withdrawn")
    billing = deal_billings.get_or_raise(tx, invoice.offer_id)
    old_net, new_net = (
        calculate_net_amount(paid_amount, invoice.tax_percent)
        for paid_amount in (invoice.paid_amount, invoice.paid_amount + amount)
    )
    old_deal_net = sum(payment.net_amount for payment in list_deal_payments(tx, invoice.offer_id))
    old_commission, new_commission = (
        calculate_share(deal_net, billing.commission_percent)
        for deal_net in (old_deal_net, old_deal_net + new_net - old_net)
    )
    invoice.paid_amount += amount
    invoices.update(
        tx, invoice, paid_amount=invoice.paid_amount, status=invoice.derive_issued_status()
    )
    payment = InvoicePayment(
        id=generate_id("ip"),
        invoice_id=invoice.id,
        offer_id=invoice.offer_id,
        talent_id=invoice.talent_id,
        issuer_id=invoice.issuer_id,
        agency_id=billing.agency_id,
        method=method,
        currency=invoice.currency,
        amount=amount,
        net_amount=new_net - old_net,
        commission_amount=new_commission - old_commission,
        received_on=received_on or tx.now.date(),
        attribution=attribution,
        created_at=tx.now,
        offsets_id=offsets_id,
    )
    return invoice_payments.insert(tx, payment)


def apply_credit(tx: Transaction, invoice: Invoice, net_amount: int, reason: str) -> CreditNote:
    """Issue a credit note for `net_amount` of the issued `invoice`, and the tax on it."""
    remaining_net = invoice.net_amount - invoice.credited_net_amount - net_amount
    credited_tax = invoice.tax_amount - calculate_tax(remaining_net, invoice.tax_percent)
    tax_amount = credited_tax - invoice.credited_tax_amount
    return _issue_credit_note(tx, invoice, net_amount, tax_amount, reason)


def apply_gross_credit(tx: Transaction, invoice: Invoice, amount: int, reason: str) -> CreditNote:
    """Issue a credit note whose total with tax is exactly `amount`."""
    remaining_amount = invoice.total_amount - invoice.credited_amount - amount
    remaining_net = calculate_net_amount(remaining_amount, invoice.tax_percent)
    net_amount = invoice.net_amount - invoice.credited_net_amount - remaining_net
    return _issue_credit_note(tx, invoice, net_amount, amount - net_amount, reason)


def _issue_credit_note(
    tx: Transaction, invoice: Invoice, net_amount: int, tax_amount: int, reason: str
) -> CreditNote:
    invoice.credited_net_amount += net_amount
    invoice.credited_tax_amount += tax_amount
    invoices.update(
        tx,
        invoice,
        credited_net_amount=invoice.credited_net_amount,
        credited_tax_amount=invoice.credited_tax_amount,
        status=invoice.derive_issued_status(),
    )
    credit_note = CreditNote(
        id=generate_id("cn"),
        invoice_id=invoice.id,
        offer_id=invoice.offer_id,
        number=format_document_number(
            CREDIT_NOTE_PREFIX, allocate_number(tx, invoice.issuer_id, "credit_note")
        ),
        net_amount=net_amount,
        tax_amount=tax_amount,
        reason=reason,
        issued_on=tx.now.date(),
    )
    enqueue_credit_note_email(tx, invoice, credit_note)
    return credit_notes.insert(tx, credit_note)
