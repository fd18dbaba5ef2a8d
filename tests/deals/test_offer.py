from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.harness import START_TIME, build_terms
from zagent.domain.core.errors import ConflictError
from zagent.domain.deals.offer import (
    Offer,
    OfferVersion,
    Status,
    build_stale_offer_error,
    derive_offer_status,
    get_offer_revision,
    require_open_offer,
)
from zagent.domain.terms.terms import Terms

TERMS = st.builds(
    lambda **changes: Terms(**build_terms(**changes)),
    fee=st.sampled_from([200000, 280000]),
    reel_count=st.integers(1, 2),
    paid_usage_days=st.sampled_from([None, 0, 30]),
    due_on=st.sampled_from(["2027-03-30", "2027-03-31"]),
)
OFFERS = st.builds(
    lambda status, version, agreed_terms: Offer(
        "of_1",
        "rm_1",
        "talent",
        "brand",
        status,
        version,
        agreed_terms,
        False,
        None,
        START_TIME,
        START_TIME,
    ),
    st.sampled_from(get_args(Status)),
    st.integers(2, 9),
    TERMS,
)


@given(st.lists(st.sampled_from(["host", "visitor"]), max_size=4))
def test_it_takes_both_sides_to_book_in_either_order(approved_by):
    assert (derive_offer_status(approved_by) == "ACCEPTED") == (
        set(approved_by) == {"host", "visitor"}
    )


@given(OFFERS)
def test_only_an_offer_that_is_neither_booked_nor_over_can_change(offer):
    assert offer.is_open == (offer.status in ("DRAFT", "APPROVED", "COUNTERED"))
    assert offer.is_finished == (offer.status in ("REJECTED", "EXPIRED", "CANCELLED", "COMPLETED"))
    if offer.is_open:
        require_open_offer(offer)
    else:
        with pytest.raises(ConflictError):
            require_open_offer(offer)


@given(OFFERS, OFFERS)
def test_a_result_is_stale_once_the_version_or_stage_has_moved(old_offer, new_offer):
    is_same = (old_offer.version, old_offer.stage) == (new_offer.version, new_offer.stage)
    assert (get_offer_revision(old_offer) == get_offer_revision(new_offer)) == is_same
    assert get_offer_revision(old_offer) not in (
        get_offer_revision(None),
        get_offer_revision(replace(old_offer, id="of_2")),
    )


@given(OFFERS, TERMS)
def test_a_stale_approval_is_shown_each_term_that_changed_and_no_other(offer, approved_terms):
    requested, current = (
        OfferVersion(offer.id, number, terms, {}, "desk", START_TIME, "Mara", "Nimbus")
        for number, terms in ((1, approved_terms), (offer.version, offer.terms))
    )
    error, old, new = (
        build_stale_offer_error(current, 1, requested),
        approved_terms.to_json(),
        offer.terms.to_json(),
    )
    changed_names = {name for name in old | new if old.get(name) != new.get(name)}
    assert {difference["term"] for difference in error.extra["differences"]} == changed_names
    assert all(difference["to"] in error.detail for difference in error.extra["differences"])
    assert (approved_terms.calculate_fingerprint() == offer.terms.calculate_fingerprint()) == (
        not changed_names
    )
