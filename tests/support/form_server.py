"""A loopback HTTP server that accepts form data and responds with JSON, like Stripe and Twilio."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


class FormServer:
    """Subclasses define `handle_request(method, path, form, headers) -> (status, body)`.

    `stop()` then `start()` simulates an outage on the same port. If `failure_status` is set, every
    request gets that status. The next `responses_to_drop` POSTs take effect but get no response.
    """

    def __init__(self):
        self.port, self.failure_status, self.responses_to_drop = 0, None, 0
        self._server, self._lock = None, threading.Lock()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.fake, self.port = self, self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop(self, *_):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    __enter__, __exit__ = start, stop


def _flatten_json(value, name=""):
    """Yield the form fields that encode the JSON object `value`, such as `a[b]=true`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten_json(item, f"{name}[{key}]" if name else key)
    else:
        yield name, value if isinstance(value, str) else json.dumps(value)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fake = self.server.fake
        path, _, query = self.path.partition("?")
        request_body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.headers.get("Content-Type") == "application/json":
            form = dict(_flatten_json(json.loads(request_body or "{}")))
        else:
            form = dict(parse_qsl(request_body or query, keep_blank_values=True))
        with fake._lock:
            if fake.failure_status:
                status, body = (
                    fake.failure_status,
                    {"message": "Outage", "error": {"type": "api_error"}},
                )
            else:
                status, body = fake.handle_request(self.command, path, form, self.headers)
            if self.command == "POST" and fake.responses_to_drop:
                fake.responses_to_drop -= 1
                return
            content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        with suppress(OSError):  # The client may have timed out and disconnected.
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass
