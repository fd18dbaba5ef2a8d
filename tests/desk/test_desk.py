from datetime import date, timedelta

import pytest

from tests.support.desk import (
    APPEARANCE_RATE,
    REEL_RATE,
    TODAY,
    DeskDriver,
    build_appearance_terms,
    build_mandate,
    build_reel_terms,
)
from zagent.domain.commitments import Commitment, derive_commitments
from zagent.domain.desk.verdicts import Round, Verdict
from zagent.domain.mandates.instructions import DealMandate
from zagent.domain.terms.terms import Terms

RIVAL_COMMITMENTS = derive_commitments(
    build_reel_terms(exclusivity_days=30, starts_on="2027-03-10"), "Rival", "r", TODAY
)


@pytest.fixture
def desk():
    return DeskDriver(build_mandate())


def list_quoted_fees(verdicts):
    return [verdict.terms.fee for verdict in verdicts if verdict.verdict == "counter"]


@pytest.mark.parametrize("fee", [280_000, 410_000])
def test_a_fee_at_or_above_the_ask_stands_with_payment_days_filled(desk, fee):
    verdict = desk.propose(build_reel_terms(fee=fee))

    assert (verdict.verdict, verdict.terms) == (
        "accept",
        build_reel_terms(fee=fee, payment_days=30),
    )


def test_ad_rights_mentioned_late_are_priced_and_the_budget_buys_less(desk):
    assert desk.propose(build_reel_terms(2, fee=600_000)).verdict == "accept"

    verdict = desk.propose(build_reel_terms(2, fee=600_000, paid_usage_days=180))

    assert verdict.verdict == "counter"
    assert 1_300_000 < verdict.terms.fee <= 1_400_000
    assert verdict.smaller == build_reel_terms(2, payment_days=30)
    assert (
        "within $6,000, we could do 2 Instagram Reels with no paid usage for $5,600"
        in verdict.message
    )
    assert desk.propose(verdict.smaller).verdict == "accept"


def test_a_good_bid_on_a_small_package_does_not_block_concessions_on_a_large_one(desk):
    desk.propose(build_reel_terms(2, fee=600_000))

    verdicts = [
        desk.propose(build_reel_terms(2, fee=f, paid_usage_days=180)) for f in (800_000, 850_000)
    ]

    assert list_quoted_fees(verdicts)[1] < list_quoted_fees(verdicts)[0]


def test_rights_are_shortened_no_further_than_needed(desk):
    verdict = desk.propose(build_reel_terms(fee=420_000, paid_usage_days=180))

    assert (verdict.smaller.paid_usage_days, verdict.smaller.fee) == (60, 420_000)


def test_fewer_hours_are_offered_for_an_appearance():
    verdict = DeskDriver(build_mandate(rates=[APPEARANCE_RATE])).propose(
        build_appearance_terms(hours=5, fee=300_000)
    )

    assert (verdict.smaller.hours, verdict.smaller.fee) == (3, 300_000)


def test_a_bundle_within_reach_is_offered_and_honoured():
    desk = DeskDriver(build_mandate(bundle_discounts=[{"min_quantity": 4, "percent": 15}]))

    verdict = desk.propose(build_reel_terms(3, fee=600_000))

    assert verdict.bundle.fee / 4 < verdict.terms.fee / 3
    assert "As a bundle, 4 Instagram Reels" in verdict.message
    assert desk.propose(verdict.bundle).verdict == "accept"


def test_late_payment_is_countered_at_the_brands_own_fee(desk):
    verdict = desk.propose(build_reel_terms(fee=300_000, payment_days=60))

    assert (verdict.verdict, verdict.terms) == (
        "counter",
        build_reel_terms(fee=300_000, payment_days=30),
    )
    assert verdict.message.startswith("The fee works, but we can't wait 60 days for payment.")


def test_an_unchanged_quote_is_reported_as_unchanged(desk):
    first, same_message = desk.submit_bids(150_000, 150_000, key="one")
    (later,) = desk.submit_bids(150_000)

    assert first == same_message
    assert first.message.startswith("We can do $")
    assert later.message.startswith("Our price stays at $")


