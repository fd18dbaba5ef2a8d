"""Helpers that seed the rooms, jobs and runs shown on the operator pages."""

from datetime import timedelta

from tests.support.page_client import PageClient
from zagent.actions.core.jobs import AuditRoom
from zagent.domain.core.runs import Run
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.runs import runs

PLAYGROUND = "/z-agent/playground"
MARKUP = "<img src=x onerror=alert(1)> & Co"
PAYLOAD = "kept-from-the-operator@example.com"


def create_operator_client(harness):
    return PageClient(harness.create_user("Olu Park", "operator"))


def start_playground_room(operator, script=None):
    """Start a room that plays `script`, or a live room if it is None, and return its id."""
    path = f"{PLAYGROUND}/scripted" if script else f"{PLAYGROUND}/live"
    response = operator.request("POST", path, data={"script": script})
    assert response.status_code == 303, response.text
    return response.headers["location"].partition("room=")[2]


def insert_failing_job(harness, kind, cause, room_id=None, is_dead_lettered=False):
    def insert_job(tx):
        due_at = None if is_dead_lettered else tx.now + timedelta(minutes=5)
        payload = {} if kind == AuditRoom.kind else {"email": PAYLOAD}
        job = jobs.JobRow(generate_id("job"), kind, room_id, payload, None, None, due_at)
        job.error, job.waits, job.dead_lettered_at = cause, 3, tx.now if is_dead_lettered else None
        return jobs.jobs.insert(tx, job).id

    return harness.write(insert_job)


def insert_past_run(harness, days_ago=0, model="openai:fake", **fields):
    def insert_run(tx):
        created_at = tx.now - timedelta(days=days_ago)
        return runs.insert(
            tx, Run("persona", model, id=generate_id("run"), created_at=created_at, **fields)
        ).id

    return harness.write(insert_run)


def create_deal_with_markup(stub_harness):
    """Create a non-playground deal with `MARKUP` in every user- or model-written field."""
    talent = stub_harness.create_talent()
    deal = stub_harness.create_deal(talent, stub_harness.create_brand(MARKUP))
    deal.visitor.queue_reply(f"I have told Mara that. {MARKUP}")
    stub_harness.models.queue_reply(
        "memory_writer", "visitor", output={"flags": [MARKUP], "notes": [MARKUP]}
    )
    deal.visitor.send_message(f"Please ask whether she likes trail running. {MARKUP}")
    stub_harness.advance_time(minutes=2)
    return deal
