"""Startup and graceful shutdown of the server and worker processes."""

import asyncio
import gc
import signal
import socket

import click
import uvicorn

from zagent.actions.core.container import Services
from zagent.actions.operations.model_choice import warm_up_model_overrides
from zagent.agents.models import format_model_hint
from zagent.app import build_services, run_services, warm_up_caches, warm_up_tool_schemas
from zagent.cli import freeze_allocations
from zagent.cli.logs import configure_logging
from zagent.domain.core.errors import InvalidError
from zagent.settings import Settings, load_settings
from zagent.store.core.transaction import Transaction
lazy from zagent.actions.operations.demo import issue_demo_links
lazy from zagent.replay.demo_room import ensure_demo_room
lazy from zagent.web.server import create_app

SHUTDOWN_GRACE_SECONDS = 10


def _initialize_services(settings: Settings) -> Services:
    configure_logging(settings.log_level)
    services = build_services(settings)
    services.models.warm_up()
    warm_up_caches()
    warm_up_tool_schemas()
    if hint := format_model_hint(settings):
        click.echo(hint)
    return services


def _seed_demo(tx: Transaction) -> dict[str, str]:
    return issue_demo_links(tx, ensure_demo_room(tx).id if tx.settings.mock_enabled else None)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, services: Services, demo: bool) -> None:
        super().__init__(config)
        self._services = services
        self._demo = demo

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        await warm_up_model_overrides(self._services)
        links = await self._services.db.write(_seed_demo) if self._demo else {}
        gc.freeze()  # Startup objects are permanent, so exclude them from garbage collection.
        click.echo(f"zagent is ready at {self._services.settings.public_url}")
        for label, link in links.items():
            click.echo(f"  {label}\n    {link}")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.db.signals.close()
        await super().shutdown(sockets)


def run_server(host: str, port: int, demo: bool) -> None:
    settings = load_settings(public_url=f"http://localhost:{port}", mock_enabled=demo)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InvalidError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with freeze_allocations():
            services = _initialize_services(settings)
            app = create_app(services)
        # No access log: sign-in links and reply addresses are secrets in the path.
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
        )
        _Server(config, services, demo).run([listener])


def run_worker() -> None:
    with freeze_allocations():
        services = _initialize_services(load_settings())

    async def run_until_signal() -> None:
        stop_event = asyncio.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signal_number, stop_event.set)
        async with run_services(services):
            await warm_up_model_overrides(services)
            click.echo("zagent worker is ready")
            await stop_event.wait()

    asyncio.run(run_until_signal())
