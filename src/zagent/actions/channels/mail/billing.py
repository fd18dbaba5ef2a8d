"""Emails an invoice, a credit note or a reminder to a deal's billing contact."""

from dataclasses import dataclass, replace

from zagent.actions.billing.invoice_delivery import (
    find_billing_recipient,
    format_balance_due,
)
from zagent.actions.billing.issuing import load_invoice_document
from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail.brand_emails import format_contact_greeting
from zagent.actions.channels.mail.building import (
    add_recipient_footer,
)
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.channels.mail.documents import build_attachment
from zagent.actions.channels.mail.failures import report_undelivered_email
from zagent.actions.core.authorization import has_deleted_party
from zagent.actions.core.brand_people import load_brand_people
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendBillingEmail
from zagent.domain.billing.invoice_documents import BillingDocument, build_credit_note_document
from zagent.domain.billing.invoices import Invoice
from zagent.domain.channels.deliveries import EmailOrigin
from zagent.domain.channels.email_body import EmailBody
from zagent.domain.core.documents import PDF_MEDIA_TYPE
from zagent.domain.core.money import format_money
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.outbound import OutboundAttachment, OutboundMail
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.billing import invoice_settings
from zagent.store.billing.invoices import credit_notes, invoices
from zagent.store.billing.payments import load_payout_settings
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction


@dataclass(frozen=True)
class _BillingEmail:
    recipient: str
    document: BillingDocument
    mail: OutboundMail | None
    """None if the recipient has unsubscribed."""


def _list_payment_paragraphs(tx: Transaction, invoice: Invoice) -> list[str]:
    assert invoice.parties
    details = load_payout_settings(tx, invoice.issuer_id).payment_details
    has_changed = invoice.parties.payment_details not in ("", details)
    heading = "The payment details have changed since the invoice" if has_changed else "How to pay"
    reference = f"Please quote {invoice.number} with your payment."
    return [f"{heading}:\n{details}", reference] if details else [reference]


def _build_content(
    tx: Transaction, job: SendBillingEmail, invoice: Invoice
) -> tuple[BillingDocument, list[str]]:
    """Return the attached document and the paragraphs of the body."""
    if job.purpose == "credit_note":
        note = credit_notes.get_or_raise(tx, job.message_key)
        total = format_money(note.net_amount + note.tax_amount, invoice.currency)
        paragraphs = [
            f"Credit note {note.number} is attached. It takes {total} off invoice {invoice.number}."
        ]
        if invoice.balance > 0:
            paragraphs.append(f"The balance is now {format_balance_due(invoice)}.")
        return build_credit_note_document(invoice, note), paragraphs
    if invoice.balance <= 0:
        paragraphs = [f"Invoice {invoice.number} is attached. There is nothing more to pay."]
    else:
        state = "overdue, and a copy is attached" if job.purpose == "reminder" else "attached"
        paragraphs = [
            f"Invoice {invoice.number} is {state}. The balance is {format_balance_due(invoice)}.",
            *_list_payment_paragraphs(tx, invoice),
        ]
    return load_invoice_document(tx, invoice), paragraphs


def _format_recipient_greeting(tx: Transaction, room: Room, recipient: str) -> str:
    contact = load_brand_people(tx, room).contact
    is_contact = contact is not None and contact.email == recipient
    return format_contact_greeting(tx, room) if is_contact else "Hello,"


def _prepare_email(tx: Transaction, job: SendBillingEmail) -> _BillingEmail | None:
    room = rooms.lock_room(tx, job.room_id)
    invoice = invoices.get_or_raise(tx, job.invoice_id)
    addresses = find_server_addresses(tx.settings)
    recipient = (
        invoice.emailed_to
        if job.purpose == "invoice"
        else find_billing_recipient(tx, room, invoice.offer_id)
    )
    is_obsolete = job.purpose == "reminder" and not invoice.accepts_reminders
    if not (addresses and recipient and invoice.parties) or is_obsolete:
        return None
    if has_deleted_party(tx, room):
        return None
    document, paragraphs = _build_content(tx, job, invoice)
    issuer_name, po_number = invoice.parties.issuer.legal_name, invoice.parties.po_number
    standing_attachments = (
        invoice_settings.list_attachments(tx, invoice.issuer_id) if job.purpose == "invoice" else []
    )
    reply_email = invoice_settings.load_invoice_settings(tx, invoice.issuer_id).reply_email
    talent_handle = accounts.get_or_raise(tx, invoice.talent_id).handle
    mail = OutboundMail(
        message_id=f"<{job.message_key}@{addresses.domain}>",
        date=tx.now,
        sender=Address(addresses.sender, issuer_name),
        to=(Address(recipient),),
        reply_to=Address(reply_email or addresses.build_public_address(talent_handle), issuer_name),
        subject=f"{'Overdue: ' if job.purpose == 'reminder' else ''}{document.title} from "
        f"{issuer_name}{f' (PO {po_number.removeprefix("PO ")})' if po_number else ''}",
        body=EmailBody(
            greeting=_format_recipient_greeting(tx, room, recipient),
            blocks=paragraphs,
            sign_off=f"Thank you,\n{issuer_name}",
        ),
        attachments=tuple(
            OutboundAttachment(
                attachment.name,
                PDF_MEDIA_TYPE,
                invoice_settings.load_attachment_content(tx, attachment.id),
            )
            for attachment in standing_attachments
        ),
    )
    return _BillingEmail(
        recipient, document, add_recipient_footer(tx, addresses, mail, recipient, None)
    )


async def send_billing_email(services: Services, job: SendBillingEmail, job_row: JobRow) -> None:
    if not (email := await services.db.write(_prepare_email, job)):
        return
    title = email.document.title
    if job.purpose == "reminder":
        title = f"The reminder of {title.removeprefix('Invoice ')}"
    origin = EmailOrigin(room_id=job.room_id, invoice_id=job.invoice_id, title=title)
    refusal_reason: str | None = "That address has unsubscribed from this server's email."
    if mail := email.mail:
        pdf = await build_attachment(services, email.document)
        mail = replace(mail, attachments=(pdf, *mail.attachments))
        refusal_reason = await send_email(services, mail, purpose="invoice", origin=origin)
    if refusal_reason:
        await services.worker.finish(
            job_row, report_undelivered_email, origin, email.recipient, refusal_reason
        )
