import random

import pytest

from tests.support.desk import (
    APPEARANCE_RATE,
    REEL_RATE,
    TODAY,
    build_appearance_terms,
    build_mandate,
    build_reel_terms,
)
from zagent.domain.mandates.breaches import iter_clause_breaches, list_breaches
from zagent.domain.mandates.changes import is_stricter
from zagent.domain.mandates.instructions import DealInstructions, DealMandate

CLAUSES = {
    "brand_tagging": True,
    "ad_disclosure": True,
    "link_in_bio_days": 7,
    "keep_live_days": 90,
}
ACCEPTED_CLAUSES = {
    "accepts_brand_tagging": True,
    "accepts_ad_disclosure": True,
    "max_link_in_bio_days": 7,
    "max_keep_live_days": 365,
}
REEL_AND_TIKTOK = [{"format": "reel", "quantity": 1}, {"format": "tiktok", "quantity": 1}]


def list_texts(mandate, terms, *instructions):
    return [breach.text for breach in list_breaches(mandate, terms, "Acme", TODAY, *instructions)]


@pytest.mark.parametrize(
    ("changes", "expected_ending"),
    [
        ({"other_clauses": ["tag our account"], "paid_usage_days": 90}, "$3,500 for these terms."),
        ({"perpetual_use": True}, "$2,000 even without perpetual use."),
        ({"deliverables": REEL_AND_TIKTOK}, "$2,000 even without the TikTok videos."),
        (
            {"whitelisting_days": 30, "revisions": 5, "paid_usage_days": 30},
            "$2,500 even without whitelisting or the extra revisions.",
        ),
    ],
)
def test_a_fee_under_the_floor_is_named_first_whatever_else_is_asked(changes, expected_ending):
    texts = list_texts(build_mandate(), build_reel_terms(fee=100_000, **changes))

    assert texts[0] == f"$1,000 is below your floor of {expected_ending}"
    assert len(texts) > 1


def test_in_person_work_without_hours_is_compared_with_one_hour():
    terms = build_appearance_terms(fee=50_000, hours=None)

    assert list_texts(build_mandate(rates=[APPEARANCE_RATE]), terms)[0] == (
        "$500 is below your floor of $700 even without any time after the first hour."
    )


def test_a_fee_in_another_currency_is_not_compared_with_the_floor():
    assert list_texts(build_mandate(), build_reel_terms(fee=100, currency="EUR")) == [
        "This is in EUR, and your rates are in USD."
    ]


@pytest.mark.parametrize("mandate", [None, build_mandate()])
def test_no_standard_clause_is_accepted_by_default(mandate):
    assert list_texts(mandate, build_reel_terms(**CLAUSES))[-4:] == [
        "The brand asks for this clause: tagging the brand.",
        "The brand asks for this clause: ad disclosure.",
        "The brand asks for this clause: link in bio for 7 days.",
        "The brand asks for this clause: time kept live for 90 days.",
    ]


@pytest.mark.parametrize(
    ("changes", "expected_texts"),
    [
        (CLAUSES, []),
        (
            {"link_in_bio_days": 8},
            ["The brand asks for this clause: link in bio for 8 days; your limit is 7."],
        ),
        ({"other_clauses": ["Tag us"]}, ["The brand asks for this clause: “Tag us”."]),
    ],
)
def test_the_mandate_accepts_typed_clauses_up_to_its_limits(changes, expected_texts):
    mandate = build_mandate(**ACCEPTED_CLAUSES)

    assert list_texts(mandate, build_reel_terms(**changes)) == expected_texts


def test_a_clause_set_to_none_is_no_breach():
    terms = build_reel_terms(brand_tagging=False, link_in_bio_days=0)

    assert list(iter_clause_breaches(None, terms)) == []


def test_an_accepted_clause_does_not_cover_more_days():
    terms = build_reel_terms(link_in_bio_days=7)
    keys = [breach.key for breach in iter_clause_breaches(None, terms)]
    instructions = DealInstructions(accepted_clauses=keys)

    assert not list_texts(build_mandate(), terms, instructions)
    assert list_texts(build_mandate(), terms.with_changes(link_in_bio_days=8), instructions)


def test_a_free_text_clause_is_never_taken_for_another_rule():
    (typed_breach,) = iter_clause_breaches(None, build_reel_terms(link_in_bio_days=7))
    terms = build_reel_terms(other_clauses=[typed_breach.subject, "payment_days"], payment_days=7)
    deal_mandate = DealMandate(terms=terms.with_changes(payment_days=0), ask=1, floor=1)

    assert typed_breach.key not in [breach.key for breach in iter_clause_breaches(None, terms)]
    assert not list_texts(build_mandate(), terms, DealInstructions(deal_mandate=deal_mandate))


def test_each_ban_that_a_category_could_include_has_its_own_key():
    mandate = build_mandate(banned_categories=["crypto", "loans"])
    breaches = list_breaches(mandate, build_reel_terms(category="finance"), "Acme", TODAY)

    assert [breach.key for breach in breaches] == [
        "unknown_category:crypto",
        "unknown_category:loans",
    ]


def test_a_stricter_mandate_admits_no_new_terms():
    rng = random.Random(14)
    mandate_choices = {
        "rates": [[REEL_RATE], [REEL_RATE | {"floor": 250_000}], []],
        "paid_usage_percent_per_30_days": [None, 10, 25],
        "max_payment_days": [None, 14, 120],
        "max_discount_percent": [0, 15, 45],
        "accepts_brand_tagging": [False, True],
        "accepts_ad_disclosure": [False, True],
        "max_link_in_bio_days": [0, 7, 30],
        "max_keep_live_days": [0, 90, 365],
    }
    term_choices = {
        "fee": [210_000, 260_000, 400_000],
        "paid_usage_days": [0, 30],
        "payment_days": [None, 7, 100],
        "brand_tagging": [None, True],
        "ad_disclosure": [None, True],
        "link_in_bio_days": [None, 7, 30],
        "keep_live_days": [None, 90, 365],
    }

    def choose_values(choices, names):
        return {name: rng.choice(choices[name]) for name in names}

    admitted_count = 0
    for _ in range(3000):
        old_values = choose_values(mandate_choices, mandate_choices)
        changes = choose_values(mandate_choices, rng.sample(list(mandate_choices), 2))
        old_mandate = build_mandate(**old_values)
        new_mandate = build_mandate(**old_values | changes)
        terms = build_reel_terms(**choose_values(term_choices, rng.sample(list(term_choices), 3)))
        if is_stricter(old_mandate, new_mandate) and not list_texts(new_mandate, terms):
            admitted_count += 1
            assert not list_texts(old_mandate, terms)
            assert new_mandate.max_discount_percent <= old_mandate.max_discount_percent

    assert admitted_count > 100
