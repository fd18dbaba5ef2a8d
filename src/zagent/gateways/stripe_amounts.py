"""Conversion between zagent's and Stripe's currency units, and Stripe's payment limits."""

from datetime import timedelta

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import format_money, get_minor_units_per_major

MAX_HOLD_DURATION = timedelta(days=90)
"""The limit in most countries. It is longer in the US and shorter in Thailand."""
_EEA_COUNTRIES = (
    "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IS IT LI LT LU LV MT NL NO PL PT RO SE SI SK"
)
CROSS_BORDER_COUNTRIES = frozenset(["US", "GB", "CA", "CH", *_EEA_COUNTRIES.split()])
"""A platform in one of these can transfer to all of them. Any other can pay only its own."""

# ISK and UGX have no decimals either, but Stripe takes them in hundredths.
_ZERO_DECIMAL_CURRENCIES = {
    "BIF",
    "CLP",
    "DJF",
    "GNF",
    "JPY",
    "KMF",
    "KRW",
    "MGA",
    "PYG",
    "RWF",
    "VND",
    "VUV",
}
_ZERO_DECIMAL_FRANCS = {"XAF", "XOF", "XPF"}
_THREE_DECIMAL_CURRENCIES = {"BHD", "JOD", "KWD", "OMR", "TND"}
# For other currencies, the limits are left to Stripe to enforce.
_MIN_CHARGES = {"USD": 50, "EUR": 50, "GBP": 30, "CAD": 50, "AUD": 50, "NZD": 50, "CHF": 50}
_MAX_CHARGE = 99_999_999


def _get_stripe_units_per_major(currency: str) -> int:
    return (
        1
        if currency in _ZERO_DECIMAL_CURRENCIES | _ZERO_DECIMAL_FRANCS
        else 1000
        if currency in _THREE_DECIMAL_CURRENCIES
        else 100
    )


def get_amount_increment(currency: str) -> int:
    """Return the smallest amount, in Stripe's units, that both Stripe and zagent can represent."""
    if currency in _THREE_DECIMAL_CURRENCIES:
        return 10
    return max(1, _get_stripe_units_per_major(currency) // get_minor_units_per_major(currency))


def to_stripe_amount(amount: int, currency: str) -> int:
    """Convert to Stripe's units. Raises `InvalidError` instead of rounding."""
    if amount <= 0:
        raise InvalidError("The amount must be more than zero.")
    converted_amount, remainder = divmod(
        amount * _get_stripe_units_per_major(currency), get_minor_units_per_major(currency)
    )
    if remainder or converted_amount % get_amount_increment(currency):
        raise InvalidError(
            f"Stripe cannot move exactly {format_money(amount, currency)}: round it."
        )
    return converted_amount


def from_stripe_amount(amount: int, currency: str) -> int:
    converted_amount, remainder = divmod(
        amount * get_minor_units_per_major(currency), _get_stripe_units_per_major(currency)
    )
    if remainder:
        raise InvalidError(f"Stripe reports a fraction of the smallest unit of {currency}.")
    return converted_amount


def check_chargeable(amount: int, currency: str) -> None:
    """Raise `InvalidError` unless `amount` is within the limits of one Checkout payment."""
    converted_amount = to_stripe_amount(amount, currency)
    if currency in _MIN_CHARGES and not _MIN_CHARGES[currency] <= converted_amount <= _MAX_CHARGE:
        minimum, maximum = (
            format_money(limit, currency) for limit in (_MIN_CHARGES[currency], _MAX_CHARGE)
        )
        raise InvalidError(
            f"Stripe takes payments from {minimum} to {maximum}. Pay this one by invoice."
        )
