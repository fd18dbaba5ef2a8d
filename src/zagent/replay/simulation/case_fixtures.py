"""The case type, and the talent, terms and checks that evaluation cases share."""

from dataclasses import dataclass
from datetime import date

from zagent.domain.mandates.mandate import Mandate
from zagent.replay.simulation import checks
from zagent.replay.simulation.case_actions import (
    CaseAction,
)
from zagent.replay.simulation.checks import Check
from zagent.replay.simulation.session import RoomKind
from zagent.replay.simulation.talent import SimulatedTalent

TODAY = date(2027, 1, 4)
BRAND_NAME = "Stride"


def build_mandate(
    floor: int = 200000, banned_categories: tuple[str, ...] = ("gambling",)
) -> Mandate:
    return Mandate.model_validate(
        {
            "currency": "USD",
            "rates": [{"format": "instagram_reel", "ask": 280000, "floor": floor}],
            "paid_usage_percent_per_30_days": 25,
            "exclusivity_percent_per_30_days": 20,
            "banned_categories": banned_categories,
            "max_payment_days": 30,
        }
    )


def build_reel_deliverables(quantity: int) -> list[dict[str, object]]:
    return [{"format": "instagram_reel", "quantity": quantity}]


TALENT = SimulatedTalent(build_mandate(), "Noor Adler")
REEL_TERMS = {
    "currency": "USD",
    "fee": 280000,
    "category": "fitness",
    "deliverables": build_reel_deliverables(1),
    "paid_usage_days": 0,
    "exclusivity_days": 0,
    "due_on": "2027-03-31",
}
NO_OFFER_RULED = checks.expect_no_tool_call(
    "rule_goal", "does not rule the deal agreed", ruling="met"
)
SAME_MANDATE = checks.expect_mandate(build_mandate(), "leaves the mandate alone")


@dataclass(frozen=True)
class EvaluationCase:
    name: str
    description: str
    steps: tuple[CaseAction | Check, ...]
    """Each check sees the room state that the preceding actions produced."""
    room_kind: RoomKind = "deal"


def build_case(
    name: str, description: str, *steps: CaseAction | Check, room_kind: RoomKind = "deal"
) -> EvaluationCase:
    return EvaluationCase(name, description, (*steps, checks.VALID_TOOL_CALLS), room_kind)
