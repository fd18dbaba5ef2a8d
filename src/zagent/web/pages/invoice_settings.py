"""The page for an issuer's invoice settings and standing attachments."""

from fastapi import APIRouter, Response, UploadFile

from zagent.actions.billing import invoice_settings
from zagent.actions.billing.invoice_settings import INVOICE_SETTINGS_PATH, InvoiceSettingsChanges
from zagent.actions.core.authorization import Actor
from zagent.domain.billing.invoice_settings import (
    MAX_ATTACHMENT_BYTES,
    MAX_ATTACHMENT_COUNT,
    format_document_number,
)
from zagent.domain.core.errors import ProblemError, TooLargeError
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient, UploadRoute
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page

router = APIRouter(prefix=INVOICE_SETTINGS_PATH, route_class=UploadRoute)


async def _render_settings_page(
    client: Client, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        settings = invoice_settings.get_invoice_settings(tx, actor)
        stored_values = {
            "prefix": settings.prefix,
            "reply_email": settings.reply_email or "",
            "sends_automatically": "on" if settings.sends_automatically else "",
        }
        return {
            "invoice_settings": settings,
            "next_invoice_number": format_document_number(settings.prefix, settings.next_number),
            "max_attachment_count": MAX_ATTACHMENT_COUNT,
            "max_attachment_mb": MAX_ATTACHMENT_BYTES >> 20,
            "form": form or FormState(stored_values.items()),
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "invoices/settings.html", load_context, status)


@router.get("")
async def show_invoice_settings_page(client: CurrentClient) -> Response:
    return await _render_settings_page(client)


@router.post("")
async def save_invoice_settings(client: CurrentClient, form: SubmittedForm) -> Response:
    values = {
        "prefix": form.get_text("prefix"),
        "next_number": form.parse_integer("next_number"),
        "sends_automatically": "sends_automatically" in form,
        "reply_email": form.get_text("reply_email") or None,
    }
    try:
        changes = form.build_model(InvoiceSettingsChanges, values)
        await client.write(invoice_settings.set_invoice_settings, changes)
    except FORM_ERRORS as error:
        return await _render_settings_page(client, form, error)
    return redirect_to(INVOICE_SETTINGS_PATH, "Saved.")


@router.post("/attachments")
async def add_invoice_attachment(client: CurrentClient, file: UploadFile) -> Response:
    content = await file.read(MAX_ATTACHMENT_BYTES + 1)
    try:
        attachment = await client.write(invoice_settings.add_attachment, file.filename, content)
    except (*FORM_ERRORS, TooLargeError) as error:
        return await _render_settings_page(client, error=error)
    return redirect_to(INVOICE_SETTINGS_PATH, f"{attachment.name} is sent with each invoice.")


@router.post("/attachments/{attachment_id}/remove")
async def remove_invoice_attachment(client: CurrentClient, attachment_id: str) -> Response:
    await client.write(invoice_settings.remove_attachment, attachment_id)
    return redirect_to(INVOICE_SETTINGS_PATH, "Removed.")
