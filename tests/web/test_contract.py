"""The core API as an external client uses it, through the real CLI and server."""

import json
import os
import subprocess
import sys
from itertools import count

import httpx
import pytest

from tests.support.fake_models import FakeOpenAI
from tests.support.processes import ServerProcess, wait_until

MANDATE = {
    "currency": "USD",
    "rates": [{"format": "instagram_reel", "ask": 280000, "floor": 200000}],
    "paid_usage_percent_per_30_days": 25,
    "exclusivity_percent_per_30_days": 20,
    "banned_categories": ["gambling"],
    "max_payment_days": 30,
    "ask_me_above": 5000000,
}
TERMS = {
    "currency": "USD",
    "fee": 1400000,
    "category": "fitness",
    "deliverables": [{"format": "instagram_reel", "quantity": 2}],
    "paid_usage_days": 180,
    "exclusivity_days": 0,
    "starts_on": "2097-03-01",
    "due_on": "2097-03-31",
    "payment_days": 30,
}
client_ids = map(str, count())


class ContractClient:
    def __init__(self, http, process, operator):
        self.http, self.process, self.operator = http, process, operator

    def request(self, caller, method, path, body=None, accept="*/*", **options):
        headers = {"Accept": accept} | (
            {"Authorization": f"Bearer {caller['token']}"} if caller else {}
        )
        return self.http.request(
            method, f"/api/z-agent{path}", json=body, headers=headers, **options
        )

    def __call__(self, caller, method, path, body=None, status=None, **options):
        response = self.request(caller, method, path, body, **options)
        assert response.status_code == status if status else response.is_success, response.text
        if response.is_error:
            assert response.headers["content-type"] == "application/problem+json"
            assert response.json().keys() >= {"type", "title", "status", "detail"}
        return response.json()

    def create_account(self, name, role):
        account = self(self.operator, "POST", "/accounts", {"name": name, "role": role})
        assert account.keys() == {"id", "handle", "token", "link"}
        return account

    def create_deal(self):
        talent, brand = (
            self.create_account("Mara Vale", "talent"),
            self.create_account("Nimbus", "brand"),
        )
        self(talent, "PUT", "/mandate", MANDATE)
        room = self(brand, "POST", "/rooms", {"host": talent["handle"]})
        return talent, brand, f"/rooms/{room['id']}"

    def propose(self, caller, room_path, status=None, **overrides):
        body = {"terms": TERMS | overrides, "client_id": next(client_ids)}
        return self(caller, "POST", f"{room_path}/proposals", body, status)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A server whose OpenAI-compatible model is configured by URL only, with no API key."""
    data_directory = tmp_path_factory.mktemp("contract")
    with pytest.MonkeyPatch.context() as patch, FakeOpenAI() as model:
        patch.delenv("OPENAI_API_KEY", raising=False)
        env = {"Z_AGENT_DATA_DIR": str(data_directory), "Z_AGENT_MODEL": "openai-chat:fake"}
        env["OPENAI_BASE_URL"] = model.url
        add_command = [
            sys.executable,
            "-m",
            "zagent",
            "accounts",
            "add",
            "Op",
            "--role",
            "operator",
        ]
        output = subprocess.check_output(
            [*add_command, "--json"], env=os.environ | env, cwd=data_directory
        )
        with (
            ServerProcess(env, data_directory / "log", cwd=data_directory) as process,
            httpx.Client(base_url=process.url, trust_env=False, verify=False, timeout=60) as http,
        ):
            yield ContractClient(http, process, json.loads(output))


def test_the_server_describes_itself_and_names_its_accounts(api):
    talent = api.create_account("Noor Aziz", "talent")

    assert api.operator.keys() == {"id", "handle", "token", "link"}
    assert talent["link"].startswith(f"http://localhost:{api.process.port}/")
    assert "/api/z-agent/mandate" in api.http.get("/openapi.json").json()["paths"]
    assert "Noor Aziz" in api.http.get(f"/z/{talent['handle']}").text
    api(talent, "POST", "/accounts", {"name": "Kit", "role": "brand"}, 403)
    api(None, "GET", "/rooms", status=401)
    api(None, "GET", "/nothing", status=404)


def test_a_mandate_round_trips(api):
    talent, brand, room = api.create_deal()
    mandate = api(talent, "GET", "/mandate")

    assert mandate.items() >= (MANDATE | {"version": 1}).items()
    assert api(talent, "PUT", "/mandate", MANDATE | {"max_payment_days": 45})["version"] == 2
    api(talent, "PUT", "/mandate", MANDATE | {"colour": "red"}, 422)
    for caller, kinds in ((talent, {"home", "deal"}), (brand, {"home", "deal", "campaign"})):
        rooms = api(caller, "GET", "/rooms")["rooms"]
        assert {listed_room["kind"] for listed_room in rooms} == kinds and all(
            "stage" in listed_room for listed_room in rooms
        )
    assert room.endswith(api(brand, "POST", "/rooms", {"host": talent["handle"]})["id"])


def test_messages_are_idempotent_paginated_and_streamed(api):
    _, brand, room = api.create_deal()
    path, body = f"{room}/messages", {"text": "Hi", "client_id": "a", "await_distil": True}

    first_message = api(brand, "POST", path, body, 202)
    assert api(brand, "POST", path, body, 202) == first_message
    api(brand, "POST", path, body | {"text": "Other"}, 409)
    stream_response = api.request(
        brand, "POST", path, {"text": "Hm", "client_id": "b"}, "text/event-stream"
    )
    lines = stream_response.text.splitlines()
    *deltas, last_event = (line[7:] for line in lines if line.startswith("event: "))
    data = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    assert (set(deltas), last_event) == ({"delta"}, "done")
    assert "".join(payload["text"] for payload in data[:-1]) == "Hello."

    messages = api(brand, "GET", path, params={"limit": 1000})["messages"]
    assert [(payload["author"], payload["text"]) for payload in messages] == [
        ("person", "Hi"),
        ("agent", "Hello."),
        ("person", "Hm"),
        ("agent", "Hello."),
    ]
    assert messages[0]["id"] == first_message["id"]
    older_page = api(brand, "GET", path, params={"limit": 2, "before": messages[3]["id"]})
    assert older_page["messages"] == messages[1:3]
    api(brand, "GET", path, status=422, params={"limit": 1001})
    headers = {"Authorization": f"Bearer {brand['token']}"}
    with api.http.stream(
        "GET", f"/api/z-agent{room}/events?after=2", headers=headers
    ) as event_stream:
        assert '"Hm"' in next(
            line for line in event_stream.iter_lines() if line.startswith("data: ")
        )


def test_the_desk_prices_the_worked_example(api):
    _, brand, room = api.create_deal()

    api(brand, "GET", f"{room}/offer", status=404)
    assert api.propose(brand, room, category="GAMBLING")["verdict"] == "decline"
    assert api.propose(brand, room, paid_usage_days=None)["verdict"] == "ask"
    assert api.propose(brand, room, exclusivity_days=30, starts_on=None)["verdict"] == "ask"
    low_bid_result = api.propose(brand, room, fee=999_999)
    assert low_bid_result.keys() >= {"verdict", "terms", "message", "held"}
    assert (
        low_bid_result["verdict"] == "counter"
        and 1_000_000 <= low_bid_result["terms"]["fee"] <= 1_400_000
    )
    accepted_result = api.propose(brand, room, category="Fitness", payment_days=None)
    assert (accepted_result["verdict"], accepted_result["held"], accepted_result["terms"]) == (
        "accept",
        False,
        TERMS,
    )


def test_an_offer_is_versioned_countered_and_booked(api):
    talent, brand, room = api.create_deal()
    body = {"terms": TERMS, "client_id": "once"}
    first_result = api(brand, "POST", f"{room}/proposals", body)
    assert api(brand, "POST", f"{room}/proposals", body) == first_result
    api(brand, "POST", f"{room}/proposals", body | {"terms": TERMS | {"fee": 1}}, 409)
    offer = api(talent, "GET", f"{room}/offer")
    path = f"/offers/{offer['id']}"
    assert offer.keys() >= {"id", "status", "stage"}
    assert offer.items() >= {"version": 1, "terms": TERMS, "is_demo": False}.items()

    counter_body = {"version": 1, "terms": TERMS | {"fee": 1_500_000}, "client_id": "c"}
    draft = api(talent, "POST", f"{path}/counter", counter_body)
    assert api(talent, "POST", f"{path}/counter", counter_body) == draft
    assert api(talent, "GET", f"{room}/drafts")["drafts"] == [draft]
    api(talent, "POST", f"/drafts/{draft['id']}/send", {})
    assert api.propose(brand, room, fee=1_500_000)["verdict"] == "accept"
    api(brand, "POST", f"{path}/approve", {"version": 1}, 409)
    approved_offer = api(brand, "POST", f"{path}/approve", {"version": 2})
    assert api(brand, "POST", f"{path}/approve", {"version": 2}) == approved_offer
    assert approved_offer["approved_by"] == ["visitor"]
    assert api(talent, "POST", f"{path}/approve", {"version": 2})["stage"] == "BOOKED"
    api.propose(brand, room, 409)

    agreement = api(brand, "GET", f"{path}/agreement")
    assert "15,000" in agreement["text"] and agreement["fingerprint"]
    assert (
        api.request(brand, "GET", f"{path}/agreement", accept="application/pdf").text[:4] == "%PDF"
    )
    api(api.create_account("Other", "brand"), "GET", f"{path}/agreement", status=404)


def test_a_large_fee_waits_for_the_talent_and_an_offer_can_be_rejected(api):
    talent, brand, room = api.create_deal()

    assert api.propose(brand, room, fee=5_000_001)["verdict"] == "escalate"
    [decision] = api(talent, "GET", "/decisions")["decisions"]
    answered_decision = api(
        talent, "POST", f"/decisions/{decision['id']}/answer", {"answer": "accept"}
    )
    assert answered_decision["id"] == decision["id"]
    path = f"/offers/{api(brand, 'GET', f'{room}/offer')['id']}/reject"
    assert api(brand, "POST", path, {"version": 1}) == api(brand, "POST", path, {"version": 1})


def test_a_guests_offer_is_deferred_until_the_claim(api):
    talent, _, _ = api.create_deal()
    guest_room = api(None, "POST", "/rooms", {"host": talent["handle"]})
    guest, room = {"token": guest_room["guest_token"]}, f"/rooms/{guest_room['id']}"

    assert api.propose(guest, room).items() >= {"verdict": "accept", "held": True}.items()
    api(talent, "GET", f"{room}/offer", status=404)
    api(
        api.create_account("Late", "brand"),
        "POST",
        f"{room}/claim",
        {"guest_token": guest["token"]},
    )
    assert api(talent, "GET", f"{room}/offer")["terms"] == TERMS
    api(guest, "GET", f"{room}/messages", status=401)


def test_with_no_model_the_reply_is_one_system_line(harness):
    pane = harness.create_deal().visitor

    assert pane.stream_reply("Hello")[-1][0] == "done"
    assert [message["author"] for message in pane.list_messages()] == ["person", "system"]


def test_with_no_mail_server_links_go_to_the_console_and_inbound_mail_is_accepted(api):
    sign_in_body = {"email": "kit@example.com", "name": "Kit", "role": "brand"}

    api(None, "POST", "/sign-in", sign_in_body | {"role": "operator"}, 422)
    api(None, "POST", "/sign-in", sign_in_body, 202)
    wait_until(lambda: "/sign-in/" in api.process.log_path.read_text())
    raw_email = b"From: kit@example.com\r\nTo: nobody@example.com\r\nMessage-ID: <1@x>\r\n\r\nHello"
    result = api(api.operator, "POST", "/inbound/email", content=raw_email)
    assert result == {"outcome": "unroutable"}
