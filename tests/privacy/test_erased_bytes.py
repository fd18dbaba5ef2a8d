"""Deletion removes an account's bytes from disk, and only that account's."""

import asyncio
import sqlite3
import threading
from contextlib import closing

from tests.support.assets import download_asset, upload_asset
from tests.support.database_dump import find_words_in_tables
from tests.support.harness import MANDATE
from zagent.actions.accounts.credentials import authenticate_actor
from zagent.actions.assets.uploads import add_upload, ingest_upload
from zagent.actions.core.jobs import AuditRoom
from zagent.actions.handlers import jobs as job_handlers
from zagent.store import rooms
from zagent.store.core.jobs import enqueue_job

BRIEF = b"The same brief."


def request_deletion(person):
    person.request("POST", "/account/delete", json={"handle": person.handle}).raise_for_status()


def list_files_containing(harness, word):
    paths = harness.settings.data_dir.glob("zagent.db*")
    # The `-shm` file holds no rows, and closing it would release SQLite's POSIX locks.
    return [path.name for path in paths if "-shm" not in path.name and word in path.read_bytes()]


def test_erased_text_leaves_the_write_ahead_log_once_its_readers_finish(harness):
    talent = harness.create_talent(mandate={**MANDATE, "other_rules": ["erasedrule"]})
    database_path = harness.settings.data_dir / "zagent.db"
    with closing(sqlite3.connect(database_path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM accounts").fetchall()
        request_deletion(talent)
        harness.drain()
        assert list_files_containing(harness, b"erasedrule") == ["zagent.db-wal"]

    harness.advance_time(seconds=5)

    assert list_files_containing(harness, b"erasedrule") == []


def test_deletion_keeps_an_identical_file_whose_upload_is_in_progress(harness):
    deleted_brand, deal = harness.create_brand("Leaving"), harness.create_deal()
    upload_asset(deleted_brand.home, "brief.txt", BRIEF)
    upload = harness.run(ingest_upload(harness.services, "brief.txt", BRIEF))

    request_deletion(deleted_brand)
    harness.drain()
    asset = harness.write(
        lambda tx: add_upload(tx, authenticate_actor(tx, deal.brand.token), deal.id, upload)
    )
    harness.advance_time(hours=2)

    assert download_asset(deal.visitor, {"id": asset.id}).content == BRIEF


def test_an_upload_waits_for_a_running_deletion_of_the_same_bytes(harness, monkeypatch):
    deleted_brand, deal = harness.create_brand("Leaving"), harness.create_deal()
    upload_asset(deleted_brand.home, "brief.txt", BRIEF)
    media = harness.services.gateways.media
    delete_file, deletion_started, uploaded = media.delete, threading.Event(), threading.Event()

    def delete_after_delay(key):
        deletion_started.set()
        uploaded.wait(0.5)
        delete_file(key)

    monkeypatch.setattr(media, "delete", delete_after_delay)
    request_deletion(deleted_brand)
    assert deletion_started.wait(30)

    asset = upload_asset(deal.visitor, "brief.txt", BRIEF)
    uploaded.set()
    harness.drain()

    assert download_asset(deal.visitor, asset).content == BRIEF


def test_an_upload_that_never_becomes_an_asset_is_deleted(harness):
    harness.run(ingest_upload(harness.services, "brief.txt", BRIEF))

    harness.advance_time(hours=2)

    assert harness.services.gateways.media.list_keys() == []


def test_a_running_job_writes_nothing_after_its_account_is_deleted(harness, monkeypatch):
    deal, deleted = harness.create_deal(), threading.Event()

    def write_plan(tx):
        rooms.panes.update(tx, rooms.get_pane(tx, deal.id, "host"), plan="erasedplan")

    async def write_after_deletion(services, _job, _job_row):
        await asyncio.to_thread(deleted.wait, 30)
        await services.db.write(write_plan)

    handlers = {**job_handlers.JOB_HANDLERS, AuditRoom: lambda: write_after_deletion}
    monkeypatch.setattr(job_handlers, "JOB_HANDLERS", handlers)
    harness.write(enqueue_job, AuditRoom(deal.id, is_immediate=True))

    request_deletion(deal.talent)
    deleted.set()
    harness.drain()

    assert find_words_in_tables(harness, ["erasedplan"]) == set()
