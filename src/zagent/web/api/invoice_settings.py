"""Routes for an issuer's invoice settings and standing attachments."""

from fastapi import APIRouter, UploadFile

from zagent.actions.billing import invoice_settings
from zagent.domain.billing.invoice_settings import MAX_ATTACHMENT_BYTES
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient, UploadRoute

router = APIRouter(prefix="/invoice-settings", tags=["payments"], route_class=UploadRoute)


class InvoiceAttachmentOut(ResponseSchema):
    id: str
    name: str
    size: int


class InvoiceSettingsOut(ResponseSchema):
    prefix: str
    next_number: int
    sends_automatically: bool
    reply_email: str | None
    attachments: list[InvoiceAttachmentOut]


@router.get("", summary="Get invoice settings")
async def get_invoice_settings(client: CurrentClient) -> InvoiceSettingsOut:
    return InvoiceSettingsOut.from_record(await client.read(invoice_settings.get_invoice_settings))


@router.put("", summary="Replace invoice settings")
async def set_invoice_settings(
    client: CurrentClient, body: invoice_settings.InvoiceSettingsChanges
) -> InvoiceSettingsOut:
    return InvoiceSettingsOut.from_record(
        await client.write(invoice_settings.set_invoice_settings, body)
    )


@router.post("/attachments", summary="Add an attachment for invoices", status_code=201)
async def add_invoice_attachment(client: CurrentClient, file: UploadFile) -> InvoiceAttachmentOut:
    content = await file.read(MAX_ATTACHMENT_BYTES + 1)
    return InvoiceAttachmentOut.from_record(
        await client.write(invoice_settings.add_attachment, file.filename, content)
    )


@router.delete("/attachments/{attachment_id}", summary="Remove an attachment", status_code=204)
async def remove_invoice_attachment(client: CurrentClient, attachment_id: str) -> None:
    await client.write(invoice_settings.remove_attachment, attachment_id)
