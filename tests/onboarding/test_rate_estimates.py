import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from zagent.domain.mandates.mandate import Mandate, Rate
from zagent.domain.onboarding.interviews import Answers, apply_estimate
from zagent.domain.onboarding.rate_estimates import CENTS_PER_THOUSAND, Estimate

REEL = Estimate(format="instagram_reel", audience=40_000)


def test_an_estimate_shows_its_working():
    assert REEL.explanation == (
        "Estimate for one Instagram Reel, in US dollars: 40,000 followers ÷ 1,000 × $15 gives an "
        "ask of $600 (to the nearest $5, at least $50), and 70% of that a floor of $420. "
        "This is a rule of thumb, not market data."
    )


@given(st.sampled_from(sorted(CENTS_PER_THOUSAND)), st.lists(st.integers(1, 10**9), min_size=2))
def test_a_larger_audience_never_gets_less(name, audiences):
    rates = [Estimate(format=name, audience=audience).rate for audience in sorted(audiences)]
    assert [rate.ask for rate in rates] == sorted(rate.ask for rate in rates)
    assert all(0 < rate.floor < rate.ask for rate in rates)


def test_in_person_work_has_no_estimate():
    with pytest.raises(ValidationError, match="does not follow from an audience"):
        Estimate(format="appearance", audience=40_000)


@pytest.mark.parametrize(
    "mandate",
    [
        Mandate(currency="JPY"),
        Mandate(currency="USD", rates=[Rate(format="instagram_reel", ask=90000, floor=80000)]),
    ],
)
def test_an_estimate_is_not_converted_and_replaces_no_stated_rate(mandate):
    answers = Answers(name="Mara", mandate=mandate)
    assert apply_estimate(answers, REEL)[0] == answers
