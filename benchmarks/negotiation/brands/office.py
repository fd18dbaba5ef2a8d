"""Fourteen buyers, modelled on how marketing teams, agencies and finance staff negotiate."""

from statistics import median

from tests.support.negotiation.brand import BiddingRules, SimulatedBrand, create_brand_factories


class CloseEnough(SimulatedBrand):
    """Makes uneven, shrinking raises, and accepts once the gap is a small fraction of the fee."""

    def plan_bid(self, turn: int, quote: int) -> float:
        if quote <= min(self.case.budget, self.bid * (1.06 + 0.14 * self.case.style_factor)):
            return quote
        return self.bid * (1 + self.rng.uniform(0.08, 0.2) * 0.75 ** (turn - 1))


class Bracketer(SimulatedBrand):
    """Bids as far under its target as the quote is over it. A stall moves the target up."""

    stall_count = 0

    def plan_bid(self, turn: int, quote: int) -> float:
        self.stall_count += turn > 1 and self.quote_drops[-1] < 0.02 * quote
        target = self.interpolate_bid(
            min(1, 0.4 + 0.3 * self.case.style_factor + 0.12 * self.stall_count)
        )
        return self.clamp_to_current_bid(
            max(2 * target - quote, self.bid + 0.2 * (target - self.bid))
        )


class RangeGiver(SimulatedBrand):
    """Names a range and offers its bottom, middle and top. Goes over it only to close."""

    def plan_bid(self, turn: int, quote: int) -> float:
        high = min(self.max_bid, self.case.opening_bid * (1.15 + 0.25 * self.case.style_factor))
        if turn >= 3 and quote <= min(self.case.budget, high * (1 + 0.04 * (turn - 1))):
            return quote
        return (self.case.opening_bid + high) / 2 if turn == 1 else high


class PercentOff(SimulatedBrand):
    """Asks for a percentage off the latest quote, five points less each time, down to five."""

    def plan_bid(self, turn: int, quote: int) -> float:
        percent = max(5, 20 + 5 * int(4 * self.case.style_factor) - 5 * (turn - 1))
        if (
            percent == 5
            and self.quote_drops[-1] <= 0
            and quote <= self.case.budget
            and self.case.accepts_final_quote
        ):
            return quote
        return self.clamp_to_current_bid(min(quote, 1.1 * self.max_bid) * (1 - percent / 100))


