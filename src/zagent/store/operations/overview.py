"""Deployment-wide queries for operators, over rooms, jobs and model calls.

No query here reads a job's payload or a run's prompt or output.
"""

from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from zagent.domain.core.runs import NO_MODEL
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts
from zagent.store.core.jobs import jobs
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.runs import runs
from zagent.store.core.transaction import Transaction
from zagent.store.memory.audits import audits
from zagent.store.memory.memory import memory_entries
from zagent.store.rooms import panes, rooms
from zagent.store.users import memberships

RoomFilter = Literal["demo", "deals", "all"]
SHORT_PAGE_SIZE = 10

_host = accounts.table.alias("host")
_visitor = accounts.table.alias("visitor")
_ROOMS_WITH_NAMES = (
    sa.select(
        *rooms.c["id", "kind", "stage", "listed", "created_at"],
        rooms.c.tape.is_not(None).label("scripted"),
        _host.c.name.label("host"),
        _visitor.c.name.label("visitor"),
    )
    .join(_host, _host.c.id == rooms.c.host_id)
    .outerjoin(_visitor, _visitor.c.id == rooms.c.visitor_id)
)
_IS_DEMO = ~rooms.c.listed | rooms.c.tape.is_not(None)
_FILTERS = {"demo": _IS_DEMO, "deals": ~_IS_DEMO & (rooms.c.kind == "deal"), "all": sa.true()}
_IS_FAILING = jobs.c.error.is_not(None)
_IS_DEAD_LETTERED = jobs.c.dead_lettered_at.is_not(None)


def paginate_rooms(tx: Transaction, room_filter: RoomFilter, page_number: int) -> Page[Any]:
    return paginate_query(
        tx, _ROOMS_WITH_NAMES.where(_FILTERS[room_filter]).order_by(rooms.c.id.desc()), page_number
    )


def find_open_room_for_tape(tx: Transaction, tape_id: str, since: datetime) -> Room | None:
    """Return the newest open, unlisted, non-guest room on `tape_id` created after `since`."""
    uses_tape = sa.cast(rooms.c.tape, sa.Text).contains(tape_id)
    is_open = rooms.c.stage.not_in(["BOOKED", "CLOSED"])
    query = rooms.select.where(~rooms.c.listed, ~rooms.c.guest, uses_tape, is_open)
    return rooms.fetch_first(
        tx, query.where(rooms.c.created_at > since).order_by(rooms.c.id.desc())
    )


def list_model_overrides(tx: Transaction) -> set[tuple[str, str]]:
    """Return each (role, model) pair that an operator has selected in any room."""
    query = sa.select(rooms.c.models).where(sa.cast(rooms.c.models, sa.Text) != "{}")
    return {
        pair for room_models in tx.execute(query).list_scalars() for pair in room_models.items()
    }


def count_deals_by_stage(tx: Transaction) -> dict[str, int]:
    query = sa.select(rooms.c.stage, sa.func.count().label("rooms")).where(_FILTERS["deals"])
    return {row.stage: row.rooms for row in tx.execute(query.group_by(rooms.c.stage))}


def paginate_unanswered_panes(tx: Transaction, before: datetime, page_number: int) -> Page[Any]:
    """Return a page of panes that await a reply and have been inactive since `before`."""
    query = (
        _ROOMS_WITH_NAMES.add_columns(panes.c.side, panes.c.active_at)
        .join(panes.table, panes.c.room_id == rooms.c.id)
        .where(panes.c.asked_seq > panes.c.answered_seq, panes.c.active_at <= before)
    )
    return paginate_query(
        tx, query.order_by(*panes.c["active_at", "room_id", "side"]), page_number, SHORT_PAGE_SIZE
    )


def paginate_repairs(tx: Transaction, page_number: int) -> Page[Any]:
    query = (
        _ROOMS_WITH_NAMES.add_columns(audits.c.findings, audits.c.created_at.label("at"))
        .join(audits.table, audits.c.room_id == rooms.c.id)
        .where(audits.c.verdict == "repaired")
    )
    return paginate_query(tx, query.order_by(audits.c.id.desc()), page_number, SHORT_PAGE_SIZE)


def paginate_flags(tx: Transaction, page_number: int) -> Page[Any]:
    query = (
        _ROOMS_WITH_NAMES.add_columns(
            memory_entries.c.value, memory_entries.c.changed_at.label("at")
        )
        .join(memory_entries.table, memory_entries.c.room_id == rooms.c.id)
        .where(memory_entries.c.kind == "flag")
        .order_by(memory_entries.c.changed_at.desc(), *memory_entries.c["room_id", "side", "path"])
    )
    return paginate_query(tx, query, page_number, SHORT_PAGE_SIZE)


def paginate_failing_jobs(tx: Transaction, page_number: int) -> Page[Any]:
    """Return a page of failing jobs.

    Dead-lettered jobs come first, because only an operator can retry them.
    """
    columns = jobs.c[
        "id", "kind", "room_id", "error", "failures", "waits", "due_at", "dead_lettered_at"
    ]
    query = sa.select(*columns).where(_IS_FAILING).order_by(_IS_DEAD_LETTERED.desc(), jobs.c.id)
    return paginate_query(tx, query, page_number, SHORT_PAGE_SIZE)


def count_failing_jobs_by_kind(tx: Transaction) -> list[Any]:
    query = sa.select(
        jobs.c.kind,
        sa.func.count().label("jobs"),
        sa.func.max(jobs.c.error).label("cause"),
    )
    return list(tx.execute(query.where(_IS_FAILING).group_by(jobs.c.kind)))


def list_failing_job_ids(tx: Transaction, job_id: str | None, limit: int) -> list[str]:
    query = sa.select(jobs.c.id).where(_IS_FAILING, jobs.c.claim.is_(None))
    query = query if job_id is None else query.where(jobs.c.id == job_id)
    return tx.execute(
        query.order_by(_IS_DEAD_LETTERED.desc(), jobs.c.id).limit(limit)
    ).list_scalars()


def summarize_model_calls_by_day(tx: Transaction, day_starts: list[datetime]) -> list[Any]:
    """Return one row of live model call statistics per day.

    Each day is a separate index range scan, which avoids a sort.
    """
    is_live = (runs.c.model != NO_MODEL) & ~runs.c.model.startswith("mock:")
    has_failed = runs.c.outcome == "error"
    day_queries = (
        sa.select(
            sa.literal(index).label("number"),
            sa.func.count().label("calls"),
            sa.func.count().filter(has_failed).label("failed"),
            sa.func.count().filter(~has_failed, runs.c.cost_usd.is_(None)).label("unpriced"),
            sa.func.sum(runs.c.cost_usd).label("cost_usd"),
            sa.func.avg(runs.c.first_token_ms).label("first_token_ms"),
        ).where(is_live, runs.c.created_at >= start, runs.c.created_at < start + timedelta(days=1))
        for index, start in enumerate(day_starts)
    )
    return list(tx.execute(sa.union_all(*day_queries).order_by("number")))


def list_operator_user_ids(tx: Transaction) -> list[str]:
    query = sa.select(memberships.c.user_id).join(
        accounts.table, accounts.c.id == memberships.c.account_id
    )
    return tx.execute(query.where(accounts.c.role == "operator").distinct()).list_scalars()
