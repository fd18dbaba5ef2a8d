"""Batch loaders, so that a page of cards needs the same number of queries as one card."""

from collections.abc import Collection
from datetime import date

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account, Grant
from zagent.domain.commitments import Commitment
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts, grants
from zagent.store.commitments import commitments
from zagent.store.core.transaction import Transaction
from zagent.store.mandates import versions
from zagent.store.rooms import rooms

_IDS = sa.bindparam("ids", expanding=True, type_=sa.String)
_ROOMS = rooms.select.where(rooms.c.id.in_(_IDS))
_ACCOUNTS = accounts.select.where(accounts.c.id.in_(_IDS))
_GRANTS = grants.select_by("agency_id").where(grants.c.talent_id.in_(_IDS))
_MANDATES = versions.select.where(
    accounts.c.id.in_(_IDS),
    versions.c.account_id == accounts.c.id,
    versions.c.version == accounts.c.mandate_version,
)
_COMMITMENTS = commitments.select.where(
    commitments.c.talent_id.in_(_IDS), commitments.c.ends_on >= sa.bindparam("since")
).order_by(commitments.c.ends_on, commitments.c.id)


def load_rooms_by_id(tx: Transaction, ids: Collection[str]) -> dict[str, Room]:
    return {room.id: room for room in rooms.fetch_all(tx, _ROOMS, ids=list(ids))}


def load_accounts_by_id(tx: Transaction, ids: Collection[str]) -> dict[str, Account]:
    return {account.id: account for account in accounts.fetch_all(tx, _ACCOUNTS, ids=list(ids))}


def load_grants_by_talent(
    tx: Transaction, agency_id: str, ids: Collection[str]
) -> dict[str, Grant]:
    agency_grants = grants.fetch_all(tx, _GRANTS, agency_id=agency_id, ids=list(ids))
    return {grant.talent_id: grant for grant in agency_grants}


def load_mandates_by_talent(tx: Transaction, ids: Collection[str]) -> dict[str, Mandate | None]:
    return {row.account_id: row.mandate for row in versions.fetch_all(tx, _MANDATES, ids=list(ids))}


def load_commitments_by_talent(
    tx: Transaction, ids: Collection[str], since: date
) -> dict[str, list[Commitment]]:
    commitments_by_id: dict[str, list[Commitment]] = {}
    for row in commitments.fetch_all(tx, _COMMITMENTS, ids=list(ids), since=since):
        commitments_by_id.setdefault(row.talent_id, []).append(row.commitment)
    return commitments_by_id
