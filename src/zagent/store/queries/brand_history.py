"""Batch queries for the addresses, deals, invoices and contacts of brands."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.verification import VERIFIED_STATUSES
from zagent.domain.deals.brand_history import MAX_LISTED_DEALS
from zagent.domain.rooms.participants import derive_participant_id
from zagent.store.accounts import accounts
from zagent.store.billing.invoices import invoice_payments, invoices
from zagent.store.channels.mail import leads
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import approvals, offers
from zagent.store.participants import participants
from zagent.store.queries.dashboard import build_name_search_condition, build_ownership_condition
from zagent.store.queries.receivables import INVOICE_BALANCE
from zagent.store.queries.statements import select_account_name
from zagent.store.rooms import rooms
from zagent.store.users import memberships, users

_IS_VERIFIED_LEAD = leads.c.verification.in_(VERIFIED_STATUSES)


def _has_no_members(brand_id: Any) -> sa.ColumnElement[bool]:
    return ~sa.exists().where(memberships.c.account_id == brand_id)


_ADDRESS_SOURCES = (
    sa.select(memberships.c.account_id, users.c.email)
    .join_from(memberships.table, users.table)
    .join(accounts.table, accounts.c.id == memberships.c.account_id)
    .where(memberships.c.role == "owner", accounts.c.role == "brand", users.c.email.is_not(None)),
    sa.select(rooms.c.visitor_id, leads.c.address)
    .join_from(leads.table, rooms.table, rooms.c.id == leads.c.room_id)
    .where(_IS_VERIFIED_LEAD, _has_no_members(rooms.c.visitor_id)),
    sa.select(offers.c.brand_id, approvals.c.user_email)
    .join_from(approvals.table, offers.table)
    .where(approvals.c.side == "visitor", approvals.c.user_email.is_not(None))
    .where(_has_no_members(offers.c.brand_id)),
)
"""Rows of brand id and verified address: an owner's or, without members, a sender's or signer's."""


def _list_placeholder_contacts(
    tx: Transaction, condition: sa.ColumnElement[bool]
) -> list[tuple[str, str]]:
    """Return the brand id and contact's address of deals that the talent's side addressed."""
    query = (
        sa.select(*rooms.c["id", "visitor_id", "contact_id"], participants.c.email)
        .join_from(participants.table, rooms.table, rooms.c.id == participants.c.room_id)
        .where(condition, ~rooms.c.guest, _has_no_members(rooms.c.visitor_id))
    )
    return [
        (row.visitor_id, row.email)
        for row in tx.execute(query)
        if row.contact_id == derive_participant_id(row.id, row.email)
    ]


def list_brand_addresses(tx: Transaction, brand_ids: Collection[str]) -> list[tuple[str, str]]:
    if not brand_ids:
        return []
    queries = (
        source.where(source.selected_columns[0].in_(brand_ids)) for source in _ADDRESS_SOURCES
    )
    contacts = _list_placeholder_contacts(tx, rooms.c.visitor_id.in_(brand_ids))
    return [*tx.execute(sa.union(*queries)), *contacts]


def list_domain_addresses(tx: Transaction, domains: Collection[str]) -> list[tuple[str, str]]:
    def match_domains(address: Any) -> sa.ColumnElement[bool]:
        return sa.or_(*(address.endswith(f"@{domain}", autoescape=True) for domain in domains))

    if not domains:
        return []
    queries = (
        source.where(match_domains(source.selected_columns[1])) for source in _ADDRESS_SOURCES
    )
    contacts = _list_placeholder_contacts(tx, match_domains(participants.c.email))
    return [*tx.execute(sa.union(*queries)), *contacts]


def _match_deals(
    account: Account, brand_id: Any, talent_id: Any, brand_ids: Collection[str]
) -> sa.ColumnElement[bool]:
    # The concatenation hides the talent's index: a roster has far more rows than a few brands.
    is_owned = build_ownership_condition(talent_id + "", account.role, account.id)
    return sa.and_(brand_id.in_(brand_ids), is_owned)


