"""Formats a simulation's result as text or JSON."""

import textwrap
from collections.abc import Sequence
from typing import Any

from zagent.domain.core.money import format_money
from zagent.domain.mandates import pricing
from zagent.domain.rooms.rooms import Message
from zagent.domain.terms.terms import summarize_terms
from zagent.replay import report
from zagent.replay.result import ReplayResult
from zagent.replay.simulation.negotiation import Outcome, SimulationRun
from zagent.replay.simulation.session import calculate_total_cost

_HEADLINES: dict[Outcome, str] = {
    "offer": "Your agent agreed terms. The offer would wait for both approvals.",
    "escalated": "Your agent would ask you to decide.",
    "declined": "Your agent declined.",
    "no_deal": "No deal: the brand left with nothing agreed.",
    "failed": "The rehearsal could not be finished.",
}


def serialize_transcript(messages: Sequence[Message]) -> list[dict[str, str]]:
    sorted_messages = sorted(
        messages, key=lambda message: (message.created_at, message.side == "host")
    )
    return [
        {"pane": message.side, "author": message.author, "text": message.text}
        for message in sorted_messages
    ]


def format_cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"


def _price_final_terms(simulation_run: SimulationRun) -> pricing.Price | None:
    return pricing.calculate_price(
        simulation_run.talent.mandate,
        simulation_run.last_terms or simulation_run.brand.opening_terms,
    )


def _describe_outcome_reason(simulation_run: SimulationRun) -> str | None:
    if simulation_run.outcome == "escalated":
        return next(
            decision.text for decision in simulation_run.snapshot.decisions if decision.terms
        )
    if simulation_run.outcome in ("declined", "no_deal") and simulation_run.snapshot.rounds:
        verdict = simulation_run.snapshot.rounds[-1].verdict
        return verdict.reason or f"The desk last said: {verdict.message}"
    return None


def serialize_simulation(simulation_run: SimulationRun) -> dict[str, Any]:
    valuation = _price_final_terms(simulation_run)
    terms = simulation_run.last_terms
    runs = [*simulation_run.snapshot.runs, *simulation_run.brand_runs]
    return {
        "ok": not simulation_run.failures,
        "outcome": simulation_run.outcome,
        "reason": _describe_outcome_reason(simulation_run),
        "terms": terms and terms.to_json(),
        "ask": valuation and valuation.ask,
        "floor": valuation and valuation.floor,
        "brand": {
            "played_by": simulation_run.controller,
            "opening": simulation_run.brand.opening_terms.to_json(),
            "budget": simulation_run.brand.budget,
        },
        "model": simulation_run.agent_model,
        "turns": simulation_run.turn_count,
        "form_fallbacks": simulation_run.form_fallback_count,
        "runs": len(runs),
        "cost_usd": calculate_total_cost(runs),
        "failures": simulation_run.failures,
        "transcript": serialize_transcript(simulation_run.snapshot.messages),
    }


def _build_summary_rows(simulation_run: SimulationRun) -> list[tuple[str, str]]:
    brand, terms, rows = simulation_run.brand, simulation_run.last_terms, list[tuple[str, str]]()
    if reason := _describe_outcome_reason(simulation_run):
        rows += [("why", reason)]
    if terms and simulation_run.outcome != "escalated":
        rows += [
            ("offer" if simulation_run.outcome == "offer" else "last bid", summarize_terms(terms))
        ]
    if valuation := _price_final_terms(simulation_run):
        ask, floor = (
            format_money(amount, simulation_run.talent.mandate.currency)
            for amount in (valuation.ask, valuation.floor)
        )
        rows += [("yours", f"ask {ask} and floor {floor}, for those terms")]
    opening_bid, budget = (
        format_money(amount, brand.opening_terms.currency)
        for amount in (brand.opening_terms.fee or 0, brand.budget)
    )
    controller_label = "a model" if simulation_run.controller == "model" else "rules"
    rows += [
        ("brand", f"played by {controller_label}, from {opening_bid} with a budget of {budget}")
    ]
    if simulation_run.agent_model:
        runs = [*simulation_run.snapshot.runs, *simulation_run.brand_runs]
        usage_text = f"{len(runs)} calls, cost {format_cost(calculate_total_cost(runs))}"
        rows += [("model", f"{simulation_run.agent_model}, {usage_text}")]
    else:
        rows += [("model", "none is set, so the brand used the proposal form")]
    if simulation_run.form_fallback_count:
        fallback_text = f"{simulation_run.form_fallback_count} of {simulation_run.turn_count} turns"
        rows += [
            (
                "warning",
                f"chat got no quote or offer in {fallback_text}, so the brand used the form",
            )
        ]
    return rows + [("FAILED", failure) for failure in simulation_run.failures]


def format_simulation_report(simulation_run: SimulationRun, width: int) -> str:
    transcript_text = report.format_transcript(
        ReplayResult("", "", messages=simulation_run.snapshot.messages), width
    )
    rows = (
        textwrap.fill(
            "".join(filter(str.isprintable, text)),
            max(width, 40),
            initial_indent=f"{f'{name}:':10}",
            subsequent_indent=" " * 10,
        )
        for name, text in _build_summary_rows(simulation_run)
    )
    return "\n".join([transcript_text, "", _HEADLINES[simulation_run.outcome], *rows])
