"""Erases a deleted account's rows according to the rules in `inventory`.

A read transaction finds the keys, however long that takes, and each write transaction changes one
batch of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from zagent.domain.mandates.instructions import NO_INSTRUCTIONS
from zagent.store.accounts import grants
from zagent.store.assets import assets
from zagent.store.core.counters import counters
from zagent.store.core.jobs import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.privacy.inventory import PRIVACY_RULES
from zagent.store.privacy.privacy import get_table, select_account_room_ids
from zagent.store.privacy.users import contains_json_string
from zagent.store.rooms import panes, rooms

ERASED_TABLE_NAMES = tuple(name for name, rule in PRIVACY_RULES.items() if rule.erase_condition)
MAX_BATCH_ROOMS = 20
_MAX_BATCH_MESSAGES = 500
_MAX_LISTED_KEYS = 20_000
_DEFAULT_BATCH_ROWS = 500
_BATCH_ROWS = frozendict(
    {"roster_import_batches": 50, "assets": 25, "mail_originals": 10, "postings": 5000, "runs": 200}
)
# A pane's postings are all erased, and are too many to delete individually.
_KEY_PREFIXES = frozendict({"postings": ("room_id", "side")})
# Small tables through which a person, an email or an SMS could still reach the account.
_ACCESS_TABLE_NAMES = (
    "memberships",
    "invitations",
    "credentials",
    "oauth_connections",
    "inboxes",
    "channel_settings",
    "unconfirmed_emails",
    "roster_pages",
    "roster_imports",
    "shortlists",
)


@dataclass(frozen=True)
class RowBatch:
    table_name: str
    keys: list[dict[str, Any]]


def _build_erase_condition(table_name: str, account_id: str) -> Any:
    build_condition = PRIVACY_RULES[table_name].erase_condition
    assert build_condition
    return build_condition(get_table(table_name).c, account_id)


def _split_by_weight[T](
    weighted_items: Sequence[tuple[T, int]], max_weight: int
) -> Iterator[list[T]]:
    """Yield lists that weigh at most `max_weight`. A heavier item gets its own list."""
    batch: list[T] = []
    batch_weight = 0
    for item, weight in weighted_items:
        if batch and batch_weight + weight > max_weight:
            yield batch
            batch, batch_weight = [], 0
        batch.append(item)
        batch_weight += weight
    if batch:
        yield batch


def erase_access_rows(tx: Transaction, account_id: str) -> None:
    for name in _ACCESS_TABLE_NAMES:
        tx.execute(get_table(name).delete().where(_build_erase_condition(name, account_id)))
    tx.execute(grants.table.delete().where(grants.c.talent_id == account_id))


def list_row_batches(tx: Transaction, table_name: str, account_id: str) -> list[RowBatch]:
    """Return the next batches to erase from the table. Call it until it returns none."""
    table = get_table(table_name)
    key_names = _KEY_PREFIXES.get(table_name) or [column.name for column in table.primary_key]
    key_columns = [table.c[name] for name in key_names]
    query = sa.select(*key_columns, sa.func.count()).group_by(*key_columns)
    query = query.where(_build_erase_condition(table_name, account_id)).limit(_MAX_LISTED_KEYS)
    weighted_keys = [
        (dict(zip(key_names, key, strict=True)), row_count)
        for *key, row_count in tx.execute(query).rows
    ]
    max_rows = _BATCH_ROWS.get(table_name, _DEFAULT_BATCH_ROWS)
    return [RowBatch(table_name, keys) for keys in _split_by_weight(weighted_keys, max_rows)]


def delete_row_batch(tx: Transaction, batch: RowBatch) -> list[str]:
    """Delete the rows of `batch`, and return the media keys that they referenced."""
    table = get_table(batch.table_name)
    if table is assets.table:
        statement = table.delete().where(table.c.id.in_([key["id"] for key in batch.keys]))
        media_keys = tx.execute(statement.returning(table.c.media_key)).list_scalars()
        return sorted(set(filter(None, media_keys)))
    conditions = (table.c[name] == sa.bindparam(name) for name in batch.keys[0])
    tx.execute_many(table.delete().where(*conditions), batch.keys)
    return []


def list_room_batches(tx: Transaction, account_id: str, after_room_id: str) -> list[list[str]]:
    """Return the ids of the account's rooms that sort after `after_room_id`, in batches."""
    query = (
        sa.select(panes.c.room_id, sa.func.sum(panes.c.seq))
        .where(panes.c.room_id.in_(select_account_room_ids(account_id)))
        .where(panes.c.room_id > after_room_id)
        .group_by(panes.c.room_id)
        .order_by(panes.c.room_id)
    )
    min_weight = _MAX_BATCH_MESSAGES // MAX_BATCH_ROOMS
    weighted_ids = [(row[0], max(int(row[1]), min_weight)) for row in tx.execute(query).rows]
    return list(_split_by_weight(weighted_ids, _MAX_BATCH_MESSAGES))


def cancel_room_jobs(tx: Transaction, room_ids: Sequence[str] | sa.Select[Any]) -> None:
    """Delete the rooms' jobs, except payment jobs.

    This includes running jobs, which cannot write once their row is deleted.
    """
    conditions = jobs.c.room_id.in_(room_ids), ~jobs.c.kind.startswith("payments.")
    tx.execute(jobs.table.delete().where(*conditions))


def cancel_account_jobs(tx: Transaction, account_id: str) -> None:
    """Delete the jobs that name the account, and those of its rooms."""
    cancel_room_jobs(tx, select_account_room_ids(account_id))
    conditions = jobs.c.room_id.is_(None), contains_json_string(jobs.c.payload, account_id)
    tx.execute(jobs.table.delete().where(*conditions))


def delete_room_rows(tx: Transaction, room_ids: Sequence[str]) -> None:
    tx.execute(rooms.table.delete().where(rooms.c.id.in_(room_ids)))


def clear_pane_text(tx: Transaction, room_ids: Sequence[str], side: str) -> None:
    """Erase the text that `side` wrote in the `panes` and `rooms` rows of `room_ids`."""
    statement = panes.table.update().where(panes.c.room_id.in_(room_ids), panes.c.side == side)
    tx.execute(statement.values(plan="", preview="", read_seq=panes.c.seq))
    if side == "host":
        statement = rooms.table.update().where(rooms.c.id.in_(room_ids))
        tx.execute(statement.values(instructions=NO_INSTRUCTIONS))


def delete_account_counters(tx: Transaction, account_id: str) -> None:
    tx.execute(counters.delete().where(counters.c.name.endswith(f":{account_id}", autoescape=True)))