def search_brand_ids(tx: Transaction, account: Account, search: str, limit: int) -> list[str]:
    """Return the brands with a booking whose name contains `search`, latest booking first."""
    query = (
        sa.select(offers.c.brand_id)
        .where(build_ownership_condition(offers.c.talent_id + "", account.role, account.id))
        .where(build_name_search_condition(search, offers.c.brand_id))
        .where(offers.c.booked_at.is_not(None), ~offers.c.is_demo)
        .group_by(offers.c.brand_id)
        .order_by(sa.func.max(offers.c.booked_at).desc(), offers.c.brand_id)
    )
    return tx.execute(query.limit(limit)).list_scalars()


def list_last_deals(
    tx: Transaction, account: Account, brand_ids: Collection[str], excluded_offer_id: str | None
) -> list[Any]:
    """Return each brand's latest bookings, newest first, each with the brand's `booked_count`."""
    newest_first = offers.c.booked_at.desc(), offers.c.id.desc()
    ranked = (
        sa.select(
            offers.c.id,
            sa.func.row_number()
            .over(partition_by=offers.c.brand_id, order_by=newest_first)
            .label("position"),
            sa.func.count().over(partition_by=offers.c.brand_id).label("booked_count"),
        )
        .where(_match_deals(account, offers.c.brand_id, offers.c.talent_id, brand_ids))
        .where(offers.c.booked_at.is_not(None), offers.c.status != "CANCELLED")
        .where(~offers.c.is_demo, offers.c.id != (excluded_offer_id or ""))
        .subquery()
    )
    query = (
        sa.select(
            *offers.c["id", "room_id", "brand_id", "terms", "booked_at"],
            select_account_name(offers.c.talent_id).label("talent_name"),
            select_account_name(offers.c.brand_id).label("brand_name"),
            ranked.c.booked_count,
        )
        .join_from(ranked, offers.table, offers.c.id == ranked.c.id)
        .where(ranked.c.position <= MAX_LISTED_DEALS)
    )
    return list(tx.execute(query.order_by(*newest_first)))


def list_due_invoices(tx: Transaction, account: Account, brand_ids: Collection[str]) -> list[Any]:
    """Return the paid and the overdue invoices. `paid_on` is the date of the last payment."""
    payments, reversals = invoice_payments.c, invoice_payments.table.alias("reversals").c
    paid_on = sa.select(sa.func.max(payments.received_on)).where(
        payments.invoice_id == invoices.c.id,
        payments.amount > 0,
        ~sa.exists().where(
            reversals.invoice_id == payments.invoice_id, reversals.offsets_id == payments.id
        ),
    )
    is_overdue = (invoices.c.status == "sent") & (invoices.c.due_on < tx.now.date())
    query = sa.select(
        *invoices.c["brand_id", "offer_id", "status", "due_on", "currency"],
        INVOICE_BALANCE.label("balance"),
        paid_on.scalar_subquery().label("paid_on"),
    ).where(
        _match_deals(account, invoices.c.brand_id, invoices.c.talent_id, brand_ids),
        (invoices.c.status == "paid") | is_overdue,
    )
    return list(tx.execute(query))


def list_contacts(tx: Transaction, account: Account, brand_ids: Collection[str]) -> list[Any]:
    """Return `brand_id`, `name` and `address` rows, the contact of the newest room first."""
    name = sa.func.coalesce(leads.c.name, users.c.name)
    keys = rooms.c.visitor_id.label("brand_id"), name.label("name"), leads.c.address
    query = (
        sa.select(*keys)
        .outerjoin_from(
            rooms.table, leads.table, (leads.c.room_id == rooms.c.id) & _IS_VERIFIED_LEAD
        )
        .outerjoin(users.table, users.c.id == rooms.c.contact_id)
        .where(_match_deals(account, rooms.c.visitor_id, rooms.c.host_id, brand_ids))
        .where(rooms.c.listed, rooms.c.tape.is_(None), name.is_not(None))
        .group_by(*keys)
    )
    return list(tx.execute(query.order_by(sa.func.max(rooms.c.id).desc())))
