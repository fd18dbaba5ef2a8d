"""One follow-up timer per room. What is due is computed from the room's state when it fires."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial

from zagent.actions.core.jobs import CheckFollowUps
from zagent.domain.rooms.rooms import Message, Room
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction

MIN_FOLLOW_UP_DELAY = timedelta(days=1)
FIRST_REMINDER_DELAY = timedelta(days=3)
FINAL_REMINDER_DELAY = timedelta(days=7)


@dataclass(frozen=True)
class FollowUp:
    name: str
    """Deduplication key: each name runs at most once per room."""
    due_at: datetime
    run: Callable[[], object]


def get_global_end_of_day(day: date) -> datetime:
    """Return the time at which `day` has ended in every time zone."""
    return datetime.combine(day + timedelta(days=1), time(12), UTC)


def iter_reminder_pair(
    tx: Transaction, name: str, due_at: datetime, remind: Callable[[bool], object]
) -> Iterator[FollowUp]:
    """Yield a first and a final reminder. `remind` takes whether it is the final one."""
    # After long downtime, send only the final reminder.
    if tx.now < due_at + FINAL_REMINDER_DELAY:
        yield FollowUp(name, due_at, partial(remind, False))
    yield FollowUp(f"{name}:last", due_at + FINAL_REMINDER_DELAY, partial(remind, True))


def schedule_follow_up_check(
    tx: Transaction, room: Room, delay: timedelta = MIN_FOLLOW_UP_DELAY
) -> None:
    """Set the room's follow-up timer. Only real deal rooms without a guest have one."""
    if room.kind != "deal" or not room.listed or room.tape or room.guest:
        return
    job = CheckFollowUps(room.id)
    if tx.cache.get(job) != delay:  # Skip repeated writes in one transaction.
        tx.cache[job] = delay
        jobs.enqueue_job(tx, job, delay)


def schedule_after_notification(tx: Transaction, room: Room, message: Message) -> None:
    """Schedule the room's follow-up check if `message` awaits an answer."""
    awaits_answer = (
        message.side == "visitor" or "offer" in message.data or "decision" in message.data
    )
    if awaits_answer and room.stage != "CLOSED":
        schedule_follow_up_check(tx, room)
