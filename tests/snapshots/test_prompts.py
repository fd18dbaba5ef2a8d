"""Snapshots of the instructions and tool schemas that each role sends to its model.

Each request is triggered through the API, a page or the CLI. The conversation context is not
included. `account_sync` and `recall` call no model.
"""

import json
import socket

import httpx2
import pytest
from click.testing import CliRunner

from tests.support.assets import share_asset
from tests.support.contracts import CONTRACT, stub_contract_checker
from tests.support.fake_models import FakeOpenAI, ModelReply
from tests.support.harness import MANDATE, PaneDriver, build_terms
from tests.support.memory import send_message_with_facts
from tests.support.pages import create_html_client
from tests.support.snapshots import assert_matches_snapshot, format_json
from zagent.cli import main


def assert_request_matches_snapshot(name, harness, role, side=None):
    """Compare the last request of `role`, on `side` if given, with the snapshot `name`."""
    calls = [
        call
        for call in harness.models.recorded_calls
        if call.role == role and side in (None, call.side)
    ]
    request = calls[-1].request
    sections = [f"# Instructions\n\n{request.instructions}\n"]
    for heading, tools in (("Tool", request.tools), ("Output", filter(None, [request.output]))):
        sections += [
            f"# {heading}: {tool.name}\n\n{tool.description}\n\n{format_json(tool.schema)}"
            for tool in tools
        ]
    assert_matches_snapshot(f"prompts/{name}.txt", "\n".join(sections))


def find_room(person, kind):
    rooms = person.get("/rooms")["rooms"]
    return PaneDriver(person, next(room["id"] for room in rooms if room["kind"] == kind), "host")


@pytest.mark.parametrize("side", ["host", "visitor"])
def test_deal_persona_matches_snapshot(stub_harness, side):
    pane_client = getattr(stub_harness.create_deal(), side)

    pane_client.send_message("Hello")
    assert_request_matches_snapshot(f"persona_deal_{side}", stub_harness, "persona", side)

    share_asset(pane_client, "brief.txt", b"One Reel in March.")
    assert_request_matches_snapshot(
        f"persona_deal_{side}_with_asset", stub_harness, "persona", side
    )


