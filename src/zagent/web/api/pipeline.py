"""Routes for the pipeline, period totals and brand history."""

from datetime import date, datetime
from typing import Annotated

from fastapi import APIRouter, Query

from zagent.actions.core.authorization import Actor
from zagent.actions.deals.losses import LossReasonChange, set_loss_reason
from zagent.actions.queries import brand_history, pipeline
from zagent.domain.deals.pipeline import ChosenReason, DerivedReason, LossReason, PipelineStage
from zagent.store.core.transaction import Transaction
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient
from zagent.web.layout import PageNumber

router = APIRouter(tags=["pipeline"])


class DealTotalOut(ResponseSchema):
    """`values` maps each currency to the sum of fees, before tax."""

    count: int
    values: dict[str, int]


class PipelineOut(ResponseSchema):
    stages: dict[PipelineStage, DealTotalOut]
    loss_reasons: dict[LossReason, DealTotalOut]


class PipelineDealOut(ResponseSchema):
    """`id` is that of the offer, or else of the room, or else of an unassigned lead."""

    id: str
    room_id: str | None
    stage: PipelineStage
    brand_name: str
    talent_name: str | None
    currency: str | None
    fee: int | None
    updated_at: datetime
    derived_reason: DerivedReason | None
    chosen_reason: ChosenReason | None
    note: str


class PipelineDealsOut(ResponseSchema):
    deals: list[PipelineDealOut]
    has_more: bool


class PeriodTotalOut(ResponseSchema):
    """`booked_amount` is before tax. The other amounts include it."""

    currency: str
    booked_count: int
    booked_amount: int
    invoiced_amount: int
    received_amount: int


class PeriodTotalsOut(ResponseSchema):
    starts_on: date
    ends_on: date
    totals: list[PeriodTotalOut]


class BrandContactOut(ResponseSchema):
    name: str
    email: str | None


class PastDealOut(ResponseSchema):
    offer_id: str
    room_id: str
    talent_name: str
    brand_name: str
    package: str
    currency: str | None
    fee: int | None
    booked_on: date
    days_late: int | None


class BrandHistoryOut(ResponseSchema):
    """`invoice_count` counts the invoices that are paid or overdue."""

    brand_name: str
    domains: list[str]
    contacts: list[BrandContactOut]
    booked_count: int
    last_deals: list[PastDealOut]
    invoice_count: int
    late_invoice_count: int
    max_days_late: int
    overdue_amounts: dict[str, int]


class RoomBrandHistoryOut(ResponseSchema):
    brand_history: BrandHistoryOut | None


class BrandHistoriesOut(ResponseSchema):
    brand_histories: list[BrandHistoryOut]


@router.get("/pipeline", summary="Get deal value by stage")
async def get_pipeline(client: CurrentClient, mine: bool = False) -> PipelineOut:
    """For an agency, `mine` keeps only the talents whom the caller manages."""
    return PipelineOut.from_record(await client.read(pipeline.summarize_pipeline, mine))


@router.get("/pipeline/deals", summary="List the pipeline's deals")
async def list_pipeline_deals(
    client: CurrentClient, stage: PipelineStage, mine: bool = False, number: PageNumber = 1
) -> PipelineDealsOut:
    page = await client.read(pipeline.list_pipeline_deals, stage, number, mine)
    return PipelineDealsOut.from_record({"deals": page.items, "has_more": page.has_more})


@router.put("/pipeline/deals/{deal_id}/reason", summary="Record why a deal was lost")
async def put_loss_reason(
    client: CurrentClient, deal_id: str, body: LossReasonChange
) -> PipelineDealOut:
    return PipelineDealOut.from_record(await client.write(set_loss_reason, deal_id, body))


@router.get("/pipeline/totals", summary="Get totals for a period")
async def get_period_totals(
    client: CurrentClient,
    starts_on: date | None = None,
    ends_on: date | None = None,
    mine: bool = False,
) -> PeriodTotalsOut:
    """Both dates are inclusive. The default is this year to date."""

    def load_totals(tx: Transaction, actor: Actor) -> PeriodTotalsOut:
        first_day, last_day = pipeline.resolve_period(tx, starts_on, ends_on)
        totals = pipeline.calculate_period_totals(tx, actor, first_day, last_day, mine)
        return PeriodTotalsOut.from_record(
            {"starts_on": first_day, "ends_on": last_day, "totals": totals}
        )

    return await client.read(load_totals)


@router.get("/rooms/{room_id}/brand-history", summary="Get the history with this brand")
async def get_room_brand_history(client: CurrentClient, room_id: str) -> RoomBrandHistoryOut:
    """It is null if the brand is unverified or has no other booking."""
    history = await client.read(brand_history.find_room_brand_history, room_id)
    return RoomBrandHistoryOut.from_record({"brand_history": history})


@router.get("/brand-histories", summary="Search histories by brand")
async def search_brand_histories(
    client: CurrentClient, search: Annotated[str, Query(alias="q", max_length=200)] = ""
) -> BrandHistoriesOut:
    """`q` is part of a brand's name, or its email domain. At most five brands are returned."""
    histories = await client.read(brand_history.search_brand_histories, search)
    return BrandHistoriesOut.from_record({"brand_histories": histories})
