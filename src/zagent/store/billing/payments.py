"""Tables and queries for booked deals' progress, Stripe payments and the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.deal_balance import DealBalance
from zagent.domain.billing.fulfilment import Progress
from zagent.domain.billing.invoices import Invoice
from zagent.domain.billing.payments import (
    PLATFORM_HELD_STATES,
    Checkout,
    LedgerEntry,
    LedgerKind,
    Milestone,
    PayoutSettings,
    StripeEvent,
)
from zagent.domain.billing.settlement import derive_deal_balance
from zagent.domain.deals.offer import STAGE_BY_STATUS, Offer
from zagent.store.accounts import accounts
from zagent.store.billing.invoices import AccountIds, invoice_payments, invoices, list_deal_invoices
from zagent.store.core.columns import (
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    generate_id,
    metadata,
)
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers

# A deal's row is created by its first step after booking.
_progress = sa.Table(
    "deal_progress",
    metadata,
    define_foreign_key("offer_id", "offers", primary_key=True),
    define_nullable_column("revisions_left", sa.Integer),
    define_column("work"),
    define_column("ever_claimed", sa.Boolean),
    define_nullable_column("cancel_asked_by"),
    define_nullable_column("disputed_by", index=True),
    define_nullable_column("outcome"),
    define_nullable_column("claimed_invoice_id"),
    define_column("is_claim_denied", sa.Boolean),
    define_nullable_column("refund"),
)
milestones = RowMapper(
    sa.Table(
        "milestones",
        metadata,
        define_primary_key(),
        define_foreign_key("offer_id", "offers", index=True),
        define_column("what"),
        define_nullable_column("side"),
        define_nullable_column("account_id"),
        define_column("note"),
        define_column("created_at", UtcDateTime),
        define_nullable_column("attribution", ModelJson(Attribution)),
        define_nullable_column("amount", sa.BigInteger),
    ),
    Milestone,
)
checkouts = RowMapper(
    sa.Table(
        "checkouts",
        metadata,
        define_primary_key(),
        define_foreign_key("offer_id", "offers", index=True),
        define_column("room_id"),
        define_column("amount", sa.BigInteger),
        define_column("currency"),
        define_column("created_at", UtcDateTime),
        define_column("state", index=True),
        define_nullable_column("session_id", unique=True),
        define_nullable_column("charge_id", unique=True),
        define_column("refunded", sa.BigInteger),
        define_column("contested", sa.Boolean),
        define_column("attempt", sa.Integer),
        define_nullable_column("error"),
        define_nullable_column("invoice_id"),
        define_column("is_applied", sa.Boolean),
    ),
    Checkout,
)
# Module-private to keep it append-only. It has no personal data and survives account deletion.
_ledger = RowMapper(
    sa.Table(
        "ledger",
        metadata,
        define_primary_key(),
        define_column("offer_id", index=True),
        define_column("kind"),
        define_column("amount", sa.BigInteger),
        define_column("currency"),
        define_nullable_column("reference"),
        define_column("created_at", UtcDateTime),
    ),
    LedgerEntry,
)
payouts = RowMapper(
    sa.Table(
        "payouts",
        metadata,
        define_foreign_key("account_id", "accounts", primary_key=True),
        define_column("payment_details"),
        define_nullable_column("stripe_account", unique=True),
        define_column("stripe_ready", sa.Boolean),
        define_nullable_column("is_stripe_live", sa.Boolean),
    ),
    PayoutSettings,
)
stripe_events = RowMapper(
    sa.Table(
        "stripe_events",
        metadata,
        define_primary_key(),
        define_column("type"),
        define_column("object_id"),
        define_nullable_column("charge_id"),
        define_column("received_at", UtcDateTime),
    ),
    StripeEvent,
)

HAS_DELIVERED_WORK = sa.exists().where(
    _progress.c.offer_id == offers.c.id, _progress.c.work != "awaited"
)
_IN_PROGRESS_STATUSES = [
    status
    for status, stage in STAGE_BY_STATUS.items()
    if stage == "BOOKED" and status != "COMPLETED"
]
_OFFER_COLUMN_COUNT = len(offers.select.selected_columns)
_STORED_PROGRESS_FIELDS = [column.name for column in _progress.c if not column.primary_key]
_DELETED_SIDE = sa.case(
    *(
        (sa.exists().where(accounts.c.id == party_id, accounts.c.deleted_at.is_not(None)), side)
        for party_id, side in ((offers.c.talent_id, "host"), (offers.c.brand_id, "visitor"))
    )
)
_PROGRESS_COLUMNS = (*(_progress.c[name] for name in _STORED_PROGRESS_FIELDS), _DELETED_SIDE)
_OFFERS_WITH_PROGRESS = offers.table.outerjoin(_progress)
_DEALS = offers.select.add_columns(*_PROGRESS_COLUMNS).select_from(_OFFERS_WITH_PROGRESS)
_PROGRESS_BY_OFFER = (
    sa.select(*_PROGRESS_COLUMNS)
    .select_from(_OFFERS_WITH_PROGRESS)
    .where(offers.c.id == sa.bindparam("offer_id"))
)


@dataclass(frozen=True)
class Booking:
    offer: Offer
    progress: Progress


def _build_progress(offer: Offer, values: Sequence[Any], balance: DealBalance) -> Progress:
    """Return the progress in `values`, or the initial progress if the deal has no row yet."""
    fields = dict(zip(_STORED_PROGRESS_FIELDS, values[:-1], strict=True))
    if fields["work"] is None:
        fields = {"revisions_left": offer.terms.revisions}
    is_recorded = offer.recorded_by is not None
    return Progress(**fields, deleted_side=values[-1], is_recorded=is_recorded, balance=balance)


def _load_returned_amounts(tx: Transaction, deal_invoices: Iterable[Invoice]) -> dict[str, int]:
    """Return by id what left each void invoice directly, other than by a reversal."""
    if not (invoice_ids := [invoice.id for invoice in deal_invoices if invoice.status == "void"]):
        return {}
    columns = invoice_payments.c
    query = sa.select(columns.invoice_id, sa.func.sum(columns.amount)).where(
        columns.invoice_id.in_(invoice_ids),
        columns.method == "direct",
        columns.amount < 0,
        columns.offsets_id.is_(None),
    )
    rows = tx.execute(query.group_by(columns.invoice_id))
    return {invoice_id: -int(amount) for invoice_id, amount in rows}


def load_deal_balance(tx: Transaction, offer: Offer) -> DealBalance:
    if offer.is_demo:
        return DealBalance()
    deal_invoices = list_deal_invoices(tx, offer.id)
    returned_amounts = _load_returned_amounts(tx, deal_invoices)
    return derive_deal_balance(deal_invoices, list_checkouts(tx, offer.id), returned_amounts)


def load_progress(tx: Transaction, offer: Offer) -> Progress:
    rows = tx.execute(_PROGRESS_BY_OFFER, offer_id=offer.id).rows
    values = rows[0] if rows else [None] * len(_PROGRESS_COLUMNS)
    return _build_progress(offer, values, load_deal_balance(tx, offer))


def save_progress(tx: Transaction, offer_id: str, progress: Progress) -> None:
    values = {name: getattr(progress, name) for name in _STORED_PROGRESS_FIELDS}
    insert = build_upsert(tx.is_postgres, _progress).values(offer_id=offer_id, **values)
    tx.execute(insert.on_conflict_do_update(index_elements=["offer_id"], set_=values))


def _load_bookings(tx: Transaction, query: sa.Select[Any]) -> list[Booking]:
    deals = [
        (Offer(*row[:_OFFER_COLUMN_COUNT]), row[_OFFER_COLUMN_COUNT:]) for row in tx.execute(query)
    ]
    if not (offer_ids := [offer.id for offer, _ in deals]):
        return []
    invoices_by_offer: defaultdict[str, list[Invoice]] = defaultdict(list)
    invoice_query = invoices.select.where(invoices.c.offer_id.in_(offer_ids))
    for invoice in invoices.fetch_all(tx, invoice_query.order_by(invoices.c.position)):
        invoices_by_offer[invoice.offer_id].append(invoice)
    checkouts_by_offer: defaultdict[str, list[Checkout]] = defaultdict(list)
    checkout_query = checkouts.select.where(checkouts.c.offer_id.in_(offer_ids))
    for checkout in checkouts.fetch_all(tx, checkout_query):
        checkouts_by_offer[checkout.offer_id].append(checkout)
    returned_amounts = _load_returned_amounts(tx, chain.from_iterable(invoices_by_offer.values()))
    bookings = []
    for offer, values in deals:
        balance = derive_deal_balance(
            invoices_by_offer[offer.id], checkouts_by_offer[offer.id], returned_amounts
        )
        bookings.append(Booking(offer, _build_progress(offer, values, balance)))
    return bookings


def _has_invoice(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return sa.exists().where(invoices.c.offer_id == offers.c.id, *conditions)


_HAS_UNPAID_INVOICE = _has_invoice(invoices.c.status.in_(["scheduled", "draft", "sent"]))
_HAS_OVERPAID_INVOICE = _has_invoice(
    invoices.c.paid_amount + invoices.c.credited_net_amount + invoices.c.credited_tax_amount
    > invoices.c.net_amount + invoices.c.tax_amount
)
_HAS_PENDING_CLAIM = _progress.c.claimed_invoice_id.is_not(None) & ~_progress.c.is_claim_denied


def _has_party_in(account_ids: AccountIds) -> sa.ColumnElement[bool]:
    return offers.c.talent_id.in_(account_ids) | offers.c.brand_id.in_(account_ids)


def _select_unfinished_bookings(account_ids: AccountIds) -> sa.Select[Any]:
    is_outstanding = offers.c.status.in_(_IN_PROGRESS_STATUSES) | (
        _progress.c.outcome.is_not(None)
        & (_HAS_PENDING_CLAIM | _HAS_UNPAID_INVOICE | _HAS_OVERPAID_INVOICE)
    )
    return _DEALS.where(_has_party_in(account_ids), is_outstanding, ~offers.c.is_demo)


def list_unfinished_bookings(
    tx: Transaction, account_ids: AccountIds, limit: int | None = None
) -> list[Booking]:
    """Return non-demo deals with outstanding work or payment, most recently updated first."""
    query = _select_unfinished_bookings(account_ids)
    return _load_bookings(tx, query.order_by(offers.c.updated_at.desc()).limit(limit))


def has_more_unfinished_bookings(tx: Transaction, account_ids: AccountIds, limit: int) -> bool:
    """Return whether `list_unfinished_bookings` with `limit` omits a deal."""
    query = _select_unfinished_bookings(account_ids).with_only_columns(offers.c.id)
    return bool(tx.execute(query.offset(limit).limit(1)).rows)


def list_disputed_bookings(tx: Transaction, limit: int, offset: int) -> list[Booking]:
    query = _DEALS.where(_progress.c.disputed_by.in_(["host", "visitor"]))
    return _load_bookings(tx, query.order_by(offers.c.id).limit(limit).offset(offset))


def has_unsettled_payments(tx: Transaction, account_id: str) -> bool:
    """Return whether deleting the account would orphan a payment, refund or dispute."""
    stripe_offer_ids = sa.select(checkouts.c.offer_id).where(
        checkouts.c.state.in_(["open", "clearing", *PLATFORM_HELD_STATES])
    )
    is_awaited_by_other_party = _DELETED_SIDE.is_(None) & (
        _progress.c.disputed_by.is_not(None)
        | (
            _HAS_OVERPAID_INVOICE
            & _progress.c.refund.is_distinct_from("sent")
            & (offers.c.talent_id == account_id)
        )
        | _HAS_PENDING_CLAIM
        | (_has_invoice(invoices.c.paid_amount > 0) & _progress.c.outcome.is_(None))
    )
    is_unsettled = offers.c.id.in_(stripe_offer_ids) | is_awaited_by_other_party
    query = _DEALS.where(_has_party_in([account_id]), is_unsettled, ~offers.c.is_demo)
    return tx.execute(query.limit(1)).get_scalar() is not None


def find_unpaid_booking(tx: Transaction, brand_id: str) -> Booking | None:
    """Return a booked deal whose fee the brand has yet to pay to a talent who can receive it."""
    query = _DEALS.where(
        offers.c.brand_id == brand_id,
        _HAS_UNPAID_INVOICE,
        _DELETED_SIDE.is_(None),
    )
    return next(iter(_load_bookings(tx, query.order_by(offers.c.id).limit(1))), None)


def list_milestones(tx: Transaction, offer_ids: Sequence[str]) -> list[Milestone]:
    query = milestones.select.where(milestones.c.offer_id.in_(offer_ids))
    return milestones.fetch_all(tx, query.order_by(milestones.c.id))


def list_checkouts(tx: Transaction, offer_id: str) -> list[Checkout]:
    query = checkouts.select_by("offer_id").order_by(checkouts.c.id)
    return checkouts.fetch_all(tx, query, offer_id=offer_id)


def find_checkout_for_event(tx: Transaction, event: StripeEvent) -> Checkout | None:
    columns = checkouts.c
    matches_event = (columns.session_id == event.object_id) | (
        columns.charge_id == (event.charge_id or "")
    )
    return checkouts.fetch_first(tx, checkouts.select.where(matches_event))


def list_checkouts_awaiting_payout(tx: Transaction, talent_id: str) -> list[Checkout]:
    offer_ids = sa.select(offers.c.id).where(offers.c.talent_id == talent_id)
    conditions = checkouts.c.state == "paying_out", checkouts.c.offer_id.in_(offer_ids)
    return checkouts.fetch_all(tx, checkouts.select.where(*conditions))


def list_checkouts_for_operator(tx: Transaction, limit: int, offset: int) -> list[Checkout]:
    """Return checkouts with an error or with funds that the platform holds.

    Those with an error come first, and each group is ordered oldest first.
    """
    columns = checkouts.c
    query = checkouts.select.where(
        columns.error.is_not(None) | columns.state.in_(PLATFORM_HELD_STATES)
    )
    ordered_query = query.order_by(columns.error.is_(None), columns.id)
    return checkouts.fetch_all(tx, ordered_query.limit(limit).offset(offset))


def load_payout_settings(tx: Transaction, account_id: str) -> PayoutSettings:
    """Return the account's payout settings, without a Stripe account of the key's other mode."""
    settings = payouts.get(tx, account_id) or PayoutSettings(account_id)
    if settings.is_stripe_live not in (None, tx.settings.is_stripe_live):
        settings.stripe_account, settings.stripe_ready = None, False
    return settings


def save_payout_settings(tx: Transaction, account_id: str, **changes: Any) -> PayoutSettings:
    values = {**asdict(PayoutSettings(account_id)), **changes}
    insert = build_upsert(tx.is_postgres, payouts.table).values(**values)
    tx.execute(insert.on_conflict_do_update(index_elements=["account_id"], set_=changes))
    return load_payout_settings(tx, account_id)


def record_ledger_entry(
    tx: Transaction,
    offer_id: str,
    kind: LedgerKind,
    amount: int,
    currency: str,
    stripe_reference: str | None = None,
) -> None:
    _ledger.insert(
        tx,
        LedgerEntry(generate_id("le"), offer_id, kind, amount, currency, stripe_reference, tx.now),
    )


def record_checkout_ledger_entry(
    tx: Transaction,
    checkout: Checkout,
    kind: LedgerKind,
    amount: int,
    stripe_reference: str | None = None,
) -> None:
    record_ledger_entry(
        tx,
        checkout.offer_id,
        kind,
        amount,
        checkout.currency,
        stripe_reference or checkout.charge_id,
    )


def list_ledger_entries(tx: Transaction, offer_id: str) -> list[LedgerEntry]:
    query = _ledger.select_by("offer_id").order_by(_ledger.c.id)
    return _ledger.fetch_all(tx, query, offer_id=offer_id)
