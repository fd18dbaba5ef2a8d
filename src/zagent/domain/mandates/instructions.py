"""What the talent has decided in one deal. It binds the desk, and the visitor never sees it."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from zagent.domain.core.money import MAX_AMOUNT, Amount
from zagent.domain.core.values import Value
from zagent.domain.terms.terms import BILLING_TERMS, Terms

_MAX_DECLINED_TERMS = 20
# Every other term is part of the package, so that a new kind of term cannot change it unnoticed.
_TERMS_OUTSIDE_PACKAGE = frozenset(
    {
        "fee",
        "category",
        "starts_on",
        "due_on",
        "payment_days",
        "non_cash_value",
        "non_cash_description",
        "payment_schedule",
        "sales_code",
        *BILLING_TERMS,
        # The desk fills these from the mandate, and `list_breaches` checks each of them.
        "tax_percent",
        "cancellation_fee_percent",
        "governing_law",
        "ad_disclosure",
    }
)


def extract_package(terms: Terms) -> dict[str, object]:
    """Return the work, rights and clauses in `terms`. An omitted term equals one set to none."""
    return {name: value for name, value in terms if value and name not in _TERMS_OUTSIDE_PACKAGE}


def is_same_package(first: Terms, second: Terms) -> bool:
    return extract_package(first) == extract_package(second)


class DealLimits(Value):
    """The total to quote, and the lowest total to accept without the talent, in minor units."""

    ask: Annotated[Amount, Field(ge=1)]
    floor: Amount

    @model_validator(mode="after")
    def _validate_floor(self) -> Self:
        if self.floor > self.ask:
            raise ValueError("the floor is above the ask")
        return self


class DealMandate(DealLimits):
    """Totals for the package in `terms`, which replace the account's rates and discount limit."""

    terms: Terms


class CounterException(Value):
    """The broken rules that were shown when the talent's side sent the counter `terms`."""

    terms: Terms
    rule_keys: tuple[str, ...]


class DealInstructions(Value):
    deal_mandate: DealMandate | None = None
    ended_deal_mandate: DealMandate | None = None
    """Its floor still binds, so that changing the package and changing it back gains nothing."""
    counter: Terms | None = None
    """The latest terms that the talent wrote, or accepted after writing others."""
    declined: tuple[Terms, ...] = ()
    accepted_clauses: tuple[str, ...] = ()
    """The `Breach.key` of each clause that the talent has accepted."""
    counter_exception: CounterException | None = None
    """It passes to the offer version that is written from the counter."""
    owner_minimum: Terms | None = None
    """The lowest terms that an agency without the `loosen` permission may counter or accept."""
    owner_deal_mandate: DealMandate | None = None
    """Set with the `loosen` permission. Its floor binds such an agency even after it has ended."""

    def find_deal_mandate(self, terms: Terms) -> DealMandate | None:
        """Return the deal mandate if it covers the package in `terms`."""
        deal_mandate = self.deal_mandate
        return deal_mandate if deal_mandate and is_same_package(deal_mandate.terms, terms) else None

    def with_deal_mandate(self, deal_mandate: DealMandate | None) -> Self:
        return self.model_copy(update={"deal_mandate": deal_mandate, "ended_deal_mandate": None})

    def with_package(self, terms: Terms) -> Self:
        """End the deal mandate if `terms` are for another package."""
        if self.deal_mandate is None or self.find_deal_mandate(terms):
            return self
        return self.model_copy(
            update={"deal_mandate": None, "ended_deal_mandate": self.deal_mandate}
        )

    def with_counter(self, terms: Terms, clause_keys: Iterable[str]) -> Self:
        """Make the talent's own `terms` the minimum, in place of their earlier answers."""
        deal_mandate = self.find_deal_mandate(terms)
        if deal_mandate and terms.fee:
            floor = min(deal_mandate.floor, terms.fee)
            deal_mandate = DealMandate(terms=terms, ask=terms.fee, floor=floor)
        instructions = self.with_deal_mandate(deal_mandate)._with_clauses(clause_keys)
        return instructions.model_copy(update={"counter": terms, "declined": ()})

    def with_acceptance(self, terms: Terms, clause_keys: Iterable[str]) -> Self:
        """Record accepted `terms`, which become the minimum if earlier answers had set one."""
        instructions = self._with_clauses(clause_keys)
        if self.counter is None and not self.declined:
            return instructions
        return instructions.model_copy(update={"counter": terms, "declined": ()})

    def with_decline(self, terms: Terms) -> Self:
        deal_mandate = self.find_deal_mandate(terms)
        if deal_mandate and (terms.fee or 0) >= deal_mandate.floor:
            # The later instruction wins, so the mandate must not accept the declined fee.
            return self.with_deal_mandate(None).with_decline(terms)
        return self.model_copy(update={"declined": (*self.declined, terms)[-_MAX_DECLINED_TERMS:]})

    def with_owner_minimum(self, terms: Terms, *, is_declined: bool = False) -> Self:
        """Record an answer by someone with the `loosen` permission. A decline never lowers it."""
        minimum = self.owner_minimum
        if is_declined:
            terms = terms.with_fee(min((terms.fee or 0) + 1, MAX_AMOUNT))
            if minimum and is_same_package(minimum, terms):
                terms = max(minimum, terms, key=lambda candidate: candidate.fee or 0)
        instructions = self if is_declined else self.with_owner_deal_mandate(None)
        return instructions.model_copy(update={"owner_minimum": terms})

    def with_owner_deal_mandate(self, deal_mandate: DealMandate | None) -> Self:
        return self.model_copy(update={"owner_deal_mandate": deal_mandate})

    def with_counter_exception(self, exception: CounterException | None) -> Self:
        return self.model_copy(update={"counter_exception": exception})

    def _with_clauses(self, clause_keys: Iterable[str]) -> Self:
        keys = tuple(dict.fromkeys((*self.accepted_clauses, *clause_keys)))
        return self.model_copy(update={"accepted_clauses": keys})


NO_INSTRUCTIONS = DealInstructions.model_construct()
