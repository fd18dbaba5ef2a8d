"""Fake model provider APIs on loopback, for use with the real clients.

Use one as a context manager: `with FakeOpenAI(lambda request: ModelReply("Hello.")) as fake`.
Configure the client with `fake.env` and `fake.model`, and inspect `fake.requests` afterwards.

`respond` runs in the connection's thread, so it may block. A request that the real provider would
reject gets a 400. That, or an exception in `respond`, fails the test when the block exits.
"""

import contextlib
import itertools
import json
import re
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

API_KEY = "sk-fake-key"
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100


@dataclass
class ModelReply:
    text: str = ""
    calls: Sequence = ()
    """(tool name, arguments) pairs. The arguments are a dict or raw text."""
    delay: float = 0
    """Seconds before the first byte."""
    pause: float = 0
    """Seconds between streamed events."""
    include_usage: bool = True
    """OpenAI only: False omits the token counts."""
    finish_reason: str | None = None
    """`length` or `content_filter`, which each fake sends in its provider's terms."""
    url_statuses: dict = field(default_factory=dict)
    """Google only: the URL Context status to report for each URL."""


@dataclass
class HttpFailure:
    """An HTTP error response that, like a real one, echoes the prompt and the API key."""

    status: int = 429
    error_fields: dict = field(default_factory=dict)


@dataclass
class TruncatedStream:
    """Streams `text`, then drops the connection or, if `close_cleanly`, ends the response
    normally.
    """

    text: str = ""
    close_cleanly: bool = False


@dataclass
class StalledStream:
    """Streams `text`, if any, then sends nothing until the fake provider is closed."""

    text: str = ""


@dataclass
class ModelRequest:
    body: dict
    system: str
    prompt: str
    tools: list
    forced_tool: str | None
    tool_results: list
    stream: bool


def split_into_chunks(text):
    """Split `text` into one chunk per word, preserving whitespace."""
    return re.findall(r"\s*\S+|\s+", text)


def to_json_text(value):
    """Serialize `value` as JSON, unless it is already a string."""
    return value if isinstance(value, str) else json.dumps(value)


def extract_text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if "text" in part)


def format_sse_event(data, event=None):
    event_line = f"event: {event}\n" if event else ""
    return f"{event_line}data: {to_json_text(data)}\n\n".encode()


def _reject_json_constant(name):
    raise AssertionError(f"{name} is not JSON")


