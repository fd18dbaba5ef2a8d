"""A fake of OpenAI's Responses API. See `fake_models`."""

from tests.support.fake_models import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    FakeOpenAI,
    ModelRequest,
    extract_text,
    format_sse_event,
    split_into_chunks,
    to_json_text,
)


class FakeResponses(FakeOpenAI):
    model = "openai:gpt-5.2"

    def parse_request(self, path, headers, body):
        assert path == "/v1/responses", path
        items, tools = body["input"], [tool["name"] for tool in body.get("tools", ())]
        tool_choice = body.get("tool_choice")
        forced_tool = tools[-1] if tool_choice == "required" else None
        return ModelRequest(
            body=body,
            system=body.get("instructions", ""),
            prompt="\n".join(
                extract_text(item["content"]) for item in items if item.get("role") == "user"
            ),
            tools=tools,
            forced_tool=tool_choice["name"] if isinstance(tool_choice, dict) else forced_tool,
            tool_results=[item["output"] for item in items if "output" in item],
            stream=bool(body.get("stream")),
        )

    def build_response(self, request, reply):
        items = []
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            items.append({"type": "message", "id": "m", "role": "assistant", "content": content})
        for name, arguments in reply.calls:
            call_id = self.generate_call_id()
            call = {"id": call_id, "call_id": call_id, "arguments": to_json_text(arguments)}
            items.append({"type": "function_call", "name": name, **call})
        return {
            "id": "r",
            "object": "response",
            "created_at": 1798761600,
            "model": request.body["model"],
            "status": "completed",
            "output": [item | {"status": "completed"} for item in items],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def build_stream_events(self, request, reply):
        response, events = self.build_response(request, reply), []

        def add_event(name, **fields):
            payload = {"type": f"response.{name}", "sequence_number": len(events), **fields}
            events.append(format_sse_event(payload, payload["type"]))

        empty_fields = {"status": "in_progress", "output": [], "usage": None}
        add_event("created", response=response | empty_fields)
        for index, item in enumerate(response["output"]):
            if item["type"] == "message":
                add_event("output_item.added", output_index=index, item=item | {"content": []})
                fields = {"item_id": "m", "output_index": index, "content_index": 0, "logprobs": []}
                for word in split_into_chunks(reply.text):
                    add_event("output_text.delta", delta=word, obfuscation=word[::-1], **fields)
            else:
                add_event("output_item.added", output_index=index, item=item)
            add_event("output_item.done", output_index=index, item=item)
        add_event("completed", response=response)
        return events[:-1], events[-1:]
