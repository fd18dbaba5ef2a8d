"""Queries that list an account's offers and total the booked ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.deals.offer import STAGE_BY_STATUS, Offer, Stage
from zagent.store.accounts import accounts
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers
from zagent.store.queries.dashboard import (
    build_name_search_condition,
    build_ownership_condition,
    list_counterparties,
)
from zagent.store.rooms import rooms

OfferGroup = Literal["all", "open", "booked", "closed"]

_STAGES: dict[OfferGroup, tuple[Stage, ...]] = {
    "open": ("AWAITING_APPROVAL", "COUNTERED"),
    "booked": ("BOOKED",),
    "closed": ("CLOSED",),
}
_NEWEST_FIRST = offers.c.updated_at.desc(), offers.c.id.desc()


@dataclass(frozen=True)
class OfferFilter:
    group: OfferGroup = "all"
    search: str = ""
    with_demos: bool = True
    manager_id: str | None = None


@dataclass(frozen=True)
class ListedOffer:
    offer: Offer
    talent: str
    brand: str


@dataclass(frozen=True)
class BookingTotals:
    """Totals for one currency and period.

    `first_bids` and `gain` cover only deals with a first bid.
    """

    currency: str
    period: int
    deals: int
    value: int
    first_bids: int
    gain: int


def _is_in_group(group: OfferGroup) -> sa.ColumnElement[bool]:
    return offers.c.status.in_(
        [status for status, stage in STAGE_BY_STATUS.items() if stage in _STAGES[group]]
    )


def _is_owned_by(account: Account, manager_id: str | None) -> sa.ColumnElement[bool]:
    party_column = offers.c.brand_id if account.role == "brand" else offers.c.talent_id
    return build_ownership_condition(party_column, account.role, account.id, manager_id)


def _select_matching_offer_ids(
    account: Account, offer_filter: OfferFilter, shared_room_ids: Sequence[str] = ()
) -> sa.Select[Any]:
    # An offer in an unlisted room is always a demo, so real offers skip the room lookup.
    is_listed = sa.exists().where(rooms.c.id == offers.c.room_id, rooms.c.listed)
    is_visible = ~offers.c.is_demo | is_listed if offer_filter.with_demos else ~offers.c.is_demo
    is_included = _is_owned_by(account, offer_filter.manager_id)
    if shared_room_ids:
        is_included |= offers.c.room_id.in_(shared_room_ids)
    query = sa.select(offers.c.id).where(is_included, is_visible)
    if offer_filter.group != "all":
        query = query.where(_is_in_group(offer_filter.group))
    if offer_filter.search:
        parties = list_counterparties(account.role, offers.c.talent_id, offers.c.brand_id)
        query = query.where(build_name_search_condition(offer_filter.search, *parties))
    return query


def _load_listed_offers(tx: Transaction, ids: list[str] | sa.Select[Any]) -> list[ListedOffer]:
    talents = accounts.table.alias("talents")
    brands = accounts.table.alias("brands")
    query = (
        offers.select.add_columns(talents.c.name, brands.c.name)
        .join(talents, talents.c.id == offers.c.talent_id)
        .join(brands, brands.c.id == offers.c.brand_id)
        .where(offers.c.id.in_(ids))
        .order_by(*_NEWEST_FIRST)
    )
    rows: Iterable[Any] = tx.execute(query)
    return [ListedOffer(Offer(*offer), talent, brand) for *offer, talent, brand in rows]


def paginate_offers(
    tx: Transaction,
    account: Account,
    offer_filter: OfferFilter,
    page_number: int,
    shared_room_ids: Sequence[str] = (),
) -> Page[ListedOffer]:
    id_page = paginate_query(
        tx,
        _select_matching_offer_ids(account, offer_filter, shared_room_ids).order_by(*_NEWEST_FIRST),
        page_number,
    )
    return id_page.with_items(_load_listed_offers(tx, [row.id for row in id_page.items]))


def list_matching_offers(
    tx: Transaction, account: Account, offer_filter: OfferFilter
) -> list[ListedOffer]:
    return _load_listed_offers(
        tx, _select_matching_offer_ids(account, offer_filter).correlate(None)
    )


def sum_bookings(
    tx: Transaction,
    account: Account,
    period_starts: Sequence[datetime],
    manager_id: str | None = None,
) -> list[BookingTotals]:
    """Total the account's non-demo bookings by currency and period.

    A period is an index into `period_starts`; -1 covers everything before the first.
    """
    terms = (sa.cast if tx.is_postgres else sa.type_coerce)(offers.c.terms, sa.JSON)
    period_cases = [
        (offers.c.booked_at >= start, index) for index, start in enumerate(period_starts)
    ]
    deals = (
        sa.select(
            terms["currency"].as_string().label("currency"),
            sa.case(*reversed(period_cases), else_=-1).label("period"),
            sa.cast(terms["fee"].as_string(), sa.BigInteger).label("fee"),
            offers.c.first_bid,
        )
        .where(_is_owned_by(account, manager_id), _is_in_group("booked"), ~offers.c.is_demo)
        .offset(0)  # Prevents inlining, which would parse the terms again for each sum.
        .subquery()
    )
    currency, period, fee, first_bid = deals.c
    sums = (
        sa.func.coalesce(sa.func.sum(column), 0) for column in (fee, first_bid, fee - first_bid)
    )
    query = sa.select(currency, period, sa.func.count(), *sums).group_by(currency, period)
    rows: Iterable[Any] = tx.execute(query)
    return [
        BookingTotals(currency_code, *map(int, totals))
        for currency_code, *totals in rows
        if currency_code
    ]
