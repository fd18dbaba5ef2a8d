"""Opens the TCP connection to a mail server, rejecting private addresses if a user named it."""

import socket
from collections.abc import Callable
from ipaddress import ip_address

from zagent.domain.core.errors import PermanentError
from zagent.gateways.mail.server_url import ServerUrl

type HostResolver = Callable[[str], list[str]]


def resolve_host(host: str) -> list[str]:
    return [
        str(address_info[4][0])
        for address_info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    ]


def open_connection(
    server: ServerUrl, resolve: HostResolver, timeout: float, public_only: bool
) -> socket.socket:
    """Connect to the resolved addresses that were checked, which prevents DNS rebinding."""
    addresses = resolve(server.host)
    if public_only and not all(map(_is_public_address, addresses)):
        raise PermanentError(f"{server.host} is not a public mail server.", code="private_host")
    last_error = OSError("the host has no address")
    for address in addresses:
        try:
            return socket.create_connection((address, server.port), timeout)
        except OSError as error:
            last_error = error
    raise last_error


def _is_public_address(text: str) -> bool:
    address = ip_address(text)
    address = (
        getattr(address, "ipv4_mapped", None) or getattr(address, "sixtofour", None) or address
    )
    return address.is_global and not (address.is_multicast or address.is_reserved)
