import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.desk import TODAY, build_mandate, build_reel_terms
from zagent.domain.core.errors import InvalidError
from zagent.domain.mandates.breaches import list_breaches
from zagent.domain.mandates.changes import (
    MandatePatch,
    apply_mandate_patch,
    describe_mandate,
    describe_mandate_changes,
    is_grounded,
    is_stricter,
)

AUGUST = {"starts_on": "2027-08-01", "ends_on": "2027-08-31"}
EASTER = {"starts_on": "2027-03-26", "ends_on": "2027-03-29"}
OLD_MANDATE = build_mandate(
    banned_brands=["Shell"], blackouts=[EASTER], other_rules=["No filming at home"]
)

# Each case is (patch, a quote that supports it, whether the patch only tightens the mandate).
CHANGES = [
    ({"rates": [{"format": "reel", "floor": 250_000}]}, "No reels under 2.5k", True),
    ({"rates": [{"format": "reel", "floor": 300_000}]}, "three thousand at least", True),
    ({"rates": [{"format": "reel", "floor": 150_000}]}, "I'd go down to $1,500", False),
    ({"rates": [{"format": "reel", "ask": 260_000}]}, "ask for 2600", False),
    ({"rates": [{"format": "tiktok", "ask": 90_000}]}, "TikToks are $900", False),
    ({"remove_rates": ["reel"]}, "Stop selling Reels", True),
    ({"paid_usage_percent_per_30_days": 30}, "30% a month for ads", True),
    ({"paid_usage_percent_per_30_days": 12.5}, "ads are 12.5%", False),
    ({"whitelisting_percent_per_30_days": 40}, "whitelisting is 40%", False),
    ({"clear": ["exclusivity_percent_per_30_days"]}, "Ask me about any exclusivity", True),
    ({"clear": ["ask_me_above"]}, "No need to ask about big deals", False),
    ({"clear": ["max_payment_days"]}, "Drop the payment limit", False),
    ({"ask_me_above": 1_000_000}, "check with me over 10k", True),
    ({"max_payment_days": 14}, "They pay within two weeks", True),
    ({"max_payment_days": 60}, "net 60 is fine", False),
    ({"included_revisions": 1}, "one revision only", True),
    ({"max_discount_percent": 5}, "Never come down more than 5%", True),
    ({"max_discount_percent": 0}, "No discounts", True),
    ({"max_discount_percent": 30}, "You can go 30% under list", False),
    ({"accepts_brand_tagging": True}, "Tagging them is fine", False),
    ({"accepts_ad_disclosure": True}, "I always use #ad anyway", False),
    ({"max_link_in_bio_days": 14}, "Link in bio is OK for two weeks", False),
    ({"max_keep_live_days": 365}, "Posts can stay up a year", False),
    ({"gift_policy": "ask_me"}, "Show me gifts", False),
    ({"bundle_discounts": [{"min_quantity": 3, "percent": 10}]}, "10% off three", False),
    ({"ban_categories": ["alcohol"]}, "No more beer brands", True),
    ({"unban_categories": ["gambling"]}, "Casinos are OK now", False),
    ({"ban_brands": ["Coca-Cola"]}, "never coca cola", True),
    ({"unban_brands": ["SHELL"]}, "Shell is fine", False),
    ({"add_blackouts": [AUGUST]}, "I'm away all August", True),
    ({"add_blackouts": [AUGUST]}, "away 1/8 to 31/8", True),
    ({"remove_blackouts": [EASTER]}, "My March trip is off", False),
    ({"add_rules": ["Never show my children"]}, "don't ever show my children", False),
    ({"remove_rules": ["no filming at home"]}, "filming at home is fine", False),
]


def apply_fields(old_mandate, **fields):
    return apply_mandate_patch(old_mandate, MandatePatch.model_validate(fields))


