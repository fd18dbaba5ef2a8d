"""The stages of the sales pipeline, and the reasons for which a deal is lost."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

PipelineStage = Literal[
    "lead", "negotiating", "awaiting_approval", "booked", "delivered", "paid", "lost"
]
DerivedReason = Literal[
    "declined_by_rule",
    "expired",
    "rejected_by_brand",
    "rejected_by_talent",
    "rejected",
    "cancelled",
    "brand_silent",
    "dismissed",
    "account_deleted",
]
ChosenReason = Literal["price", "timing", "fit", "rights", "other_talent", "no_campaign", "other"]
LossReason = DerivedReason | ChosenReason

SILENCE_TIMEOUT = timedelta(days=14)

STAGE_LABELS: dict[PipelineStage, str] = {
    "lead": "Lead",
    "negotiating": "Negotiating",
    "awaiting_approval": "Awaiting approval",
    "booked": "Booked",
    "delivered": "Delivered",
    "paid": "Paid",
    "lost": "Lost",
}
CHOSEN_REASON_LABELS: dict[LossReason, str] = {
    "price": "Price",
    "timing": "Timing",
    "fit": "Not a good fit",
    "rights": "Usage or exclusivity",
    "other_talent": "Brand chose someone else",
    "no_campaign": "Campaign called off",
    "other": "Other",
}
REASON_LABELS: dict[LossReason, str] = {
    "declined_by_rule": "Declined by a rule",
    "expired": "Offer expired",
    "rejected_by_brand": "Rejected by the brand",
    "rejected_by_talent": "Rejected by the talent's side",
    "rejected": "Rejected",
    "cancelled": "Cancelled after booking",
    "brand_silent": "Brand went silent",
    "dismissed": "Dismissed or blocked",
    "account_deleted": "Account deleted",
    **CHOSEN_REASON_LABELS,
}


@dataclass(slots=True)
class DealLoss:
    """Why a deal was lost, where its other records do not say. The brand never sees it."""

    deal_id: str
    """The offer's id or, for a deal without an offer, the room's."""
    room_id: str
    proposal_seq: int
    """For a deal without an offer, its latest proposal. A newer one makes this row obsolete."""
    cause: DerivedReason | Literal["merged"] | None = None
    reason: ChosenReason | None = None
    note: str = ""


@dataclass(frozen=True, slots=True)
class DealTotal:
    """`values` maps each currency to a sum of fees, in minor units and before tax."""

    count: int
    values: dict[str, int]


@dataclass(frozen=True, slots=True)
class PipelineSummary:
    stages: dict[PipelineStage, DealTotal]
    """Every stage, in order."""
    loss_reasons: dict[LossReason, DealTotal]
    """The most frequent first. A chosen reason replaces the derived one."""


@dataclass(frozen=True, slots=True)
class PipelineDeal:
    id: str
    """The id of the offer, or else of the room, or else of an agency's unassigned lead."""
    room_id: str | None
    stage: PipelineStage
    currency: str | None
    fee: int | None
    updated_at: datetime
    derived_reason: DerivedReason | None
    chosen_reason: ChosenReason | None
    note: str
    brand_name: str
    talent_name: str | None


@dataclass(slots=True)
class PeriodTotal:
    """One currency's totals in minor units. Only `booked_amount` is before tax."""

    currency: str
    booked_count: int = 0
    booked_amount: int = 0
    invoiced_amount: int = 0
    received_amount: int = 0
