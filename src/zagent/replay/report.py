"""Formats a replay result as a summary, a two-pane transcript, JSON or JUnit XML."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any
lazy from xml.etree.ElementTree import Element, SubElement, tostring

from zagent.domain.core.text import format_count
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import summarize_terms
from zagent.replay.result import ReplayResult

_DEFERRED_EFFECT_LABELS = {"dispatch": "message", "decision": "decision", "offer": "offer"}
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def _serialize_offer(offer: Offer) -> dict[str, Any]:
    names = ("id", "room_id", "version", "status", "stage", "approved_by", "is_demo")
    return {
        **{name: getattr(offer, name) for name in names},
        "terms": offer.terms.to_json(),
        "countered_by": offer.countered_by,
        "counter_terms": offer.counter_terms and offer.counter_terms.to_json(),
    }


def serialize_result(result: ReplayResult) -> dict[str, Any]:
    names = ("ok", "scenario", "turns", "runs", "cost_usd", "elapsed_ms", "room", "failures")
    return {
        **{name: getattr(result, name) for name in (*names, "skipped", "warnings", "crashes")},
        "offer": _serialize_offer(result.offer) if result.offer else None,
        "held": sum(result.held.values()),
    }


def serialize_results(results: Sequence[ReplayResult]) -> dict[str, Any]:
    scenarios = [serialize_result(result) for result in results]
    costs = [result.cost_usd for result in results]
    return {
        "ok": all(result.ok for result in results),
        **{
            name: sum(scenario[name] for scenario in scenarios)
            for name in ("turns", "runs", "held")
        },
        "cost_usd": None if None in costs else sum(cost or 0 for cost in costs),
        "elapsed_ms": round(sum(result.elapsed_ms for result in results), 1),
        "room": None,
        "offer": None,
        "failures": [failure for result in results for failure in result.failures],
        "scenarios": scenarios,
    }


def format_headline(result: ReplayResult) -> str:
    cost = result.cost_usd
    cost_text = "cost unknown" if cost is None else f"${cost:.4f} spent" if cost else "$0 spent"
    totals_text = (
        f"{format_count(result.turns, 'turn')}, {format_count(result.runs, 'run')}, {cost_text}"
    )
    return f"Replay {'clean' if result.ok else 'FAILED'}: {totals_text}."


def format_summary(result: ReplayResult, include_guard: bool) -> str:
    rows = [("scenario", result.scenario), ("room", result.room)]
    if offer := result.offer:
        offer_details = f"{offer.status}, version {offer.version}{', Demo' * offer.is_demo}"
        rows += [
            ("offer", f"{offer.id} ({offer_details})"),
            ("terms", summarize_terms(offer.terms)),
        ]
    else:
        rows += [("offer", "withheld from the guest" if "offer" in result.held else "none")]
    if result.held:
        deferred_text = ", ".join(
            format_count(count, _DEFERRED_EFFECT_LABELS[kind])
            for kind, count in result.held.items()
        )
        rows += [("held", f"{deferred_text}, until the guest signs in")]
    if include_guard:
        run_counts = (
            format_count(result.roles.get(role, 0), "run") for role in ("guard", "archivist")
        )
        rows += [("quiet", "Guard: {}. Arvist: {}.".format(*run_counts))]
    if result.crashes:
        rows += [("crashes", f"{result.crashes}, each followed by a restart")]
    rows += [("skipped", message) for message in result.skipped]
    rows += [("warning", message) for message in result.warnings]
    rows += [("FAILED", message) for message in result.failures]
    return "\n".join(
        [*(f"{f'{name}:':10}{text}" for name, text in rows), "", format_headline(result)]
    )


def format_transcript(result: ReplayResult, width: int = 100) -> str:
    """Format both panes chronologically, the visitor's on the left and the host's on the right."""
    column_width = max(width, 40) // 2 - 2
    rows = [f"{'VISITOR':{column_width}} │ HOST", f"{'─' * column_width}─┼─{'─' * column_width}"]
    acting_side_by_time = {
        message.created_at: message.side
        for message in result.messages
        if message.is_from_pane_owner
    }
    sorted_messages = sorted(
        result.messages,
        key=lambda message: (
            message.created_at,
            message.side != acting_side_by_time.get(message.created_at),
            message.side,
        ),
    )
    for message in sorted_messages:
        sender = "brand" if message.side == "visitor" and message.is_from_pane_owner else "talent"
        label = {"person": f"{sender}: ", "agent": "agent: ", "system": "· "}[message.author]
        for paragraph_index, paragraph in enumerate(
            _CONTROL_CHARACTER_PATTERN.sub("", message.text).splitlines()
        ):
            prefix = "  " if paragraph_index else label
            for line in textwrap.wrap(
                paragraph, column_width, initial_indent=prefix, subsequent_indent="  "
            ):
                left, right = (line, "") if message.side == "visitor" else ("", line)
                rows.append(f"{left:{column_width}} │ {right}".rstrip())
    return "\n".join(rows)


def render_junit_xml(results: Sequence[ReplayResult]) -> bytes:
    failure_count = sum(not result.ok for result in results)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="zreplay", tests=str(len(results)), errors="0")
    suite.set("failures", str(failure_count))
    for result in results:
        seconds = f"{result.elapsed_ms / 1000:.3f}"
        case = SubElement(suite, "testcase", classname="zreplay", time=seconds)
        case.set("name", result.scenario)
        if failures := [_CONTROL_CHARACTER_PATTERN.sub("", failure) for failure in result.failures]:
            SubElement(case, "failure", message=failures[0]).text = "\n".join(failures)
            SubElement(case, "system-out").text = format_transcript(result)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document
