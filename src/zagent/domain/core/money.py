"""Money is an integer number of minor units, always paired with a currency."""

from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from typing import Annotated

from babel import numbers
from pydantic import AfterValidator, Field

MAX_AMOUNT = 10**13


@cache
def get_currency_codes() -> frozenset[str]:
    """Return the ISO 4217 codes, except XXX (no currency) and XTS (testing)."""
    return frozenset(numbers.list_currencies()) - {"XXX", "XTS"}


def _validate_currency(text: str) -> str:
    code = text.strip().upper()
    if code not in get_currency_codes():
        raise ValueError("unknown currency: use a three-letter ISO code such as USD, CAD or EUR")
    return code


Currency = Annotated[str, Field(max_length=8), AfterValidator(_validate_currency)]
Amount = Annotated[int, Field(strict=True, ge=0, le=MAX_AMOUNT)]


@cache
def get_minor_units_per_major(currency: str) -> int:
    return int(10 ** numbers.get_currency_precision(currency))


def to_major_units(amount: int, currency: str) -> Decimal:
    return Decimal(amount) / get_minor_units_per_major(currency)


def format_money(amount: int, currency: str | None) -> str:
    """Format `amount` as `$2,800`, `CA$12.50` or `¥300,000`.

    If `currency` is None, the text has no symbol and says that the currency is not stated.
    """
    if currency is None:
        return f"{Decimal(amount) / 100:,} (currency not stated)"
    is_whole = amount % get_minor_units_per_major(currency) == 0
    return numbers.format_currency(
        to_major_units(amount, currency),
        currency,
        format="¤#,##0" if is_whole else None,
        currency_digits=not is_whole,
        locale="en",
    )


def format_table_amount(amount: int, currency: str) -> str:
    """Format `amount` with every minor unit, as `$2,800.00`, so that a column's digits align."""
    return numbers.format_currency(to_major_units(amount, currency), currency, locale="en")


def calculate_share(amount: int, percent: float) -> int:
    """Return `percent` of `amount`, rounding half a minor unit away from zero."""
    return round_half_up(amount * Decimal(str(percent)) / 100)


def round_half_up(amount: Decimal) -> int:
    return int(amount.to_integral_value(ROUND_HALF_UP))
