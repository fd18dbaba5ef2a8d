"""The goal of each room kind. Each pane has its own copy, so a ruling affects only that pane."""

from typing import Literal

GoalRuling = Literal["met", "abandoned", "blocked", "reopened"]

NEW_OFFER = "new-offer"
NEW_CAMPAIGN = "new-campaign"
SETUP = "setup"

GOAL_BY_ROOM_KIND = {"deal": NEW_OFFER, "campaign": NEW_CAMPAIGN, "onboarding": SETUP}


def build_initial_goals(room_kind: str) -> dict[str, str]:
    return {GOAL_BY_ROOM_KIND[room_kind]: "open"} if room_kind in GOAL_BY_ROOM_KIND else {}


def get_status_after_ruling(ruling: GoalRuling) -> str:
    return "open" if ruling == "reopened" else ruling
