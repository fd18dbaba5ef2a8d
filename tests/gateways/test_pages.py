"""The resolver and the transport are both fakes: nothing here opens a socket."""

import asyncio
import gzip
import socket

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.core.errors import PermanentError, TransientError
from zagent.gateways.pages import (
    FetchedPage,
    UnreadablePageError,
    check_public_url,
    fetch_page,
    find_links,
)

pytestmark = pytest.mark.anyio

PUBLIC_ADDRESS = "93.184.215.14"
ADDRESSES = {
    "brand.example": [PUBLIC_ADDRESS],
    "intranet.example": ["10.0.0.5"],
    "mixed.example": [PUBLIC_ADDRESS, "192.168.0.5"],
    "local.example": ["::1"],
    "mapped.example": ["::ffff:10.0.0.5"],
}
REJECTED_URLS = [
    ("http://intranet.example/", "public address"),
    ("http://mixed.example/", "public address"),
    ("http://local.example/", "public address"),
    ("http://mapped.example/", "public address"),
    ("http://10.0.0.5/", "public address"),
    ("http://[fd00::5]/", "public address"),
    ("https://brand.example:8443/", "port"),
    ("ftp://brand.example/", "http or https"),
    ("https://brand.example:port/", "http or https"),
    ("https://[brand/", "http or https"),
    ("https://gone.example/", "does not exist"),
    ("https://brand.example/" + "a" * 3000, "longer than"),
]


class FakeNetwork:
    def __init__(self):
        self.responses = []
        self.requests = []

    def queue_response(self, status=200, body=b"", **headers):
        response_headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.responses.append(
            httpx2.Response(status, headers=response_headers, stream=httpx2.ByteStream(body))
        )

    def resolve(self, host, *_):
        if host not in ADDRESSES:
            raise socket.gaierror("unknown")
        return [(0, 0, 0, "", (address, 0)) for address in ADDRESSES[host]]

    async def send(self, request):
        self.requests.append(request)
        if not self.responses:
            await asyncio.Event().wait()
        if isinstance(response := self.responses.pop(0), Exception):
            raise response
        return response


@pytest.fixture(autouse=True)
def network(monkeypatch):
    fake_network = FakeNetwork()
    monkeypatch.setattr(socket, "getaddrinfo", fake_network.resolve)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a socket"))
    monkeypatch.setattr(
        httpx2.AsyncHTTPTransport,
        "handle_async_request",
        lambda _, request: fake_network.send(request),
    )
    return fake_network


async def fetch_test_page(url="https://brand.example/brief", deadline_s=20):
    return await fetch_page(url, timeout_seconds=deadline_s, max_bytes=1000)


async def test_a_page_is_fetched_from_the_address_that_was_checked(network):
    network.queue_response(302, location="/new")
    network.queue_response(body=b"caf\xe9", content_type="Text/HTML; charset=latin-1")

    page = await fetch_test_page()

    assert page == FetchedPage("https://brand.example/new", "text/html", b"caf\xe9", "latin-1")
    assert [(r.url.host, r.headers["host"]) for r in network.requests] == [
        (PUBLIC_ADDRESS, "brand.example")
    ] * 2


@pytest.mark.parametrize("read", [fetch_test_page, check_public_url])
@pytest.mark.parametrize(
    ("url", "cause"), [*REJECTED_URLS, ("https://a:b@brand.example/", "password")]
)
async def test_a_refused_link_is_never_requested(read, url, cause, network):
    with pytest.raises(UnreadablePageError, match=cause):
        await read(url)

    assert network.requests == []


@pytest.mark.parametrize("url", [url for url, _ in REJECTED_URLS])
async def test_a_redirect_target_is_validated_like_the_original_url(url, network):
    network.queue_response(302, location=url)

    with pytest.raises(UnreadablePageError):
        await fetch_test_page()

    assert len(network.requests) == 1


async def test_credentials_in_a_redirect_are_not_sent(network):
    network.queue_response(302, location="https://a:b@brand.example/next")
    network.queue_response(body=b"Hi")

    page = await fetch_test_page()

    assert page.url == "https://brand.example/next"
    assert "authorization" not in network.requests[1].headers


async def test_checking_a_public_link_sends_nothing(network):
    await check_public_url("https://brand.example/")

    assert network.requests == []


@pytest.mark.parametrize(
    ("response_options", "cause"),
    [
        ({"status": 404}, "does not exist"),
        ({"status": 403}, "sign-in"),
        ({"status": 501}, "HTTP 501"),
        ({"status": 302, "location": "/again"}, "too many times"),
        ({}, "empty"),
        ({"body": b"a" * 1001}, "larger than 1,000 bytes"),
        ({"body": gzip.compress(b"a" * 100_000), "content_encoding": "gzip"}, "larger than"),
        ({"body": b"a", "content_encoding": "br"}, "compressed"),
    ],
)
async def test_an_unreadable_page_names_the_cause(response_options, cause, network):
    for _ in range(6):
        network.queue_response(**response_options)

    with pytest.raises(UnreadablePageError, match=cause):
        await fetch_test_page()


@pytest.mark.parametrize(
    ("response", "expected_error", "cause"),
    [
        (httpx2.ConnectError("refused"), TransientError, "could not be reached"),
        (httpx2.ReadError("reset"), TransientError, "broke off"),
        *((status, TransientError, f"HTTP {status}") for status in (408, 429, 500, 503, 522)),
        *((status, PermanentError, f"HTTP {status}") for status in (400, 401, 404, 410, 451)),
    ],
)
async def test_a_fetch_error_is_classified(response, expected_error, cause, network):
    if isinstance(response, int):
        network.queue_response(response)
    else:
        network.responses.append(response)

    with pytest.raises(expected_error, match=cause):
        await fetch_test_page()


@pytest.mark.parametrize(
    ("error_number", "expected_error"),
    [(socket.EAI_AGAIN, TransientError), (socket.EAI_NONAME, PermanentError)],
)
async def test_a_lookup_error_is_classified(error_number, expected_error, monkeypatch):
    def raise_error(*_):
        raise socket.gaierror(error_number, "Lookup failed")

    monkeypatch.setattr(socket, "getaddrinfo", raise_error)

    with pytest.raises(expected_error):
        await fetch_test_page()


async def test_an_unresponsive_site_times_out():
    with pytest.raises(TransientError, match="in time"):
        await fetch_test_page(deadline_s=0.05)


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.example/x?y=1&z=2.", ["https://a.example/x?y=1&z=2"]),
        ("(at https://a.example/Mia_(singer)), ok?", ["https://a.example/Mia_(singer)"]),
        ("[https://a.example](https://a.example)", ["https://a.example"]),
        ("<http://a.example> “HTTPS://b.example”", ["http://a.example", "HTTPS://b.example"]),
        ("Try www.a.example!", ["https://www.a.example"]),
        ("mia@www.a.example, brief.pdf, awww.nice, www... and https://.", []),
        ("http://a http://a http://b http://c http://d", ["http://a", "http://b", "http://c"]),
        ("http://a" + ")" * 100_000, ["http://a"]),
    ],
    ids=range(8),
)
def test_links_are_found_as_people_type_them(text, links):
    assert find_links(text) == links


@given(st.lists(st.sampled_from(["http://", "www.", "a", *"()[]., "]) | st.text(max_size=2)))
def test_every_link_found_is_in_the_text_and_is_found_again(pieces):
    text = "".join(pieces)

    for link in find_links(text):
        assert link.removeprefix("https://") in text
        assert find_links(link) == [link]
