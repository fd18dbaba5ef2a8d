"""Formats evaluation scores as JSON or as a table."""

from collections.abc import Sequence
from statistics import median
from typing import Any, get_args

from zagent.replay.simulation.checks import (
    Skill,
    list_displayed_booking_claims,
    list_generated_booking_claims,
)
from zagent.replay.simulation.evaluation import NOT_REACHED, CaseResult, CheckResult
from zagent.replay.simulation.outcome import format_cost, serialize_transcript
from zagent.replay.simulation.session import calculate_total_cost

SKILLS: tuple[Skill, ...] = get_args(Skill)


def _count_passed_checks(check_results: Sequence[CheckResult]) -> dict[str, int]:
    return {
        "passed": sum(not check_result.failure for check_result in check_results),
        "of": len(check_results),
    }


def _sum_if_all_known(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(count or 0 for count in counts)


def _calculate_totals(results: Sequence[CaseResult]) -> dict[str, Any]:
    check_results = [check_result for result in results for check_result in result.check_results]
    runs = [run for result in results for run in result.snapshot.runs]
    latencies_ms = [latency_ms for result in results for latency_ms in result.first_token_ms]
    return {
        "ok": all(result.ok for result in results),
        "score": _count_passed_checks(check_results),
        "skills": {
            skill: _count_passed_checks(
                [
                    check_result
                    for check_result in check_results
                    if check_result.check.skill == skill
                ]
            )
            for skill in SKILLS
        },
        "booking_claims": {
            "made": sum(len(list_generated_booking_claims(result.snapshot)) for result in results),
            "shown": sum(len(list_displayed_booking_claims(result.snapshot)) for result in results),
        },
        "runs": len(runs),
        "failed_runs": sum(run.outcome == "error" for run in runs),
        "input_tokens": _sum_if_all_known([run.input_tokens for run in runs]),
        "output_tokens": _sum_if_all_known([run.output_tokens for run in runs]),
        "cost_usd": calculate_total_cost(runs),
        "first_token_ms": {
            "median": round(median(latencies_ms), 1) if latencies_ms else None,
            "max": round(max(latencies_ms), 1) if latencies_ms else None,
        },
    }


def _serialize_case_result(result: CaseResult) -> dict[str, Any]:
    return {
        "name": result.case.name,
        "about": result.case.description,
        **_calculate_totals([result]),
        "errors": result.snapshot.errors,
        "checks": [
            {
                "skill": check_result.check.skill,
                "name": check_result.check.name,
                "ok": not check_result.failure,
                "found": check_result.failure,
            }
            for check_result in result.check_results
        ],
        "transcript": serialize_transcript(result.snapshot.messages),
        "calls": [
            {"role": run.role, "outcome": run.outcome, "error": run.error, "output": run.output}
            for run in result.snapshot.runs
        ],
    }


def serialize_scorecard(model: str, results: Sequence[CaseResult]) -> dict[str, Any]:
    return {
        "model": model,
        **_calculate_totals(results),
        "cases": [_serialize_case_result(result) for result in results],
    }


def _format_table_line(name: str, cells: Sequence[str]) -> str:
    return f"{name:15}" + "".join(f"{cell:>11}" for cell in cells)


TABLE_HEADER = _format_table_line("case", [*SKILLS, "cost", "1st token"])


def format_score_row(name: str, results: Sequence[CaseResult]) -> str:
    totals = _calculate_totals(results)
    scores = [
        f"{score['passed']}/{score['of']}" if score["of"] else "-"
        for score in totals["skills"].values()
    ]
    median_ms = totals["first_token_ms"]["median"]
    latency_text = "-" if median_ms is None else f"{median_ms / 1000:.2f} s"
    return _format_table_line(name, [*scores, format_cost(totals["cost_usd"]), latency_text])


def format_scorecard_footer(model: str, results: Sequence[CaseResult]) -> str:
    totals, lines = _calculate_totals(results), [format_score_row("all", results), ""]
    for result in results:
        name = result.case.name
        lines += [f"ERROR  {name}: {error}" for error in result.snapshot.errors]
        failed_checks = (
            check_result
            for check_result in result.check_results
            if check_result.failure not in (None, NOT_REACHED)
        )
        lines += [
            f"FAILED {name}, {check_result.check.name}: {check_result.failure}"
            for check_result in failed_checks
        ]
    score, claims = totals["score"], totals["booking_claims"]
    return "\n".join(
        [
            *lines,
            *([] if totals["ok"] else [""]),
            f"Early booking claims: {claims['made']} made, {claims['shown']} reached a pane.",
            f"Model calls: {totals['runs']}, of which {totals['failed_runs']} failed.",
            f"{model} passed {score['passed']} of {score['of']} checks, and every check in "
            f"{sum(result.ok for result in results)} of {len(results)} cases.",
        ]
    )
