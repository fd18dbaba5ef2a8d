"""Tables and queries for email threads, subscriptions, original emails, IMAP inboxes and leads."""

import zlib
from typing import Any

import sqlalchemy as sa

from zagent.domain.channels.channels import (
    Inbox,
    Lead,
    LeadState,
    MailSubscription,
    PrivateAddress,
    RawEmail,
    Thread,
)
from zagent.store.accounts import accounts, grants
from zagent.store.channels.mail_contents import create_deletion_trigger, mail_contents, save_content
from zagent.store.core.columns import (
    Json,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms

threads = RowMapper(
    sa.Table(
        "mail_threads",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("side"),
        define_column("token", unique=True),
        define_column("cc_token", unique=True),
        define_nullable_column("address", index=True),
        define_column("subject"),
        define_column("references", Json),
        define_column("cc", Json),
        define_column("held", sa.Boolean),
        define_primary_key("user_id"),
        define_nullable_column("verification"),
        sa.Index(None, "user_id"),
    ),
    Thread,
)
private_addresses = RowMapper(
    sa.Table(
        "private_addresses",
        metadata,
        define_foreign_key("account_id", "accounts", primary_key=True),
        define_primary_key("user_id"),
        define_column("token", unique=True),
    ),
    PrivateAddress,
)
mailboxes = RowMapper(
    sa.Table(
        "mailboxes",
        metadata,
        define_primary_key(),
        define_column("token", unique=True),
        define_column("muted", sa.Boolean),
    ),
    MailSubscription,
)
originals = RowMapper(
    sa.Table(
        "mail_originals",
        metadata,
        define_primary_key(),
        define_foreign_key("account_id", "accounts", nullable=True, index=True),
        define_foreign_key("room_id", "rooms", nullable=True, index=True),
        define_column("side"),
        define_column("created_at", UtcDateTime),
        define_nullable_column("user_id", index=True),
        define_nullable_column("content_id", index=True),
    ),
    RawEmail,
)
sa.event.listen(originals.table, "after_create", create_deletion_trigger)
inboxes = RowMapper(
    sa.Table(
        "inboxes",
        metadata,
        define_primary_key(),
        define_foreign_key("account_id", "accounts", nullable=True, index=True),
        define_column("host"),
        define_column("username"),
        define_column("label"),
        define_column("sealed_url"),
        define_column("uid_validity", sa.BigInteger),
        define_column("uid", sa.BigInteger),
        define_nullable_column("checked_at", UtcDateTime),
        define_nullable_column("error"),
        define_nullable_column("user_id"),
        define_column("address"),
        define_column("smtp_host"),
        define_column("sealed_smtp_url"),
        define_nullable_column("provider"),
        define_column("sealed_tokens"),
        define_column("reply_uid_validity", sa.BigInteger),
        define_column("reply_uid", sa.BigInteger),
        define_nullable_column("replies_checked_at", UtcDateTime),
        define_nullable_column("login_error"),
        define_nullable_column("send_error"),
        define_nullable_column("alerted_at", UtcDateTime),
    ),
    Inbox,
)
leads = RowMapper(
    sa.Table(
        "leads",
        metadata,
        define_primary_key(),
        define_foreign_key("owner_id", "accounts"),
        define_column("name"),
        define_column("address"),
        define_column("subject"),
        define_column("text"),
        define_column("note"),
        define_column("mail_id"),
        define_column("references", Json),
        define_column("cc", Json),
        define_column("created_at", UtcDateTime),
        define_column("state"),
        define_foreign_key("talent_id", "accounts", nullable=True),
        define_foreign_key("room_id", "rooms", nullable=True, index=True),
        define_nullable_column("inbox_id"),
        define_column("source", server_default="forward"),
        define_column("verification", server_default="unsigned"),
        define_column("signs", Json, server_default="[]"),
        define_column("is_waiting", sa.Boolean, server_default=sa.false()),
        define_nullable_column("group_id", index=True),
        sa.Index(None, "owner_id", "state"),
        sa.Index(None, "talent_id", "address"),
    ),
    Lead,
)


def find_thread_by_token(tx: Transaction, column_name: str, token: str) -> Thread | None:
    return threads.fetch_first(tx, threads.select.where(threads.c[column_name] == token))


def find_thread_by_token_prefix(tx: Transaction, prefix: str) -> Thread | None:
    # Unlike LIKE, a range of hex strings uses the index in both databases.
    has_prefix = threads.c.token.between(prefix.ljust(32, "0"), prefix.ljust(32, "f"))
    return threads.fetch_first(tx, threads.select.where(has_prefix))


def list_guest_threads(tx: Transaction, talent_id: str, address: str) -> list[Thread]:
    """Return the latest 50 threads of guest rooms that `address` opened with this talent alone."""
    is_lead_room = sa.exists().where(
        leads.c.room_id == rooms.c.id, (leads.c.source != "public") | leads.c.group_id.is_not(None)
    )
    query = threads.select.join(rooms.table).where(
        threads.c.address == address, rooms.c.host_id == talent_id, rooms.c.guest, ~is_lead_room
    )
    return threads.fetch_all(tx, query.order_by(rooms.c.id.desc()).limit(50))


def list_verified_threads(tx: Transaction, talent_id: str, address: str) -> list[Thread]:
    """Return the talent's latest 50 threads with the brand at `address`, newest first."""
    query = threads.select.join(rooms.table).where(
        threads.c.address == address, rooms.c.host_id == talent_id, ~rooms.c.guest
    )
    return threads.fetch_all(tx, query.order_by(rooms.c.id.desc()).limit(50))


def is_forwarded_lead_room(tx: Transaction, room_id: str) -> bool:
    """Return whether the room has leads, and the talent's side passed on all of them."""
    query = sa.select(leads.c.source).where(leads.c.room_id == room_id).distinct()
    return set(tx.execute(query).list_scalars()) == {"forward"}


def find_private_address(tx: Transaction, token: str) -> PrivateAddress | None:
    return private_addresses.fetch_first(tx, private_addresses.select_by("token"), token=token)


def find_user_inbox(tx: Transaction, account_id: str, user_id: str) -> Inbox | None:
    """Return the mailbox that the user connected to the account. An empty `user_id` is no user."""
    conditions = inboxes.c.account_id == account_id, inboxes.c.user_id == (user_id or None)
    return inboxes.fetch_first(tx, inboxes.select.where(*conditions))


def find_mailbox_by_token(tx: Transaction, token: str) -> MailSubscription | None:
    return mailboxes.fetch_first(tx, mailboxes.select_by("token"), token=token)


def compress_email(raw_email: bytes) -> bytes:
    return zlib.compress(raw_email, 1)


def insert_original_email(tx: Transaction, original: RawEmail, compressed_email: bytes) -> None:
    originals.insert(tx, original)
    tx.execute(
        originals.table.update()
        .where(originals.c.id == original.id)
        .values(content_id=save_content(tx, compressed_email))
    )


def load_raw_email(tx: Transaction, original_id: str) -> bytes:
    compressed_email = tx.execute(
        sa.select(mail_contents.c.packed).where(
            mail_contents.c.id == originals.c.content_id, originals.c.id == original_id
        )
    ).get_scalar()
    return zlib.decompress(compressed_email)


def find_lead_room_id(tx: Transaction, talent_id: str, address: str) -> str | None:
    query = leads.select_by("talent_id", "address").where(
        leads.c.state == "assigned", leads.c.source == "forward"
    )
    lead = leads.fetch_first(tx, query.limit(1), talent_id=talent_id, address=address)
    return lead.room_id if lead else None


def select_roster_talent_ids(agency_id: str) -> Any:
    return sa.select(grants.c.talent_id).where(
        grants.c.agency_id == agency_id, grants.c.status == "active"
    )


def is_lead_visible_to(account_id: str) -> Any:
    talent_ids = select_roster_talent_ids(account_id)
    is_unassigned = (leads.c.owner_id == account_id) & leads.c.talent_id.is_(None)
    return is_unassigned | (leads.c.talent_id == account_id) | leads.c.talent_id.in_(talent_ids)


def list_roster_handles_and_names(tx: Transaction, agency_id: str) -> list[tuple[str, str]]:
    query = sa.select(accounts.c.handle, accounts.c.name).where(
        accounts.c.id.in_(select_roster_talent_ids(agency_id)), accounts.c.deleted_at.is_(None)
    )
    return [(row.handle, row.name) for row in tx.execute(query.order_by(accounts.c.name))]


def find_visible_lead(tx: Transaction, account_id: str, lead_id: str) -> Lead | None:
    return leads.fetch_first(
        tx, leads.select.where(leads.c.id == lead_id, is_lead_visible_to(account_id))
    )


def paginate_leads(
    tx: Transaction, account_id: str, state: LeadState, page_number: int
) -> Page[Lead]:
    query = leads.select.where(is_lead_visible_to(account_id), leads.c.state == state)
    page = paginate_query(tx, query.order_by(leads.c.id.desc()), page_number)
    return page.with_items(Lead(*row) for row in page.items)


def count_new_leads(tx: Transaction, account_id: str) -> int:
    conditions = leads.c.owner_id == account_id, leads.c.state == "new"
    return int(tx.execute(sa.select(sa.func.count()).where(*conditions)).get_scalar())


def filter_rooms_awaiting_first_reply(tx: Transaction, room_ids: list[str]) -> set[str]:
    """Return the `room_ids` whose email is withheld until the talent releases a first reply."""
    query = sa.select(threads.c.room_id).where(threads.c.room_id.in_(room_ids), threads.c.held)
    return set(tx.execute(query).list_scalars())


def map_visitor_addresses(tx: Transaction, room_ids: list[str]) -> dict[str, str | None]:
    """Return the address of each room's visitor thread, by room id."""
    conditions = threads.c.room_id.in_(room_ids), threads.c.side == "visitor"
    rows = tx.execute(sa.select(*threads.c["room_id", "address"]).where(*conditions))
    return {row.room_id: row.address for row in rows}
