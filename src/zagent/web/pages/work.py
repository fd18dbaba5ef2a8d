"""The forms for deliverable items and sales reports, which the payment page contains."""

from fastapi import APIRouter, Response

from zagent.actions.billing import publications, sales
from zagent.actions.billing.progress import build_payment_path
from zagent.actions.queries.work import load_work_overview
from zagent.domain.billing.sales import PeriodSales
from zagent.domain.core.errors import ProblemError
from zagent.domain.deals.deliverables import Publication
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import redirect_to, render_page

router = APIRouter()


async def _render_rejected_form(
    client: Client, offer_id: str, form: FormState, error: ProblemError, item_id: str | None = None
) -> Response:
    return await render_page(
        client,
        "payments/work_form.html",
        lambda tx, actor: {
            "work": load_work_overview(tx, actor, offer_id),
            "form": form,
            "item_id": item_id,
            "error": error.detail,
        },
        error.status,
    )


@router.post("/offers/{offer_id}/items/{item_id}")
async def submit_item(
    client: CurrentClient, offer_id: str, item_id: str, form: SubmittedForm
) -> Response:
    try:
        if "undo" in form:
            item = await client.write(publications.mark_item_pending, item_id)
        else:
            values = {name: form.get_text(name) or None for name in Publication.model_fields}
            publication = form.build_model(Publication, values)
            item = await client.write(publications.mark_item_live, item_id, publication)
    except FORM_ERRORS as error:
        return await _render_rejected_form(client, offer_id, form, error, item_id)
    return redirect_to(f"{build_payment_path(item.offer_id)}#items", "Saved.")


@router.post("/offers/{offer_id}/sales-reports")
async def submit_sales_report(
    client: CurrentClient, offer_id: str, form: SubmittedForm
) -> Response:
    currency = (await client.read(load_work_overview, offer_id)).offer.terms.currency
    try:
        form.require_field("starts_on", "Choose the first day.")
        form.require_field("ends_on", "Choose the last day.")
        form.require_field("sales_amount", "Write the total of the sales, or 0.")
        values = {
            "starts_on": form.get_text("starts_on"),
            "ends_on": form.get_text("ends_on"),
            "sales_amount": form.parse_amount("sales_amount", currency),
        }
        period_sales = form.build_model(PeriodSales, values)
        client_id = form.get_text("client_id")[:200] or period_sales.calculate_fingerprint()
        await client.write(sales.report_sales, offer_id, period_sales, client_id)
    except FORM_ERRORS as error:
        return await _render_rejected_form(client, offer_id, form, error)
    return redirect_to(f"{build_payment_path(offer_id)}#sales", "The sales are reported.")


@router.post("/sales-reports/{report_id}/withdraw")
async def withdraw_sales_report(client: CurrentClient, report_id: str) -> Response:
    report = await client.write(sales.withdraw_sales_report, report_id)
    return redirect_to(f"{build_payment_path(report.offer_id)}#sales", "The report is withdrawn.")
