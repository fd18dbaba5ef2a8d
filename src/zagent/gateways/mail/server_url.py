"""Parses a mail server URL into its host, credentials and TLS mode."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Literal
from urllib.parse import unquote, urlsplit

from zagent.domain.core.email_addresses import encode_domain
from zagent.domain.core.errors import InvalidError

_DEFAULT_PORTS = {"smtp": 587, "smtps": 465, "imap": 143, "imaps": 993}


@dataclass(frozen=True)
class ServerUrl:
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    path: str
    tls: Literal["implicit", "starttls", "off"]


def parse_server_url(url: str, protocol: Literal["smtp", "imap"]) -> ServerUrl:
    # The URL contains a password, so error messages must not include any part of it.
    malformed_error = InvalidError(
        f"Write the mail server as {protocol}s://user:password@host or {protocol}://…, and "
        "percent-encode any / ? # or % in the user or password."
    )
    try:
        parts = urlsplit(url.strip())
        port, host = parts.port, encode_domain(parts.hostname or "")
    except ValueError:
        raise malformed_error from None
    has_valid_scheme = parts.scheme in (protocol, protocol + "s")
    if not (has_valid_scheme and host) or parts.fragment or "@" in parts.path:
        raise malformed_error
    allowed_queries = ("tls=required", "tls=off") if protocol == "smtp" else ("tls=required",)
    if parts.query not in ("", *allowed_queries):
        raise InvalidError(
            f"The mail server's URL may end only with ?{' or ?'.join(allowed_queries)}."
        )
    is_plaintext = parts.query == "tls=off" or (not parts.query and _is_loopback(host))
    return ServerUrl(
        host=host,
        port=port or _DEFAULT_PORTS[parts.scheme],
        username=unquote(parts.username or ""),
        password=unquote(parts.password or ""),
        path=unquote(parts.path.strip("/")),
        tls="implicit" if parts.scheme != protocol else "off" if is_plaintext else "starttls",
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
