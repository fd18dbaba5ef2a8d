"""Measures the gain from trading terms: smaller packages and bundles."""

import random
from dataclasses import dataclass
from statistics import fmean

from tests.support.negotiation.sellers import (
    FORMAT,
    ONE_REEL,
    DeskSession,
    build_mandate,
    derive_secret,
)
from tests.support.negotiation.simulation import NegotiationCase, generate_cases
from zagent.domain.mandates.mandate import BundleDiscount
from zagent.domain.mandates.pricing import calculate_price, count_periods
from zagent.domain.terms.terms import Deliverable, Terms

USAGE_PERCENT, EXCLUSIVITY_PERCENT = 25, 20
MANDATE_RULES = {
    "paid_usage_percent_per_30_days": USAGE_PERCENT,
    "exclusivity_percent_per_30_days": EXCLUSIVITY_PERCENT,
    "bundle_discounts": (BundleDiscount(min_quantity=4, percent=15),),
    "max_payment_days": 30,
}


@dataclass(frozen=True)
class BrandPreferences:
    rights_weight: float
    """The brand's valuation of rights, as a multiple of the talent's percentages."""
    volume_exponent: float
    """The valuation is proportional to the number of posts raised to this power."""


PREFERENCE_PROFILES = {
    "asks for rights that it barely needs": BrandPreferences(rights_weight=0.3, volume_exponent=1),
    "needs the rights, not every post": BrandPreferences(rights_weight=1, volume_exponent=0.6),
    "values every post and right": BrandPreferences(rights_weight=1, volume_exponent=1),
}


def calculate_valuation(
    case: NegotiationCase, preferences: BrandPreferences, terms: Terms
) -> float:
    rights_percent = USAGE_PERCENT * count_periods(
        terms.paid_usage_days
    ) + EXCLUSIVITY_PERCENT * count_periods(terms.exclusivity_days)
    volume_factor = terms.deliverables[0].quantity ** preferences.volume_exponent
    return case.budget * volume_factor * (1 + preferences.rights_weight * rights_percent / 100)


def generate_requested_terms(case: NegotiationCase) -> Terms:
    rng = random.Random(case.seed)
    return ONE_REEL.with_changes(
        deliverables=[Deliverable(format=FORMAT, quantity=rng.randint(1, 3))],
        paid_usage_days=rng.choice([0, 30, 90, 180]),
        exclusivity_days=rng.choice([0, 30, 60]),
        starts_on="2027-03-01",
    )


def negotiate_terms(
    case: NegotiationCase, preferences: BrandPreferences, allow_trades: bool
) -> Terms | None:
    """Return the agreed terms, or None if there is no deal.

    The brand raises linearly to its limit, and accepts an offer that beats its own next bid.
    """
    session = DeskSession(build_mandate(case, **MANDATE_RULES), derive_secret(case))
    requested_terms = generate_requested_terms(case)
    value = calculate_valuation(case, preferences, requested_terms)
    limit = min(value, calculate_price(session.mandate, requested_terms).ask)
    opening_ratio = case.opening_bid / min(case.budget, case.ask)

    def calculate_bid(turn: int) -> int:
        return int(
            limit * (opening_ratio + (1 - opening_ratio) * min(1, turn / (case.max_bids - 1)))
        )

    def calculate_gain(terms: Terms) -> float:
        return calculate_valuation(case, preferences, terms) - terms.fee

    for turn in range(case.max_bids):
        is_last_turn = turn == case.max_bids - 1
        verdict = session.propose(requested_terms, fee=calculate_bid(turn))
        if verdict.verdict == "accept":
            return verdict.terms
        if verdict.stalled:
            return (
                verdict.terms
                if calculate_bid(turn) >= calculate_price(session.mandate, requested_terms).floor
                else None
            )
        alternatives = (verdict.smaller, verdict.bundle) if allow_trades else ()
        best_terms = max(filter(None, (verdict.terms, *alternatives)), key=calculate_gain)
        if calculate_gain(best_terms) >= (
            0 if is_last_turn and case.accepts_final_quote else value - calculate_bid(turn + 1)
        ):
            return best_terms
    return None


def measure_trades(
    seed: int, count: int, preferences: BrandPreferences, allow_trades: bool
) -> tuple[float, float]:
    """Return the close rate and the mean fee above the floor, as a fraction of the ask."""
    margins = []
    cases = generate_cases(seed, count, ["trader"])
    for case in cases:
        if deal := negotiate_terms(case, preferences, allow_trades):
            mandate = build_mandate(case, **MANDATE_RULES)
            margin = deal.fee - calculate_price(mandate, deal).floor
            margins.append(margin / calculate_price(mandate, generate_requested_terms(case)).ask)
    return len(margins) / count, fmean(margins) * len(margins) / count
