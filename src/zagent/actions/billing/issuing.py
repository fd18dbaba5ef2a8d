"""Issues an invoice: gives it the issuer's next number and its dates, and freezes it."""

from datetime import timedelta

from zagent.domain.billing.invoice_documents import BillingDocument, build_invoice_document
from zagent.domain.billing.invoice_settings import format_document_number
from zagent.domain.billing.invoices import Invoice, InvoiceParties
from zagent.store.accounts import accounts
from zagent.store.billing.invoice_settings import load_invoice_settings
from zagent.store.billing.invoices import (
    allocate_number,
    deal_billings,
    invoices,
    list_invoice_credit_notes,
)
from zagent.store.billing.payments import load_payout_settings
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers, versions


def load_current_parties(tx: Transaction, invoice: Invoice) -> InvoiceParties:
    """Return the details that `invoice` would freeze if it were issued now."""
    issuer = accounts.get_or_raise(tx, invoice.issuer_id)
    billing = deal_billings.get_or_raise(tx, invoice.offer_id)
    legal_name = issuer.legal_details.legal_name or issuer.name
    issuer_details, talent_name = issuer.legal_details, ""
    if issuer.id == invoice.talent_id:  # The invoice must name the party to the agreement.
        offer = offers.get_or_raise(tx, invoice.offer_id)
        version = versions.get_or_raise(tx, offer.id, offer.version)
        legal_name = version.talent_legal_name
        issuer_details = version.talent_details.with_defaults(issuer_details)
    else:
        talent_name = accounts.get_or_raise(tx, invoice.talent_id).name
    brand_details = accounts.get_or_raise(tx, invoice.brand_id).legal_details
    return InvoiceParties(
        issuer=issuer_details.model_copy(update={"legal_name": legal_name}),
        customer=billing.customer.with_defaults(brand_details),
        po_number=billing.po_number,
        payment_details=load_payout_settings(tx, issuer.id).payment_details,
        talent_name=talent_name,
    )


def issue_invoice(tx: Transaction, invoice: Invoice) -> Invoice:
    """Issue `invoice` unless it is issued. The caller holds the room lock."""
    if invoice.is_issued:
        return invoice
    today = tx.now.date()
    sequence_number = allocate_number(tx, invoice.issuer_id, "invoice")
    # Read after allocating, because the sequence's lock also covers a change of prefix.
    prefix = load_invoice_settings(tx, invoice.issuer_id).prefix
    return invoices.update(
        tx,
        invoice,
        status="sent",
        number=format_document_number(prefix, sequence_number),
        issued_on=today,
        due_on=today + timedelta(invoice.due_days),
        parties=load_current_parties(tx, invoice),
    )


def load_invoice_document(tx: Transaction, invoice: Invoice) -> BillingDocument:
    parties = invoice.parties or load_current_parties(tx, invoice)
    if not parties.payment_details:  # Details that the issuer adds later contradict nothing.
        payment_details = load_payout_settings(tx, invoice.issuer_id).payment_details
        parties = parties.model_copy(update={"payment_details": payment_details})
    can_be_paid = not accounts.get_or_raise(tx, invoice.issuer_id).deleted_at
    credit_notes = list_invoice_credit_notes(tx, invoice.id)
    return build_invoice_document(invoice, parties, credit_notes, can_be_paid)
