import json
from types import SimpleNamespace

import httpx2
import pytest

from tests.support.fake_anthropic import FakeAnthropic
from tests.support.fake_models import FakeOpenAI, ModelReply, format_sse_event
from tests.support.fake_responses import FakeResponses
from zagent.agents.delta_merging import enable_delta_merging

pytestmark = pytest.mark.anyio


async def read_merged_stream(*chunks):
    async def iterate_chunks():
        for chunk in chunks:
            yield chunk

    headers = {"content-type": "text/event-stream; charset=utf-8"}
    response = httpx2.Response(200, headers=headers, content=iterate_chunks())
    await enable_delta_merging(response)
    return await response.aread()


def parse_events(data):
    return [json.loads(line[6:]) for line in data.split(b"\n") if line.startswith(b"data: {")]


def format_chunk(delta, choice_fields=None, **fields):
    choice = {"index": 0, "delta": delta, **(choice_fields or {})}
    return format_sse_event({"choices": [choice], **fields})


@pytest.mark.parametrize("provider_class", [FakeOpenAI, FakeResponses, FakeAnthropic])
async def test_the_text_deltas_of_one_read_become_one_event(provider_class):
    request = SimpleNamespace(body={"model": "fake"})
    with provider_class() as server:
        events, final_events = server.build_stream_events(request, ModelReply("May is open."))

    data = await read_merged_stream(b"".join(events + final_events))

    assert b'"May is open."' in data and b'" is"' not in data
    assert data.endswith(b"".join(final_events))


async def test_text_is_intact_wherever_a_read_ends():
    words = ["a", "\n\n", "data: é", '"', "z"]
    data = b"".join(format_chunk({"content": word}, obfuscation=word) for word in words)

    for index in range(len(data)):
        events = parse_events(await read_merged_stream(data[:index], data[index:]))
        assert "".join(event["choices"][0]["delta"]["content"] for event in events) == "".join(
            words
        )


async def test_an_event_with_more_than_text_is_unchanged():
    text_event = format_chunk({"content": "a"})
    for event in [
        format_chunk({"content": "b", "reasoning_content": "c"}),
        format_chunk({"content": "b", "tool_calls": [{"index": 0}]}),
        format_chunk({"content": [{"type": "text", "text": "b"}]}),
        format_chunk({"content": "\ud83d"}),
        format_chunk({"refusal": "No."}),
        format_chunk(None),
        format_chunk({"content": "b"}, {"finish_reason": "length"}),
        format_chunk({"content": "b"}, usage={"completion_tokens": 1}),
        format_sse_event({"error": {"message": "Overloaded."}}),
        format_sse_event("[1]"),
        format_sse_event("{"),
        b": keep-alive\n\n",
        b"data: x\n" + text_event,
        text_event.replace(b"\n", b"\r\n") + b": end\n\n",
    ]:
        assert event * 2 in await read_merged_stream(text_event + event * 2 + text_event)


async def test_text_events_with_different_metadata_stay_separate():
    data = b"".join(format_chunk({"content": "a"}, model=name) for name in ("first", "second"))

    assert parse_events(await read_merged_stream(data)) == parse_events(data)
