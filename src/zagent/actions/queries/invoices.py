"""Queries on a deal's invoices and credit notes."""

from dataclasses import dataclass
from datetime import datetime

from zagent.actions.billing.invoice_delivery import build_invoice_path, find_billing_recipient
from zagent.actions.billing.invoicing import authorize_invoice, compute_fingerprint
from zagent.actions.billing.issuing import load_invoice_document
from zagent.actions.billing.progress import authorize_booking
from zagent.actions.core.authorization import Actor, has_deleted_party
from zagent.actions.queries.payment_details import (
    MissingPaymentDetails,
    find_missing_payment_details,
)
from zagent.domain.accounts.accounts import Account
from zagent.domain.billing.invoice_documents import (
    BillingDocument,
    InvoiceState,
    build_credit_note_document,
    describe_draft,
    describe_invoice_state,
)
from zagent.domain.billing.invoice_settings import InvoiceAttachment
from zagent.domain.billing.invoices import CreditNote, Invoice
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.store.accounts import map_accounts_by_id
from zagent.store.billing import invoices
from zagent.store.billing.invoice_settings import list_attachments
from zagent.store.core.transaction import Transaction


@dataclass(frozen=True)
class InvoiceRow:
    invoice: Invoice
    state: InvoiceState


@dataclass(frozen=True)
class DealInvoices:
    offer_id: str
    rows: list[InvoiceRow]
    is_host: bool


@dataclass(frozen=True)
class PendingInvoice:
    """An invoice that waits for the talent's side to send it."""

    invoice: Invoice
    talent: Account
    brand_name: str
    text: str
    path: str


@dataclass(frozen=True)
class InvoiceSending:
    """What only the talent's side sees of an invoice."""

    recipient: str | None
    """Where sending it now would email it."""
    fingerprint: str
    attachments: list[InvoiceAttachment]
    missing_payment_details: MissingPaymentDetails | None
    sent_at: datetime | None
    emailed_to: str | None
    email_error: str | None
    reminders_enabled: bool
    can_send: bool
    can_credit: bool


@dataclass(frozen=True)
class InvoiceDetail:
    row: InvoiceRow
    document: BillingDocument
    credit_notes: list[CreditNote]
    sending: InvoiceSending | None


def _build_row(tx: Transaction, invoice: Invoice) -> InvoiceRow:
    return InvoiceRow(invoice, describe_invoice_state(invoice, tx.now.date()))


def list_invoices(tx: Transaction, actor: Actor, offer_id: str) -> list[Invoice]:
    _, offer, _ = authorize_booking(tx, actor, offer_id)
    return [] if offer.is_demo else invoices.list_deal_invoices(tx, offer.id)


def load_deal_invoices(tx: Transaction, actor: Actor, offer_id: str) -> DealInvoices:
    access, offer, _ = authorize_booking(tx, actor, offer_id)
    return DealInvoices(
        offer.id,
        [_build_row(tx, invoice) for invoice in invoices.list_deal_invoices(tx, offer.id)],
        access.side == "host",
    )


def load_invoice_detail(tx: Transaction, actor: Actor, invoice_id: str) -> InvoiceDetail:
    access, invoice = authorize_invoice(tx, actor, invoice_id)
    sending = None
    if access.side == "host":
        is_open = invoice.status != "void" and not has_deleted_party(tx, access.room)
        sending = InvoiceSending(
            recipient=find_billing_recipient(tx, access.room, invoice.offer_id),
            fingerprint=compute_fingerprint(tx, access.room, invoice),
            attachments=list_attachments(tx, invoice.issuer_id),
            missing_payment_details=find_missing_payment_details(tx, actor, invoice.issuer_id),
            sent_at=invoice.sent_at,
            emailed_to=invoice.emailed_to,
            email_error=invoice.email_error,
            reminders_enabled=invoice.reminders_enabled,
            can_send=is_open and access.has_permission("sign"),
            can_credit=is_open and invoice.is_issued and access.has_permission("approve"),
        )
    return InvoiceDetail(
        _build_row(tx, invoice),
        load_invoice_document(tx, invoice),
        invoices.list_invoice_credit_notes(tx, invoice.id),
        sending,
    )


def load_next_invoice_document(tx: Transaction, actor: Actor, offer_id: str) -> BillingDocument:
    """Return the deal's next unpaid invoice or, if none is unpaid, its last."""
    if not (deal_invoices := list_invoices(tx, actor, offer_id)):
        raise ConflictError(
            "Nothing can be paid on this deal: it is a demo, or has no cash fee.",
            code="nothing_to_pay",
        )
    invoice = min(
        deal_invoices,
        key=lambda invoice: (
            invoice.balance <= 0,
            not invoice.is_issued,
            invoice.status == "scheduled",
            invoice.position if invoice.balance > 0 else -invoice.position,
        ),
    )
    return load_invoice_document(tx, invoice)


def load_credit_note(
    tx: Transaction, actor: Actor, invoice_id: str, credit_note_id: str
) -> tuple[CreditNote, BillingDocument]:
    _, invoice = authorize_invoice(tx, actor, invoice_id)
    credit_note = invoices.credit_notes.get(tx, credit_note_id)
    if credit_note is None or credit_note.invoice_id != invoice.id:
        raise NotFoundError("credit note")
    return credit_note, build_credit_note_document(invoice, credit_note)


def list_pending_invoices(
    tx: Transaction, talent_ids: invoices.AccountIds, limit: int
) -> list[PendingInvoice]:
    """The caller must have authorized access to `talent_ids`."""
    pending = invoices.list_actionable_invoices(tx, talent_ids, limit)
    account_ids = [
        party_id for invoice in pending for party_id in (invoice.talent_id, invoice.brand_id)
    ]
    accounts_by_id = map_accounts_by_id(tx, account_ids) if pending else {}
    return [
        PendingInvoice(
            invoice,
            accounts_by_id[invoice.talent_id],
            accounts_by_id[invoice.brand_id].name,
            invoice.email_error or describe_draft(invoice),
            build_invoice_path(invoice.id),
        )
        for invoice in pending
    ]
