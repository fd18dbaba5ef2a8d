"""Routes for the payments against an invoice."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from zagent.actions.billing import receipts
from zagent.domain.billing.invoices import PaymentMethod
from zagent.domain.core.money import MAX_AMOUNT
from zagent.domain.core.values import Value
from zagent.web.api.invoices import InvoiceOut
from zagent.web.api.schemas import ClientId, ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["payments"])


class NewPayment(Value):
    # The action rejects a negative amount, with an error that names the invoice's balance.
    amount: Annotated[int, Field(strict=True, ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
    client_id: ClientId
    received_on: date | None = None


class InvoicePaymentOut(ResponseSchema):
    """`amount` is negative for a refund or a reversal."""

    id: str
    method: PaymentMethod
    amount: int
    currency: str
    received_on: date
    offsets_id: str | None


class InvoicePaymentsOut(ResponseSchema):
    payments: list[InvoicePaymentOut]


@router.get("/invoices/{invoice_id}/payments", summary="List an invoice's payments")
async def list_invoice_payments(client: CurrentClient, invoice_id: str) -> InvoicePaymentsOut:
    payments = await client.read(receipts.list_invoice_payments, invoice_id)
    return InvoicePaymentsOut.from_record({"payments": payments})


@router.post("/invoices/{invoice_id}/payments", summary="Record a full or part payment")
async def record_payment(client: CurrentClient, invoice_id: str, body: NewPayment) -> InvoiceOut:
    return InvoiceOut.from_record(
        await client.write(
            receipts.record_payment, invoice_id, body.amount, body.client_id, body.received_on
        )
    )


@router.post(
    "/invoices/{invoice_id}/payments/{payment_id}/reverse", summary="Reverse a mistaken payment"
)
async def reverse_payment(client: CurrentClient, invoice_id: str, payment_id: str) -> InvoiceOut:
    return InvoiceOut.from_record(
        await client.write(receipts.reverse_payment, invoice_id, payment_id)
    )
