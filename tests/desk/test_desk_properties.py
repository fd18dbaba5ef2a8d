from datetime import timedelta

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support.desk import REEL_RATE, TODAY, DeskDriver, build_mandate, build_reel_terms
from zagent.domain.conversations.views import redact_verdict
from zagent.domain.core.money import format_money
from zagent.domain.desk.reserve_price import calculate_unit_reserve_price
from zagent.domain.mandates.breaches import list_breaches
from zagent.domain.mandates.instructions import DealMandate
from zagent.domain.mandates.mandate import Rate
from zagent.domain.mandates.payment_terms import enforce_payment_limits, fill_standard_terms
from zagent.domain.mandates.pricing import calculate_price
from zagent.domain.terms.terms import Terms

FORMATS = ("instagram_reel", "tiktok_video", "appearance")
SCHEDULES = [
    [{"amount": deposit, "trigger": "booking"}, {"amount": 10 - deposit, **balance}]
    for deposit, balance in (
        (5, {"trigger": "delivery"}),
        (1, {"trigger": "delivery", "due_days": 60}),
        (4, {"trigger": "date", "date": "2028-06-01"}),
    )
]


@st.composite
def mandates(draw):
    asks = {name: draw(st.integers(1, 10**6)) for name in FORMATS}
    percent = st.integers(0, 600).map(lambda tenths: tenths / 10)
    return build_mandate(
        rates=[{"format": f, "ask": a, "floor": draw(st.integers(0, a))} for f, a in asks.items()],
        paid_usage_percent_per_30_days=draw(percent),
        exclusivity_percent_per_30_days=draw(percent),
        bundle_discounts=[{"min_quantity": draw(st.integers(2, 6)), "percent": draw(percent)}],
        max_discount_percent=draw(st.sampled_from([0, 7.5, 15, 45])),
        ask_me_above=draw(st.sampled_from([None, None, 10**7])),
        deposit_percent=draw(st.sampled_from([None, None, 33.3, 100])),
        tax_percent=draw(st.sampled_from([None, 20])),
        cancellation_fee_percent=draw(st.sampled_from([None, 25])),
        requires_ad_disclosure=draw(st.booleans()),
    )


packages = st.builds(
    lambda counts, **rest: build_reel_terms(
        deliverables=[{"format": name, "quantity": n} for name, n in counts.items()],
        starts_on="2027-03-01",
        location="Leeds",
        fee=10,
        **rest,
    ),
    st.dictionaries(
        st.sampled_from(FORMATS), st.sampled_from([1, 2, 3, 5, 10_000]), min_size=1, max_size=3
    ),
    hours=st.integers(1, 6),
    paid_usage_days=st.sampled_from([0, 1, 45, 180, 3650]),
    exclusivity_days=st.sampled_from([0, 30, 61]),
    payment_days=st.sampled_from([None, 0, 30, 60]),
    payment_schedule=st.sampled_from([None, None, [], *SCHEDULES]),
    retainer=st.sampled_from([None, None, {"months": 3}]),
    sales_commission_percent=st.sampled_from([None, 10]),
)
# Each step is (package index, bid change as a fraction of the ask, starts a new message).
steps = st.lists(
    st.tuples(st.integers(0, 1), st.floats(-0.03, 0.09), st.booleans()), min_size=6, max_size=16
)
negotiations = st.tuples(mandates(), st.tuples(packages, packages), st.floats(0.3, 0.8), steps)
bid_lists = st.lists(
    st.integers(500, 2_900).map(lambda dollars: dollars * 100), min_size=3, max_size=10
)


def simulate_negotiation(negotiation, secret=b"secret"):
    """Yield the desk and its verdict after each proposal."""
    rules, package_terms, bid_fraction, moves = negotiation
    desk, message_number = DeskDriver(rules, secret=secret), 0
    for package_index, change, is_new in moves:
        bid_fraction, message_number = max(0, bid_fraction + change), message_number + is_new
        fee = min(
            10**13, int(calculate_price(rules, package_terms[package_index]).ask * bid_fraction)
        )
        yield (
            desk,
            desk.propose(package_terms[package_index].with_changes(fee=fee), f"m{message_number}"),
        )


def strip_alternatives(desk_round):
    """Return `desk_round` without its smaller-package and bundle offers."""
    verdict = desk_round.verdict.model_copy(update={"smaller": None, "bundle": None})
    return desk_round.model_copy(update={"verdict": verdict})


def list_offered_terms(verdict):
    return [verdict.terms] if verdict.verdict == "accept" else verdict.list_quotes()


@given(negotiations)
def test_nothing_offered_or_accepted_is_under_the_floor_or_outside_the_mandate(negotiation):
    for desk, verdict in simulate_negotiation(negotiation):
        for terms in list_offered_terms(verdict):
            assert terms.fee >= calculate_price(desk.mandate, terms).floor
            assert list_breaches(desk.mandate, terms, desk.brand, TODAY) == []
            assert Terms(**terms.to_json()) == terms


