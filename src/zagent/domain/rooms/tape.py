"""A compiled script (tape), and a room's playback position in it."""

from typing import Any, Literal

from zagent.domain.core.values import Side, Value

REQUIRED_TAPE_ROLES = ("persona", "wake", "offer_writer")
"""Roles that need tape entries. Any other role defaults to an empty response."""
MISSING_ENTRY_PREFIX = "The tape has no line for"

MESSAGE_PLACEHOLDER = "$message"
"""Replaced in a tape entry by the `seq` of the user's latest message in the agent's pane."""


DECISION_PLACEHOLDER = "$decision"
"""Replaced in a tape entry by the code of the oldest pending decision in the agent's pane."""


class TapeEntry(Value):
    turn: int
    line: int
    text: str = ""
    calls: tuple[tuple[str, dict[str, Any]], ...] = ()
    output: dict[str, Any] | None = None


class TapeTurn(Value):
    side: Side
    line: int
    text: str


class Tape(Value):
    name: str
    turns: tuple[TapeTurn, ...]
    entries: dict[str, tuple[TapeEntry, ...]]
    """Keyed by `role:side`, such as `persona:visitor` or `wake:host`."""


class TapePosition(Value):
    tape_id: str
    past_the_end: Literal["live", "fail"] = "live"
    send_emails: bool = False
    provider_down: bool = False
    desk_seed: int = 0
    """Seeds the desk's randomness instead of the talent's secret."""
    days_ahead: int = 0
    """The offset from the clock to the script's date, so that the script's dates never expire."""
    cursors: dict[str, int] = {}  # noqa: RUF012
    turns: dict[Side, int] = {}  # noqa: RUF012
    """For each pane, the index of the script turn that matches the user's latest message."""
    messages: dict[Side, int] = {}  # noqa: RUF012

    @property
    def turn(self) -> int:
        return max(self.turns.values(), default=-1)

    def get_next_turn_index(self, tape: Tape, side: Side) -> int:
        """Return the index of the next turn of `side`, or `len(tape.turns)` if there is none."""
        remaining_turns = range(self.turns.get(side, -1) + 1, len(tape.turns))
        return next(
            (turn for turn in remaining_turns if tape.turns[turn].side == side), len(tape.turns)
        )

    def advance_turn(self, tape: Tape, side: Side, seq: int) -> TapePosition:
        """Return the position after the user on `side` sends message `seq`."""
        turns = {**self.turns, side: self.get_next_turn_index(tape, side)}
        return self.model_copy(update={"turns": turns, "messages": {**self.messages, side: seq}})

    def list_due_entries(self, tape: Tape, agent: str) -> list[TapeEntry]:
        """Return the agent's unplayed entries up to the current turn.

        There are several if one model call covers several turns.
        """
        entries = tape.entries.get(agent, ())
        due_entries = []
        for index in range(self.cursors.get(agent, 0), len(entries)):
            entry = entries[index]
            if entry.turn > self.turns.get(tape.turns[entry.turn].side, -1):
                break
            due_entries.append(entry)
        return due_entries

    def advance_cursor(self, agent: str, count: int) -> TapePosition:
        cursors = {**self.cursors, agent: self.cursors.get(agent, 0) + count}
        return self.model_copy(update={"cursors": cursors})

    def rewind(self) -> TapePosition:
        return self.model_copy(update={"cursors": {}, "turns": {}, "messages": {}})
