"""Tables and queries for sent emails and SMS that may still be reported as failed."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import dropwhile

import sqlalchemy as sa

from zagent.domain.channels.deliveries import SentEmail, SentSms
from zagent.store.core.columns import (
    Json,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction

SENT_EMAIL_RETENTION = timedelta(days=14)
"""Mail servers retry for about five days before they send a bounce."""

sent_emails = RowMapper(
    sa.Table(
        "sent_emails",
        metadata,
        define_primary_key(),
        define_column("message_id", index=True),
        define_column("purpose"),
        define_column("recipient"),
        define_foreign_key("room_id", "rooms", nullable=True, index=True),
        define_foreign_key("account_id", "accounts", nullable=True, index=True),
        define_column("origin", Json),
        define_column("created_at", UtcDateTime, index=True),
        define_column("has_bounced", sa.Boolean),
    ),
    SentEmail,
)
sent_sms = RowMapper(
    sa.Table(
        "sent_sms",
        metadata,
        define_primary_key("sid"),
        define_foreign_key("account_id", "accounts", index=True),
        define_column("number"),
        define_column("created_at", UtcDateTime),
        define_foreign_key("room_id", "rooms", nullable=True, index=True),
        define_column("body"),
        define_column("reply_codes", Json),
        define_column("is_reply", sa.Boolean),
    ),
    SentSms,
)


def save_sent_email(tx: Transaction, sent_email: SentEmail) -> None:
    """Insert `sent_email`, or renew it on a retry."""
    insert = build_upsert(tx.is_postgres, sent_emails.table).values(asdict(sent_email))
    tx.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"created_at": tx.now}))


def find_last_success_time(tx: Transaction, room_id: str, recipient: str) -> datetime | None:
    """Return when the room last emailed `recipient` without failure, before its latest failure."""
    conditions = sent_emails.c.room_id == room_id, sent_emails.c.recipient == recipient
    query = sent_emails.select.where(*conditions).order_by(sent_emails.c.created_at.desc())
    emails = dropwhile(lambda email: not email.has_bounced, sent_emails.fetch_all(tx, query))
    return next((email.created_at for email in emails if not email.has_bounced), None)


def list_sent_emails(
    tx: Transaction, delivery_ids: Sequence[str], message_ids: Sequence[str]
) -> list[SentEmail]:
    """Return the emails with one of `delivery_ids` or `message_ids`, newest first."""
    query = sent_emails.select.where(
        sent_emails.c.id.in_(delivery_ids) | sent_emails.c.message_id.in_(message_ids)
    )
    return sent_emails.fetch_all(tx, query.order_by(sent_emails.c.created_at.desc()))
