"""The parser state, and the parsing helpers that statement parsers share."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from zagent.domain.core.errors import format_validation_error
from zagent.domain.core.values import MAX_MESSAGE_CHARS, Side, Value
from zagent.domain.deals.drafts import Answer
from zagent.domain.rooms.tape import TapeEntry
from zagent.domain.terms.terms import Terms
from zagent.replay.scanner import Scanner, ScriptError
from zagent.replay.script import Extraction, Script, Step, Turn

SIDES = ("host", "visitor")


@dataclass
class ScriptBuilder:
    scanner: Scanner
    script: Script
    verb: str = ""
    proposed_terms: dict[str, Any] = field(default_factory=dict)
    last_extraction: Extraction | None = None
    has_talent_answered: bool = False

    def build_statement_error(self, message: str, hint: str) -> ScriptError:
        """Build an error located at the start of the current statement."""
        return self.scanner.build_error(message, hint, self.scanner.statement_offset)

    def require_turn(self, side: Side | None = None) -> Turn:
        """Return the current turn. Raise if there is none, or if it does not belong to `side`."""
        if not self.script.turns:
            hint = "Put a person's line before it: visitor: /* words */"
            raise self.build_statement_error("This belongs to a turn, and none has begun.", hint)
        turn = self.script.turns[-1]
        if side and turn.side != side:
            message = f"Only the persona in the {side} pane can do this."
            raise self.build_statement_error(message, f"Move it to a turn that starts with {side}:")
        return turn

    def parse_side(self) -> Side:
        side: Side = self.scanner.read_choice("a side", SIDES)
        return side

    def parse_text(self, max_length: int = MAX_MESSAGE_CHARS) -> str:
        if len(text := self.scanner.read_text()) > max_length:
            raise self.scanner.build_error(
                "This text is too long.", f"Keep it to {max_length:,} characters."
            )
        return text

    def validate_model[V: Value](self, model_type: type[V], data: dict[str, Any]) -> V:
        try:
            return model_type.model_validate(data)
        except ValidationError as error:
            hint = (
                "Amounts are whole minor units. The fields are: "
                f"{', '.join(model_type.model_fields)}."
            )
            raise self.scanner.build_error(format_validation_error(error), hint) from None

    def parse_terms(self) -> Terms:
        return self.validate_model(Terms, self.scanner.read_json_object())

    def parse_bid_options(self) -> dict[str, Any]:
        """Parse `final` and `budget AMOUNT` after a proposal's terms, as keyword arguments."""
        options: dict[str, Any] = {}
        while self.scanner.peek_word():
            if self.scanner.read_choice("an option", ("final", "budget")) == "final":
                options["is_final"] = True
            else:
                options["budget"] = self.scanner.read_integer("a budget in minor units")
        return options

    def parse_decision_answer(self) -> tuple[Answer, Terms | None]:
        answer = self.scanner.read_choice("an answer", ("accept", "decline", "counter"))
        self.has_talent_answered = True
        return answer, self.parse_terms() if answer == "counter" else None

    def add_step(self, side: Side = "host", value: Any = None, terms: Terms | None = None) -> None:
        self.script.timeline.append(Step(self.verb, self.scanner.line, side, value, terms))

    def build_tape_entry(self, **content: Any) -> TapeEntry:
        return TapeEntry(turn=len(self.script.turns) - 1, line=self.scanner.line, **content)

    def add_tape_entry(self, agent: str, **content: Any) -> None:
        """Set the entry of `agent` for the current turn. Raise if it already has one."""
        if existing_entry := self.require_turn().entries_by_agent.get(agent):
            message = f"{agent} already speaks in this turn, on line {existing_entry.line}."
            raise self.build_statement_error(
                message, "Join the two, or put a person's line between them."
            )
        self.require_turn().entries_by_agent[agent] = self.build_tape_entry(**content)

    def append_agent_output(self, agent: str, list_name: str, item: Any) -> None:
        """Append `item` to the list `list_name` in the output of `agent` for this turn."""
        entry = self.require_turn().entries_by_agent.setdefault(
            agent, self.build_tape_entry(output={list_name: []})
        )
        if entry.output is not None:
            entry.output.setdefault(list_name, []).append(item)
