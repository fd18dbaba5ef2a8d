"""Merges the consecutive text deltas of one socket read into a single server-sent event.

The client libraries spend about 0.15 ms of CPU on each event. No event waits for a later one, so
merging delays no token, and the more loaded the process is, the more it saves.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, override

import httpx2
import orjson

_EVENT_SEPARATOR = b"\n\n"
_DATA_PREFIX = b"data: "

# OpenAI varies these fields between otherwise equal events. A merged event has the last values.
_VARYING_FIELDS = ("obfuscation", "sequence_number")


@dataclass(slots=True)
class _TextDelta:
    """A parsed event, with its text and `_VARYING_FIELDS` moved out of `payload`."""

    header: bytes
    payload: dict[str, Any]
    container: dict[str, Any]
    """The object in `payload` whose `key` held the text."""
    key: str
    text: str
    varying_fields: dict[str, Any]

    def encode_event(self) -> bytes:
        self.container[self.key] = self.text
        return self.header + _DATA_PREFIX + orjson.dumps(self.payload | self.varying_fields)


def _find_text_field(payload: Any) -> tuple[dict[str, Any], str] | None:
    """Return the object and key that hold the text, if `payload` adds nothing else."""
    if "choices" in payload:  # Chat Completions.
        [choice] = payload["choices"]
        delta = choice["delta"]
        if payload.get("usage") or choice.get("finish_reason") or choice.get("logprobs"):
            return None
        if len(delta) > 1:
            # Without the role and null fields, the first event equals the following ones.
            delta = {key: value for key, value in delta.items() if value is not None}
            delta.pop("role", None)
            choice["delta"] = delta
        return (delta, "content") if len(delta) == 1 else None
    if payload["type"] == "response.output_text.delta" and not payload.get("logprobs"):
        return payload, "delta"
    if payload["type"] == "content_block_delta" and payload["delta"]["type"] == "text_delta":
        return payload["delta"], "text"
    return None


def _parse_text_delta(event: bytes) -> _TextDelta | None:
    header, _, data = event.partition(_DATA_PREFIX)
    if b"\n" in data or header[-1:] not in (b"", b"\n") or b"data" in header:
        return None
    try:
        payload = orjson.loads(data)
        if (text_field := _find_text_field(payload)) is None:
            return None
        container, key = text_field
        text, container[key] = container[key], ""
    except ValueError, LookupError, TypeError, AttributeError:
        return None  # The client library handles or reports any other shape.
    if not isinstance(text, str):
        return None
    varying_fields = {name: payload.pop(name) for name in _VARYING_FIELDS if name in payload}
    return _TextDelta(header, payload, container, key, text, varying_fields)


def merge_text_deltas(events: list[bytes]) -> list[bytes]:
    """Merge each run of `events` that are equal apart from their text."""
    items: list[bytes | _TextDelta] = []
    previous = None
    for event in events:
        delta = _parse_text_delta(event)
        if (
            delta
            and previous
            and (delta.header, delta.payload) == (previous.header, previous.payload)
        ):
            previous.text += delta.text
            previous.varying_fields = delta.varying_fields
        else:
            items.append(delta or event)
            previous = delta
    return [item if isinstance(item, bytes) else item.encode_event() for item in items]


class _MergingStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    @override
    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_at_event_start = True
        async for chunk in self._stream:
            # An event that spans two reads passes through unchanged.
            *events, remainder = chunk.split(_EVENT_SEPARATOR)
            start = 0 if is_at_event_start else 1
            is_at_event_start = bool(events) and not remainder
            if len(events) - start > 1:
                events[start:] = merge_text_deltas(events[start:])
                yield _EVENT_SEPARATOR.join([*events, remainder])
            else:
                yield chunk

    @override
    async def aclose(self) -> None:
        await self._stream.aclose()


async def enable_delta_merging(response: httpx2.Response) -> None:
    """A response hook for an httpx2 client."""
    if (
        response.headers.get("content-type", "").startswith("text/event-stream")
        and "content-encoding" not in response.headers
        and isinstance(response.stream, httpx2.AsyncByteStream)
    ):
        response.stream = _MergingStream(response.stream)
