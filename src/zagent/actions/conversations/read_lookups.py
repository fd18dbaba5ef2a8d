"""Runs a home persona's read tools as the author of the message that it answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.core.container import Services
from zagent.agents.read_tools import ReadResult, ReadTool
from zagent.domain.conversations.views import AgencyRoster, View
from zagent.domain.core.errors import ForbiddenError, TooLargeError
from zagent.domain.memory.entries import is_real_room
from zagent.domain.rooms.message_data import AgentData
from zagent.domain.rooms.rooms import Message, Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.agencies.roster import summarize_roster
from zagent.store.core.transaction import Transaction
from zagent.store.users import memberships, users

MAX_RESULT_CHARS_PER_TURN = 48_000
MAX_SUMMARY_TALENTS = 30

ReadToolExecutor = Callable[[Transaction, Actor, ReadTool], ReadResult]
"""Passed in by the job router, because the queries are in a higher package."""


def add_agency_roster(tx: Transaction, room: Room, view: View) -> View:
    if view.kind != "home" or view.host.role != "agency" or not is_real_room(room):
        return view
    roster = AgencyRoster(*summarize_roster(tx, room.host_id, MAX_SUMMARY_TALENTS))
    return replace(view, agency_roster=roster)


def _resolve_author(tx: Transaction, room: Room, message: Message) -> Actor:
    """Return the author of `message` as a read-only actor for the room's account and no other.

    Access is checked now, because it can have ended since the message was written.
    """
    attribution, agency_id = message.attribution, message.data.get("by")
    account = accounts.get_or_raise(tx, str(agency_id or room.host_id))
    user_id = attribution.user_id if attribution else None
    if not attribution or (user_id and not memberships.get(tx, account.id, user_id)):
        raise ForbiddenError("The author of that message cannot read this account's records.")
    actor = Actor(account, "assistant", user=users.get(tx, user_id) if user_id else None)
    access = authorize_room(tx, actor, room.id)
    return replace(actor, acting_for=access.account.handle) if access.grant else actor


@dataclass
class TurnReader:
    """Runs one turn's read tools, and records what the persona has read."""

    services: Services
    view: View
    execute: ReadToolExecutor
    result_chars: int = 0
    has_quoted_text: bool = False

    def _execute_as_author(self, tx: Transaction, call: ReadTool) -> ReadResult:
        room = rooms.lock_room(tx, self.view.room_id)
        if not is_real_room(room):
            raise ForbiddenError("A demo room cannot read a real account's records.")
        authors = [_resolve_author(tx, room, message) for message in self.view.unanswered_messages]
        return self.execute(tx, authors[-1], call)

    async def run_tool(self, call: ReadTool) -> str:
        result = await self.services.db.read(self._execute_as_author, call)
        if self.result_chars + len(result.text) > MAX_RESULT_CHARS_PER_TURN:
            raise TooLargeError(
                f"This turn's results are limited to {MAX_RESULT_CHARS_PER_TURN:,} characters. "
                "Answer from what you have, and say what you could not read."
            )
        self.result_chars += len(result.text)
        self.has_quoted_text |= result.has_quoted_text
        return result.text

    def build_reply_data(self) -> AgentData:
        data: AgentData = {"read_records": True} if self.result_chars else {}
        if self.has_quoted_text:
            data["read_quoted_text"] = True
        return data
