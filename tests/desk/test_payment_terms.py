"""Schedules, tax, retainers, commission, standard clauses and billing details at the desk."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.desk import TODAY, DeskDriver, build_mandate, build_reel_terms
from zagent.domain.commitments import Commitment
from zagent.domain.mandates.breaches import list_breaches, list_clause_keys
from zagent.domain.mandates.changes import (
    MandatePatch,
    apply_mandate_patch,
    is_grounded,
    is_stricter,
)
from zagent.domain.mandates.instructions import DealMandate
from zagent.domain.mandates.recommendations import build_recommendation
from zagent.domain.terms.schedule import sum_deposit, sum_instalments
from zagent.domain.terms.terms import Terms

OWN_CLAUSES = {
    "cancellation_fee_percent": 25,
    "governing_law": "England",
    "requires_ad_disclosure": True,
}
BILLING = {"billing_name": "Pan & Co Ltd", "billing_email": "ap@pan.example", "po_number": "4471"}


def build_schedule(deposit, balance, due_days=30, **balance_fields):
    return [
        {"amount": deposit, "trigger": "booking", "due_days": 7},
        {"amount": balance, "trigger": "delivery", "due_days": due_days} | balance_fields,
    ]


@given(st.lists(st.integers(1, 10**9), min_size=2, max_size=8), st.integers(0, 10**12))
def test_a_new_fee_rescales_the_schedule_and_never_shrinks_the_deposits_share(amounts, fee):
    schedule = [{"amount": amount, "trigger": "delivery"} for amount in amounts]
    schedule[-1]["trigger"] = "booking"
    terms = build_reel_terms(fee=sum(amounts), payment_schedule=schedule)

    merged = terms.merge(Terms(fee=fee))

    assert merged == terms.with_fee(fee) == Terms(**merged.to_json())
    assert sum_instalments(merged.payment_schedule or ()) == fee
    assert sum_deposit(merged.payment_schedule or ()) * terms.fee >= amounts[-1] * fee


def test_a_schedule_and_payment_days_never_coexist():
    terms = build_reel_terms(payment_days=60).merge(
        Terms(payment_schedule=build_schedule(140_000, 140_000))
    )
    assert terms.payment_days is None

    later = terms.merge(Terms(payment_days=45))
    assert (later.payment_days, [i.due_days for i in later.payment_schedule]) == (None, [7, 45])
    assert terms.merge(Terms(payment_days=45, payment_schedule=[])).payment_days == 45


def test_the_desk_fills_only_the_standard_terms_that_the_owner_set():
    plain = DeskDriver(build_mandate()).propose(build_reel_terms())
    desk = DeskDriver(build_mandate(tax_percent=20, deposit_percent=50, **OWN_CLAUSES))

    verdict = desk.propose(build_reel_terms())

    assert plain.terms == build_reel_terms(payment_days=30)
    assert verdict.terms == build_reel_terms(
        tax_percent=20,
        payment_schedule=build_schedule(140_000, 140_000),
        cancellation_fee_percent=25,
        governing_law="England",
        ad_disclosure=True,
    )
    assert verdict.message.startswith(
        "That works for us: $2,800 plus 20% tax for 1 Instagram Reel ($1,400 invoiced on booking, "
    )


@pytest.mark.parametrize(
    ("changes", "expected_verdict", "expected_text"),
    [
        ({"tax_percent": 0}, "escalate", "These terms add 0% tax; your rate is 20%."),
        ({"cancellation_fee_percent": 10}, "escalate", "10%; your standard clause says 25%."),
        ({"governing_law": "Ohio"}, "escalate", "Ohio; your standard clause says England."),
        ({"ad_disclosure": False}, "escalate", "no; your standard clause says yes."),
        ({"payment_schedule": []}, "counter", "$0 is invoiced on booking; your deposit is 50%."),
        ({"payment_schedule": build_schedule(139_999, 140_001)}, "counter", "$1,399.99 is"),
        ({"payment_schedule": build_schedule(140_000, 140_000, 31)}, "counter", "due 31 days"),
        (
            {
                "payment_schedule": build_schedule(
                    140_000, 140_000, 0, trigger="date", date="2027-06-30"
                )
            },
            "counter",
            "An instalment is due 91 days after its invoice or delivery; your limit is 30.",
        ),
    ],
)
def test_weaker_terms_are_a_named_breach_even_under_a_deal_mandate(
    changes, expected_verdict, expected_text
):
    mandate = build_mandate(tax_percent=20, deposit_percent=50, **OWN_CLAUSES)
    standard_terms = DeskDriver(mandate).propose(build_reel_terms()).terms
    terms, desk = standard_terms.with_changes(**changes), DeskDriver(mandate)
    deal_mandate = DealMandate(terms=build_reel_terms(), ask=280_000, floor=250_000)

    (breach,) = list_breaches(mandate, terms, "Acme", TODAY)

    assert expected_text in breach.text
    for instructions in (desk.instructions, desk.instructions.with_deal_mandate(deal_mandate)):
        desk.instructions, desk.rounds = instructions, []
        verdict = desk.propose(terms)
        assert verdict.verdict == expected_verdict
        assert expected_verdict == "escalate" or verdict.terms == standard_terms
    if breach.code == "clause":
        assert breach.key in list_clause_keys(terms)
    else:
        assert build_recommendation(mandate, terms, "Acme", TODAY).terms == standard_terms


def test_a_retainer_costs_months_times_the_package_and_occupies_all_its_months():
    terms = build_reel_terms(fee=None, due_on=None, starts_on="2027-02-01", retainer={"months": 6})
    july = {"starts_on": date(2027, 7, 31), "ends_on": date(2027, 8, 31)}
    exclusivity = Commitment(kind="deal", category="fitness", exclusive=True, brand="B", **july)
    desk = DeskDriver(build_mandate(deposit_percent=50))

    assert "$16,800 for 1 Instagram Reel each month for 6 months" in desk.propose(terms).message
    accepted = desk.propose(terms.with_fee(1_680_000))
    assert (accepted.verdict, accepted.terms.payment_schedule) == ("accept", None)
    assert accepted.terms.merge(Terms(retainer={"months": 1})).retainer is None
    assert DeskDriver(build_mandate(), [exclusivity]).propose(accepted.terms).verdict == "decline"


def test_sales_commission_is_not_cash():
    def propose_terms(**changes):
        return DeskDriver(build_mandate()).propose(build_reel_terms(**changes))

    assert (
        propose_terms(fee=190_000, sales_commission_percent=90).terms.fee
        == propose_terms(fee=190_000).terms.fee
    )
    assert propose_terms(fee=0, sales_commission_percent=90).verdict == "decline"


def test_billing_details_evade_neither_a_ban_nor_the_talents_answer():
    desk = DeskDriver(build_mandate(banned_brands=["Pan & Co"]))
    assert desk.propose(build_reel_terms(**BILLING)).verdict == "decline"

    desk = DeskDriver(build_mandate(deposit_percent=50))
    terms = desk.propose(build_reel_terms()).terms
    desk.instructions = desk.instructions.with_decline(terms)
    assert desk.propose(build_reel_terms(fee=279_999, **BILLING)).verdict == "decline"
    desk.instructions = desk.instructions.with_counter(terms, ())
    assert desk.propose(build_reel_terms(fee=300_001, **BILLING)).verdict == "accept"


@pytest.mark.parametrize(
    ("patch", "quote", "is_expected_stricter"),
    [
        ({"deposit_percent": 50}, "I want half up front", True),
        ({"deposit_percent": 10}, "a 10% deposit is enough", False),
        ({"clear": ["deposit_percent"]}, "no more deposits", False),
        ({"tax_percent": 20}, "I charge 20% VAT", False),
        ({"cancellation_fee_percent": 25}, "a 25% kill fee", False),
        ({"governing_law": "England"}, "use the law of England", False),
        ({"requires_ad_disclosure": True}, "always disclose", False),
    ],
)
def test_only_a_higher_deposit_applies_from_chat_unconfirmed(patch, quote, is_expected_stricter):
    mandate = build_mandate(deposit_percent=30)
    changed = apply_mandate_patch(mandate, MandatePatch(**patch))

    assert is_stricter(mandate, changed) == is_expected_stricter
    assert is_grounded(mandate, changed, quote)
    assert not is_grounded(mandate, changed, "hello")
