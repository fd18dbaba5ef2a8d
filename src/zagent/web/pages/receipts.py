"""The payment page's forms that record a payment and reverse one."""

from fastapi import APIRouter, Response

from zagent.actions.billing import receipts
from zagent.actions.billing.progress import authorize_booking, build_payment_path
from zagent.web.api.receipts import NewPayment
from zagent.web.client import CurrentClient
from zagent.web.forms import FORM_ERRORS, SubmittedForm
from zagent.web.layout import redirect_to
from zagent.web.pages.billing import render_payment_page

router = APIRouter()


@router.post("/offers/{offer_id}/payment/receipts")
async def record_payment(client: CurrentClient, offer_id: str, form: SubmittedForm) -> Response:
    _, offer, _ = await client.read(authorize_booking, offer_id)
    try:
        form.require_field("amount", "Write the amount that arrived.")
        # `parse_amount` refuses a sign, and the action's error says how to correct a payment.
        text = form.get_text("amount")
        form.add_value("magnitude", text.removeprefix("-"))
        magnitude = form.parse_amount("magnitude", offer.terms.currency) or 0
        values = {
            "amount": -magnitude if text.startswith("-") else magnitude,
            "client_id": form.get_text("client_id"),
            "received_on": form.get_text("received_on") or None,
        }
        payment = form.build_model(NewPayment, values)
        invoice = await client.write(
            receipts.record_payment,
            form.get_text("invoice_id"),
            payment.amount,
            payment.client_id,
            payment.received_on,
        )
    except FORM_ERRORS as error:
        return await render_payment_page(client, offer_id, {}, error.detail, error.status, form)
    return redirect_to(build_payment_path(invoice.offer_id), "The payment is recorded.")


@router.post("/offers/{offer_id}/payment/reversals")
async def reverse_payment(client: CurrentClient, offer_id: str, form: SubmittedForm) -> Response:
    await client.read(authorize_booking, offer_id)
    try:
        invoice = await client.write(
            receipts.reverse_payment, form.get_text("invoice_id"), form.get_text("payment_id")
        )
    except FORM_ERRORS as error:
        return await render_payment_page(client, offer_id, {}, error.detail, error.status)
    return redirect_to(build_payment_path(invoice.offer_id), "The payment is reversed.")
