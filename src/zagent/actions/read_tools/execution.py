"""Authorizes a read tool's call and routes it to its handler."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from zagent.actions.core.authorization import Actor
from zagent.actions.queries.lists import authorize_dashboard, get_manager_id
from zagent.actions.read_tools import deals, money, sales, talents
from zagent.actions.read_tools.results import Result, serialize_for_persona
from zagent.agents import read_tools
from zagent.agents.read_tools import ReadResult, ReadTool
from zagent.domain.core.errors import ForbiddenError, NotFoundError
from zagent.store.core.transaction import Transaction

_HANDLERS: dict[type[ReadTool], Callable[[Transaction, Actor, Any], Result]] = {
    read_tools.ListNeeds: deals.list_needs,
    read_tools.ListRooms: deals.list_rooms,
    read_tools.ListOffers: deals.list_offers,
    read_tools.ReadCalendar: talents.read_calendar,
    read_tools.ListReceivables: money.list_receivables,
    read_tools.ReadStatement: money.read_statement,
    read_tools.ReadTotals: money.read_totals,
    read_tools.ReadPipeline: sales.read_pipeline,
    read_tools.ReadBrandHistory: sales.read_brand_history,
    read_tools.ListRoster: talents.list_roster,
}


def execute_read_tool(tx: Transaction, actor: Actor, call: ReadTool) -> Result:
    """Run `call` as `actor`. Its `talent` argument can narrow an agency's access, never move it."""
    account = authorize_dashboard(tx, actor)
    if account.role not in call.roles:
        raise ForbiddenError(f"Only {' or '.join(call.roles)} accounts can use {call.tool_name}.")
    handle = getattr(call, "talent", "").removeprefix("@")
    if handle and handle != account.handle:
        if account.role != "agency":
            raise NotFoundError("talent")
        actor = replace(actor, acting_for=handle)
    return _HANDLERS[type(call)](tx, actor, call)


def execute_for_persona(tx: Transaction, actor: Actor, call: ReadTool) -> ReadResult:
    """Run `call` for a reply, which everyone with access to the account can read.

    `actor.user` is kept only to filter by manager. Otherwise it would add the rooms of other
    accounts in which that one user is a participant.
    """
    is_managed_only = getattr(call, "managed_only", False)
    if not get_manager_id(actor, is_managed_only):
        actor = replace(actor, user=None)
    return serialize_for_persona(execute_read_tool(tx, actor, call))
