"""Pages for an invoice, its credit notes and a deal's billing contact."""

import secrets

from fastapi import APIRouter, Response

from zagent.actions.billing import invoicing
from zagent.actions.billing.invoice_delivery import build_invoice_path
from zagent.actions.billing.invoicing import BillingContact, CreditRequest
from zagent.actions.billing.progress import build_payment_path
from zagent.actions.core.authorization import Actor
from zagent.actions.queries import invoices
from zagent.domain.core.errors import ProblemError
from zagent.store.core.transaction import Transaction
from zagent.web.api.invoices import build_pdf_response
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page

router = APIRouter()


@router.get("/offers/{offer_id}/invoice.pdf")
async def download_next_invoice_pdf(client: CurrentClient, offer_id: str) -> Response:
    document = await client.read(invoices.load_next_invoice_document, offer_id)
    return await build_pdf_response(client, document)


@router.get("/invoices/{invoice_id}/invoice.pdf")
async def download_invoice_pdf(client: CurrentClient, invoice_id: str) -> Response:
    detail = await client.read(invoices.load_invoice_detail, invoice_id)
    return await build_pdf_response(client, detail.document)


@router.get("/invoices/{invoice_id}/credit-notes/{credit_note_id}.pdf")
async def download_credit_note_pdf(
    client: CurrentClient, invoice_id: str, credit_note_id: str
) -> Response:
    _, document = await client.read(invoices.load_credit_note, invoice_id, credit_note_id)
    return await build_pdf_response(client, document)


async def _render_invoice_page(
    client: Client,
    invoice_id: str,
    form: FormState | None = None,
    error: ProblemError | None = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "detail": invoices.load_invoice_detail(tx, actor, invoice_id),
            "form": form or FormState(),
            "client_id": secrets.token_hex(8),
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "invoices/invoice.html", load_context, status)


@router.get("/invoices/{invoice_id}")
async def show_invoice_page(client: CurrentClient, invoice_id: str) -> Response:
    return await _render_invoice_page(client, invoice_id)


@router.post("/invoices/{invoice_id}/send")
async def send_invoice(client: CurrentClient, invoice_id: str, form: SubmittedForm) -> Response:
    try:
        invoice = await client.write(
            invoicing.send_invoice, invoice_id, form.get_text("fingerprint"), "resend" in form
        )
    except FORM_ERRORS as error:
        return await _render_invoice_page(client, invoice_id, error=error)
    outcome = f"is on its way to {invoice.emailed_to}" if invoice.emailed_to else "is issued"
    return redirect_to(build_invoice_path(invoice_id), f"Invoice {invoice.number} {outcome}.")


@router.post("/invoices/{invoice_id}/reminders")
async def set_reminders(client: CurrentClient, invoice_id: str, form: SubmittedForm) -> Response:
    is_enabled = "enabled" in form
    await client.write(invoicing.set_reminders_enabled, invoice_id, is_enabled)
    message = f"Reminders are {'on' if is_enabled else 'stopped'}."
    return redirect_to(build_invoice_path(invoice_id), message)


@router.post("/invoices/{invoice_id}/credit-notes")
async def create_credit_note(
    client: CurrentClient, invoice_id: str, form: SubmittedForm
) -> Response:
    _, invoice = await client.read(invoicing.authorize_invoice, invoice_id)
    form.require_field("net_amount", "Enter the amount to credit.")
    form.require_field("reason", "Give a reason.")
    values = {
        "net_amount": form.parse_amount("net_amount", invoice.currency),
        "reason": form.get_text("reason"),
    }
    client_id = form.get_text("client_id")[:200] or secrets.token_hex(8)
    try:
        request = form.build_model(CreditRequest, values)
        note = await client.write(invoicing.credit_invoice, invoice_id, request, client_id)
    except FORM_ERRORS as error:
        return await _render_invoice_page(client, invoice_id, form, error)
    return redirect_to(build_invoice_path(invoice_id), f"Credit note {note.number} is issued.")


async def _render_billing_page(
    client: Client, offer_id: str, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        access, billing = invoicing.authorize_deal_billing(tx, actor, offer_id)
        return {
            "offer_id": offer_id,
            "can_edit": access.has_permission("sign"),
            "form": form or FormState(BillingContact.from_billing(billing)),
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "invoices/billing.html", load_context, status)


@router.get("/offers/{offer_id}/billing")
async def show_billing_page(client: CurrentClient, offer_id: str) -> Response:
    return await _render_billing_page(client, offer_id)


@router.post("/offers/{offer_id}/billing")
async def save_billing_contact(
    client: CurrentClient, offer_id: str, form: SubmittedForm
) -> Response:
    values: dict[str, str | None] = {
        name: form.get_text(name) for name in BillingContact.model_fields if name in form
    }
    if values.get("billing_email") == "":
        values["billing_email"] = None
    try:
        contact = form.build_model(BillingContact, values)
        await client.write(invoicing.set_billing_contact, offer_id, contact)
    except FORM_ERRORS as error:
        return await _render_billing_page(client, offer_id, form, error)
    return redirect_to(build_payment_path(offer_id), "Saved. Unsent invoices use these details.")
