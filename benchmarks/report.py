"""Formats measurements and their targets as a Markdown table."""

from dataclasses import dataclass, replace


@dataclass
class Measurement:
    label: str
    value: str
    peer_value: str = ""
    target: str = ""
    is_target_met: bool | None = None


def compare_with_peer(label, value, peer_value, unit, max_ratio=None, min_ratio=None):
    """Return a measurement whose target bounds the ratio `value / peer_value`."""
    ratio = value / peer_value
    formatted_values = f"{value:,.1f} {unit} ({ratio:.2f}×)", f"{peer_value:,.1f} {unit}"
    if max_ratio:
        return Measurement(label, *formatted_values, f"≤ {max_ratio:g}×", ratio <= max_ratio)
    if min_ratio:
        return Measurement(label, *formatted_values, f"≥ {min_ratio:g}×", ratio >= min_ratio)
    return Measurement(label, *formatted_values)


def compare_with_baseline(label, value, release_value, unit, max_ratio):
    """Return a measurement whose target bounds the ratio to the first release's value."""
    measurement = compare_with_peer(label, value, release_value, unit, max_ratio)
    return replace(measurement, peer_value=f"{measurement.peer_value} in 0.1.0")


def compare_with_limit(label, value, limit, unit, digits=0):
    """Return a measurement whose target is `value <= limit`."""
    space = "" if unit in ("×", "%") else " "
    formatted_value, target = f"{value:,.{digits}f}{space}{unit}", f"≤ {limit:,g}{space}{unit}"
    return Measurement(label, formatted_value, "", target, value <= limit)


TABLE_HEADER = "| Measure | zagent | LangGraph, or as named | Target | Met |\n|---|---|---|---|---|"


def format_table_row(measurement):
    status = {True: "yes", False: "**no**", None: ""}[measurement.is_target_met]
    return (
        f"| {measurement.label} | {measurement.value} | {measurement.peer_value} | "
        f"{measurement.target} | {status} |"
    )
