"""Alternative packages: a smaller one within the brand's budget, or a discounted bundle."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial

from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import (
    ADD_ON_PERCENT_FIELDS,
    PERIOD_DAYS,
    calculate_list_price,
    count_periods,
    get_bundle_discount_percent,
    get_deal_limit,
)
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.terms import Deliverable, Terms

# A reducer returns a function from a step count to reduced terms, and the maximum step count.
Reducer = Callable[[Terms], tuple[Callable[[int], Terms], int]]

_MAX_QUANTITY = 10_000


def _create_duration_reducer(term_name: str) -> Reducer:
    def reduce_duration(terms: Terms) -> tuple[Callable[[int], Terms], int]:
        max_steps = count_periods(getattr(terms, term_name))
        return lambda step_count: terms.model_copy(
            update={term_name: (max_steps - step_count) * PERIOD_DAYS}
        ), max_steps

    return reduce_duration


def _reduce_hours(terms: Terms) -> tuple[Callable[[int], Terms], int]:
    has_in_person_work = any(
        get_format(deliverable.format).is_in_person for deliverable in terms.deliverables or ()
    )
    hours = (terms.hours or 1) if has_in_person_work else 1
    return lambda step_count: terms.model_copy(update={"hours": hours - step_count}), hours - 1


def _create_quantity_reducer(format_name: str) -> Reducer:
    def reduce_quantity(terms: Terms) -> tuple[Callable[[int], Terms], int]:
        counts = {
            deliverable.format: deliverable.quantity for deliverable in terms.deliverables or ()
        }

        def apply_steps(step_count: int) -> Terms:
            remaining_counts = counts | {format_name: counts[format_name] - step_count}
            deliverables = (
                Deliverable(format=name, quantity=quantity)
                for name, quantity in remaining_counts.items()
                if quantity
            )
            return terms.model_copy(update={"deliverables": tuple(deliverables)})

        return apply_steps, counts[format_name] - (len(counts) == 1)

    return reduce_quantity


def _reduce_until_affordable(
    terms: Terms, reducers: list[Reducer], is_affordable: Callable[[Terms], bool]
) -> Terms | None:
    """Exhaust each reducer in turn, applying the last one only as far as needed."""
    for reducer in reducers:
        apply_steps, max_steps = reducer(terms)
        if not max_steps:
            continue
        terms = apply_steps(max_steps)
        if is_affordable(terms):
            break
    else:
        return None
    return apply_steps(
        1
        + bisect_left(
            range(1, max_steps), True, key=lambda step_count: is_affordable(apply_steps(step_count))
        )
    )


def _iter_smaller_packages(terms: Terms, is_affordable: Callable[[Terms], bool]) -> Iterator[Terms]:
    """Yield affordable packages, trying each reducer first and the rest in both orders."""
    reducers = [
        _create_duration_reducer(name) for name in ADD_ON_PERCENT_FIELDS if getattr(terms, name)
    ]
    reducers += [_reduce_hours] if (terms.hours or 1) > 1 else []
    reducers += [
        _create_quantity_reducer(deliverable.format) for deliverable in terms.deliverables or ()
    ]
    for first_index in range(len(reducers)):
        other_reducers = reducers[first_index + 1 :] + reducers[:first_index]
        for order in (
            (other_reducers, other_reducers[::-1]) if len(other_reducers) > 1 else (other_reducers,)
        ):
            if package := _reduce_until_affordable(
                terms, [reducers[first_index], *order], is_affordable
            ):
                yield package


def find_next_bundle(mandate: Mandate, terms: Terms) -> Terms | None:
    """Return `terms` at the next discount tier, if that at most doubles the quantity.

    This applies only to a single deliverable that is not in person.
    """
    if not terms.deliverables or len(terms.deliverables) > 1:
        return None
    (deliverable,) = terms.deliverables
    tier_quantities = [
        tier.min_quantity
        for tier in mandate.bundle_discounts
        if tier.percent > get_bundle_discount_percent(mandate, deliverable.quantity)
        and tier.min_quantity <= 2 * deliverable.quantity
    ]
    if not tier_quantities or get_format(deliverable.format).is_in_person:
        return None
    larger_deliverable = Deliverable(format=deliverable.format, quantity=min(tier_quantities))
    return _set_list_price(
        mandate, terms.model_copy(update={"deliverables": (larger_deliverable,)})
    )


def _set_list_price(mandate: Mandate, terms: Terms) -> Terms:
    """Other packages carry no concession, which a lower bid could otherwise gain from."""
    return terms.with_fee(calculate_list_price(mandate, terms))


def find_smaller_package(mandate: Mandate, terms: Terms, budget: int) -> Terms | None:
    """Return the most valuable reduction of `terms` whose list price is within `budget`."""
    get_price = partial(calculate_list_price, mandate)
    packages = _iter_smaller_packages(terms, lambda package: get_price(package) <= budget)
    best_package = max(packages, key=get_price, default=None)
    # Validation removes the competitors of an exclusivity that was cut to nothing.
    return best_package and _set_list_price(mandate, best_package).with_changes()


def _extend_within_limit(
    mandate: Mandate, extend: Callable[[int], Terms], max_count: int, limit: int
) -> Terms:
    def exceeds_limit(count: int) -> bool:
        return calculate_list_price(mandate, extend(count)) > limit

    return extend(bisect_left(range(1, max_count + 1), True, key=exceeds_limit))


def find_larger_package(mandate: Mandate, terms: Terms, budget: int) -> Terms | None:
    """Return `terms` with as many more deliverables as fit in `budget`, the dearest first."""

    def add_units(package: Terms, format_name: str, count: int) -> Terms:
        deliverables = tuple(
            deliverable.model_copy(update={"quantity": deliverable.quantity + count})
            if deliverable.format == format_name
            else deliverable
            for deliverable in package.deliverables or ()
        )
        return package.model_copy(update={"deliverables": deliverables})

    limit, package = min(budget, get_deal_limit(mandate)), terms
    quantities = {item.format: item.quantity for item in terms.deliverables or ()}
    for rate in sorted(mandate.rates, key=lambda rate: -rate.ask):
        # More work in person would need more dates.
        if rate.format in quantities and not get_format(rate.format).is_in_person:
            package = _extend_within_limit(
                mandate,
                partial(add_units, package, rate.format),
                _MAX_QUANTITY - quantities[rate.format],
                limit,
            )
    return None if package == terms else _set_list_price(mandate, package)
