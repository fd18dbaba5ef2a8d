"""A booked deal's deliverable items and sales reports."""

from dataclasses import dataclass
from datetime import date

from zagent.actions.billing.progress import authorize_booking
from zagent.actions.billing.publications import find_item_edit_blocker
from zagent.actions.billing.sales import find_sales_report_blocker
from zagent.actions.core.authorization import Actor
from zagent.domain.billing.sales import SalesReport
from zagent.domain.core.values import Side
from zagent.domain.deals.deliverables import calculate_usage_end, map_item_titles
from zagent.domain.deals.offer import Offer
from zagent.store.billing.invoices import list_deal_invoices
from zagent.store.billing.sales import list_deal_sales_reports
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import list_deal_items


@dataclass(frozen=True)
class ItemView:
    id: str
    title: str
    format: str
    quantity: int
    due_on: date | None
    url: str | None
    live_on: date | None
    usage_ends_on: date | None
    is_overdue: bool


@dataclass(frozen=True)
class WorkOverview:
    offer: Offer
    side: Side
    today: date
    items: list[ItemView]
    sales_reports: list[SalesReport]
    withdrawable_report_ids: set[str]
    can_edit_items: bool
    can_unmark_items: bool
    can_report_sales: bool


def load_work_overview(tx: Transaction, actor: Actor, offer_id: str) -> WorkOverview:
    access, offer, progress = authorize_booking(tx, actor, offer_id)
    today, items = access.room.get_current_date(tx.now), list_deal_items(tx, offer.id)
    titles, reports = map_item_titles(items), list_deal_sales_reports(tx, offer.id)
    sent_invoice_ids = {
        invoice.id
        for invoice in (list_deal_invoices(tx, offer.id) if reports else ())
        if invoice.is_issued and invoice.status != "void"
    }
    can_sign = access.has_permission("sign")
    return WorkOverview(
        offer=offer,
        side=access.side,
        today=today,
        items=[
            ItemView(
                id=item.id,
                title=titles[item.id],
                format=item.format,
                quantity=item.quantity,
                due_on=item.due_on,
                url=item.url,
                live_on=item.live_on,
                usage_ends_on=calculate_usage_end(offer.terms, item.live_on),
                is_overdue=not (item.live_on or progress.outcome)
                and (item.due_on or today) < today,
            )
            for item in items
        ],
        sales_reports=reports,
        withdrawable_report_ids={
            report.id
            for report in reports
            if access.has_permission("approve")
            and access.side in (report.reported_by, "host")
            and report.invoice_id not in sent_invoice_ids
        },
        can_edit_items=can_sign and access.side == "host" and not find_item_edit_blocker(progress),
        can_unmark_items=progress.work == "awaited",
        can_report_sales=can_sign and not find_sales_report_blocker(tx, offer, progress),
    )
