"""Post-booking routes: fulfilment steps, invoices, Stripe and dispute rulings."""

from dataclasses import asdict
from datetime import date, datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from pydantic import AliasChoices, Field

from zagent.actions.accounts.legal_details import get_legal_details
from zagent.actions.billing import checkout, disputes, payouts, steps, webhooks
from zagent.actions.core.authorization import Actor
from zagent.actions.queries import billing
from zagent.actions.queries import disputes as dispute_queries
from zagent.domain.billing.fulfilment import DisputeRuling, PaymentState, Step, WorkState
from zagent.domain.billing.payments import CheckoutState, LedgerKind
from zagent.domain.core.money import Amount
from zagent.domain.core.values import Line, Prose, Side, Value
from zagent.store.core.transaction import Transaction
from zagent.web.api.schemas import AttributionOut, OfferOut, ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["payments"])

Offset = Annotated[int, Query(ge=0, lt=2**31)]


class Noted(Value):
    note: Annotated[Prose, Field(max_length=2000)] = ""


class InvoiceSelection(Value):
    invoice_id: Line | None = Field(default=None, description="By default, the next unpaid one.")


class StepRequest(Noted, InvoiceSelection):
    amount: Amount | None = Field(
        default=None, description="A step about money fails if its amount is not this one."
    )
    is_cancelled_by_brand: bool = Field(
        default=False, description="For a deal signed elsewhere: bill its cancellation fee."
    )

    def to_options(self) -> steps.StepOptions:
        return steps.StepOptions(self.invoice_id, self.amount, self.is_cancelled_by_brand)


class Ruled(Noted):
    ruling: DisputeRuling


class Remedied(Value):
    remedy: disputes.Remedy


class Connecting(Value):
    country: Annotated[str, Field(pattern="^[A-Z]{2}$")] | None = None


class ProgressOut(ResponseSchema):
    work: WorkState
    money: PaymentState
    revisions_left: int | None
    cancel_asked_by: Side | None
    disputed_by: Side | None


class EntryOut(ResponseSchema):
    what: str
    text: str
    note: str
    at: datetime
    attribution: AttributionOut | None


class LedgerOut(ResponseSchema):
    kind: LedgerKind
    amount: int
    currency: str
    reference: str | None
    created_at: datetime


class PaymentOut(ResponseSchema):
    offer: OfferOut
    progress: ProgressOut
    next: str
    steps: list[Step]
    money: str
    payment_due_on: date | None
    payment_details: str | None
    card_payment: bool
    timeline: list[EntryOut]
    ledger: list[LedgerOut]


class Link(ResponseSchema):
    url: str


class PayoutsOut(ResponseSchema):
    billing_address: str
    payment_details: str
    stripe_ready: bool


class DisputeOut(ResponseSchema):
    offer: OfferOut
    talent: str
    brand: str
    progress: ProgressOut
    timeline: list[EntryOut]


class CheckoutOut(ResponseSchema):
    id: str
    offer_id: str
    state: CheckoutState
    amount: int
    currency: str
    charge_id: str | None
    trouble: str | None = Field(validation_alias=AliasChoices("trouble", "error"))


class Disputes(ResponseSchema):
    disputes: list[DisputeOut]


class Checkouts(ResponseSchema):
    payments: list[CheckoutOut]


class Received(ResponseSchema):
    duplicate: bool


@router.get(
    "/offers/{offer_id}/payment",
    summary="Get the payment state and available steps",
    name="read_payment",
)
async def get_payment(client: CurrentClient, offer_id: str) -> PaymentOut:
    return PaymentOut.from_record(await client.read(billing.load_payment_overview, offer_id))


@router.post(
    "/offers/{offer_id}/steps/{step}",
    summary="Take a delivery, payment or cancellation step",
    name="take_step",
)
async def apply_fulfilment_step(
    client: CurrentClient, offer_id: str, step: Step, body: StepRequest | None = None
) -> PaymentOut:
    request = body or StepRequest()

    def record_and_read(tx: Transaction, actor: Actor) -> billing.PaymentOverview:
        steps.submit_fulfilment_step(tx, actor, offer_id, step, request.note, request.to_options())
        return billing.load_payment_overview(tx, actor, offer_id)

    return PaymentOut.from_record(await client.write(record_and_read))


@router.post("/offers/{offer_id}/checkout", summary="Create a Stripe Checkout link")
async def start_checkout(
    client: CurrentClient, offer_id: str, body: InvoiceSelection | None = None
) -> Link:
    invoice_id = body.invoice_id if body else None
    return Link(
        url=await checkout.start_checkout(
            client.services, client.authenticate_actor, offer_id, invoice_id
        )
    )


def _load_payouts(tx: Transaction, actor: Actor) -> PayoutsOut:
    settings = payouts.get_payout_settings(tx, actor)
    address = get_legal_details(tx, actor).address
    return PayoutsOut.from_record({**asdict(settings), "billing_address": address})


@router.get("/payouts", summary="Get payment details", name="read_payouts")
async def get_payout_settings(client: CurrentClient) -> PayoutsOut:
    return await client.read(_load_payouts)


@router.put("/payouts", summary="Set payment details")
async def set_invoice_details(client: CurrentClient, body: payouts.InvoiceDetails) -> PayoutsOut:
    await client.write(payouts.set_invoice_details, body)
    return await client.read(_load_payouts)


@router.post("/payouts/stripe", summary="Start Stripe onboarding")
async def connect_stripe(client: CurrentClient, body: Connecting | None = None) -> Link:
    country = body.country if body else None
    return Link(
        url=await payouts.start_stripe_onboarding(
            client.services, client.authenticate_actor, country
        )
    )


@router.get("/disputes", summary="List disputes (operator)")
async def list_disputes(client: CurrentClient, offset: Offset = 0) -> Disputes:
    return Disputes.from_record(
        {"disputes": await client.read(dispute_queries.list_disputes, offset)}
    )


@router.post(
    "/offers/{offer_id}/ruling", summary="Rule on a dispute (operator)", name="rule_on_dispute"
)
async def resolve_dispute(client: CurrentClient, offer_id: str, body: Ruled) -> OfferOut:
    return OfferOut.from_record(
        await client.write(disputes.resolve_dispute, offer_id, body.ruling, body.note)
    )


@router.get("/payments", summary="List held and stopped payments (operator)")
async def list_held_payments(client: CurrentClient, offset: Offset = 0) -> Checkouts:
    held_payments = await client.read(dispute_queries.list_held_payments, offset)
    return Checkouts.from_record({"payments": [payment.checkout for payment in held_payments]})


@router.post(
    "/payments/{payment_id}/resolve",
    summary="Resolve a stopped payment (operator)",
    name="resolve_trouble",
)
async def resolve_held_payment(
    client: CurrentClient, payment_id: str, body: Remedied
) -> CheckoutOut:
    return CheckoutOut.from_record(
        await client.write(disputes.resolve_payment_error, payment_id, body.remedy)
    )


@router.post(
    "/inbound/stripe",
    summary="Receive a Stripe webhook",
    openapi_extra={"security": []},
    name="stripe_webhook",
)
async def receive_stripe_webhook(
    request: Request, stripe_signature: Annotated[str | None, Header()] = None
) -> Received:
    services, body = request.app.state.services, await request.body()
    return Received(duplicate=not await webhooks.receive_webhook(services, body, stripe_signature))
