"""The desk as a seller, and the baseline sellers that it is compared with."""

from datetime import date
from itertools import count, product

from tests.support.negotiation.simulation import (
    BrandFactory,
    NegotiationCase,
    Outcome,
    Seller,
    SellerResponse,
    run_negotiation,
)
from zagent.domain.desk.evaluation import decide_verdict
from zagent.domain.desk.verdicts import NegotiationContext, Round, Verdict
from zagent.domain.mandates.mandate import Mandate, Rate
from zagent.domain.terms.terms import Deliverable, Terms

TODAY = date(2027, 1, 4)
FORMAT = "instagram_reel"
ONE_REEL = Terms(
    currency="USD",
    category="fitness",
    deliverables=(Deliverable(format=FORMAT, quantity=1),),
    paid_usage_days=0,
    exclusivity_days=0,
    due_on=date(2027, 3, 31),
)
# The exponent of time in each textbook concession curve.
CURVE_EXPONENTS = {"conceder": 0.5, "linear": 1, "Boulware": 3}
HORIZONS = range(3, 9)
DEFAULT_DISCOUNT_PERCENT = Mandate.model_fields["max_discount_percent"].default
WIDE_DISCOUNT_PERCENT = 45


def derive_secret(case: NegotiationCase) -> bytes:
    return case.seed.to_bytes(4)


def build_mandate(case: NegotiationCase, **rules: object) -> Mandate:
    rate = Rate(format=FORMAT, ask=case.ask, floor=case.floor)
    return Mandate(currency="USD", rates=(rate,), **rules)


class DeskSession:
    """One brand's negotiation with the desk. Each proposal counts as a new message."""

    def __init__(self, mandate: Mandate, secret: bytes) -> None:
        self.mandate, self.secret, self.rounds = mandate, secret, []

    def evaluate(self, terms: Terms) -> Verdict:
        """Return the verdict on `terms` without recording a round."""
        key = str(len(self.rounds))
        context = NegotiationContext("Brand", None, TODAY, key, self.secret, 1, self.rounds[-60:])
        return decide_verdict(self.mandate, [], context, terms)

    def propose(self, terms: Terms, **changes: object) -> Verdict:
        terms, key = terms.model_copy(update=changes), str(len(self.rounds))
        verdict = self.evaluate(terms)
        self.rounds.append(
            Round(key=key, proposal=terms, verdict=verdict, on=TODAY, mandate_version=1)
        )
        return verdict


def create_desk_seller(case: NegotiationCase, can_escalate: bool = True, **rules: object) -> Seller:
    session = DeskSession(build_mandate(case, **rules), derive_secret(case))
    quote = case.ask

    def respond_to_bid(bid: int) -> SellerResponse:
        nonlocal quote
        verdict = session.propose(ONE_REEL, fee=bid)
        if verdict.verdict == "counter":
            quote = verdict.terms.fee
        if verdict.verdict == "accept":
            return "accept"
        return "escalate" if verdict.stalled and can_escalate else quote

    return respond_to_bid


def create_baseline_seller(case: NegotiationCase, shape: str, horizon: int) -> Seller:
    """Return a seller that concedes from the ask to the floor, reaching it at turn `horizon`."""
    turn_numbers = count(1)

    def respond_to_bid(bid: int) -> SellerResponse:
        progress = min(1, next(turn_numbers) / horizon) ** CURVE_EXPONENTS[shape]
        quote = round(case.ask - (case.ask - case.floor) * progress)
        return "accept" if bid >= quote else quote

    return respond_to_bid


def find_best_outcome(case: NegotiationCase, create_brand: BrandFactory) -> Outcome:
    """Return the best outcome for a seller with full knowledge of the brand.

    It replays the negotiation, holding at or conceding to each of eleven target prices.
    """

    def create_target_price_seller(price: int, concession_turns: int, accept_at: int) -> Seller:
        turn_numbers = count(1)

        def respond_to_bid(bid: int) -> SellerResponse:
            turn = next(turn_numbers)
            if turn == accept_at and bid >= case.floor:
                return "accept"
            return price + (case.ask - price) * max(0, concession_turns - turn) // concession_turns

        return respond_to_bid

    best_outcome = Outcome(case, None)
    for tenths in range(10, -1, -1):
        price = case.floor + case.available_surplus * tenths // 10
        for concession_turns, accept_at in product((1, case.max_bids), (0, case.max_bids)):
            if (best_outcome.price or 0) >= price:
                return best_outcome
            candidate = run_negotiation(
                case,
                create_target_price_seller(price, concession_turns, accept_at),
                create_brand(case),
            )
            best_outcome = max(best_outcome, candidate, key=lambda outcome: outcome.price or 0)
    return best_outcome
