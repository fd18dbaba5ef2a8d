"""`kill -9` at random times under load: `python -m benchmarks.kills [KILL_COUNT]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.report import TABLE_HEADER, Measurement, compare_with_limit, format_table_row
from tests.support.crash_load import kill_servers_under_load
from tests.support.postgres import PostgresServer


def benchmark_kills(database_label, database_url, kill_count, **options):
    with tempfile.TemporaryDirectory() as data_directory:
        load, _, longest_claim_seconds = kill_servers_under_load(
            Path(data_directory), database_url, kill_count, **options
        )
    summary = (
        f"{len(load.message_ids):,} messages, {len(load.fees):,} amended and paid deals "
        f"({len(load.released_draft_ids):,} in review mode), "
        f"{len(set(load.sent_invoice_ids)):,} invoices, {len(load.receipts):,} receipts"
    )
    print(
        format_table_row(
            Measurement(
                f"{kill_count} kills, {database_label}", summary, "", "none lost or doubled", True
            )
        )
    )
    print(
        format_table_row(
            compare_with_limit(
                f"Longest wait for a dead worker's job, {database_label}",
                longest_claim_seconds,
                30,
                "s",
                1,
            )
        ),
        flush=True,
    )


if __name__ == "__main__":
    kill_count = int(sys.argv[1]) if sys.argv[1:] else 200
    print(TABLE_HEADER)
    benchmark_kills("SQLite, restarted", None, kill_count)
    with PostgresServer(durable=True) as postgres:
        benchmark_kills(
            "PostgreSQL, one survivor",
            postgres.create_database(),
            kill_count,
            simulate_remote_host=True,
        )
