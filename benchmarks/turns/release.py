"""Compares this checkout with the first release, on the same interpreter and libraries."""

import asyncio
import statistics
import subprocess
import tempfile
from contextlib import AsyncExitStack, contextmanager, nullcontext
from pathlib import Path

from benchmarks.report import compare_with_baseline
from benchmarks.turns.servers import ZagentServer, run_model_server, run_server, run_turns
from tests.support.postgres import PostgresServer

RELEASE_COMMIT = "305a514"
ACTIVE_ROOM_COUNT, TURNS_PER_ROUND, ROUND_COUNT = 30, 10, 4
STORED_TURN_COUNT = 400


@contextmanager
def define_release_server():
    """Extract the release's source, and yield a server class that runs it."""
    with tempfile.TemporaryDirectory() as directory:
        command = ["git", "-C", Path(__file__).parents[2], "archive", RELEASE_COMMIT, "src"]
        archive = subprocess.check_output(command)
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)

        class ReleaseServer(ZagentServer):
            def build_environment(self):
                return {**super().build_environment(), "PYTHONPATH": f"{directory}/src"}

        yield ReleaseServer


async def _measure_cpu_ms_per_turn(server, rooms):
    start_seconds = server.get_cpu_seconds()
    await asyncio.gather(*(run_turns(server, room, TURNS_PER_ROUND) for room in rooms))
    await server.wait_until_idle()
    return (server.get_cpu_seconds() - start_seconds) * 1000 / (len(rooms) * TURNS_PER_ROUND)


async def measure_cpu_per_turn():
    """Compare the server's CPU time per turn with `ACTIVE_ROOM_COUNT` rooms active."""
    with run_model_server() as model_env, define_release_server() as release_class:
        async with (
            run_server(ZagentServer, model_env) as current,
            run_server(release_class, model_env) as release,
        ):
            rooms = {
                server: [await server.create_room() for _ in range(ACTIVE_ROOM_COUNT)]
                for server in (current, release)
            }
            samples = {server: [] for server in rooms}
            for server in (current, release) * ROUND_COUNT:
                samples[server].append(await _measure_cpu_ms_per_turn(server, rooms[server]))
    label = f"CPU per turn with {ACTIVE_ROOM_COUNT} rooms active, SQLite"
    yield compare_with_baseline(label, *map(statistics.median, samples.values()), "ms", 0.6)


async def _measure_kb_per_turn(server):
    room, start_mb = await server.create_room(), server.measure_database_mb()
    for _ in range(STORED_TURN_COUNT):
        await server.run_turn(room)
        await server.wait_until_idle()
    return (server.measure_database_mb() - start_mb) * 1000 / STORED_TURN_COUNT


async def measure_bytes_per_turn():
    """Compare the growth of each store over one room's first `STORED_TURN_COUNT` turns."""
    for database_label in ("SQLite", "PostgreSQL"):
        with (
            run_model_server() as model_env,
            define_release_server() as release_class,
            PostgresServer() if database_label == "PostgreSQL" else nullcontext() as postgres,
        ):
            async with AsyncExitStack() as stack:
                servers = [
                    await stack.enter_async_context(
                        run_server(server_class, model_env, postgres and postgres.create_database())
                    )
                    for server_class in (ZagentServer, release_class)
                ]
                sizes = await asyncio.gather(*map(_measure_kb_per_turn, servers))
        yield compare_with_baseline(f"Stored per turn, {database_label}", *sizes, "kB", 0.5)
