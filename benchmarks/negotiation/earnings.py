"""Compares the desk's surplus with that of the baseline sellers on one set of brands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from statistics import stdev

from tests.support.negotiation.sellers import (
    CURVE_EXPONENTS,
    DEFAULT_DISCOUNT_PERCENT,
    HORIZONS,
    WIDE_DISCOUNT_PERCENT,
    create_baseline_seller,
    create_desk_seller,
    find_best_outcome,
)
from tests.support.negotiation.simulation import (
    BrandFactory,
    NegotiationCase,
    Outcome,
    Score,
    Seller,
    escalate_idle_bid,
    generate_cases,
    run_negotiation,
    score_outcomes,
)

DISCOUNT_PERCENTS = (DEFAULT_DISCOUNT_PERCENT, WIDE_DISCOUNT_PERCENT)


def format_desk_name(discount_percent: float) -> str:
    return f"desk, {discount_percent:g}% limit"


def _calculate_mean_surplus(outcomes: list[Outcome]) -> float:
    return score_outcomes(outcomes).surplus


@dataclass(frozen=True)
class Comparison:
    """The outcomes of the same cases, by seller name."""

    outcomes: dict[str, list[Outcome]]

    def find_best_baseline(self) -> str:
        return max(CURVE_EXPONENTS, key=lambda name: self.score_seller(name).surplus)

    def score_seller(self, name: str, kind: str | None = None) -> Score:
        return score_outcomes(
            outcome for outcome in self.outcomes[name] if kind in (None, outcome.case.kind)
        )

    def calculate_surplus_ratio(self, name: str) -> tuple[float, float]:
        """Return the surplus of `name` over the best baseline's, and the paired standard error."""
        baseline_outcomes = self.outcomes[self.find_best_baseline()]
        baseline_surplus = _calculate_mean_surplus(baseline_outcomes)
        differences = [
            outcome.surplus - baseline_outcome.surplus
            for outcome, baseline_outcome in zip(
                self.outcomes[name], baseline_outcomes, strict=True
            )
        ]
        return (
            self.score_seller(name).surplus / baseline_surplus,
            stdev(differences) / len(differences) ** 0.5 / baseline_surplus,
        )


def compare_sellers(
    seed: int, case_count: int, brands: Mapping[str, BrandFactory]
) -> tuple[Comparison, Comparison]:
    """Return the comparison under the protocol, and with every seller's idle bids escalated."""
    cases = generate_cases(seed, case_count, list(brands))
    trial_count = case_count // 5

    def run_cases(
        create_seller: Callable[[NegotiationCase], Seller], start: int = 0, stop: int = case_count
    ) -> list[Outcome]:
        return [
            run_negotiation(case, create_seller(case), brands[case.kind](case))
            for case in cases[start:stop]
        ]

    @cache
    def run_baseline(shape: str, horizon: int, start: int, stop: int) -> list[Outcome]:
        return run_cases(partial(create_baseline_seller, shape=shape, horizon=horizon), start, stop)

    def run_with_best_horizon(shape: str, finalize: Callable[[Outcome], Outcome]) -> list[Outcome]:
        """Return the outcomes of the best horizon in hindsight.

        A fifth of the cases selects the two horizons that run the remaining cases.
        """

        def run_range(horizon: int, start: int, stop: int) -> list[Outcome]:
            return list(map(finalize, run_baseline(shape, horizon, start, stop)))

        trials = {horizon: run_range(horizon, 0, trial_count) for horizon in HORIZONS}
        horizons = sorted(trials, key=lambda horizon: _calculate_mean_surplus(trials[horizon]))
        return max(
            (
                trials[horizon] + run_range(horizon, trial_count, case_count)
                for horizon in horizons[-2:]
            ),
            key=_calculate_mean_surplus,
        )

    desk_outcomes = {
        format_desk_name(percent): run_cases(
            partial(create_desk_seller, max_discount_percent=percent)
        )
        for percent in DISCOUNT_PERCENTS
    }

    def collect_outcomes(finalize: Callable[[Outcome], Outcome]) -> dict[str, list[Outcome]]:
        return {name: list(map(finalize, outcomes)) for name, outcomes in desk_outcomes.items()} | {
            shape: run_with_best_horizon(shape, finalize) for shape in CURVE_EXPONENTS
        }

    reference_outcomes = {
        f"{format_desk_name(DEFAULT_DISCOUNT_PERCENT)}, escalations unanswered": run_cases(
            partial(create_desk_seller, can_escalate=False)
        ),
        "all-knowing": [find_best_outcome(case, brands[case.kind]) for case in cases],
    }
    return (
        Comparison(collect_outcomes(lambda outcome: outcome) | reference_outcomes),
        Comparison(collect_outcomes(escalate_idle_bid)),
    )