@given(negotiations)
def test_billing_details_change_no_verdict_or_fee(negotiation):
    rules, package_terms, *rest = negotiation
    billed_packages = [
        terms.with_changes(billing_name="Pan", po_number="1") for terms in package_terms
    ]

    outcomes, billed_outcomes = (
        [
            (verdict.verdict, verdict.message)
            for _, verdict in simulate_negotiation((rules, variant, *rest))
        ]
        for variant in (package_terms, billed_packages)
    )

    assert outcomes == billed_outcomes


@given(negotiations)
def test_the_desk_accepts_all_terms_that_it_offered(negotiation):
    history = list(simulate_negotiation(negotiation))
    desk = history[0][0]

    for terms in [terms for _, verdict in history for terms in list_offered_terms(verdict)]:
        assert desk.propose(terms).verdict == "accept"


@given(negotiations)
def test_a_smaller_package_fits_the_brands_number(negotiation):
    for desk, verdict in simulate_negotiation(negotiation):
        if verdict.smaller:
            assert verdict.smaller.fee <= desk.rounds[-1].proposal.fee


@given(negotiations, st.binary(max_size=8))
def test_two_floors_with_the_same_stop_give_identical_verdicts(negotiation, secret):
    def find_equivalent_rate(rate):
        """Return a rate with a lower floor and the same stop, or `rate` if there is none."""
        stop = calculate_unit_reserve_price(secret, rate)
        floors = range(max(0, rate.floor - 200), rate.floor)
        candidates = (rate.model_copy(update={"floor": floor}) for floor in floors)
        return next(
            (
                candidate
                for candidate in candidates
                if calculate_unit_reserve_price(secret, candidate) == stop
            ),
            rate,
        )

    rules, *rest = negotiation
    equivalent_rules = rules.model_copy(
        update={"rates": tuple(map(find_equivalent_rate, rules.rates))}
    )
    assume(equivalent_rules != rules)

    verdicts, equivalent_verdicts = (
        [redact_verdict(verdict) for _, verdict in simulate_negotiation((variant, *rest), secret)]
        for variant in (rules, equivalent_rules)
    )

    assert verdicts == equivalent_verdicts


@given(negotiations)
def test_a_smaller_package_or_bundle_is_never_cheaper_than_its_own_quote(negotiation):
    for desk, verdict in simulate_negotiation(negotiation):
        for terms in filter(None, (verdict.smaller, verdict.bundle)):
            direct_desk = DeskDriver(desk.mandate)
            direct_desk.rounds = [*desk.rounds[:-1], strip_alternatives(desk.rounds[-1])]
            quote = direct_desk.propose(
                terms.with_changes(fee=0, sales_commission_percent=0), desk.rounds[-1].key
            )
            assert quote.verdict == "counter"
            assert quote.terms.fee <= terms.fee


@given(st.binary(max_size=8), st.integers(1, 200_000))
def test_the_stop_is_above_the_floor_and_does_not_move_with_the_ask(secret, floor):
    stops = {
        calculate_unit_reserve_price(secret, Rate(format="reel", ask=a, floor=floor))
        for a in (280_000, 10**7)
    }

    assert len(stops) == 1
    assert floor < stops.pop() <= floor * 1.1 + 1


def test_the_margin_differs_by_talent_and_not_by_room():
    mandate = build_mandate(rates=[REEL_RATE | {"floor": 240_000}])

    def get_lowest_quote(brand, secret):
        desk = DeskDriver(mandate, brand=brand, secret=secret)
        return desk.submit_bids(160_000, 170_000, 180_000, 190_000)[-1].terms.fee

    assert len({get_lowest_quote(f"Guest {number}", b"one") for number in range(5)}) == 1
    assert len({get_lowest_quote("Guest", bytes([number])) for number in range(10)}) > 2


@settings(max_examples=300)
@given(
    mandates(),
    packages,
    st.lists(
        st.tuples(st.floats(0.3, 1.05), st.floats(0, 0.3), st.sampled_from([0, 0, 1, 10, 15])),
        min_size=2,
        max_size=9,
    ),
)
def test_a_lower_bid_never_earns_a_lower_quote(mandate, package, moves):
    low_desk, high_desk = DeskDriver(mandate), DeskDriver(mandate)
    package, list_price = (
        package.with_changes(payment_days=30, starts_on="2027-09-01", due_on="2027-09-30"),
        calculate_price(mandate, package).ask,
    )
    assume(list_price < 10**12)
    # A counter on payment terms alone repeats the brand's own fee, which is not a quote.
    package = enforce_payment_limits(mandate, package, None)

    for low_ratio, gap_ratio, elapsed_days in moves:
        low_desk.today = high_desk.today = low_desk.today + timedelta(days=elapsed_days)
        low = low_desk.propose(package.with_changes(fee=int(list_price * low_ratio)))
        high = high_desk.propose(
            package.with_changes(fee=int(list_price * (low_ratio + gap_ratio)))
        )
        if low.verdict == "accept" and high.terms.fee <= (mandate.ask_me_above or 10**13):
            assert high.verdict == "accept"
        if low.verdict == high.verdict == "counter":
            assert high.terms.fee <= low.terms.fee


