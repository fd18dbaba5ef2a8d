"""The longest wait of another account's message during exports, imports and deletions.

`python -m benchmarks.long_work [--postgres] [--rooms N] [--rows N] [PART ...]`, where a part is
`rooms`, `roster` or `calendar`. It exits with 1 if a wait reaches 500 ms. On a loaded machine, read
the CPU time of the longest write transaction, which excludes that of a PostgreSQL server.
"""

import argparse
import gc
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date, timedelta
from itertools import batched
from pathlib import Path

from benchmarks.roster import generate_roster_file
from tests.support.harness import AppHarness, build_terms
from tests.support.postgres import PostgresServer
from zagent.actions.accounts.accounts import create_account
from zagent.actions.conversations.messages import post_message
from zagent.actions.core.authorization import Actor
from zagent.actions.deals.proposals import submit_proposal
from zagent.actions.rooms.rooms import create_room
from zagent.domain.terms.terms import Terms
from zagent.gateways.sheets import write_csv
from zagent.store.accounts import accounts
from zagent.store.core.jobs import jobs

LIMIT_MS = 500
PROBE_INTERVAL_SECONDS = 0.2


class Probe:
    """Sends another account's messages, and records the CPU time of each write transaction."""

    def __init__(self, harness):
        self.harness, self.pane = harness, harness.create_deal().visitor
        self.cpu_seconds, self.waits_ms = [], []
        run_transaction = harness.services.db._run_transaction

        def run_timed_transaction(operation, is_writable, *args):
            start_time = time.thread_time()
            try:
                return run_transaction(operation, is_writable, *args)
            finally:
                if is_writable:
                    self.cpu_seconds.append(time.thread_time() - start_time)

        harness.services.db._run_transaction = run_timed_transaction
        self.pane.send_message("Load the lazy imports.")

    def measure(self, label, person, method, path, request_count=1, **options):
        """Send `request_count` concurrent requests as `person`, and print one row."""
        self.cpu_seconds.clear()
        message_seconds, health_seconds, start_time = [], [], time.perf_counter()
        start_cpu_seconds = time.process_time()
        with ThreadPoolExecutor(request_count) as pool:
            futures = [
                pool.submit(person.request, method, path, timeout=900, **options)
                for _ in range(request_count)
            ]
            while not message_seconds or not all(future.done() for future in futures):
                body = {"text": "Hello", "client_id": str(time.time_ns())}
                response = self.pane.person.request("POST", f"{self.pane.path}/messages", json=body)
                message_seconds.append(response.raise_for_status().elapsed.total_seconds())
                health_seconds.append(self.harness.http.get("/healthz").elapsed.total_seconds())
                time.sleep(PROBE_INTERVAL_SECONDS)
        for future in futures:
            future.result().raise_for_status()
        self.waits_ms.append(max(message_seconds) * 1000)
        print(
            f"| {label} | {time.perf_counter() - start_time:.1f} "
            f"| {time.process_time() - start_cpu_seconds:.1f} | {self.waits_ms[-1]:.0f} "
            f"| {max(health_seconds) * 1000:.0f} | {max(self.cpu_seconds) * 1000:.0f} |",
            flush=True,
        )


def create_deal_rooms(tx, talent_id, indexes):
    """Create rooms that each have five messages and an open offer, and no pending job."""
    terms = Terms.model_validate(build_terms())
    for index in indexes:
        brand = create_account(tx, f"Brand {index}", "brand")
        room = create_room(tx, "deal", accounts.get_or_raise(tx, talent_id), brand)
        for number in range(5):
            text = f"Message {number} about the spring campaign, its dates and its budget."
            post_message(tx, Actor(brand), room.id, text, str(number))
        submit_proposal(tx, Actor(brand), room.id, terms, "proposal")
        tx.execute(jobs.table.delete().where(jobs.c.room_id == room.id))


def measure_rooms(harness, probe, options):
    talent, db = harness.create_talent("Large Account"), harness.services.db
    db.worker = None
    for indexes in batched(range(options.rooms), 100, strict=False):
        harness.write(create_deal_rooms, talent.id, indexes)
    db.worker = harness.services.worker
    probe.measure(f"8 exports of {options.rooms:,} rooms", talent, "GET", "/account/export", 8)
    body = {"handle": talent.handle}
    probe.measure(f"Delete {options.rooms:,} rooms", talent, "POST", "/account/delete", json=body)


def measure_roster(harness, probe, options):
    agency = harness.create_user("Northlight", "agency")
    for verb, lowest_ask in (("Create", 2000), ("Update", 2001)):
        files = {"file": ("roster.csv", generate_roster_file(write_csv, options.rows, lowest_ask))}
        label = f"{verb} {options.rows:,} talents by import"
        probe.measure(label, agency, "POST", "/roster/import", files=files)
    probe.measure(
        "Delete that agency", agency, "POST", "/account/delete", json={"handle": agency.handle}
    )


def measure_calendar(harness, probe, options):
    """Only 5,000 rows are in the future, which is the most that a calendar holds."""
    days = [date(2028 if index < 5000 else 2020, 1, 1) for index in range(options.rows)]
    rows = [
        (f"Brand {index}", "fitness", day, day + timedelta(7), "no")
        for index, day in enumerate(days)
    ]
    data = write_csv(("Brand", "Category", "Start", "End", "Exclusive"), rows)
    label, talent = f"Import {options.rows:,} calendar rows", harness.create_talent("Ivo")
    probe.measure(label, talent, "POST", "/commitments/import", files={"file": ("deals.csv", data)})


PARTS = {"rooms": measure_rooms, "roster": measure_roster, "calendar": measure_calendar}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--postgres", action="store_true", help="Use a temporary PostgreSQL.")
    parser.add_argument("--rooms", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=60_000)
    options = parser.parse_args()
    with ExitStack() as stack:
        data_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = options.postgres and stack.enter_context(PostgresServer())
        database_url = postgres.create_database() if postgres else None
        harness = stack.enter_context(AppHarness(data_directory, database_url=database_url))
        probe = Probe(harness)
        gc.set_threshold(20_000)  # As in `zagent serve`.
        gc.freeze()
        print("| Work | Duration, s | CPU, s | Message, ms | /healthz, ms | Transaction CPU, ms |")
        print("|---|---|---|---|---|---|")
        for name in options.parts or PARTS:
            PARTS[name](harness, probe, options)
    sys.exit(max(probe.waits_ms) >= LIMIT_MS)


if __name__ == "__main__":
    main()
