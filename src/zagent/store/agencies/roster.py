"""Table and queries for an agency's roster and the values last imported for each talent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Profile
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.commission import CommissionTerms
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.domain.mandates.mandate import Mandate
from zagent.store.accounts import accounts, audit_entries, credentials, grants
from zagent.store.core.columns import (
    Json,
    define_column,
    define_foreign_key,
    define_nullable_column,
    metadata,
)
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers
from zagent.store.invitations import invitations
from zagent.store.managers import MANAGER_ID
from zagent.store.mandates import versions
from zagent.store.users import OWNER_EMAIL, users
lazy from zagent.store.queries.dashboard import build_name_search_condition

RosterFilter = Literal["all", "unclaimed", "waiting", "failed"]
_FETCH_ROWS = 1000


@dataclass(slots=True)
class RosterEntry:
    agency_id: str
    talent_id: str
    imported: dict[str, Any]
    """The values of the last import.

    An account value that differs from these was edited manually.
    """
    made_account: bool
    payment_details: str | None = None
    """The agency-entered payment details, moved here when the talent claimed the account."""


@dataclass(frozen=True, slots=True)
class Member:
    """A talent on a roster. `email` and `mandate` are None unless the grant is active."""

    id: str
    handle: str
    name: str
    profile: Profile
    claimed: bool
    status: str
    can_approve: bool
    can_loosen: bool
    commission: CommissionTerms
    requested_commission: CommissionTerms | None
    email: str | None
    mandate: Mandate | None
    mandate_version: int
    imported: dict[str, Any] | None
    invited_at: datetime | None
    """When the invitation was last requested. None if it was refused."""
    invitation_sent_at: datetime | None
    invitation_error: str | None
    manager_id: str | None
    manager_name: str | None
    manager_email: str | None

    @property
    def manager(self) -> dict[str, str | None] | None:
        fields = {"id": self.manager_id, "name": self.manager_name, "email": self.manager_email}
        return fields if self.manager_id else None


@dataclass(frozen=True)
class Representation:
    """An agency and its grant, as shown to the talent."""

    handle: str
    name: str
    email: str | None
    status: str
    since: datetime
    can_approve: bool
    can_loosen: bool
    commission: CommissionTerms
    requested_commission: CommissionTerms | None
    made_account: bool | None
    payment_details: str | None


@dataclass(frozen=True)
class AuditLogRow:
    agency: str
    what: str
    room_id: str | None
    created_at: datetime
    attribution: Attribution | None
    brand_name: str | None
    fee: int | None
    currency: str | None


roster_entries = RowMapper(
    sa.Table(
        "roster_entries",
        metadata,
        define_foreign_key("agency_id", "accounts", primary_key=True),
        define_foreign_key("talent_id", "accounts", primary_key=True, index=True),
        define_column("imported", Json),
        define_column("made_account", sa.Boolean),
        define_nullable_column("payment_details"),
    ),
    RosterEntry,
)

_IS_ACTIVE = grants.c.status == "active"
_ENTRY_JOIN = (roster_entries.c.agency_id == grants.c.agency_id) & (
    roster_entries.c.talent_id == grants.c.talent_id
)
_CURRENT_MANDATE_JOIN = sa.and_(
    _IS_ACTIVE,
    versions.c.account_id == accounts.c.id,
    versions.c.version == accounts.c.mandate_version,
)
_GRANTS_WITH_TALENTS = grants.table.join(accounts.table, accounts.c.id == grants.c.talent_id)
_INVITATION_JOIN = (invitations.c.account_id == accounts.c.id) & ~accounts.c.claimed
_TALENTS_WITH_INVITATIONS = _GRANTS_WITH_TALENTS.outerjoin(invitations.table, _INVITATION_JOIN)
_VISIBLE_EMAIL = sa.case((_IS_ACTIVE, sa.func.coalesce(invitations.c.email, OWNER_EMAIL)))
_FILTER_CONDITIONS: dict[RosterFilter, sa.ColumnElement[bool]] = {
    "all": sa.true(),
    "unclaimed": ~accounts.c.claimed,
    "waiting": ~_IS_ACTIVE,
    "failed": invitations.c.error.is_not(None),
}
_managers = users.table.alias("managers")
_MEMBERS = sa.select(
    *accounts.c["id", "handle", "name", "profile", "claimed"],
    *grants.c["status", "can_approve", "can_loosen", "commission", "requested_commission"],
    _VISIBLE_EMAIL,
    versions.c.mandate,
    accounts.c.mandate_version,
    roster_entries.c.imported,
    sa.case((invitations.c.error.is_(None), invitations.c.requested_at)),
    *invitations.c["sent_at", "error"],
    *_managers.c["id", "name", "email"],
).select_from(
    _TALENTS_WITH_INVITATIONS.outerjoin(versions.table, _CURRENT_MANDATE_JOIN)
    .outerjoin(roster_entries.table, _ENTRY_JOIN)
    .outerjoin(_managers, _managers.c.id == MANAGER_ID)
)


def list_members(
    tx: Transaction, agency_id: str, talent_ids: Iterable[str] | None = None
) -> list[Member]:
    query = _MEMBERS.where(grants.c.agency_id == agency_id).order_by(grants.c.talent_id)
    if talent_ids is not None:
        query = query.where(grants.c.talent_id.in_(list(talent_ids)))
    # Fetched in parts, because one fetch of a large roster would hold the GIL throughout.
    parts: Iterable[Sequence[Any]] = tx.connection.execute(query).partitions(_FETCH_ROWS)
    return [Member(*row) for rows in parts for row in rows]


def find_member_by_email(tx: Transaction, agency_id: str, email: str) -> Member | None:
    query = _MEMBERS.where(grants.c.agency_id == agency_id, _VISIBLE_EMAIL.in_([email])).limit(1)
    rows: Sequence[Any] = list(tx.execute(query))
    return Member(*rows[0]) if rows else None


def revoke_claim_links(tx: Transaction, talent_ids: Iterable[str]) -> None:
    """Delete the links that sign in to these unclaimed talents directly."""
    statement = credentials.table.delete().where(credentials.c.account_id == sa.bindparam("target"))
    tx.execute_many(statement, [{"target": talent_id} for talent_id in talent_ids])


def paginate_members(
    tx: Transaction, agency_id: str, roster_filter: RosterFilter, search: str, page_number: int
) -> Page[Member]:
    query = (
        sa.select(accounts.c.id)
        .select_from(_TALENTS_WITH_INVITATIONS)
        .where(grants.c.agency_id == agency_id)
    )
    query = query.where(_FILTER_CONDITIONS[roster_filter])
    if search:
        matches_handle = accounts.c.handle.contains(
            search.lower().removeprefix("@"), autoescape=True
        )
        matches_email = _VISIBLE_EMAIL.contains(search.lower(), autoescape=True)
        query = query.where(
            build_name_search_condition(search, accounts.c.id) | matches_handle | matches_email
        )
    page = paginate_query(
        tx, query.order_by(sa.func.lower(accounts.c.name), accounts.c.id), page_number
    )
    talent_ids = [row.id for row in page.items]
    members_by_id = {member.id: member for member in list_members(tx, agency_id, talent_ids)}
    return page.with_items(
        members_by_id[talent_id] for talent_id in talent_ids if talent_id in members_by_id
    )


def list_members_with_failed_invitation(
    tx: Transaction, talent_ids: sa.Select[Any], limit: int
) -> list[Member]:
    query = _MEMBERS.where(accounts.c.id.in_(talent_ids), _IS_ACTIVE, _FILTER_CONDITIONS["failed"])
    rows: Sequence[Any] = list(tx.execute(query.order_by(invitations.c.id).limit(limit)))
    return [Member(*row) for row in rows]


def map_names_by_handle(tx: Transaction, agency_id: str) -> dict[str, str]:
    query = sa.select(*accounts.c["handle", "name"]).where(
        accounts.c.id.in_(_select_talent_ids(agency_id))
    )
    return {row.handle: row.name for row in tx.execute(query.order_by(accounts.c.id))}


def summarize_roster(
    tx: Transaction, agency_id: str, name_limit: int
) -> tuple[int, int, dict[str, str]]:
    """Return the counts of active and of other grants, and the first active talents' names."""
    is_on_roster = grants.c.agency_id == agency_id
    counts = tx.execute(
        sa.select(sa.func.count().filter(_IS_ACTIVE), sa.func.count().filter(~_IS_ACTIVE)).where(
            is_on_roster
        )
    ).get_one()
    query = (
        sa.select(*accounts.c["handle", "name"])
        .select_from(_GRANTS_WITH_TALENTS)
        .where(is_on_roster, _IS_ACTIVE)
        .order_by(sa.func.lower(accounts.c.name), accounts.c.id)
    )
    names_by_handle = {row.handle: row.name for row in tx.execute(query.limit(name_limit))}
    return counts[0], counts[1], names_by_handle


