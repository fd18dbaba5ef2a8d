"""An agency's commission terms with a talent, and the changes that need the talent's consent."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field

from zagent.domain.core.values import Value


def _validate_precision(percent: float) -> float:
    if percent != round(percent, 4):
        raise ValueError(f"use at most 4 decimal places, not {percent}")
    return percent


CommissionPercent = Annotated[
    float,
    Field(strict=True, ge=0, le=100, allow_inf_nan=False),
    AfterValidator(_validate_precision),
]


class CommissionTerms(Value):
    commission_percent: CommissionPercent = 0
    collects_payments: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.commission_percent or self.collects_payments)

    def limit_to(self, agreed_terms: CommissionTerms) -> Self:
        """Return the part of these terms that needs no consent beyond `agreed_terms`."""
        return type(self)(
            commission_percent=min(self.commission_percent, agreed_terms.commission_percent),
            collects_payments=self.collects_payments and agreed_terms.collects_payments,
        )

    def split_by_consent(
        self, agreed_terms: CommissionTerms, *, is_claimed: bool
    ) -> tuple[Self, Self | None]:
        """Return the terms that apply at once, and those that wait for the talent, if any."""
        applied_terms = self.limit_to(agreed_terms) if is_claimed else self
        return applied_terms, None if applied_terms == self else self

    def describe(self) -> str:
        rate = f"{self.commission_percent:g}%" if self.commission_percent else "no"
        payee = "the agency" if self.collects_payments else "the talent"
        return f"{rate} commission, and brands pay {payee}"


NO_COMMISSION = CommissionTerms()


class CommissionFields(Value):
    """Commission terms in a request. An omitted field keeps its value."""

    commission_percent: CommissionPercent | None = None
    collects_payments: Annotated[bool, Field(strict=True)] | None = None

    def apply_to(self, terms: CommissionTerms) -> CommissionTerms:
        changes = self.model_dump(include=set(CommissionTerms.model_fields), exclude_none=True)
        return terms.model_copy(update=changes)
