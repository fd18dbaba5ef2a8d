"""Extracts the links from a message and fetches them, from public addresses only."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

lazy import httpx2
lazy from httpx2 import Response
lazy from pydantic_ai.models import safe_download

from zagent.domain.core.errors import PermanentError, TransientError

MAX_URL_LENGTH = 2048
_MAX_REDIRECTS = 5
_TRANSIENT_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504, *range(520, 525)})
_LINK_PATTERN = re.compile(
    r"""(?:https?://|(?<![\w@./-])www\.)[^\s<>"`|“”‘’«»，。\x00-\x1f]+""", re.I
)
_OPENING_BRACKETS = {")": "(", "]": "[", "}": "{"}

# `safe_download` raises a plain ValueError for all of these, so only the message distinguishes
# them.
_MESSAGES_BY_ERROR_PREFIX = {
    "Access to": "The link does not lead to a public address.",
    "DNS resolution": "The link's site does not exist.",
    "Too many redirects": "The link redirects too many times.",
    "Download exceeds": "The page is larger than {max_bytes:,} bytes.",
    "Unsupported content-encoding": "The page is compressed in a way that cannot be read.",
    "Redirect response": "The link redirects to nowhere.",
}
_INVALID_LINK_MESSAGE = "The link is not a valid http or https address."


class UnreadablePageError(PermanentError):
    """Its message is shown to the user who sent the link."""


@dataclass(frozen=True)
class FetchedPage:
    url: str
    """The final URL, after redirects."""
    media_type: str
    data: bytes
    charset: str | None = None
    """The charset from the Content-Type header."""


def find_links(text: str, limit: int = 3) -> list[str]:
    """Return the first `limit` distinct URLs in `text`, without trailing punctuation."""
    links: list[str] = []
    # In Markdown's [text](link) the text is often a link too.
    for match in _LINK_PATTERN.finditer(text.replace("](", "] (")):
        if len(links) >= limit:
            break
        link = _strip_trailing_punctuation(match[0])
        if match[0][0] in "wW":
            link = f"https://{link}" if len(link) > len("www.") else ""
        if link.partition("://")[2] and link not in links:
            links.append(link)
    return links


async def fetch_page(url: str, *, timeout_seconds: float, max_bytes: int) -> FetchedPage:
    requested_urls: list[str] = []
    response = await _download_url(url, requested_urls.append, timeout_seconds, max_bytes)
    if not response.content:
        raise UnreadablePageError("The page is empty.")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return FetchedPage(
        requested_urls[-1],
        media_type or "application/octet-stream",
        response.content,
        response.charset_encoding,
    )


class _DownloadAbortedError(Exception):
    """Aborts a download after its checks pass and before its first request."""


async def check_public_url(url: str, *, timeout_seconds: float = 5) -> None:
    """Raise the error with which `fetch_page` would reject `url`. Sends no HTTP request."""

    def abort_download(_: str) -> None:
        raise _DownloadAbortedError

    with contextlib.suppress(_DownloadAbortedError):
        await _download_url(url, abort_download, timeout_seconds, max_bytes=0)


async def _download_url(
    url: str, before_request: Callable[[str], None], timeout_seconds: float, max_bytes: int
) -> Response:
    # `safe_download` validates and pins each request's IP address, but allows any port.
    def check_request(request: Any) -> None:
        _validate_url(request.url)
        before_request(request.url)

    # Resolve the lazy import here, so that it does not count against `timeout_seconds`.
    download = safe_download
    try:
        _validate_url(url)
        async with asyncio.timeout(timeout_seconds):
            return await download(
                url,
                max_redirects=_MAX_REDIRECTS,
                max_bytes=max_bytes,
                headers={"User-Agent": "zagent"},
                per_request_headers=check_request,
            )
    except TimeoutError, httpx2.TimeoutException:
        raise TransientError("The site did not answer in time.") from None
    except httpx2.HTTPStatusError as error:
        cause = _describe_http_status(error.response.status_code)
        if error.response.status_code in _TRANSIENT_STATUSES:
            raise TransientError(cause) from None
    except httpx2.HTTPError, OSError:
        raise TransientError("The site could not be reached, or broke off.") from None
    except (ValueError, httpx2.InvalidURL) as error:
        if getattr(error.__cause__, "errno", None) == socket.EAI_AGAIN:
            raise TransientError("The link's site cannot be looked up now.") from None
        matching_messages = (
            message
            for prefix, message in _MESSAGES_BY_ERROR_PREFIX.items()
            if str(error).startswith(prefix)
        )
        cause = next(matching_messages, _INVALID_LINK_MESSAGE).format(max_bytes=max_bytes)
    raise UnreadablePageError(cause)


def _validate_url(url: str) -> None:
    if len(url) > MAX_URL_LENGTH:
        raise UnreadablePageError(f"The link is longer than {MAX_URL_LENGTH:,} characters.")
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise UnreadablePageError("The link holds a user name or password. Send one without.")
    if parts.port not in (None, 80, 443):
        raise UnreadablePageError("The link uses a port other than 80 or 443.")


def _describe_http_status(status: int) -> str:
    if status in (401, 403):
        return f"The page needs a sign-in or turns programs away (HTTP {status})."
    if status in (404, 410):
        return f"The page does not exist (HTTP {status})."
    return f"The site answered with an error (HTTP {status})."


def _strip_trailing_punctuation(link: str) -> str:
    unmatched_counts = {
        closing_bracket: link.count(closing_bracket) - link.count(opening_bracket)
        for closing_bracket, opening_bracket in _OPENING_BRACKETS.items()
    }
    length = len(link)
    for character in reversed(link):
        if unmatched_counts.get(character, 0) > 0:
            unmatched_counts[character] -= 1
        elif character not in ".,;:!?'*…":
            break
        length -= 1
    return link[:length]
