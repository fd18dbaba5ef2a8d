"""OAuth clients of the MCP server, their connections to accounts, and redirect URI rules."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Final
from urllib.parse import urlsplit

from zagent.domain.core.errors import InvalidError, ProblemError

MCP_PATH = "/mcp"
OAUTH_SCOPE: Final = "assistant"
MAX_REDIRECT_URIS = 10
MAX_URI_LENGTH = 500

# ASCII without userinfo, backslash or fragment, so a browser finds the host that the page showed.
_PATH_AND_QUERY = r"(?:[/?][\w\-.~:/?@!$&'()*+,;=%\[\]]*)?"
_PORT = r"(?::\d{1,5})?"
_HTTPS_URI_PATTERN = re.compile(rf"https://[A-Za-z0-9][\w.-]*{_PORT}{_PATH_AND_QUERY}", re.ASCII)
_LOOPBACK_URI_PATTERN = re.compile(
    rf"http://(localhost|127\.0\.0\.1|\[::1\]){_PORT}({_PATH_AND_QUERY})", re.ASCII
)


class OAuthError(ProblemError):
    """A rejected OAuth request. `code` is its RFC 6749 error code."""

    code = "invalid_request"


@dataclass(slots=True)
class OAuthClient:
    id: str
    """A generated id, or the URL of the client's metadata document."""
    name: str
    """Chosen by the client, and not verified."""
    redirect_uris: list[str]
    secret_hash: str | None
    """None for a public client."""
    expires_at: datetime

    def allows_redirect_uri(self, uri: str) -> bool:
        """Match exactly, except for a loopback port, which is chosen at run time (RFC 8252)."""
        return _remove_loopback_port(uri) in map(_remove_loopback_port, self.redirect_uris)


@dataclass(slots=True)
class OAuthConnection:
    """A user's consent that one client may use one account."""

    id: str
    account_id: str
    user_id: str | None
    client_id: str
    client_name: str
    """The name that the consent page showed."""
    redirect_uri: str
    code_hash: str
    code_challenge: str
    created_at: datetime
    expires_at: datetime
    """The expiry of the authorization code and then of the current refresh token."""
    family_hash: str | None = None
    """The hash of the prefix that all its refresh tokens share, which identifies a replayed one."""
    refresh_hash: str | None = None
    refreshed_at: datetime | None = None
    """None until the authorization code is redeemed."""

    @property
    def redirect_host(self) -> str:
        return get_uri_host(self.redirect_uri)


def get_uri_host(uri: str) -> str:
    return urlsplit(uri).hostname or ""


def is_https_uri(uri: str) -> bool:
    return len(uri) <= MAX_URI_LENGTH and bool(_HTTPS_URI_PATTERN.fullmatch(uri))


def is_loopback_uri(uri: str) -> bool:
    return len(uri) <= MAX_URI_LENGTH and bool(_LOOPBACK_URI_PATTERN.fullmatch(uri))


def _remove_loopback_port(uri: str) -> str:
    match = _LOOPBACK_URI_PATTERN.fullmatch(uri)
    return f"http://{match[1]}{match[2]}" if match else uri


def select_redirect_uris(uris: Iterable[str]) -> list[str]:
    """Return the HTTPS and loopback `uris`, which are the only kinds that MCP allows."""
    selected_uris = [uri for uri in uris if is_https_uri(uri) or is_loopback_uri(uri)]
    if not 1 <= len(selected_uris) <= MAX_REDIRECT_URIS:
        raise InvalidError(
            f"redirect_uris must hold 1 to {MAX_REDIRECT_URIS} https or loopback URIs of up to "
            f"{MAX_URI_LENGTH} ASCII characters, without a user name or fragment."
        )
    return selected_uris


def check_resource(resource: str | None, public_url: str) -> None:
    """Raise unless the RFC 8707 `resource` is omitted or names this MCP server."""
    expected_resource = public_url + MCP_PATH
    if resource and resource.removesuffix("/").lower() != expected_resource.lower():
        raise OAuthError(f"resource must be {expected_resource}.", code="invalid_target")
