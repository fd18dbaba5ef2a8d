"""Deletion ends access in one transaction, and a job erases the data in batches."""

import errno
import io
import json
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

from tests.support.database_dump import dump_database, find_words_in_tables
from tests.support.harness import build_terms
from zagent.actions.privacy import deletion, export
from zagent.domain.core.errors import UnavailableError
from zagent.store.core.counters import counters, increment_counter
from zagent.store.privacy import erasure, privacy


def test_an_interrupted_deletion_denies_access_and_resumes(
    create_harness, database_url, monkeypatch
):
    harness = create_harness(database_url=database_url)
    talent = harness.create_talent(email="mara@example.com")
    deals = [harness.create_deal(talent, harness.create_brand(name)) for name in "ABC"]
    for deal in deals:
        deal.host.send_message("erasedtext")
    deals[-1].visitor.propose(build_terms())
    deals[-1].host.approve()
    close_room = deletion._close_shared_room

    def fail_on_last_room(tx, room, *args):
        if room.id == deals[-1].id:
            raise UnavailableError("The disk is full.")
        close_room(tx, room, *args)

    with monkeypatch.context() as patch:
        patch.setattr(erasure, "MAX_BATCH_ROOMS", 1)
        patch.setattr(deletion, "_close_shared_room", fail_on_last_room)
        talent.post("/account/delete", {"handle": talent.handle}, 204)

    talent.get("/me", 401)
    assert dump_database(harness)["users"].count("mara@example.com") == 0
    assert deals[-1].visitor.find_offer()["stage"] == "AWAITING_APPROVAL"
    assert deals[-1].visitor.approve(409)["code"] == "account_deleted"

    harness.advance_time(seconds=5)

    assert find_words_in_tables(harness, ["erasedtext", "mara@example.com"]) == set()
    for deal in deals:
        texts = deal.visitor.list_message_texts()
        assert sum("Mara Vale has deleted their account" in text for text in texts) == 1


def test_concurrent_exports_use_one_read_thread_and_produce_valid_json(harness, monkeypatch):
    deal, lock = harness.create_deal(), threading.Lock()
    texts = ["first", "second", "third"]
    for text in texts:
        deal.host.send_message(text)
    write_records = export._write_records

    def write_records_exclusively(*args):
        assert lock.acquire(blocking=False)
        time.sleep(0.05)
        lock.release()
        return write_records(*args)

    monkeypatch.setattr(export, "_write_records", write_records_exclusively)
    monkeypatch.setattr(privacy, "_EXPORT_BATCH_ROWS", 2)
    with ThreadPoolExecutor(3) as pool:
        people = deal.talent, deal.talent, deal.brand
        responses = list(pool.map(lambda person: person.request("GET", "/account/export"), people))

    assert [response.status_code for response in responses] == [200] * 3
    messages = json.loads(
        zipfile.ZipFile(io.BytesIO(responses[0].content)).read("data/messages.json")
    )
    assert [message["text"] for message in messages if message["text"] in texts] == texts


def test_a_failed_export_leaves_its_connection_able_to_write(harness, monkeypatch):
    deal = harness.create_deal()
    for index in range(5):
        deal.host.send_message(f"Message {index}")
    harness.drain()

    # The traceback keeps the export's local variables alive, as a reference cycle would.
    error = OSError(errno.ENOSPC, "No space left on device")

    def fail_after_first_batch(archive, name, batches):
        if name == "messages" and next(batches):
            raise error

    monkeypatch.setattr(export, "_write_json", fail_after_first_batch)
    monkeypatch.setattr(privacy, "_EXPORT_BATCH_ROWS", 2)
    # This connection is checked out first, so the export and the last write share another one.
    with harness.services.db.engine.connect() as other_connection:
        assert deal.talent.request("GET", "/account/export").is_server_error
        other_connection.execute(counters.insert(), {"name": "other", "period": 0, "total": 1})

        assert harness.write(increment_counter, "after", 1) == 1
