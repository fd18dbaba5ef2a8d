"""A brand's campaigns and their budgets. Neither is ever shown to a talent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from zagent.domain.core.money import Amount, Currency, format_money
from zagent.domain.core.values import Day, Name, Prose, Value
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import Terms

MAX_OPEN_CAMPAIGNS = 200

CampaignBrief = Annotated[Prose, Field(max_length=4000)]


class CampaignDetails(Value):
    name: Name
    budget: Amount
    currency: Currency
    brief: CampaignBrief = ""
    starts_on: Day | None = None
    ends_on: Day | None = None

    @model_validator(mode="after")
    def _validate_date_order(self) -> Self:
        if self.starts_on and self.ends_on and self.ends_on < self.starts_on:
            raise ValueError("the campaign ends before it starts")
        return self


@dataclass(slots=True)
class Campaign:
    id: str
    brand_id: str
    details: CampaignDetails
    status: Literal["open", "closed"]
    created_at: datetime


def is_committed(offer: Offer) -> bool:
    """Return whether `offer` counts against a budget.

    It does once the brand has approved it, because the talent can then book it alone.
    """
    return offer.stage == "BOOKED" or (offer.is_open and "visitor" in offer.approved_by)


@dataclass(frozen=True)
class CampaignAssignment:
    """The inputs that determine which campaign a room's deal counts against."""

    committed_offer_id: str | None
    committed_campaign_id: str | None
    has_chosen: bool
    chosen_campaign_id: str | None

    def resolve_campaign_id(self, open_ids: Sequence[str]) -> str | None:
        """Return the committed campaign, else the brand's choice, else the only open one."""
        if self.committed_offer_id:
            return self.committed_campaign_id
        if self.has_chosen and (
            self.chosen_campaign_id is None or self.chosen_campaign_id in open_ids
        ):
            return self.chosen_campaign_id
        return open_ids[0] if len(open_ids) == 1 else None


@dataclass(frozen=True)
class Budget:
    campaign: Campaign
    offers: Sequence[Offer]
    """The offers for which `is_committed` is true."""

    def _sum_fees_by_currency(self) -> Counter[str | None]:
        fees = Counter[str | None]()
        for offer in self.offers:
            fees[offer.terms.currency] += offer.terms.fee or 0
        return fees

    @property
    def committed_amount(self) -> int:
        return self._sum_fees_by_currency()[self.campaign.details.currency]

    @property
    def remaining_amount(self) -> int:
        """Negative if the campaign is over budget."""
        return self.campaign.details.budget - self.committed_amount

    @property
    def fees_in_other_currencies(self) -> dict[str, int]:
        budget_currency = self.campaign.details.currency
        return {
            code: fee
            for code, fee in self._sum_fees_by_currency().items()
            if code and code != budget_currency and fee
        }

    def format_warning(self, terms: Terms, replaced_offer_id: str | None) -> str | None:
        """Return a warning if `terms` exceed the budget or use another currency.

        The offer with `replaced_offer_id` is not counted.
        """
        details, fee = self.campaign.details, terms.fee
        if not fee:
            return None
        if terms.currency != details.currency:
            return (
                f"This fee is {format_money(fee, terms.currency)}, and the budget of "
                f"“{details.name}” is in {details.currency}. Currencies are not converted, so "
                "check for yourself that it fits."
            )
        other_offers_budget = Budget(
            self.campaign, [offer for offer in self.offers if offer.id != replaced_offer_id]
        )
        if fee <= other_offers_budget.remaining_amount:
            return None
        excess, committed_amount, budget = (
            format_money(amount, details.currency)
            for amount in (
                fee - other_offers_budget.remaining_amount,
                other_offers_budget.committed_amount,
                details.budget,
            )
        )
        return f"Approving this takes “{details.name}” {excess} over its budget of {budget}" + (
            f", of which {committed_amount} is already committed."
            if other_offers_budget.committed_amount
            else "."
        )
