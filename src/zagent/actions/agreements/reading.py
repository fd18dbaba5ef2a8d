"""Reads an agreement with its status and signatures, and renders it. It never waits for a model."""

import asyncio
from dataclasses import dataclass, replace

from zagent.actions.agreements.scheduling import ensure_current_agreement
from zagent.actions.agreements.texts import AgreementText, load_agreement_text
from zagent.actions.core.authorization import Actor, authorize_room_row
from zagent.actions.core.container import Services
from zagent.domain.agreements.presentation import AgreementPresentation
from zagent.domain.agreements.signatures import Booking, build_signatures, derive_agreement_status
from zagent.domain.agreements.template import TITLE, format_agreement_text, hide_talent_details
from zagent.domain.core.blocks import parse_blocks
from zagent.domain.core.documents import RenderedDocument
from zagent.domain.core.errors import NotFoundError
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.message_data import DocumentReference
from zagent.store.agreements import AgreementAuthor, frozen_agreements, list_booked_versions
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
lazy from zagent.gateways.pdf import render_pdf


@dataclass(frozen=True)
class Agreement:
    offer: Offer
    side: Side
    fingerprint: str
    written_by: AgreementAuthor
    pending: bool
    """True if no wording is stored yet. Call `ensure_agreement` before showing it to a signer."""
    presentation: AgreementPresentation
    booked_versions: list[int]
    signed_pdf: bytes | None

    @property
    def version(self) -> int:
        return self.presentation.version

    @property
    def text(self) -> str:
        return format_agreement_text(self.presentation.text_blocks)

    @property
    def is_signed(self) -> bool:
        return bool(self.presentation.booking and self.presentation.booking.signatures)


def _load_agreement(tx: Transaction, offer: Offer, side: Side, version: int) -> Agreement:
    frozen = frozen_agreements.get(tx, offer.id, version)
    text = (
        AgreementText(frozen.fingerprint, frozen.written_by, parse_blocks(frozen.blocks))
        if frozen
        else load_agreement_text(tx, offer, version)
    )
    booking = frozen.booking if frozen else None
    amendment = offer.find_amendment(version)
    if booking:
        signatures = booking.signatures
    elif offer.booked_at and version == offer.version:  # Booked before signatures existed.
        booking, signatures = Booking(booked_at=offer.booked_at), ()
    else:
        current_sides = offer.approved_by if version == offer.version else ()
        sides = amendment.approved_by if amendment else current_sides
        signatures = build_signatures(offers.list_approvals(tx, offer.id), version, sides)
    is_amendment = booking.is_amendment if booking else version > offer.version
    shows_details = side == "host" or booking or is_amendment
    presentation = AgreementPresentation(
        offer.id,
        version,
        derive_agreement_status(offer, version, booking),
        text.blocks if shows_details else hide_talent_details(text.blocks),
        signatures,
        booking,
        frozen.signed_text if frozen and signatures else None,
        is_amendment,
        offer.is_demo,
    )
    return Agreement(
        offer,
        side,
        text.fingerprint,
        text.written_by,
        text.is_pending,
        presentation,
        list_booked_versions(tx, offer.id),
        frozen.pdf if frozen else None,
    )


def get_agreement(
    tx: Transaction, actor: Actor, offer_id: str, version: int | None = None
) -> Agreement:
    """Return the agreement of `version`, which defaults to the offer's current version."""
    access, offer = authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    return _load_agreement(tx, offer, access.side, version or offer.version)


def ensure_agreement(
    tx: Transaction, actor: Actor, offer_id: str, version: int | None = None
) -> Agreement:
    """Like `get_agreement`, but a model's later draft cannot replace the returned wording."""
    access, offer = authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    ensure_current_agreement(tx, offer)
    return _load_agreement(tx, offer, access.side, version or offer.version)


async def _render_presentation(presentation: AgreementPresentation) -> bytes:
    return await asyncio.to_thread(lambda: render_pdf(TITLE, presentation.build_blocks()))


def _save_signed_pdf(tx: Transaction, offer_id: str, version: int, content: bytes) -> bytes:
    frozen = frozen_agreements.get_or_raise(tx, offer_id, version, lock=True)
    if frozen.pdf is None:
        frozen_agreements.update(tx, frozen, pdf=content)
    return frozen.pdf or content


async def render_agreement(
    services: Services, agreement: Agreement, *, as_signed: bool = False
) -> RenderedDocument:
    """Return the PDF with the current status, or with `as_signed` the one issued at booking.

    The latter is stored on first use, so a new font or library never changes its bytes.
    """
    presentation, booking = agreement.presentation, agreement.presentation.booking
    filename = f"Agreement, version {agreement.version}"
    if booking and agreement.is_signed and (as_signed or presentation.status == booking.status):
        content = agreement.signed_pdf
        if content is None:
            content = await _render_presentation(replace(presentation, status=booking.status))
            key = agreement.offer.id, agreement.version
            content = await services.db.write(_save_signed_pdf, *key, content)
        return RenderedDocument(f"{filename} ({booking.status}).pdf", content)
    if as_signed:
        raise NotFoundError("signed agreement")
    suffix = f" ({presentation.status})" if presentation.stamp.tone == "bad" else ""
    return RenderedDocument(f"{filename}{suffix}.pdf", await _render_presentation(presentation))


async def load_signed_agreements(
    services: Services, reference: DocumentReference
) -> list[RenderedDocument]:
    def find_agreement(tx: Transaction) -> Agreement | None:
        offer = offers.offers.get(tx, reference["id"])
        return _load_agreement(tx, offer, "visitor", reference["version"]) if offer else None

    agreement = await services.db.read(find_agreement)
    if agreement is None or not agreement.is_signed:
        return []
    document = await render_agreement(services, agreement, as_signed=True)
    return [RenderedDocument("Signed agreement.pdf", document.content)]
