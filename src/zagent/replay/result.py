"""The result of one replay."""

from dataclasses import dataclass, field

from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Message


@dataclass
class ReplayResult:
    scenario: str
    room: str
    turns: int = 0
    runs: int = 0
    cost_usd: float | None = 0
    elapsed_ms: float = 0
    offer: Offer | None = None
    held: dict[str, int] = field(default_factory=dict)
    """Counts, by kind, of the effects deferred until the guest signs in."""
    failures: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    roles: dict[str, int] = field(default_factory=dict)
    crashes: int = 0
    messages: list[Message] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.failures
