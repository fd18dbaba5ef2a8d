"""Erases the users who belong to no account once theirs is deleted."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import batched
from typing import Any

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.users import User
from zagent.store.accounts import audit_entries, credentials
from zagent.store.channels.channels import outbox_cursors
from zagent.store.channels.handovers import handovers, unconfirmed_emails
from zagent.store.channels.mail import originals, threads
from zagent.store.core.counters import counters
from zagent.store.core.jobs import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.deals.drafts import decisions, dispatches
from zagent.store.deals.offers import approvals, offers
from zagent.store.mandates import versions as mandate_versions
from zagent.store.participants import participants
from zagent.store.rooms import messages, panes, rooms
from zagent.store.users import memberships, users

DELETED_USER_NAME = "Deleted user"
_BATCH_ROWS = 500


@dataclass(frozen=True)
class AnonymizationBatch:
    table: sa.Table
    updates: list[dict[str, Any]]


def contains_json_string(column: sa.ColumnElement[Any], value: str) -> sa.ColumnElement[bool]:
    return sa.cast(column, sa.Text).contains(f'"{value}"', autoescape=True)


def list_exclusive_users(tx: Transaction, account_id: str) -> list[User]:
    """Return the account's users who belong to no other account."""
    is_member = sa.exists().where(memberships.c.user_id == users.c.id)
    query = users.select.where(
        is_member.where(memberships.c.account_id == account_id),
        ~is_member.where(memberships.c.account_id != account_id),
    )
    return users.fetch_all(tx, query)


def erase_users(tx: Transaction, erased_users: Collection[User]) -> None:
    """Delete `erased_users` with their sign-in requests."""
    user_ids = {user.id for user in erased_users}
    for column in (rooms.c.contact_id, rooms.c.signer_id):
        tx.execute(rooms.table.update().where(column.in_(user_ids)).values({column: None}))
    # An agency's user has these rows in the rooms of its talents.
    for mapper in (threads, originals, outbox_cursors, handovers, unconfirmed_emails):
        tx.execute(mapper.table.delete().where(mapper.c.user_id.in_(user_ids)))
    for user in erased_users:
        users.delete(tx, user)
        if user.email:
            _erase_email_address(tx, user.email)


def _erase_email_address(tx: Transaction, email: str) -> None:
    is_sign_in_link = credentials.c.account_id.is_(None) & contains_json_string(
        credentials.c.data, email
    )
    conditions = {
        credentials.table: is_sign_in_link,
        jobs.table: jobs.c.room_id.is_(None) & contains_json_string(jobs.c.payload, email),
        counters: counters.c.name.endswith(f":{email}", autoescape=True),
        participants.table: participants.c.email == email,
    }
    for table, condition in conditions.items():
        tx.execute(table.delete().where(condition))


def list_anonymization_batches(
    tx: Transaction, account_id: str, user_ids: Collection[str]
) -> list[AnonymizationBatch]:
    """Return the updates that remove `user_ids` from the rows that others keep.

    The record of a booked deal is excluded.
    """
    represented_ids = sa.select(audit_entries.c.talent_id).where(
        audit_entries.c.agency_id == account_id
    )
    room_ids = sa.select(panes.c.room_id).where(
        panes.c.account_id.in_(sa.union(represented_ids, sa.select(sa.literal(account_id))))
    )
    unbooked_offer_ids = sa.select(offers.c.id).where(
        offers.c.room_id.in_(room_ids), offers.c.booked_at.is_(None)
    )
    unbooked_room_ids = room_ids.where(
        ~sa.exists().where(offers.c.room_id == panes.c.room_id, offers.c.booked_at.is_not(None))
    )
    scopes = {
        messages.table: messages.c.room_id.in_(unbooked_room_ids),
        decisions.table: decisions.c.room_id.in_(unbooked_room_ids),
        dispatches.table: dispatches.c.room_id.in_(unbooked_room_ids),
        approvals.table: approvals.c.offer_id.in_(unbooked_offer_ids),
        mandate_versions.table: mandate_versions.c.account_id.in_(represented_ids),
        audit_entries.table: audit_entries.c.agency_id == account_id,
    }
    batches: list[AnonymizationBatch] = []
    for table, scope in scopes.items():
        key_names = [f"key_{column.name}" for column in table.primary_key]
        query = sa.select(table.c.attribution, *table.primary_key)
        query = query.where(scope, table.c.attribution.is_not(None))
        updates = (
            {"attribution": _anonymize(attribution), **dict(zip(key_names, key, strict=True))}
            for attribution, *key in tx.connection.execute(query)
            if attribution.user_id in user_ids
        )
        batches += (
            AnonymizationBatch(table, list(batch))
            for batch in batched(updates, _BATCH_ROWS, strict=False)
        )
    return batches


def _anonymize(attribution: Attribution) -> Attribution:
    changes = {"user_id": None, "user_name": DELETED_USER_NAME}
    if not attribution.is_delegated:
        changes["account_name"] = DELETED_USER_NAME
    return attribution.model_copy(update=changes)


def apply_anonymization_batch(tx: Transaction, batch: AnonymizationBatch) -> None:
    conditions = (
        column == sa.bindparam(f"key_{column.name}") for column in batch.table.primary_key
    )
    tx.execute_many(batch.table.update().where(*conditions), batch.updates)
