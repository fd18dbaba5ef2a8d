"""Which changes to a deal mandate loosen the talent's rules, and how a change is described."""

from datetime import date

from zagent.domain.core.money import format_money
from zagent.domain.mandates.breaches import list_breaches
from zagent.domain.mandates.instructions import DealInstructions, DealMandate, is_same_package
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.payment_terms import fill_standard_terms
from zagent.domain.mandates.pricing import calculate_price, convert_fee
from zagent.domain.terms.terms import Terms, summarize_terms


def summarize_package(terms: Terms) -> str:
    return summarize_terms(
        terms.with_changes(fee=None, payment_schedule=None).remove_billing_terms()
    )


def describe_deal_mandate(deal_mandate: DealMandate) -> str:
    ask, floor = (
        format_money(amount, deal_mandate.terms.currency)
        for amount in (deal_mandate.ask, deal_mandate.floor)
    )
    return f"ask {ask} and settle from {floor} for {summarize_package(deal_mandate.terms)}"


def get_remaining_floor(mandate: Mandate | None, ended: DealMandate | None, terms: Terms) -> int:
    """Return the floor of `ended` if `terms` are for its package or a larger one, or else 0."""
    if ended is None:
        return 0
    price, ended_price = (
        calculate_price(mandate, package) if mandate else None for package in (terms, ended.terms)
    )
    is_larger = price and ended_price and price.ask >= ended_price.ask
    return ended.floor if is_larger or is_same_package(ended.terms, terms) else 0


def _get_answered_minimum(
    mandate: Mandate | None, instructions: DealInstructions, terms: Terms
) -> int:
    """Return the lowest fee for `terms` that the talent's counter and declines allow."""
    minimums = [
        convert_fee(mandate, declined, declined.fee or 0, terms) + 1
        for declined in instructions.declined
    ]
    if counter := instructions.counter:
        minimums.append(convert_fee(mandate, counter, counter.fee or 0, terms))
    return max(minimums, default=0)


def is_setting_a_loosening(
    mandate: Mandate | None, instructions: DealInstructions, new: DealMandate, today: date
) -> bool:
    """Return whether `new` lets the desk quote or accept what it may not now."""
    terms = fill_standard_terms(mandate, new.terms.with_fee(new.floor))
    if list_breaches(mandate, terms, "", today, instructions):
        return True
    if new.floor < get_remaining_floor(mandate, instructions.owner_deal_mandate, terms):
        return True
    if current := instructions.find_deal_mandate(terms):
        return new.ask < current.ask
    ended = instructions.deal_mandate or instructions.ended_deal_mandate
    if ended and new.floor < convert_fee(mandate, ended.terms, ended.floor, terms):
        return True
    return new.floor < _get_answered_minimum(mandate, instructions, terms)


def is_removal_a_loosening(
    mandate: Mandate | None, instructions: DealInstructions, removed: DealMandate
) -> bool:
    """Return whether the desk could accept less than the floor of `removed` without it."""
    price = calculate_price(mandate, removed.terms) if mandate else None
    if price is None:
        return False  # The desk escalates a package that has no price.
    answered_minimum = _get_answered_minimum(mandate, instructions, removed.terms)
    return max(price.floor, answered_minimum) < removed.floor
