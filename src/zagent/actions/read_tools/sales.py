"""The read tools for the pipeline and for a brand's history."""

from zagent.actions.core.authorization import Actor
from zagent.actions.queries import pipeline
from zagent.actions.queries.brand_history import MAX_SEARCH_RESULTS, search_brand_histories
from zagent.actions.read_tools.deals import build_room_link
from zagent.actions.read_tools.results import Money, Quoted, Result, to_optional_money
from zagent.agents.read_tools import ReadBrandHistory, ReadPipeline
from zagent.domain.deals.brand_history import BrandHistory
from zagent.domain.deals.pipeline import REASON_LABELS, DealTotal, PipelineDeal
from zagent.store.core.transaction import Transaction


def _list_amounts(amounts_by_currency: dict[str, int]) -> list[Result]:
    return [
        {"currency": currency, "amount": Money(amount, currency)}
        for currency, amount in amounts_by_currency.items()
    ]


def _build_total_row(total: DealTotal) -> Result:
    return {"count": total.count, "values": _list_amounts(total.values)}


def _build_deal_row(tx: Transaction, deal: PipelineDeal) -> Result:
    reason = (deal.chosen_reason or deal.derived_reason) if deal.stage == "lost" else None
    return {
        "brand": Quoted(deal.brand_name),
        "talent": Quoted(deal.talent_name),
        "currency": deal.currency,
        "fee": to_optional_money(deal.fee, deal.currency),
        "updated_on": deal.updated_at.date(),
        "loss_reason": REASON_LABELS[reason] if reason else None,
        "note": Quoted(deal.note),
        "link": build_room_link(tx, deal.room_id) if deal.room_id else None,
    }


def read_pipeline(tx: Transaction, actor: Actor, call: ReadPipeline) -> Result:
    if call.stage:
        page = pipeline.list_pipeline_deals(tx, actor, call.stage, call.page, call.managed_only)
        return {
            "deals": [_build_deal_row(tx, deal) for deal in page.items],
            "has_more": page.has_more,
        }
    summary = pipeline.summarize_pipeline(tx, actor, call.managed_only)
    return {
        "stages": [
            {"stage": stage, **_build_total_row(total)} for stage, total in summary.stages.items()
        ],
        "loss_reasons": [
            {"reason": REASON_LABELS[reason], **_build_total_row(total)}
            for reason, total in summary.loss_reasons.items()
        ],
    }


def _build_history_row(tx: Transaction, history: BrandHistory) -> Result:
    return {
        "brand": Quoted(history.brand_name),
        "domains": [Quoted(domain) for domain in history.domains],
        "contacts": [
            {"name": Quoted(contact.name), "email": Quoted(contact.email)}
            for contact in history.contacts
        ],
        "booked_count": history.booked_count,
        "last_deals": [
            {
                "talent": Quoted(deal.talent_name),
                "package": Quoted(deal.package),
                "currency": deal.currency,
                "fee": to_optional_money(deal.fee, deal.currency),
                "booked_on": deal.booked_on,
                "days_late": deal.days_late,
                "link": build_room_link(tx, deal.room_id),
            }
            for deal in history.last_deals
        ],
        "paid_or_overdue_invoice_count": history.invoice_count,
        "late_invoice_count": history.late_invoice_count,
        "max_days_late": history.max_days_late,
        "overdue": _list_amounts(history.overdue_amounts),
    }


def read_brand_history(tx: Transaction, actor: Actor, call: ReadBrandHistory) -> Result:
    histories = search_brand_histories(tx, actor, call.brand)
    result: Result = {"brands": [_build_history_row(tx, history) for history in histories]}
    if len(histories) == MAX_SEARCH_RESULTS:
        result["cut"] = "More brands may match. Give more of the name."
    return result
