"""Differences between a brand's contract and the offer. Only the talent sees them."""

from dataclasses import dataclass
from typing import Literal

from zagent.domain.assets.assets import Asset
from zagent.domain.core.text import format_count
from zagent.domain.core.values import Value

ComparisonStatus = Literal["compared", "pending", "not_compared"]
NOT_A_CONTRACT = "It does not read as a contract."


class Finding(Value):
    kind: Literal["difference", "added"]
    title: str
    offer_says: str | None = None
    """The offer's value for the term, formatted by `describe_term`."""
    contract_says: str
    passage: str
    """The verbatim passage from the file, as returned by `PassageFinder`."""


class Outcome(Value):
    status: ComparisonStatus
    findings: tuple[Finding, ...] = ()
    note: str = ""
    """The reason for `not_compared`, or the parts that the comparison omitted."""


@dataclass(slots=True)
class Comparison:
    offer_id: str
    asset_id: str
    version: int
    outcome: Outcome


def is_contract_candidate(asset: Asset) -> bool:
    """Return whether `asset` is a sent document, or a link or image classified as a contract."""
    if asset.from_host or asset.number is None:
        return False
    return not (asset.url or asset.is_image) or bool(asset.summary and asset.summary.is_contract)


def format_comparison_headline(outcome: Outcome) -> str:
    if outcome.status != "compared":
        return "Being compared with the offer" if outcome.status == "pending" else "Not compared"
    added_count = sum(finding.kind == "added" for finding in outcome.findings)
    counts = (len(outcome.findings) - added_count, "difference"), (added_count, "added clause")
    return (
        " and ".join(
            format_count(*count_and_noun) for count_and_noun in counts if count_and_noun[0]
        )
        or "No differences found"
    )
