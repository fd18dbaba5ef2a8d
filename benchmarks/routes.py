"""CPU time and SQL statements of every route, MCP tool and store command, on two stores.

`python -m benchmarks.routes [PATTERN]` measures those whose name matches the regular expression,
and prints the slowest. In the large store, one talent has over 4,000 rooms, most with one brand,
and one room has 6,000 messages. The CPU time of a request includes the client's.
"""

import gc
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from benchmarks.store_scaling import copy_dependent_rows
from benchmarks.turns.servers import format_turn_message
from tests.support.seeded_app import DatabaseCheckpoint, open_seeded_app
from tests.web.route_client import call_route, fill_placeholders
from tests.web.routes import ROUTES
from zagent.actions.core.jobs import EraseAccount
from zagent.store import rooms
from zagent.store.core import jobs

COPY_COUNT, MESSAGES_PER_PANE, REPORTED_ROW_COUNT = 400, 3000, 25
COMMANDS = (
    "doctor",
    "accounts add Kit --role=talent",
    # A short room, because the command replays every turn.
    "author --from-room {guest_room} --out {output_directory}/room.zas",
    "backup {output_directory}/backup.zip",
    "restore {output_directory}/backup.zip",
)


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    statement_count: int
    byte_count: int
    status: int


class StatementCounter:
    """Counts in SQLite itself, because prepared statements bypass SQLAlchemy's events."""

    def __init__(self):
        self.count = 0
        sa.event.listen(sa.pool.Pool, "connect", self._trace_connection)

    def _trace_connection(self, connection, _):
        connection.set_trace_callback(self._count_statement)

    def _count_statement(self, _):
        self.count += 1


def append_messages(tx, room_id):
    for index in range(MESSAGES_PER_PANE):
        for side in ("host", "visitor"):
            author, text = "agent" if index % 2 else "person", format_turn_message(index)
            seq = rooms.get_pane(tx, room_id, side).seq + 1
            rooms.append_pane_message(tx, room_id, side, author, "chat", text, {}, answered_seq=seq)


def enlarge_store(app):
    with closing(sqlite3.connect(app.harness.settings.data_dir / "zagent.db")) as connection:
        root_query = "SELECT id FROM rooms WHERE kind = 'deal' UNION SELECT id FROM leads"
        root_ids = [root_id for (root_id,) in connection.execute(root_query)]
        copy_dependent_rows(connection, root_ids, COPY_COUNT)
    app.harness.write(append_messages, app.ids["room"])


def select_callers(app, route):
    """Return by name the callers of `route` that have the most data."""
    names = [name for name in ("talent", "brand") if name in route.allowed_callers]
    fallback_names = ("operator", "agency", "other_agency", "guest", "nobody")
    names = names or [name for name in fallback_names if name in route.allowed_callers][:1]
    callers = {name: app.callers[name] for name in names}
    if "other_agency" in route.allowed_callers - {"nobody"} and "{" not in route.path:
        callers["own_agency"] = app.agency  # Acts for no talent, so it gets roster-wide lists.
    return callers


def measure_routes(app, statement_counter, pattern):
    costs = {}
    with closing(DatabaseCheckpoint(app.harness)) as checkpoint:
        gc.freeze()  # Otherwise a request would pay for collecting the checkpoint's rows.
        for route in filter(lambda route: re.search(pattern, str(route)), ROUTES):
            if route.path.startswith("write?"):
                continue  # It waits for a turn, which `python -m benchmarks` measures.
            for caller_name, caller in select_callers(app, route).items():
                statement_counter.count, start_time = 0, time.process_time()
                response = call_route(app.harness, caller, route, app.ids)
                costs[f"`{route}` as {caller_name}"] = Cost(
                    (time.process_time() - start_time) * 1000,
                    statement_counter.count,
                    len(response.text),
                    response.status,
                )
                checkpoint.restore()
    return costs


def measure_commands(app, pattern):
    costs = {}
    with tempfile.TemporaryDirectory() as output_directory:
        for command in filter(lambda command: re.search(pattern, f"zagent {command}"), COMMANDS):
            arguments = fill_placeholders(command, app.ids | {"output_directory": output_directory})
            is_restore = command.startswith("restore")
            data_directory = (
                Path(output_directory, "restored") if is_restore else app.harness.settings.data_dir
            )
            start_time = sum(os.times()[2:4])
            process = subprocess.run(
                [sys.executable, "-m", "zagent", *arguments.split()],
                env=os.environ | {"Z_AGENT_DATA_DIR": str(data_directory)},
                capture_output=True,
                check=False,
            )
            cpu_ms = (sum(os.times()[2:4]) - start_time) * 1000
            name = f"`zagent {command.split()[0]}`"
            costs[name] = Cost(cpu_ms, 0, len(process.stdout), process.returncode)
    return costs


def measure_erasure(app, statement_counter):
    """Erase the talent. `POST /account/delete` refuses, because the talent has a dispute."""
    harness, job = app.harness, EraseAccount(app.talent.id, [])
    media_directory = harness.settings.data_dir / "media"
    with closing(DatabaseCheckpoint(harness)) as checkpoint, tempfile.TemporaryDirectory() as copy:
        shutil.copytree(media_directory, copy, dirs_exist_ok=True)
        harness.write(jobs.enqueue_job, job)
        statement_counter.count, start_time = 0, time.process_time()
        harness.services.db.worker = harness.services.worker
        harness.drain()
        cpu_ms = (time.process_time() - start_time) * 1000
        harness.services.db.worker = None
        checkpoint.restore()
        shutil.copytree(copy, media_directory, dirs_exist_ok=True)
    return {"The job that erases the talent": Cost(cpu_ms, statement_counter.count, 0, 0)}


def measure_store(app, statement_counter, pattern):
    costs = measure_routes(app, statement_counter, pattern) | measure_commands(app, pattern)
    is_erasure_selected = re.search(pattern, "erasure")
    return costs | (measure_erasure(app, statement_counter) if is_erasure_selected else {})


def print_slowest(small_costs, large_costs, attribute):
    print("\n| Request | CPU ms, small | CPU ms, large | Statements, small | Statements, large | "
          "kB, large | Status |\n|---|---|---|---|---|---|---|")  # fmt: skip
    names = sorted(large_costs, key=lambda name: -getattr(large_costs[name], attribute))
    for name in names[:REPORTED_ROW_COUNT]:
        small, large = small_costs[name], large_costs[name]
        print(
            f"| {name} | {small.cpu_ms:.0f} | {large.cpu_ms:.0f} | {small.statement_count} | "
            f"{large.statement_count} | {large.byte_count / 1000:.0f} | {large.status} |"
        )


def main(pattern=""):
    statement_counter = StatementCounter()
    with tempfile.TemporaryDirectory() as directory, open_seeded_app(Path(directory)) as app:
        app.harness.services.db.worker = None  # Jobs stay queued, and so out of the measurements.
        measure_routes(app, statement_counter, pattern)  # Warms up imports, templates and schemas.
        small_costs = measure_store(app, statement_counter, pattern)
        start_time = time.process_time()
        enlarge_store(app)
        print(f"Seeded the large store in {time.process_time() - start_time:.0f} s of CPU time.")
        large_costs = measure_store(app, statement_counter, pattern)
    for attribute in ("cpu_ms", "statement_count"):
        print_slowest(small_costs, large_costs, attribute)


if __name__ == "__main__":
    main(*sys.argv[1:])
