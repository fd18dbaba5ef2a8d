"""Unpaid invoices, grouped by how late they are."""

from dataclasses import dataclass
from datetime import date

AGE_LIMITS = {"not_due": 0, "days_1_30": 30, "days_31_60": 60, "days_61_90": 90}
"""The most days overdue in each group. Later invoices are in `days_over_90`."""

AGE_LABELS = {
    "not_due": "Not yet due",
    "days_1_30": "1–30 days",
    "days_31_60": "31–60 days",
    "days_61_90": "61–90 days",
    "days_over_90": "Over 90 days",
}


@dataclass(frozen=True, slots=True)
class AgedBalance:
    currency: str
    invoice_count: int
    balance: int
    amounts_by_age: dict[str, int]
    brand_id: str | None = None
    brand_name: str | None = None
    """None, like `brand_id`, in the total of all brands."""

    @property
    def overdue_amount(self) -> int:
        return self.balance - self.amounts_by_age["not_due"]


@dataclass(frozen=True, slots=True)
class Receivable:
    id: str
    offer_id: str
    number: str
    currency: str
    balance: int
    due_on: date
    brand_name: str
    talent: str
    talent_name: str
    days_overdue: int
