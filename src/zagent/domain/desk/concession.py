"""The concession rule. It reads bids only as fractions of the list price, and never the floor.

The discount depends on the number of serious bids alone. A reward for raising a bid would also
reward starting low.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

SERIOUS_BID_RATIO = Fraction(55, 100)
FIRST_DISCOUNT_PERCENT = 3
DISCOUNT_STEP_PERCENT = 5
MIN_RAISE_RATIO = Fraction(5, 1000)
MAX_SERIOUS_BIDS = 5
MAX_LOW_BID_REPEATS = 5


@dataclass(frozen=True)
class Concession:
    serious_bid_count: int
    repeat_count: int
    """The number of bids since the brand last raised its bid by `MIN_RAISE_RATIO`."""
    is_last_bid_serious: bool

    @classmethod
    def from_bid_ratios(cls, bid_ratios: Sequence[Fraction]) -> Concession:
        highest_ratio, repeat_count = None, 0
        for ratio in bid_ratios:
            if highest_ratio is None or ratio >= highest_ratio + MIN_RAISE_RATIO:
                highest_ratio, repeat_count = ratio, 0
            else:
                repeat_count += 1
        are_serious = [ratio >= SERIOUS_BID_RATIO for ratio in bid_ratios]
        return cls(sum(are_serious), repeat_count, any(are_serious[-1:]))

    @property
    def quoted_percent(self) -> int:
        """The discount to quote, before the mandate's limit."""
        if not self.serious_bid_count:
            return 0
        return FIRST_DISCOUNT_PERCENT + DISCOUNT_STEP_PERCENT * (self.serious_bid_count - 1)

    @property
    def accepted_percent(self) -> int:
        """The discount to accept, which is what the next serious bid would be quoted."""
        return self.quoted_percent + DISCOUNT_STEP_PERCENT if self.serious_bid_count else 0

    def describe_stall(self, is_final: bool) -> str | None:
        """Return why the latest bid must go to the talent, or None if it need not."""
        if not self.is_last_bid_serious:
            is_stalled = self.repeat_count == MAX_LOW_BID_REPEATS
            return "the brand keeps repeating a low bid" if is_stalled else None
        if is_final:
            return "the brand calls its bid final"
        if self.repeat_count:
            return "the brand has not raised its bid"
        if self.serious_bid_count == MAX_SERIOUS_BIDS:
            return f"the brand has made {MAX_SERIOUS_BIDS} bids without reaching the price"
        return None
