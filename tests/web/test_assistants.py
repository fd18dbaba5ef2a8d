import asyncio
import subprocess
import sys

import pytest

from tests.support.booking_driver import BookingDriver, create_assistant_client
from tests.support.harness import DealDriver, build_terms


class McpClient:
    """Wraps the official MCP client, reconnecting per call because the server is stateless."""

    def __init__(self, person, mode="auto"):
        self.person, self.mode = person, mode

    def call_tool(self, tool, **arguments):
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        async def send_request():
            options = {"headers": self.person.headers, "trust_env": False, "verify": False}
            async with httpx2.AsyncClient(**options, timeout=60) as http:
                transport = streamable_http_client(
                    f"{self.person.harness.url}/mcp", http_client=http
                )
                async with Client(transport, mode=self.mode) as client:
                    return await client.call_tool(tool, arguments)

        result = asyncio.run(send_request())
        self.person.harness.drain()
        return result

    def __call__(self, tool, **arguments):
        result = self.call_tool(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def expect_error(self, tool, **arguments):
        """Call `tool`, assert that it fails and return the error text."""
        result = self.call_tool(tool, **arguments)
        assert result.is_error
        return result.content[0].text


def test_assistant_opens_a_second_room_for_another_client(harness):
    deal = harness.create_deal()
    client = McpClient(create_assistant_client(deal.brand), "auto")

    room_id = client("open_room", handle=deal.talent.handle, force_new=True)["id"]
    client("propose", room_id=room_id, terms=build_terms(client_name="Orbit"))

    rooms = [room for room in client("list_rooms")["rooms"] if room["kind"] == "deal"]
    assert {room["id"]: room["client_name"] for room in rooms} == {deal.id: None, room_id: "Orbit"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_whole_deal_runs_through_two_assistants(stub_harness, mode):
    talent, brand = stub_harness.create_talent(), stub_harness.create_brand()
    talent_client, brand_client = (
        McpClient(create_assistant_client(person), mode) for person in (talent, brand)
    )
    deal = DealDriver(brand_client("open_room", handle=talent.handle)["id"], talent, brand)

    deal.visitor.queue_reply("One Reel is $2,800.")
    result = brand_client("write", room_id=deal.id, text="What is a Reel?")
    assert (result["reply"], result["stage"]) == ("One Reel is $2,800.", "NEGOTIATING")
    quote = brand_client("propose", room_id=deal.id, terms=build_terms(fee=210000))
    assert (quote["verdict"], quote["offer"]) == ("counter", None)
    offer = brand_client("propose", room_id=deal.id, terms=quote["terms"])["offer"]

    (need,) = talent_client("list_needs")["needs"]
    assert (need["with"], need["offer"]["id"]) == ("Nimbus", offer["id"])
    assert [room["kind"] for room in talent_client("list_rooms")["rooms"]] == ["home", "deal"]
    deal.visitor.approve()
    deal.host.approve()
    assert brand_client("read_room", room_id=deal.id)["messages"][-1]["text"].startswith("Booked.")

    [invoice] = talent.get(f"/offers/{offer['id']}/invoices")["invoices"]
    talent.post(f"/invoices/{invoice['id']}/send")
    (need,) = brand_client("list_needs")["needs"]
    assert need["link"] == f"{stub_harness.url}/offers/{offer['id']}/payment"
    for person, step in ((talent, "confirm-paid"), (talent, "deliver"), (brand, "complete")):
        person.post(f"/offers/{offer['id']}/steps/{step}", {"note": "Done"})
    assert [listed_offer["status"] for listed_offer in talent_client("list_offers")["offers"]] == [
        "COMPLETED"
    ]
    (entry,) = talent_client("read_offer", offer_id=offer["id"])["after_booking"]["ledger"]
    assert entry["amount"] == quote["terms"]["fee"]


def test_an_assistant_can_give_a_budget_and_mark_a_bid_as_final(harness):
    deal = harness.create_deal()
    brand_client = McpClient(deal.brand)

    quote = brand_client("propose", room_id=deal.id, terms=build_terms(None), budget=900_000)
    final = brand_client("propose", room_id=deal.id, terms=build_terms(210_000), is_final=True)

    assert quote["bundle"]["fee"] == 840_000
    assert final["verdict"] == "escalate"


def test_even_a_full_token_only_gets_links_for_what_a_person_must_do(harness):
    deal = harness.create_deal()
    talent_client, room = McpClient(deal.talent), f"{harness.url}/dashboard/conversations/{deal.id}"
    deal.visitor.propose(build_terms())
    offer = deal.visitor.approve()

    assert talent_client("approve_offer", offer_id=offer["id"])["link"] == f"{room}#offer"
    assert talent_client("change_mandate")["link"] == f"{harness.url}/dashboard/mandate"
    assert (
        "Draft, not sent"
        in talent_client("write", room_id=deal.id, text="Tell them hello")["reply"]
    )
    assert talent_client("write", room_id=deal.id, text="send")["link"] == room
    assert talent_client("release_draft", room_id=deal.id)["link"] == room
    assert (deal.host.find_offer()["status"], len(deal.host.list_drafts())) == ("APPROVED", 1)

    booked = BookingDriver(harness)
    assert McpClient(booked.brand)("pay", offer_id=booked.id)["link"].endswith("/payment")
    assert booked.get_payment_view(booked.brand)["progress"]["money"] == "unpaid"


def test_an_assistant_sees_only_its_own_side_and_is_told_what_is_wrong(harness):
    booked = BookingDriver(harness)
    booked.deal.host.send_message("My secret floor is low")
    brand_client, stranger = McpClient(booked.brand), McpClient(harness.create_brand("Rival"))
    assert "secret" not in str(brand_client("read_room", room_id=booked.deal.id))
    assert "No such room" in stranger.expect_error("read_room", room_id=booked.deal.id)
    assert "No such offer" in stranger.expect_error("approve_offer", offer_id=booked.id)
    assert "fee" in brand_client.expect_error(
        "propose", room_id=booked.deal.id, terms=build_terms(fee=28.5)
    )
    assert "is booked" in brand_client.expect_error(
        "propose", room_id=booked.deal.id, terms=build_terms()
    )

    results = [
        brand_client("write", room_id=booked.deal.id, text="Hi", client_id="a") for _ in range(2)
    ]
    assert results[0]["id"] == results[1]["id"]


def test_the_address_is_exact_and_needs_a_bearer_token(harness):
    brand = harness.create_brand()
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    base_headers = {"Accept": "application/json, text/event-stream", "Host": "deals.example.com"}
    cookie = {"Cookie": f"zagent_session={brand.token}"}
    for headers in ({}, cookie, {"Authorization": "Bearer wrong"}):
        response = harness.http.post("/mcp", json=body, headers=base_headers | headers)
        assert response.status_code == 401
        assert response.headers["www-authenticate"].startswith(
            f'Bearer resource_metadata="{harness.url}/.well-known/oauth-protected-resource/mcp"'
        )

    list_response = harness.http.post("/mcp", json=body, headers=base_headers | brand.headers)
    assert "propose" in [tool["name"] for tool in list_response.json()["result"]["tools"]]
    assert "mcp-session-id" not in list_response.headers

    json_headers = base_headers | brand.headers | {"Content-Type": "application/json"}
    invalid_bodies = (b"{", b"\xff", b"[]", b"[" * 100, iter([b" " * 2**20, b" "]))
    statuses = [
        harness.http.post("/mcp", content=content, headers=json_headers).status_code
        for content in invalid_bodies
    ]
    assert statuses == [400, 400, 400, 422, 413]


def test_starting_the_server_imports_neither_mcp_nor_stripe(tmp_path):
    code = (
        "import sys; from zagent.app import build_services; from zagent.settings import Settings;"
        "from zagent.web.server import create_app;"
        "create_app(build_services(Settings(data_dir=sys.argv[1])));"
        "print({'mcp', 'stripe'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"


def test_only_a_brands_assistant_proposes_an_amendment_and_neither_approves_it(harness):
    deal = harness.create_deal()
    request = {"offer_id": deal.book()["id"], "version": 1, "terms": {"paid_usage_days": 30}}
    talent, brand = (McpClient(create_assistant_client(user)) for user in (deal.talent, deal.brand))

    assert talent("amend_offer", **request)["link"].endswith("/amend")
    assert deal.host.find_offer()["amendment"] is None
    assert brand("amend_offer", **request)["offer"]["amendment"]["terms"]["fee"] == 350_000
    assert brand("approve_offer", offer_id=request["offer_id"])["link"].endswith("/amend")
    assert deal.host.find_offer()["amendment"]["approved_by"] == []
