"""Two servers on one PostgreSQL store."""

import time

import pytest

from tests.support.harness import ApiClient, parse_sse_events
from zagent.store.core import database, signals


@pytest.fixture
def servers(create_harness, postgres, monkeypatch):
    monkeypatch.setattr(signals, "POLL_SECONDS", 600)  # Only a notification can wake a reader.
    options = {"database_url": postgres.create_database(), "stub_models": True, "polling": True}
    harnesses = [create_harness(**options, turns_per_minute=2) for _ in range(2)]
    while not all(harness.services.db.signals.forward_to_peers for harness in harnesses):
        time.sleep(0.01)
    return harnesses


def test_a_stream_on_one_server_shows_a_turn_that_runs_on_another(servers):
    first_server, second_server = servers
    deal, long_reply = first_server.create_deal(), "é" * 9000 + " done."
    deal.visitor.queue_reply(long_reply, delay=0.1)

    url = f"/api/z-agent/rooms/{deal.id}/events"
    with second_server.http.stream("GET", url, headers=deal.brand.headers) as event_stream:
        deal.visitor.send_message("Hello")
        streamed_text = ""
        for name, data in parse_sse_events(event_stream.iter_lines()):
            if name == "delta":
                streamed_text += data["text"]
            elif data["author"] == "agent":
                break

    assert streamed_text == data["text"] == long_reply


def test_servers_share_a_rate_limit(servers):
    first_server, second_server = servers
    deal = first_server.create_deal()
    deal.visitor.send_message("One")
    deal.visitor.person = ApiClient(second_server, deal.brand.token)

    deal.visitor.send_message("Two")

    assert deal.visitor.send_message("Three", status=429)["code"] == "rate_limited"


def test_an_unresponsive_host_does_not_keep_a_room_locked(create_harness, postgres, monkeypatch):
    monkeypatch.setattr(database, "_IDLE_TIMEOUT_MS", 1000)
    harness = create_harness(database_url=postgres.create_database())
    deal, idle_connection = harness.create_deal(), harness.services.db.engine.connect()
    idle_connection.exec_driver_sql("SELECT 1 FROM rooms FOR UPDATE")

    assert deal.book()["stage"] == "BOOKED"

    idle_connection.invalidate()
