"""Tables and queries for invoices, credit notes, payments and their number sequences."""

from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.domain.billing.invoices import (
    CreditNote,
    DealBilling,
    Invoice,
    InvoiceParties,
    InvoicePayment,
)
from zagent.store.accounts import accounts
from zagent.store.core.columns import (
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction

AccountIds = Sequence[str] | sa.Select[Any]
SequenceKind = Literal["invoice", "credit_note"]

deal_billings = RowMapper(
    sa.Table(
        "deal_billings",
        metadata,
        define_foreign_key("offer_id", "offers", primary_key=True),
        define_column("issuer_id"),
        define_column("customer", ModelJson(LegalDetails)),
        define_nullable_column("billing_email"),
        define_column("po_number"),
        define_nullable_column("agency_id", index=True),
        define_column("commission_percent", sa.Double),
    ),
    DealBilling,
)
invoices = RowMapper(
    sa.Table(
        "invoices",
        metadata,
        define_primary_key(),
        define_foreign_key("offer_id", "offers", index=True),
        define_column("room_id"),
        define_column("talent_id"),
        define_column("brand_id", index=True),
        define_column("issuer_id"),
        define_column("position", sa.Integer),
        define_column("kind"),
        define_column("description"),
        define_column("trigger"),
        define_nullable_column("trigger_on", sa.Date),
        define_column("due_days", sa.Integer),
        define_column("currency"),
        define_column("net_amount", sa.BigInteger),
        define_column("tax_percent", sa.Double),
        define_column("tax_amount", sa.BigInteger),
        define_column("status"),
        define_column("created_at", UtcDateTime),
        define_column("credited_net_amount", sa.BigInteger),
        define_column("credited_tax_amount", sa.BigInteger),
        define_column("paid_amount", sa.BigInteger),
        define_nullable_column("number"),
        define_nullable_column("issued_on", sa.Date),
        define_nullable_column("due_on", sa.Date),
        define_nullable_column("parties", ModelJson(InvoiceParties)),
        define_nullable_column("sent_at", UtcDateTime),
        define_nullable_column("emailed_to"),
        define_nullable_column("email_error"),
        define_column("reminders_enabled", sa.Boolean),
        # It covers the sums of receivables.
        sa.Index(
            "ix_invoices_receivables",
            *("talent_id", "status", "due_on", "brand_id", "currency", "net_amount", "tax_amount"),
            *("credited_net_amount", "credited_tax_amount", "paid_amount"),
        ),
        sa.Index(None, "issuer_id", "number", unique=True),
    ),
    Invoice,
)
credit_notes = RowMapper(
    sa.Table(
        "credit_notes",
        metadata,
        define_primary_key(),
        define_foreign_key("invoice_id", "invoices", index=True),
        define_column("offer_id", index=True),
        define_column("number"),
        define_column("net_amount", sa.BigInteger),
        define_column("tax_amount", sa.BigInteger),
        define_column("reason"),
        define_column("issued_on", sa.Date),
    ),
    CreditNote,
)
invoice_payments = RowMapper(
    sa.Table(
        "invoice_payments",
        metadata,
        define_primary_key(),
        define_foreign_key("invoice_id", "invoices", index=True),
        define_column("offer_id", index=True),
        define_column("talent_id"),
        define_column("issuer_id"),
        define_nullable_column("agency_id"),
        define_column("method"),
        define_column("currency"),
        define_column("amount", sa.BigInteger),
        define_column("net_amount", sa.BigInteger),
        define_column("commission_amount", sa.BigInteger),
        define_column("received_on", sa.Date),
        define_nullable_column("attribution", ModelJson(Attribution)),
        define_column("created_at", UtcDateTime),
        define_nullable_column("offsets_id"),
        sa.Index(None, "talent_id", "received_on"),
        # It covers the sums of statements, in the order of their groups.
        sa.Index(
            "ix_invoice_payments_statements",
            *("agency_id", "talent_id", "currency", "received_on", "issuer_id", "method"),
            *("amount", "net_amount", "commission_amount"),
        ),
    ),
    InvoicePayment,
)
number_sequences = sa.Table(
    "number_sequences",
    metadata,
    define_foreign_key("issuer_id", "accounts", primary_key=True),
    define_primary_key("kind"),
    define_column("last_number", sa.BigInteger),
)

_DEAL_INVOICES = invoices.select_by("offer_id").order_by(invoices.c.position)
_DEAL_PAYMENTS = invoice_payments.select_by("offer_id").order_by(invoice_payments.c.id)


def list_deal_invoices(tx: Transaction, offer_id: str) -> list[Invoice]:
    return invoices.fetch_all(tx, _DEAL_INVOICES, offer_id=offer_id)


def list_deal_payments(tx: Transaction, offer_id: str) -> list[InvoicePayment]:
    return invoice_payments.fetch_all(tx, _DEAL_PAYMENTS, offer_id=offer_id)


def list_invoice_credit_notes(tx: Transaction, invoice_id: str) -> list[CreditNote]:
    query = credit_notes.select_by("invoice_id").order_by(credit_notes.c.id)
    return credit_notes.fetch_all(tx, query, invoice_id=invoice_id)


def select_actionable_invoices(talent_ids: AccountIds) -> sa.Select[Any]:
    """Select the drafts, and the unpaid invoices whose email was refused."""
    columns = invoices.c
    is_refused = (columns.status == "sent") & columns.email_error.is_not(None)
    has_deleted_brand = sa.exists().where(
        accounts.c.id == columns.brand_id, accounts.c.deleted_at.is_not(None)
    )
    return invoices.select.where(
        columns.talent_id.in_(talent_ids),
        (columns.status == "draft") | is_refused,
        ~has_deleted_brand,
    )


def list_actionable_invoices(tx: Transaction, talent_ids: AccountIds, limit: int) -> list[Invoice]:
    query = select_actionable_invoices(talent_ids).order_by(invoices.c.id)
    return invoices.fetch_all(tx, query.limit(limit))


def find_highest_invoice_number(tx: Transaction, issuer_id: str, prefix: str) -> int:
    """Return the highest sequence number that the issuer has used with `prefix`, or 0."""
    query = sa.select(invoices.c.number).where(
        invoices.c.issuer_id == issuer_id, invoices.c.number.startswith(prefix, autoescape=True)
    )
    suffixes = (number[len(prefix) :] for number in tx.execute(query).list_scalars())
    return max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)