def test_small_raises_from_a_very_low_bid_get_no_concession(desk):
    assert len(set(list_quoted_fees(desk.submit_bids(*range(70_000, 98_000, 3_000))))) == 1


def test_the_talents_exception_sets_no_price_for_other_terms(desk):
    agreed_terms = build_reel_terms(fee=150_000)
    verdict = Verdict(verdict="accept", terms=agreed_terms, message="Agreed.", by_talent=True)
    desk.rounds.append(
        Round(key="a", proposal=agreed_terms, verdict=verdict, on=TODAY, mandate_version=1)
    )

    larger_package = build_reel_terms(5, fee=750_000)

    assert desk.propose(larger_package) == DeskDriver(build_mandate()).propose(larger_package)


def test_a_mixed_package_keeps_as_much_as_the_budget_buys():
    deliverables = [{"format": "appearance", "quantity": 1}, {"format": "reel", "quantity": 2}]
    proposal = build_reel_terms(deliverables=deliverables, paid_usage_days=30, fee=480_000)
    proposal = proposal.with_changes(location="Leeds", starts_on="2027-03-06", hours=2)

    verdict = DeskDriver(build_mandate(rates=[REEL_RATE, APPEARANCE_RATE])).propose(proposal)

    assert "1 appearance (2 hours) and 2 Instagram Reels with 30 days" in verdict.message
    assert "$4,800, we could do 1 appearance (2 hours) and 1 Instagram Reel with" in verdict.message


def test_repeats_and_dollar_steps_win_nothing_and_reach_the_talent_once(desk):
    verdicts = desk.submit_bids(*[100_000] * 10, *range(100_100, 101_100, 100))

    assert len(set(list_quoted_fees(verdicts))) == 1
    assert [verdict.stalled for verdict in verdicts if verdict.verdict != "counter"] == [True]


def test_one_message_earns_one_concession_however_often_the_desk_is_called(desk):
    verdicts = desk.submit_bids(150_000, 160_000, 170_000, 180_000, 180_000, 180_000, key="one")

    assert list_quoted_fees(verdicts) == [verdicts[0].terms.fee] * 6


def test_a_first_bid_a_little_short_is_taken(desk):
    assert desk.propose(build_reel_terms(fee=274_000)).verdict == "accept"


def test_an_extreme_anchor_earns_less_than_a_serious_opening():
    anchored_verdicts, serious_verdicts = (
        DeskDriver(build_mandate()).submit_bids(first, 160_000, 170_000)
        for first in (50_000, 155_000)
    )

    assert list_quoted_fees(anchored_verdicts)[-1] > list_quoted_fees(serious_verdicts)[-1]


def test_refused_terms_are_declined_until_the_fee_really_rises(desk):
    desk.instructions = desk.instructions.with_decline(build_reel_terms(perpetual_use=True))

    verdicts = [
        desk.propose(build_reel_terms(perpetual_use=True, fee=f))
        for f in (280_000, 280_100, 400_000)
    ]

    assert [verdict.verdict for verdict in verdicts] == ["decline", "decline", "escalate"]


def test_switching_packages_does_not_accumulate_concessions(desk):
    unit_fees = [
        desk.propose(build_reel_terms(n, fee=150_000 * n)).terms.fee / n for n in range(1, 12)
    ]

    assert min(unit_fees) > 265_000


@pytest.mark.parametrize(
    ("days", "version", "answer"), [(14, 1, "accept"), (15, 1, "counter"), (0, 2, "counter")]
)
def test_a_quote_lasts_14_days_or_until_the_mandate_changes(desk, days, version, answer):
    quote = desk.submit_bids(170_000, 180_000, 190_000)[-1].terms

    desk.today, desk.version = TODAY + timedelta(days=days), version

    assert desk.propose(quote).verdict == answer


def test_an_accepted_price_survives_a_new_date(desk):
    assert desk.submit_bids(200_000, 220_000, 230_000, 241_313)[-1].verdict == "accept"

    assert desk.propose(build_reel_terms(fee=241_313, due_on="2027-04-30")).verdict == "accept"


