"""Twelve kinds of simulated buyer, held out from the seller's design."""

import math

from tests.support.negotiation.brand import BiddingRules, SimulatedBrand, create_brand_factories
from tests.support.negotiation.simulation import NegotiationCase


def interpolate_linear(low: float, high: float, share: float) -> float:
    return low + (high - low) * share


class Busy(SimulatedBrand):
    """Raises by 5% to 12% at random. A smaller gap or a later turn makes acceptance more likely."""

    def plan_bid(self, turn: int, quote: int) -> float:
        tolerated_gap = interpolate_linear(0.04, 0.12, self.case.style_factor) * math.sqrt(turn)
        if quote <= self.case.budget and self.rng.random() < math.exp(
            min(0, 1 - quote / self.bid) / tolerated_gap
        ):
            return quote
        return self.bid * self.rng.uniform(1.05, 1.12)

    def should_accept_final_quote(self, quote: int) -> bool:
        return True


class Candid(SimulatedBrand):
    """Counters an affordable quote once, then accepts.

    After two unaffordable quotes it bids its budget.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        if quote > self.case.budget:
            return self.max_bid if turn > 1 else interpolate_linear(self.bid, self.max_bid, 0.45)
        if self.reference_price is not None:
            return quote
        self.reference_price = interpolate_linear(
            self.bid, quote, interpolate_linear(0.4, 0.75, self.case.style_factor)
        )
        return self.reference_price


class Invested(SimulatedBrand):
    """Sets a limit below its budget, and raises it whenever a bid at the limit is rejected."""

    def plan_bid(self, turn: int, quote: int) -> float:
        if self.reference_price is None:
            self.reference_price = interpolate_linear(
                self.bid, self.max_bid, interpolate_linear(0.3, 0.6, self.case.style_factor)
            )
            return interpolate_linear(self.bid, self.reference_price, 0.6)
        if self.bid >= self.reference_price * 0.99:
            self.reference_price *= self.rng.uniform(1.05, 1.14)
        return self.reference_price

    def should_accept_final_quote(self, quote: int) -> bool:
        return True


class Renewal(SimulatedBrand):
    """Opens at last year's fee, adds an annual increase, then closes part of the remaining gap."""

    def plan_bid(self, turn: int, quote: int) -> float:
        typical_fee = self.case.opening_bid * interpolate_linear(1.05, 1.12, self.case.style_factor)
        if turn == 1:
            return typical_fee
        return interpolate_linear(
            typical_fee,
            quote,
            min(0.5, (turn - 1) * interpolate_linear(0.1, 0.2, self.case.style_factor)),
        )


class Comparables(SimulatedBrand):
    """Bids the fees that it has paid similar creators, in ascending order.

    It accepts a quote at or below the median fee, and never bids above the highest.
    """

    def __init__(self, case: NegotiationCase, rules: BiddingRules) -> None:
        super().__init__(case, rules)
        typical_fee = interpolate_linear(
            self.bid, case.budget, interpolate_linear(0.35, 0.75, case.style_factor)
        )
        self.comparable_fees = sorted(
            typical_fee * self.rng.lognormvariate(0, 0.14) for _ in range(7)
        )

    def plan_bid(self, turn: int, quote: int) -> float:
        if quote <= min(self.comparable_fees[3], self.case.budget):
            return quote
        return next((fee for fee in self.comparable_fees if fee > self.bid * 1.02), self.bid)


