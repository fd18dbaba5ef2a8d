"""The leads page, where brand emails are assigned, routed, dismissed or blocked."""

from fastapi import APIRouter, Response

from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.core.authorization import Actor, authorize_account
from zagent.actions.queries.leads import list_blocks, list_leads
from zagent.domain.channels.channels import LeadState
from zagent.domain.core.errors import InvalidError
from zagent.store.core.transaction import Transaction
from zagent.web.client import CurrentClient
from zagent.web.forms import FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page
lazy from zagent.actions.channels.mail import lead_assignment, leads, sender_blocks

LEADS_PATH = "/dashboard/leads"
router = APIRouter(prefix=LEADS_PATH)


async def _render_leads_page(
    client: CurrentClient,
    state: LeadState | None,
    number: int,
    failure: tuple[str, FormState, str] | None = None,
) -> Response:
    """`failure` has the lead id, the submitted form and the error of a rejected routing."""

    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        account = authorize_account(tx, actor).account
        is_agency, addresses = account.role == "agency", find_server_addresses(tx.settings)
        return {
            "listing": list_leads(tx, actor, state, number),
            "state": state or ("new" if is_agency else "assigned"),
            "is_agency": is_agency,
            "public_address": addresses and addresses.build_public_address(account.handle),
            "failure": failure,
        }

    response = await render_page(client, "mail/leads.html", load_context)
    if failure:
        response.status_code = 422
    return response


def _redirect_back(form: FormState, message: str) -> Response:
    return redirect_to(sanitize_redirect_path(form.get_text("next"), LEADS_PATH), message)


@router.get("")
async def show_leads_page(
    client: CurrentClient, state: LeadState | None = None, number: PageNumber = 1
) -> Response:
    return await _render_leads_page(client, state, number)


@router.get("/blocks")
async def show_blocks_page(client: CurrentClient, number: PageNumber = 1) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {"blocks": list_blocks(tx, actor, number)}

    return await render_page(client, "mail/blocks.html", load_context)


@router.post("/blocks/{block_id}/remove")
async def remove_block(client: CurrentClient, block_id: str) -> Response:
    block = await client.write(sender_blocks.remove_block, block_id)
    return redirect_to(f"{LEADS_PATH}/blocks", f"{block.sender} is unblocked.")


@router.post("/{lead_id}/assign")
async def assign_lead(client: CurrentClient, lead_id: str, form: SubmittedForm) -> Response:
    handles = [handle for handle in form.list_values("talent") if handle]
    await lead_assignment.assign_lead(client.services, client.authenticate_actor, lead_id, handles)
    return _redirect_back(form, "The lead is assigned.")


@router.post("/{lead_id}/route")
async def route_lead(client: CurrentClient, lead_id: str, form: SubmittedForm) -> Response:
    excerpts = [
        lead_assignment.EmailExcerpt(id, form.get_text(f"text_{id}"), f"files_{id}" in form)
        for id in form.list_values("room_id")
    ]
    try:
        await lead_assignment.route_withheld_email(
            client.services, client.authenticate_actor, lead_id, excerpts
        )
    except InvalidError as error:
        number = max(1, form.parse_integer("page") or 1)
        return await _render_leads_page(client, "new", number, (lead_id, form, error.detail))
    return _redirect_back(form, "Each deal has its part of the email.")


@router.post("/{lead_id}/dismiss")
async def set_lead_dismissed(client: CurrentClient, lead_id: str, form: SubmittedForm) -> Response:
    should_restore = "restore" in form
    await client.write(leads.set_lead_dismissed, lead_id, not should_restore)
    return _redirect_back(
        form, "The lead is back." if should_restore else "Dismissed. The brand is not told."
    )


@router.post("/{lead_id}/block")
async def block_sender(client: CurrentClient, lead_id: str, form: SubmittedForm) -> Response:
    scope: sender_blocks.BlockScope | None = "talent" if "talent_only" in form else None
    block = await client.write(
        sender_blocks.block_lead_sender, lead_id, scope, "whole_domain" in form
    )
    return _redirect_back(form, f"{block.sender} is blocked. Undo it under Leads, in Blocked.")
