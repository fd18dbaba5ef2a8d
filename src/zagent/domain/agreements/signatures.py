"""The signature record of an offer version. A signer's approval is their signature."""

import hashlib
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.values import Side, Value
from zagent.domain.deals.offer import Approval, Offer

AgreementStatus = Literal[
    "draft", "signed", "booked", "recorded", "superseded", "cancelled", "rejected", "expired"
]
"""`booked` lacks a signature on the text, and `recorded` was signed elsewhere."""
_CLOSED_STATUSES: dict[str, AgreementStatus] = {
    "CANCELLED": "cancelled",
    "REJECTED": "rejected",
    "EXPIRED": "expired",
}


class Signature(Value):
    """The fields of an `Approval` that both sides may see."""

    approval_id: str
    side: Side
    attribution: Attribution | None = None
    masked_email: str | None = None
    signed_at: datetime
    document_hash: str | None = None


class Booking(Value):
    """How a version came into force. It is never updated, even if an account is deleted."""

    booked_at: datetime
    signatures: tuple[Signature, ...] = ()
    recorded_by: Attribution | None = None
    is_amendment: bool = False

    @property
    def status(self) -> AgreementStatus:
        if self.recorded_by:
            return "recorded"
        signed_sides = {signature.side for signature in self.signatures if signature.document_hash}
        return "signed" if len(signed_sides) == 2 else "booked"


def calculate_document_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _mask_email(address: str) -> str:
    local_part, _, domain = address.rpartition("@")
    return f"{local_part[:1]}***@{domain}"


def build_signatures(
    approvals: Iterable[Approval], version: int, sides: Collection[Side]
) -> tuple[Signature, ...]:
    """Return the latest approval of `version` by each of `sides`, oldest first."""
    signatures = {
        approval.side: Signature(
            approval_id=approval.id,
            side=approval.side,
            attribution=approval.attribution,
            masked_email=approval.user_email and _mask_email(approval.user_email),
            signed_at=approval.created_at,
            document_hash=approval.document_hash,
        )
        for approval in approvals
        if approval.version == version and approval.side in sides
    }
    return tuple(sorted(signatures.values(), key=lambda signature: signature.signed_at))


def derive_agreement_status(offer: Offer, version: int, booking: Booking | None) -> AgreementStatus:
    if closed_status := _CLOSED_STATUSES.get(offer.status):
        return closed_status
    if version != offer.version and not offer.find_amendment(version):
        return "superseded"
    return booking.status if booking else "draft"
