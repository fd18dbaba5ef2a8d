import shutil
from types import SimpleNamespace

import psycopg
import pytest
import sqlalchemy as sa

from zagent.actions.operations import health
from zagent.domain.core.errors import UnavailableError
from zagent.store.core import counters


def test_healthz_fails_while_the_disk_has_no_free_space(harness, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
        response = harness.http.get("/healthz")

    assert (response.status_code, "disk is full" in response.text) == (503, True)
    assert harness.http.get("/healthz").status_code == 200


def test_healthz_fails_for_a_time_after_the_store_refuses_a_write(
    create_harness, database_url, monkeypatch
):
    harness = create_harness(database_url=database_url)
    statement = "SET TRANSACTION READ ONLY" if database_url else "PRAGMA max_page_count = 1"

    def write_without_space(tx):
        tx.execute(sa.text(statement))
        counters.increment_counter(tx, "x" * 100_000)

    with pytest.raises(UnavailableError):
        harness.write(write_without_space)

    assert harness.http.get("/healthz").status_code == 503
    monkeypatch.setattr(health, "STORAGE_ERROR_TIMEOUT_SECONDS", 0)
    assert harness.http.get("/healthz").status_code == 200


def test_no_request_fails_after_postgresql_closes_every_connection(create_harness, postgres):
    database_url = postgres.create_database()
    harness = create_harness(database_url=database_url)

    def terminate_connections():
        with psycopg.connect(database_url) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )

    def fill_pool_with_dead_connections():
        for connection in [harness.services.db.engine.connect() for _ in range(6)]:
            connection.close()
        terminate_connections()

    for expected_total in (1, 2):  # A statement is prepared on its second use.
        fill_pool_with_dead_connections()
        assert harness.write(counters.increment_counter, "writes") == expected_total
    fill_pool_with_dead_connections()
    assert harness.http.get("/healthz").status_code == 200

    attempts = []

    def write_then_disconnect(tx):
        attempts.append(counters.increment_counter(tx, "writes"))
        terminate_connections()

    with pytest.raises(UnavailableError):  # The outcome of a lost COMMIT is unknown.
        harness.write(write_then_disconnect)
    assert len(attempts) == 1
