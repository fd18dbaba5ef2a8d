"""Exports an account's rows according to the rules in `inventory`."""

from collections.abc import Generator
from functools import cache
from typing import Any

import sqlalchemy as sa

from zagent.store.accounts import accounts, audit_entries, grants
from zagent.store.assets import assets
from zagent.store.billing.invoices import deal_billings
from zagent.store.core.schema import load_metadata
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers
from zagent.store.privacy.inventory import PRIVACY_RULES
from zagent.store.rooms import panes

Records = list[dict[str, Any]]

EXPORTED_TABLE_NAMES = tuple(name for name, rule in PRIVACY_RULES.items() if rule.export_condition)
_EXPORT_BATCH_ROWS = 1000

_load_cached_metadata = cache(load_metadata)


def get_table(name: str) -> sa.Table:
    return _load_cached_metadata().tables[name]


def iterate_exported_rows(tx: Transaction, table_name: str, account_id: str) -> Generator[Records]:
    """Yield the table's exported rows, at most `_EXPORT_BATCH_ROWS` at a time.

    Close the generator before `tx` ends. On SQLite, an open cursor keeps its snapshot after the
    connection returns to the pool, and the next write on that connection fails.
    """
    rule, table = PRIVACY_RULES[table_name], get_table(table_name)
    assert rule.export_condition
    columns = rule.export_columns.split()
    query = sa.select(*(table.c[column] for column in columns))
    query = query.where(rule.export_condition(table.c, account_id)).order_by(*table.primary_key)
    with tx.connection.execute(query) as result:
        for rows in result.partitions(_EXPORT_BATCH_ROWS):
            yield [dict(zip(columns, row, strict=True)) for row in rows]


def list_related_people(tx: Transaction, account_id: str) -> Records:
    """Return the id and name of each account that the exported rows refer to."""
    related_id_queries = (
        sa.select(panes.c.account_id).where(
            panes.c.room_id.in_(select_account_room_ids(account_id))
        ),
        sa.select(grants.c.talent_id).where(grants.c.agency_id == account_id),
        sa.select(grants.c.agency_id).where(grants.c.talent_id == account_id),
    )
    people_query = sa.select(accounts.c.id, accounts.c.name).where(
        accounts.c.id.in_(sa.union(*related_id_queries))
    )
    return [{"id": row.id, "name": row.name} for row in tx.execute(people_query)]


def map_exported_media_keys(tx: Transaction, account_id: str) -> dict[str, str]:
    """Return the media key of each exported asset, by asset id."""
    export_condition = PRIVACY_RULES["assets"].export_condition
    assert export_condition
    conditions = export_condition(assets.c, account_id), assets.c.media_key.is_not(None)
    rows = tx.execute(sa.select(assets.c.id, assets.c.media_key).where(*conditions))
    return {row.id: row.media_key for row in rows}


def select_account_room_ids(account_id: str) -> sa.Select[Any]:
    """Select the ids of all the account's rooms, listed or not, in locking order."""
    query = sa.select(panes.c.room_id).where(panes.c.account_id == account_id)
    return query.distinct().order_by(panes.c.room_id).correlate(None)


def has_retained_records(tx: Transaction, account_id: str) -> bool:
    """Return whether another account retains an agreement, statement or log that names this one."""
    is_party = (offers.c.talent_id == account_id) | (offers.c.brand_id == account_id)
    has_booking = sa.exists().where(is_party, offers.c.booked_at.is_not(None))
    has_audit_entry = sa.exists().where(audit_entries.c.agency_id == account_id)
    has_commission = sa.exists().where(deal_billings.c.agency_id == account_id)
    return bool(tx.execute(sa.select(has_booking | has_audit_entry | has_commission)).get_scalar())
