"""Compares zagent and the LangGraph peer on the same turns, run alternately."""

import asyncio
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import AsyncExitStack, closing, nullcontext

from benchmarks.report import compare_with_peer
from benchmarks.turns.servers import (
    LangGraphServer,
    ZagentServer,
    run_model_server,
    run_server,
    run_turns,
)
from tests.support.postgres import PostgresServer

EARLY_TURN, LATE_TURN, SAMPLE_COUNT = 30, 400, 20
CONCURRENT_ROOM_COUNT, TURNS_PER_ROOM = 50, 6


def calculate_medians(timings, turn):
    """Return the median of each timing column over the `SAMPLE_COUNT` turns centred on `turn`."""
    samples = timings[turn - SAMPLE_COUNT // 2 : turn + SAMPLE_COUNT // 2]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


async def benchmark_single_room(on_postgres):
    database_label = "PostgreSQL" if on_postgres else "SQLite"
    with (
        run_model_server() as model_env,
        PostgresServer(durable=True) if on_postgres else nullcontext() as postgres,
    ):
        async with AsyncExitStack() as stack:
            servers = [
                await stack.enter_async_context(
                    run_server(server_class, model_env, postgres and postgres.create_database())
                )
                for server_class in (ZagentServer, LangGraphServer)
            ]
            for server in servers:
                await server.run_turn(await server.create_room())
            rooms, timings = [await server.create_room() for server in servers], ([], [])
            for turn in range(1, LATE_TURN + SAMPLE_COUNT // 2 + 1):
                for server, room, samples in zip(servers, rooms, timings, strict=True):
                    samples.append(await server.run_turn(room))
                    await server.wait_until_idle()
                if turn == LATE_TURN:
                    sizes = [server.measure_database_mb() for server in servers]
    for turn, limit in ((EARLY_TURN, 0.5), (LATE_TURN, 0.25)):
        zagent_medians, peer_medians = (calculate_medians(samples, turn) for samples in timings)
        for index, metric in enumerate(("first token", "whole turn")):
            yield compare_with_peer(
                f"Turn {turn}, {metric}, {database_label}",
                zagent_medians[index],
                peer_medians[index],
                "ms",
                max_ratio=limit,
            )
    yield compare_with_peer(
        f"Store after {LATE_TURN} turns, {database_label}", *sizes, "MB", max_ratio=0.1
    )


async def measure_sqlite():
    """Compare turn latency and database size in one room on SQLite."""
    async for measurement in benchmark_single_room(on_postgres=False):
        yield measurement


async def measure_postgresql():
    """Compare turn latency and database size in one room on PostgreSQL."""
    async for measurement in benchmark_single_room(on_postgres=True):
        yield measurement


async def _create_long_peer_rooms(server):
    """Copy one room's latest checkpoint and memory to new rooms, which avoids 12 GB of history."""
    template_room = await server.create_room()
    await run_turns(server, template_room, LATE_TURN)
    await server.wait_until_idle()
    rooms = [await server.create_room() for _ in range(CONCURRENT_ROOM_COUNT)]
    for file, table, column, row_filter in (
        ("checkpoints.db", "checkpoints", "thread_id", "ORDER BY checkpoint_id DESC LIMIT 1"),
        ("memory.db", "store", "prefix", ""),
    ):
        with closing(sqlite3.connect(server.data_directory / file)) as db, db:
            db.execute(f"CREATE TEMP TABLE seed AS SELECT * FROM {table} {row_filter}")
            for room in rooms:
                room.turn_count = LATE_TURN
                db.execute(f"UPDATE seed SET {column} = ?", (room.url.split("/")[-2],))
                db.execute(f"INSERT INTO {table} SELECT * FROM seed")
    return rooms


async def _create_long_rooms(server):
    rooms = [await server.create_room() for _ in range(CONCURRENT_ROOM_COUNT)]
    await asyncio.gather(*(run_turns(server, room, LATE_TURN) for room in rooms))
    await server.wait_until_idle()
    return rooms


async def measure_many_rooms():
    """Compare throughput in concurrent rooms, including the background memory passes."""
    with run_model_server() as model_env:
        async with (
            run_server(ZagentServer, model_env) as zagent_server,
            run_server(LangGraphServer, model_env) as peer_server,
        ):
            rooms = {
                zagent_server: await _create_long_rooms(zagent_server),
                peer_server: await _create_long_peer_rooms(peer_server),
            }
            rates = {zagent_server: [], peer_server: []}
            for server in (zagent_server, peer_server) * 3:
                start_time = time.perf_counter()
                await asyncio.gather(
                    *(run_turns(server, room, TURNS_PER_ROOM) for room in rooms[server])
                )
                await server.wait_until_idle()
                rates[server].append(
                    CONCURRENT_ROOM_COUNT * TURNS_PER_ROOM / (time.perf_counter() - start_time)
                )
    label = f"{CONCURRENT_ROOM_COUNT} rooms at once, each past turn {LATE_TURN}, SQLite"
    yield compare_with_peer(label, *map(statistics.median, rates.values()), "turns/s", min_ratio=2)


def measure_command_ms(*arguments):
    start_time = time.perf_counter()
    subprocess.run([sys.executable, "-m", "zagent", *arguments], check=True, capture_output=True)
    return (time.perf_counter() - start_time) * 1000


async def measure_seven_turns():
    """Compare the time to start a process and run seven turns."""
    zagent_timings, peer_timings = [], []
    with run_model_server() as model_env:
        for _ in range(7):
            zagent_timings.append(measure_command_ms("replay", "--scenario", "SevenTurnDeal"))
            async with run_server(LangGraphServer, model_env) as server:
                await run_turns(server, await server.create_room(), 7)
                peer_timings.append((time.perf_counter() - server.started_at) * 1000)
    label = "Start and take seven turns (`zreplay --scenario SevenTurnDeal`)"
    yield compare_with_peer(
        label,
        statistics.median(zagent_timings),
        statistics.median(peer_timings),
        "ms",
        max_ratio=0.5,
    )
