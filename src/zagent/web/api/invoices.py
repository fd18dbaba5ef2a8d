"""Routes for invoices, credit notes and a deal's billing contact."""

import asyncio
from datetime import date, datetime
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from zagent.actions.billing import invoicing
from zagent.actions.billing.invoicing import BillingContact, CreditRequest
from zagent.actions.queries import invoices
from zagent.domain.billing.invoice_documents import BillingDocument
from zagent.domain.billing.invoices import InvoiceKind, InvoiceStatus
from zagent.domain.core.blocks import render_blocks_as_text
from zagent.domain.core.documents import PDF_MEDIA_TYPE
from zagent.domain.core.values import Line, Value
from zagent.domain.terms.schedule import Trigger
from zagent.web.api.schemas import ClientId, ResponseSchema
from zagent.web.client import Client, CurrentClient
lazy from zagent.gateways.pdf import render_pdf

router = APIRouter(tags=["payments"])

_DOCUMENT_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"application/pdf": {}, "text/plain": {}}}
}


class SendRequest(Value):
    fingerprint: Line | None = Field(
        default=None, description="From `sending`. The send fails if the invoice has changed."
    )
    resend: bool = Field(default=False, description="Email an invoice that was already sent.")


class NewCreditNote(CreditRequest):
    client_id: ClientId


class RemindersRequest(Value):
    enabled: bool


class InvoiceOut(ResponseSchema):
    """`number`, `issued_on` and `due_on` are null until the invoice is sent."""

    id: str
    offer_id: str
    number: str | None
    kind: InvoiceKind
    description: str
    status: InvoiceStatus
    trigger: Trigger
    trigger_on: date | None
    currency: str
    net_amount: int
    tax_percent: float
    tax_amount: int
    total_amount: int
    credited_amount: int
    paid_amount: int
    balance: int
    issued_on: date | None
    due_on: date | None


class InvoicesOut(ResponseSchema):
    invoices: list[InvoiceOut]


class CreditNoteOut(ResponseSchema):
    id: str
    invoice_id: str
    number: str
    net_amount: int
    tax_amount: int
    reason: str
    issued_on: date


class SendingOut(ResponseSchema):
    recipient: str | None
    fingerprint: str
    sent_at: datetime | None
    emailed_to: str | None
    email_error: str | None
    reminders_enabled: bool


class InvoiceDetailOut(InvoiceOut):
    """`sending` is null for the brand."""

    text: str
    credit_notes: list[CreditNoteOut]
    sending: SendingOut | None


class DocumentTextOut(ResponseSchema):
    number: str
    text: str


class BillingContactOut(ResponseSchema):
    billing_name: str
    billing_address: str
    billing_tax_id: str
    billing_email: str | None
    po_number: str


async def build_pdf_response(client: Client, document: BillingDocument) -> Response:
    with client.meter_rendering():
        content = await asyncio.to_thread(lambda: render_pdf(document.title, document.blocks))
    headers = {"Content-Disposition": f'attachment; filename="{document.filename}"'}
    return Response(content, headers=headers, media_type=PDF_MEDIA_TYPE)


async def _negotiate_content[T](
    client: Client, document: BillingDocument, json_body: T
) -> T | Response:
    accept_header = client.request.headers.get("accept", "")
    if PDF_MEDIA_TYPE in accept_header:
        return await build_pdf_response(client, document)
    if accept_header.startswith("text/plain"):
        text = f"{document.title}\n\n{render_blocks_as_text(document.blocks)}\n"
        return Response(text, media_type="text/plain")
    return json_body


@router.get("/offers/{offer_id}/invoices", summary="List a deal's invoices")
async def list_invoices(client: CurrentClient, offer_id: str) -> InvoicesOut:
    deal_invoices = await client.read(invoices.list_invoices, offer_id)
    return InvoicesOut.from_record({"invoices": deal_invoices})


@router.get(
    "/offers/{offer_id}/invoice",
    summary="Get the next unpaid invoice",
    response_model=DocumentTextOut,
    responses=_DOCUMENT_RESPONSES,
    name="read_invoice",
)
async def get_next_invoice(client: CurrentClient, offer_id: str) -> DocumentTextOut | Response:
    """The next unpaid invoice, which is pro forma until it is sent."""
    document = await client.read(invoices.load_next_invoice_document, offer_id)
    body = DocumentTextOut(number=document.number, text=render_blocks_as_text(document.blocks))
    return await _negotiate_content(client, document, body)


@router.get(
    "/invoices/{invoice_id}",
    summary="Get an invoice",
    response_model=InvoiceDetailOut,
    responses=_DOCUMENT_RESPONSES,
)
async def get_invoice(client: CurrentClient, invoice_id: str) -> InvoiceDetailOut | Response:
    detail = await client.read(invoices.load_invoice_detail, invoice_id)
    fields = {
        **InvoiceOut.from_record(detail.row.invoice).model_dump(),
        "text": render_blocks_as_text(detail.document.blocks),
        "credit_notes": detail.credit_notes,
        "sending": detail.sending,
    }
    return await _negotiate_content(client, detail.document, InvoiceDetailOut.from_record(fields))


@router.post("/invoices/{invoice_id}/send", summary="Send an invoice")
async def send_invoice(
    client: CurrentClient, invoice_id: str, body: SendRequest | None = None
) -> InvoiceOut:
    body = body or SendRequest()
    return InvoiceOut.from_record(
        await client.write(invoicing.send_invoice, invoice_id, body.fingerprint, body.resend)
    )


@router.put("/invoices/{invoice_id}/reminders", summary="Turn reminders on or off", status_code=204)
async def set_reminders(client: CurrentClient, invoice_id: str, body: RemindersRequest) -> None:
    await client.write(invoicing.set_reminders_enabled, invoice_id, body.enabled)


@router.post("/invoices/{invoice_id}/credit-notes", summary="Issue a credit note", status_code=201)
async def create_credit_note(
    client: CurrentClient, invoice_id: str, body: NewCreditNote
) -> CreditNoteOut:
    return CreditNoteOut.from_record(
        await client.write(invoicing.credit_invoice, invoice_id, body, body.client_id)
    )


@router.get(
    "/invoices/{invoice_id}/credit-notes/{credit_note_id}",
    summary="Get a credit note",
    response_model=CreditNoteOut,
    responses=_DOCUMENT_RESPONSES,
)
async def get_credit_note(
    client: CurrentClient, invoice_id: str, credit_note_id: str
) -> CreditNoteOut | Response:
    note, document = await client.read(invoices.load_credit_note, invoice_id, credit_note_id)
    return await _negotiate_content(client, document, CreditNoteOut.from_record(note))


@router.get("/offers/{offer_id}/billing", summary="Get a deal's billing contact")
async def get_billing_contact(client: CurrentClient, offer_id: str) -> BillingContactOut:
    _, billing = await client.read(invoicing.authorize_deal_billing, offer_id)
    return BillingContactOut.from_record(BillingContact.from_billing(billing))


@router.put("/offers/{offer_id}/billing", summary="Set a deal's billing contact")
async def set_billing_contact(
    client: CurrentClient, offer_id: str, body: BillingContact
) -> BillingContactOut:
    return BillingContactOut.from_record(
        await client.write(invoicing.set_billing_contact, offer_id, body)
    )
