"""Tables and queries for an issuer's invoice settings and standing attachments."""

from dataclasses import asdict

import sqlalchemy as sa

from zagent.domain.billing.invoice_settings import InvoiceAttachment, InvoiceSettings
from zagent.store.core.columns import (
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction

_settings = RowMapper(
    sa.Table(
        "invoice_settings",
        metadata,
        define_foreign_key("account_id", "accounts", primary_key=True),
        define_column("prefix"),
        define_column("sends_automatically", sa.Boolean),
        define_nullable_column("reply_email"),
    ),
    InvoiceSettings,
)
attachments = RowMapper(
    sa.Table(
        "invoice_attachments",
        metadata,
        define_primary_key(),
        define_foreign_key("account_id", "accounts", index=True),
        define_column("name"),
        define_column("size", sa.Integer),
        define_column("content", sa.LargeBinary),
    ),
    InvoiceAttachment,
)


def load_invoice_settings(tx: Transaction, account_id: str) -> InvoiceSettings:
    """Return the account's invoice settings, or the defaults if it has none."""
    return _settings.get(tx, account_id) or InvoiceSettings(account_id)


def save_invoice_settings(tx: Transaction, settings: InvoiceSettings) -> None:
    values = asdict(settings)
    insert = build_upsert(tx.is_postgres, _settings.table).values(**values)
    tx.execute(insert.on_conflict_do_update(index_elements=["account_id"], set_=values))


def list_attachments(tx: Transaction, account_id: str) -> list[InvoiceAttachment]:
    query = attachments.select_by("account_id").order_by(attachments.c.id)
    return attachments.fetch_all(tx, query, account_id=account_id)


def insert_attachment(tx: Transaction, attachment: InvoiceAttachment, content: bytes) -> None:
    tx.execute(attachments.table.insert().values(**asdict(attachment), content=content))


def load_attachment_content(tx: Transaction, attachment_id: str) -> bytes:
    query = sa.select(attachments.c.content).where(attachments.c.id == attachment_id)
    return bytes(tx.execute(query).get_scalar() or b"")
