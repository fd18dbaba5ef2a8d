import pytest

from tests.support.desk import build_reel_terms
from zagent.web.terms_form import build_terms_form, parse_counter_form, parse_terms_form

NAMED_EXCLUSIVITY_TERMS = build_reel_terms(
    starts_on="2027-03-01", exclusivity_days=30, exclusivity_competitors=["Nike", "adidas", "Nike"]
)


def test_terms_stored_by_the_first_release_keep_their_fingerprint():
    assert build_reel_terms(other_clauses=["Tag us"]).calculate_fingerprint() == (
        "9af136c206377a9a6c138b64d122087ad5b3f198b11fbccddf4a6359d0e08834"
    )


def test_competitors_are_sorted_and_need_a_period():
    assert NAMED_EXCLUSIVITY_TERMS.exclusivity_competitors == ("adidas", "Nike")
    terms = NAMED_EXCLUSIVITY_TERMS.with_changes(
        deliverables=[{"format": "work_hour", "quantity": 1}], exclusivity_days=None
    )
    assert terms.list_missing_terms() == ["exclusivity_days"]


def test_clauses_and_competitors_round_trip_through_the_form():
    terms = NAMED_EXCLUSIVITY_TERMS.with_changes(
        brand_tagging=True, ad_disclosure=False, link_in_bio_days=0, keep_live_days=45
    )

    assert parse_terms_form(build_terms_form(terms)) == terms


@pytest.mark.parametrize(
    ("changes", "expected_competitors"),
    [({"exclusivity_competitors": None}, ()), ({"exclusivity_days": 0}, None)],
)
def test_a_counter_can_remove_the_named_competitors(changes, expected_competitors):
    form = build_terms_form(NAMED_EXCLUSIVITY_TERMS.with_changes(**changes))

    counter = NAMED_EXCLUSIVITY_TERMS.merge(parse_counter_form(form, NAMED_EXCLUSIVITY_TERMS))

    assert counter.exclusivity_competitors == expected_competitors
