import pytest

from tests.support.desk import (
    APPEARANCE_RATE,
    TODAY,
    build_appearance_terms,
    build_mandate,
    build_reel_terms,
)
from zagent.domain.commitments import derive_commitments, describe_commitment, find_conflicts
from zagent.domain.mandates.breaches import list_breaches
from zagent.domain.mandates.payment_terms import enforce_payment_limits, fill_default_terms
from zagent.domain.mandates.pricing import Price, calculate_price
from zagent.domain.terms.brand_names import contains_brand_name


@pytest.mark.parametrize(
    ("rules", "terms", "expected"),
    [
        ({}, build_reel_terms(2, paid_usage_days=180), Price(1_400_000, 1_000_000)),
        ({}, build_reel_terms(paid_usage_days=31, exclusivity_days=1), Price(476_000, 340_000)),
        (
            {"paid_usage_percent_per_30_days": 10.1},
            build_reel_terms(paid_usage_days=1),
            Price(308_280, 220_200),
        ),
        (
            {"bundle_discounts": [{"min_quantity": 2, "percent": 10}]},
            build_reel_terms(2),
            Price(504_000, 360_000),
        ),
        ({"rates": [APPEARANCE_RATE]}, build_appearance_terms(), Price(200_000, 140_000)),
        ({"rates": [APPEARANCE_RATE]}, build_appearance_terms(hours=None), None),
        ({}, build_appearance_terms(), None),
        ({}, build_reel_terms(currency="CAD"), None),
        ({}, build_reel_terms(whitelisting_days=30), None),
    ],
)
def test_terms_are_priced_exactly_or_not_at_all(rules, terms, expected):
    assert calculate_price(build_mandate(**rules), terms) == expected


@pytest.mark.parametrize(
    ("rules", "terms", "codes"),
    [
        ({}, build_reel_terms(fee=200_000), []),
        ({}, build_reel_terms(starts_on="2027-01-01"), []),
        ({}, build_reel_terms(fee=199_999, non_cash_value=500_000), ["below_floor"]),
        (
            {},
            build_reel_terms(category="poker", payment_days=31),
            ["banned_category", "payment_days"],
        ),
        ({"banned_brands": ["ACME"]}, build_reel_terms(), ["banned_brand"]),
        ({}, build_reel_terms(due_on="2027-01-03"), ["past_date"]),
        ({}, build_reel_terms(due_on=None), ["incomplete"]),
        ({}, build_reel_terms(fee=5_000_001), ["ask_me_above"]),
        ({}, build_reel_terms(fee=0, non_cash_value=100), ["below_floor", "gift"]),
        ({"max_payment_days": None}, build_reel_terms(payment_days=91), ["uncovered"]),
        ({}, build_reel_terms(currency="EUR"), ["currency"]),
    ],
)
def test_each_way_outside_the_mandate_is_named(rules, terms, codes):
    assert [
        breach.code for breach in list_breaches(build_mandate(**rules), terms, "Acme", TODAY)
    ] == codes


@pytest.mark.parametrize(
    ("brand", "banned", "matches"),
    [
        ("Bet-365 UK", "bet365", True),
        ("LOREAL", "L'Oréal", True),
        ("Coca Cola", "The Coca-Cola Co.", True),
        ("Shelley's", "Shell", False),
        ("Acme", "!!!", False),
    ],
)
def test_a_banned_name_is_matched_by_whole_words(brand, banned, matches):
    assert contains_brand_name(brand, banned) is matches


def build_commitments(terms, brand="Acme"):
    return derive_commitments(terms, brand, brand.lower(), TODAY)


@pytest.mark.parametrize(
    ("changes", "brand", "has_conflict"),
    [
        ({"starts_on": "2027-03-30"}, "Other", True),
        ({"starts_on": "2027-03-31"}, "Other", False),
        ({"category": "skincare"}, "Other", True),
        ({"category": "travel"}, "Other", False),
        ({}, "Acme", False),
    ],
)
def test_exclusivity_excludes_related_brands_through_its_last_day(changes, brand, has_conflict):
    existing_commitments = build_commitments(
        build_reel_terms(category="beauty", starts_on="2027-03-01", exclusivity_days=30)
    )
    requested_commitments = build_commitments(
        build_reel_terms(**{"category": "beauty"} | changes), brand
    )

    assert (
        bool(find_conflicts(requested_commitments, existing_commitments))
        is bool(find_conflicts(existing_commitments, requested_commitments))
        is has_conflict
    )


def test_commitments_are_described_for_the_talent():
    commitments = build_commitments(build_appearance_terms(exclusivity_days=10))

    assert [describe_commitment(commitment) for commitment in commitments] == [
        "Retail deal with Acme on 6 March 2027",
        "Retail exclusivity with Acme from 6 March 2027 to 15 March 2027",
        "Busy with Acme on 6 March 2027",
    ]


@pytest.mark.parametrize(
    ("max_days", "requested_days", "expected_days"),
    [(None, None, 30), (60, None, 30), (14, None, 14), (0, None, 0), (60, 90, 60), (60, 0, 0)],
)
def test_open_payment_days_are_30_and_never_exceed_the_maximum(
    max_days, requested_days, expected_days
):
    mandate = build_mandate(max_payment_days=max_days)
    terms = fill_default_terms(mandate, build_reel_terms(payment_days=requested_days))
    terms = enforce_payment_limits(mandate, terms, None)

    assert terms.payment_days == expected_days
