"""A stub resolver and website, so that no link is fetched over a socket."""

import asyncio
import socket

import httpx2
import pytest

ADDRESSES = {"brand.example": "93.184.215.14", "intranet.example": "10.0.0.5"}


class FakeSite:
    def __init__(self):
        self.requested_paths = []
        self.barrier = None

    async def handle_request(self, request):
        path = request.url.path
        self.requested_paths.append(path)
        if self.barrier:
            await self.barrier.wait()
        if path == "/slow":
            await asyncio.Event().wait()
        if path == "/moved":
            return httpx2.Response(302, headers={"location": "http://intranet.example/"})
        page = f"<html><p>Café brief at {path}</p>".encode("cp1252")
        headers = {"content-type": "text/html; charset=windows-1252"}
        status = 404 if path == "/gone" else 200
        return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(page))


@pytest.fixture
def site(monkeypatch):
    site = FakeSite()

    def resolve_host(host, port, *_, **__):
        address = host if host == "127.0.0.1" else ADDRESSES.get(host)
        if address is None:
            raise socket.gaierror("unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port or 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    monkeypatch.setattr(
        httpx2.AsyncHTTPTransport,
        "handle_async_request",
        lambda _, request: site.handle_request(request),
    )
    return site
