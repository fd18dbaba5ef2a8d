"""Ten simulated buyers, modelled on buyer playbooks and field studies of bargaining."""

from tests.support.negotiation.brand import BiddingRules, SimulatedBrand, create_brand_factories
from tests.support.negotiation.simulation import NegotiationCase


class Candid(SimulatedBrand):
    """Accepts a quote that leaves a reserve of its budget.

    Otherwise it bids the budget minus that reserve, and the whole budget from the third turn.
    """

    accepts_final_quote = True

    def plan_bid(self, turn: int, quote: int) -> float:
        reserve = 0.03 + 0.09 * self.case.style_factor if turn <= 2 else 0
        return max(self.bid, self.case.budget * (1 - reserve))


class Nibbler(SimulatedBrand):
    """Requests a small discount on the first affordable quote, then accepts.

    Until it gets an affordable quote, it bids slightly below its budget.
    """

    accepts_final_quote, has_requested_discount = True, False

    def plan_bid(self, turn: int, quote: int) -> float:
        if quote <= self.case.budget:
            if self.has_requested_discount:
                return quote
            self.has_requested_discount = True
        return max(self.bid, min(quote, self.max_bid) * (0.96 - 0.08 * self.case.style_factor))


class Rounder(SimulatedBrand):
    """Raises by one round-number step at a time, and sometimes repeats a bid.

    It accepts a quote within half a step of its next bid.
    """

    def __init__(self, case: NegotiationCase, rules: BiddingRules) -> None:
        super().__init__(case, rules)
        target_step = self.bid * (0.06 + 0.08 * case.style_factor)
        steps = (2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000)
        self.step = min(steps, key=lambda step: abs(step - target_step))
        self.bid = self.bid // self.step * self.step or self.bid

    def plan_bid(self, turn: int, quote: int) -> float:
        next_bid = self.bid + self.step
        if next_bid > self.case.budget or (turn > 1 and self.rng.random() < 0.25):
            next_bid = self.bid
        return quote if quote <= min(next_bid + self.step / 2, self.case.budget) else next_bid


class Splitter(SimulatedBrand):
    """Raises once, then waits until it can afford the midpoint, which it bids once and holds."""

    has_split = False

    def plan_bid(self, turn: int, quote: int) -> float:
        if turn == 1:
            return self.interpolate_bid(0.15 + 0.25 * self.case.style_factor)
        middle = (self.bid + quote) / 2
        if self.has_split or middle > self.case.budget:
            return self.bid
        self.has_split = True
        return middle


class SignOff(SimulatedBrand):
    """Bids its own spending limit, holds while awaiting a manager's approval, then may raise
    once.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        authority = self.interpolate_bid(0.25 + 0.35 * self.case.style_factor)
        if turn < min(3 + self.case.seed % 2, self.case.max_bids - 1) or self.random_factor < 0.2:
            return authority
        return authority + (0.4 + 0.6 * self.random_factor) * (self.case.budget - authority)


class Ackerman(SimulatedBrand):
    """Makes three planned raises, each smaller than the last, to an exact-looking figure
    at or under its limit, and stops there."""

    def plan_bid(self, turn: int, quote: int) -> float:
        # The playbook's 65, 85, 95 and 100 percent, rescaled to start from the opening bid.
        share = (20, 30, 35)[min(turn, 3) - 1] / 35
        next_bid = self.interpolate_bid(share * (1 - 0.3 * self.case.style_factor))
        return max(self.bid, next_bid if turn >= 3 else next_bid - next_bid % 2_500)


class Appraiser(SimulatedBrand):
    """Bids a valuation from expected views, and accepts a quote slightly above it.

    Each turn, noisy evidence and anchoring on the quote shift the valuation.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        if turn == 1:
            self.valuation = self.interpolate_bid(0.2 + 0.4 * self.random_factor)
        pull = 0.3 * self.case.style_factor * (quote - self.valuation) / turn
        self.valuation += pull + self.valuation * self.rng.gauss(0.01, 0.04)
        return (
            quote
            if quote <= min(1.04 * self.valuation, self.max_bid)
            else max(self.bid, self.valuation)
        )

    def should_accept_final_quote(self, quote: int) -> bool:
        return self.case.accepts_final_quote and quote <= 1.2 * self.valuation


class Trader(SimulatedBrand):
    """Makes one of three fixed raises only when the quote has dropped enough since its last
    raise.
    """

    raise_count = last_quote_at_raise = 0

    def plan_bid(self, turn: int, quote: int) -> float:
        if (self.last_quote_at_raise or self.case.ask) - quote >= self.max_bid * (
            0.015 + 0.04 * self.case.style_factor
        ):
            self.last_quote_at_raise, self.raise_count = quote, min(3, self.raise_count + 1)
        return self.interpolate_bid((0, 0.4, 0.75, 1)[self.raise_count])


class Savings(SimulatedBrand):
    """Must report a saving on the first quote.

    It demands twice its target saving, then eases to the target. On the last turn it may accept
    half the target, but no less.
    """

    def calculate_target_price(self, multiple: float) -> float:
        return self.quotes[1] * (1 - multiple * (0.05 + 0.1 * self.case.style_factor))

    def plan_bid(self, turn: int, quote: int) -> float:
        if turn > 1 and quote <= min(self.calculate_target_price(1), self.case.budget):
            return quote
        multiple = (2, 1.5, 1)[min(turn, 3) - 1]
        return max(
            self.bid, min(self.calculate_target_price(multiple), self.interpolate_bid(1 / multiple))
        )

    def should_accept_final_quote(self, quote: int) -> bool:
        return self.case.accepts_final_quote and quote <= self.calculate_target_price(0.5)


class Shopper(SimulatedBrand):
    """Bids low until a rival creator quotes, then matches the rival, even if that lowers its bid.

    It pays at most a small premium, unless the rival drops out.
    """

    accepts_final_quote = False

    def __init__(self, case: NegotiationCase, rules: BiddingRules) -> None:
        super().__init__(case, rules)
        self.rival_quote_turn = self.rng.randint(2, max(2, case.max_bids - 2))
        self.rival_price = self.interpolate_bid(self.rng.uniform(0.05, 1))
        self.rival_exit_turn = (
            self.rival_quote_turn + self.rng.randint(1, 3) if self.rng.random() < 0.3 else None
        )
        self.limit = self.rival_price * (1.03 + 0.09 * case.style_factor)

    def plan_bid(self, turn: int, quote: int) -> float:
        if turn < self.rival_quote_turn:
            return self.interpolate_bid(0.2)
        if turn == self.rival_exit_turn:
            self.rival_price, self.limit = (
                max(self.rival_price, self.interpolate_bid(0.85)),
                self.case.budget,
            )
        return quote if quote <= min(self.limit, self.case.budget) else self.rival_price

    def calculate_acceptance_threshold(self, planned_bid: float) -> float:
        return planned_bid


PLAYBOOK_BRANDS = create_brand_factories(
    BiddingRules(bid_step=100, draws_random_factor=True),
    (Candid, Nibbler, Rounder, Splitter, SignOff, Ackerman, Appraiser, Trader, Savings, Shopper),
)
