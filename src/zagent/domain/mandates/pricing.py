"""Prices terms under a mandate."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import lru_cache

from zagent.domain.core.money import MAX_AMOUNT
from zagent.domain.mandates.instructions import is_same_package
from zagent.domain.mandates.mandate import Mandate, Rate
from zagent.domain.mandates.payment_terms import (
    DEFAULT_MAX_PAYMENT_DAYS,
    count_payment_days,
    enforce_payment_limits,
)
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.terms import Terms

# Maps each add-on term to the mandate field that holds its percentage.
ADD_ON_PERCENT_FIELDS = {
    "exclusivity_days": "exclusivity_percent_per_30_days",
    "whitelisting_days": "whitelisting_percent_per_30_days",
    "paid_usage_days": "paid_usage_percent_per_30_days",
}
PERIOD_DAYS = 30
NEVER_PRICED_TERMS = ("perpetual_use", "likeness_ai_use", "sharing")
INCLUDED_LIMIT_FIELDS = {
    "organic_usage_days": "included_organic_usage_days",
    "revisions": "included_revisions",
}


@dataclass(frozen=True)
class Price:
    ask: int
    floor: int


def count_periods(days: int | None) -> int:
    """Return the number of `PERIOD_DAYS` periods in `days`, rounded up."""
    return -(-(days or 0) // PERIOD_DAYS)


@lru_cache(maxsize=256)
def _convert_percent_to_fraction(percent: float) -> Fraction:
    # Convert through `str`, so that 12.1% is exactly 121/1000.
    return Fraction(str(percent)) / 100


def get_bundle_discount_percent(mandate: Mandate, quantity: int) -> float:
    percents = (
        discount.percent
        for discount in mandate.bundle_discounts
        if quantity >= discount.min_quantity
    )
    return max(percents, default=0)


@lru_cache(maxsize=1024)
def _calculate_multiplier(
    discount_percent: float, add_ons: tuple[tuple[int, float], ...]
) -> Fraction:
    """Cached, because the desk reprices every valid round for each verdict."""
    surcharge = sum(
        count_periods(days) * _convert_percent_to_fraction(percent) for days, percent in add_ons
    )
    return (1 - _convert_percent_to_fraction(discount_percent)) * (1 + surcharge)


def calculate_total(mandate: Mandate, terms: Terms, get_unit_price: Callable[[Rate], int]) -> int:
    """Price the covered terms with `get_unit_price`, rounding each month's package up once."""
    base_price = quantity = 0
    billed_hours = max(terms.hours or 1, mandate.minimum_hours or 1)
    for deliverable in terms.deliverables or ():
        if rate := mandate.find_rate(deliverable.format):
            hours = billed_hours if get_format(deliverable.format).is_in_person else 1
            base_price += get_unit_price(rate) * deliverable.quantity * hours
            quantity += deliverable.quantity
    add_ons = tuple(
        (days, getattr(mandate, percent_field))
        for name, percent_field in ADD_ON_PERCENT_FIELDS.items()
        if (days := getattr(terms, name)) and getattr(mandate, percent_field) is not None
    )
    multiplier = _calculate_multiplier(get_bundle_discount_percent(mandate, quantity), add_ons)
    total = -(-base_price * multiplier.numerator // multiplier.denominator) * terms.month_count
    return max(total, mandate.minimum_fee or 0) if quantity else total


def calculate_list_price(mandate: Mandate, terms: Terms) -> int:
    return calculate_total(mandate, terms, lambda rate: rate.ask)


def list_unpriced_terms(mandate: Mandate, terms: Terms) -> list[str]:
    """Return the names of the rights in `terms` that `mandate` has no price for."""
    names = [
        term_name
        for term_name, percent_field in ADD_ON_PERCENT_FIELDS.items()
        if getattr(terms, term_name) and getattr(mandate, percent_field) is None
    ]
    names += [name for name in NEVER_PRICED_TERMS if getattr(terms, name)]
    names += [
        term_name
        for term_name, limit_field in INCLUDED_LIMIT_FIELDS.items()
        if (getattr(terms, term_name) or 0) > getattr(mandate, limit_field)
    ]
    if mandate.max_payment_days is None and count_payment_days(terms) > DEFAULT_MAX_PAYMENT_DAYS:
        names.append("payment_days")
    return names


def calculate_price(mandate: Mandate, terms: Terms) -> Price | None:
    """Return the ask and floor, or None if the terms are not covered or lack the work."""
    if (
        not terms.deliverables
        or terms.currency not in (None, mandate.currency)
        or not all(mandate.find_rate(deliverable.format) for deliverable in terms.deliverables)
        or list_unpriced_terms(mandate, terms)
    ):
        return None
    if terms.hours is None and any(
        get_format(deliverable.format).is_in_person for deliverable in terms.deliverables
    ):
        return None
    return Price(
        calculate_list_price(mandate, terms),
        calculate_total(mandate, terms, lambda rate: rate.floor),
    )


def scale_fee(fee: int, source_list_price: int, target_list_price: int) -> int:
    """Return the fraction of `target_list_price` that `fee` is of its own, rounded up."""
    return -(-fee * target_list_price // source_list_price)


def convert_fee(mandate: Mandate | None, source: Terms, fee: int, target: Terms) -> int:
    """Scale `fee` for `source` to `target` by list price. Unpriced packages are not scaled."""
    if mandate is None or is_same_package(source, target):
        return fee
    source_price, target_price = calculate_price(mandate, source), calculate_price(mandate, target)
    if not source_price or not target_price or not source_price.ask:
        return fee
    return scale_fee(fee, source_price.ask, target_price.ask)


def get_deal_limit(mandate: Mandate) -> int:
    """Return the largest fee that the desk may accept without the talent."""
    return MAX_AMOUNT if mandate.ask_me_above is None else mandate.ask_me_above


def is_gift(terms: Terms) -> bool:
    non_cash_terms = terms.non_cash_value, terms.non_cash_description
    return not terms.fee and any((*non_cash_terms, terms.sales_commission_percent))


def list_past_date_terms(terms: Terms, today: date) -> list[str]:
    return [name for name in ("starts_on", "due_on") if (getattr(terms, name) or today) < today]


def remove_uncovered_terms(mandate: Mandate, terms: Terms) -> Terms:
    """Return `terms` without the rights that the mandate has no price for."""
    changes: dict[str, object] = {
        name: False for name in NEVER_PRICED_TERMS if getattr(terms, name)
    }
    for name, percent_field in ADD_ON_PERCENT_FIELDS.items():
        if getattr(terms, name) and getattr(mandate, percent_field) is None:
            changes[name] = 0
    for name, limit_field in INCLUDED_LIMIT_FIELDS.items():
        if (getattr(terms, name) or 0) > getattr(mandate, limit_field):
            changes[name] = getattr(mandate, limit_field)
    if terms.perpetual_use and terms.paid_usage_days is None:
        changes["paid_usage_days"] = 0
    if terms.currency != mandate.currency:
        # Amounts in another currency are dropped, never converted.
        changes |= {"currency": mandate.currency, "fee": None, "non_cash_value": None}
    return enforce_payment_limits(mandate, terms.with_changes(**changes), None)
