"""The parts of the terms that say when money and work are due."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
lazy from dateutil.relativedelta import relativedelta

from zagent.domain.core.money import Amount
from zagent.domain.core.values import Day, Days, Name, Value
from zagent.domain.terms.formats import normalize_format

DEFAULT_DUE_DAYS = 30
DEPOSIT_DUE_DAYS = 7
MAX_INSTALMENTS = 60

Trigger = Literal["booking", "delivery", "date"]
Share = Annotated[float, Field(strict=True, ge=0, le=100, allow_inf_nan=False)]


class Instalment(Value):
    amount: Annotated[Amount, Field(ge=1)] = Field(description="Before tax, in minor units.")
    trigger: Trigger = Field(description="When it is invoiced.")
    due_days: Days = Field(default=DEFAULT_DUE_DAYS, description="Days from the invoice.")
    date: Day | None = Field(default=None, description="Only with the trigger `date`.")

    @model_validator(mode="after")
    def _validate_date(self) -> Self:
        if (self.trigger == "date") != (self.date is not None):
            raise ValueError("`date` is required with the trigger `date`, and only with it")
        return self


class MonthlyDueDay(Value):
    format: Annotated[Name, AfterValidator(normalize_format)]
    day: Annotated[int, Field(strict=True, ge=1, le=31)]


class Retainer(Value):
    months: Annotated[int, Field(strict=True, ge=1, le=MAX_INSTALMENTS)] = Field(
        description="As a change to earlier terms, 1 removes the retainer."
    )
    due_days: Annotated[tuple[MonthlyDueDay, ...], Field(max_length=30)] = Field(
        default=(), description="The day of each month by which a format is due."
    )

    def list_month_starts(self, starts_on: date) -> list[date]:
        return [starts_on + relativedelta(months=index) for index in range(self.months)]

    def count_ended_months(self, starts_on: date, today: date) -> int:
        ends = (starts_on + relativedelta(months=index + 1) for index in range(self.months))
        return sum(end <= today for end in ends)

    def get_last_day(self, starts_on: date) -> date:
        return starts_on + relativedelta(months=self.months) - timedelta(days=1)


def sum_instalments(schedule: Iterable[Instalment]) -> int:
    return sum(instalment.amount for instalment in schedule)


def sum_deposit(schedule: Iterable[Instalment]) -> int:
    return sum_instalments(item for item in schedule if item.trigger == "booking")


def calculate_deposit(fee: int, percent: float) -> int:
    """Return `percent` of `fee`, rounded up."""
    return math.ceil(fee * Fraction(str(percent)) / 100)


def build_deposit_schedule(
    fee: int, percent: float, balance_days: int, deposit_days: int = DEPOSIT_DUE_DAYS
) -> tuple[Instalment, ...]:
    """Return a deposit at booking and the balance on delivery, omitting a zero amount."""
    deposit = calculate_deposit(fee, percent)
    parts: list[tuple[int, Trigger, int]] = [
        (deposit, "booking", deposit_days),
        (fee - deposit, "delivery", balance_days),
    ]
    return tuple(
        Instalment(amount=amount, trigger=trigger, due_days=due_days)
        for amount, trigger, due_days in parts
        if amount
    )


def rescale_schedule(schedule: Sequence[Instalment], total: int) -> tuple[Instalment, ...]:
    """Return `schedule` in the same proportions, summing to `total` and omitting zero amounts.

    Rounding favours the deposit, so a schedule that met a mandate's deposit still meets it.
    """
    old_total, old_subtotal, subtotal = sum_instalments(schedule), 0, 0
    amounts = [0] * len(schedule)
    for index, item in sorted(enumerate(schedule), key=lambda pair: pair[1].trigger != "booking"):
        old_subtotal += item.amount
        amounts[index] = -(-old_subtotal * total // old_total) - subtotal
        subtotal += amounts[index]
    return tuple(
        item.model_copy(update={"amount": amount})
        for item, amount in zip(schedule, amounts, strict=True)
        if amount
    )
