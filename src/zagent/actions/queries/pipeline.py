"""The deals of a talent or an agency's roster by stage, and totals for a period."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from zagent.actions.billing.payouts import authorize_issuer
from zagent.actions.billing.statements import authorize_statement_scope
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.lists import get_manager_id
from zagent.domain.core.errors import InvalidError
from zagent.domain.deals.pipeline import (
    STAGE_LABELS,
    DealTotal,
    LossReason,
    PeriodTotal,
    PipelineDeal,
    PipelineStage,
    PipelineSummary,
)
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction
from zagent.store.queries import pipeline
from zagent.store.queries.offer_lists import sum_bookings


def _sum_subtotals(subtotals: Iterable[Sequence[Any]]) -> DealTotal:
    deal_count, values = 0, Counter[str]()
    for currency, count, value in subtotals:
        deal_count += count
        if currency and value:
            values[currency] += value
    return DealTotal(deal_count, dict(sorted(values.items())))


def summarize_pipeline(
    tx: Transaction, actor: Actor, is_managed_only: bool = False
) -> PipelineSummary:
    """Return the count and value of each stage and loss reason. Demos are left out."""
    account, manager_id = (
        authorize_issuer(tx, actor).account,
        get_manager_id(actor, is_managed_only),
    )
    by_stage: dict[PipelineStage, list[Any]] = {stage: [] for stage in STAGE_LABELS}
    by_reason: defaultdict[LossReason, list[Any]] = defaultdict(list)
    for stage, derived, chosen, *subtotal in pipeline.sum_deals(tx, account, manager_id):
        by_stage[stage].append(subtotal)
        if stage == "lost":
            by_reason[chosen or derived].append(subtotal)
    reasons = ((reason, _sum_subtotals(subtotals)) for reason, subtotals in by_reason.items())
    return PipelineSummary(
        {stage: _sum_subtotals(subtotals) for stage, subtotals in by_stage.items()},
        dict(sorted(reasons, key=lambda entry: (-entry[1].count, entry[0]))),
    )


def list_pipeline_deals(
    tx: Transaction,
    actor: Actor,
    stage: PipelineStage,
    page_number: int = 1,
    is_managed_only: bool = False,
) -> Page[PipelineDeal]:
    account, manager_id = (
        authorize_issuer(tx, actor).account,
        get_manager_id(actor, is_managed_only),
    )
    return pipeline.paginate_deals(tx, account, manager_id, stage, page_number)


def resolve_period(
    tx: Transaction, starts_on: date | None, ends_on: date | None
) -> tuple[date, date]:
    """Fill in the defaults: the period ends today, and starts on 1 January of its last year."""
    ends_on = ends_on or max(tx.now.date(), starts_on or date.min)
    return starts_on or ends_on.replace(month=1, day=1), ends_on


def calculate_period_totals(
    tx: Transaction, actor: Actor, starts_on: date, ends_on: date, is_managed_only: bool = False
) -> list[PeriodTotal]:
    """Return what was booked, invoiced and received in the inclusive range, by currency."""
    account, manager_id = (
        authorize_issuer(tx, actor).account,
        get_manager_id(actor, is_managed_only),
    )
    if starts_on > ends_on:
        raise InvalidError(f"The period starts on {starts_on}, after its end on {ends_on}.")
    totals: dict[str, PeriodTotal] = {}

    def get_total(currency: str) -> PeriodTotal:
        return totals.setdefault(currency, PeriodTotal(currency))

    next_day = min(ends_on, date.max - timedelta(1)) + timedelta(1)
    bounds = [datetime.combine(day, time(), UTC) for day in (starts_on, next_day)]
    for bookings in sum_bookings(tx, account, bounds, manager_id):
        if bookings.period == 0:
            total = get_total(bookings.currency)
            total.booked_count, total.booked_amount = bookings.deals, bookings.value
    for currency, amount in pipeline.sum_invoiced(tx, account, manager_id, starts_on, ends_on):
        get_total(currency).invoiced_amount += amount
    scope = authorize_statement_scope(tx, actor)
    for currency, amount in pipeline.sum_received(tx, scope, manager_id, starts_on, ends_on):
        get_total(currency).received_amount += amount
    return [totals[currency] for currency in sorted(totals)]