def lock_talents(tx: Transaction, talent_ids: Iterable[str]) -> None:
    """Block changes to these talents and their mandates until commit."""
    if tx.is_postgres:
        query = sa.select(accounts.c.id).where(accounts.c.id.in_(list(talent_ids)))
        tx.execute(query.order_by(accounts.c.id).with_for_update(key_share=True))


def _select_talent_ids(agency_id: str) -> sa.Select[Any]:
    return sa.select(grants.c.talent_id).where(grants.c.agency_id == agency_id)


def list_taken_handles(tx: Transaction, candidates: Iterable[str] | None = None) -> set[str]:
    """Return those of `candidates` that are in use, or by default every such handle."""
    condition = (
        accounts.c.role != "guest"
        if candidates is None
        else accounts.c.handle.in_(list(candidates))
    )
    return set(tx.execute(sa.select(accounts.c.handle).where(condition)).list_scalars())


def list_talent_ids_with_offers(tx: Transaction, talent_ids: Iterable[str]) -> set[str]:
    is_listed = offers.c.talent_id.in_(list(talent_ids))
    return set(tx.execute(sa.select(offers.c.talent_id).where(is_listed).distinct()).list_scalars())


def update_accounts(tx: Transaction, changes: list[dict[str, Any]]) -> None:
    """Update accounts in bulk. Every item of `changes` has `account_id` and the same columns."""
    if changes:
        update = accounts.table.update().where(accounts.c.id == sa.bindparam("account_id"))
        tx.execute_many(update, changes)