def test_host_persona_with_an_offer_and_a_decision_matches_snapshot(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.visitor.propose(build_terms(perpetual_use=True))

    deal.host.send_message("Hello")

    assert_request_matches_snapshot("persona_deal_host_with_offer", stub_harness, "persona")


def test_auto_release_persona_matches_snapshot(stub_harness):
    deal = stub_harness.create_deal()
    with create_html_client(stub_harness, deal.talent) as browser:
        browser.post("/dashboard/mandate/auto-release", data={"allowed": "on"}).raise_for_status()

    deal.host.send_message("Hello")

    assert_request_matches_snapshot("persona_deal_host_auto_release", stub_harness, "persona")


@pytest.mark.parametrize("role", ["talent", "brand", "agency"])
def test_home_persona_matches_snapshot(stub_harness, role):
    stub_harness.create_user("Sam", role).home.send_message("Hello")

    assert_request_matches_snapshot(f"persona_home_{role}", stub_harness, "persona")


def test_home_persona_with_mandate_matches_snapshot(stub_harness):
    stub_harness.create_talent().home.send_message("Hello")

    assert_request_matches_snapshot("persona_home_talent_with_mandate", stub_harness, "persona")


def test_welcome_persona_matches_snapshot(stub_harness):
    with create_html_client(stub_harness) as browser:
        browser.post("/onboarding", data={"text": "Hello", "client_id": "c1"}).raise_for_status()
    stub_harness.drain()

    assert_request_matches_snapshot("persona_welcome", stub_harness, "persona")


@pytest.mark.parametrize("role", ["talent", "brand", "agency"])
def test_onboarding_persona_matches_snapshot(stub_harness, role):
    person = stub_harness.create_user("Sam", role)
    with create_html_client(stub_harness, person) as browser:
        browser.post(f"/onboarding/{role}", data={"name": "Sam"}).raise_for_status()

    find_room(person, "onboarding").send_message("Hello")

    assert_request_matches_snapshot(f"persona_onboarding_{role}", stub_harness, "persona")


def test_campaign_persona_matches_snapshot(stub_harness):
    brand = stub_harness.create_brand()
    with create_html_client(stub_harness, brand) as browser:
        browser.get("/dashboard/campaigns/chat").raise_for_status()

    find_room(brand, "campaign").send_message("Hello")

    assert_request_matches_snapshot("persona_campaign", stub_harness, "persona")


@pytest.mark.parametrize("side", ["host", "visitor"])
def test_wake_matches_snapshot(stub_harness, side):
    deal = stub_harness.create_deal()
    for pane_client in (deal.visitor, deal.host):
        pane_client.queue_reply("I will ask.", ("relay", {"text": "Is March possible?"}))
        pane_client.send_message("Ask about March.")
    deal.host.send_draft(deal.host.list_drafts()[0])

    assert_request_matches_snapshot(f"wake_{side}", stub_harness, "wake", side)


@pytest.mark.parametrize("role", ["memory_writer", "guard", "archivist"])
def test_memory_role_matches_snapshot(stub_harness, role):
    send_message_with_facts(
        stub_harness.create_deal().host, "I live in Lisbon.", {"about.city": "Lisbon"}
    )
    stub_harness.advance_time(minutes=2)

    assert_request_matches_snapshot(role, stub_harness, role)


def test_brand_memory_writer_matches_snapshot(stub_harness):
    stub_harness.create_deal().visitor.send_message("Hello")

    assert_request_matches_snapshot("memory_writer_brand", stub_harness, "memory_writer")


@pytest.mark.parametrize("role", ["offer_writer", "offer_updater", "agreement_writer"])
def test_offer_role_matches_snapshot(stub_harness, role):
    visitor = stub_harness.create_deal().visitor
    visitor.queue_reply("Agreed.", ("rule_goal", {"goal": "new-offer", "ruling": "met"}))
    visitor.send_message("One Reel for $2,800.")
    visitor.propose(build_terms())
    visitor.queue_reply("I will ask.", ("relay", {"text": "Is April possible?"}))
    visitor.send_message("Ask about April.")

    assert_request_matches_snapshot(role, stub_harness, role)


@pytest.mark.parametrize("role", ["asset_summariser", "asset_reader", "contract_checker"])
def test_asset_role_matches_snapshot(stub_harness, role):
    visitor = stub_contract_checker(stub_harness).create_deal().visitor
    visitor.propose(build_terms())
    visitor.queue_reply("", ("read_asset", {"asset": "v1", "question": "What is the fee?"}))
    share_asset(visitor, "contract.txt", CONTRACT)

    assert_request_matches_snapshot(role, stub_harness, role)


def test_profile_importer_matches_snapshot(stub_harness, monkeypatch):
    """The resolver and the transport are stubs, so no socket is opened for the page."""

    def resolve_host(host, port, *_args, **_kwargs):
        address = "93.184.215.14" if host == "agency.example" else "127.0.0.1"
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port or 0))]

    async def serve_page(_transport, _request):
        body = httpx2.ByteStream(b"<p>Jo Park</p>")
        return httpx2.Response(200, headers={"content-type": "text/html"}, stream=body)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", serve_page)
    stub_harness.models.queue_reply(
        "profile_importer", "host", output={"people": [{"name": "Jo Park"}]}
    )

    stub_harness.create_user("North Star", "agency").post(
        "/roster/read-page", {"url": "agency.example/talent"}
    )

    assert_request_matches_snapshot("profile_importer", stub_harness, "profile_importer")


@pytest.mark.parametrize(
    ("role", "arguments"),
    [
        ("script_author", ["author", "A brand meets the ask."]),
        ("simulated_brand", ["simulate", "--rounds", "1", "--mandate", json.dumps(MANDATE)]),
    ],
)
def test_cli_role_matches_snapshot(role, arguments, tmp_path, monkeypatch):
    """Only the first request is compared, so the command's exit status is irrelevant."""
    monkeypatch.chdir(tmp_path)
    with FakeOpenAI(lambda _request: ModelReply("Hello.")) as provider:
        settings = {"Z_AGENT_MODEL": provider.model, "Z_AGENT_DATA_DIR": str(tmp_path)}
        CliRunner().invoke(main, arguments, env=provider.env | settings, catch_exceptions=False)

    request = provider.requests[0]
    tools = format_json(request.body["tools"])
    assert_matches_snapshot(
        f"prompts/{role}.txt", f"# Instructions\n\n{request.system}\n\n# Tools\n\n{tools}"
    )
