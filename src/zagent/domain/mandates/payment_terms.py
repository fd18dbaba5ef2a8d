"""Fills open terms from a mandate, and adjusts payment terms to its limits."""

from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.schedule import (
    DEFAULT_DUE_DAYS,
    DEPOSIT_DUE_DAYS,
    Instalment,
    build_deposit_schedule,
    calculate_deposit,
    rescale_schedule,
    sum_deposit,
    sum_instalments,
)
from zagent.domain.terms.terms import Terms

# If the mandate has no `max_payment_days`, longer payment terms are escalated.
DEFAULT_MAX_PAYMENT_DAYS = 90


def _count_instalment_days(terms: Terms, instalment: Instalment) -> int:
    delivery_date = terms.last_work_date
    if instalment.date is None or delivery_date is None:
        return instalment.due_days
    return instalment.due_days + max(0, (instalment.date - delivery_date).days)


def count_payment_days(terms: Terms) -> int:
    """Return the longest time to pay. An instalment dated after delivery counts from delivery."""
    day_counts = (_count_instalment_days(terms, item) for item in terms.payment_schedule or ())
    return max(day_counts, default=terms.payment_days or 0)


def is_payment_too_late(mandate: Mandate, terms: Terms) -> bool:
    max_days = mandate.max_payment_days
    return max_days is not None and count_payment_days(terms) > max_days


def is_deposit_too_small(mandate: Mandate, terms: Terms) -> bool:
    """A retainer with no schedule needs no deposit, because each month is billed at its start."""
    if not mandate.deposit_percent:
        return False
    if schedule := terms.payment_schedule:
        minimum = calculate_deposit(sum_instalments(schedule), mandate.deposit_percent)
        return sum_deposit(schedule) < minimum
    return bool(terms.fee) and not terms.retainer


def _cap_payment_days(terms: Terms, max_days: int) -> Terms:
    def cap_instalment(instalment: Instalment) -> Instalment:
        if _count_instalment_days(terms, instalment) <= max_days:
            return instalment
        if _count_instalment_days(terms, instalment) > instalment.due_days:
            return Instalment(amount=instalment.amount, trigger="delivery", due_days=max_days)
        return instalment.model_copy(update={"due_days": max_days})

    if count_payment_days(terms) <= max_days:
        return terms
    if schedule := terms.payment_schedule:
        return terms.model_copy(update={"payment_schedule": tuple(map(cap_instalment, schedule))})
    return terms.model_copy(update={"payment_days": max_days})


def _get_default_days(mandate: Mandate | None, days: int) -> int:
    max_days = mandate.max_payment_days if mandate else None
    return days if max_days is None else min(days, max_days)


def _raise_deposit(mandate: Mandate, terms: Terms) -> Terms:
    """Raise the deposit to the mandate's, reducing the other instalments in proportion."""
    if not (terms.fee and mandate.deposit_percent and is_deposit_too_small(mandate, terms)):
        return terms
    balance_days = terms.payment_days
    if balance_days is None:
        balance_days = _get_default_days(mandate, DEFAULT_DUE_DAYS)
    deposit_days = _get_default_days(mandate, DEPOSIT_DUE_DAYS)
    schedule = build_deposit_schedule(
        terms.fee, mandate.deposit_percent, balance_days, deposit_days
    )
    if terms.payment_schedule:
        balance = [item for item in terms.payment_schedule if item.trigger != "booking"]
        schedule = (schedule[0], *rescale_schedule(balance, terms.fee - schedule[0].amount))
    return terms.model_copy(update={"payment_schedule": schedule, "payment_days": None})


def fill_standard_terms(mandate: Mandate | None, terms: Terms) -> Terms:
    """Return `terms` with the mandate's tax rate, standard clauses and deposit where open."""
    if mandate is None:
        return terms
    defaults = {
        "tax_percent": None if terms.fee == 0 else mandate.tax_percent,
        "cancellation_fee_percent": None if terms.fee == 0 else mandate.cancellation_fee_percent,
        "governing_law": mandate.governing_law,
        "ad_disclosure": mandate.requires_ad_disclosure,
    }
    if changes := {
        name: value for name, value in defaults.items() if value and getattr(terms, name) is None
    }:
        terms = terms.model_copy(update=changes)
    return _raise_deposit(mandate, terms) if terms.payment_schedule is None else terms


def fill_default_terms(mandate: Mandate | None, terms: Terms) -> Terms:
    """Apply `fill_standard_terms`, and set `payment_days` if payment is still open."""
    terms = fill_standard_terms(mandate, terms)
    if terms.payment_days is not None or terms.payment_schedule:
        return terms
    return terms.model_copy(update={"payment_days": _get_default_days(mandate, DEFAULT_DUE_DAYS)})


def enforce_payment_limits(mandate: Mandate | None, terms: Terms, agreed: Terms | None) -> Terms:
    """Return `terms` within the mandate's payment days and deposit, or those of `agreed`."""
    max_days = mandate.max_payment_days if mandate else None
    max_days = DEFAULT_MAX_PAYMENT_DAYS if max_days is None else max_days
    if mandate and not is_deposit_agreed(terms, agreed):
        terms = _raise_deposit(mandate, terms)
    return _cap_payment_days(terms, max(max_days, count_payment_days(agreed) if agreed else 0))


def is_deposit_agreed(terms: Terms, agreed: Terms | None) -> bool:
    """Return whether `agreed` states a deposit, and that of `terms` is at least the same share."""
    if agreed is None or agreed.payment_schedule is None:
        return False
    schedule = terms.payment_schedule or ()
    total = sum_instalments(schedule) or terms.fee or 1
    # The tolerance of one minor unit covers rounding in a rescaled schedule.
    agreed_deposit = sum_deposit(rescale_schedule(agreed.payment_schedule, total))
    return sum_deposit(schedule) >= agreed_deposit - 1