def map_legal_details(tx: Transaction, talent_ids: Iterable[str]) -> dict[str, LegalDetails]:
    query = sa.select(*accounts.c["id", "legal_details"]).where(accounts.c.id.in_(list(talent_ids)))
    return {row[0]: row[1] for row in tx.execute(query).rows}


def update_grants(tx: Transaction, agency_id: str, changes: list[dict[str, Any]]) -> None:
    """Update grants in bulk. Every item of `changes` has `account_id` and the same columns."""
    update = grants.table.update().where(
        grants.c.agency_id == agency_id, grants.c.talent_id == sa.bindparam("account_id")
    )
    tx.execute_many(update, changes)


def save_imported_values(
    tx: Transaction, agency_id: str, values_by_talent_id: dict[str, dict[str, Any]]
) -> None:
    if values_by_talent_id:
        insert = build_upsert(tx.is_postgres, roster_entries.table)
        statement = insert.on_conflict_do_update(
            index_elements=["agency_id", "talent_id"], set_={"imported": insert.excluded.imported}
        )
        shared_values = {"agency_id": agency_id, "made_account": False}
        rows = [
            {**shared_values, "talent_id": talent_id, "imported": values}
            for talent_id, values in values_by_talent_id.items()
        ]
        tx.execute_many(statement, rows)


def paginate_representations(
    tx: Transaction, talent_id: str, page_number: int
) -> Page[Representation]:
    """Return a page of the talent's agencies: active grants, then requested, then revoked."""
    query = (
        sa.select(
            *accounts.c["handle", "name"],
            OWNER_EMAIL,
            *grants.c["status", "created_at", "can_approve", "can_loosen"],
            *grants.c["commission", "requested_commission"],
            *roster_entries.c["made_account", "payment_details"],
        )
        .select_from(grants.table.join(accounts.table, accounts.c.id == grants.c.agency_id))
        .outerjoin(roster_entries.table, _ENTRY_JOIN)
        .where(grants.c.talent_id == talent_id)
        .order_by(grants.c.status, grants.c.created_at, grants.c.agency_id)
    )
    page = paginate_query(tx, query, page_number)
    return page.with_items(Representation(*row) for row in page.items)


def paginate_audit_log(
    tx: Transaction, talent_id: str, page_number: int, agency_id: str | None = None
) -> Page[AuditLogRow]:
    query = (
        sa.select(
            accounts.c.name,
            *audit_entries.c[
                "what", "room_id", "created_at", "attribution", "brand_name", "fee", "currency"
            ],
        )
        .join_from(audit_entries.table, accounts.table, accounts.c.id == audit_entries.c.agency_id)
        .where(audit_entries.c.talent_id == talent_id)
    )
    if agency_id:
        query = query.where(audit_entries.c.agency_id == agency_id)
    page = paginate_query(tx, query.order_by(audit_entries.c.id.desc()), page_number)
    return page.with_items(AuditLogRow(*row) for row in page.items)
