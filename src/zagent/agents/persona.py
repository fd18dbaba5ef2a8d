"""The persona generates replies and requests actions, which the caller validates and applies."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from zagent.agents import persona_prompts
from zagent.agents.asset_tools import ReadAsset
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import File, Request, Response, Step, ToolCall
from zagent.agents.grounding import render_block, render_context
from zagent.agents.persona_tools import Tool, is_tool_applicable, select_tools
from zagent.agents.schemas import build_tool_spec
from zagent.agents.valuation import render_valuation
from zagent.domain.conversations.views import View
from zagent.domain.core.errors import ProblemError, format_validation_error
from zagent.domain.core.values import MAX_MESSAGE_CHARS
from zagent.domain.deals.booking_claims import BookingClaimFilter
from zagent.domain.deals.drafts import Dispatch

MAX_STEPS = 4
MAX_HOME_STEPS = 6
"""A home persona can need several dependent reads, such as a handle and then its calendar."""
MAX_TOOL_CALLS = 12

Lookups = Mapping[type[Tool], Callable[[Any], Awaitable[str]]]
"""Handlers for tools whose results the persona needs mid-turn. Other tools run after the reply."""


@dataclass
class Reply:
    text: str = ""
    actions: list[Tool] = field(default_factory=list)
    filtered_claims: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ReplySink:
    """The destination of a streamed reply."""

    write: Callable[[str], None]
    restart: Callable[[], None]
    """Retracts all the text that was written."""


class _ReplyEmitter:
    """Streams a reply through the booking claim filter, up to `MAX_MESSAGE_CHARS`."""

    def __init__(self, view: View, sink: ReplySink) -> None:
        self.text = ""
        self.filtered_claims: list[str] = []
        self._stage = view.stage
        self._sink = sink
        self._separator = ""

    async def stream_paragraph(self, caller: ModelCaller, request: Request) -> Response:
        """Make one model call, and append its text to the reply."""
        previous_text, claim_filter = self.text, BookingClaimFilter(self._stage)

        def handle_text(text: str) -> None:
            if len(self.text) < MAX_MESSAGE_CHARS:
                self._emit_text(claim_filter.feed(text))

        response = await caller.complete(request, handle_text)
        if response.has_streamed_reasoning:
            self._sink.restart()
            self.text, self._separator, claim_filter = "", "", BookingClaimFilter(self._stage)
            self._emit_text(previous_text)
            self._separator = "\n\n" if self.text else ""
            handle_text(response.text)
        self._emit_text(claim_filter.close())
        self._separator = "\n\n" if self.text else ""
        self.filtered_claims += claim_filter.claims
        return response

    def _emit_text(self, text: str) -> None:
        if self._separator or not self.text:
            text = text.lstrip()
        if text:
            text = (self._separator + text)[: MAX_MESSAGE_CHARS - len(self.text)]
            self.text, self._separator = self.text + text, ""
            self._sink.write(text)


def _build_request(view: View, instructions: str, task: str) -> Request:
    stable_context, fresh_context = render_context(view)
    plan = render_block("your_plan", [view.plan] if view.plan else [])
    return Request(
        instructions,
        stable_context,
        fresh_context + render_valuation(view) + plan + task,
        is_reducible=True,
    )


async def generate_reply(
    caller: ModelCaller,
    view: View,
    lookups: Lookups,
    sink: ReplySink,
    files: Sequence[File] = (),
    file_texts: str = "",
) -> Reply:
    """Reply to the unanswered messages in a bounded number of model calls."""
    tools_by_name = {tool.tool_name: tool for tool in select_tools(view)}
    if view.assets:
        tools_by_name[ReadAsset.tool_name] = ReadAsset
    message_numbers = ", ".join(str(message.seq) for message in view.unanswered_messages)
    request = replace(
        _build_request(
            view,
            persona_prompts.select_instructions(view),
            file_texts + persona_prompts.REPLY_TASK.format(numbers=message_numbers),
        ),
        tools=tuple(
            build_tool_spec(name, tool)
            for name, tool in tools_by_name.items()
            if is_tool_applicable(tool, view)
        ),
        files=tuple(files),
    )
    emitter = _ReplyEmitter(view, sink)
    actions = list[Tool]()
    remaining_calls = MAX_TOOL_CALLS

    async def run_tool_call(call: ToolCall) -> tuple[str, bool]:
        """Return the call's result, and whether the model must be called again with it."""
        nonlocal remaining_calls
        if (remaining_calls := remaining_calls - 1) < 0:
            return "Error: too many tool calls in one turn.", False
        if call.name not in tools_by_name:
            return f"Error: there is no such tool. You have: {', '.join(tools_by_name)}.", True
        try:
            action = tools_by_name[call.name].model_validate_json(call.arguments or "{}")
            if lookup := lookups.get(type(action)):
                return await lookup(action), True
        except ValidationError as error:
            return f"Error, nothing was done: {format_validation_error(error)}", True
        except ProblemError as error:
            if error.status >= 500:
                raise
            return f"Error, nothing was done: {error.detail}", True
        if action not in actions:
            actions.append(action)
        return "Noted. It takes effect when your reply ends.", False

    for _ in range(MAX_HOME_STEPS if view.kind == "home" else MAX_STEPS):
        response = await emitter.stream_paragraph(caller, request)
        outcomes = [await run_tool_call(call) for call in response.calls]
        if not outcomes or (
            emitter.text and not any(needs_follow_up for _, needs_follow_up in outcomes)
        ):
            break
        step = Step(response, tuple(result for result, _ in outcomes))
        request = replace(request, steps=(*request.steps, step))
    return Reply(emitter.text, actions, emitter.filtered_claims)


async def generate_wake_reply(
    caller: ModelCaller, view: View, dispatches: Sequence[Dispatch], sink: ReplySink
) -> Reply:
    """Announce `dispatches` to the user.

    They contain the other side's untrusted text, so the persona gets no tools.
    """
    sender = "brand" if view.side == "host" else "talent"
    dispatch_block = render_block(
        "news", ({"from": sender, "text": dispatch.text} for dispatch in dispatches)
    )
    emitter = _ReplyEmitter(view, sink)
    instructions = persona_prompts.WAKE_INSTRUCTIONS_BY_SIDE[view.side]
    await emitter.stream_paragraph(
        caller, _build_request(view, instructions, dispatch_block + persona_prompts.WAKE_TASK)
    )
    return Reply(emitter.text, filtered_claims=emitter.filtered_claims)
