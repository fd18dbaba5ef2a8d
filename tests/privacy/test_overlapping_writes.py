"""Overlaps each access-changing action with writes, on PostgreSQL.

Each write pauses for a seeded time before its first lock. The outcome must equal that of
some serial order: a write that was authorized before the change does not commit after it.
"""

import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from tests.support.database_dump import find_words_in_tables
from tests.support.harness import MANDATE, ApiClient
from tests.support.page_client import create_acting_client, set_grant
from zagent.actions.accounts.accounts import issue_sign_in_link_for_handle
from zagent.actions.accounts.authentication import consume_sign_in_link
from zagent.actions.accounts.credentials import authenticate_actor
from zagent.actions.billing.payouts import InvoiceDetails, set_invoice_details
from zagent.actions.conversations.messages import post_message
from zagent.actions.mandates.mandates import set_mandate
from zagent.domain.core.errors import ProblemError
from zagent.domain.mandates.mandate import Mandate
from zagent.store.billing import payments
from zagent.store.core.counters import increment_counter

ROUND_COUNT = 3
MARKER = "overlappingwrite"


@dataclass
class Scenario:
    writer: ApiClient
    change_access: Callable[[], object]
    check_outcome: Callable[[], bool] = lambda: True


def write_mandate(tx, actor, _room_id):
    set_mandate(tx, actor, Mandate(**MANDATE, other_rules=[MARKER]))


def write_payment_details(tx, actor, _room_id):
    set_invoice_details(tx, actor, InvoiceDetails(payment_details=MARKER))


def write_message(tx, actor, room_id):
    post_message(tx, actor, room_id, MARKER, MARKER)


def create_unclaimed_talent(harness):
    agency = harness.create_user("North", "agency")
    entry = agency.post("/roster", {"name": "Mara Vale"})
    talent = ApiClient(harness, None, entry["id"], entry["handle"])
    return agency, talent, create_acting_client(agency, talent)


def build_deletion(harness):
    talent = harness.create_talent()
    return Scenario(
        talent,
        lambda: talent.request(
            "POST", "/account/delete", json={"handle": talent.handle}
        ).raise_for_status(),
        lambda: not find_words_in_tables(harness, [MARKER]),
    )


def build_claim(harness):
    _, talent, writer = create_unclaimed_talent(harness)
    secret = harness.write(issue_sign_in_link_for_handle, talent.handle).rpartition("/")[2]
    return Scenario(
        writer,
        lambda: harness.write(consume_sign_in_link, secret),
        lambda: not harness.read(payments.load_payout_settings, talent.id).payment_details,
    )


def build_revocation(harness):
    talent, agency = harness.create_talent(), harness.create_user("North", "agency")
    set_grant(agency, talent, can_loosen=True)
    return Scenario(
        create_acting_client(agency, talent),
        lambda: talent.request("DELETE", f"/agencies/{agency.handle}").raise_for_status(),
    )


def build_talent_removal(harness):
    agency, talent, writer = create_unclaimed_talent(harness)
    return Scenario(
        writer,
        lambda: agency.request("DELETE", f"/roster/{talent.handle}").raise_for_status(),
        lambda: not find_words_in_tables(harness, [MARKER]),
    )


def build_member_removal(harness):
    talent = harness.create_talent()
    member = harness.add_member(talent, "Sam", f"{talent.id.lower()}@example.com", "owner")
    return Scenario(
        member, lambda: talent.request("DELETE", f"/members/{member.user_id}").raise_for_status()
    )


@pytest.mark.parametrize(
    "build_scenario",
    [build_deletion, build_claim, build_revocation, build_talent_removal, build_member_removal],
)
def test_a_write_never_commits_after_the_access_change_that_it_overlaps(
    create_harness, postgres, build_scenario
):
    harness = create_harness(database_url=postgres.create_database())
    generator = random.Random(build_scenario.__name__)
    for _ in range(ROUND_COUNT):
        scenario = build_scenario(harness)

        late_writes = run_overlapping_writes(harness, scenario, generator)

        assert late_writes == []
        assert scenario.check_outcome()
        assert scenario.writer.request("PUT", "/mandate", json=MANDATE).status_code in (401, 404)


def run_overlapping_writes(harness, scenario, generator):
    """Change access while each write is paused, and return those that succeeded after it."""
    writer = scenario.writer
    room_id = harness.create_brand().post("/rooms", {"host": writer.get("/me")["handle"]})["id"]
    writes = [write_mandate, write_payment_details, write_message]
    timeouts = {write: generator.uniform(0.1, 0.3) for write in writes}
    authenticated, access_changed = threading.Semaphore(0), threading.Event()

    def run_write(tx, write):
        actor = authenticate_actor(tx, writer.token, writer.headers.get("X-Acting-For"))
        execute, is_paused = tx.execute, False

        def pause_before_first_lock(statement, **params):
            nonlocal is_paused
            is_locking = statement.is_dml or getattr(statement, "_for_update_arg", None) is not None
            if is_locking and not is_paused:
                is_paused = True
                authenticated.release()
                access_changed.wait(timeouts[write])
            return execute(statement, **params)

        tx.execute = pause_before_first_lock
        try:
            write(tx, actor, room_id)
        finally:
            if not is_paused:
                authenticated.release()
        return access_changed.is_set()

    def is_late_write(write):
        try:
            return harness.write(run_write, write)
        except ProblemError:
            return False

    with ThreadPoolExecutor(len(writes)) as pool:
        futures = {}
        for write in generator.sample(writes, len(writes)):
            futures[write.__name__] = pool.submit(is_late_write, write)
        for _ in writes:
            assert authenticated.acquire(timeout=30)
        scenario.change_access()
        access_changed.set()
    harness.drain()
    return [name for name, future in futures.items() if future.result()]


def test_a_long_write_delays_an_access_change_but_not_other_writes(create_harness, postgres):
    harness = create_harness(database_url=postgres.create_database())
    scenario, other_talent = build_deletion(harness), harness.create_talent("Ivo")
    started, finished = threading.Event(), threading.Event()

    def run_long_write(tx):
        increment_counter(tx, "writes")
        started.set()
        assert finished.wait(30)

    with ThreadPoolExecutor(2) as pool:
        long_write = pool.submit(harness.write, run_long_write)
        assert started.wait(30)
        deletion = pool.submit(scenario.change_access)
        time.sleep(0.2)
        other_talent.put("/payouts", {"payment_details": "IBAN"})
        assert not deletion.done()
        finished.set()

    long_write.result()
    assert deletion.result().status_code == 204
