"""Milliseconds and queries for each dashboard page, with 1,000 talents and 10,000 rooms.

`python benchmarks/pages.py [DATABASE_URL]`. A request goes through the whole app, with no socket.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

import httpx
import sqlalchemy as sa

from zagent.actions.accounts.accounts import build_account
from zagent.actions.accounts.credentials import issue_session
from zagent.actions.accounts.users import add_membership, ensure_user
from zagent.actions.operations.demo import DEMO_MANDATE
from zagent.app import build_services
from zagent.domain.accounts.accounts import Grant
from zagent.domain.commitments import derive_commitments
from zagent.domain.deals.drafts import Decision, Draft
from zagent.domain.deals.offer import Offer
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.rooms import Message, Pane, Room
from zagent.domain.terms.terms import Terms
from zagent.settings import Settings
from zagent.store import mandates, rooms
from zagent.store.accounts import accounts, grants
from zagent.store.commitments import StoredCommitment, commitments
from zagent.store.core.columns import generate_id
from zagent.store.deals import drafts, offers
from zagent.web.client import SESSION_COOKIE
from zagent.web.server import create_app

TALENT_COUNT, BRAND_COUNT, ROOM_COUNT, RUN_COUNT = 1000, 500, 10_000, 9
PAGES = (
    "/dashboard",
    "/dashboard?page=50",
    "/dashboard/conversations",
    "/dashboard/conversations?page=30",
    "/dashboard/conversations?show=unread",
    "/dashboard/conversations?show=leads",
    "/dashboard/conversations?q=7",
    "/dashboard/offers",
    "/dashboard/offers?group=booked&page=10",
    "/dashboard/offers?q=7",
    "/dashboard/calendar",
    "/account",
)


def add_deal(rows, now, talent, brand, rng):
    """Add a room and its offer to `rows`.

    A third are booked, a tenth get a decision, a tenth a draft.
    """
    created_at = now - timedelta(minutes=rng.randrange(500_000))
    terms = Terms(
        currency=rng.choice(["USD", "USD", "EUR"]),
        fee=rng.randrange(150_000, 900_000, 5000),
        category="fitness",
        deliverables=[{"format": "instagram_reel", "quantity": 2}],
        paid_usage_days=0,
        exclusivity_days=0,
        due_on=(created_at + timedelta(days=90)).date(),
    )
    room = Room(
        generate_id("rm"), "deal", talent.id, brand.id, created_at, guest=rng.random() < 0.05
    )
    rows[rooms.rooms].append(room)
    for side in room.sides:
        account_id, read_seq = room.get_account_id(side), rng.choice([0, 3, 3])
        pane = Pane(
            room.id,
            side,
            account_id,
            {},
            created_at,
            seq=3,
            read_seq=read_seq,
            preview="A line of talk",
        )
        rows[rooms.panes].append(pane)
        for seq in (1, 2, 3):
            rows[rooms.messages].append(
                Message(room.id, side, seq, "agent", "chat", "Hi", {}, created_at)
            )
    if room.guest:
        return
    status = rng.choice(["DRAFT", "ACCEPTED", "REJECTED"])
    offer = Offer(
        generate_id("of"),
        room.id,
        talent.id,
        brand.id,
        status,
        1,
        terms,
        False,
        150_000,
        created_at,
        created_at,
    )
    room.offer_id, room.stage = offer.id, offer.stage
    rows[offers.offers].append(offer)
    card_fields = room.id, "host", talent.id, 1
    if status == "ACCEPTED":
        offer.booked_at, offer.approved_by = created_at, ["host", "visitor"]
        for commitment in derive_commitments(terms, brand.name, brand.id, created_at.date()):
            commitment_row = StoredCommitment(
                generate_id("cm"), talent.id, offer.id, commitment.ends_on, commitment
            )
            rows[commitments].append(commitment_row)
    if rng.random() < 0.1:
        rows[drafts.decisions].append(
            Decision(generate_id("dc"), *card_fields, "terms", "Terms", terms, created_at)
        )
    if rng.random() < 0.1:
        rows[drafts.drafts].append(
            Draft(generate_id("df"), *card_fields, "message", "Hello", 1, created_at)
        )


def seed_database(tx):
    """Insert the benchmark data and return a session token for each role.

    The first talent and the first brand have 1,000 rooms each. The agency has every talent.
    """
    rng, rows = random.Random(1), defaultdict(list)

    def build_accounts(role, count):
        return [
            build_account(tx, f"{role} {index}", role, f"{role}-{index}") for index in range(count)
        ]

    talents = build_accounts("talent", TALENT_COUNT)
    brands = build_accounts("brand", BRAND_COUNT)
    [agency] = build_accounts("agency", 1)
    rows[accounts] = [*talents, *brands, agency]
    mandate = Mandate.model_validate(DEMO_MANDATE)
    for talent in talents:
        talent.mandate_version = 1
        rows[grants].append(Grant(agency.id, talent.id, "active", tx.now))
        version = mandates.MandateVersion(talent.id, 1, mandate, talent.id, "form", tx.now)
        rows[mandates.versions].append(version)
    for index in range(ROOM_COUNT):
        talent = talents[0] if index % 10 == 0 else rng.choice(talents[1:])
        brand = brands[0] if index % 10 == 1 else rng.choice(brands[1:])
        add_deal(rows, tx.now, talent, brand, rng)
    for table, table_rows in rows.items():
        table.insert_many(tx, table_rows)
    if tx.is_postgres:
        tx.execute(sa.text("ANALYZE"))  # Autovacuum would do this within a minute.
    signed_in_accounts = talents[0], brands[0], agency
    for account in signed_in_accounts:
        add_membership(tx, account.id, ensure_user(tx, None, account.name), "owner")
    return {account.role: issue_session(tx, account.id) for account in signed_in_accounts}


async def measure_page(http, path, queries):
    (await http.get(path)).raise_for_status()
    wall_times, cpu_times = [], []
    for _ in range(RUN_COUNT):
        queries.clear()
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        await http.get(path)
        wall_times.append((time.perf_counter() - start_time) * 1000)
        cpu_times.append((time.process_time() - start_cpu_time) * 1000)
    return (
        f"{statistics.median(wall_times):.0f} | {statistics.median(cpu_times):.0f} | {len(queries)}"
    )


async def run_benchmark(data_directory, database_url):
    services = build_services(Settings(data_dir=data_directory, database_url=database_url))
    sessions, queries = await services.db.write(seed_database), []
    sa.event.listen(
        services.db.engine, "before_cursor_execute", lambda *args: queries.append(args[2])
    )
    transport = httpx.ASGITransport(create_app(services))
    print("| Who | Page | Median ms | CPU ms | Queries |\n|---|---|---|---|---|")
    for role, session in sessions.items():
        options = {"base_url": "http://localhost", "cookies": {SESSION_COOKIE: session}}
        async with httpx.AsyncClient(transport=transport, **options) as http:
            for path in PAGES:
                if role == "talent" or "calendar" not in path:
                    print(f"| {role} | {path} | {await measure_page(http, path, queries)} |")
    services.db.close()


def run_from_command_line(benchmark):
    """Run `benchmark` in a temporary directory, on the database URL in `sys.argv` if it has one."""
    with tempfile.TemporaryDirectory() as data_directory:
        return asyncio.run(benchmark(Path(data_directory), sys.argv[1] if sys.argv[1:] else None))


if __name__ == "__main__":
    run_from_command_line(run_benchmark)
