"""The reserve price: the floor plus a secret margin. Nothing lower is quoted or accepted."""

import hmac

from zagent.domain.mandates.mandate import Mandate, Rate
from zagent.domain.mandates.pricing import calculate_total
from zagent.domain.terms.terms import Terms

# The bounds of the margin, as fractions of the floor.
MARGIN_RANGE = (0.01, 0.08)


def _derive_keyed_fraction(secret: bytes, *labels: object) -> float:
    """Return a number in [0, 1) that is fixed for `labels` and unpredictable without `secret`."""
    return int.from_bytes(hmac.digest(secret, repr(labels).encode(), "sha256")[:6]) / 2**48


def _round_up_price(amount: int, scale: int) -> int:
    """Round `amount` up to a step of 0.1% to 1% of `scale`: 2,613 becomes 2,620."""
    step: int = 10 ** max(len(str(scale)) - 3, 0)
    return -(-amount // step) * step


def calculate_unit_reserve_price(secret: bytes, rate: Rate) -> int:
    """Return the floor plus its margin, capped at the ask.

    The margin is keyed only on the format and floor, so other rooms, packages and edits give no new
    samples to average.
    """
    min_ratio, max_ratio = MARGIN_RANGE
    margin_ratio = min_ratio + (max_ratio - min_ratio) * _derive_keyed_fraction(
        secret, "margin", rate.format, rate.floor
    )
    # Not a fraction of `ask - floor`: two asks would then give two equations for the floor.
    margin = 1 + int(rate.floor * margin_ratio)
    return min(rate.ask, _round_up_price(rate.floor + margin, rate.floor))


def calculate_reserve_price(secret: bytes, mandate: Mandate, terms: Terms) -> int:
    return calculate_total(mandate, terms, lambda rate: calculate_unit_reserve_price(secret, rate))


def round_up_quote(fee: int, list_price: int) -> int:
    """Round `fee` up to a multiple of 1, 5, 10, 50, ... that is at most 2% of `list_price`."""
    magnitude: int = 10 ** (len(str(list_price // 50)) - 1)
    step = 5 * magnitude if 5 * magnitude <= list_price // 50 else magnitude
    return min(list_price, -(-fee // step) * step)
