"""A model that returns tape entries regardless of the request, at no cost."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import orjson

from zagent.agents.calls import ModelError, Request, Response, ToolCall
from zagent.domain.rooms.tape import DECISION_PLACEHOLDER, MESSAGE_PLACEHOLDER, TapeEntry

_OLDEST_DECISION = re.compile(r'<pending_decisions>\n\{"number":(\d+)')


def _merge_outputs(outputs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    merged_output: dict[str, Any] = {}
    for output in outputs:
        for name, value in output.items():
            is_list_merge = isinstance(value, list) and isinstance(merged_output.get(name), list)
            merged_output[name] = merged_output[name] + value if is_list_merge else value
    return merged_output


class ScriptedModel:
    """Plays tape entries. With no entries, it returns an empty response."""

    def __init__(
        self,
        agent: str,
        entries: Sequence[TapeEntry],
        message_seq: int,
        error_message: str | None = None,
    ) -> None:
        self.name = f"mock:{agent}"
        self._entries = entries
        self._message_seq = message_seq
        self._error_message = error_message

    async def complete(
        self, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Response:
        if self._error_message:
            raise ModelError(self._error_message)
        if request.output:
            output = _merge_outputs([entry.output for entry in self._entries if entry.output])
            return self._build_response(request, "", [(request.output.name, output)])
        if request.steps:
            return self._build_response(request, "", [])
        text = "\n\n".join(entry.text for entry in self._entries if entry.text)
        if on_text:
            for word in re.findall(r"\s*\S+|\s+", text):
                on_text(word)
        calls = [call for entry in self._entries for call in entry.calls]
        return self._build_response(request, text, calls)

    def _build_response(
        self, request: Request, text: str, calls: list[tuple[str, dict[str, Any]]]
    ) -> Response:
        def serialize_arguments(arguments: dict[str, Any]) -> str:
            arguments_json = (
                orjson.dumps(arguments)
                .decode()
                .replace(f'"{MESSAGE_PLACEHOLDER}"', str(self._message_seq))
            )
            if DECISION_PLACEHOLDER in arguments_json:
                decision_match = _OLDEST_DECISION.search(request.fresh_context)
                arguments_json = arguments_json.replace(
                    f'"{DECISION_PLACEHOLDER}"', decision_match[1] if decision_match else "0"
                )
            return arguments_json

        tool_calls = (
            ToolCall(f"call_{index}", name, serialize_arguments(args))
            for index, (name, args) in enumerate(calls)
        )
        return Response(self.name, text, tuple(tool_calls), 0, 0, 0.0)
