"""The Pipeline page and the Totals page."""

from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response
from pydantic import Field

from zagent.actions.core.authorization import Actor
from zagent.actions.deals.losses import LossReasonChange, set_loss_reason
from zagent.actions.queries import pipeline
from zagent.actions.queries.lists import has_colleagues
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import Line, Value
from zagent.domain.deals.pipeline import (
    CHOSEN_REASON_LABELS,
    REASON_LABELS,
    STAGE_LABELS,
    ChosenReason,
    PipelineStage,
)
from zagent.store.core.transaction import Transaction
from zagent.web.client import CurrentClient
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page

router = APIRouter(prefix="/dashboard/offers")

OptionalDate = date | Literal[""]


class LossReasonForm(Value, extra="ignore"):
    reason: ChosenReason | Literal[""] = ""
    note: Line = ""
    mine: bool = False
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1


@router.get("/pipeline")
async def show_pipeline_page(
    client: CurrentClient,
    stage: PipelineStage | None = None,
    mine: bool = False,
    number: PageNumber = 1,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "summary": None if stage else pipeline.summarize_pipeline(tx, actor, mine),
            "deal_page": stage and pipeline.list_pipeline_deals(tx, actor, stage, number, mine),
            "query": {"stage": stage, "mine": int(mine)},
            "has_colleagues": has_colleagues(tx, actor),
            "stage_labels": STAGE_LABELS,
            "reason_labels": REASON_LABELS,
            "reason_choices": CHOSEN_REASON_LABELS,
        }

    template = "dashboard/pipeline_stage.html" if stage else "dashboard/pipeline.html"
    return await render_page(client, template, load_context)


@router.post("/pipeline/{deal_id}/reason")
async def submit_loss_reason(
    client: CurrentClient, deal_id: str, form: Annotated[LossReasonForm, Form()]
) -> Response:
    change = LossReasonChange(reason=form.reason or None, note=form.note)
    deal = await client.write(set_loss_reason, deal_id, change)
    query = f"stage=lost&mine={int(form.mine)}&page={form.page}"
    return redirect_to(f"/dashboard/offers/pipeline?{query}#{deal.id}", "Reason saved.")


@router.get("/totals")
async def show_totals_page(
    client: CurrentClient,
    starts_on: OptionalDate = "",
    ends_on: OptionalDate = "",
    mine: bool = False,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        first_day, last_day = pipeline.resolve_period(tx, starts_on or None, ends_on or None)
        totals, error = [], None
        try:
            totals = pipeline.calculate_period_totals(tx, actor, first_day, last_day, mine)
        except InvalidError as exception:
            error = exception.detail
        return {
            "totals": totals,
            "error": error,
            "query": {"starts_on": first_day, "ends_on": last_day, "mine": int(mine)},
            "has_colleagues": has_colleagues(tx, actor),
        }

    return await render_page(client, "dashboard/totals.html", load_context)
