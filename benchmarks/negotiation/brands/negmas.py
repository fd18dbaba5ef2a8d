"""Brands simulated by NegMAS negotiators."""

import random
import warnings

import numpy
from negmas import MappingUtilityFunction, ResponseType, SAOMechanism, make_issue
from negmas.sao import SAOState, negotiators

from tests.support.negotiation.simulation import NegotiationCase

# Every NegMAS negotiator that bids from a utility function, grouped by whether it uses time.
TIME_DEPENDENT_NEGOTIATORS = (
    "BoulwareTB",
    "LinearTB",
    "ConcederTB",
    "Aspiration",
    "TimeBasedConceding",
    "FirstOfferOrientedTB",
    "LastOfferOrientedTB",
    "BestOfferOrientedTB",
    "AdditiveParetoFollowingTB",
    "AdditiveFirstFollowingTB",
    "AdditiveLastOfferFollowingTB",
    "MultiplicativeParetoFollowingTB",
    "MultiplicativeFirstFollowingTB",
    "MultiplicativeLastOfferFollowingTB",
    "Hybrid",
)
TIME_INDEPENDENT_NEGOTIATORS = (
    *("NaiveTitForTat", "NiceTitForTat", "MiCRO", "FastMiCRO", "TopFraction", "Tough"),
    *("CAB", "CAN", "CAR", "WAB", "WAN", "WAR"),
)
PRICE_STEP_COUNT = 100


class NegmasBrand:
    """Negotiates one issue, the price, from the opening bid to the ask, reserved at the budget.

    Only the negotiator decides whether to accept, so `accepts_final_quote` is ignored.
    """

    def __init__(self, case: NegotiationCase) -> None:
        random.seed(case.seed)
        numpy.random.seed(case.seed)
        self.case, self.step = case, (case.ask - case.opening_bid) / PRICE_STEP_COUNT
        issues = [make_issue(PRICE_STEP_COUNT + 1, "price")]
        affordable_steps = min(PRICE_STEP_COUNT, int((case.budget - case.opening_bid) / self.step))
        utility = MappingUtilityFunction(
            lambda outcome: 1 - outcome[0] / PRICE_STEP_COUNT,
            issues=issues,
            reserved_value=1 - affordable_steps / PRICE_STEP_COUNT,
        )
        self.negotiator = getattr(negotiators, f"{case.kind}Negotiator")()
        with warnings.catch_warnings(action="ignore"):
            SAOMechanism(issues=issues, n_steps=case.max_bids).add(self.negotiator, ufun=utility)
            self.negotiator._on_negotiation_start(self._build_state(0, None))

    def _build_state(self, turn: int, offer: tuple[int] | None) -> SAOState:
        progress = min(1, turn / (self.case.max_bids - 1))
        return SAOState(
            running=True,
            started=True,
            step=turn,
            relative_time=progress,
            current_offer=offer,
            current_proposer=offer and "seller",
            n_negotiators=2,
        )

    def _update_bid(self, outcome: tuple[int] | None) -> int:
        if outcome is not None:
            self.bid = min(self.case.budget, int(self.case.opening_bid + outcome[0] * self.step))
        return self.bid

    def make_opening_bid(self) -> int:
        self.bid = self.case.opening_bid
        return self._update_bid(self.negotiator(self._build_state(0, None)).outcome)

    def reply(self, turn: int, quote: int) -> int | None:
        # Round up, so that the negotiator never evaluates a quote as lower than it is.
        offer = min(PRICE_STEP_COUNT, max(0, -int((self.case.opening_bid - quote) // self.step)))
        state = self._build_state(turn, (offer,))
        self.negotiator.on_partner_proposal(state, "seller", (offer,))
        response = self.negotiator(state)
        if response.response == ResponseType.ACCEPT_OFFER:
            return None if quote <= self.case.budget else self.bid
        return self._update_bid(response.outcome)
