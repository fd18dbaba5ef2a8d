"""Ten kinds of buyer, from lenient to tough, modelled on how brand staff negotiate by email."""

from tests.support.negotiation.brand import BiddingRules, SimulatedBrand, create_brand_factories
from tests.support.negotiation.simulation import NegotiationCase


class Easy(SimulatedBrand):
    """Accepts any significant discount, and otherwise counters only once.

    If it cannot afford the quote, it makes a large raise and then bids its whole budget.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        is_discounted = quote <= self.case.ask * (0.98 - 0.06 * self.case.style_factor)
        if turn > 1 or (is_discounted and quote <= self.case.budget):
            return quote
        return self.bid + self.bid_range * self.rng.uniform(0.4, 0.7)


class Busy(SimulatedBrand):
    """Assigns a cost to each email, and accepts once that cost outweighs the likely saving.

    Until then it raises its bid by the cost of one more email.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        email_cost = (
            (4_000 + 0.02 * self.max_bid) * (0.6 + self.case.style_factor) * 1.2 ** (turn - 1)
        )
        likely_saving = (quote - self.bid) / 2
        return quote if likely_saving <= 1.5 * email_cost else self.bid + email_cost


class Smitten(SimulatedBrand):
    """Treats a firm price as a sign of quality: it raises more when the quote drops less."""

    def plan_bid(self, turn: int, quote: int) -> float:
        firmness = max(0.1, 1 - self.quote_drops[-1] / (0.08 * self.case.ask))
        return self.bid + self.bid_range * (0.2 + 0.25 * self.case.style_factor) * firmness

    def should_accept_final_quote(self, quote: int) -> bool:
        return True


class Extras(SimulatedBrand):
    """Keeps its base fee and adds rate-card items one at a time, such as usage rights or
    exclusivity. It skips items it cannot afford and stops raising when they run out."""

    def __init__(self, case: NegotiationCase, rules: BiddingRules) -> None:
        super().__init__(case, rules)
        shares = self.rng.sample((0.05, 0.1, 0.15, 0.2, 0.25, 0.3), 2 + int(3 * case.style_factor))
        self.items = [share * self.bid for share in shares]

    def plan_bid(self, turn: int, quote: int) -> float:
        self.items = [item for item in self.items if self.bid + item <= self.case.budget]
        return self.bid + (self.items.pop() if self.items else 0)


class Shortlist(SimulatedBrand):
    """Negotiates with several creators for one campaign.

    Each rival who drops out frees budget for this deal. Once a rival signs, it only repeats its
    bid.
    """

    def __init__(self, case: NegotiationCase, rules: BiddingRules) -> None:
        super().__init__(case, rules)
        self.rival_count = 2 + int(3 * case.style_factor)
        self.budget_per_rival = self.bid_range / self.rival_count
        self.is_filled = False

    def plan_bid(self, turn: int, quote: int) -> float:
        if self.is_filled:
            return self.bid
        rival_outcomes = self.rng.choices(("out", "quiet", "signed"), (4, 5, 1), k=self.rival_count)
        self.rival_count -= rival_outcomes.count("out")
        self.is_filled = "signed" in rival_outcomes and turn > 1
        return self.bid + self.budget_per_rival * rival_outcomes.count("out")

    def should_accept_final_quote(self, quote: int) -> bool:
        return not self.rival_count or super().should_accept_final_quote(quote)


class Forecast(SimulatedBrand):
    """Extrapolates the final quote from the seller's concessions, and paces its raises to reach it.

    In early turns it assumes that the ask is inflated.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        previous_drop, latest_drop = [0, *self.quote_drops][-2:]
        decay = min(0.75, latest_drop / previous_drop) if previous_drop else 0.5
        padding = self.case.ask * (0.1 + 0.2 * self.case.style_factor) / turn
        predicted_quote = min(self.max_bid, quote - max(padding, latest_drop * decay / (1 - decay)))
        if quote - self.bid <= 0.02 * quote:
            return quote
        return self.bid + max(0, predicted_quote - self.bid) / max(1, self.case.max_bids - turn)


class Bluff(SimulatedBrand):
    """Declares each bid final and repeats it, but eventually raises.

    Each raise makes the next likelier.
    """

    repeat_count = 0
    raise_count = 0

    def plan_bid(self, turn: int, quote: int) -> float:
        repeat_probability = (0.6 + 0.4 * self.case.style_factor) / (
            1 + self.raise_count + 2 * self.repeat_count
        )
        if self.rng.random() < repeat_probability:
            self.repeat_count += 1
            return self.bid
        self.repeat_count, self.raise_count = 0, self.raise_count + 1
        return self.bid + self.bid_range * self.rng.uniform(0.2, 0.45)


class Proud(SimulatedBrand):
    """Raises freely while the seller's concessions are comparable to its own.

    After two unfair turns it stops raising and rejects the final quote, unless the seller catches
    up.
    """

    unfair_turn_count = 0

    def plan_bid(self, turn: int, quote: int) -> float:
        own_concession, seller_concession = self.bid - self.case.opening_bid, self.case.ask - quote
        is_unfair = seller_concession < own_concession * (0.3 + 0.6 * self.case.style_factor)
        self.unfair_turn_count = (
            0 if seller_concession >= own_concession else self.unfair_turn_count + is_unfair
        )
        return self.bid + self.bid_range * (0.3, 0.1, 0)[min(self.unfair_turn_count, 2)]

    def should_accept_final_quote(self, quote: int) -> bool:
        return self.unfair_turn_count < 2 and super().should_accept_final_quote(quote)


class Squeeze(SimulatedBrand):
    """Repeats its bid while the quote keeps falling.

    When the quote stalls it raises once, then accepts if the quote stalls again.
    """

    has_tested = False

    def plan_bid(self, turn: int, quote: int) -> float:
        if turn == 1 or self.quote_drops[-1] > self.case.ask * (
            0.03 - 0.025 * self.case.style_factor
        ):
            return self.bid
        if self.has_tested and quote <= self.case.budget:
            return quote
        self.has_tested = True
        return self.bid + (min(quote, self.max_bid) - self.bid) * self.rng.uniform(0.25, 0.5)


class Expiring(SimulatedBrand):
    """Adds a bonus for signing today, and withdraws most of it when refused.

    Its last bid restores a slightly larger bonus.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        bonus = 0.65 - 0.3 * self.case.style_factor
        if turn >= self.case.max_bids - 1:
            return self.case.opening_bid + self.bid_range * (bonus + 0.2)
        return self.case.opening_bid + self.bid_range * bonus * (1 if turn == 1 else 0.4)


FIELD_BRANDS = create_brand_factories(
    BiddingRules(rounds_to_nearest=True, calculate_threshold=round),
    (Easy, Busy, Smitten, Extras, Shortlist, Forecast, Bluff, Proud, Squeeze, Expiring),
)
