"""Schedules Guard, then the archivist, to run once a room is idle for the debounce period."""

from datetime import datetime, timedelta

from zagent.actions.core.jobs import AuditRoom
from zagent.domain.rooms.rooms import Room
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms

INTERVIEW_ROOM_KINDS = ("onboarding", "welcome")


def get_guard_debounce(tx: Transaction) -> timedelta:
    return timedelta(milliseconds=tx.settings.guard_debounce_ms)


def schedule_guard(tx: Transaction, room: Room) -> None:
    """Schedule an audit after user activity.

    This is a no-op if one is already scheduled, because Guard postpones itself until the room is
    idle.
    """
    is_scheduled = room.guard_at is not None and room.guard_at > tx.now
    if not is_scheduled and not room.tape and room.kind not in INTERVIEW_ROOM_KINDS:
        schedule_guard_at(tx, room, tx.now + get_guard_debounce(tx))


def schedule_guard_at(tx: Transaction, room: Room, run_at: datetime) -> None:
    rooms.update(tx, room, guard_at=run_at)
    # A zero delay would start the job concurrently with the turn that it must audit.
    delay = max(run_at - tx.now, timedelta(milliseconds=1))
    jobs.enqueue_job(tx, AuditRoom(room.id), delay)


def enqueue_immediate_guard(tx: Transaction, room: Room) -> None:
    """Enqueue Guard without the debounce. Scripted rooms are audited only this way."""
    jobs.enqueue_job(tx, AuditRoom(room.id, is_immediate=True))
