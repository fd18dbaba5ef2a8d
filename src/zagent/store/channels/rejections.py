"""Table and queries for recent emails that the mail server rejected permanently."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from zagent.domain.channels.deliveries import MailPurpose
from zagent.store.core.columns import (
    UtcDateTime,
    define_column,
    define_primary_key,
    generate_id,
    metadata,
)
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

REJECTION_RETENTION = timedelta(days=7)


@dataclass(slots=True)
class MailRejection:
    id: str
    purpose: MailPurpose
    domain: str
    reason: str
    created_at: datetime


mail_rejections = RowMapper(
    sa.Table(
        "mail_rejections",
        metadata,
        define_primary_key(),
        define_column("purpose"),
        define_column("domain"),
        define_column("reason"),
        define_column("created_at", UtcDateTime),
    ),
    MailRejection,
)


def _is_recent(tx: Transaction) -> sa.ColumnElement[bool]:
    return mail_rejections.c.created_at > tx.now - REJECTION_RETENTION


def record_rejection(tx: Transaction, purpose: MailPurpose, recipient: str, reason: str) -> None:
    """Store a rejection.

    The local part of `recipient` is redacted, so account deletion has nothing to erase here.
    """
    local_part, _, domain = recipient.rpartition("@")
    reason = re.sub(rf"(?<!\w){re.escape(local_part)}(?!\w)", "…", reason, flags=re.IGNORECASE)
    mail_rejections.insert(tx, MailRejection(generate_id("rej"), purpose, domain, reason, tx.now))


def count_recent_rejections(tx: Transaction) -> int:
    return int(tx.execute(sa.select(sa.func.count()).where(_is_recent(tx))).get_scalar())


def paginate_recent_rejections(
    tx: Transaction, page_number: int, page_size: int
) -> Page[MailRejection]:
    query = mail_rejections.select.where(_is_recent(tx)).order_by(mail_rejections.c.id.desc())
    page = paginate_query(tx, query, page_number, page_size)
    return page.with_items(MailRejection(*row) for row in page.items)
