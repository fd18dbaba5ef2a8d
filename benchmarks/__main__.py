"""`make bench`: measures everything, and writes the table in docs/benchmarks.md.

With names, such as `python -m benchmarks sqlite wakes`, it runs those parts and only prints.
"""

import asyncio
import os
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks import prompts, replay
from benchmarks.report import TABLE_HEADER, format_table_row
from benchmarks.turns import growth, one_server, processes, release, servers, side_by_side

DOCS_PAGE_PATH = Path(__file__).parents[1] / "docs" / "benchmarks.md"
BENCHMARKS = (
    side_by_side.measure_sqlite,
    side_by_side.measure_postgresql,
    side_by_side.measure_many_rooms,
    side_by_side.measure_seven_turns,
    release.measure_cpu_per_turn,
    release.measure_bytes_per_turn,
    processes.measure_two_processes,
    replay.measure_replays,
    growth.measure_long_room,
    growth.measure_large_store,
    one_server.measure_open_turns,
    one_server.measure_wakes,
    one_server.measure_start_up,
    prompts.measure_scenario_prompts,
    prompts.measure_deal_prompts,
)
"""Each name, without `measure_`, is the command-line argument that selects the benchmark."""


def describe_machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores of "
        f"{processor[1] if processor else platform.machine()}, with Python "
        f"{platform.python_version()} and LangGraph {version('langgraph')}."
    )


async def run_benchmarks(benchmarks):
    print(TABLE_HEADER)
    measurements = []
    for benchmark in benchmarks:
        async for measurement in benchmark():
            print(format_table_row(measurement), flush=True)
            measurements.append(measurement)
    return measurements


def main(names):
    benchmarks_by_name = {
        benchmark.__name__.removeprefix("measure_"): benchmark for benchmark in BENCHMARKS
    }
    if unknown_names := set(names) - benchmarks_by_name.keys():
        sys.exit(
            f"No such part: {', '.join(unknown_names)}. Choose from: "
            f"{', '.join(benchmarks_by_name)}."
        )
    servers.capture_prompts()
    measurements = asyncio.run(
        run_benchmarks([benchmarks_by_name[name] for name in names or benchmarks_by_name])
    )
    if not names:
        table = "\n".join(
            [describe_machine(), "", TABLE_HEADER, *map(format_table_row, measurements)]
        )
        table_pattern = r"(?<=<!-- figures -->\n).*(?=<!-- end -->)"
        DOCS_PAGE_PATH.write_text(
            re.sub(
                table_pattern, lambda _: f"{table}\n", DOCS_PAGE_PATH.read_text(), flags=re.DOTALL
            )
        )
    sys.exit(any(measurement.is_target_met is False for measurement in measurements))


if __name__ == "__main__":
    main(sys.argv[1:])
