"""The table of transfers between an agency and a talent, and the end of an agency's collecting."""

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.transfers import Transfer
from zagent.store.billing.invoices import deal_billings, invoices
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
from zagent.store.deals.offers import offers

transfers = RowMapper(
    sa.Table(
        "agency_transfers",
        metadata,
        define_primary_key(),
        define_foreign_key("agency_id", "accounts"),
        define_foreign_key("talent_id", "accounts", index=True),
        define_column("kind"),
        define_column("currency"),
        define_column("amount", sa.BigInteger),
        define_column("paid_on", sa.Date),
        define_column("reference"),
        define_nullable_column("client_id"),
        define_nullable_column("reversed_id"),
        define_column("attribution", ModelJson(Attribution)),
        define_column("created_at", UtcDateTime),
        sa.Index(None, "agency_id", "talent_id", "client_id", unique=True),
        sa.Index(None, "reversed_id", unique=True),
    ),
    Transfer,
)

_BY_CLIENT_ID = transfers.select_by("agency_id", "talent_id", "client_id")
_BY_REVERSED_ID = transfers.select_by("reversed_id")


def find_transfer_by_client_id(
    tx: Transaction, agency_id: str, talent_id: str, client_id: str
) -> Transfer | None:
    return transfers.fetch_first(
        tx, _BY_CLIENT_ID, agency_id=agency_id, talent_id=talent_id, client_id=client_id
    )


def find_reversal(tx: Transaction, transfer_id: str) -> Transfer | None:
    return transfers.fetch_first(tx, _BY_REVERSED_ID, reversed_id=transfer_id)


def reassign_unsent_invoices(tx: Transaction, agency_id: str, talent_id: str | None = None) -> None:
    """Make the talent the issuer of what the agency has not sent, because its access has ended.

    Without `talent_id`, do so for every talent. The caller holds the exclusive access lock.
    """
    is_unsent = (invoices.c.issuer_id == agency_id) & invoices.c.number.is_(None)
    is_collected = (deal_billings.c.agency_id == agency_id) & (
        deal_billings.c.issuer_id == agency_id
    )
    deal_talent_id = (
        sa.select(offers.c.talent_id)
        .where(offers.c.id == deal_billings.c.offer_id)
        .scalar_subquery()
    )
    if talent_id:
        is_unsent &= invoices.c.talent_id == talent_id
        is_collected &= deal_talent_id == talent_id
    tx.execute(invoices.table.update().where(is_unsent).values(issuer_id=invoices.c.talent_id))
    tx.execute(deal_billings.table.update().where(is_collected).values(issuer_id=deal_talent_id))
