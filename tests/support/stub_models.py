"""Stub models that replace the live model clients and return the replies that a test queues."""

import asyncio
import json
from collections import defaultdict, deque
from dataclasses import dataclass

from tests.support.fake_models import split_into_chunks, to_json_text
from zagent.agents.calls import Request, Response, ToolCall


@dataclass
class RecordedCall:
    """A request that a stub model received, with the role and side that sent it."""

    role: str
    side: str
    request: Request

    @property
    def prompt(self):
        request = self.request
        results = [result for step in request.steps for result in step.results]
        return "\n".join(
            [request.instructions, request.stable_context, request.fresh_context, *results]
        )

    def parse_block(self, tag):
        """Return the JSON values in the prompt's `<tag>` blocks."""
        blocks = (self.request.stable_context + self.request.fresh_context).split(f"<{tag}>\n")[1:]
        lines = (line for block in blocks for line in block.split(f"\n</{tag}>")[0].split("\n"))
        return [json.loads(line) for line in lines]


@dataclass
class StubReply:
    text: str = ""
    calls: tuple = ()
    output: dict | None = None
    delay: float = 0
    error: Exception | None = None


class StubModels:
    """A factory of stub models that records every request.

    A role with no queued reply and no default responder returns "Noted.", or empty output.
    """

    def __init__(self):
        self.recorded_calls = []
        self._queued_replies = defaultdict(deque)
        self._default_responders = {}

    def queue_reply(self, role, side, text="", *calls, **reply_fields):
        """Queue the reply to one model call. `calls` are (tool name, arguments) pairs."""
        self._queued_replies[role, side].append(StubReply(text, calls, **reply_fields))

    def set_default_responder(self, role, respond):
        """Reply with `respond(recorded_call)` when no reply is queued.

        Role "*" matches all roles.
        """
        self._default_responders[role] = respond

    def list_prompts(self, role=None, side=None):
        return [
            call.prompt
            for call in self.recorded_calls
            if role in (None, call.role) and side in (None, call.side)
        ]

    def __call__(self, role, side):
        return _StubModel(self, role, side)

    def handle_call(self, call):
        """Record `call` and return the next queued reply, or the default one."""
        self.recorded_calls.append(call)
        if replies := self._queued_replies[call.role, call.side]:
            return replies.popleft()
        responder = self._default_responders.get(call.role) or self._default_responders.get("*")
        return responder(call) if responder else StubReply("" if call.request.steps else "Noted.")


@dataclass
class _StubModel:
    stub_models: StubModels
    role: str
    side: str
    name: str = "puppet"

    async def complete(self, request, on_text=None):
        reply = self.stub_models.handle_call(RecordedCall(self.role, self.side, request))
        await asyncio.sleep(reply.delay)
        text, calls = reply.text, reply.calls
        if request.output:
            text, calls = "", [(request.output.name, reply.output or {})]
        for word in split_into_chunks(text) if on_text else ():
            on_text(word)
        if reply.error:
            raise reply.error
        tool_calls = (
            ToolCall(f"call_{index}", name, to_json_text(args))
            for index, (name, args) in enumerate(calls)
        )
        return Response(self.name, text, tuple(tool_calls), 100, 10, 0.001)