def _match_invoice_sequence(issuer_id: str) -> sa.ColumnElement[bool]:
    return (number_sequences.c.issuer_id == issuer_id) & (number_sequences.c.kind == "invoice")


def get_last_invoice_number(tx: Transaction, issuer_id: str) -> int:
    query = sa.select(number_sequences.c.last_number).where(_match_invoice_sequence(issuer_id))
    return int(tx.execute(query).get_scalar() or 0)


def set_last_invoice_number(tx: Transaction, issuer_id: str, last_number: int) -> None:
    """Update the sequence, whose row `allocate_number` has created and locked."""
    statement = number_sequences.update().where(_match_invoice_sequence(issuer_id))
    tx.execute(statement.values(last_number=last_number))


def allocate_number(tx: Transaction, issuer_id: str, kind: SequenceKind) -> int:
    """Return the issuer's next number. The row stays locked and rolls back, so none is skipped."""
    last_number = number_sequences.c.last_number
    statement = (
        build_upsert(tx.is_postgres, number_sequences)
        .values(issuer_id=issuer_id, kind=kind, last_number=1)
        .on_conflict_do_update(
            index_elements=["issuer_id", "kind"], set_={"last_number": last_number + 1}
        )
    )
    return int(tx.execute(statement.returning(last_number)).get_scalar())
