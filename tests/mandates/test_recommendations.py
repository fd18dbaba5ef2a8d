import pytest

from tests.support.desk import (
    REEL_RATE,
    TODAY,
    build_appearance_terms,
    build_mandate,
    build_reel_terms,
)
from zagent.domain.mandates.breaches import iter_clause_breaches, list_breaches
from zagent.domain.mandates.instructions import NO_INSTRUCTIONS, DealInstructions, DealMandate
from zagent.domain.mandates.recommendations import build_recommendation

CLAUSES = {"other_clauses": ["50% deposit on signing"], "link_in_bio_days": 7}


def recommend_answer(terms, instructions=NO_INSTRUCTIONS):
    return build_recommendation(build_mandate(), terms, "Acme", TODAY, instructions)


def get_answer_and_fee(recommendation):
    return recommendation.answer, recommendation.terms and recommendation.terms.fee


@pytest.mark.parametrize(
    ("terms", "answer", "fee"),
    [
        (build_reel_terms(fee=210_000), "accept", None),
        (build_reel_terms(fee=6_000_000), "accept", None),
        (build_reel_terms(category="casino"), "decline", None),
        (build_reel_terms(fee=150_000), "counter", 280_000),
        (
            build_reel_terms(fee=300_000, perpetual_use=True, paid_usage_days=None),
            "counter",
            300_000,
        ),
        (build_reel_terms(fee=900_000, currency="JPY", payment_days=90), "counter", 280_000),
        (build_appearance_terms(), "counter", None),
    ],
)
def test_a_recommended_counter_is_within_the_mandate_and_never_the_floor(terms, answer, fee):
    recommendation = build_recommendation(build_mandate(rates=[REEL_RATE]), terms, "Acme", TODAY)

    assert (recommendation.answer, recommendation.terms and recommendation.terms.fee) == (
        answer,
        fee,
    )
    assert (
        not recommendation.terms
        or list_breaches(build_mandate(), recommendation.terms, "Acme", TODAY) == []
    )


def test_a_recommended_counter_keeps_the_brands_clauses():
    recommendation = recommend_answer(build_reel_terms(fee=100_000, perpetual_use=True, **CLAUSES))

    assert recommendation.terms == build_reel_terms(perpetual_use=False, payment_days=30, **CLAUSES)
    assert recommendation.text.startswith("$1,000 is below your floor of $2,000 even without")
    assert recommendation.text.endswith(
        "Counter at $2,800, your ask, on terms that your rates cover. "
        "Sending it accepts the brand's clauses."
    )


@pytest.mark.parametrize(
    ("is_accepted", "prefix"),
    [(False, "Accept only if you agree to"), (True, "You have already accepted")],
)
def test_a_recommendation_to_accept_names_every_clause(is_accepted, prefix):
    terms = build_reel_terms(**CLAUSES)
    keys = [breach.key for breach in iter_clause_breaches(None, terms) if is_accepted]

    recommendation = recommend_answer(terms, DealInstructions(accepted_clauses=keys))

    assert (recommendation.answer, recommendation.text) == (
        "accept",
        f"The fee meets your ask. {prefix}: link in bio for 7 days; “50% deposit on signing”.",
    )


@pytest.mark.parametrize(
    ("fee", "expected"), [(1_500_000, ("accept", None)), (1_400_000, ("counter", 1_600_000))]
)
@pytest.mark.parametrize("mandate", [None, build_mandate()])
def test_a_deal_mandate_prices_rights_that_the_account_does_not(mandate, fee, expected):
    terms = build_reel_terms(fee=fee, perpetual_use=True)
    deal_mandate = DealMandate(terms=terms, ask=1_600_000, floor=1_450_000)

    recommendation = build_recommendation(
        mandate, terms, "Acme", TODAY, DealInstructions(deal_mandate=deal_mandate)
    )

    assert get_answer_and_fee(recommendation) == expected
    assert (recommendation.terms or terms).perpetual_use


@pytest.mark.parametrize(
    ("counter_fee", "terms", "expected"),
    [
        (330_000, build_reel_terms(), ("counter", 330_000)),
        (330_000, build_reel_terms(brand_tagging=True), ("counter", 330_000)),
        (330_000, build_reel_terms(2), ("counter", 660_000)),
        (330_000, build_reel_terms(fee=330_000), ("accept", None)),
        (330_000, build_reel_terms(fee=330_000, payment_days=90), ("counter", 330_000)),
        (240_000, build_reel_terms(fee=100_000), ("counter", 240_000)),
        (150_000, build_reel_terms(fee=150_000), ("accept", None)),
    ],
)
def test_a_recommendation_holds_the_talents_counter(counter_fee, terms, expected):
    instructions = DealInstructions(counter=build_reel_terms(fee=counter_fee))

    assert get_answer_and_fee(recommend_answer(terms, instructions)) == expected


@pytest.mark.parametrize(
    ("declined_fee", "fee", "expected"),
    [
        (250_000, 240_000, ("counter", 280_000)),
        (250_000, 260_000, ("accept", None)),
        (300_000, 300_000, ("decline", None)),
    ],
)
def test_a_declined_fee_is_never_recommended(declined_fee, fee, expected):
    instructions = DealInstructions(declined=[build_reel_terms(fee=declined_fee)])

    assert get_answer_and_fee(recommend_answer(build_reel_terms(fee=fee), instructions)) == expected
