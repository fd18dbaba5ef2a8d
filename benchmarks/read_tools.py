"""Milliseconds for each read tool, with 1,000 talents and 10,000 rooms.

`python -m benchmarks.read_tools [DATABASE_URL]`. A call is one read transaction, with its result
serialized for a persona. Each booked deal has a partly paid invoice. It exits with 1 if a median
CPU time reaches 100 ms.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from benchmarks import pages
from zagent.actions.core.authorization import Actor
from zagent.actions.read_tools.execution import execute_for_persona
from zagent.agents import read_tools
from zagent.app import build_services
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.settings import Settings
from zagent.store.accounts import find_account_by_handle
from zagent.store.billing.invoices import invoice_payments, invoices
from zagent.store.core.columns import generate_id
from zagent.store.deals.offers import offers

RUN_COUNT, LIMIT_MS = 9, 100
ARGUMENTS_BY_TOOL = {
    read_tools.ReadCalendar: [{"talent": "talent-0"}],
    read_tools.ReadBrandHistory: [{"brand": "brand 0"}],
    read_tools.ReadPipeline: [{}, {"stage": "lost"}],
}


def seed_database(tx):
    """Insert the benchmark data, and return the agency and the talent with 1,000 rooms."""
    pages.seed_database(tx)
    agency = find_account_by_handle(tx, "agency-0")
    invoice_rows, payment_rows = [], []
    for offer in offers.fetch_all(tx, offers.select.where(offers.c.status == "ACCEPTED")):
        day, terms, talent_id = offer.booked_at.date(), offer.terms, offer.talent_id
        invoice = Invoice(
            *(generate_id("in"), offer.id, offer.room_id, talent_id, offer.brand_id, talent_id, 0),
            *("instalment", "2 Reels", "booking", None, 30, terms.currency, terms.fee, 0),
            *(0, "sent", offer.booked_at),
            paid_amount=60_000,
            number=f"INV-{len(invoice_rows):04}",
            issued_on=day,
            due_on=day + timedelta(30),
        )
        invoice_rows.append(invoice)
        payment_rows.append(
            InvoicePayment(
                *(generate_id("ip"), invoice.id, offer.id, talent_id, talent_id, agency.id),
                *("direct", terms.currency, 60_000, 60_000, 12_000, day, None, offer.booked_at),
            )
        )
    invoices.insert_many(tx, invoice_rows)
    invoice_payments.insert_many(tx, payment_rows)
    if tx.is_postgres:
        tx.execute(sa.text("ANALYZE"))
    return agency, find_account_by_handle(tx, "talent-0")


async def measure_call(db, account, call):
    """Return the median wall time and CPU time in milliseconds, and the result's length."""
    wall_times, cpu_times = [], []
    for _ in range(RUN_COUNT):
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        result = await db.read(execute_for_persona, Actor(account, "assistant"), call)
        wall_times.append((time.perf_counter() - start_time) * 1000)
        cpu_times.append((time.process_time() - start_cpu_time) * 1000)
    return statistics.median(wall_times), statistics.median(cpu_times), len(result.text)


async def run_benchmark(data_directory, database_url):
    db = build_services(Settings(data_dir=data_directory, database_url=database_url)).db
    slowest_ms = 0
    print("| Who | Tool | Median ms | CPU ms | Characters |\n|---|---|---|---|---|")
    for account in await db.write(seed_database):
        for tool in read_tools.select_read_tools(account.role):
            for arguments in ARGUMENTS_BY_TOOL.get(tool, [{}]):
                wall_ms, cpu_ms, char_count = await measure_call(db, account, tool(**arguments))
                slowest_ms = max(slowest_ms, cpu_ms)
                label = f"`{tool.tool_name}` {' '.join(arguments.values())}".strip()
                print(f"| {account.role} | {label} | {wall_ms:.0f} | {cpu_ms:.0f} | {char_count} |")
    db.close()
    return slowest_ms


def main():
    with tempfile.TemporaryDirectory() as data_directory:
        database_url = sys.argv[1] if sys.argv[1:] else None
        sys.exit(asyncio.run(run_benchmark(Path(data_directory), database_url)) >= LIMIT_MS)


if __name__ == "__main__":
    main()
