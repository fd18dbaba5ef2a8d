"""Milliseconds for the pipeline, brand history and calendar feed: 1,000 talents, 10,000 rooms.

`python -m benchmarks.pipeline [DATABASE_URL]`. It exits with 1 if a median reaches 100 ms.
"""

import sys
import time
from collections import defaultdict
from datetime import timedelta
from urllib.parse import urlsplit

import httpx
import sqlalchemy as sa

from benchmarks import pages
from benchmarks.pages import run_from_command_line
from benchmarks.statements import LIMIT_MS, measure_request
from zagent.actions.accounts.credentials import issue_session
from zagent.app import build_services
from zagent.domain.accounts.users import Membership, User
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.domain.channels.channels import Lead
from zagent.domain.deals.deliverables import DeliverableItem
from zagent.domain.desk.verdicts import Round, Verdict
from zagent.settings import Settings
from zagent.store.accounts import accounts, find_account_by_handle
from zagent.store.billing.invoices import invoice_payments, invoices
from zagent.store.channels.mail import leads
from zagent.store.core.columns import generate_id
from zagent.store.deals.deliverables import deliverable_items
from zagent.store.deals.offers import offers
from zagent.store.desk import insert_round
from zagent.store.rooms import rooms
from zagent.store.users import memberships, users
from zagent.web.client import SESSION_COOKIE
from zagent.web.server import create_app

PATHS = (
    "/dashboard/offers/pipeline",
    "/dashboard/offers/pipeline?stage=lead",
    "/dashboard/offers/pipeline?stage=lost",
    "/dashboard/offers/pipeline?mine=1",
    "/dashboard/offers/totals?starts_on=2020-01-01",
    "/dashboard/conversations/{room}",
    "/dashboard/leads?state=new",
    "/dashboard/calendar/feed",
    "/api/z-agent/pipeline",
    "/api/z-agent/pipeline/deals?stage=lost",
    "/api/z-agent/pipeline/totals?starts_on=2020-01-01",
    "/api/z-agent/rooms/{room}/brand-history",
    "/api/z-agent/brand-histories?q=brand",
    "{feed}",
)


def replace_offer_with_round(tx, offer):
    tx.execute(
        rooms.table.update()
        .where(rooms.c.id == offer.room_id)
        .values(offer_id=None, stage="NEGOTIATING")
    )
    offers.delete(tx, offer)
    verdict = Verdict(verdict="counter", terms=offer.terms, message="We can do it for more. " * 5)
    day = offer.created_at.date()
    desk_round = Round(key="1", proposal=offer.terms, verdict=verdict, on=day, mandate_version=1)
    insert_round(tx, offer.room_id, 2, desk_round)


def add_booking_records(rows, now, offer, agency_id):
    """Add an item and an invoice. Both are settled if the work was due over 30 days ago."""
    terms, issued_on = offer.terms, offer.created_at.date()
    is_settled = terms.due_on < now.date() - timedelta(30)
    owner_ids = offer.id, offer.room_id, offer.talent_id
    item = DeliverableItem(generate_id("it"), *owner_ids, "instagram_reel", 1, 2, terms.due_on)
    invoice = Invoice(
        *(generate_id("in"), *owner_ids, offer.brand_id, agency_id, 0, "instalment", "2 Reels"),
        *("booking", None, 30, terms.currency, terms.fee, 0, 0, "sent", now),
        number=f"INV-{len(rows[invoices]):04}",
        issued_on=issued_on,
        due_on=issued_on + timedelta(30),
    )
    rows[deliverable_items].append(item)
    rows[invoices].append(invoice)
    if is_settled:
        item.live_on, invoice.status, invoice.paid_amount = terms.due_on, "paid", terms.fee
        rows[invoice_payments].append(
            InvoicePayment(
                *(generate_id("ip"), invoice.id, offer.id, offer.talent_id, agency_id, agency_id),
                *("direct", terms.currency, terms.fee, terms.fee, 0, terms.due_on, None, now),
            )
        )


def seed_database(tx):
    """Extend the data of `pages`. Return sessions by role, and a room of the largest brand."""
    pages.seed_database(tx)
    rows = defaultdict(list)
    agency, talent, brand = (
        find_account_by_handle(tx, f"{role}-0") for role in ("agency", "talent", "brand")
    )
    for account in accounts.fetch_all(tx, accounts.select):
        user = User(generate_id("us"), f"owner@{account.handle}.test", account.name, tx.now)
        rows[users].append(user)
        rows[memberships].append(Membership(account.id, user.id, "owner", tx.now))
    for index, offer in enumerate(offers.fetch_all(tx, offers.select.order_by(offers.c.id))):
        if offer.booked_at:
            add_booking_records(rows, tx.now, offer, agency.id)
        elif index % 3 == 0:
            replace_offer_with_round(tx, offer)
    for index in range(100):
        sender = "Dana", f"dana@brand-{index}.test"
        lead = Lead(generate_id("ld"), agency.id, *sender, "Hi", "Hi", "", "", [], [], tx.now)
        lead.source, lead.verification = "public", "dkim"
        rows[leads].append(lead)
    for table, table_rows in rows.items():
        table.insert_many(tx, table_rows)
    if tx.is_postgres:
        tx.execute(sa.text("ANALYZE"))  # Autovacuum would do this within a minute.
    query = sa.select(rooms.c.id).where(rooms.c.offer_id.is_(None), ~rooms.c.guest).limit(1)
    room_ids = {
        role: tx.execute(query.where(condition)).get_scalar()
        for role, condition in (
            ("agency", rooms.c.visitor_id == brand.id),
            ("talent", rooms.c.host_id == talent.id),
        )
    }
    return [
        (account.role, issue_session(tx, account.id), room_ids[account.role])
        for account in (agency, talent)
    ]


async def run_benchmark(data_directory, database_url):
    services = build_services(Settings(data_dir=data_directory, database_url=database_url))
    transport, slowest_ms = httpx.ASGITransport(create_app(services)), 0
    print("| Who | Request | Median ms | CPU ms |\n|---|---|---|---|")
    for role, session, room_id in await services.db.write(seed_database):
        options = {"base_url": "http://localhost", "cookies": {SESSION_COOKIE: session}}
        async with httpx.AsyncClient(transport=transport, **options) as http:
            feed_path = urlsplit((await http.post("/api/z-agent/calendar-feed")).json()["url"]).path
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            event_count = (await http.get(feed_path)).text.count("BEGIN:VEVENT")
            print(
                f"| {role} | first feed request, {event_count} events "
                f"| {(time.perf_counter() - start_time) * 1000:.0f} "
                f"| {(time.process_time() - start_cpu_time) * 1000:.0f} |"
            )
            for path in PATHS:
                request_path = path.format(room=room_id, feed=feed_path)
                wall_ms, cpu_ms = await measure_request(http, request_path)
                slowest_ms = max(slowest_ms, wall_ms)
                print(f"| {role} | `{path}` | {wall_ms:.0f} | {cpu_ms:.0f} |", flush=True)
    services.db.close()
    return slowest_ms


if __name__ == "__main__":
    sys.exit(run_from_command_line(run_benchmark) >= LIMIT_MS)
