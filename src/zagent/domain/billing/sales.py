"""Reports of the sales on which a deal pays the talent a share."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Self

from pydantic import Field, model_validator

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.money import Amount
from zagent.domain.core.values import Day, Side, Value

MAX_SALES_REPORTS = 200
"""The limit for one deal."""


class PeriodSales(Value):
    starts_on: Day
    ends_on: Day = Field(description="Inclusive.")
    sales_amount: Amount = Field(description="In minor units of the deal's currency.")

    @model_validator(mode="after")
    def _validate_date_order(self) -> Self:
        if self.ends_on < self.starts_on:
            raise ValueError(
                f"the last day ({self.ends_on}) is before the first day ({self.starts_on})"
            )
        return self


@dataclass(slots=True)
class SalesReport:
    id: str
    offer_id: str
    room_id: str
    starts_on: date
    ends_on: date
    sales_amount: int
    share_amount: int
    """The talent's share, before tax."""
    invoice_id: str | None
    """None for a demo, and for a share of zero."""
    reported_by: Side
    attribution: Attribution
    created_at: datetime
