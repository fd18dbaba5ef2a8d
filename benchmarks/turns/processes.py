"""Compares the throughput of two server processes on PostgreSQL with that of one."""

import asyncio
import statistics
import time
from dataclasses import replace

import psutil

from benchmarks.report import Measurement
from benchmarks.turns.servers import ZagentServer, run_model_server, run_server, run_turns
from tests.support.postgres import PostgresServer

ROOM_COUNT, TURNS_PER_ROUND, ROUND_COUNT = 30, 10, 3


async def _measure_round(servers, rooms):
    """Return the turns per second, the machine's CPU percentage and the servers' core count."""
    start_cpu_seconds = sum(server.get_cpu_seconds() for server in servers)
    psutil.cpu_percent()
    start_time, turn_runs = time.perf_counter(), []
    for index, room in enumerate(rooms):
        server = servers[index % len(servers)]
        url = room.url.replace(servers[0].url, server.url)
        turn_runs.append(run_turns(server, replace(room, url=url), TURNS_PER_ROUND))
        room.turn_count += TURNS_PER_ROUND
    await asyncio.gather(*turn_runs)
    await asyncio.gather(*(server.wait_until_idle() for server in servers))
    seconds = time.perf_counter() - start_time
    cpu_seconds = sum(server.get_cpu_seconds() for server in servers) - start_cpu_seconds
    return len(rooms) * TURNS_PER_ROUND / seconds, psutil.cpu_percent(), cpu_seconds / seconds


async def _measure_throughput(model_env, database_url, process_count):
    async with run_server(ZagentServer, model_env, database_url) as first:
        rooms = [await first.create_room() for _ in range(ROOM_COUNT)]
        if process_count == 1:
            return [await _measure_round([first], rooms) for _ in range(ROUND_COUNT)]
        async with run_server(ZagentServer, model_env, database_url) as second:
            return [await _measure_round([first, second], rooms) for _ in range(ROUND_COUNT)]


async def measure_two_processes():
    """Report the throughput and CPU use of one process, and then of two."""
    with run_model_server() as model_env, PostgresServer(durable=True) as postgres:
        for process_count, label in enumerate(("one process", "two processes"), 1):
            rounds = await _measure_throughput(model_env, postgres.create_database(), process_count)
            rate, machine_percent, core_count = map(statistics.median, zip(*rounds, strict=True))
            yield Measurement(
                f"{ROOM_COUNT} rooms on PostgreSQL, {label}",
                f"{rate:.0f} turns/s on {core_count:.2f} cores; host {machine_percent:.0f}% busy",
            )
