"""The talent's pages for agency consent and the agency audit log."""

from fastapi import APIRouter, Response

from zagent.actions.accounts.claiming import AGENCIES_PATH
from zagent.actions.agencies import consent
from zagent.actions.agencies.consent import Powers
from zagent.actions.core.authorization import Actor
from zagent.domain.core.errors import ConflictError
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.commission_form import parse_commission_fields
from zagent.web.forms import SubmittedForm
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page

router = APIRouter(prefix=AGENCIES_PATH)


async def _render_agencies_page(
    client: Client, page_number: int = 1, error: ConflictError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "agencies": consent.list_agencies(tx, actor, page_number),
            "problem": error,
            "log": consent.list_audit_entries(tx, actor),
        }

    return await render_page(client, "agency/consent.html", load_context, 409 if error else 200)


@router.get("")
async def show_agencies_page(client: CurrentClient, number: PageNumber = 1) -> Response:
    return await _render_agencies_page(client, number)


@router.get("/log")
async def show_agency_audit_log_page(client: CurrentClient, number: PageNumber = 1) -> Response:
    return await render_page(
        client,
        "agency/log.html",
        lambda tx, actor: {"log": consent.list_audit_entries(tx, actor, number)},
    )


@router.post("/{handle}/allow")
async def allow_agency(client: CurrentClient, handle: str, form: SubmittedForm) -> Response:
    fields = Powers(
        can_approve="can_approve" in form,
        can_loosen="can_loosen" in form,
        **parse_commission_fields(form).to_json(),
    )
    try:
        await client.write(consent.grant_consent, handle, fields)
    except ConflictError as error:
        return await _render_agencies_page(client, error=error)
    return redirect_to(AGENCIES_PATH, "Saved. You can change this, or end it, at any time.")


@router.post("/{handle}/commission")
async def answer_commission_request(
    client: CurrentClient, handle: str, form: SubmittedForm
) -> Response:
    try:
        await client.write(consent.answer_commission_request, handle, parse_commission_fields(form))
    except ConflictError as error:
        return await _render_agencies_page(client, error=error)
    return redirect_to(AGENCIES_PATH, "Saved. Deals that are already booked keep their terms.")


@router.post("/{handle}/revoke")
async def revoke_agency(client: CurrentClient, handle: str) -> Response:
    await client.write(consent.revoke_consent, handle)
    return redirect_to(AGENCIES_PATH, "That agency cannot see your deals or act for you.")


@router.post("/{handle}/payment-details")
async def resolve_agency_payment_details(
    client: CurrentClient, handle: str, form: SubmittedForm
) -> Response:
    should_keep = form.get_text("keep") == "yes"
    await client.write(consent.resolve_agency_payment_details, handle, should_keep)
    flash = (
        "Your invoices show those details."
        if should_keep
        else "Discarded. Add your own under Payouts."
    )
    return redirect_to(AGENCIES_PATH, flash)
