"""Regression bounds just below the measured earnings. The benchmark's targets are not met."""

from functools import partial
from itertools import product

import pytest

from tests.support.negotiation.sellers import (
    CURVE_EXPONENTS,
    DEFAULT_DISCOUNT_PERCENT,
    HORIZONS,
    WIDE_DISCOUNT_PERCENT,
    create_baseline_seller,
    create_desk_seller,
)
from tests.support.negotiation.simulation import generate_cases, run_negotiation, score_outcomes
from tests.support.negotiation.textbook_brands import TEXTBOOK_BRANDS

SEED, CASE_COUNT = 20270109, 1300


def score_seller(create_seller):
    return score_outcomes(
        run_negotiation(case, create_seller(case), TEXTBOOK_BRANDS[case.kind](case))
        for case in generate_cases(SEED, CASE_COUNT, list(TEXTBOOK_BRANDS))
    )


@pytest.fixture(scope="module")
def best_baseline_surplus():
    return max(
        score_seller(partial(create_baseline_seller, shape=shape, horizon=horizon)).surplus
        for shape, horizon in product(CURVE_EXPONENTS, HORIZONS)
    )


@pytest.mark.parametrize(
    ("discount_percent", "min_surplus_ratio", "min_close_rate", "max_escalation_rate"),
    [(DEFAULT_DISCOUNT_PERCENT, 0.875, 0.64, 0.37), (WIDE_DISCOUNT_PERCENT, 0.89, 0.655, 0.31)],
)
def test_earnings_on_textbook_brands_do_not_regress(
    best_baseline_surplus, discount_percent, min_surplus_ratio, min_close_rate, max_escalation_rate
):
    score = score_seller(partial(create_desk_seller, max_discount_percent=discount_percent))

    assert score.surplus / best_baseline_surplus >= min_surplus_ratio
    assert score.close_rate >= min_close_rate
    assert score.escalation_rate <= max_escalation_rate