def test_only_cash_counts_and_the_dollar_is_asked_for(desk):
    package = build_reel_terms(fee=100_000, non_cash_value=200_000, currency=None)

    no_currency_verdict, cad_verdict, usd_verdict = (
        desk.propose(package.with_changes(currency=code)) for code in (None, "CAD", "USD")
    )

    assert (no_currency_verdict.verdict, no_currency_verdict.missing) == ("ask", ("currency",))
    assert "which dollar" in no_currency_verdict.message
    assert cad_verdict.verdict == "escalate"
    assert (usd_verdict.verdict, usd_verdict.terms.fee > 200_000) == ("counter", True)


@pytest.mark.parametrize(("policy", "answer"), [("decline", "decline"), ("ask_me", "escalate")])
@pytest.mark.parametrize("fee", [None, 0])
def test_a_gift_is_answered_at_once_by_the_policy(policy, answer, fee):
    gift = Terms(fee=fee, non_cash_description="Running shoes")

    assert DeskDriver(build_mandate(gift_policy=policy)).propose(gift).verdict == answer


def test_an_appearance_is_asked_for_place_date_and_hours(desk):
    verdict = desk.propose(build_appearance_terms(location=None, starts_on=None, hours=None))

    assert verdict.missing == ("location", "starts_on", "hours")
    assert verdict.message == "Please tell us the place, the date and the number of hours."


def test_the_list_price_is_given_when_only_the_fee_is_open(desk):
    assert "$14,000" in desk.propose(build_reel_terms(2, fee=None, paid_usage_days=180)).message
    verdict = desk.propose(build_reel_terms(2, fee=None, paid_usage_days=None))
    assert verdict.listed is None
    assert verdict.message.startswith("Our base price is $2,800 per Instagram Reel.")
    assert "$" not in desk.propose(build_reel_terms(2, fee=None, perpetual_use=True)).message


def test_a_past_date_is_asked_about(desk):
    verdict = desk.propose(build_reel_terms(due_on="2026-03-31"))

    assert (verdict.verdict, verdict.missing) == ("ask", ("due_on",))


def test_with_no_mandate_the_terms_are_gathered_and_then_passed_on():
    desk = DeskDriver(None)

    assert [
        desk.propose(t).verdict for t in (build_reel_terms(due_on=None), build_reel_terms())
    ] == ["ask", "escalate"]


@pytest.mark.parametrize(
    "changes",
    [
        {"perpetual_use": True},
        {"likeness_ai_use": True},
        {"sharing": True},
        {"whitelisting_days": 30},
        {"organic_usage_days": 91},
        {"revisions": 3},
        {"other_clauses": ["Morals clause"]},
        {"category": "online wagering"},
        {"fee": 5_000_001},
        {"deliverables": [{"format": "instagram_reel", "quantity": 10_000}]},
        {"deliverables": [{"format": "billboard", "quantity": 1}]},
    ],
)
def test_what_no_rule_covers_goes_to_the_talent_with_a_private_reason(desk, changes):
    verdict = desk.propose(build_reel_terms(**changes))

    assert verdict.verdict == "escalate"
    assert verdict.reason
    assert not any(char.isdigit() for char in verdict.message)


def test_a_broad_category_cannot_bypass_a_narrow_ban():
    desk = DeskDriver(build_mandate(banned_categories=["crypto"]))

    answers = [
        desk.propose(build_reel_terms(category=c)).verdict for c in ("NFT", "finance", "banking")
    ]

    assert answers == ["decline", "escalate", "accept"]


def test_a_ban_and_a_conflict_give_the_brand_the_same_message():
    verdicts = [
        DeskDriver(build_mandate()).propose(Terms(category="Casino")),
        DeskDriver(build_mandate(banned_brands=["Acme"]), brand="A.C.M.E., Inc.").propose(
            build_reel_terms()
        ),
        DeskDriver(build_mandate(), RIVAL_COMMITMENTS).propose(build_reel_terms()),
    ]

    assert {(verdict.verdict, verdict.message) for verdict in verdicts} == {
        ("decline", "Thank you, but we can't take this one on.")
    }
    assert "Rival" in verdicts[2].reason


