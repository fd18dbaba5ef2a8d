"""The read tools for a talent's calendar and an agency's roster."""

from datetime import timedelta

from zagent.actions.agencies import members
from zagent.actions.commitments import calendar
from zagent.actions.core.authorization import Actor
from zagent.actions.read_tools.results import Quoted, Result
from zagent.agents.read_tools import ListRoster, ReadCalendar
from zagent.domain.commitments import describe_commitment, describe_period
from zagent.domain.core.errors import InvalidError
from zagent.domain.mandates.changes import describe_mandate
from zagent.store.agencies.roster import Member
from zagent.store.core.paging import paginate_list
from zagent.store.core.transaction import Transaction

_DEFAULT_CALENDAR_PERIOD = timedelta(days=90)
_MAX_MANDATE_CHARS = 4_000


def read_calendar(tx: Transaction, actor: Actor, call: ReadCalendar) -> Result:
    if actor.account.role == "agency" and not actor.acting_for:
        raise InvalidError("talent: give the handle of the talent whose calendar to read.")
    starts_on = call.starts_on or tx.now.date()
    ends_on = call.ends_on or starts_on + _DEFAULT_CALENDAR_PERIOD
    if ends_on < starts_on:
        raise InvalidError(f"ends_on ({ends_on}) is before starts_on ({starts_on}).")
    commitments = calendar.list_commitments_between(tx, actor, starts_on, ends_on)
    entries: list[Result] = [
        {
            "kind": "exclusivity" if commitment.exclusive else commitment.kind,
            "starts_on": commitment.starts_on,
            "ends_on": commitment.ends_on,
            "summary": Quoted(describe_commitment(commitment)),
        }
        for commitment in commitments
    ]
    entries += [
        {
            "kind": "blackout",
            "starts_on": blackout.starts_on,
            "ends_on": blackout.ends_on,
            "summary": f"No work {describe_period(blackout.starts_on, blackout.ends_on)}",
        }
        for blackout in calendar.list_blackouts(tx, actor)
        if blackout.starts_on <= ends_on and starts_on <= blackout.ends_on
    ]
    entry_page = paginate_list(sorted(entries, key=lambda entry: entry["starts_on"]), call.page)
    result: Result = {
        "starts_on": starts_on,
        "ends_on": ends_on,
        "entries": entry_page.items,
        "has_more": entry_page.has_more,
    }
    if len(commitments) == calendar.MAX_LISTED_COMMITMENTS:
        result["cut"] = f"Only {len(commitments)} commitments were read. Give a shorter period."
    return result


def _build_member_row(member: Member) -> Result:
    mandate_lines = describe_mandate(member.mandate) if member.mandate else []
    return {
        "handle": member.handle,
        "name": Quoted(member.name),
        "access": member.status,
        "has_claimed_account": member.claimed,
        "manager": Quoted(member.manager_name),
        "commission": member.commission.describe(),
        "bio": Quoted(member.profile.bio),
        "mandate": Quoted("; ".join(mandate_lines), _MAX_MANDATE_CHARS),
    }


def list_roster(tx: Transaction, actor: Actor, call: ListRoster) -> Result:
    member_page = members.list_roster(tx, actor, "all", call.search, call.page)
    return {
        "talents": [_build_member_row(member) for member in member_page.items],
        "has_more": member_page.has_more,
    }
