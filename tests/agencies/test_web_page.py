"""The resolver and the transport are fakes: no page is fetched over a socket."""

import socket

import httpx2
import pytest

from tests.agencies.roster_helpers import create_agency, get_roster_by_handle, import_roster
from tests.support.page_client import PageClient, select_texts
from zagent.agents.calls import ModelError

ADDRESSES = {"agency.example": "93.184.215.14", "intranet.example": "10.0.0.5"}
PAGE = "<h1>Talent</h1><p>Mara Vale runs trails. maravale.example</p><p>Jo Park</p><p>Ana</p>"
PEOPLE = [
    {"name": "Mara Vale", "bio": "<b>Runs</b> trails.", "site": "https://maravale.example/"},
    {"name": "Jo Park"},
    {"name": "Ana", "bio": "Sings.", "site": "invented.example"},
    {"name": "Made Up", "bio": "Is not on the page."},
]


@pytest.fixture(autouse=True)
def requested_paths(monkeypatch):
    """Stub DNS and HTTP, and record the URL path of each request."""
    paths = []

    def resolve_host(host, port, *_, **__):
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (ADDRESSES.get(host, host), port or 0))]

    async def handle_request(_, request):
        paths.append(request.url.path)
        body = httpx2.ByteStream(PAGE.encode())
        return httpx2.Response(200, headers={"content-type": "text/html"}, stream=body)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", handle_request)
    return paths


def read_roster_page(agency, status=None, url="agency.example/talent"):
    return agency.post("/roster/read-page", {"url": url}, status)


def test_one_call_gives_a_table_of_those_on_the_page_and_stores_nobody(stub_harness):
    agency = create_agency(stub_harness)
    stub_harness.models.queue_reply("profile_importer", "host", output={"people": PEOPLE})

    result = read_roster_page(agency)

    assert result["notes"] == ["Left out, because the page does not have their names: 1."]
    assert get_roster_by_handle(agency) == {}
    created_rows = import_roster(agency, result["csv"])["created"]
    assert [(change["name"], change["values"].get("site")) for change in created_rows] == [
        ("Mara Vale", "https://maravale.example/"),
        ("Jo Park", None),
        ("Ana", None),
    ]
    [call] = stub_harness.models.recorded_calls
    assert "Mara Vale runs trails." in call.parse_block("page")[0]


def test_the_preview_says_that_a_model_read_it(stub_harness):
    agency = create_agency(stub_harness)
    stub_harness.models.queue_reply("profile_importer", "host", output={"people": PEOPLE})

    page = PageClient(agency).post("/agency/roster/import/page", 200, url="agency.example")

    assert "A model read this page" in page.text
    assert select_texts(page, "#created li")[0].startswith("Mara Vale Bio: <b>Runs</b> trails.")
    assert get_roster_by_handle(agency) == {}


@pytest.mark.parametrize(
    ("stub_reply", "status"),
    [({"output": {}}, 422), ({"output": {"people": 7}}, 503), ({"error": ModelError("down")}, 503)],
)
def test_unusable_model_output_is_an_error_and_is_not_retried(stub_harness, stub_reply, status):
    stub_harness.models.queue_reply("profile_importer", "host", **stub_reply)

    read_roster_page(create_agency(stub_harness), status)

    assert len(stub_harness.models.recorded_calls) == 1


def test_a_private_address_is_not_fetched(stub_harness, requested_paths):
    error = read_roster_page(create_agency(stub_harness), 422, "http://intranet.example/")

    assert "public address" in error["detail"]
    assert (requested_paths, stub_harness.models.recorded_calls) == ([], [])


def test_without_a_model_it_says_so_and_fetches_nothing(harness, requested_paths):
    agency = create_agency(harness)

    assert read_roster_page(agency, 503)["code"] == "no_model"
    assert "this server has none" in PageClient(agency).fetch_page("/agency/roster/import").text
    assert requested_paths == []
