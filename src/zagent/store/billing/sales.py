"""The sales reports of booked deals."""

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.sales import SalesReport
from zagent.store.core.columns import (
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

sales_reports = RowMapper(
    sa.Table(
        "sales_reports",
        metadata,
        define_primary_key(),
        define_foreign_key("offer_id", "offers", index=True),
        define_column("room_id"),
        define_column("starts_on", sa.Date),
        define_column("ends_on", sa.Date),
        define_column("sales_amount", sa.BigInteger),
        define_column("share_amount", sa.BigInteger),
        define_nullable_column("invoice_id"),
        define_column("reported_by"),
        define_column("attribution", ModelJson(Attribution)),
        define_column("created_at", UtcDateTime),
    ),
    SalesReport,
)
_DEAL_REPORTS = sales_reports.select_by("offer_id").order_by(sales_reports.c.starts_on)


def list_deal_sales_reports(tx: Transaction, offer_id: str) -> list[SalesReport]:
    return sales_reports.fetch_all(tx, _DEAL_REPORTS, offer_id=offer_id)
