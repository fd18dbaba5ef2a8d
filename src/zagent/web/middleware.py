"""Middleware that checks origin, body size and JSON depth, and adds security headers."""

import re
import time
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zagent.domain.core.errors import ForbiddenError, InvalidError, ProblemError, TooLargeError
from zagent.web.error_handlers import build_error_response
from zagent.web.metrics import record_request_duration

MAX_BODY_BYTES = 1 << 20
MAX_UPLOAD_BYTES = 36 << 20  # A 25 MB file, base64-encoded in an email.
MAX_JSON_DEPTH = 32
MAX_JSON_VALUES = 10_000  # Each validation error costs about 1 kB.

_UPLOAD_PATH_SUFFIXES = ("/assets", "/import", "/media-kit/photo")

BASE_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_CONTENT_SECURITY_POLICY = (
    f"{BASE_CONTENT_SECURITY_POLICY}; "
    "form-action 'self' https://checkout.stripe.com https://connect.stripe.com"
)
_SECURITY_HEADERS = {
    b"content-security-policy": _CONTENT_SECURITY_POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}
_JSON_STRING_PATTERN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NON_BRACKET_BYTES = bytes(byte for byte in range(256) if byte not in b"[]{}")


def is_json_too_deep(body: bytes) -> bool:
    if body.count(b"[") + body.count(b"{") <= MAX_JSON_DEPTH:
        return False
    depth = 0
    for bracket in _JSON_STRING_PATTERN.sub(b"", body).translate(None, _NON_BRACKET_BYTES):
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_JSON_DEPTH:
            return True
    return False


def _check_json_limits(body: bytes) -> None:
    if is_json_too_deep(body):
        raise InvalidError(f"JSON may be nested at most {MAX_JSON_DEPTH} deep.")
    has_many_commas = body.count(b",") >= MAX_JSON_VALUES
    if has_many_commas and _JSON_STRING_PATTERN.sub(b"", body).count(b",") >= MAX_JSON_VALUES:
        raise TooLargeError(f"JSON may hold at most {MAX_JSON_VALUES:,} values.")


def _build_size_error(limit: int) -> TooLargeError:
    explanation = (
        "A file may be at most 25 MB" if limit == MAX_UPLOAD_BYTES else "The limit is 1 MB"
    )
    return TooLargeError(f"This request is too large. {explanation}.")


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, public_url: str) -> None:
        self._app = app
        self._public_host = urlsplit(public_url).netloc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        start_time = time.perf_counter()

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                record_request_duration(scope, message["status"], time.perf_counter() - start_time)
                missing_names = _SECURITY_HEADERS.keys() - {name for name, _ in message["headers"]}
                message["headers"] = [
                    *message["headers"],
                    *((name, _SECURITY_HEADERS[name]) for name in missing_names),
                ]
            await send(message)

        request = Request(scope)
        try:
            if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
                raise InvalidError("An address cannot hold a NUL character.")
            if scope["method"] not in ("GET", "HEAD", "OPTIONS"):
                self._require_same_origin(request)
                receive = self._limit_request_body(request, receive)
        except ProblemError as error:
            return await build_error_response(request, error)(
                scope, receive, send_with_security_headers
            )
        return await self._app(scope, receive, send_with_security_headers)

    def _require_same_origin(self, request: Request) -> None:
        """Reject cross-site requests (CSRF) that carry no bearer token.

        Browsers set `Sec-Fetch-Site` and `Origin`, and a page cannot forge either header.
        """
        headers = request.headers
        if headers.get("authorization", "").lower().startswith("bearer "):
            return
        if fetch_site := headers.get("sec-fetch-site"):
            is_same_origin = fetch_site in ("same-origin", "none")
        else:
            origin = headers.get("origin")
            allowed_hosts = (headers.get("host"), self._public_host)
            is_same_origin = origin is None or origin.partition("://")[2] in allowed_hosts
        if not is_same_origin:
            raise ForbiddenError("This request came from another site.", code="cross_site")

    def _limit_request_body(self, request: Request, receive: Receive) -> Receive:
        """Wrap `receive` so that it enforces the body size and JSON limits."""
        # FastAPI's `max_body_size` answers in plain text, and the API promises problem objects.
        content_type = request.headers.get("content-type", "").lower()
        path = request.scope["path"]
        is_file = content_type.startswith("multipart/form-data") and path.endswith(
            _UPLOAD_PATH_SUFFIXES
        )
        is_upload = is_file or path.endswith("/z-agent/inbound/email")
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES
        content_length = request.headers.get("content-length", "")
        if content_length.isdecimal() and (len(content_length) > 12 or int(content_length) > limit):
            raise _build_size_error(limit)
        is_json = not is_upload and ("json" in content_type or not content_type)
        size, chunks = 0, []
        request.state.is_upload = is_upload

        async def receive_within_limits() -> Message:
            nonlocal size
            message = await receive()
            if message["type"] == "http.request":
                size += len(body := message.get("body", b""))
                request.state.body_size = size
                if size > limit:
                    raise _build_size_error(limit)
                if is_json:
                    chunks.append(body)
                    if not message.get("more_body"):
                        _check_json_limits(b"".join(chunks))
            return message

        return receive_within_limits
