import random
from datetime import timedelta

import pytest

from tests.support.desk import TODAY, DeskDriver, build_mandate, build_reel_terms
from zagent.domain.commitments import (
    Commitment,
    derive_commitments,
    describe_commitment,
    describe_possible_conflict,
    find_conflicts,
    find_possible_conflicts,
)
from zagent.domain.mandates.pricing import calculate_price

EXCLUSIVITY = {"category": "footwear", "starts_on": "2027-03-01", "exclusivity_days": 30}
NAMED_EXCLUSIVITY = EXCLUSIVITY | {"exclusivity_competitors": ["Nike", "New Balance"]}


def build_commitments(brand, **term_values):
    return derive_commitments(build_reel_terms(**term_values), brand, brand.lower(), TODAY)


@pytest.mark.parametrize(
    ("brand", "category", "is_conflict"),
    [
        ("NIKE, Inc.", "footwear", True),
        ("New-Balance UK", "travel", True),
        ("Puma", "footwear", False),
        ("Nikelodeon", "sportswear", False),
    ],
)
def test_named_exclusivity_conflicts_only_with_its_competitors(brand, category, is_conflict):
    exclusivity = build_commitments("Acme", **NAMED_EXCLUSIVITY)
    deal = build_commitments(brand, category=category)

    assert bool(find_conflicts(deal, exclusivity)) is is_conflict
    assert bool(find_conflicts(exclusivity, deal)) is is_conflict
    assert find_possible_conflicts(deal, exclusivity) == []


def test_work_under_a_named_exclusivity_still_breaks_a_category_exclusivity():
    assert find_conflicts(
        build_commitments("Acme", **NAMED_EXCLUSIVITY), build_commitments("Puma", **EXCLUSIVITY)
    )


def test_named_exclusivity_may_conflict_with_a_deal_that_has_no_brand_name():
    deal = Commitment(kind="deal", category="travel", starts_on="2027-03-05", ends_on="2027-03-06")

    assert find_possible_conflicts(build_commitments("Acme", **NAMED_EXCLUSIVITY), [deal]) == [deal]


def test_named_exclusivity_is_priced_like_category_exclusivity():
    named_price, category_price = (
        calculate_price(build_mandate(), build_reel_terms(**term_values))
        for term_values in (NAMED_EXCLUSIVITY, EXCLUSIVITY)
    )

    assert named_price == category_price
    assert named_price.ask == 336_000


def test_named_exclusivity_is_described_with_its_competitors():
    assert describe_commitment(build_commitments("Acme", **NAMED_EXCLUSIVITY)[1]) == (
        "Exclusivity with Acme against New Balance, Nike from 1 March 2027 to 30 March 2027"
    )


@pytest.mark.parametrize(
    ("category", "verdict"),
    [("footwear", "decline"), ("sportswear", "escalate"), ("travel", "accept")],
)
def test_a_neighbouring_category_escalates(category, verdict):
    commitments = build_commitments("Stride", **EXCLUSIVITY)
    terms = build_reel_terms(category=category, starts_on="2027-03-10")

    assert DeskDriver(build_mandate(), commitments).propose(terms).verdict == verdict


def test_a_possible_conflict_is_described_in_a_sentence():
    (commitment,) = find_possible_conflicts(
        build_commitments("Acme", category="sportswear"), build_commitments("Stride", **EXCLUSIVITY)
    )

    assert describe_possible_conflict(commitment) == (
        "The category alone does not show whether this clashes with: "
        "Footwear exclusivity with Stride from 1 March 2027 to 30 March 2027."
    )


@pytest.mark.parametrize("find_matches", [find_conflicts, find_possible_conflicts])
def test_conflicts_do_not_depend_on_which_deal_was_booked_first(find_matches):
    rng, brands = random.Random(14), ["Nike", "Nike UK", "Puma", "Acme"]

    def generate_commitments():
        starts_on = TODAY + timedelta(days=rng.randrange(60))
        return build_commitments(
            rng.choice(brands),
            category=rng.choice(["footwear", "sportswear", "fashion", "travel", "kites"]),
            starts_on=starts_on,
            due_on=starts_on + timedelta(days=rng.randrange(20)),
            exclusivity_days=rng.choice([0, 10, 40]),
            exclusivity_competitors=rng.sample(brands, rng.randrange(3)),
        )

    outcomes = set()
    for _ in range(1000):
        first, second = generate_commitments(), generate_commitments()
        outcomes.add((bool(find_matches(first, second)), bool(find_matches(second, first))))

    assert outcomes == {(True, True), (False, False)}
