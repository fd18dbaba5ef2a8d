"""Freezes a version's agreement at its first approval, and records how it was booked."""

from zagent.actions.agreements.scheduling import ensure_current_agreement
from zagent.actions.agreements.texts import load_agreement_text
from zagent.domain.agreements.signatures import Booking, build_signatures, calculate_document_hash
from zagent.domain.agreements.template import format_agreement_text, hide_talent_details
from zagent.domain.core.blocks import serialize_blocks
from zagent.domain.deals.offer import Approval, Offer
from zagent.store.agreements import FrozenAgreement, frozen_agreements
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers


def _freeze_agreement(tx: Transaction, offer: Offer, version: int) -> FrozenAgreement:
    """The caller holds the room's lock."""
    if frozen_agreement := frozen_agreements.get(tx, offer.id, version):
        return frozen_agreement
    if version == offer.version:
        ensure_current_agreement(tx, offer)
    text = load_agreement_text(tx, offer, version)
    # Both sides sign the text that the brand can read, whose fingerprint covers what is hidden.
    shown_blocks = text.blocks if offer.booked_at else hide_talent_details(text.blocks)
    signed_text = format_agreement_text(shown_blocks)
    return frozen_agreements.insert(
        tx,
        FrozenAgreement(
            offer.id,
            version,
            text.fingerprint,
            text.written_by,
            serialize_blocks(text.blocks),
            signed_text,
        ),
    )


def record_signature(tx: Transaction, offer: Offer, approval: Approval) -> None:
    if offer.booked_at and approval.version != offer.version:
        # A version that was booked before signatures existed must outlast its amendment.
        booked_agreement = _freeze_agreement(tx, offer, offer.version)
        if booked_agreement.booking is None:
            frozen_agreements.update(
                tx, booked_agreement, booking=Booking(booked_at=offer.booked_at)
            )
    signed_text = _freeze_agreement(tx, offer, approval.version).signed_text
    offers.approvals.update(tx, approval, document_hash=calculate_document_hash(signed_text))


def record_booking(tx: Transaction, offer: Offer, *, is_amendment: bool = False) -> None:
    recorded_by = None if is_amendment else offer.recorded_by
    approvals = [] if recorded_by else offers.list_approvals(tx, offer.id)
    booking = Booking(
        booked_at=tx.now,
        signatures=build_signatures(approvals, offer.version, offer.approved_by),
        recorded_by=recorded_by,
        is_amendment=is_amendment,
    )
    frozen_agreements.update(tx, _freeze_agreement(tx, offer, offer.version), booking=booking)
    if is_amendment:
        ensure_current_agreement(tx, offer)
