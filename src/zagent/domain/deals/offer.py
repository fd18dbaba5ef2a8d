"""Offers: immutable versions of the terms, and the approvals of the latest version."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.legal_details import NO_LEGAL_DETAILS, LegalDetails
from zagent.domain.core.errors import ConflictError
from zagent.domain.core.values import Line, Side, Value
from zagent.domain.terms.terms import Terms, diff_terms, format_differences

Stage = Literal["NEGOTIATING", "AWAITING_APPROVAL", "COUNTERED", "BOOKED", "CLOSED"]
Status = Literal[
    "DRAFT",
    "APPROVED",
    "COUNTERED",
    "ACCEPTED",
    "PAID",
    "DELIVERED",
    "REVISION_REQUESTED",
    "DISPUTED",
    "COMPLETED",
    "REJECTED",
    "EXPIRED",
    "CANCELLED",
]
Basis = Literal["desk", "talent"]

STAGE_BY_STATUS: dict[Status, Stage] = {
    "DRAFT": "AWAITING_APPROVAL",
    "APPROVED": "AWAITING_APPROVAL",
    "COUNTERED": "COUNTERED",
    "ACCEPTED": "BOOKED",
    "PAID": "BOOKED",
    "DELIVERED": "BOOKED",
    "REVISION_REQUESTED": "BOOKED",
    "DISPUTED": "BOOKED",
    "COMPLETED": "BOOKED",
    "REJECTED": "CLOSED",
    "EXPIRED": "CLOSED",
    "CANCELLED": "CLOSED",
}
STAGE_LINES: dict[Stage, str] = {
    "NEGOTIATING": "Nothing is booked until you both approve the offer.",
    "AWAITING_APPROVAL": "Nothing is booked until you both approve the offer.",
    "COUNTERED": "The offer has been countered. Nothing is booked until you both approve it.",
    "BOOKED": "Booked: you have both approved the offer.",
    "CLOSED": "This deal is closed, and nothing is booked.",
}


class SignerDetails(Value):
    """What the brand's signer gave for its invoices. It is not part of the signed terms."""

    company: LegalDetails = NO_LEGAL_DETAILS
    po_number: Annotated[Line, Field(max_length=60)] = ""


class Amendment(Value):
    """A later version of a booked offer. The booked version stands until both sides approve it."""

    version: int
    terms: Terms
    proposed_by: Side
    proposed_at: datetime
    approved_by: tuple[Side, ...] = ()
    is_priced: bool = True
    """False if the brand asked for something that the fee does not cover yet."""
    excepted_rules: tuple[str, ...] = ()
    reported_rules: tuple[str, ...] | None = None
    """Both are like the fields of `Offer`, and the brand must see neither."""


@dataclass(slots=True)
class Offer:
    id: str
    room_id: str
    talent_id: str
    brand_id: str
    status: Status
    version: int
    terms: Terms
    is_demo: bool
    first_bid: int | None
    """The brand's first fee for this package, used to show the gain from negotiation."""
    created_at: datetime
    updated_at: datetime
    approved_by: list[Side] = field(default_factory=list)
    excepted: bool = False
    """Whether the talent wrote or accepted this version's exact terms."""
    excepted_rules: list[str] = field(default_factory=list)
    """The `Breach.key` of each broken rule that the talent's side confirmed for this version."""
    reported_rules: list[str] | None = None
    """The broken rules that the API's latest `outside_mandate` error named for this version."""
    countered_by: Side | None = None
    counter_terms: Terms | None = None
    booked_at: datetime | None = None
    recorded_by: Attribution | None = None
    """Set if the deal was signed elsewhere. The brand has then approved nothing here."""
    signed_asset_id: str | None = None
    """The host pane's asset with the contract of a deal that was signed elsewhere."""
    signer_details: SignerDetails | None = None
    amendment: Amendment | None = None

    @property
    def stage(self) -> Stage:
        return STAGE_BY_STATUS[self.status]

    @property
    def is_open(self) -> bool:
        return self.stage in ("AWAITING_APPROVAL", "COUNTERED")

    @property
    def is_amendable(self) -> bool:
        return self.stage == "BOOKED" and self.status != "DISPUTED"

    @property
    def is_finished(self) -> bool:
        return self.stage == "CLOSED" or self.status == "COMPLETED"

    def find_amendment(self, version: int) -> Amendment | None:
        return self.amendment if self.amendment and self.amendment.version == version else None


@dataclass(slots=True)
class OfferVersion:
    offer_id: str
    version: int
    terms: Terms
    citations: dict[str, str]
    """For each term, the id of the visitor-pane message that it came from."""
    basis: Basis
    created_at: datetime
    talent_name: str
    brand_name: str
    talent_details: LegalDetails = NO_LEGAL_DETAILS
    brand_details: LegalDetails = NO_LEGAL_DETAILS
    bills_at_booking: bool = False
    """True for a version whose agreement counts `payment_days` from booking, not from delivery."""

    @property
    def talent_legal_name(self) -> str:
        return self.talent_details.legal_name or self.talent_name

    @property
    def brand_legal_name(self) -> str:
        return self.brand_details.legal_name or self.brand_name


