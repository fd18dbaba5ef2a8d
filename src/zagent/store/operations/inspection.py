"""Operator-only paginated queries over one room's records, from both panes."""

from typing import Any

import sqlalchemy as sa

from zagent.domain.rooms.rooms import Message
from zagent.store.core.jobs import jobs
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.runs import runs
from zagent.store.core.transaction import Transaction
from zagent.store.deals.drafts import dispatches
from zagent.store.memory.audits import audits
from zagent.store.memory.memory import memory_changes, memory_entries
from zagent.store.rooms import messages

MEMORY_PAGE_SIZE = 100
MAX_SYNC_MESSAGES = 3

_RUN_SUMMARY_COLUMNS = [
    column for column in runs.c if column.name not in ("input", "output", "base_id")
]
_HISTORY_QUERIES = {
    "changes": memory_changes.select,
    "dispatches": dispatches.select,
    "guard": audits.select,
    "runs": sa.select(*_RUN_SUMMARY_COLUMNS),
}


def paginate_room_history(
    tx: Transaction, subject: str, room_id: str, page_number: int
) -> Page[Any]:
    """Return one page of the room's records of type `subject`, newest first."""
    query = _HISTORY_QUERIES[subject]
    columns = query.selected_columns
    return paginate_query(
        tx, query.where(columns.room_id == room_id).order_by(columns.id.desc()), page_number
    )


def paginate_room_memory(tx: Transaction, room_id: str, page_number: int) -> Page[Any]:
    query = memory_entries.select.where(memory_entries.c.room_id == room_id).order_by(
        *memory_entries.c["path", "side"]
    )
    return paginate_query(tx, query, page_number, MEMORY_PAGE_SIZE)


def list_account_sync_messages(tx: Transaction, room_id: str) -> list[Message]:
    query = messages.select_by("room_id", "side", "kind").order_by(messages.c.seq.desc())
    return messages.fetch_all(
        tx, query.limit(MAX_SYNC_MESSAGES), room_id=room_id, side="host", kind="sync"
    )


def summarize_room_cost(tx: Transaction, room_id: str) -> Any:
    """Return a row with the room's run count, unpriced run count and total cost in USD."""
    query = sa.select(
        sa.func.count().label("runs"),
        sa.func.count().filter(runs.c.cost_usd.is_(None)).label("unpriced"),
        sa.func.sum(runs.c.cost_usd).label("usd"),
    )
    return tx.execute(query.where(runs.c.room_id == room_id)).get_one()


def list_unfinished_jobs(tx: Transaction, room_id: str) -> list[Any]:
    """Return the room's running, due and failing jobs, excluding those scheduled for later."""
    is_active = jobs.c.claim.is_not(None) | (jobs.c.due_at <= tx.now)
    query = sa.select(jobs.c.kind, jobs.c.error).where(jobs.c.room_id == room_id)
    return list(tx.execute(query.where(is_active | jobs.c.error.is_not(None)).limit(20)))
