"""Milliseconds for receivables and statements, with 1,000 talents and 20,000 sent invoices.

`python -m benchmarks.statements [DATABASE_URL]`. Every invoice is partly paid, so all 20,000 are
receivable and each has a payment. It exits with 1 if a median reaches 100 ms.
"""

import random
import statistics
import sys
import time
from collections import defaultdict
from datetime import timedelta

import httpx
import sqlalchemy as sa

from benchmarks.pages import run_from_command_line
from zagent.actions.accounts.accounts import build_account
from zagent.actions.accounts.credentials import issue_session
from zagent.app import build_services
from zagent.domain.accounts.accounts import Grant
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.domain.billing.transfers import Transfer
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.settings import Settings
from zagent.store.accounts import accounts, grants
from zagent.store.billing.invoices import invoice_payments, invoices
from zagent.store.billing.transfers import transfers
from zagent.store.core.columns import generate_id
from zagent.store.deals.offers import offers
from zagent.store.rooms import rooms
from zagent.web.client import SESSION_COOKIE
from zagent.web.server import create_app

TALENT_COUNT, BRAND_COUNT, DEAL_COUNT, INVOICES_PER_DEAL = 1000, 500, 10_000, 2
RUN_COUNT, LIMIT_MS = 15, 100
PATHS = (
    "/money",
    "/api/z-agent/receivables",
    "/money/statements",
    "/api/z-agent/statements",
    "/money/statements/talent-0",
    "/api/z-agent/statements/talent-0",
)


def add_deal(rows, now, agency, talent, brand, rng):
    """Add a deal to `rows`. The agency collects half of the deals, and pays out each payment."""
    currency, issuer = rng.choice(["USD", "USD", "EUR"]), rng.choice([agency, talent])
    room = Room(generate_id("rm"), "deal", talent.id, brand.id, now)
    offer = Offer(
        generate_id("of"), room.id, talent.id, brand.id, "ACCEPTED", 1, Terms(), False, 0, now, now
    )
    rows[rooms].append(room)
    rows[offers].append(offer)
    attribution = Attribution(
        user_id=None, user_name=agency.name, account_id=talent.id, account_name=talent.name
    )
    for position in range(INVOICES_PER_DEAL):
        day = now.date() - timedelta(rng.randrange(365))
        net_amount = rng.randrange(100_000, 900_000, 5000)
        invoice = Invoice(
            *(generate_id("in"), offer.id, room.id, talent.id, brand.id, issuer.id, position),
            *("instalment", "1 Reel", "booking", None, 30, currency, net_amount, 20),
            *(net_amount // 5, "sent", now),
            paid_amount=60_000,
            number=f"INV-{len(rows[invoices]):04}",
            issued_on=day,
            due_on=day + timedelta(30),
        )
        rows[invoices].append(invoice)
        rows[invoice_payments].append(
            InvoicePayment(
                *(generate_id("ip"), invoice.id, offer.id, talent.id, issuer.id, agency.id),
                *("direct", currency, 60_000, 50_000, 10_000, day, None, now),
            )
        )
        if issuer is agency:
            rows[transfers].append(
                Transfer(
                    *(generate_id("tr"), agency.id, talent.id, "payout", currency, 50_000, day),
                    *("", None, None, attribution, now),
                )
            )


def seed_database(tx):
    """Insert the benchmark data and return the agency's session token."""
    rng, rows = random.Random(1), defaultdict(list)
    talents, brands, [agency] = (
        [build_account(tx, f"{role} {index}", role, f"{role}-{index}") for index in range(count)]
        for role, count in (("talent", TALENT_COUNT), ("brand", BRAND_COUNT), ("agency", 1))
    )
    rows[accounts] = [*talents, *brands, agency]
    rows[grants] = [Grant(agency.id, talent.id, "active", tx.now) for talent in talents]
    for index in range(DEAL_COUNT):
        add_deal(rows, tx.now, agency, talents[index % TALENT_COUNT], rng.choice(brands), rng)
    for table in (accounts, grants, rooms, offers, invoices, invoice_payments, transfers):
        table.insert_many(tx, rows[table])
    if tx.is_postgres:
        tx.execute(sa.text("ANALYZE"))  # Autovacuum would do this within a minute.
    return issue_session(tx, agency.id)


async def measure_request(http, path):
    """Return the median wall time and CPU time in milliseconds."""
    wall_times, cpu_times = [], []
    for _ in range(RUN_COUNT):
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        (await http.get(path)).raise_for_status()
        wall_times.append((time.perf_counter() - start_time) * 1000)
        cpu_times.append((time.process_time() - start_cpu_time) * 1000)
    return statistics.median(wall_times), statistics.median(cpu_times)


async def run_benchmark(data_directory, database_url):
    services = build_services(Settings(data_dir=data_directory, database_url=database_url))
    cookies = {SESSION_COOKIE: await services.db.write(seed_database)}
    transport, slowest_ms = httpx.ASGITransport(create_app(services)), 0
    print("| Request | Median ms | CPU ms |\n|---|---|---|")
    async with httpx.AsyncClient(
        transport=transport, base_url="http://localhost", cookies=cookies
    ) as http:
        for path in PATHS:
            wall_ms, cpu_ms = await measure_request(http, path)
            slowest_ms = max(slowest_ms, wall_ms)
            print(f"| `{path}` | {wall_ms:.0f} | {cpu_ms:.0f} |")
    services.db.close()
    return slowest_ms


if __name__ == "__main__":
    sys.exit(run_from_command_line(run_benchmark) >= LIMIT_MS)
