"""Anthropic's Messages API on loopback. See fake_models for how to use it."""

import re

from tests.support.fake_models import (
    API_KEY,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    FakeProvider,
    ModelRequest,
    extract_text,
    format_sse_event,
    split_into_chunks,
    to_json_text,
)


def format_event(event_type, **fields):
    return format_sse_event({"type": event_type, **fields}, event_type)


class FakeAnthropic(FakeProvider):
    model = "anthropic:claude-sonnet-5-5"

    @property
    def env(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": API_KEY}

    def parse_request(self, path, headers, body):
        assert path.partition("?")[0] == "/v1/messages", path
        assert headers["authorization"] == f"Bearer {API_KEY}" and headers["anthropic-version"]
        assert body["max_tokens"] > 0
        results, pending_call_ids = [], []
        for index, message in enumerate(body["messages"]):
            assert message["role"] == ("user", "assistant")[index % 2]
            for block in message["content"]:
                if block["type"] == "text":
                    assert block["text"].strip(), "a text block is blank"
                elif block["type"] == "tool_use":
                    assert isinstance(block["input"], dict)
                    assert re.fullmatch(r"[\w-]+", block["id"])
                    pending_call_ids.append(block["id"])
                elif block["type"] == "tool_result":
                    pending_call_ids.remove(block["tool_use_id"])
                    results.append(extract_text(block["content"]))
        assert not pending_call_ids, "a tool call has no result"
        assert all(tool["input_schema"]["type"] == "object" for tool in body.get("tools", ()))
        tools = [tool["name"] for tool in body.get("tools", ())]
        tool_choice = body.get("tool_choice", {})
        return ModelRequest(
            body=body,
            system=extract_text(body.get("system")),
            prompt=extract_text(body["messages"][0]["content"]),
            tools=tools,
            forced_tool=tools[-1] if tool_choice.get("type") == "any" else tool_choice.get("name"),
            tool_results=results,
            stream=bool(body.get("stream")),
        )

    def build_response(self, request, reply):
        blocks = [{"type": "text", "text": reply.text}] if reply.text else []
        blocks += [self._build_tool_use(name, arguments) for name, arguments in reply.calls]
        return self._build_message(request, blocks, self._get_stop_reason(reply), OUTPUT_TOKENS)

    def build_stream_events(self, request, reply):
        blocks = []
        if reply.text:
            deltas = [
                {"type": "text_delta", "text": word} for word in split_into_chunks(reply.text)
            ]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for name, arguments in reply.calls:
            halves = to_json_text(arguments)[:5], to_json_text(arguments)[5:]
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
            blocks.append((self._build_tool_use(name, {}), deltas))
        events = [format_event("message_start", message=self._build_message(request, [], None, 1))]
        for index, (block, deltas) in enumerate(blocks):
            events.append(format_event("content_block_start", index=index, content_block=block))
            events += [
                format_event("content_block_delta", index=index, delta=delta) for delta in deltas
            ]
            events.append(format_event("content_block_stop", index=index))
        stop_delta = {"stop_reason": self._get_stop_reason(reply), "stop_sequence": None}
        usage = {"output_tokens": OUTPUT_TOKENS}
        return events, [
            format_event("message_delta", delta=stop_delta, usage=usage),
            format_event("message_stop"),
        ]

    def _build_tool_use(self, name, arguments):
        return {"type": "tool_use", "id": self.generate_call_id(), "name": name, "input": arguments}

    def _get_stop_reason(self, reply):
        if reply.finish_reason:
            return {"length": "max_tokens", "content_filter": "refusal"}[reply.finish_reason]
        return "tool_use" if reply.calls else "end_turn"

    def _build_message(self, request, blocks, stop_reason, output_tokens):
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": blocks,
            "stop_reason": stop_reason,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": output_tokens},
        }
