"""Resolves the `documents` of a notice to email attachments, at send time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence

from zagent.actions.agreements.reading import load_signed_agreements
from zagent.actions.assets.storage import load_asset_bytes
from zagent.actions.core.container import Services
from zagent.domain.assets.assets import Asset
from zagent.domain.core.documents import PDF_MEDIA_TYPE, Document, RenderedDocument
from zagent.domain.core.errors import NotFoundError
from zagent.domain.rooms.message_data import DocumentKind, DocumentReference
from zagent.domain.rooms.rooms import Message
from zagent.gateways.mail.outbound import OutboundAttachment
from zagent.gateways.media import DamagedFileError
lazy from zagent.gateways.pdf import render_pdf

type Attachable = Document | RenderedDocument | Asset
type DocumentLoader = Callable[[Services, DocumentReference], Awaitable[Sequence[Attachable]]]
"""Returns no items if the document was deleted. The notice's author has authorized the access."""

_LOADERS: dict[DocumentKind, DocumentLoader] = {
    "agreement": load_signed_agreements,
}


def list_document_references(messages: Iterable[Message]) -> list[DocumentReference]:
    references: list[DocumentReference] = []
    for message in messages:
        references += [
            reference
            for reference in message.data.get("documents") or ()
            if reference not in references
        ]
    return references


async def build_attachment(services: Services, item: Attachable) -> OutboundAttachment:
    if isinstance(item, Asset):
        try:
            content = await load_asset_bytes(services, item)
        except NotFoundError, DamagedFileError:
            return OutboundAttachment(item.name, item.media_type, b"", is_missing=True)
        return OutboundAttachment(item.download_name, item.media_type, content)
    if isinstance(item, Document):
        content = await asyncio.to_thread(lambda: render_pdf(item.title, item.blocks))
        return OutboundAttachment(item.filename, PDF_MEDIA_TYPE, content)
    return OutboundAttachment(item.filename, PDF_MEDIA_TYPE, item.content)


async def load_document_attachments(
    services: Services, references: Iterable[DocumentReference]
) -> tuple[OutboundAttachment, ...]:
    attachments = []
    for reference in references:
        try:
            items = await _LOADERS[reference["kind"]](services, reference)
        except NotFoundError, DamagedFileError:
            filename = f"{reference['kind']}.pdf"
            attachments.append(OutboundAttachment(filename, PDF_MEDIA_TYPE, b"", is_missing=True))
        else:
            attachments += [await build_attachment(services, item) for item in items]
    # Two invoices in one email can share a file, such as a tax form.
    return tuple(dict.fromkeys(attachments))
