"""Print the desk's figures as Markdown tables. Exits 1 if it misses a target."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from time import process_time
from timeit import repeat

from benchmarks.negotiation import rules, trades
from benchmarks.negotiation.brands import MODEL_WRITTEN_BRANDS
from benchmarks.negotiation.brands.blind import BLIND_BRANDS
from benchmarks.negotiation.earnings import (
    DISCOUNT_PERCENTS,
    Comparison,
    compare_sellers,
    format_desk_name,
)
from tests.support.negotiation.sellers import (
    DEFAULT_DISCOUNT_PERCENT,
    ONE_REEL,
    WIDE_DISCOUNT_PERCENT,
    DeskSession,
    build_mandate,
    derive_secret,
)
from tests.support.negotiation.simulation import BrandFactory, generate_cases
from tests.support.negotiation.textbook_brands import TEXTBOOK_BRANDS
from zagent.domain.mandates.pricing import calculate_list_price

# The desk's constants were chosen on seed 1.
HELD_OUT_SEED = 20270108


@dataclass(frozen=True)
class Target:
    discount_percent: float
    min_surplus_ratio: float
    min_close_rate: float
    max_escalation_rate: float = 1


TEXTBOOK_TARGETS = (
    Target(DEFAULT_DISCOUNT_PERCENT, 1.0, min_close_rate=0.7, max_escalation_rate=0.35),
    Target(WIDE_DISCOUNT_PERCENT, 1.1, min_close_rate=0.8),
)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def print_comparison(title: str, comparison: Comparison) -> None:
    def format_row(name: str) -> list[str]:
        score = comparison.score_seller(name)
        ratio, standard_error = comparison.calculate_surplus_ratio(name)
        return [
            name,
            f"{score.surplus:.3f}",
            f"{ratio:.3f} ± {standard_error:.3f}",
            f"{score.close_rate:.1%}",
            f"{score.escalation_rate:.1%}",
        ]

    header = ["Seller", "Surplus", "Against the best baseline", "Closed", "Escalated"]
    print_table(title, header, map(format_row, comparison.outcomes))


def benchmark_earnings(
    title: str, seed: int, case_count: int, brands: Mapping[str, BrandFactory]
) -> Comparison:
    """Print both measurements, and return the comparison under the protocol."""
    comparison, idle_bid_comparison = compare_sellers(seed, case_count, brands)
    print_comparison(f"{title}, {case_count:,} negotiations", comparison)
    print_comparison(
        f"{title}, second measurement: every seller's idle bid goes to the talent",
        idle_bid_comparison,
    )
    names = [*map(format_desk_name, DISCOUNT_PERCENTS), comparison.find_best_baseline()]

    def format_row(kind: str) -> list[str]:
        scores = (comparison.score_seller(name, kind) for name in names)
        return [kind, *(f"{score.surplus:.2f}, {score.close_rate:.0%}" for score in scores)]

    print_table(f"{title}, by kind", ["Surplus, closed", *names], map(format_row, brands))
    return comparison


def iter_missed_targets(comparison: Comparison) -> Iterator[str]:
    for target in TEXTBOOK_TARGETS:
        name = format_desk_name(target.discount_percent)
        score = comparison.score_seller(name)
        ratio, _ = comparison.calculate_surplus_ratio(name)
        if ratio < target.min_surplus_ratio:
            yield f"{name}: surplus ratio {ratio:.3f} is below {target.min_surplus_ratio}"
        if score.close_rate < target.min_close_rate:
            yield f"{name}: close rate {score.close_rate:.1%} is below {target.min_close_rate:.0%}"
        if score.escalation_rate > target.max_escalation_rate:
            yield (
                f"{name}: escalation rate {score.escalation_rate:.1%} "
                f"is above {target.max_escalation_rate:.0%}"
            )


def benchmark_negmas(seed: int, cases_per_kind: int) -> None:
    if find_spec("negmas") is None:
        print("NegMAS brands skipped: run `make bench-tools`\n")
        return
    from benchmarks.negotiation.brands import negmas

    for title, kinds in (
        ("NegMAS, with a deadline", negmas.TIME_DEPENDENT_NEGOTIATORS),
        ("NegMAS, without a deadline", negmas.TIME_INDEPENDENT_NEGOTIATORS),
    ):
        brands = dict.fromkeys(kinds, negmas.NegmasBrand)
        benchmark_earnings(title, seed, cases_per_kind * len(kinds), brands)


def benchmark_rules(seed: int, pair_count: int) -> None:
    cases = generate_cases(seed, pair_count, ["rules"])
    probed_cases = cases[: pair_count // 5]

    def measure_rules(percent: float) -> dict[str, str]:
        cells = {}
        for label, repeat_probability in (("rising bids", 0), ("a quarter of bids repeated", 0.25)):
            counts = rules.count_quote_inversions(cases, percent, repeat_probability)
            cells[f"Lower bidder has the lower counter, {label}"] = str(counts[0])
            cells[f"Lower bidder has the lower counter or standing quote, {label}"] = str(counts[1])
        fees = {case: rules.find_lowest_accepted_fee(case, percent) for case in probed_cases}
        cells[f"Lowest unattended price in {len(fees)} mandates"] = (
            f"{min(fee / case.ask for case, fee in fees.items()):.1%} of list, "
            f"{min(fee / case.floor for case, fee in fees.items()):.1%} of the floor"
        )
        for label, pairs, is_probing in (
            ("random bids", cases, False),
            (f"probing bids, {len(probed_cases)} pairs", probed_cases, True),
        ):
            count, floor_ratio = rules.count_floor_dependent_pairs(pairs, percent, is_probing)
            suffix = f" (higher floor at least {floor_ratio:.1%} of the ask)" if count else ""
            cells[f"An answer depends on the floor, {label}"] = f"{count}{suffix}"
        return cells

    columns = list(map(measure_rules, DISCOUNT_PERCENTS))
    print_table(
        f"Rules, {pair_count:,} pairs",
        ["Measurement", *map(format_desk_name, DISCOUNT_PERCENTS)],
        ([label, *(column[label] for column in columns)] for label in columns[0]),
    )


def benchmark_term_trades(seed: int, case_count: int) -> None:
    def format_row(name: str, preferences: trades.BrandPreferences) -> list[str]:
        results = (
            trades.measure_trades(seed, case_count, preferences, allow_trades)
            for allow_trades in (False, True)
        )
        return [name, *(f"{old:.1%} → {new:.1%}" for old, new in zip(*results, strict=True))]

    print_table(
        f"Price alone → with term trades, {case_count:,} negotiations each",
        ["Brand", "Closed", "Fee above the floor"],
        (format_row(*profile) for profile in trades.PREFERENCE_PROFILES.items()),
    )


def benchmark_verdict_time() -> None:
    """Time a counter with a smaller package, which is the most expensive verdict to compute."""
    (case,) = generate_cases(0, 1, ["timed"])
    session = DeskSession(build_mandate(case, **trades.MANDATE_RULES), derive_secret(case))
    terms = ONE_REEL.with_changes(paid_usage_days=180)
    list_price = calculate_list_price(session.mandate, terms)
    # The bids rise, because a repeated bid would be escalated.
    for index in range(60):
        session.propose(terms, fee=int(list_price * (0.3 + 0.006 * index)))
    evaluate_bid = partial(session.evaluate, terms.with_changes(fee=int(list_price * 0.7)))
    assert evaluate_bid().smaller, "the timed verdict must include a smaller package"
    seconds = min(repeat(evaluate_bid, timer=process_time, number=40, repeat=5)) / 40
    print(f"One verdict after 60 earlier rounds: {seconds * 1000:.1f} ms of CPU\n")


def main() -> int:
    parts = ["textbook", "model-written", "blind", "negmas", "rules", "trades", "timing"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=HELD_OUT_SEED)
    parser.add_argument("--talks", type=int, default=5000, help="scales every sample size")
    options = parser.parse_args()
    selected_parts = [options.only] if options.only else parts
    seed, case_count, missed_targets = options.seed, options.talks, []
    if "textbook" in selected_parts:
        comparison = benchmark_earnings("Textbook brands", seed, case_count, TEXTBOOK_BRANDS)
        missed_targets = list(iter_missed_targets(comparison))
    if "model-written" in selected_parts:
        benchmark_earnings("Model-written brands", seed, case_count * 2 // 5, MODEL_WRITTEN_BRANDS)
    if "blind" in selected_parts:
        benchmark_earnings("Blind brands", seed, case_count * 2 // 5, BLIND_BRANDS)
    if "negmas" in selected_parts:
        benchmark_negmas(seed, max(1, case_count // 125))
    if "rules" in selected_parts:
        benchmark_rules(seed, case_count // 5)
    if "trades" in selected_parts:
        benchmark_term_trades(seed, case_count // 10)
    if "timing" in selected_parts:
        benchmark_verdict_time()
    for missed_target in missed_targets:
        print(f"Missed target on the textbook brands: {missed_target}.")
    return 1 if missed_targets else 0


if __name__ == "__main__":
    sys.exit(main())
