"""Brands that follow one textbook rule each."""

import random

from tests.support.negotiation.brand import BiddingRules, SimulatedBrand, create_brand_factories


class TimeBased(SimulatedBrand):
    """Reaches its limit with its last bid: early, evenly or late."""

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.opening_bid + self.calculate_total_raise(
            turn, 3 ** (2 * self.case.style_factor - 1)
        )


class Mirroring(SimulatedBrand):
    """Returns 60% to 140% of the seller's last concession."""

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.bid + self.quote_drops[-1] * (0.6 + 0.8 * self.case.style_factor)


class Splitting(SimulatedBrand):
    def plan_bid(self, turn: int, quote: int) -> float:
        return (self.bid + quote) / 2


class OneNumber(SimulatedBrand):
    """Names 85% to 100% of its limit, and repeats it."""

    def plan_opening_bid(self) -> int:
        return int(self.max_bid * (0.85 + 0.15 * self.case.style_factor))

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.bid


class Anchoring(SimulatedBrand):
    """Opens at 10% to 35% of its limit, then raises linearly."""

    def plan_opening_bid(self) -> int:
        return int(self.max_bid * (0.1 + 0.25 * self.case.style_factor))

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.opening_bid + self.calculate_total_raise(turn)


class Tapering(SimulatedBrand):
    """Raises by 30% to 70% of the remaining gap to its limit, as buyers are taught to."""

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.bid + (self.max_bid - self.bid) * (0.7 - 0.4 * self.case.style_factor)


class Uneven(SimulatedBrand):
    """Repeats its bid one time in four; otherwise raises by up to 80% of the gap to its limit."""

    def plan_bid(self, turn: int, quote: int) -> float:
        rng = random.Random(self.case.seed + turn)
        raise_fraction = 0 if rng.random() < 0.25 else rng.uniform(0, 0.8)
        return self.bid + (self.max_bid - self.bid) * raise_fraction


class Creeping(SimulatedBrand):
    """Adds 0.5% to 3% of the ask each time."""

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.bid + self.case.ask * (0.005 + 0.025 * self.case.style_factor)


class Late(SimulatedBrand):
    """Hardly moves until its last bid or two."""

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.opening_bid + self.calculate_total_raise(turn, 3 + 3 * self.case.style_factor)


class HoldingBack(SimulatedBrand):
    """Raises linearly, but only 20% to 80% of the way to its limit, and never pays more."""

    accepts_final_quote = False

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.opening_bid + self.calculate_total_raise(turn) * (
            0.2 + 0.6 * self.case.style_factor
        )


class Grudging(SimulatedBrand):
    """Returns 30% to 100% of the seller's last concession, and never pays more."""

    accepts_final_quote = False

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.bid + self.quote_drops[-1] * (0.3 + 0.7 * self.case.style_factor)


class Stonewalling(SimulatedBrand):
    """Repeats an ordinary opening bid, however far that is from its limit."""

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.bid


class Eager(SimulatedBrand):
    """Raises linearly, and accepts a quote up to 3% to 15% above its next bid."""

    def plan_bid(self, turn: int, quote: int) -> float:
        return self.opening_bid + self.calculate_total_raise(turn)

    def calculate_acceptance_threshold(self, planned_bid: float) -> float:
        return max(self.bid, int(planned_bid)) * (1.03 + 0.12 * self.case.style_factor)


TEXTBOOK_BRANDS = create_brand_factories(
    BiddingRules(can_lower_bid=False),
    (
        TimeBased,
        Mirroring,
        Splitting,
        OneNumber,
        Anchoring,
        Tapering,
        Uneven,
        Creeping,
        Late,
        HoldingBack,
        Grudging,
        Stonewalling,
        Eager,
    ),
)
