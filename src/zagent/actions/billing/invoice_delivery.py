"""Delivers an invoice, credit note or reminder: a notice in each pane, and an email."""

from zagent.actions.billing.issuing import issue_invoice
from zagent.actions.core.brand_people import load_brand_people
from zagent.actions.core.jobs import SendBillingEmail
from zagent.actions.core.notifications import (
    append_receipt,
    get_party_name,
    list_delivery_channels,
    send_notification,
)
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.invoices import CreditNote, Invoice
from zagent.domain.core.money import format_money
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import format_long_date
from zagent.store.billing.invoices import deal_billings, invoices
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction


def build_invoice_path(invoice_id: str) -> str:
    return f"/invoices/{invoice_id}"


def build_notice_fields(invoice: Invoice) -> NoticeFields:
    return NoticeFields(offer=invoice.offer_id, path=build_invoice_path(invoice.id))


def find_billing_recipient(tx: Transaction, room: Room, offer_id: str) -> str | None:
    """Return the billing contact's address, else the deal contact's. None if none is emailed."""
    if "email" not in list_delivery_channels(tx, room, "visitor"):
        return None
    if billing_email := deal_billings.get_or_raise(tx, offer_id).billing_email:
        return billing_email
    contact = load_brand_people(tx, room).contact
    return contact.email if contact else None


def _notify_brand(tx: Transaction, room: Room, invoice: Invoice, text: str) -> None:
    # The billing email replaces the pane's own, so that nobody gets both.
    fields = build_notice_fields(invoice)
    fields["on_page"] = True
    send_notification(tx, room, "visitor", text, **fields)


def format_balance_due(invoice: Invoice) -> str:
    due_suffix = f", due {format_long_date(invoice.due_on)}" if invoice.due_on else ""
    return format_money(invoice.balance, invoice.currency) + due_suffix


def deliver_invoice(
    tx: Transaction, room: Room, invoice: Invoice, attribution: Attribution | None = None
) -> None:
    """Issue `invoice` if necessary, and send it. The caller holds the room lock."""
    issue_invoice(tx, invoice)
    recipient = find_billing_recipient(tx, room, invoice.offer_id)
    invoices.update(tx, invoice, sent_at=tx.now, emailed_to=recipient, email_error=None)
    if recipient:
        job = SendBillingEmail(room.id, invoice.id, "invoice", generate_id("mail"))
        jobs.enqueue_job(tx, job)
    amount_text = format_balance_due(invoice) if invoice.balance > 0 else "nothing more to pay"
    summary = f"invoice {invoice.number}: {amount_text}."
    _notify_brand(tx, room, invoice, f"{get_party_name(tx, room, 'host')} sent {summary}")
    fields = build_notice_fields(invoice)
    if attribution:
        append_receipt(tx, room.id, "host", f"Sent {summary}", attribution=attribution, **fields)
    else:
        send_notification(tx, room, "host", f"Automatically sent {summary}", **fields)


def announce_credit_note(
    tx: Transaction,
    room: Room,
    invoice: Invoice,
    credit_note: CreditNote,
    attribution: Attribution | None = None,
) -> None:
    total = format_money(credit_note.net_amount + credit_note.tax_amount, invoice.currency)
    text = f"Credit note {credit_note.number} takes {total} off invoice {invoice.number}."
    _notify_brand(tx, room, invoice, text)
    append_receipt(
        tx, room.id, "host", text, attribution=attribution, **build_notice_fields(invoice)
    )


def enqueue_credit_note_email(tx: Transaction, invoice: Invoice, credit_note: CreditNote) -> None:
    if tx.settings.smtp_url and invoice.sent_at:
        job = SendBillingEmail(invoice.room_id, invoice.id, "credit_note", credit_note.id)
        jobs.enqueue_job(tx, job)


def format_reminder(invoice: Invoice, is_last: bool) -> str:
    suffix = " This is the last reminder." if is_last else ""
    return f"Overdue: Pay {format_balance_due(invoice)}.{suffix}"


def deliver_reminder(tx: Transaction, room: Room, invoice: Invoice, is_last: bool) -> None:
    _notify_brand(tx, room, invoice, format_reminder(invoice, is_last))
    if tx.settings.smtp_url:
        jobs.enqueue_job(tx, SendBillingEmail(room.id, invoice.id, "reminder", generate_id("mail")))
