"""Pages for a booked deal's payment, a talent's payouts and the operator's disputes."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from babel import Locale
from fastapi import APIRouter, Form, Response
from pydantic import ValidationError

from zagent.actions.billing import checkout, disputes, payouts, steps
from zagent.actions.billing.commission import find_deal_commission
from zagent.actions.billing.payees import PAYOUTS_PATH
from zagent.actions.billing.progress import build_payment_path
from zagent.actions.queries import billing
from zagent.actions.queries.disputes import DISPUTES_PAGE_SIZE, list_disputes, list_held_payments
from zagent.actions.queries.invoices import load_deal_invoices
from zagent.actions.queries.work import load_work_overview
from zagent.domain.billing.fulfilment import DisputeRuling, Step
from zagent.domain.core.errors import (
    UnavailableError,
    format_validation_error,
)
from zagent.gateways.stripe_amounts import CROSS_BORDER_COUNTRIES
from zagent.web.api.billing import Connecting, Noted, Offset, StepRequest
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState
from zagent.web.layout import TemplateContext, redirect_to, render_page

router = APIRouter()

DISPUTES_PATH = "/z-agent/disputes"
FormField = Annotated[str, Form()]


async def _list_countries(client: Client) -> list[tuple[str, str]] | None:
    """Return the code and name of each country that Stripe can pay, or None without Stripe."""
    if (stripe := client.services.gateways.stripe) is None:
        return None
    try:
        codes = await stripe.list_payee_countries()
    except UnavailableError:
        codes = CROSS_BORDER_COUNTRIES  # Connecting checks the country again.
    names = Locale("en").territories
    return sorted(((code, names[code]) for code in codes), key=lambda country: country[1])


async def _run_or_render_error(
    action: Callable[[], Awaitable[Response]],
    render_error: Callable[[str, int], Awaitable[Response]],
) -> Response:
    """Return the response of `action` or, if it is rejected, `render_error(message, status)`."""
    try:
        return await action()
    except ValidationError as error:
        return await render_error(format_validation_error(error), 422)
    except (*FORM_ERRORS, UnavailableError) as problem:
        return await render_error(problem.detail, problem.status)


async def render_payment_page(
    client: Client,
    offer_id: str,
    submitted_values: TemplateContext,
    error: str | None = None,
    status: int = 200,
    receipt_form: FormState | None = None,
) -> Response:
    return await render_page(
        client,
        "payments/payment.html",
        lambda tx, actor: {
            "deal": billing.load_payment_overview(tx, actor, offer_id),
            "receipt_form": receipt_form,
            "commission": find_deal_commission(tx, actor, offer_id),
            "work": load_work_overview(tx, actor, offer_id),
            "deal_invoices": load_deal_invoices(tx, actor, offer_id),
            "submitted_values": submitted_values,
            "error": error,
        },
        status,
    )


@router.get("/offers/{offer_id}/payment")
async def show_payment_page(client: CurrentClient, offer_id: str) -> Response:
    return await render_payment_page(client, offer_id, {})


@router.post("/offers/{offer_id}/payment")
async def submit_fulfilment_step(
    client: CurrentClient,
    offer_id: str,
    step: Annotated[Step, Form()],
    note: FormField = "",
    invoice_id: FormField = "",
    amount: Annotated[int | None, Form()] = None,
    is_cancelled_by_brand: Annotated[bool, Form()] = False,
) -> Response:
    async def run_action() -> Response:
        request = StepRequest(
            note=note,
            invoice_id=invoice_id or None,
            amount=amount,
            is_cancelled_by_brand=is_cancelled_by_brand,
        )
        await client.write(
            steps.submit_fulfilment_step, offer_id, step, request.note, request.to_options()
        )
        return redirect_to(build_payment_path(offer_id))

    return await _run_or_render_error(
        run_action,
        lambda *error_and_status: render_payment_page(
            client, offer_id, {step: note}, *error_and_status
        ),
    )


@router.post("/offers/{offer_id}/payment/checkout")
async def start_checkout(
    client: CurrentClient, offer_id: str, invoice_id: FormField = ""
) -> Response:
    async def run_action() -> Response:
        return redirect_to(
            await checkout.start_checkout(
                client.services, client.authenticate_actor, offer_id, invoice_id or None
            )
        )

    return await _run_or_render_error(
        run_action,
        lambda *error_and_status: render_payment_page(client, offer_id, {}, *error_and_status),
    )


@router.get("/offers/{offer_id}/payment/return")
async def handle_checkout_return(client: CurrentClient, offer_id: str) -> Response:
    await checkout.handle_checkout_return(client.services, client.authenticate_actor, offer_id)
    return redirect_to(build_payment_path(offer_id))


async def _render_payouts_page(
    client: Client, submitted_values: TemplateContext, error: str | None = None, status: int = 200
) -> Response:
    extra_context = {
        "submitted_values": submitted_values,
        "error": error,
        "countries": await _list_countries(client),
    }
    return await render_page(
        client,
        "payments/payouts.html",
        lambda tx, actor: {
            "payouts": payouts.get_payout_settings(tx, actor),
            "can_edit": payouts.can_edit_payment_details(tx, payouts.authorize_issuer(tx, actor)),
            **extra_context,
        },
        status,
    )


@router.get(PAYOUTS_PATH)
async def show_payouts_page(client: CurrentClient) -> Response:
    return await _render_payouts_page(client, {})


@router.post(PAYOUTS_PATH)
async def save_invoice_details(client: CurrentClient, payment_details: FormField = "") -> Response:
    submitted_values = {"payment_details": payment_details}

    async def run_action() -> Response:
        await client.write(
            payouts.set_invoice_details, payouts.InvoiceDetails.model_validate(submitted_values)
        )
        return redirect_to(PAYOUTS_PATH, "Saved. Your invoices show these details.")

    return await _run_or_render_error(
        run_action,
        lambda *error_and_status: _render_payouts_page(client, submitted_values, *error_and_status),
    )


@router.post(f"{PAYOUTS_PATH}/stripe")
async def connect_stripe(client: CurrentClient, country: FormField = "") -> Response:
    async def run_action() -> Response:
        country_code = Connecting(country=country or None).country
        return redirect_to(
            await payouts.start_stripe_onboarding(
                client.services, client.authenticate_actor, country_code
            )
        )

    return await _run_or_render_error(
        run_action,
        lambda *error_and_status: _render_payouts_page(
            client, {"country": country}, *error_and_status
        ),
    )


@router.get(f"{PAYOUTS_PATH}/return")
async def handle_stripe_connect_return(client: CurrentClient) -> Response:
    await payouts.handle_stripe_onboarding_return(client.services, client.authenticate_actor)
    return redirect_to(PAYOUTS_PATH)


async def _render_disputes_page(
    client: Client,
    offset: int,
    submitted_values: TemplateContext,
    error: str | None = None,
    status: int = 200,
) -> Response:
    extra_context = {
        "offset": offset,
        "page_size": DISPUTES_PAGE_SIZE,
        "submitted_values": submitted_values,
        "error": error,
    }
    return await render_page(
        client,
        "payments/disputes.html",
        lambda tx, actor: {
            "disputes": list_disputes(tx, actor, offset),
            "held_payments": list_held_payments(tx, actor, offset),
            **extra_context,
        },
        status,
    )


@router.get(DISPUTES_PATH)
async def show_disputes_page(client: CurrentClient, offset: Offset = 0) -> Response:
    return await _render_disputes_page(client, offset, {})


@router.post(DISPUTES_PATH + "/{offer_id}")
async def submit_dispute_ruling(
    client: CurrentClient,
    offer_id: str,
    ruling: Annotated[DisputeRuling, Form()],
    note: FormField = "",
) -> Response:
    async def run_action() -> Response:
        await client.write(disputes.resolve_dispute, offer_id, ruling, Noted(note=note).note)
        return redirect_to(DISPUTES_PATH, "Your ruling is recorded, and both sides have been told.")

    return await _run_or_render_error(
        run_action,
        lambda *error_and_status: _render_disputes_page(
            client, 0, {offer_id: note}, *error_and_status
        ),
    )


@router.post(DISPUTES_PATH + "/payments/{payment_id}")
async def resolve_held_payment(
    client: CurrentClient, payment_id: str, remedy: Annotated[disputes.Remedy, Form()]
) -> Response:
    await client.write(disputes.resolve_payment_error, payment_id, remedy)
    return redirect_to(
        DISPUTES_PATH, "Trying again." if remedy == "retry" else "Marked as settled."
    )
