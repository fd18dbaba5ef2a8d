"""Formats statement arguments so that they round-trip through the parser."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from zagent.domain.core.values import Value
from zagent.domain.desk.verdicts import Round
from zagent.replay.export.anonymizer import Anonymizer


@dataclass
class StatementBlock:
    """Related statements, and the time of the event that they reproduce."""

    timestamp: datetime
    lines: list[str] = field(default_factory=list)


def quote_text(text: str) -> str:
    """Quote `text` as a `/* … */` block, or as a JSON string if a block cannot contain it."""
    is_block_safe = "*/" not in text and "/*" not in text and "\r" not in text
    return f"/* {text} */" if is_block_safe else json.dumps(text, ensure_ascii=False)


@dataclass(frozen=True)
class ArgumentFormatter:
    """Anonymizes and formats the text and JSON arguments of statements."""

    anonymizer: Anonymizer

    def format_text(self, text: str, max_length: int = 20_000) -> str:
        return quote_text(self.anonymizer.anonymize_prose(text)[:max_length].strip() or "…")

    def format_proposal(self, desk_round: Round) -> str:
        """Format a round's terms, and the options that reproduce its verdict."""
        text, verdict = self.format_json(desk_round.proposal), desk_round.verdict
        if verdict.stalled:
            return f"{text} final"
        if desk_round.proposal.fee is None and verdict.bundle:
            return f"{text} budget {verdict.bundle.fee}"
        return text

    def format_json(self, value: Any) -> str:
        data = value.to_json() if isinstance(value, Value) else value
        return json.dumps(self.anonymizer(data), ensure_ascii=False)