class MediaBuyer(SimulatedBrand):
    """Pays views times a rate. Recounts the views once, and lifts the rate every other email."""

    def plan_bid(self, turn: int, quote: int) -> float:
        views = (
            0.97 + 0.28 * self.random_factor if turn >= 1 + (self.case.style_factor > 0.5) else 1
        )
        rate = 20 + (2 + int(3 * self.case.style_factor)) * ((turn + 1) // 2)
        return self.clamp_to_current_bid(self.case.opening_bid * views * rate / 20)


class Agency(SimulatedBrand):
    """Spends the client's allowance in two raises, then waits. Gives up its own margin late,
    and only if that closes the deal."""

    def plan_bid(self, turn: int, quote: int) -> float:
        allowance = self.clamp_to_current_bid(
            self.case.budget * (0.78 + 0.12 * self.case.style_factor)
        )
        if turn >= max(3, self.case.max_bids - 1) and quote <= (allowance + self.case.budget) / 2:
            return quote
        target_bid = self.clamp_to_current_bid(min(allowance, 0.92 * quote))
        return self.bid + 0.6 * (target_bid - self.bid) if turn == 1 else target_bid


class Handover(SimulatedBrand):
    """A friendly manager raises freely. Procurement then takes over, holds for an email and
    allows a percent or two at a time."""

    def plan_bid(self, turn: int, quote: int) -> float:
        handover = 2 + (self.random_factor > 0.6)
        if turn < handover:
            return self.bid + (0.3 + 0.2 * self.case.style_factor) * (
                min(quote, self.max_bid) - self.bid
            )
        return self.bid if turn == handover else self.bid * self.rng.uniform(1.01, 1.025)


class Founder(SimulatedBrand):
    """Tracks goodwill: a significant concession earns a large raise or an acceptance.

    Without concessions, goodwill falls until it stops raising and rejects the final quote.
    """

    goodwill = 0.6

    def plan_bid(self, turn: int, quote: int) -> float:
        is_significant_drop = (
            self.quote_drops[-1] >= (0.015 + 0.035 * self.case.style_factor) * self.quotes[-2]
        )
        self.goodwill = min(
            1, self.goodwill + (0.2 if is_significant_drop else -0.08 - 0.14 * self.random_factor)
        )
        if (
            is_significant_drop
            and quote <= self.case.budget
            and self.rng.random() < self.goodwill - 0.4
        ):
            return quote
        return self.bid + 0.6 * max(0, self.goodwill) * (min(quote, self.max_bid) - self.bid)

    def should_accept_final_quote(self, quote: int) -> bool:
        return self.case.accepts_final_quote and self.goodwill > -0.2


class LaunchDate(SimulatedBrand):
    """Barely raises until another creator drops out.

    It then accepts any affordable quote, or bids nearly its whole budget.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        if turn < 2 + int(self.random_factor * self.case.max_bids):
            return self.bid * (1 + self.rng.uniform(0.02, 0.04 + 0.04 * self.case.style_factor))
        if quote <= self.case.budget:
            return quote
        return self.bid + 0.8 * (self.case.budget - self.bid)


class Trimmed(SimulatedBrand):
    """Raises steadily until its budget is cut, then stays at the new limit, even if that lowers its
    bid.
    """

    def calculate_reduced_budget(self) -> float:
        return max(self.case.opening_bid, self.case.budget * (0.82 + 0.13 * self.case.style_factor))

    def plan_bid(self, turn: int, quote: int) -> float:
        planned_bid = self.bid + self.rng.uniform(0.2, 0.35) * (
            self.max_bid - self.case.opening_bid
        )
        return (
            min(planned_bid, self.calculate_reduced_budget())
            if turn >= 2 + int(3 * self.random_factor)
            else planned_bid
        )

    def should_accept_final_quote(self, quote: int) -> bool:
        return self.case.accepts_final_quote and quote <= 1.04 * self.calculate_reduced_budget()


class Prober(SimulatedBrand):
    """Alternates repeating its bid with raising it.

    Once the quote has held for a turn or two, it accepts or makes its best offer.
    """

    unchanged_quote_count = 0

    def plan_bid(self, turn: int, quote: int) -> float:
        self.unchanged_quote_count = (
            self.unchanged_quote_count + 1
            if turn > 1 and self.quote_drops[-1] < 0.01 * quote
            else 0
        )
        if self.unchanged_quote_count > (self.case.style_factor < 0.6):
            acceptance_threshold = self.case.budget * (0.9 + 0.1 * self.random_factor)
            return (
                quote
                if quote <= acceptance_threshold
                else self.clamp_to_current_bid(self.interpolate_bid(0.75))
            )
        return self.bid if turn % 2 else self.bid + 0.25 * (self.max_bid - self.case.opening_bid)


class UnderTheLine(SimulatedBrand):
    """Raises quickly to just below a threshold that would require a purchase order.

    It exceeds the threshold only in late turns, and only if the quote is within budget.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        thresholds = [
            100 * amount for amount in (500, 1000, 1500, 2500, 5000, 7500, 10_000, 15_000)
        ]
        threshold = max(
            (amount for amount in thresholds if self.case.opening_bid < amount <= self.max_bid),
            default=0,
        )
        capped_bid = self.clamp_to_current_bid(
            threshold - 1000
            if threshold
            else self.interpolate_bid(0.5 + 0.3 * self.case.style_factor)
        )
        if turn >= 3 + int(3 * self.random_factor) and quote <= self.case.budget:
            return (
                quote
                if self.bid > capped_bid - 1000 and self.quote_drops[-1] <= 0
                else (self.bid + quote) / 2
            )
        return (self.bid + capped_bid) / 2 if turn == 1 else capped_bid


class Committee(SimulatedBrand):
    """Bids the median position of whichever of marketing, finance and the account lead respond."""

    def plan_bid(self, turn: int, quote: int) -> float:
        marketing = min(quote, self.interpolate_bid(min(1, 0.5 + 0.2 * turn)))
        finance = self.interpolate_bid(0.08 * turn)
        lead = self.bid + (0.2 + 0.3 * self.case.style_factor) * (quote - self.bid)
        views = [amount for amount in (marketing, finance, lead) if self.rng.random() < 0.75]
        return self.clamp_to_current_bid(median(views)) if views else self.bid


class Juggler(SimulatedBrand):
    """Randomly repeats its bid, matches a concession, adds a little or splits the difference.

    The closer an affordable quote is to its bid, the more likely it is to accept.
    """

    def plan_bid(self, turn: int, quote: int) -> float:
        gap = quote - self.bid
        acceptance_probability = (
            0.35 + 0.3 * self.case.style_factor + 0.04 * turn - 1.5 * gap / quote
        )
        if quote <= self.case.budget and self.rng.random() < acceptance_probability:
            return quote
        steps = (0, min(max(self.quote_drops[-1], 0), gap / 2), 0.05 * self.bid, gap / 2)
        weights = (1 if self.quote_drops[-1] > 0 else 3, 3 if self.quote_drops[-1] > 0 else 0, 2, 2)
        return self.bid + self.rng.choices(steps, weights)[0]


OFFICE_BRANDS = create_brand_factories(
    BiddingRules(bid_step=1000, draws_random_factor=True),
    (
        CloseEnough,
        Bracketer,
        RangeGiver,
        PercentOff,
        MediaBuyer,
        Agency,
        Handover,
        Founder,
        LaunchDate,
        Trimmed,
        Prober,
        UnderTheLine,
        Committee,
        Juggler,
    ),
)
