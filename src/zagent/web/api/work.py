"""Routes for a booked deal's deliverable items and sales reports."""

from datetime import date, datetime

from fastapi import APIRouter

from zagent.actions.billing import publications, sales
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.work import load_work_overview
from zagent.domain.billing.sales import PeriodSales
from zagent.domain.core.values import Side
from zagent.domain.deals.deliverables import Publication
from zagent.store.core.transaction import Transaction
from zagent.web.api.schemas import AttributionOut, ClientId, ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["work"])


class NewSalesReport(PeriodSales):
    client_id: ClientId


class ItemOut(ResponseSchema):
    id: str
    title: str
    format: str
    quantity: int
    due_on: date | None
    url: str | None
    live_on: date | None
    usage_ends_on: date | None
    is_overdue: bool


class ItemsOut(ResponseSchema):
    items: list[ItemOut]


class SalesReportOut(ResponseSchema):
    id: str
    starts_on: date
    ends_on: date
    sales_amount: int
    share_amount: int
    reported_by: Side
    attribution: AttributionOut
    created_at: datetime


class SalesReportsOut(ResponseSchema):
    sales_reports: list[SalesReportOut]


@router.get("/offers/{offer_id}/items", summary="List a deal's deliverable items")
async def list_items(client: CurrentClient, offer_id: str) -> ItemsOut:
    return ItemsOut.from_record(await client.read(load_work_overview, offer_id))


@router.put("/items/{item_id}/live", summary="Mark an item as live")
async def mark_item_live(client: CurrentClient, item_id: str, body: Publication) -> ItemOut:
    def mark_and_read(tx: Transaction, actor: Actor) -> ItemOut:
        offer_id = publications.mark_item_live(tx, actor, item_id, body).offer_id
        items = load_work_overview(tx, actor, offer_id).items
        return ItemOut.from_record(next(item for item in items if item.id == item_id))

    return await client.write(mark_and_read)


@router.delete("/items/{item_id}/live", summary="Mark an item as pending", status_code=204)
async def mark_item_pending(client: CurrentClient, item_id: str) -> None:
    await client.write(publications.mark_item_pending, item_id)


@router.get("/offers/{offer_id}/sales-reports", summary="List sales reports")
async def list_sales_reports(client: CurrentClient, offer_id: str) -> SalesReportsOut:
    return SalesReportsOut.from_record(await client.read(load_work_overview, offer_id))


@router.post("/offers/{offer_id}/sales-reports", summary="Report sales", status_code=201)
async def report_sales(
    client: CurrentClient, offer_id: str, body: NewSalesReport
) -> SalesReportOut:
    period_sales = PeriodSales(**body.model_dump(exclude={"client_id"}))
    return SalesReportOut.from_record(
        await client.write(sales.report_sales, offer_id, period_sales, body.client_id)
    )


@router.delete("/sales-reports/{report_id}", summary="Withdraw a sales report", status_code=204)
async def withdraw_sales_report(client: CurrentClient, report_id: str) -> None:
    await client.write(sales.withdraw_sales_report, report_id)