@dataclass(slots=True)
class Approval:
    id: str
    offer_id: str
    version: int
    side: Side
    account_id: str
    exception: bool
    created_at: datetime
    attribution: Attribution | None = None
    user_email: str | None = None
    """The approving user's address at that time. The other side sees it only masked."""
    document_hash: str | None = None
    """The SHA-256 of the agreement text that was signed. None before signatures were recorded."""


def find_version_to_sign(offer: Offer) -> int | None:
    """Return the version that awaits the brand's signature, of the offer or its amendment."""
    if offer.stage == "AWAITING_APPROVAL" and "visitor" not in offer.approved_by:
        return offer.version
    amendment = offer.amendment
    if amendment and amendment.is_priced and "visitor" not in amendment.approved_by:
        return amendment.version
    return None


def format_recorded_line(recorded_by: Attribution) -> str:
    return f"Booked: signed elsewhere, and recorded by {recorded_by.label}."


def get_email_stage_line(stage: Stage, offer: Offer | None) -> str:
    """Like `get_stage_line`, but an email about an amendment must not read as if it is approved."""
    if stage == "BOOKED" and offer and offer.amendment:
        return "The booked terms stand until you both approve the amendment."
    return get_stage_line(stage, offer)


def get_stage_line(stage: Stage, offer: Offer | None) -> str:
    if stage == "BOOKED" and offer and offer.recorded_by:
        return format_recorded_line(offer.recorded_by)
    return STAGE_LINES[stage]


def derive_offer_status(approved_by: list[Side]) -> Status:
    if "visitor" not in approved_by:
        return "DRAFT"
    return "ACCEPTED" if "host" in approved_by else "APPROVED"


def get_offer_revision(offer: Offer | None) -> tuple[str, int, Stage] | None:
    """Return a key that must be unchanged for a result computed from `offer` to apply."""
    return (offer.id, offer.version, offer.stage) if offer else None


def build_party_fields(talent: Account, brand: Account) -> dict[str, Any]:
    """Return the fields of an `OfferVersion` that identify its parties."""
    return {
        "talent_name": talent.name,
        "brand_name": brand.name,
        "talent_details": talent.legal_details,
        "brand_details": brand.legal_details,
    }


def diff_parties(old: OfferVersion, new: OfferVersion) -> list[dict[str, str]]:
    """Return the changes to the parties, in the format of `diff_terms`.

    An address or tax id is never quoted, because the brand sees the talent's only after booking.
    Adding one that was blank is not a change, because it contradicts nothing that was approved.
    """
    changes = []
    for party, old_name, new_name, old_details, new_details in (
        ("talent", old.talent_name, new.talent_name, old.talent_details, new.talent_details),
        ("brand", old.brand_name, new.brand_name, old.brand_details, new.brand_details),
    ):
        values = [("name", "name", old_name, new_name)]
        if old_details.legal_name != new_details.legal_name:
            legal_names = old_details.legal_name or old_name, new_details.legal_name or new_name
            values.append(("legal_name", "legal name", *legal_names))
        if old_details.with_defaults(new_details).list_detail_lines() != (
            new_details.list_detail_lines()
        ):
            values.append(("details", "address or tax ID", "previous", "updated"))
        changes += [
            {
                "term": f"{party}_{name}",
                "label": f"{party.title()}'s {label}",
                "from": old_value,
                "to": new_value,
            }
            for name, label, old_value, new_value in values
            if old_value != new_value
        ]
    return changes


def diff_offer_versions(old: OfferVersion, new: OfferVersion) -> list[dict[str, str]]:
    return diff_parties(old, new) + diff_terms(old.terms, new.terms)


def build_stale_offer_error(
    current: OfferVersion, requested_number: int, requested: OfferVersion | None
) -> ConflictError:
    if requested is None:
        return ConflictError(
            f"This offer has no version {requested_number}. Its newest is version "
            f"{current.version}.",
            code="stale_offer",
            version=current.version,
        )
    differences = diff_offer_versions(requested, current)
    changes = format_differences(differences) or "the same terms, written up again"
    return ConflictError(
        f"Offer version {requested_number} was replaced by version {current.version} ({changes}). "
        f"Review the new terms, then approve or counter version {current.version}.",
        code="stale_offer",
        version=current.version,
        differences=differences,
    )


def require_open_offer(offer: Offer) -> None:
    if offer.stage == "BOOKED":
        raise ConflictError(
            "This deal is booked, so its offer can no longer change.", code="booked"
        )
    if not offer.is_open:
        raise ConflictError(
            f"This offer is {offer.status.lower()}. A new proposal starts a new deal.",
            code="offer_closed",
        )


def format_status_label(status: Status) -> str:
    """Return the words that pages and exports use for `status`."""
    labels = {"DRAFT": "Awaiting approval", "APPROVED": "Brand approved", "ACCEPTED": "Booked"}
    return labels.get(status) or status.replace("_", " ").capitalize()
