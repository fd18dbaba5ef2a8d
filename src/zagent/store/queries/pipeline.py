"""Derives each deal's pipeline stage and loss reason, and totals them."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.deals.offer import STAGE_BY_STATUS, Status
from zagent.domain.deals.pipeline import SILENCE_TIMEOUT, PipelineDeal, PipelineStage
from zagent.domain.desk.messages import ALREADY_DECLINED_MESSAGE
from zagent.store.billing.invoices import credit_notes, invoice_payments, invoices
from zagent.store.billing.payments import HAS_DELIVERED_WORK
from zagent.store.channels.mail import leads
from zagent.store.core.paging import PAGE_SIZE, Page
from zagent.store.core.transaction import Transaction
from zagent.store.deals.drafts import decisions, drafts
from zagent.store.deals.losses import PROPOSAL_SEQ, deal_losses
from zagent.store.deals.offers import offers
from zagent.store.desk import rounds
from zagent.store.queries.dashboard import build_ownership_condition
from zagent.store.queries.statements import StatementScope, select_account_name, sum_amounts
from zagent.store.rooms import panes, rooms

_losses = deal_losses.c
_COLUMN_NAMES = (
    *("id", "room_id", "stage", "currency", "fee", "updated_at", "derived_reason"),
    *("chosen_reason", "note", "brand_id", "talent_id", "sender_name"),
)
_NO_TEXT = sa.cast(sa.null(), sa.Text)
_STATUSES_BY_STAGE: dict[PipelineStage, Sequence[Status]] = {
    "lead": (),
    "negotiating": ("COUNTERED",),
    "awaiting_approval": ("DRAFT", "APPROVED"),
    "booked": ("ACCEPTED", "PAID", "DISPUTED"),
    "delivered": ("DELIVERED", "REVISION_REQUESTED", "DISPUTED"),
    "paid": ("COMPLETED", "DELIVERED"),
    "lost": [status for status, stage in STAGE_BY_STATUS.items() if stage == "CLOSED"],
}
"""The statuses that an offer in each stage can have. `_OFFER_STAGE` resolves the overlaps."""


def _has_invoice(*statuses: str) -> sa.Exists:
    return sa.exists().where(invoices.c.offer_id == offers.c.id, invoices.c.status.in_(statuses))


_IS_PAID_IN_FULL = _has_invoice("paid") & ~_has_invoice("scheduled", "draft", "sent")
_OFFER_STAGE = sa.case(
    (offers.c.status == "DISPUTED", sa.case((HAS_DELIVERED_WORK, "delivered"), else_="booked")),
    (offers.c.status == "DELIVERED", sa.case((_IS_PAID_IN_FULL, "paid"), else_="delivered")),
    *(
        (offers.c.status.in_(statuses), stage)
        for stage, statuses in _STATUSES_BY_STAGE.items()
        if statuses
    ),
)
_OFFER_REASON = sa.case(
    {
        "REJECTED": sa.func.coalesce(_losses.cause, "rejected"),
        "EXPIRED": "expired",
        "CANCELLED": "cancelled",
    },
    value=offers.c.status,
)


def _parse_json(tx: Transaction, column: Any) -> Any:
    return (sa.cast if tx.is_postgres else sa.type_coerce)(column, sa.JSON)


def _select_deal_columns(*columns: Any) -> sa.Select[Any]:
    return sa.select(
        *(column.label(name) for name, column in zip(_COLUMN_NAMES, columns, strict=True))
    )


def _select_offer_deals(tx: Transaction) -> sa.Select[Any]:
    terms = _parse_json(tx, offers.c.terms)
    fee = sa.cast(terms["fee"].as_string(), sa.BigInteger)
    return (
        _select_deal_columns(
            *(offers.c.id, offers.c.room_id, _OFFER_STAGE, terms["currency"].as_string(), fee),
            *(offers.c.updated_at, _OFFER_REASON, _losses.reason, _losses.note),
            *(offers.c.brand_id, offers.c.talent_id, _NO_TEXT),
        )
        .outerjoin_from(offers.table, deal_losses.table, _losses.deal_id == offers.c.id)
        .where(~offers.c.is_demo, _losses.cause.is_distinct_from("merged"))
    )


def _build_room_reason(tx: Transaction) -> sa.ColumnElement[Any]:
    """Build the loss reason of a room without an offer. It is NULL while the deal is open."""
    desk_round = _parse_json(tx, rounds.c.round)
    in_room = leads.c.room_id == rooms.c.id
    is_host_next = sa.or_(
        panes.c.asked_seq > panes.c.answered_seq,
        sa.exists().where(in_room, leads.c.is_waiting),
        *(
            sa.exists().where(
                cards.room_id == rooms.c.id, cards.side == "host", cards.state == "open"
            )
            for cards in (decisions.c, drafts.c)
        ),
    )
    rejecter = sa.case(
        {"host": "rejected_by_talent", "visitor": "rejected_by_brand"}, value=decisions.c.side
    )
    last_answer = (
        sa.select(sa.case((decisions.c.answer == "decline", rejecter)))
        .where(decisions.c.room_id == rooms.c.id, decisions.c.kind.in_(("terms", "counter")))
        .order_by(decisions.c.id.desc())
        .limit(1)
        .scalar_subquery()
    )
    is_repeat = desk_round["verdict", "message"].as_string().startswith(ALREADY_DECLINED_MESSAGE)
    is_dismissed = rooms.c.is_blocked | sa.exists().where(in_room, leads.c.state == "dismissed")
    is_idle = panes.c.active_at < tx.now - SILENCE_TIMEOUT
    return sa.func.coalesce(
        _losses.cause,
        sa.case((is_dismissed, "dismissed")),
        sa.case(
            {
                "decline": sa.case((is_repeat, "rejected_by_talent"), else_="declined_by_rule"),
                "escalate": last_answer,
            },
            value=desk_round["verdict", "verdict"].as_string(),
        ),
        sa.case((is_idle, sa.case((~is_host_next, "brand_silent")))),
    )


def _select_room_deals(tx: Transaction, condition: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """Select the deals without an offer, in the rooms that match `condition`."""
    desk_round = _parse_json(tx, rounds.c.round)
    currency = sa.func.coalesce(
        desk_round["proposal", "currency"].as_string(),
        desk_round["verdict", "terms", "currency"].as_string(),
    )
    fee = sa.cast(desk_round["proposal", "fee"].as_string(), sa.BigInteger)
    open_stage = sa.case((rooms.c.guest | rounds.c.seq.is_(None), "lead"), else_="negotiating")
    is_current_loss = (_losses.deal_id == rooms.c.id) & (
        _losses.proposal_seq == sa.func.coalesce(rounds.c.seq, 0)
    )
    deals = (
        _select_deal_columns(
            *(rooms.c.id, rooms.c.id, open_stage, currency, fee, panes.c.active_at),
            *(_build_room_reason(tx), _losses.reason, _losses.note),
            *(rooms.c.visitor_id, rooms.c.host_id, _NO_TEXT),
        )
        .join_from(
            rooms.table, panes.table, (panes.c.room_id == rooms.c.id) & (panes.c.side == "visitor")
        )
        .outerjoin(rounds, (rounds.c.room_id == rooms.c.id) & (rounds.c.seq == PROPOSAL_SEQ))
        .outerjoin(deal_losses.table, is_current_loss)
        .where(condition, rooms.c.kind == "deal", rooms.c.offer_id.is_(None))
        .where(rooms.c.listed, rooms.c.tape.is_(None), rooms.c.stage != "CLOSED")
        .where(panes.c.seq > rooms.c.deal_start)
        .offset(0)  # Prevents inlining, which would derive the reason for each use.
        .subquery()
    )
    stage = sa.case((deals.c.derived_reason.is_(None), deals.c.stage), else_="lost")
    return _select_deal_columns(
        *(stage if name == "stage" else deals.c[name] for name in _COLUMN_NAMES)
    )


def _select_unassigned_leads(agency_id: str) -> sa.Select[Any]:
    return _select_deal_columns(
        *(leads.c.id, _NO_TEXT, sa.literal("lead"), _NO_TEXT, sa.cast(sa.null(), sa.BigInteger)),
        *(leads.c.created_at, *[_NO_TEXT] * 5, leads.c.name),
    ).where(leads.c.owner_id == agency_id, leads.c.state == "new", leads.c.source != "withheld")


def _select_deals(
    tx: Transaction, account: Account, manager_id: str | None, stage: PipelineStage | None = None
) -> sa.Subquery:
    """Select the account's deals. `stage` only omits sources that cannot be in that stage."""
    owner = account.role, account.id, manager_id
    offer_deals = _select_offer_deals(tx).where(
        build_ownership_condition(offers.c.talent_id, *owner)
    )
    if stage:
        offer_deals = offer_deals.where(offers.c.status.in_(_STATUSES_BY_STAGE[stage]))
    sources = [] if stage == "lead" else [offer_deals]
    if stage in (None, "lead", "negotiating", "lost"):
        sources.append(_select_room_deals(tx, build_ownership_condition(rooms.c.host_id, *owner)))
    if stage in (None, "lead") and not manager_id:
        sources.append(_select_unassigned_leads(account.id))
    return sa.union_all(*sources).subquery()


