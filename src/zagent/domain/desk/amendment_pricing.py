"""Prices what an amendment adds to a booked deal. What it removes earns no automatic refund."""

from collections.abc import Callable
from datetime import date

from zagent.domain.desk.reserve_price import calculate_unit_reserve_price
from zagent.domain.mandates.mandate import Mandate, Rate
from zagent.domain.mandates.pricing import (
    ADD_ON_PERCENT_FIELDS,
    INCLUDED_LIMIT_FIELDS,
    NEVER_PRICED_TERMS,
    calculate_price,
    calculate_total,
    list_unpriced_terms,
    scale_fee,
)
from zagent.domain.terms.terms import Terms

_QUANTITY_TERMS = (*ADD_ON_PERCENT_FIELDS, *INCLUDED_LIMIT_FIELDS, *NEVER_PRICED_TERMS, "hours")


def _map_quantities(terms: Terms) -> dict[str, int]:
    return {
        **{name: getattr(terms, name) or 0 for name in _QUANTITY_TERMS},
        **{item.format: item.quantity * terms.month_count for item in terms.deliverables or ()},
    }


def list_additions(booked: Terms, amended: Terms) -> list[str]:
    """Return the name of each right and format of which `amended` has more than `booked`."""
    booked_quantities = _map_quantities(booked)
    return [
        name
        for name, quantity in _map_quantities(amended).items()
        if quantity > booked_quantities.get(name, 0)
    ]


def has_added_work(booked: Terms, amended: Terms) -> bool:
    return any(name not in _QUANTITY_TERMS for name in list_additions(booked, amended))


def count_expanded_past_months(booked: Terms, amended: Terms, today: date) -> int:
    """Return how many ended months of a retainer `amended` adds work to.

    Every month has the same package, so a larger package also applies to those months.
    """
    if not (booked.retainer and booked.starts_on):
        return 0
    quantities = {item.format: item.quantity for item in booked.deliverables or ()}
    if all(item.quantity <= quantities.get(item.format, 0) for item in amended.deliverables or ()):
        return 0
    return booked.retainer.count_ended_months(booked.starts_on, today)


def list_unpriced_additions(mandate: Mandate | None, booked: Terms, amended: Terms) -> list[str]:
    additions = list_additions(booked, amended)
    if mandate is None or mandate.currency != booked.currency:
        return additions
    unpriced_names = set(list_unpriced_terms(mandate, amended))
    if unpriced_formats := {
        item.format for item in amended.deliverables or () if not mandate.find_rate(item.format)
    }:
        # Rights are a share of the work's price, so rights to unpriced work have no price.
        unpriced_names |= {*unpriced_formats, *ADD_ON_PERCENT_FIELDS, "hours"}
    return [name for name in additions if name in unpriced_names]


def _calculate_added_price(
    mandate: Mandate, booked: Terms, amended: Terms, get_unit_price: Callable[[Rate], int]
) -> int:
    """Exchanged work is netted. Rights are not, because the removed ones may be used up."""
    retained_rights = {
        name: min(getattr(booked, name) or 0, getattr(amended, name) or 0)
        for name in ADD_ON_PERCENT_FIELDS
    }
    booked_work, amended_work = (
        calculate_total(mandate, terms.model_copy(update=retained_rights), get_unit_price)
        for terms in (booked, amended)
    )
    added_rights = calculate_total(mandate, amended, get_unit_price) - amended_work
    return added_rights + max(amended_work - booked_work, 0)


def calculate_fee_increase(
    mandate: Mandate | None, secret: bytes, booked: Terms, amended: Terms
) -> int:
    """Price the additions at the share of the list price that the booked fee pays.

    If that is under their reserve price, as after an exception, return their list price. The
    result is therefore never computed from a floor.
    """
    if mandate is None or mandate.currency != booked.currency:
        return 0
    list_price = _calculate_added_price(mandate, booked, amended, lambda rate: rate.ask)
    booked_price = calculate_price(mandate, booked)
    if not (booked_price and booked_price.ask):
        return list_price
    agreed_price = scale_fee(booked.fee or 0, booked_price.ask, list_price)
    reserve_price = _calculate_added_price(
        mandate, booked, amended, lambda rate: calculate_unit_reserve_price(secret, rate)
    )
    return agreed_price if agreed_price >= reserve_price else max(list_price, agreed_price)
