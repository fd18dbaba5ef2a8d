"""A brand's past deals with one talent or, for an agency, with its whole roster.

A brand is an account, and every account with an address at the same company domain. The address
is verified, or the talent's side chose it for a pitch, an offer or a recorded deal.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from zagent.actions.billing.payouts import authorize_issuer
from zagent.actions.core.authorization import Actor, authorize_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import Lead
from zagent.domain.core.errors import ForbiddenError
from zagent.domain.core.values import sanitize_text
from zagent.domain.deals.brand_history import (
    MAX_LISTED_CONTACTS,
    MAX_LISTED_DEALS,
    BrandContact,
    BrandHistory,
    PastDeal,
    find_company_domain,
)
from zagent.domain.terms.terms import describe_deliverables
from zagent.store.core.transaction import Transaction
from zagent.store.queries import brand_history
from zagent.store.queries.batches import load_rooms_by_id

MAX_SEARCH_RESULTS = 5


@dataclass(frozen=True)
class _BrandIdentity:
    brand_id: str | None
    verified_address: str | None = None


def _resolve_identities(
    tx: Transaction, identities: Collection[_BrandIdentity]
) -> dict[_BrandIdentity, tuple[set[str], set[str]]]:
    """Return the company domains of each identity, and the ids of all its accounts."""
    addresses_by_brand: defaultdict[str | None, list[str]] = defaultdict(list)
    known_ids = {identity.brand_id for identity in identities if identity.brand_id}
    for brand_id, address in brand_history.list_brand_addresses(tx, known_ids):
        addresses_by_brand[brand_id].append(address)
    domains = {
        identity: {
            domain
            for address in (identity.verified_address, *addresses_by_brand[identity.brand_id])
            if address and (domain := find_company_domain(address))
        }
        for identity in identities
    }
    ids_by_domain: defaultdict[str | None, set[str]] = defaultdict(set)
    for brand_id, address in brand_history.list_domain_addresses(
        tx, set[str]().union(*domains.values())
    ):
        ids_by_domain[find_company_domain(address)].add(brand_id)
    return {
        identity: (
            own_domains,
            ({identity.brand_id} if identity.brand_id else set[str]()).union(
                *(ids_by_domain[domain] for domain in own_domains)
            ),
        )
        for identity, own_domains in domains.items()
    }


def _build_history(
    tx: Transaction, domains: set[str], deals: list[Any], invoices: list[Any], contacts: list[Any]
) -> BrandHistory:
    days_by_offer: dict[str, int] = {}
    overdue_amounts: Counter[str] = Counter()
    late_invoice_count = 0
    for invoice in invoices:
        is_overdue = invoice.status == "sent"
        settled_on = tx.now.date() if is_overdue else invoice.paid_on or invoice.due_on
        days_late = max((settled_on - invoice.due_on).days, 0)
        days_by_offer[invoice.offer_id] = max(days_late, days_by_offer.get(invoice.offer_id, 0))
        late_invoice_count += days_late > 0
        if is_overdue:
            overdue_amounts[invoice.currency] += invoice.balance
    emailing_names = {contact.name for contact in contacts if contact.address}
    unique_contacts = {
        contact.address or contact.name: BrandContact(contact.name, contact.address)
        for contact in contacts
        if contact.address or contact.name not in emailing_names
    }
    return BrandHistory(
        brand_name=deals[0].brand_name,
        domains=sorted(domains),
        contacts=list(unique_contacts.values())[:MAX_LISTED_CONTACTS],
        booked_count=sum({deal.brand_id: deal.booked_count for deal in deals}.values()),
        last_deals=[
            PastDeal(
                *(deal.id, deal.room_id, deal.talent_name, deal.brand_name),
                describe_deliverables(deal.terms.deliverables or ()),
                *(deal.terms.currency, deal.terms.fee, deal.booked_at.date()),
                days_by_offer.get(deal.id),
            )
            for deal in deals[:MAX_LISTED_DEALS]
        ],
        invoice_count=len(invoices),
        late_invoice_count=late_invoice_count,
        max_days_late=max(days_by_offer.values(), default=0),
        overdue_amounts=dict(sorted(overdue_amounts.items())),
    )


def _load_histories(
    tx: Transaction,
    account: Account,
    identities: Mapping[str, _BrandIdentity],
    excluded_offer_id: str | None = None,
) -> dict[str, BrandHistory]:
    """Return a history for each key of `identities` whose brand has a booking with `account`."""
    resolved = _resolve_identities(tx, set(identities.values()))
    all_ids = set[str]().union(*(brand_ids for _, brand_ids in resolved.values()))
    if not (
        all_ids
        and (deals := brand_history.list_last_deals(tx, account, all_ids, excluded_offer_id))
    ):
        return {}
    invoices = brand_history.list_due_invoices(tx, account, all_ids)
    contacts = brand_history.list_contacts(tx, account, all_ids)
    histories = {}
    for identity, (domains, brand_ids) in resolved.items():
        own_deals, own_invoices, own_contacts = (
            [row for row in rows if row.brand_id in brand_ids]
            for rows in (deals, invoices, contacts)
        )
        if own_deals:
            histories[identity] = _build_history(tx, domains, own_deals, own_invoices, own_contacts)
    return {
        key: histories[identity] for key, identity in identities.items() if identity in histories
    }


def find_room_brand_history(tx: Transaction, actor: Actor, room_id: str) -> BrandHistory | None:
    """Return the history of the room's brand, without the room's current deal.

    An agency gets its roster's even while it acts for the talent, so the result must never be
    written to a pane or a prompt.
    """
    access = authorize_room(tx, actor, room_id)
    room = access.room
    if access.side != "host":
        raise ForbiddenError("Only the talent's side can read a brand's history.")
    if room.tape or not room.listed or not room.visitor_id:
        return None
    identities = {room.id: _BrandIdentity(room.visitor_id)}
    return _load_histories(tx, actor.account, identities, room.offer_id).get(room.id)


def map_lead_brand_histories(
    tx: Transaction, account: Account, leads: Sequence[Lead]
) -> dict[str, BrandHistory]:
    """Return histories by lead id, for the authorized `account` that can see `leads`."""
    rooms = load_rooms_by_id(tx, [lead.room_id for lead in leads if lead.room_id])
    identities = {
        lead.id: _BrandIdentity(
            rooms[lead.room_id].visitor_id if lead.room_id else None,
            lead.address if lead.sender_verification.is_verified else None,
        )
        for lead in leads
    }
    return _load_histories(tx, account, identities)


def search_brand_histories(tx: Transaction, actor: Actor, search: str) -> list[BrandHistory]:
    """Return the histories of up to five brands whose name contains `search`, or of its domain.

    Brands that only share a name stay separate. An agency that acts for a talent gets only that
    talent's deals, so the result is safe in any pane of the account that `actor` acts as.
    """
    account, search = authorize_issuer(tx, actor).account, sanitize_text(search).strip()
    identities = {
        brand_id: _BrandIdentity(brand_id)
        for brand_id in brand_history.search_brand_ids(tx, account, search, MAX_SEARCH_RESULTS)
    }
    if "." in search:
        identities[search] = _BrandIdentity(None, f"@{search.rpartition('@')[2].lower()}")
    histories = _load_histories(tx, account, identities).values()
    unique_histories = {history.last_deals[0].offer_id: history for history in histories}
    return list(unique_histories.values())[:MAX_SEARCH_RESULTS]