def sum_deals(tx: Transaction, account: Account, manager_id: str | None) -> Sequence[Sequence[Any]]:
    """Return rows of stage, derived reason, chosen reason, currency, count and summed fee."""
    deals = _select_deals(tx, account, manager_id).c
    keys = deals["stage", "derived_reason", "chosen_reason", "currency"]
    query = sa.select(*keys, sa.func.count(), sum_amounts(deals.fee)).group_by(*keys)
    return tx.execute(query).rows


def _load_deals(tx: Transaction, deals: sa.Subquery) -> list[PipelineDeal]:
    is_lost = deals.c.stage == "lost"
    query = sa.select(
        *deals.c[_COLUMN_NAMES[:7]],
        sa.case((is_lost, deals.c.chosen_reason)),
        sa.func.coalesce(sa.case((is_lost, deals.c.note)), ""),
        sa.func.coalesce(deals.c.sender_name, select_account_name(deals.c.brand_id)),
        select_account_name(deals.c.talent_id),
    ).order_by(deals.c.updated_at.desc(), deals.c.id.desc())
    return [PipelineDeal(*row) for row in tx.execute(query).rows]


def paginate_deals(
    tx: Transaction,
    account: Account,
    manager_id: str | None,
    stage: PipelineStage,
    page_number: int,
) -> Page[PipelineDeal]:
    """Return the deals in `stage`, most recently changed first."""
    deals = _select_deals(tx, account, manager_id, stage)
    query = (
        sa.select(deals)
        .where(deals.c.stage == stage)
        .order_by(deals.c.updated_at.desc(), deals.c.id.desc())
        .limit(PAGE_SIZE + 1)
        .offset((page_number - 1) * PAGE_SIZE)
    )
    items = _load_deals(tx, query.subquery())
    return Page(items[:PAGE_SIZE], page_number, len(items) > PAGE_SIZE)


