"""Adds an agreement's status, signatures and audit trail to its text, for the page and the PDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from zagent.domain.agreements.signatures import (
    AgreementStatus,
    Booking,
    Signature,
    calculate_document_hash,
)
from zagent.domain.agreements.template import SIGNATURES_HEADING
from zagent.domain.core.blocks import (
    Appendix,
    Block,
    Fields,
    Heading,
    Note,
    Paragraph,
    Parties,
    Party,
    Signatures,
    Signer,
    Stamp,
    Table,
)
from zagent.domain.core.values import Side
from zagent.domain.terms.terms import format_long_date

_STAMPS: dict[AgreementStatus, Stamp] = {
    "draft": Stamp("Draft", "warn"),
    "signed": Stamp("Signed", "good"),
    "booked": Stamp("Booked", "good"),
    "recorded": Stamp("Signed elsewhere"),
    "superseded": Stamp("Superseded", "bad"),
    "cancelled": Stamp("Cancelled", "bad"),
    "rejected": Stamp("Rejected", "bad"),
    "expired": Stamp("Expired", "bad"),
}
_STATUS_TEXTS: dict[AgreementStatus, str] = {
    "draft": "This version is not in force until both parties sign it by approving it.",
    "booked": "Both parties approved these terms. At least one did so before signatures were "
    "recorded, so there is no record of the text that they were shown.",
    "superseded": "This version is not in force. Another version of the offer replaces it.",
    "cancelled": "This deal was cancelled. This copy is kept as a record.",
    "rejected": "This offer was rejected, and never came into force.",
    "expired": "This offer expired, and never came into force.",
}
_SIDES: tuple[Side, Side] = ("host", "visitor")
_AUDIT_NOTE = (
    "Each party signed electronically by approving this version of the offer. The document hash "
    "is the SHA-256 of the agreement's text, which could not change after the first signature. "
    "That text omits any address or tax ID of the Talent that was withheld until booking; the "
    "fingerprint in it covers them. Email addresses are masked here, and stored in full."
)


def _format_time(timestamp: datetime) -> str:
    timestamp = timestamp.astimezone(UTC)
    return f"{format_long_date(timestamp.date())}, {timestamp:%H:%M:%S} UTC"


@dataclass(frozen=True)
class AgreementPresentation:
    offer_id: str
    version: int
    status: AgreementStatus
    text_blocks: Sequence[Block]
    signatures: Sequence[Signature]
    booking: Booking | None
    signed_text: str | None
    is_amendment: bool
    is_demo: bool

    @property
    def stamp(self) -> Stamp:
        stamp = _STAMPS[self.status]
        return Stamp(f"{stamp.text} (demo)", stamp.tone) if self.is_demo else stamp

    def build_blocks(self) -> list[Block]:
        fields = [("Reference", self.offer_id), ("Version", str(self.version))]
        if self.booking:
            fields.append(("Booked", format_long_date(self.booking.booked_at.date())))
        status_blocks = [Paragraph(text) for text in self._list_status_texts()]
        header: list[Block] = [self.stamp, Fields(tuple(fields)), *status_blocks]
        if self.booking and not (self.signatures or self.booking.recorded_by):
            return [*header, *self.text_blocks]
        *body, fingerprint_note = (
            block
            for block in self.text_blocks
            if block != SIGNATURES_HEADING and not isinstance(block, Signatures)
        )
        parties = next(block for block in body if isinstance(block, Parties)).parties
        parties_by_side = dict(zip(_SIDES, parties, strict=False))
        signers = tuple(self._build_signer(side, party) for side, party in parties_by_side.items())
        blocks = [*header, *body, SIGNATURES_HEADING, Signatures(signers), fingerprint_note]
        return blocks + self._build_audit_trail(parties_by_side)

    def _list_status_texts(self) -> list[str]:
        texts = [_STATUS_TEXTS[self.status]] if self.status in _STATUS_TEXTS else []
        if self.booking and self.booking.recorded_by:
            texts.append(
                f"{self.booking.recorded_by.sentence_subject} recorded this deal as signed "
                "elsewhere. This is their summary of its terms. The Brand has not approved it here."
            )
        if self.is_amendment:
            texts.append("This is an amendment. Once signed, it replaces the earlier versions.")
        return texts

    def _build_signer(self, side: Side, party: Party) -> Signer:
        signature = next((item for item in self.signatures if item.side == side), None)
        if signature is None:
            status = "No signature was collected here" if self.booking else "Not signed"
            return Signer(party.role, party.name, status=status)
        time_text = _format_time(signature.signed_at)
        if not signature.document_hash:
            return Signer(party.role, party.name, status=f"Terms approved on {time_text}")
        signed_name = signature.attribution.user_name if signature.attribution else party.name
        return Signer(party.role, party.name, signed_name, f"Signed on {time_text}")

    def _build_audit_trail(self, parties_by_side: dict[Side, Party]) -> list[Block]:
        if not (self.booking and self.signatures and self.signed_text):
            return []
        document_rows = (
            ("Document", f"{self.offer_id}, version {self.version}"),
            ("Document hash", calculate_document_hash(self.signed_text)),
            ("Booked", _format_time(self.booking.booked_at)),
        )
        blocks: list[Block] = [Appendix("Audit trail"), Table(document_rows)]
        for signature in self.signatures:
            party = parties_by_side[signature.side]
            blocks += [Heading(f"{party.role}: {party.name}"), _build_signature_table(signature)]
        return [*blocks, Note(_AUDIT_NOTE)] if self.booking.status == "signed" else blocks


def _build_signature_table(signature: Signature) -> Table:
    attribution = signature.attribution
    rows = (
        (
            "Signed by" if signature.document_hash else "Approved by",
            attribution and attribution.label,
        ),
        ("Agency", attribution and attribution.agency_name),
        ("Email address", signature.masked_email),
        ("Time", _format_time(signature.signed_at)),
        ("Approval ID", signature.approval_id),
        ("Document hash", signature.document_hash or "Not recorded"),
    )
    return Table(tuple((label, value) for label, value in rows if value))
