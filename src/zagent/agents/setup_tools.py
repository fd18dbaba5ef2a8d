"""The tools of the welcome, onboarding and campaign personas. None publishes anything."""

from typing import Annotated

from pydantic import Field

from zagent.agents.tool import Tool
from zagent.domain.accounts.accounts import Site
from zagent.domain.campaigns import CampaignBrief
from zagent.domain.conversations.views import View
from zagent.domain.core.money import Amount, Currency
from zagent.domain.core.values import Day, Line, Name, Prose
from zagent.domain.mandates.changes import MandatePatch
from zagent.domain.onboarding.interviews import SignupRole
from zagent.domain.onboarding.rate_estimates import Estimate


class RouteTo(Tool):
    """Offer the person the set-up for their kind of account."""

    tool_name = "route_to"
    role: SignupRole


class NoteProfile(Tool):
    """Note what their public profile should say. Give only what changes. Nothing is published
    until they confirm it."""

    tool_name = "note_profile"
    name: Name | None = Field(default=None, description="Only to correct it, as they typed it.")
    bio: Annotated[Prose, Field(max_length=2000)] | None = None
    site: Site | None = None
    boundaries: Annotated[tuple[Line, ...], Field(max_length=30)] | None = Field(
        default=None, description='The whole list of lines for any brand, such as "No alcohol".'
    )


class NoteRules(Tool):
    """Note the talent's rates and private rules. Give only what changes, and the currency the
    first time. Amounts are in minor units: $2,800 is 280000. Nothing applies until they confirm."""

    tool_name = "note_rules"
    change: MandatePatch


class EstimateRate(Tool, Estimate):
    """For a talent who does not know what to charge. Give the size of their audience on that
    platform, as they stated it. The application prints a starting figure with its formula."""

    tool_name = "estimate_rate"


class NoteCampaign(Tool):
    """Note details of the campaign being planned. Give only what changes. To change a saved
    campaign, give its exact name. The budget is the total, in minor units: $20,000 is 2000000."""

    tool_name = "note_campaign"
    name: Name | None = None
    budget: Amount | None = None
    currency: Currency | None = None
    brief: CampaignBrief | None = None
    starts_on: Day | None = None
    ends_on: Day | None = None


def get_signup_role(view: View) -> str:
    return str(view.worksheet.get("joining_as", view.host.role))


def select_worksheet_tools(view: View) -> tuple[type[Tool], ...]:
    if view.kind == "campaign":
        return (NoteCampaign,)
    return (
        (NoteProfile, NoteRules, EstimateRate)
        if get_signup_role(view) == "talent"
        else (NoteProfile,)
    )
