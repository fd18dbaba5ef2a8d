"""Fault injection with real processes: kills, graceful shutdown, a full disk and a stalled
client.
"""

import signal
import socket
import threading
from types import SimpleNamespace

import httpx
import pytest
import sqlalchemy as sa

from tests.support.crash_load import assert_exactly_once, kill_servers_under_load
from tests.support.fake_models import FakeOpenAI, ModelReply
from tests.support.harness import ApiClient, AppHarness, PaneDriver, build_terms
from tests.support.postgres import PostgresServer
from tests.support.processes import ServerProcess, WorkerProcess, wait_until
from zagent.clock import Clock


def replace_columns(rows, **values):
    return [SimpleNamespace(**row._asdict() | values) for row in rows]


def duplicate_messages(is_selected):
    return lambda rows: [*rows, *filter(is_selected, rows)]


# A table, a corruption of its rows, and the error that the kill run must then report.
CORRUPTIONS = (
    ("invoices", lambda rows: replace_columns(rows, number="INV-0002"), "Invoice numbers"),
    ("credit_notes", lambda rows: replace_columns(rows, number="CN-0002"), "Credit note numbers"),
    ("invoices", lambda rows: replace_columns(rows, paid_amount=1), "sum of its receipts"),
    ("invoices", lambda rows: replace_columns(rows, credited_net_amount=0), "sum to its fee"),
    ("messages", duplicate_messages(lambda row: " sent invoice " in row.text), "sent exactly once"),
    ("messages", duplicate_messages(lambda row: row.kind == "verdict"), "released draft"),
    ("invoice_payments", lambda rows: replace_columns(rows, invoice_id=""), "A receipt was lost"),
    ("ledger", lambda rows: rows[1:], "ledger entry"),
    ("offers", lambda rows: replace_columns(rows, version=1), "amended fee"),
    ("offer_versions", lambda rows: [*rows, *replace_columns(rows, version=3)], "an amendment"),
    ("approvals", lambda rows: [row for row in rows if row.version == 1], "An approval"),
    ("emails", lambda rows: [*rows, ("<other>", rows[0][1])], "billing email"),
    ("emails", lambda rows: [row for row in rows if row != rows[0]], "billing email"),
)


def test_nothing_is_lost_or_duplicated_when_servers_are_killed(tmp_path, database_url):
    load, rows, _ = kill_servers_under_load(tmp_path, database_url, kill_count=2)

    for table_name, corrupt_rows, error in CORRUPTIONS:
        with pytest.raises(AssertionError, match=error):
            assert_exactly_once({**rows, table_name: corrupt_rows(rows[table_name])}, load)


def test_nothing_is_lost_or_duplicated_when_postgresql_crashes(tmp_path):
    with PostgresServer() as postgres:

        def restart_postgres(_):
            postgres.stop()
            postgres.start()

        load, _, _ = kill_servers_under_load(
            tmp_path, postgres.create_database(), kill_count=2, inject_fault=restart_postgres
        )

    assert load.fees


def test_a_deploy_lets_a_turn_finish_and_logs_no_secret(tmp_path):
    with AppHarness(tmp_path, clock=Clock()) as harness:
        deal = harness.create_deal()
    request_event, release_event = threading.Event(), threading.Event()

    def respond_after_release(request):
        if request.forced_tool:
            return ModelReply("not a memory patch: private words")
        request_event.set()
        release_event.wait()
        return ModelReply("Finished.")

    with FakeOpenAI(respond_after_release) as fake:
        env = {**fake.env, "Z_AGENT_MODEL": fake.model, "Z_AGENT_DATA_DIR": str(tmp_path)}
        with ServerProcess({**env, "Z_AGENT_LOG_LEVEL": "debug"}, tmp_path / "log") as server:
            url = f"{server.url}/api/z-agent/rooms/{deal.id}"
            with httpx.Client(headers=deal.brand.headers, verify=False, trust_env=False) as http:
                http.post(
                    f"{url}/proposals", json={"terms": build_terms(fee=1000), "client_id": "0"}
                )
                http.post(f"{url}/messages", json={"text": "private words", "client_id": "1"})
                request_event.wait()
                with http.stream("GET", f"{url}/events") as event_stream:
                    server.child.terminate()
                    event_stream.read()
            release_event.set()
            assert server.child.wait(60) in (0, -signal.SIGTERM)

    with AppHarness(tmp_path, clock=Clock()) as harness:
        assert (
            PaneDriver(
                ApiClient(harness, deal.brand.token), deal.id, "visitor"
            ).list_message_texts()[-1]
            == "Finished."
        )
    log_text = server.log_path.read_text()
    assert "zagent is ready" in log_text
    assert not any(secret in log_text for secret in ("private words", "200000", deal.brand.token))


def test_a_worker_runs_a_servers_pending_jobs_and_exits_on_sigterm(tmp_path):
    with (
        AppHarness(tmp_path, stub_models=True, clock=Clock()) as harness,
        FakeOpenAI(lambda _: ModelReply("Hello from afar.")) as fake,
    ):
        pane = harness.create_deal().visitor
        harness.run(harness.services.worker.abort())
        pane.person.request("POST", f"{pane.path}/messages", json={"text": "Hi", "client_id": "1"})
        assert pane.list_message_texts() == ["Hi"]

        env = {**fake.env, "Z_AGENT_MODEL": fake.model, "Z_AGENT_DATA_DIR": str(tmp_path)}
        with WorkerProcess(env, tmp_path / "log") as worker:
            wait_until(lambda: pane.list_message_texts() == ["Hi", "Hello from afar."])
            worker.child.terminate()
            assert worker.child.wait(60) == 0


def test_a_full_disk_refuses_clearly_and_loses_nothing(stub_harness):
    pane, engine = stub_harness.create_deal().visitor, stub_harness.services.db.engine
    pane.send_message("Before")

    def limit_database_size(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # SQLite raises it to the present size.

    sa.event.listen(engine, "checkout", limit_database_size)
    response = pane.person.request(
        "POST", f"{pane.path}/messages", json={"text": "x" * 20_000, "client_id": "big"}
    )
    assert (response.status_code, "disk is full" in response.text) == (503, True)
    assert pane.list_message_texts() == ["Before", "Noted."]

    sa.event.remove(engine, "checkout", limit_database_size)
    engine.dispose()
    pane.send_message("After")
    assert pane.list_message_texts() == ["Before", "Noted.", "After", "Noted."]


def test_a_client_that_stops_reading_blocks_no_other_client(stub_harness):
    deal = stub_harness.create_deal()
    request_head = f"GET /api/z-agent/rooms/{deal.id}/events HTTP/1.1\r\nHost: x\r\n"
    with socket.socket() as stalled_socket:
        stalled_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled_socket.connect(("127.0.0.1", httpx.URL(stub_harness.url).port))
        stalled_socket.sendall(
            f"{request_head}Authorization: Bearer {deal.brand.token}\r\n\r\n".encode()
        )
        wait_until(lambda: stub_harness.services.db.signals.listener_count)
        for _ in range(40):
            deal.visitor.queue_reply("😀" * 20_000)
            assert deal.visitor.stream_reply("😀" * 20_000)[-1][0] == "done"

    assert wait_until(lambda: not stub_harness.services.db.signals.listener_count)