def find_deal(tx: Transaction, deal_id: str) -> PipelineDeal | None:
    """Return the deal of an offer, or of a room without one."""
    deals = sa.union_all(
        _select_offer_deals(tx).where(offers.c.id == deal_id),
        _select_room_deals(tx, rooms.c.id == deal_id),
    )
    return next(iter(_load_deals(tx, deals.subquery())), None)


def _sum_by_currency(
    tx: Transaction, source: Any, currency: Any, amount: Any, *conditions: Any
) -> list[tuple[str, int]]:
    query = sa.select(currency, sum_amounts(amount)).select_from(source).where(*conditions)
    return [(code, total) for code, total in tx.execute(query.group_by(currency)).rows]


def sum_invoiced(
    tx: Transaction, account: Account, manager_id: str | None, starts_on: date, ends_on: date
) -> list[tuple[str, int]]:
    """Return subtotals by currency of the documents that the invoice export lists."""
    is_visible = build_ownership_condition(
        invoices.c.talent_id, account.role, account.id, manager_id
    )
    if not manager_id:
        is_visible |= invoices.c.issuer_id == account.id
    return [
        (currency, sign * total)
        for source, columns, sign in (
            (invoices.table, invoices.c, 1),
            (credit_notes.table.join(invoices.table), credit_notes.c, -1),
        )
        for currency, total in _sum_by_currency(
            tx,
            source,
            invoices.c.currency,
            columns.net_amount + columns.tax_amount,
            is_visible,
            columns.issued_on.between(starts_on, ends_on),
        )
    ]


def sum_received(
    tx: Transaction, scope: StatementScope, manager_id: str | None, starts_on: date, ends_on: date
) -> list[tuple[str, int]]:
    """Return subtotals by currency of the payments that the statements of `scope` list."""
    columns = invoice_payments.c
    conditions: list[sa.ColumnElement[bool]] = [columns.received_on.between(starts_on, ends_on)]
    if manager_id:
        conditions.append(
            build_ownership_condition(columns.talent_id, "agency", scope.agency_id, manager_id)
        )
    return [
        subtotal
        for is_visible in scope.list_payment_conditions()
        for subtotal in _sum_by_currency(
            tx, invoice_payments.table, columns.currency, columns.amount, is_visible, *conditions
        )
    ]
