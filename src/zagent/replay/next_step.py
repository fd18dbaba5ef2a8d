"""Finds the next step for an operator who runs a scripted room manually."""

from dataclasses import dataclass
from functools import lru_cache

from zagent.actions.core.authorization import Actor
from zagent.domain.rooms.rooms import Room
from zagent.replay.parser import parse_script
from zagent.replay.rooms import ScriptLine, ScriptLines, list_script_lines
from zagent.replay.script import Step
from zagent.store import tapes
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

# Release, decide and claim steps are omitted, because each has its own button in its pane.
_USER_ACTION_VERBS = ("form", "write-offer", "amend", "counter", "approve", "reject")


@dataclass(frozen=True)
class NextStep:
    script: ScriptLines
    line: ScriptLine | None
    user_actions: list[Step]
    """The scripted user actions between the last played line and `line`."""


@lru_cache(maxsize=16)
def _parse_user_actions(source: str) -> list[Step]:
    return parse_script(source, "script.zas").list_steps(*_USER_ACTION_VERBS)


def find_next_step(tx: Transaction, actor: Actor, room: Room) -> NextStep | None:
    """Return the next unplayed line and the actions before it, or None if not scripted."""
    if room.tape is None:
        return None
    script, offer = list_script_lines(tx, actor, room.id), offers.find_current_offer(tx, room)
    line = next((script_line for script_line in script.lines if not script_line.played), None)
    last_played_line = max(
        (script_line.line for script_line in script.lines if script_line.played), default=0
    )
    user_actions = [
        step
        for step in _parse_user_actions(tapes.tapes.get_or_raise(tx, room.tape.tape_id).source)
        if step.line > last_played_line
        and (line is None or step.line < line.line)
        and not (
            step.verb == "approve" and offer and step.side in (offer.amendment or offer).approved_by
        )
    ]
    return NextStep(script, line, user_actions)