def test_work_due_after_a_rivals_exclusivity_is_asked_when_it_starts():
    desk = DeskDriver(build_mandate(), RIVAL_COMMITMENTS)

    assert desk.propose(build_reel_terms(due_on="2027-06-30")).missing == ("starts_on",)
    assert (
        desk.propose(build_reel_terms(due_on="2027-06-30", starts_on="2027-06-01")).verdict
        == "accept"
    )


def test_an_unlisted_category_on_either_side_of_a_commitment_goes_to_the_talent():
    rules = build_mandate(banned_categories=[])
    unlisted_commitments = [
        commitment.model_copy(update={"category": "kettlebells"})
        for commitment in RIVAL_COMMITMENTS
    ]

    assert DeskDriver(rules).propose(build_reel_terms(category="kettlebells")).verdict == "accept"
    assert (
        DeskDriver(rules, RIVAL_COMMITMENTS)
        .propose(build_reel_terms(category="kettlebells"))
        .verdict
        == "escalate"
    )
    assert DeskDriver(rules, unlisted_commitments).propose(build_reel_terms()).verdict == "escalate"


def test_a_busy_day_stops_an_appearance_but_not_a_post():
    day = date(2027, 3, 6)
    busy_day = Commitment(kind="busy", starts_on=day, ends_on=day)
    desk = DeskDriver(build_mandate(rates=[REEL_RATE, APPEARANCE_RATE]), [busy_day])

    assert "other dates" in desk.propose(build_appearance_terms()).message
    assert desk.propose(build_appearance_terms(starts_on="2027-03-07")).verdict == "accept"
    assert desk.propose(build_reel_terms(due_on=day)).verdict == "accept"


def test_work_may_span_a_blackout_but_not_fall_due_in_it():
    desk = DeskDriver(
        build_mandate(blackouts=[{"starts_on": "2027-03-10", "ends_on": "2027-03-20"}])
    )

    assert desk.propose(build_reel_terms(due_on="2027-03-20")).verdict == "decline"
    assert desk.propose(build_reel_terms(starts_on="2027-03-01")).verdict == "accept"


def test_each_serious_bid_earns_one_step_down_to_the_discount_limit(desk):
    verdicts = desk.submit_bids(160_000, 170_000, 180_000, 190_000)

    assert list_quoted_fees(verdicts) == [275_000, 260_000, 245_000, 240_000]
    assert [verdict.verdict for verdict in desk.submit_bids(237_999, 238_000)] == [
        "escalate",
        "accept",
    ]


def test_a_low_bidder_is_never_quoted_less_than_a_high_bidder():
    low_quotes, high_quotes = (
        list_quoted_fees(DeskDriver(build_mandate()).submit_bids(*bids))
        for bids in ((120_000, 130_000, 140_000), (240_000, 242_000))
    )

    assert (low_quotes, high_quotes) == ([280_000] * 3, [275_000, 260_000])


def test_a_repeated_serious_bid_is_escalated_and_gets_no_lower_quote(desk):
    first, *repeats = desk.submit_bids(*[190_000] * 4, 190_100)

    assert [(verdict.verdict, verdict.listed) for verdict in repeats] == [
        ("escalate", first.terms)
    ] * 4
    assert "still stands: $2,750" in repeats[0].message
    assert desk.submit_bids(200_000)[0].verdict == "counter"


def test_a_declined_proposal_is_not_an_earlier_bid():
    desk = DeskDriver(build_mandate(banned_categories=["gambling"]))
    assert desk.propose(build_reel_terms(fee=280_000, category="casino")).verdict == "decline"

    assert list_quoted_fees(desk.submit_bids(200_000)) == [275_000]


def test_a_low_bid_is_not_escalated_again_after_its_stall_leaves_the_round_history(desk):
    assert sum(verdict.stalled for verdict in desk.submit_bids(*[100_000] * 140)) == 1


@pytest.mark.parametrize(
    ("fee", "expected"), [(100_000, "counter"), (200_000, "escalate"), (280_000, "accept")]
)
def test_a_final_bid_is_escalated_at_once_if_it_is_serious(desk, fee, expected):
    assert desk.propose(build_reel_terms(fee=fee), is_final=True).verdict == expected


def test_late_payment_that_the_brand_insists_on_is_put_to_the_talent_in_days(desk):
    first, second = (desk.propose(build_reel_terms(payment_days=60)) for _ in range(2))

    assert (first.verdict, second.verdict, second.terms.payment_days) == ("counter", "escalate", 60)
    assert "Payment takes 60 days; your limit is 30." in second.reason