class Perks(SimulatedBrand):
    """Offers product and commission instead of cash at first.

    When those are rejected, it adds their cost to the fee, one at a time and the larger first.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        converted_perk_count = turn - (1 if self.case.max_bids < 6 else 2)
        if converted_perk_count <= 0:
            return self.bid
        cost = (self.max_bid - self.case.opening_bid) * interpolate_linear(
            0.6, 1, self.case.style_factor
        )
        return self.case.opening_bid + cost * (0.65 if converted_perk_count == 1 else 1)


class Tender(SimulatedBrand):
    """Makes a small raise, requests a final price, and responds with one award amount.

    Afterwards it accepts only a quote near that amount.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        if turn < (2 if self.case.max_bids < 5 else 3):
            return self.case.opening_bid * 1.03
        if self.reference_price is None:
            self.reference_price = min(quote, self.case.budget) * interpolate_linear(
                0.88, 0.97, self.case.style_factor
            )
        return (
            quote
            if quote <= min(self.reference_price * 1.03, self.case.budget)
            else self.reference_price
        )

    def should_accept_final_quote(self, quote: int) -> bool:
        return self.case.accepts_final_quote and quote <= self.bid * 1.15


class Halfway(SimulatedBrand):
    """Targets the midpoint of the opening bid and the ask.

    It reaches the midpoint in two or three bids, and exceeds it slightly only in its last bid.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        midpoint = min((self.case.opening_bid + self.case.ask) / 2, self.case.budget)
        if quote <= midpoint:
            return quote
        if turn >= self.case.max_bids - 1:
            return max(midpoint, interpolate_linear(midpoint, quote, 0.25))
        return interpolate_linear(
            self.case.opening_bid,
            midpoint,
            min(1, turn / (2 if self.case.style_factor > 0.5 else 3)),
        )


class Ballpark(SimulatedBrand):
    """Makes one token raise while the quote is far above its bid.

    Once the quote is in range, it closes the gap over the remaining turns.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        if quote > self.bid * interpolate_linear(1.2, 1.55, self.case.style_factor):
            return self.case.opening_bid * 1.06
        return interpolate_linear(
            self.bid, min(quote, self.max_bid), 1 / max(2, self.case.max_bids - turn + 1)
        )


class Walkout(SimulatedBrand):
    """Raises modestly, then stops responding.

    After a significant concession it returns with a small raise. Otherwise it makes a large raise
    or none.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        walkout_turn, target_bid = max(1, self.case.max_bids // 2), min(quote, self.max_bid)
        if turn < walkout_turn:
            return interpolate_linear(self.bid, target_bid, 0.15)
        if turn == walkout_turn:
            return self.bid
        if self.reference_price is None:
            has_quote_dropped = quote <= self.quotes[-2] * 0.97
            share = 0.3 if has_quote_dropped else 0.75 if self.case.style_factor > 0.35 else 0
            self.reference_price = interpolate_linear(self.bid, target_bid, share)
        return self.reference_price


class Evidence(SimulatedBrand):
    """Revises its valuation with noisy audience and sales data each turn.

    Its safety margin shrinks as the data accumulates.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        prior = self.case.opening_bid if self.reference_price is None else self.reference_price
        observed_value = self.case.budget * self.rng.gauss(1, 0.15)
        self.reference_price = interpolate_linear(prior, observed_value, 1 / (turn + 1))
        return self.reference_price * (
            1 - interpolate_linear(0.2, 0.05, self.case.style_factor) / math.sqrt(turn)
        )


class Partner(SimulatedBrand):
    """Estimates the creator's floor and offers to split the surplus equally.

    Each refusal raises the estimate.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        if self.reference_price is None:
            self.reference_price = min(
                self.case.opening_bid,
                self.case.ask * interpolate_linear(0.5, 0.7, self.case.style_factor),
            )
        else:
            self.reference_price = interpolate_linear(self.reference_price, self.bid, 0.45)
        return (self.reference_price + self.max_bid) / 2


BLIND_BRANDS = create_brand_factories(
    BiddingRules(
        bid_step=1000,
        rounds_to_nearest=True,
        can_lower_bid=False,
        calculate_threshold=lambda planned_bid: planned_bid * 1.01,
    ),
    (
        Busy,
        Candid,
        Invested,
        Renewal,
        Comparables,
        Perks,
        Tender,
        Halfway,
        Ballpark,
        Walkout,
        Evidence,
        Partner,
    ),
)
