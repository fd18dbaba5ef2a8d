"""The promises against the worst-case model, on each store.

Usage: `python -m benchmarks.worst_case [STEPS] [SEED]`.
"""

import logging
import sys

from tests.promises.state_machine import run_state_machine
from tests.support.postgres import PostgresServer


def main(step_count=10_000, seed=0):
    logging.getLogger("zagent").setLevel(logging.ERROR)  # Each planned outage logs a warning.
    sqlite_counts = run_state_machine(step_count, seed)
    with PostgresServer() as postgres:
        postgres_counts = run_state_machine(step_count, seed, postgres.create_database)
    print(f"No promise was broken in {step_count:,} steps on each store.\n")
    print("| State | Times reached, SQLite | PostgreSQL |\n|---|---|---|")
    for state in sorted(sqlite_counts | postgres_counts):
        print(f"| {state} | {sqlite_counts[state]:,} | {postgres_counts[state]:,} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
