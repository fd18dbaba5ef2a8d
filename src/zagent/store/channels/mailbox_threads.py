"""The brand threads that started in a user's own mailbox."""

import sqlalchemy as sa

from zagent.domain.channels.channels import MailboxThread
from zagent.store.channels.mail import threads
from zagent.store.core.columns import define_column, define_foreign_key, metadata
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

mailbox_threads = RowMapper(
    sa.Table(
        "mailbox_threads",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_column("inbox_id", index=True),
        define_column("needs_confirmation", sa.Boolean),
    ),
    MailboxThread,
)


def map_room_ids_by_message_id(tx: Transaction, inbox_id: str) -> dict[str, list[str]]:
    """Return the rooms of the inbox's threads under each message id that the thread references."""
    query = sa.select(*threads.c["room_id", "references"]).where(
        threads.c.room_id == mailbox_threads.c.room_id,
        threads.c.side == "visitor",
        mailbox_threads.c.inbox_id == inbox_id,
    )
    room_ids: dict[str, list[str]] = {}
    for row in tx.execute(query.order_by(threads.c.room_id)):
        for message_id in row.references:
            room_ids.setdefault(message_id, []).append(row.room_id)
    return room_ids
