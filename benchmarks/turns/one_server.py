"""Benchmarks of zagent alone: concurrent turns, wake latency, idle CPU and start-up time."""

import asyncio
import statistics
import time

from benchmarks.report import Measurement, compare_with_limit
from benchmarks.turns.servers import ZagentServer, run_model_server, run_server
from benchmarks.turns.side_by_side import measure_command_ms

OPEN_TURN_COUNT, IDLE_SECONDS = 500, 20


async def measure_open_turns():
    """Measure peak memory and the slowest reply with `OPEN_TURN_COUNT` concurrent turns."""
    with run_model_server(delay=2) as model_env:
        async with run_server(ZagentServer, model_env) as server:
            rooms = [await server.create_room() for _ in range(OPEN_TURN_COUNT)]
            turns = asyncio.gather(*map(server.run_turn, rooms))
            peak_mb = 0
            while not turns.done():
                peak_mb = max(peak_mb, server.get_memory_mb())
                await asyncio.sleep(0.1)
            slowest_seconds = max(total_ms for _, total_ms in await turns) / 1000
    yield compare_with_limit(
        f"{OPEN_TURN_COUNT} open turns on a model that takes 2 s, memory", peak_mb, 500, "MB"
    )
    yield Measurement(
        f"The slowest of those {OPEN_TURN_COUNT}, all sent at once", f"{slowest_seconds:.1f} s"
    )


async def measure_wakes():
    """Measure the latency to the other pane's stream, then the CPU use of an idle server.

    Latency is timed from sending the request, so it overstates the time from the commit.
    """
    with run_model_server() as model_env:
        async with run_server(ZagentServer, model_env) as server:
            room, talent_token = await server.create_room(), (await server.ensure_talent())["token"]
            path, latencies_ms = room.url.removesuffix("/messages"), []
            async with server.http.get(f"{path}/events", headers=room.headers) as event_stream:
                for index in range(40):
                    body = {"text": f"News {index}.", "client_id": str(index)}
                    start_time = time.perf_counter()
                    await server.call(
                        talent_token, "POST", f"/rooms/{path.split('/')[-1]}/to-brand", body
                    )
                    await event_stream.content.readuntil(body["text"].encode())
                    latencies_ms.append((time.perf_counter() - start_time) * 1000)
                    await server.wait_until_idle()
                start_cpu_seconds = server.get_cpu_seconds()
                await asyncio.sleep(IDLE_SECONDS)
                idle_cpu_percent = (
                    (server.get_cpu_seconds() - start_cpu_seconds) / IDLE_SECONDS * 100
                )
    yield compare_with_limit(
        "News reaches the other pane's stream, slowest of 40", max(latencies_ms), 50, "ms"
    )
    yield compare_with_limit(
        "An idle server with one open stream, share of a core", idle_cpu_percent, 2, "%", 1
    )


async def measure_start_up():
    """Measure how long `zagent --help` takes."""
    median_ms = statistics.median(measure_command_ms("--help") for _ in range(15))
    yield compare_with_limit("`zagent --help`", median_ms, 150, "ms")
