"""An import of several batches is stored completely or not at all."""

import pytest

from tests.agencies.roster_helpers import (
    HEADER,
    create_acting_client,
    create_agency,
    get_roster_by_handle,
    group_rows_by_outcome,
    import_roster,
)
from tests.support.database_dump import dump_database
from tests.support.harness import MANDATE
from zagent.actions.accounts.accounts import create_account
from zagent.actions.accounts.credentials import authenticate_actor
from zagent.actions.agencies import import_batches, members
from zagent.actions.mandates.mandates import set_mandate
from zagent.domain.core.errors import UnavailableError
from zagent.domain.mandates.mandate import Mandate
from zagent.store.core import database

NAMES = "Ana", "Bea", "Cleo", "Dara", "Eve"


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    monkeypatch.setattr(import_batches, "BATCH_ROWS", 2)


def build_sheet(ask=900, names=NAMES):
    return HEADER + "".join(f"{name},{name}@example.com,USD,{ask},500\n" for name in names)


def run_before_first_call(monkeypatch, function_name, callback):
    """Call `callback(tx)` before the first call of a function of `import_batches`."""
    function = getattr(import_batches, function_name)

    def call_once(tx, *args):
        monkeypatch.setattr(import_batches, function_name, function)
        callback(tx)
        return function(tx, *args)

    monkeypatch.setattr(import_batches, function_name, call_once)


def raise_disk_full(_tx):
    raise UnavailableError("The disk is full.")


def test_an_import_that_fails_before_its_commit_stores_nothing(harness, monkeypatch):
    agency = create_agency(harness)
    run_before_first_call(monkeypatch, "apply_changes", raise_disk_full)

    import_roster(agency, build_sheet(), 503)
    harness.advance_time(minutes=11)

    assert get_roster_by_handle(agency) == {}
    assert dump_database(harness)["roster_import_batches"] == "[]"


def test_an_import_that_fails_after_its_commit_is_hidden_until_a_job_finishes_it(
    create_harness, database_url, monkeypatch
):
    harness = create_harness(database_url=database_url)
    agency = create_agency(harness)
    monkeypatch.setattr(database, "WORK_IN_PROGRESS_TIMEOUT_SECONDS", 0)
    run_before_first_call(monkeypatch, "_apply_next_batch", raise_disk_full)

    import_roster(agency, build_sheet(), 503)

    assert "2 of 5 rows" in agency.get("/roster", 503)["detail"]
    harness.advance_time(seconds=5)
    assert len(import_roster(agency, build_sheet())["unchanged"]) == 5
    assert len(import_roster(agency, build_sheet(950))["updated"]) == 5
    mandate = create_acting_client(agency, "eve").get("/mandate")
    assert "95000" in str(mandate)
    assert dump_database(harness)["roster_import_batches"] == "[]"


def test_a_concurrent_change_is_not_overwritten_and_a_taken_handle_is_replaced(
    harness, monkeypatch
):
    agency = create_agency(harness)
    import_roster(agency, build_sheet(names=["Ana"]))

    def write_concurrently(tx):
        create_account(tx, "Eve", "talent")
        set_mandate(tx, authenticate_actor(tx, agency.token, "ana"), Mandate(**MANDATE))

    run_before_first_call(monkeypatch, "_apply_next_batch", write_concurrently)
    plan = import_roster(agency, build_sheet(950))

    assert group_rows_by_outcome(plan) == {"created": [3, 4, 5, 6], "conflicts": [2]}
    assert plan["created"][-1]["values"]["handle"] == "eve-2"
    assert "eve-2" in get_roster_by_handle(agency)
    assert "280000" in str(create_acting_client(agency, "ana").get("/mandate"))


def test_a_talent_added_during_staging_is_not_duplicated(harness, monkeypatch):
    agency, write_batch = create_agency(harness), import_batches.write_batch

    async def add_talent_first(db, *args):
        monkeypatch.setattr(import_batches, "write_batch", write_batch)
        talent = members.NewTalent(name="Eve", email="eve@example.com")
        await db.write(
            lambda tx: members.add_talent(tx, authenticate_actor(tx, agency.token), talent)
        )
        return await write_batch(db, *args)

    monkeypatch.setattr(import_batches, "write_batch", add_talent_first)

    assert len(import_roster(agency, build_sheet())["created"]) == 4
    assert len(get_roster_by_handle(agency)) == 5