@given(negotiations)
def test_the_desk_never_exceeds_the_discount_limit(negotiation):
    for desk, verdict in simulate_negotiation(negotiation):
        for terms in list_offered_terms(verdict):
            list_price = calculate_price(desk.mandate, terms).ask
            assert 100 * terms.fee >= list_price * (100 - desk.mandate.max_discount_percent)


@given(st.integers(0, 220_000), st.integers(0, 220_000), bid_lists, st.binary(max_size=8))
def test_no_answer_depends_on_a_floor_well_under_the_discount_limit(
    first_floor, second_floor, bids, secret
):
    first_verdicts, second_verdicts = (
        DeskDriver(build_mandate(rates=[REEL_RATE | {"floor": floor}]), secret=secret).submit_bids(
            *bids
        )
        for floor in (first_floor, second_floor)
    )

    assert list(map(redact_verdict, first_verdicts)) == list(map(redact_verdict, second_verdicts))


@given(bid_lists, st.integers(154_000, 280_000), st.booleans())
def test_a_serious_bid_that_is_repeated_or_final_is_accepted_or_escalated(
    earlier_bids, fee, is_final
):
    desk = DeskDriver(build_mandate())
    desk.submit_bids(*earlier_bids, *([] if is_final else [fee]))

    verdict = desk.propose(build_reel_terms(fee=fee), is_final=is_final)

    assert verdict.verdict in ("accept", "escalate")


@given(
    bid_lists,
    st.integers(100_000, 400_000),
    st.sampled_from(["counter", "decline"]),
    st.integers(1, 3),
    bid_lists,
)
def test_nothing_lower_is_offered_or_accepted_after_the_talent_counters_or_declines(
    earlier_bids, fee, answer, quantity, later_bids
):
    desk, terms = DeskDriver(build_mandate()), build_reel_terms(fee=fee, payment_days=30)
    desk.submit_bids(*earlier_bids)
    is_counter = answer == "counter"
    desk.instructions = (
        desk.instructions.with_counter(terms, ())
        if is_counter
        else desk.instructions.with_decline(terms)
    )

    for bid in (None, *later_bids, fee):
        verdict = desk.propose(build_reel_terms(quantity, fee=bid and bid * quantity))
        for offered_terms in list_offered_terms(verdict):
            assert offered_terms.fee >= fee * offered_terms.deliverables[0].quantity
            assert is_counter or offered_terms != terms


@given(st.integers(100_000, 290_000), st.integers(100_000, 290_000), bid_lists)
def test_a_deal_mandate_accepts_from_its_floor_and_quotes_only_its_ask(first_fee, second_fee, bids):
    desk, (floor, ask) = DeskDriver(build_mandate()), sorted((first_fee, second_fee))
    deal_mandate = DealMandate(terms=build_reel_terms(), ask=ask, floor=floor)
    desk.instructions = desk.instructions.with_deal_mandate(deal_mandate)

    for bid, verdict in zip(bids, desk.submit_bids(*bids), strict=True):
        assert (verdict.verdict == "accept") == (bid >= floor)
        assert {quote.fee for quote in verdict.list_quotes()} <= {ask}


@given(mandates(), packages, st.integers(0, 120), st.floats(0, 5))
def test_a_price_question_gets_the_list_price_and_no_limit(
    mandate, package, max_days, budget_ratio
):
    question, list_price = (
        package.with_changes(
            fee=None, payment_days=None, payment_schedule=None, sales_commission_percent=None
        ),
        calculate_price(mandate, package).ask,
    )
    budget = min(10**13, int(list_price * budget_ratio))
    mandate = mandate.model_copy(update={"ask_me_above": None})
    other_mandate = mandate.model_copy(
        update={"max_payment_days": max_days, "max_discount_percent": 1}
    )
    assume(list_price <= 10**13)

    verdict = DeskDriver(mandate).propose(question, budget=budget)

    assert verdict == DeskDriver(other_mandate).propose(question, budget=budget)
    assert verdict.listed == fill_standard_terms(mandate, question).with_fee(list_price)
    assert verdict.bundle is None or verdict.bundle.fee <= budget


@given(negotiations)
def test_each_quote_has_a_one_sentence_reason_that_states_it(negotiation):
    for _, verdict in simulate_negotiation(negotiation):
        if verdict.verdict == "counter":
            assert verdict.reason.startswith(
                f"Your agent quoted {format_money(verdict.terms.fee, 'USD')} "
            )
            assert " because " in verdict.reason
            assert ". " not in verdict.reason
