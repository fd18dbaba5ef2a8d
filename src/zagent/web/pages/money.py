"""The Money pages: receivables, statements with their payouts, and exports."""

from fastapi import APIRouter, Request, Response

from zagent.actions.billing import statements, transfers
from zagent.actions.billing.payouts import authorize_issuer
from zagent.actions.billing.transfers import NewTransfer
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.receivables import load_receivables
from zagent.domain.billing import statement_document
from zagent.domain.billing.accounting import ExportOptions
from zagent.domain.billing.receivables import AGE_LABELS
from zagent.domain.core.errors import ConflictError, InvalidError, ProblemError, RateLimitedError
from zagent.domain.core.money import get_currency_codes
from zagent.store.core.paging import paginate_list
from zagent.store.core.transaction import Transaction
from zagent.web.api.statements import (
    BrandIdQuery,
    BrandPageNumber,
    build_export_response,
    build_statement_pdf_response,
)
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page

router = APIRouter(prefix="/money")

_FORM_ERROR_TYPES = InvalidError, ConflictError, RateLimitedError


@router.get("")
async def show_receivables_page(
    client: CurrentClient,
    brand_id: BrandIdQuery = "",
    number: PageNumber = 1,
    brand_page: BrandPageNumber = 1,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "receivables": load_receivables(tx, actor, brand_id, number, brand_page),
            "brand_id": brand_id,
            "age_labels": AGE_LABELS,
        }

    return await render_page(client, "money/receivables.html", load_context)


@router.get("/statements")
async def show_statements_page(
    client: CurrentClient, month: str = "", number: PageNumber = 1
) -> Response:
    account = (await client.read(authorize_issuer)).account
    if account.role == "talent":
        return await _render_statement_page(client, account.handle, month, FormState())

    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        summary = statements.load_statement_summary(tx, actor, month)
        return {"summary": summary, "line_page": paginate_list(summary.lines, number)}

    return await render_page(client, "money/statements.html", load_context)


async def _render_statement_page(
    client: Client, handle: str, month: str, form: FormState, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "statement": statements.load_talent_statement(tx, actor, handle, month),
            "balances": statements.list_current_balances(tx, actor, handle),
            "wording": statement_document,
            "today": tx.now.date(),
            "form": form,
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "money/statement.html", load_context, status)


@router.get("/statements/{handle}")
async def show_statement_page(client: CurrentClient, handle: str, month: str = "") -> Response:
    return await _render_statement_page(client, handle, month, FormState())


@router.get("/statements/{handle}/pdf")
async def download_statement_pdf(client: CurrentClient, handle: str, month: str = "") -> Response:
    return await build_statement_pdf_response(client, handle, month)


def _parse_transfer(form: FormState) -> NewTransfer:
    form.require_field("amount", "Write the amount.")
    values = {name: text for name in NewTransfer.model_fields if (text := form.get_text(name))}
    currency = values.get("currency")
    amount = form.parse_amount("amount", currency if currency in get_currency_codes() else None)
    return form.build_model(NewTransfer, {**values, "amount": amount})


@router.post("/statements/{handle}/transfers")
async def record_transfer(client: CurrentClient, handle: str, form: SubmittedForm) -> Response:
    try:
        transfer = await client.write(transfers.record_transfer, handle, _parse_transfer(form))
    except _FORM_ERROR_TYPES as error:
        return await _render_statement_page(client, handle, form.get_text("month"), form, error)
    return redirect_to(f"/money/statements/{handle}?month={transfer.paid_on:%Y-%m}", "Recorded.")


@router.post("/statements/{handle}/transfers/{transfer_id}/reverse")
async def reverse_transfer(client: CurrentClient, handle: str, transfer_id: str) -> Response:
    await client.write(transfers.reverse_transfer, handle, transfer_id)
    return redirect_to(f"/money/statements/{handle}", "Reversed.")


async def _render_export_page(
    client: Client, form: FormState, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        authorize_issuer(tx, actor)
        return {"form": form, "problem": error}

    status = error.status if error else 200
    return await render_page(client, "money/export.html", load_context, status)


@router.get("/export")
async def show_export_page(client: CurrentClient) -> Response:
    defaults = ExportOptions(format="xero").to_json() | {"date_format": ""}
    return await _render_export_page(client, FormState(defaults.items()))


@router.get("/export/download")
async def download_invoice_export(client: CurrentClient, request: Request) -> Response:
    form = FormState(request.query_params.multi_items())
    values = {name: text for name in ExportOptions.model_fields if (text := form.get_text(name))}
    try:
        options = form.build_model(ExportOptions, values)
    except InvalidError as error:
        return await _render_export_page(client, form, error)
    return await build_export_response(client, options)
