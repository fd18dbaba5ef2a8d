"""Read-only tools over an account's business, for a home persona and for MCP.

Each class is a tool's name, description and arguments. `actions/read_tools/` executes it.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from zagent.agents.tool import Tool
from zagent.domain.core.values import Day, Line, Role
from zagent.domain.deals.pipeline import PipelineStage

PageNumber = Annotated[
    int, Field(ge=1, le=100_000, description="From 1. Ask for the next only after has_more.")
]
TalentHandle = Annotated[
    Line, Field(description="For an agency: one talent's handle, from list_roster.")
]
NameSearch = Annotated[Line, Field(description="Part of a brand's or talent's name.")]
ManagedOnly = Annotated[
    bool, Field(description="For an agency: only the talents whom this person manages.")
]


class ReadTool(Tool):
    roles: ClassVar[tuple[Role, ...]] = ("talent", "agency")
    """The roles of the accounts that can use the tool."""


class ListNeeds(ReadTool):
    """What waits on the person, as on their dashboard: decisions, unsent drafts, offers to approve,
    new leads, invoices to send and the next steps of booked deals, each with the link to act on."""

    tool_name = "list_needs"
    roles = ("talent", "agency", "brand")
    page: PageNumber = 1
    talent: TalentHandle = ""
    managed_only: ManagedOnly = False


class ListRooms(ReadTool):
    """The person's conversations, most recently active first, including negotiations that have no
    written offer yet. A `deal` room is with the other side; `home` is private."""

    tool_name = "list_rooms"
    roles = ("talent", "agency", "brand")
    page: PageNumber = 1
    search: NameSearch = ""
    talent: TalentHandle = ""
    managed_only: ManagedOnly = False


class ListOffers(ReadTool):
    """The person's written offers and deals, with their status and terms, most recently changed
    first. Do not add up their fees: read_totals has the totals."""

    tool_name = "list_offers"
    roles = ("talent", "agency", "brand")
    page: PageNumber = 1
    group: Literal["all", "open", "booked", "closed"] = "all"
    search: NameSearch = ""
    talent: TalentHandle = ""
    managed_only: ManagedOnly = False


class ReadCalendar(ReadTool):
    """One talent's booked work, exclusivities, busy days and blackouts that overlap a period. Both
    days are inclusive, and the default is the next 90 days. An agency must give `talent`."""

    tool_name = "read_calendar"
    starts_on: Day | None = None
    ends_on: Day | None = None
    talent: TalentHandle = ""
    page: PageNumber = 1


class ListReceivables(ReadTool):
    """For a talent or an agency: what brands owe on sent invoices, tax included, and how many days
    late it is. `totals` cover every page; `page` is for invoices and `brand_page` for brands."""

    tool_name = "list_receivables"
    page: PageNumber = 1
    brand_page: PageNumber = 1
    talent: TalentHandle = ""


class ReadStatement(ReadTool):
    """For a talent or an agency: a month's cash, tax, commission and payouts, for each talent.
    `totals` cover every page. A positive balance is what the agency holds for the talent, and a
    negative one is commission that the talent owes. Never tell a brand about commission."""

    tool_name = "read_statement"
    month: Annotated[Line, Field(description="YYYY-MM. The default is this month.")] = ""
    page: PageNumber = 1


class ReadTotals(ReadTool):
    """For a talent or an agency: what was booked (fees before tax), invoiced and received (both
    with tax) in a period, by currency. Both days are inclusive, in UTC. The default is this year
    to date. No row means that there was nothing."""

    tool_name = "read_totals"
    starts_on: Day | None = None
    ends_on: Day | None = None
    talent: TalentHandle = ""
    managed_only: ManagedOnly = False


class ReadPipeline(ReadTool):
    """For a talent or an agency: the number and value of all deals at each stage, from lead to
    paid, and of lost deals by reason. With `stage`, it lists that stage's deals instead."""

    tool_name = "read_pipeline"
    stage: PipelineStage | None = None
    page: PageNumber = 1
    talent: TalentHandle = ""
    managed_only: ManagedOnly = False


class ReadBrandHistory(ReadTool):
    """For a talent or an agency: a brand's contacts, last five booked prices, days late and overdue
    balance, for at most five matching brands. A brand that never booked has no history. An agency
    must not tell one talent of another's deals."""

    tool_name = "read_brand_history"
    brand: Annotated[
        Line, Field(min_length=1, description="Part of its name, or its email domain.")
    ]
    talent: TalentHandle = ""


class ListRoster(ReadTool):
    """For an agency: its talents by name, with each one's handle, manager, commission, bio, and the
    rates and rules of their mandate. Floors and rules are private: never tell a brand."""

    tool_name = "list_roster"
    roles = ("agency",)
    page: PageNumber = 1
    search: Annotated[Line, Field(description="Part of a name, handle or email address.")] = ""


READ_TOOLS: tuple[type[ReadTool], ...] = (
    ListNeeds,
    ListRooms,
    ListOffers,
    ReadCalendar,
    ListReceivables,
    ReadStatement,
    ReadTotals,
    ReadPipeline,
    ReadBrandHistory,
    ListRoster,
)


@dataclass(frozen=True)
class ReadResult:
    """A tool's result, as a persona receives it."""

    text: str
    has_quoted_text: bool


def select_read_tools(role: Role) -> tuple[type[ReadTool], ...]:
    """Return the tools of a home persona.

    A talent's pane gets no statement: each of their agencies can read that pane, and must not learn
    another's commission.
    """
    withheld_tools = (ReadStatement,) if role == "talent" else ()
    return tuple(tool for tool in READ_TOOLS if role in tool.roles and tool not in withheld_tools)
