"""The dated records of a talent or a roster. Each row ends with the talent's name."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.store.accounts import accounts
from zagent.store.billing.invoices import invoices
from zagent.store.commitments import commitments
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import deliverable_items
from zagent.store.deals.offers import offers
from zagent.store.mandates import versions
from zagent.store.queries.dashboard import build_ownership_condition
from zagent.store.queries.receivables import INVOICE_BALANCE
from zagent.store.queries.statements import select_account_name

MAX_ROWS = 5000
Rows = Sequence[Sequence[Any]]


class FeedQueries:
    def __init__(self, tx: Transaction, account: Account, manager_id: str | None) -> None:
        self._tx = tx
        self._owner = account.role, account.id, manager_id

    def _fetch_rows(self, query: sa.Select[Any], talent_id: Any) -> Rows:
        query = query.add_columns(select_account_name(talent_id).correlate_except(accounts.table))
        is_owned = build_ownership_condition(talent_id, *self._owner)
        return self._tx.execute(query.where(is_owned).limit(MAX_ROWS)).rows

    def list_commitments(self, since: date) -> Rows:
        columns = commitments.c
        query = sa.select(*columns["id", "offer_id", "commitment"])
        query = query.where(columns.ends_on >= since).order_by(columns.ends_on, columns.id)
        return self._fetch_rows(query, columns.talent_id)

    def list_pending_items(self, since: date) -> Rows:
        columns = deliverable_items.c
        query = (
            deliverable_items.select.add_columns(select_account_name(offers.c.brand_id))
            .join(offers.table, offers.c.id == columns.offer_id)
            .where(columns.due_on >= since, columns.live_on.is_(None), ~offers.c.is_demo)
            .where(offers.c.status.not_in(("CANCELLED", "COMPLETED")))
        )
        return self._fetch_rows(query.order_by(columns.due_on, columns.id), columns.talent_id)

    def list_unpaid_invoices(self, since: date) -> Rows:
        columns = invoices.c
        query = sa.select(
            *columns["id", "offer_id", "number", "due_on", "currency"],
            INVOICE_BALANCE,
            select_account_name(columns.brand_id),
        ).where(columns.status == "sent", columns.due_on >= since)
        return self._fetch_rows(query.order_by(columns.due_on, columns.id), columns.talent_id)

    def list_mandates_with_blackouts(self) -> Rows:
        talents = accounts.table.alias("talents").c
        query = sa.select(talents.id, versions.c.mandate).where(
            versions.c.account_id == talents.id,
            versions.c.version == talents.mandate_version,
            ~sa.type_coerce(versions.c.mandate, sa.Text).contains('"blackouts":[]'),
        )
        return self._fetch_rows(query.order_by(talents.id), talents.id)
