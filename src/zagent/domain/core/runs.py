"""The record of one model call, or of a role's decision to skip it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from zagent.domain.core.values import Side

NO_MODEL = "code"


@dataclass(slots=True)
class Run:
    role: str
    model: str = NO_MODEL
    outcome: str = "ok"
    """`ok`, `error`, `invalid`, or how the result was handled, such as `minted` or `refused`."""
    input: dict[str, Any] = field(default_factory=dict)
    output: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    """None if the price is unknown."""
    first_token_ms: float | None = None
    elapsed_ms: float = 0
    id: str = ""
    room_id: str | None = None
    side: Side | None = None
    created_at: datetime | None = None
