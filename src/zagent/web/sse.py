"""Server-sent events."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

import orjson
from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.types import Receive, Scope, Send

from zagent.domain.core.errors import ProblemError

PING_INTERVAL_SECONDS = 15
MAX_WRITE_BYTES = 1 << 16
"""The size at which buffered events are written, although more are available."""


def encode_event(name: str, data: object, event_id: int | None = None) -> bytes:
    last_event_id = None if event_id is None else str(event_id)
    return format_sse_event(event=name, data_str=orjson.dumps(data).decode(), id=last_event_id)


class _CoalescingResponse(EventSourceResponse):
    """Sends the chunks that are available without waiting in one socket write.

    A reply's last delta, its `done` event and the end of the body would otherwise take three.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sender = asyncio.create_task(self.stream_response(send), eager_start=True)
        listener = asyncio.create_task(self.listen_for_disconnect(receive))
        listener.add_done_callback(lambda _: sender.cancel())
        try:
            await sender
        except asyncio.CancelledError:
            if not listener.done():
                raise
            listener.result()
        finally:
            listener.cancel()

    async def stream_response(self, send: Send) -> None:
        await send(
            {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
        )
        chunks, buffer = aiter(self.body_iterator), b""

        async def read_chunk() -> Any:
            return await anext(chunks, None)

        while True:
            reader = asyncio.create_task(read_chunk(), eager_start=True)
            try:
                if buffer and (not reader.done() or len(buffer) >= MAX_WRITE_BYTES):
                    await send({"type": "http.response.body", "body": buffer, "more_body": True})
                    buffer = b""
                if (chunk := await reader) is None:
                    break
            finally:
                reader.cancel()
            buffer += chunk
        await send({"type": "http.response.body", "body": buffer})


def stream_events[T](
    items: AsyncGenerator[T], encode_item: Callable[[T], bytes | None]
) -> EventSourceResponse:
    """Return an SSE response that sends each item as encoded by `encode_item`.

    An item that encodes to None sends nothing, unless a keep-alive ping is due.
    """

    async def generate_body() -> AsyncGenerator[bytes]:
        last_send_time = time.monotonic()
        # The status is already sent, so an error just ends the stream. The client's next request
        # receives the error.
        with suppress(ProblemError):
            async with aclosing(items):
                async for item in items:
                    payload, now = encode_item(item), time.monotonic()
                    if payload or now - last_send_time > PING_INTERVAL_SECONDS:
                        last_send_time = now
                        yield payload or format_sse_event(comment="ping")

    headers = {"X-Accel-Buffering": "no"}
    return _CoalescingResponse(generate_body(), headers=headers)
