"""Routes for statements, payouts to talents, receivables and accounting exports."""

import asyncio
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator

from zagent.actions.billing import statements, transfers
from zagent.actions.billing.transfers import NewTransfer
from zagent.actions.queries.accounting import export_invoices
from zagent.actions.queries.receivables import Receivables, load_receivables
from zagent.domain.billing.accounting import ExportOptions
from zagent.domain.billing.transfers import TransferKind
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import Client, CurrentClient
from zagent.web.layout import PageNumber
lazy from zagent.gateways.pdf import render_pdf

router = APIRouter(tags=["statements"])

MonthQuery = Annotated[str, Query(description="YYYY-MM. The default is the current month, in UTC.")]
BrandIdQuery = Annotated[str, Query(max_length=100)]
BrandPageNumber = Annotated[int, Query(ge=1, le=1_000_000)]
MonthText = Annotated[str, BeforeValidator(str)]


class StatementAmountsOut(ResponseSchema):
    """`received_amount` includes tax. A balance is what the agency owes the talent."""

    currency: str
    received_amount: int
    tax_amount: int
    commission_amount: int
    net_amount: int
    collected_amount: int
    payout_amount: int
    settled_commission_amount: int
    opening_balance: int
    closing_balance: int


class StatementLineOut(StatementAmountsOut):
    talent: str
    talent_name: str


class StatementSummaryOut(ResponseSchema):
    month: MonthText
    lines: list[StatementLineOut]
    totals: list[StatementAmountsOut]


class StatementPaymentOut(ResponseSchema):
    received_on: date
    currency: str
    amount: int
    tax_amount: int
    commission_amount: int
    net_amount: int
    is_collected: bool
    invoice_number: str
    offer_id: str | None
    brand_name: str | None
    agency_name: str | None


class TransferOut(ResponseSchema):
    id: str
    kind: TransferKind
    currency: str
    amount: int
    paid_on: date
    reference: str


class StatementTransferOut(TransferOut):
    agency_name: str
    is_reversed: bool


class AgencyBalanceOut(ResponseSchema):
    agency_name: str
    currency: str
    amount: int


class TalentStatementOut(ResponseSchema):
    month: MonthText
    lines: list[StatementLineOut]
    payments: list[StatementPaymentOut]
    transfers: list[StatementTransferOut]
    closing_balances: list[AgencyBalanceOut]


class AgedBalanceOut(ResponseSchema):
    currency: str
    invoice_count: int
    balance: int
    overdue_amount: int
    amounts_by_age: dict[str, int]


class DebtorOut(AgedBalanceOut):
    brand_id: str
    brand_name: str


class ReceivableOut(ResponseSchema):
    id: str
    offer_id: str
    number: str
    brand_name: str
    talent: str
    talent_name: str
    currency: str
    balance: int
    due_on: date
    days_overdue: int


class ReceivablesOut(ResponseSchema):
    as_of: date
    totals: list[AgedBalanceOut]
    brands: list[DebtorOut]
    has_more_brands: bool
    invoices: list[ReceivableOut]
    has_more: bool


def serialize_receivables(receivables: Receivables) -> ReceivablesOut:
    return ReceivablesOut.from_record(
        {
            "as_of": receivables.as_of,
            "totals": receivables.totals,
            "brands": receivables.brand_page.items,
            "has_more_brands": receivables.brand_page.has_more,
            "invoices": receivables.invoice_page.items,
            "has_more": receivables.invoice_page.has_more,
        }
    )


def _build_download_response(filename: str, media_type: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return Response(content, 200, headers, media_type)


async def build_statement_pdf_response(client: Client, handle: str, month: str) -> Response:
    statement, blocks = await client.read(statements.load_statement_document, handle, month)
    title = f"Statement for {statement.month.label}"
    with client.meter_rendering():
        content = await asyncio.to_thread(lambda: render_pdf(title, blocks))
    filename = f"statement-{statement.talent}-{statement.month}.pdf"
    return _build_download_response(filename, "application/pdf", content)


async def build_export_response(client: Client, options: ExportOptions) -> Response:
    await client.services.db.read(client.authenticate_actor)  # Selects the account to charge.
    with client.meter_rendering():
        file = await client.read(export_invoices, options)
    return _build_download_response(file.filename, file.media_type, file.content)


@router.get("/statements", summary="Summarize every talent's statement")
async def get_statement_summary(
    client: CurrentClient, month: MonthQuery = ""
) -> StatementSummaryOut:
    """One line for each talent and currency with cash, a payout or a balance in the month."""
    summary = await client.read(statements.load_statement_summary, month)
    return StatementSummaryOut.from_record(summary)


@router.get("/statements/{handle}", summary="Get a talent's statement")
async def get_talent_statement(
    client: CurrentClient, handle: str, month: MonthQuery = ""
) -> TalentStatementOut:
    statement = await client.read(statements.load_talent_statement, handle, month)
    return TalentStatementOut.from_record(statement)


@router.get("/statements/{handle}/pdf", summary="Download a statement as PDF")
async def download_statement_pdf(
    client: CurrentClient, handle: str, month: MonthQuery = ""
) -> Response:
    return await build_statement_pdf_response(client, handle, month)


@router.post("/statements/{handle}/transfers", summary="Record a payout or commission payment")
async def record_transfer(client: CurrentClient, handle: str, body: NewTransfer) -> TransferOut:
    """Records a `payout` to the talent, or `commission` that they paid. It moves no money."""
    return TransferOut.from_record(await client.write(transfers.record_transfer, handle, body))


@router.post(
    "/statements/{handle}/transfers/{transfer_id}/reverse", summary="Reverse a mistaken transfer"
)
async def reverse_transfer(client: CurrentClient, handle: str, transfer_id: str) -> TransferOut:
    reversal = await client.write(transfers.reverse_transfer, handle, transfer_id)
    return TransferOut.from_record(reversal)


@router.get("/receivables", summary="List unpaid invoices by age")
async def list_receivables(
    client: CurrentClient,
    brand_id: BrandIdQuery = "",
    number: PageNumber = 1,
    brand_page: BrandPageNumber = 1,
) -> ReceivablesOut:
    """The balances of sent invoices by age: in total, by brand, and by invoice."""
    return serialize_receivables(await client.read(load_receivables, brand_id, number, brand_page))


@router.get("/exports/invoices", summary="Export invoices for accounting software")
async def download_invoice_export(
    client: CurrentClient, options: Annotated[ExportOptions, Query()]
) -> Response:
    """A CSV file, or a ZIP archive if the format needs several files."""
    return await build_export_response(client, options)
