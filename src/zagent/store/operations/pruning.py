"""Statements that remove data with no further use."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from zagent.store.accounts import accounts, credentials
from zagent.store.channels.mail import leads, threads
from zagent.store.core.columns import compress_json
from zagent.store.core.runs import MAX_BASE_AGE, runs
from zagent.store.core.transaction import Transaction
from zagent.store.deals.losses import deal_losses
from zagent.store.deals.offers import offers
from zagent.store.rooms import messages, panes, rooms

type RunCursor = tuple[datetime, str]
"""The creation time and id of a run."""


def delete_rows_before(
    tx: Transaction, time_column: sa.Column[Any], cutoff: datetime, limit: int
) -> int:
    """Delete rows whose `time_column` is before `cutoff`, and return their number."""
    table = time_column.table
    [key] = table.primary_key
    keys = sa.select(key).where(time_column < cutoff).limit(limit).correlate(None)
    return tx.execute(table.delete().where(key.in_(keys), time_column < cutoff)).row_count


def replace_run_inputs(
    tx: Transaction, after: RunCursor, cutoff: datetime, notice: str, limit: int
) -> list[RunCursor]:
    """Replace the prompt of runs between `after` and `cutoff` with `notice`, oldest first."""
    created_at, run_id = runs.c.created_at, runs.c.id
    query = sa.select(created_at, run_id, runs.c.room_id).where(
        created_at >= after[0], (created_at > after[0]) | (run_id > after[1]), created_at < cutoff
    )
    rows = tx.execute(query.order_by(created_at, run_id).limit(limit)).rows
    if not rows:
        return []
    run_ids = [row[1] for row in rows]
    is_dependent = sa.and_(
        runs.c.base_id.in_(run_ids),
        # `base_id` has no index, and these conditions do.
        runs.c.room_id.in_({row[2] for row in rows}),
        created_at < rows[-1][0] + MAX_BASE_AGE,
        run_id > min(run_ids),
    )
    update = runs.table.update().values(base_id=None)
    # A delta that outlives its base is rewritten with its whole input.
    for run in runs.fetch_all(tx, runs.select.where(is_dependent, created_at >= cutoff)):
        tx.execute(update.where(run_id == run.id).values(input=compress_json(run.input)))
    for condition in (run_id.in_(run_ids), is_dependent):
        tx.execute(update.where(condition).values(input=compress_json({"deleted": notice})))
    return [(row[0], row[1]) for row in rows]


def _select_abandoned_rooms(cutoff: datetime) -> sa.Select[Any]:
    is_from_talent = (messages.c.author == "person") & (
        (messages.c.side == "host") | (messages.c.kind == "own_words")
    )
    reasons_to_keep = (
        sa.exists().where(panes.c.room_id == rooms.c.id, panes.c.active_at >= cutoff),
        sa.exists().where(messages.c.room_id == rooms.c.id, rooms.c.kind == "deal", is_from_talent),
        # A guest who wrote by email has an address, so the talent can still reach them.
        sa.exists().where(threads.c.room_id == rooms.c.id, threads.c.address > ""),
        *(sa.exists().where(kept.c.room_id == rooms.c.id) for kept in (leads, offers, deal_losses)),
    )
    return sa.select(rooms.c.id).where(
        rooms.c.guest, rooms.c.tape.is_(None), *(~reason for reason in reasons_to_keep)
    )


def list_abandoned_room_ids(tx: Transaction, cutoff: datetime) -> list[str]:
    """Return anonymous guests' rooms, inactive since `cutoff`, that no talent has acted in."""
    return tx.execute(_select_abandoned_rooms(cutoff).order_by(rooms.c.id)).list_scalars()


def is_room_abandoned(tx: Transaction, room_id: str, cutoff: datetime) -> bool:
    return bool(tx.execute(_select_abandoned_rooms(cutoff).where(rooms.c.id == room_id)).rows)


def delete_unused_guests(tx: Transaction, cutoff: datetime, limit: int) -> int:
    """Delete guest accounts from before `cutoff` that nothing refers to."""
    references = panes.c.account_id, offers.c.brand_id, credentials.c.account_id
    guest_ids = sa.select(accounts.c.id).where(
        accounts.c.role == "guest",
        accounts.c.created_at < cutoff,
        *(~sa.exists().where(column == accounts.c.id) for column in references),
    )
    ids = tx.execute(guest_ids.limit(limit)).list_scalars()
    return tx.execute(accounts.table.delete().where(accounts.c.id.in_(ids))).row_count