def parse_strict_json(text):
    """Parse JSON, rejecting NaN and Infinity."""
    return json.loads(text, parse_constant=_reject_json_constant)


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.fake = self.server.fake
        self.fake.connections.add(self.connection)
        with contextlib.suppress(OSError):
            super().handle()
        self.fake.connections.discard(self.connection)

    def log_message(self, *args):
        pass

    def do_POST(self):
        fake = self.fake
        request_body = self.rfile.read(int(self.headers["content-length"]))
        if fake.is_down:
            self.close_connection = True
            return
        try:
            request = fake.parse_request(self.path, self.headers, parse_strict_json(request_body))
            fake.requests.append(request)
            reply = fake.respond(request)
            assert isinstance(reply, ModelReply | HttpFailure | TruncatedStream | StalledStream), (
                f"cannot send {reply!r}"
            )
        except Exception as error:
            fake.errors.append(error)
            self.send_json(400, {"error": {"message": repr(error)}})
            return
        if isinstance(reply, HttpFailure):
            message = f"Refused {request.prompt} for {API_KEY}"
            error = {"code": reply.status, "message": message} | reply.error_fields
            self.send_json(reply.status, {"error": error})
        elif isinstance(reply, ModelReply):
            self.send_reply(request, reply)
        else:
            self.send_incomplete_reply(request, reply)

    def send_reply(self, request, reply):
        if reply.delay:
            self.fake.closed.wait(reply.delay)
        if request.stream:
            events, final_events = self.fake.build_stream_events(request, reply)
            self.send_events(events + final_events, reply.pause, end=True)
        else:
            self.send_json(200, self.fake.build_response(request, reply))

    def send_incomplete_reply(self, request, failure):
        close_cleanly = isinstance(failure, TruncatedStream) and failure.close_cleanly
        if request.stream and (failure.text or close_cleanly):
            events, _ = self.fake.build_stream_events(request, ModelReply(failure.text))
            self.send_events(events, 0, end=close_cleanly)
        if isinstance(failure, StalledStream):
            self.fake.closed.wait()
        self.close_connection = True

    def format_response_head(self, status, *headers):
        return "\r\n".join([f"HTTP/1.1 {status} Fake", *headers, "", ""]).encode()

    def send_json(self, status, body):
        data = json.dumps(body).encode()
        headers = ("content-type: application/json", f"content-length: {len(data)}")
        self.wfile.write(self.format_response_head(status, *headers, "retry-after-ms: 1") + data)

    def send_events(self, events, pause, *, end):
        self.wfile.write(
            self.format_response_head(
                200, "content-type: text/event-stream", "transfer-encoding: chunked"
            )
        )
        for event in events:
            self.fake.before_event(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
            if pause:
                self.fake.closed.wait(pause)
        if end:
            self.wfile.write(b"0\r\n\r\n")


class FakeProvider:
    """Subclasses implement `parse_request`, `build_response` and `build_stream_events`."""

    path = ""

    def __init__(self, respond=lambda request: ModelReply("Hello."), *, port=0):
        self.respond = respond
        self.before_event = lambda event: None
        self.requests = []
        self.errors = []
        self.connections = set()
        self.is_down = False
        self.closed = threading.Event()
        self._ids = itertools.count(1)
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}{self.path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, exc_type, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        self.start_outage()
        if self.errors:
            raise self.errors[0]

    def start_outage(self):
        """Drop open connections, and every new request until `end_outage` is called."""
        self.is_down = True
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def end_outage(self):
        self.is_down = False

    def generate_call_id(self):
        return f"call_{next(self._ids)}"


class FakeOpenAI(FakeProvider):
    """OpenAI's Chat Completions API."""

    path = "/v1"
    model = "openai-chat:fake"

    @property
    def env(self):
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": API_KEY}

    def parse_request(self, path, headers, body):
        assert path == "/v1/chat/completions", path
        assert body["model"]
        pending_call_ids = []
        for message in body["messages"]:
            if message["role"] == "tool":
                pending_call_ids.remove(message["tool_call_id"])
                continue
            assert not pending_call_ids, "a tool call has no result"
            for call in message.get("tool_calls", ()):
                assert isinstance(parse_strict_json(call["function"]["arguments"]), dict)
                pending_call_ids.append(call["id"])
        assert not pending_call_ids, "a tool call has no result"
        functions = [tool["function"] for tool in body.get("tools", ())]
        assert all(function["parameters"]["type"] == "object" for function in functions)
        tools = [function["name"] for function in functions]
        tool_choice = body.get("tool_choice")
        forced_tool = tools[-1] if tool_choice == "required" else None

        def list_texts_by_role(*roles):
            return [
                extract_text(message["content"])
                for message in body["messages"]
                if message["role"] in roles
            ]

        return ModelRequest(
            body=body,
            system="\n".join(list_texts_by_role("system", "developer")),
            prompt="\n".join(list_texts_by_role("user")),
            tools=tools,
            forced_tool=tool_choice["function"]["name"]
            if isinstance(tool_choice, dict)
            else forced_tool,
            tool_results=list_texts_by_role("tool"),
            stream=bool(body.get("stream")),
        )

    def build_response(self, request, reply):
        message = {"role": "assistant", "content": reply.text or None}
        if reply.calls:
            message["tool_calls"] = [
                self._build_tool_call(name, to_json_text(args)) for name, args in reply.calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": self._get_finish_reason(reply)}
        return self._build_envelope(request, "chat.completion", [choice]) | self._build_usage(reply)

    def build_stream_events(self, request, reply):
        """Return the content events and the final events of a streamed reply."""

        def format_chunk(delta, finish_reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return format_sse_event(
                self._build_envelope(request, "chat.completion.chunk", [choice])
            )

        events = [format_chunk({"role": "assistant", "content": ""})]
        events += [format_chunk({"content": word}) for word in split_into_chunks(reply.text)]
        for index, (name, arguments) in enumerate(reply.calls):
            text = to_json_text(arguments)
            first_part, second_part = (
                self._build_tool_call(name, text[:5]),
                {"function": {"arguments": text[5:]}},
            )
            events += [
                format_chunk({"tool_calls": [{"index": index} | part]})
                for part in (first_part, second_part)
            ]
        usage = self._build_envelope(request, "chat.completion.chunk", []) | self._build_usage(
            reply
        )
        return events, [
            format_chunk({}, self._get_finish_reason(reply)),
            format_sse_event(usage),
            format_sse_event("[DONE]"),
        ]

    def _build_tool_call(self, name, arguments):
        function = {"name": name, "arguments": arguments}
        return {"id": self.generate_call_id(), "type": "function", "function": function}

    def _get_finish_reason(self, reply):
        return reply.finish_reason or ("tool_calls" if reply.calls else "stop")

    def _build_envelope(self, request, object_type, choices):
        model = request.body["model"]
        return {
            "id": "c",
            "object": object_type,
            "created": 1798761600,
            "model": model,
            "choices": choices,
        }

    def _build_usage(self, reply):
        counts = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return (
            {"usage": counts | {"total_tokens": sum(counts.values())}}
            if reply.include_usage
            else {}
        )
