"""Measures the desk's rules: monotone quotes, the discount limit and the secrecy of the floor."""

import random
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from benchmarks.negotiation.trades import MANDATE_RULES, generate_requested_terms
from tests.support.negotiation.sellers import ONE_REEL, DeskSession, build_mandate, derive_secret
from tests.support.negotiation.simulation import FLOOR_RATIO_RANGE, NegotiationCase
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.mandates.pricing import calculate_list_price
from zagent.domain.terms.terms import Terms

# Each bid is serious and counts as a raise. Ten of them reach a discount limit of 45%.
PROBE_BID_RATIOS = tuple(0.551 + 0.006 * index for index in range(10))


def _create_session(case: NegotiationCase, discount_percent: float) -> DeskSession:
    mandate = build_mandate(case, max_discount_percent=discount_percent, **MANDATE_RULES)
    return DeskSession(mandate, derive_secret(case))


def _generate_bid_ratios(rng: random.Random, count: int, repeat_probability: float) -> list[float]:
    """Return `count` bids that open at 35% to 80% of list, then repeat or rise by 1% to 8%."""
    raises = [
        0 if rng.random() < repeat_probability else rng.uniform(0.01, 0.08)
        for _ in range(count - 1)
    ]
    return list(accumulate(raises, initial=rng.uniform(0.35, 0.8)))


def _iter_verdicts(
    session: DeskSession, terms: Terms, bid_ratios: Sequence[float]
) -> Iterator[Verdict]:
    """Yield the verdict on each bid, up to and including the first acceptance."""
    list_price = calculate_list_price(session.mandate, terms)
    for ratio in bid_ratios:
        verdict = session.propose(terms, fee=int(list_price * ratio))
        yield verdict
        if verdict.verdict == "accept":
            return


def count_quote_inversions(
    cases: Sequence[NegotiationCase], discount_percent: float, repeat_probability: float
) -> tuple[int, int]:
    """Return the number of pairs in which the lower bidder has the lower quote in some round.

    The first count compares counters. The second also compares the standing quote that comes with
    an escalation.
    """
    counter_count = any_quote_count = 0
    for case in cases:
        rng = random.Random(case.seed)
        bids = [_generate_bid_ratios(rng, case.max_bids, repeat_probability) for _ in range(2)]
        low_verdicts, high_verdicts = (
            _iter_verdicts(
                _create_session(case, discount_percent),
                ONE_REEL,
                list(map(select, *bids, strict=True)),
            )
            for select in (min, max)
        )
        inversions = [
            low.verdict == high.verdict == "counter"
            for low, high in zip(low_verdicts, high_verdicts, strict=False)
            if (low_quotes := low.list_quotes())
            and (high_quotes := high.list_quotes())
            and low_quotes[0].fee < high_quotes[0].fee
        ]
        counter_count += any(inversions)
        any_quote_count += bool(inversions)
    return counter_count, any_quote_count


def find_lowest_accepted_fee(case: NegotiationCase, discount_percent: float) -> int:
    """Return the lowest fee for one Reel that is accepted during or after `PROBE_BID_RATIOS`."""
    session = _create_session(case, discount_percent)
    *_, last_verdict = _iter_verdicts(session, ONE_REEL, PROBE_BID_RATIOS)
    if last_verdict.verdict == "accept":
        session.rounds.pop()

    def is_accepted(fee: int) -> bool:
        return session.evaluate(ONE_REEL.model_copy(update={"fee": fee})).verdict == "accept"

    return bisect_left(range(case.ask), True, lo=1, key=is_accepted)


def count_floor_dependent_pairs(
    cases: Sequence[NegotiationCase], discount_percent: float, is_probing: bool
) -> tuple[int, float | None]:
    """Return how many pairs of mandates that differ only in the floor give different answers.

    Also return the minimum, over those pairs, of the higher floor as a fraction of the ask.
    A probing brand ends by bidding exactly the discount limit.
    """
    floor_ratios = []
    for case in cases:
        rng, terms = random.Random(case.seed), generate_requested_terms(case)
        floors = [int(case.ask * rng.uniform(*FLOOR_RATIO_RANGE)) for _ in range(2)]
        bid_ratios = (
            (*PROBE_BID_RATIOS, 1.0001 - discount_percent / 100)
            if is_probing
            else _generate_bid_ratios(rng, case.max_bids, repeat_probability=0.25)
        )
        sessions = (
            _create_session(replace(case, floor=floor), discount_percent) for floor in floors
        )
        verdicts = (_iter_verdicts(session, terms, bid_ratios) for session in sessions)
        if any(
            first.model_copy(update={"reason": second.reason}) != second
            for first, second in zip(*verdicts, strict=False)
        ):
            floor_ratios.append(max(floors) / case.ask)
    return len(floor_ratios), min(floor_ratios, default=None)
