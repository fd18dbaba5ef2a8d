"""The operations dashboard and the agents page."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from zagent.actions.core.authorization import Actor
from zagent.actions.operations.overview import load_operations_overview, retry_jobs
from zagent.actions.operations.roles import list_roles
from zagent.store.core.transaction import Transaction
from zagent.web.client import CurrentClient
from zagent.web.forms import SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page

router = APIRouter(prefix="/z-agent")

SectionPageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


@router.get("/ops")
async def show_operations_page(
    client: CurrentClient,
    jobs: SectionPageNumber = 1,
    rejections: SectionPageNumber = 1,
    unanswered: SectionPageNumber = 1,
    repairs: SectionPageNumber = 1,
    flags: SectionPageNumber = 1,
) -> Response:
    page_numbers = {
        "jobs": jobs,
        "rejections": rejections,
        "unanswered": unanswered,
        "repairs": repairs,
        "flags": flags,
    }

    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "ops": load_operations_overview(tx, actor, page_numbers),
            "roles": list_roles(actor, client.services.models),
        }

    return await render_page(client, "ops/dashboard.html", load_context)


@router.post("/ops/retry")
async def submit_job_retry(client: CurrentClient, form: SubmittedForm) -> Response:
    job_count = await client.write(
        retry_jobs, None if form.get_text("all") else form.get_text("job")
    )
    flash = f"Trying {job_count} job{'s' * (job_count != 1)} again."
    return redirect_to(
        "/z-agent/ops", flash if job_count else "That is already running, or is done."
    )


@router.get("/agents")
async def show_agents_page(client: CurrentClient) -> Response:
    models = client.services.models
    return await render_page(
        client, "ops/agents.html", lambda _, actor: {"roles": list_roles(actor, models)}
    )
