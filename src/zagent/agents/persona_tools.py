"""The persona's tools. None can approve or pay, and application code validates each call."""

from typing import Annotated

from pydantic import Field

from zagent.agents.read_tools import select_read_tools
from zagent.agents.setup_tools import RouteTo, select_worksheet_tools
from zagent.agents.tool import Tool as Tool
from zagent.domain.conversations.views import View
from zagent.domain.core.money import Amount
from zagent.domain.core.values import Line, Name, Prose, Text
from zagent.domain.deals.drafts import Answer
from zagent.domain.mandates.changes import MandatePatch
from zagent.domain.mandates.instructions import DealLimits
from zagent.domain.rooms.goals import GoalRuling
from zagent.domain.terms.terms import FormatName, Terms


class ProposeTerms(Tool):
    """Put the brand's current terms to the desk and get its verdict. Give every term that the
    brand has stated so far in this deal, and leave out all that it has not. Use 0 or false only
    where it said "none". Amounts are in minor units: $2,800 is 280000."""

    tool_name = "propose_terms"
    terms: Terms
    is_final: bool = Field(
        default=False, description="The brand says that it will not improve on these terms."
    )
    budget: Amount | None = Field(
        default=None,
        description="What the brand says that it has set aside, when it has not offered "
        "that amount as the fee. Leave out the fee in that case.",
    )


class AmendDeal(Tool):
    """Ask the desk to price a change to the booked deal, and write it up as an amendment that both
    people must still approve. Give every term that is to differ from the booked terms, as its new
    total: ads for 90 days instead of 30 is paid_usage_days 90. It replaces any pending amendment.
    Leave out the fee unless the brand names a new total: the desk prices what is added."""

    tool_name = "amend_deal"
    terms: Terms


class ShareRates(Tool):
    """Show the brand the talent's list prices and what ad usage and exclusivity add, under your
    reply. The talent's audience figures and a link to their media kit come with them. Give the
    formats that they named, or none for the main ones. You do not see the figures: name none."""

    tool_name = "share_rates"
    formats: Annotated[tuple[FormatName, ...], Field(max_length=10)] = ()


class RuleGoal(Tool):
    """Rule on a goal of this room. It takes effect when your reply ends."""

    tool_name = "rule_goal"
    goal: Name
    ruling: GoalRuling


class Relay(Tool):
    """Pass a message to the other party. Write it to them, and complete in itself: they know
    nothing of this conversation."""

    tool_name = "relay"
    text: Annotated[Text, Field(max_length=4000)]
    attach: Line | None = Field(
        default=None, description="The label in <assets> of this person's file, to send with it."
    )


class ReportFraudSign(Tool):
    """Privately warn the talent that this sender may be a fraud: for example, it asks the talent
    for money, a login or a security code, or its claim to speak for a brand does not hold up. The
    talent then decides on any terms in person. Do not tell the sender. Hard bargaining, a low
    offer and a request for ad permissions are not fraud."""

    tool_name = "report_fraud_sign"
    reason: Annotated[Line, Field(min_length=1, max_length=200)]


class KeepPlan(Tool):
    """Replace your private working plan: where things stand and what you will do next."""

    tool_name = "keep_plan"
    plan: Annotated[Prose, Field(max_length=2000)]


class AnswerDecision(Tool):
    """Record the principal's answer to a pending decision, as a card for them to confirm. For a
    counter, give the terms that change."""

    tool_name = "answer_decision"
    number: int
    answer: Answer
    terms: Terms | None = None


class CounterOffer(Tool):
    """Counter the written offer, as a card for the principal to confirm. Give the terms that
    change. Amounts are in minor units."""

    tool_name = "counter_offer"
    terms: Terms


class SetDealMandate(DealLimits, Tool):
    """Go back to the brand at `ask`, and accept `floor` or more without asking again, as one card
    for the principal to confirm. Both are totals for the package last proposed, in minor units,
    and the principal must have written both in the message that you are answering. The brand is
    sent the ask and never the floor."""

    tool_name = "set_deal_mandate"
    terms: Terms | None = Field(
        default=None, description="Terms other than the fee that the principal also changes."
    )


class ChangeMandate(Tool):
    """Change the principal's standing rules for all deals, because they have just told you to.
    Amounts are in minor units."""

    tool_name = "change_mandate"
    change: MandatePatch
    quote: Annotated[Text, Field(description="Their exact words that ask for this change.")]


class SuggestBoundary(Tool):
    """Suggest one line that any brand may be told, such as "No alcohol brands". It is published
    only if the principal taps to confirm."""

    tool_name = "suggest_boundary"
    text: Annotated[Line, Field(min_length=1)]


class RewordReply(Tool):
    """Replace the text of an unsent draft of kind `reply`, as the principal has just asked. Write
    it whole, to the brand, as their agent. The draft keeps what sending it also does, so change
    no figure or term. The principal must still send it."""

    tool_name = "reword_reply"
    number: int
    text: Annotated[Text, Field(max_length=4000)]


class ReleaseDraft(Tool):
    """Send an unsent draft, because the principal has just answered its last look with nothing
    to add."""

    tool_name = "release_draft"
    number: int


def select_tools(view: View) -> tuple[type[Tool], ...]:
    if view.side == "visitor":
        amendment_tools = (AmendDeal,) if view.stage == "BOOKED" else ()
        has_email = any("mail" in message.data for message in view.messages)
        email_tools = (ReportFraudSign,) if has_email else ()
        return (ProposeTerms, ShareRates, RuleGoal, Relay, KeepPlan, *amendment_tools, *email_tools)
    if view.kind == "welcome":
        return (RouteTo,)
    if view.kind in ("onboarding", "campaign"):
        return (*select_worksheet_tools(view), RuleGoal, KeepPlan)
    mandate_tools = (ChangeMandate, SuggestBoundary) if view.host.role == "talent" else ()
    if view.kind != "deal":
        read_tools = select_read_tools(view.host.role)
        return (KeepPlan, *mandate_tools, *read_tools, *((RuleGoal,) if view.goals else ()))
    draft_tools: tuple[type[Tool], ...] = (ReleaseDraft,) if view.auto_release else ()
    if any(draft.kind == "reply" for draft in view.drafts):
        draft_tools += (RewordReply,)
    terms_tools = (AnswerDecision, CounterOffer, SetDealMandate)
    return (RuleGoal, Relay, KeepPlan, *terms_tools, *mandate_tools, *draft_tools)


def is_tool_applicable(tool: type[Tool], view: View) -> bool:
    """Return False if a call could only fail, so that the request omits the tool's large schema."""
    if tool is AnswerDecision:
        return bool(view.decisions)
    return tool is not CounterOffer or view.offer is not None