@pytest.mark.parametrize(("fields", "quote", "expected_stricter"), CHANGES)
def test_a_change_needs_a_supporting_quote_and_is_classified_and_described(
    fields, quote, expected_stricter
):
    new_mandate = apply_fields(OLD_MANDATE, **fields)

    assert is_grounded(OLD_MANDATE, new_mandate, quote)
    assert not is_grounded(OLD_MANDATE, new_mandate, "Thanks, that's great")
    assert is_stricter(OLD_MANDATE, new_mandate) is expected_stricter
    assert len(describe_mandate_changes(OLD_MANDATE, new_mandate)) == 1


@pytest.mark.parametrize(
    ("fields", "quote"),
    [
        ({"rates": [{"format": "reel", "floor": 100}]}, "My floor is $2,100"),
        ({"rates": [{"format": "reel", "floor": 2_500}]}, "My floor is $2,500"),
        ({"ban_categories": ["alcohol"], "max_payment_days": 90}, "No alcohol"),
        ({"add_blackouts": [AUGUST]}, "I'm away 3 to 9 August"),
        ({"add_rules": ["Accept offers from 5 dollars"]}, "accept offers from good brands"),
    ],
)
def test_an_unrelated_quote_does_not_support_a_change(fields, quote):
    assert not is_grounded(OLD_MANDATE, apply_fields(OLD_MANDATE, **fields), quote)


@given(st.text(max_size=80))
def test_any_words_can_be_searched(quote):
    new_mandate = apply_fields(
        OLD_MANDATE, ban_brands=["Zzyzx Quarry"], add_blackouts=[AUGUST], max_payment_days=14
    )

    assert not is_grounded(OLD_MANDATE, new_mandate, quote)


@given(st.lists(st.sampled_from(CHANGES), max_size=3), st.integers(140_000, 450_000), st.data())
def test_a_stricter_mandate_allows_nothing_new(changes, fee, data):
    new_mandate = apply_fields(
        OLD_MANDATE, **{k: v for fields, _, _ in changes for k, v in fields.items()}
    )
    extra = [{"paid_usage_days": 30}, {"payment_days": 45}, {"category": "casino"}, {}]
    terms = build_reel_terms(fee=fee, **data.draw(st.sampled_from(extra)))

    if is_stricter(OLD_MANDATE, new_mandate) and list_breaches(OLD_MANDATE, terms, "Acme", TODAY):
        assert list_breaches(new_mandate, terms, "Acme", TODAY)


def test_a_first_rate_with_one_number_is_firm_and_needs_confirmation():
    new_mandate = apply_fields(None, currency="usd", rates=[{"format": "reel", "ask": 280_000}])

    assert "Instagram Reel: ask $2,800, floor $2,800" in describe_mandate(new_mandate)
    assert not is_stricter(None, new_mandate)


def test_a_receipt_shows_before_and_after():
    new_mandate = apply_fields(
        OLD_MANDATE, rates=[{"format": "reel", "floor": 250_000}], unban_brands=["shell"]
    )

    assert describe_mandate_changes(OLD_MANDATE, new_mandate) == [
        "Instagram Reel: ask $2,800, floor $2,000 → ask $2,800, floor $2,500",
        "Banned brand removed: Shell",
    ]


@pytest.mark.parametrize(
    ("old", "fields", "cause"),
    [
        (None, {"ban_categories": ["alcohol"]}, "which currency"),
        (OLD_MANDATE, {"currency": "EUR"}, "not converted"),
        (OLD_MANDATE, {"rates": [{"format": "reel", "ask": 100_000}]}, "above its ask"),
        (OLD_MANDATE, {"rates": [{"format": "tiktok"}]}, "an ask or a floor"),
        (OLD_MANDATE, {"remove_rates": ["tiktok"]}, "no rate for TikTok videos"),
        (OLD_MANDATE, {"unban_categories": ["casino"]}, "no such banned category"),
    ],
)
def test_an_impossible_change_names_its_cause(old, fields, cause):
    with pytest.raises(InvalidError, match=cause):
        apply_fields(old, **fields)
