"""The socket writes of an event stream, and its end when the client disconnects."""

import asyncio

import pytest

from zagent.web.sse import MAX_WRITE_BYTES, stream_events

pytestmark = pytest.mark.anyio


async def collect_writes(chunks, disconnect_event):
    writes = []

    async def receive():
        await disconnect_event.wait()
        return {"type": "http.disconnect"}

    async def send(message):
        if "body" in message:
            writes.append((message["body"], message.get("more_body", False)))

    await stream_events(chunks, lambda chunk: chunk)({"type": "http"}, receive, send)
    return writes


async def test_events_share_a_write_until_the_stream_waits_or_the_buffer_is_full():
    large_chunk = b"x" * MAX_WRITE_BYTES

    async def generate_chunks():
        yield b"first"
        await asyncio.sleep(0)
        for chunk in (large_chunk, b"delta ", b"done"):
            yield chunk

    writes = await collect_writes(generate_chunks(), asyncio.Event())

    assert writes == [(b"first", True), (large_chunk, True), (b"delta done", False)]


async def test_a_disconnect_closes_a_waiting_stream():
    disconnect_event, close_event = asyncio.Event(), asyncio.Event()

    async def generate_chunks():
        try:
            yield b"first"
            disconnect_event.set()
            await asyncio.Event().wait()
        finally:
            close_event.set()

    assert await collect_writes(generate_chunks(), disconnect_event) == [(b"first", True)]
    assert close_event.is_set()
