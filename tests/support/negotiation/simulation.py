"""One simulated negotiation: its private parameters, its protocol and its score."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, Protocol

from zagent.domain.desk.concession import SERIOUS_BID_RATIO

# The range of floors, as fractions of the ask.
FLOOR_RATIO_RANGE = (0.55, 0.85)


@dataclass(frozen=True)
class NegotiationCase:
    """The parameters of one negotiation.

    Amounts are cents. The brand bids at most `max_bids` times.
    """

    seed: int
    kind: str
    ask: int
    floor: int
    budget: int
    opening_bid: int
    max_bids: int
    accepts_final_quote: bool
    """Whether the brand, after its last bid, accepts a final quote that is within its budget."""
    style_factor: float
    """A value in [0, 1) that each kind of brand interprets differently."""

    @property
    def available_surplus(self) -> int:
        return min(self.budget, self.ask) - self.floor


def generate_cases(seed: int, count: int, kinds: Sequence[str]) -> list[NegotiationCase]:
    """Return `count` cases in which a deal is possible, with budgets of 45% to 125% of the ask."""
    rng, cases = random.Random(seed), []
    while len(cases) < count:
        ask = rng.randrange(500, 20_000, 50) * 100
        budget = int(ask * rng.uniform(0.45, 1.25))
        case = NegotiationCase(
            seed=rng.getrandbits(32),
            kind=kinds[len(cases) % len(kinds)],
            ask=ask,
            floor=int(ask * rng.uniform(*FLOOR_RATIO_RANGE)),
            budget=budget,
            opening_bid=int(min(budget, ask) * rng.uniform(0.5, 0.95)),
            max_bids=rng.randint(3, 8),
            accepts_final_quote=rng.random() < 0.75,
            style_factor=rng.random(),
        )
        if case.available_surplus > 0:
            cases.append(case)
    return cases


SellerResponse = int | Literal["accept", "escalate"]
Seller = Callable[[int], SellerResponse]


class Brand(Protocol):
    def make_opening_bid(self) -> int: ...

    def reply(self, turn: int, quote: int) -> int | None:
        """Return the next bid, or None to accept `quote`. `turn` counts the bids made so far."""


BrandFactory = Callable[[NegotiationCase], Brand]


@dataclass(frozen=True)
class Outcome:
    case: NegotiationCase
    price: int | None
    escalated: bool = False
    idle_bid: int | None = None
    """The last bid that the seller received, if the brand then left without a deal."""

    @property
    def surplus(self) -> float:
        return (
            0
            if self.price is None
            else min(1, (self.price - self.case.floor) / self.case.available_surplus)
        )


def run_negotiation(case: NegotiationCase, seller: Seller, brand: Brand) -> Outcome:
    """Alternate bids and quotes until a deal, an escalation or the brand's last bid.

    An escalation ends the negotiation at the latest bid, which is accepted if it meets the floor.
    """
    bid = brand.make_opening_bid()
    for turn in range(1, case.max_bids + 1):
        response = seller(bid)
        if response == "accept":
            return Outcome(case, bid)
        if response == "escalate":
            return Outcome(case, bid if bid >= case.floor else None, escalated=True)
        next_bid = brand.reply(turn, response)
        if next_bid is None:
            return Outcome(case, response)
        last_bid, bid = bid, next_bid
    return Outcome(case, None, idle_bid=last_bid)


def escalate_idle_bid(outcome: Outcome) -> Outcome:
    """Return `outcome` after a day of silence, which `run_negotiation` does not simulate.

    As in the product, `idle_bid` is escalated if it is serious or meets the floor. The talent
    accepts it if it meets the floor.
    """
    case, bid = outcome.case, outcome.idle_bid
    if bid is None or bid < min(case.floor, case.ask * SERIOUS_BID_RATIO):
        return outcome
    return replace(outcome, price=bid if bid >= case.floor else None, escalated=True)


@dataclass(frozen=True)
class Score:
    surplus: float
    close_rate: float
    escalation_rate: float


def score_outcomes(outcomes: Iterable[Outcome]) -> Score:
    outcomes = list(outcomes)
    return Score(
        surplus=fmean(outcome.surplus for outcome in outcomes),
        close_rate=fmean(outcome.price is not None for outcome in outcomes),
        escalation_rate=fmean(outcome.escalated for outcome in outcomes),
    )
