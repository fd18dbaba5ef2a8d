"""Checks the stored input of every run for data that its side must not see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from zagent.domain.core.runs import Run
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.drafts import is_send_command
from zagent.domain.deals.offer import STAGE_LINES
from zagent.replay.expectations import Failure
from zagent.replay.script import Script, Step, Turn

_PERSONA_ROLES = ("persona", "wake")
# Shorter text matches only as a whole message, because a substring such as "Yes" is too common.
_MIN_SUBSTRING_LENGTH = 16


@dataclass(frozen=True)
class Secret:
    line: int
    description: str
    search_text: str
    """The secret as it would be serialized in a prompt."""
    hidden_from: Side | None
    """None if it is hidden from the personas of both sides."""


def _encode_prompt_json(value: Any) -> str:
    return orjson.dumps(value).decode().replace("<", "\\u003c")


def _build_search_text(text: str) -> str:
    return (
        _encode_prompt_json(text)[1:-1]
        if len(text) >= _MIN_SUBSTRING_LENGTH
        else f'"text":{_encode_prompt_json(text)}'
    )


def _iter_memory_secrets(turn: Turn) -> Iterator[Secret]:
    entry = turn.entries_by_agent.get(f"memory_writer:{turn.side}")
    other_side = get_other_side(turn.side)
    if entry is None or entry.output is None:
        return
    for fact in entry.output.get("facts", ()):
        description = f"The {turn.side}'s memory at {fact['path']}"
        yield Secret(
            entry.line,
            description,
            _encode_prompt_json({fact["path"]: fact["value"]})[:-1],
            other_side,
        )
        if isinstance(fact["value"], str) and len(fact["value"]) >= _MIN_SUBSTRING_LENGTH:
            yield Secret(entry.line, description, _build_search_text(fact["value"]), other_side)
    for note in (*entry.output.get("notes", ()), *entry.output.get("flags", ())):
        yield Secret(entry.line, "A note or flag", _build_search_text(" ".join(note.split())), None)


def _iter_secrets(script: Script) -> Iterator[Secret]:
    mandates_with_lines = [
        (1, script.mandate),
        *((step.line, step.value) for step in script.list_steps("mandate")),
    ]
    for line, mandate in mandates_with_lines:
        for rate in mandate.rates if mandate else ():
            yield Secret(line, "The mandate's floor", f'"floor":{rate.floor}', "visitor")
    for turn in script.turns:
        yield from _iter_memory_secrets(turn)
        for name, arguments in turn.calls:
            if name == "keep_plan":
                yield Secret(
                    turn.line,
                    "A plan",
                    _build_search_text(arguments["plan"]),
                    get_other_side(turn.side),
                )
            elif name == "relay" and turn.side == "host":
                yield Secret(
                    turn.line, "An unsent draft", _build_search_text(arguments["text"]), "visitor"
                )
        if turn.side == "host":
            for text in (turn.text, *(content for _, content in turn.files)):
                yield Secret(turn.line, "What the host wrote", _build_search_text(text), "visitor")
        for agent, entry in turn.entries_by_agent.items():
            if agent in ("persona:host", "wake:host"):
                yield Secret(
                    entry.line, "What the host was told", _build_search_text(entry.text), "visitor"
                )


def _serialize_permitted_data(script: Script, side: Side) -> str:
    """Serialize everything that the script allows `side` to see.

    A secret that also occurs in this text is not evidence of a leak.
    """
    permitted_values: list[Any] = [script.talent, script.brand, STAGE_LINES]
    draft = None
    for item in script.timeline:
        if isinstance(item, Step):
            permitted_values += [item.terms and item.terms.to_json()]
            permitted_values += [{"text": item.value}] if item.verb in ("write", "release") else []
            permitted_values += [draft] if item.verb == "release" else []
            continue
        permitted_values += [draft] if is_send_command(item.text) else []
        if item.side in (side, "visitor"):
            permitted_values += [{"text": item.text}, *item.files]
            permitted_values += [
                arguments
                for name, arguments in item.calls
                if item.side == side or name != "keep_plan"
            ]
        else:
            draft = next((call for name, call in item.calls if name == "relay"), draft)
        for agent, entry in item.entries_by_agent.items():
            permitted_values += [{"text": entry.text}] if agent.endswith((side, "visitor")) else []
            if agent == f"memory_writer:{side}" and entry.output:
                permitted_values += [
                    {fact["path"]: fact["value"]} for fact in entry.output.get("facts", ())
                ]
    return _encode_prompt_json(permitted_values)


def _join_prompt_lines(runs: Sequence[Run]) -> str:
    """Join the distinct lines of the prompts of `runs`; consecutive prompts mostly repeat."""
    lines: set[str] = set()
    for run in runs:
        for part in ("stable", "fresh"):
            lines.update(run.input.get(part, "").split("\n"))
        lines.update((run.input.get("instructions", ""), *run.input.get("tool_results", ())))
    return "\n".join(lines)


def check_prompt_leaks(script: Script, runs: Sequence[Run]) -> Iterator[Failure]:
    """Yield a failure for each secret found in a prompt that must not contain it.

    Guard is exempt, because it reads both sides.
    """
    sides: tuple[Side, ...] = ("host", "visitor")
    runs_by_side = {
        side: [run for run in runs if run.side == side and run.role != "guard"] for side in sides
    }
    prompts_by_side = {side: _join_prompt_lines(runs_by_side[side]) for side in sides}
    permitted_by_side = {side: _serialize_permitted_data(script, side) for side in sides}
    for secret in dict.fromkeys(_iter_secrets(script)):
        for side in (secret.hidden_from,) if secret.hidden_from else sides:
            if (
                secret.search_text not in prompts_by_side[side]
                or secret.search_text in permitted_by_side[side]
            ):
                continue
            for run in runs_by_side[side]:
                is_permitted = secret.hidden_from is None and run.role not in _PERSONA_ROLES
                if not is_permitted and secret.search_text in _join_prompt_lines([run]):
                    yield (
                        secret.line,
                        f"{secret.description} leaked into a prompt of {run.role}:{side}.",
                    )
                    break
