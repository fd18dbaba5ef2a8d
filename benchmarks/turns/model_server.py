"""An OpenAI-compatible server with negligible overhead: `python -m ... PORT [DELAY_SECONDS]`."""

import asyncio
import json
import re
import sys

REPLY = (
    "Thanks for the detail. That sounds like a good fit, and I can price it as soon as I know how "
    "many posts you want, by when, and whether you will run any of them as paid ads."
)
_USAGE = {"prompt_tokens": 1000, "completion_tokens": 40, "total_tokens": 1040}
_CONTENT_LENGTH_PATTERN = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_STREAM_FLAG_PATTERN = re.compile(rb'"stream": ?true')
_MESSAGE_NUMBER_PATTERN = re.compile(rb'\\"n\\":(\d+),\\"from\\":\\"brand')
_TURN_NUMBER_PATTERN = re.compile(rb"Point (\d+), about")


def _format_envelope(object_type, choices, **extra_fields):
    metadata = {"id": "c", "object": object_type, "created": 1798761600, "model": "fake"}
    return json.dumps({**metadata, "choices": choices, **extra_fields})


def _encode_sse_chunk(data):
    line = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(line), line)


def _encode_delta(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return _encode_sse_chunk(_format_envelope("chat.completion.chunk", [choice]))


_STREAM_RESPONSE = b"".join(
    [
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
        _encode_delta({"role": "assistant", "content": ""}),
        *(_encode_delta({"content": word}) for word in re.findall(r"\s*\S+", REPLY)),
        _encode_delta({}, "stop"),
        _encode_sse_chunk(_format_envelope("chat.completion.chunk", [], usage=_USAGE)),
        _encode_sse_chunk("[DONE]"),
        b"0\r\n\r\n",
    ]
)


def _build_memory_response(body):
    """Return a response with a fact that changes every turn, so both servers must store it."""
    message_number = int((_MESSAGE_NUMBER_PATTERN.findall(body) or [len(body)])[-1])
    turn_number = int((_TURN_NUMBER_PATTERN.findall(body) or [0])[-1])
    fact = {
        "path": f"campaign.detail_{message_number % 20}",
        "value": f"point {turn_number}",
        "message": message_number,
    }
    function = {"name": "answer", "arguments": json.dumps({"facts": [fact]})}
    calls = [{"id": "call_1", "type": "function", "function": function}]
    message = {"role": "assistant", "content": None, "tool_calls": calls}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    data = _format_envelope("chat.completion", [choice], usage=_USAGE).encode()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % len(data) + data


async def run_server(port, delay):
    async def handle_connection(reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(_CONTENT_LENGTH_PATTERN.search(head)[1]))
                if delay:
                    await asyncio.sleep(delay)
                writer.write(
                    _STREAM_RESPONSE
                    if _STREAM_FLAG_PATTERN.search(body)
                    else _build_memory_response(body)
                )
        except asyncio.IncompleteReadError, ConnectionError:
            writer.close()

    server = await asyncio.start_server(handle_connection, "127.0.0.1", port, backlog=2048)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(run_server(int(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 0))
