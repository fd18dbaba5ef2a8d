import gc
import logging
import os
import socket
import sqlite3
from contextlib import ExitStack

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.browser", "tests.support.scheduling", "tests.support.website"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collectstart():
    gc.disable()  # Imports allocate many objects and free few.


def pytest_collection_finish():
    # Each test builds a server, and the garbage collector would rescan every module each time.
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


@sa.event.listens_for(sa.Pool, "checkout")
def _disable_sqlite_fsync(connection, record, _):
    """Skip fsync in this process. Only a power failure could tell the difference."""
    if isinstance(connection, sqlite3.Connection) and "is_fsync_disabled" not in record.info:
        record.info["is_fsync_disabled"] = True
        connection.execute("PRAGMA synchronous=OFF")


@pytest.fixture(autouse=True)
def _restored_log_levels():
    """Restore the log levels that a CLI command changes during a test."""
    loggers = [(logger, logger.level) for logger in (logging.root, logging.getLogger("zagent"))]
    yield
    for logger, level in loggers:
        logger.setLevel(level)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _isolated_environment(monkeypatch):
    """Unset the `Z_AGENT_*` environment variables inherited from the shell."""
    for name in [name for name in os.environ if name.startswith("Z_AGENT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import PostgresServer

    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Run a test on each database: None for SQLite, then a new PostgreSQL database's URL."""
    is_postgres = request.param == "postgresql"
    return request.getfixturevalue("postgres").create_database() if is_postgres else None


@pytest.fixture
def create_harness(tmp_path_factory):
    """A factory of running `AppHarness` instances, which stop when the test ends."""
    from tests.support.harness import AppHarness

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            AppHarness(tmp_path_factory.mktemp("w"), **options)
        )


@pytest.fixture
def harness(create_harness):
    """A running server with no model configured."""
    return create_harness()


@pytest.fixture
def stub_harness(create_harness):
    """A running server whose model roles are all served by `stub_harness.models`."""
    return create_harness(stub_models=True)


@pytest.fixture(autouse=True)
def _loopback_only_dns(monkeypatch):
    """Resolve only loopback hosts, so that a URL in a test message never reaches real DNS."""
    resolve = socket.getaddrinfo

    def resolve_loopback_only(host, *args, **kwargs):
        if host not in (None, "localhost", "127.0.0.1", "::1", b"localhost", b"127.0.0.1"):
            raise socket.gaierror("unknown")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    # dnspython does not use `getaddrinfo`.
    monkeypatch.setattr("zagent.gateways.mail.resolver.SystemResolver.resolve_txt", lambda *_: [])


@pytest.fixture(autouse=True)
def _memory_pass_after_reply(monkeypatch):
    """On a busy machine the default timeout would make the memory pass's prompt vary."""
    monkeypatch.setattr("zagent.store.core.worker.YIELD_TIMEOUT_SECONDS", 2)
