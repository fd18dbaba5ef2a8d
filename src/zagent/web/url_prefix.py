"""The URL prefix that selects a request's account, and an operator's side of a demo room.

Routes and templates use paths without it. `UrlPrefixMiddleware` removes it from each request and
adds it to redirects, and `add_prefix_to_links` adds it to rendered HTML. A cookie cannot hold this
state, because all tabs share it.
"""

import re
from dataclasses import dataclass
from typing import cast

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zagent.domain.accounts.handles import build_account_path
from zagent.domain.core.values import Side

_PLAYGROUND_PATH = "/z-agent/playground"  # Shows both sides, so its URL names neither.
_SCOPE_KEY = "zagent.url_prefix"
_PREFIX_PATTERN = re.compile(r"(?:/as/([A-Za-z0-9-]+))?(?:/plays/(host|visitor))?(?=/|\Z)")
_UNPREFIXED_PATH_PATTERN = re.compile(
    r"/(?:as|static|sign-in|sign-out|metrics|healthz|mcp)(?:[/?#]|\Z)"
)
# Autoescaping replaces `"` in users' text, so only real attributes match.
_URL_ATTRIBUTE_PATTERN = re.compile(
    r'(\s(?:href|src|action|formaction|data-source|data-then)=")(/[^"]*)'
)


@dataclass(frozen=True)
class UrlPrefix:
    """`/as/<handle>`, then `/plays/<operator_side>`. Each part is optional."""

    handle: str | None = None
    operator_side: Side | None = None

    def __str__(self) -> str:
        side_path = f"/plays/{self.operator_side}" if self.operator_side else ""
        return build_account_path(self.handle, side_path) if self.handle else side_path

    def add_to_url(self, url: str) -> str:
        """Return `url` with this prefix, unless it is external, prefixed or needs no account."""
        if self.operator_side and url.startswith(_PLAYGROUND_PATH):
            return UrlPrefix(self.handle).add_to_url(url)
        is_local = url.startswith("/") and not url.startswith("//")
        return f"{self}{url}" if is_local and not _UNPREFIXED_PATH_PATTERN.match(url) else url


def get_url_prefix(request: Request) -> UrlPrefix:
    prefix: UrlPrefix = request.scope.get(_SCOPE_KEY, UrlPrefix())
    return prefix


def add_prefix_to_links(request: Request, html: str) -> str:
    """Add the prefix of `request` to each local link, image and form action in `html`."""
    prefix = get_url_prefix(request)
    if prefix == UrlPrefix():
        return html
    return _URL_ATTRIBUTE_PATTERN.sub(lambda match: match[1] + prefix.add_to_url(match[2]), html)


class UrlPrefixMiddleware:
    def __init__(self, app: ASGIApp, session_cookie: str) -> None:
        self._app = app
        self._session_cookie = session_cookie

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _PREFIX_PATTERN.match(scope["path"]) if scope["type"] == "http" else None
        if not match or not match[0]:
            return await self._app(scope, receive, send)
        path = scope["path"].removeprefix(match[0]) or "/"
        if _UNPREFIXED_PATH_PATTERN.match(path):
            # No route matches, so a proxy's rule for a path such as /metrics cannot be evaded.
            return await self._app(scope, receive, send)
        prefix = UrlPrefix(match[1], cast("Side | None", match[2]))
        scope.update({"path": path, _SCOPE_KEY: prefix})

        async def send_with_prefixed_location(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._add_prefix_to_location(Request(scope), MutableHeaders(scope=message))
            await send(message)

        return await self._app(scope, receive, send_with_prefixed_location)

    def _add_prefix_to_location(self, request: Request, headers: MutableHeaders) -> None:
        # After a sign-in or sign-out, the prefix would select an account of the previous session.
        changes_session = any(
            cookie.startswith(f"{self._session_cookie}=")
            for cookie in headers.getlist("set-cookie")
        )
        if (location := headers.get("location")) and not changes_session:
            # The router's trailing-slash redirect is an absolute URL.
            if location.startswith(base_url := str(request.base_url)):
                location = "/" + location.removeprefix(base_url).lstrip("/\\")
            headers["location"] = get_url_prefix(request).add_to_url(location)