@pytest.mark.parametrize("payment_days", [None, 60])
def test_a_price_question_reveals_no_payment_limit(payment_days):
    question = build_reel_terms(fee=None, payment_days=payment_days)

    first, second = (
        DeskDriver(build_mandate(max_payment_days=days)).propose(question) for days in (14, 45)
    )

    assert first == second
    assert first.listed.payment_days == payment_days


def test_a_budget_above_list_gets_the_list_price_and_a_larger_package():
    story_rate = {"format": "instagram_story", "ask": 60_000, "floor": 40_000}
    desk = DeskDriver(build_mandate(rates=[REEL_RATE, story_rate]))
    deliverables = [{"format": "reel", "quantity": 3}, {"format": "instagram_story", "quantity": 9}]
    question = build_reel_terms(fee=None, deliverables=deliverables, paid_usage_days=120)

    verdict = desk.propose(question, budget=4_000_000)

    assert (verdict.listed.fee, verdict.bundle.fee) == (2_760_000, 4_000_000)
    assert all(amount in verdict.reason for amount in ("$27,600", "$40,000"))
    assert desk.propose(verdict.bundle).verdict == "accept"


def test_a_clause_is_escalated_only_once_the_price_is_agreed(desk):
    terms = build_reel_terms(fee=100_000, paid_usage_days=90, other_clauses=["Tag our account"])

    counter = desk.propose(terms)
    final_bid = desk.propose(terms.with_changes(fee=300_000), is_final=True)
    agreed = desk.propose(counter.terms)

    assert (counter.verdict, counter.terms.fee) == ("counter", 490_000)
    assert "subject to a personal answer on your clauses" in counter.message
    assert final_bid.reason.startswith("$3,000 is below your floor of $3,500")
    assert (agreed.verdict, "Tag our account" in agreed.reason) == ("escalate", True)


def test_a_deal_mandate_prices_rights_and_clauses_that_the_account_does_not(desk):
    terms = build_reel_terms(perpetual_use=True, other_clauses=["Morals clause"])
    deal_mandate = DealMandate(terms=terms, ask=1_600_000, floor=1_450_000)
    desk.instructions = desk.instructions.with_deal_mandate(deal_mandate)

    low, high = (desk.propose(terms.with_changes(fee=fee)) for fee in (1_400_000, 1_500_000))

    assert (low.verdict, low.terms.fee, high.verdict) == ("counter", 1_600_000, "accept")
    assert desk.propose(terms.with_changes(fee=1_600_000, category="casino")).verdict == "decline"


def test_changing_the_package_and_back_does_not_evade_a_deal_mandates_floor(desk):
    deal_mandate = DealMandate(terms=build_reel_terms(2), ask=700_000, floor=650_000)
    desk.instructions = desk.instructions.with_deal_mandate(deal_mandate).with_package(
        build_reel_terms()
    )

    verdicts = [desk.propose(build_reel_terms(quantity)).verdict for quantity in (1, 2)]

    assert verdicts == ["accept", "escalate"]


@pytest.mark.parametrize("changes", [{}, {"fee": None}, {"category": "casino"}, {"due_on": None}])
def test_a_paused_desk_quotes_nothing_and_escalates_everything(desk, changes):
    verdict = desk.propose(build_reel_terms(**changes), is_paused=True)

    assert (verdict.verdict, verdict.list_quotes()) == ("escalate", [])
    assert ("banned gambling" in verdict.reason) == ("category" in changes)


@pytest.mark.parametrize(
    ("bids", "expected"),
    [
        ((2000, 2200, 2300, 2400), [2750, 2600, 2450, "accept"]),
        ((2600,), ["accept"]),
        ((2000, 2000), [2750, "escalate"]),
    ],
)
def test_the_documented_examples(desk, bids, expected):
    verdicts = desk.submit_bids(*(100 * dollars for dollars in bids))

    assert [
        verdict.terms.fee // 100 if verdict.verdict == "counter" else verdict.verdict
        for verdict in verdicts
    ] == expected
