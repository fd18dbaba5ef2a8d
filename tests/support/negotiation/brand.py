"""The base class of every simulated brand except the NegMAS ones."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from tests.support.negotiation.simulation import BrandFactory, NegotiationCase


@dataclass(frozen=True)
class BiddingRules:
    """How one set of brands turns a planned amount into a bid or an acceptance."""

    bid_step: int = 1
    """Bids are multiples of this number of cents."""
    rounds_to_nearest: bool = False
    """If false, bids are rounded down, and so is the opening bid."""
    can_lower_bid: bool = True
    calculate_threshold: Callable[[float], float] = float
    """Maps the planned bid to the highest quote to accept."""
    draws_random_factor: bool = False
    """Whether `random_factor` consumes the first value of `rng`."""


class SimulatedBrand:
    """Bids what `plan_bid` returns, within budget, and accepts a quote at or below that.

    On the last turn, it also accepts an affordable quote if `should_accept_final_quote` is true.
    """

    accepts_final_quote: bool | None = None  # None uses the case's `accepts_final_quote`.
    reference_price: float | None = None

    def __init__(self, case: NegotiationCase, rules: BiddingRules) -> None:
        self.case, self.rules, self.rng = case, rules, random.Random(case.seed)
        self.random_factor = self.rng.random() if rules.draws_random_factor else None
        self.max_bid = min(case.budget, case.ask)
        self.bid_range = self.max_bid - case.opening_bid
        self.quotes = [case.ask]
        self.quote_drops: list[int] = []
        self.opening_bid = self.plan_opening_bid()
        self.bid = (
            self.opening_bid if rules.rounds_to_nearest else self._round_bid(self.opening_bid)
        )

    def make_opening_bid(self) -> int:
        return self.bid

    def reply(self, turn: int, quote: int) -> int | None:
        self.quote_drops.append(self.quotes[-1] - quote)
        self.quotes.append(quote)
        planned_bid = self.plan_bid(turn, quote)
        if quote <= self.case.budget and (
            quote <= self.calculate_acceptance_threshold(planned_bid)
            or (turn >= self.case.max_bids and self.should_accept_final_quote(quote))
        ):
            return None
        min_bid = 0 if self.rules.can_lower_bid else self.bid
        self.bid = min(max(min_bid, self._round_bid(max(min_bid, planned_bid))), quote)
        return self.bid

    def plan_opening_bid(self) -> int:
        return self.case.opening_bid

    def plan_bid(self, turn: int, quote: int) -> float:
        raise NotImplementedError

    def calculate_acceptance_threshold(self, planned_bid: float) -> float:
        return self.rules.calculate_threshold(self.clamp_to_current_bid(planned_bid))

    def should_accept_final_quote(self, quote: int) -> bool:
        if self.accepts_final_quote is None:
            return self.case.accepts_final_quote
        return self.accepts_final_quote

    def interpolate_bid(self, share: float) -> float:
        """Return the fee `share` of the way from `opening_bid` to `max_bid`."""
        return self.opening_bid + share * (self.max_bid - self.opening_bid)

    def calculate_total_raise(self, turn: int, exponent: float = 1) -> float:
        """Return the total raise by `turn`, on a curve that reaches `max_bid` at the last bid."""
        progress = min(1, turn / (self.case.max_bids - 1))
        return (self.max_bid - self.opening_bid) * progress**exponent

    def clamp_to_current_bid(self, amount: float) -> float:
        return max(self.bid, amount)

    def _round_bid(self, amount: float) -> int:
        step, budget = self.rules.bid_step, self.case.budget
        if self.rules.rounds_to_nearest:
            return min(round(amount / step) * step, budget)
        return int(min(amount, budget)) // step * step


def create_brand_factories(
    rules: BiddingRules, kinds: Iterable[type[SimulatedBrand]]
) -> dict[str, BrandFactory]:
    """Return a factory for each of `kinds`, keyed by its class name in lower case."""
    return {kind.__name__.lower(): partial(kind, rules=rules) for kind in kinds}
