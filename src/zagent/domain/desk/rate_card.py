"""The list prices that a brand may be told before it proposes terms. They never use a floor."""

from collections.abc import Sequence

from zagent.domain.core.money import format_money
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.mandates.mandate import Mandate, Rate
from zagent.domain.mandates.pricing import ADD_ON_PERCENT_FIELDS, PERIOD_DAYS, get_deal_limit
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.terms import get_term_label

MAX_LISTED_FORMATS = 5


def select_quotable_rates(
    mandate: Mandate, instructions: DealInstructions, formats: Sequence[str] = ()
) -> list[Rate]:
    """Return the rates of `formats`, or of the first formats, that a brand may be told.

    There are none once the talent has named a price for this deal, which they could undercut.
    """
    if instructions.deal_mandate or instructions.counter:
        return []
    return [
        rate
        for rate in mandate.rates
        if rate.ask <= get_deal_limit(mandate) and (not formats or rate.format in formats)
    ][:MAX_LISTED_FORMATS]


def _list_add_on_percents(mandate: Mandate) -> list[tuple[str, float]]:
    return [
        (get_term_label(name), percent)
        for name, percent_field in reversed(ADD_ON_PERCENT_FIELDS.items())
        if (percent := getattr(mandate, percent_field)) is not None
    ]


def build_rate_rows(mandate: Mandate, rates: Sequence[Rate]) -> list[tuple[str, str]]:
    """Return the asks of `rates` and what each right adds, or nothing if `rates` is empty."""
    if not rates:
        return []
    rows = []
    for rate in rates:
        spec, price = get_format(rate.format), format_money(rate.ask, mandate.currency)
        label = spec.label[0].upper() + spec.label[1:]
        rows.append((label, f"{price} an hour" if spec.is_in_person else price))
    for label, percent in _list_add_on_percents(mandate):
        rows.append((label, f"+{percent:g}% per {PERIOD_DAYS} days" if percent else "included"))
    if mandate.tax_percent:
        rows.append(("Tax", f"+{mandate.tax_percent:g}%"))
    return rows


def list_rate_rows(
    mandate: Mandate | None, instructions: DealInstructions, formats: Sequence[str] = ()
) -> list[tuple[str, str]]:
    if mandate is None:
        return []
    return build_rate_rows(mandate, select_quotable_rates(mandate, instructions, formats))


def describe_base_prices(mandate: Mandate, rates: Sequence[Rate]) -> str:
    """Return the asks of `rates` and what each right adds, as sentences."""
    prices = ", ".join(
        f"{format_money(rate.ask, mandate.currency)} per "
        f"{'hour of ' if get_format(rate.format).is_in_person else ''}"
        f"{get_format(rate.format).label}"
        for rate in rates
    )
    tax = f", plus {mandate.tax_percent:g}% tax" if mandate.tax_percent else ""
    add_ons = (
        f"{label} adds {percent:g}% per {PERIOD_DAYS} days." if percent else f"{label} is included."
        for label, percent in _list_add_on_percents(mandate)
    )
    return " ".join((f"Our base price is {prices}{tax}.", *add_ons))
