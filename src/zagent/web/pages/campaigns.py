"""A brand's campaign pages and talent search."""

from typing import Literal

from fastapi import APIRouter, Response

from zagent.actions.campaigns import budgets, manage, talents
from zagent.actions.core.authorization import Actor, require_role
from zagent.actions.deals import guests
from zagent.actions.queries.panes import load_pane_view_model
from zagent.domain.campaigns import CampaignDetails
from zagent.domain.core.errors import ConflictError, InvalidError, ProblemError
from zagent.store.core.transaction import Transaction
from zagent.web.api.campaigns import SearchQuery
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page
from zagent.web.pages.panes import build_conversation_path
from zagent.web.templating import format_major_units
from zagent.web.terms_form import parse_currency_field

router = APIRouter()

CAMPAIGNS_PATH = "/dashboard/campaigns"


@router.get(CAMPAIGNS_PATH)
async def show_campaigns_page(client: CurrentClient, number: PageNumber = 1) -> Response:
    return await render_page(
        client,
        "campaigns/list.html",
        lambda tx, actor: {"budgets": manage.list_campaigns(tx, actor, number)},
    )


@router.get(f"{CAMPAIGNS_PATH}/chat")
async def show_campaign_chat_page(client: CurrentClient) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        pane = load_pane_view_model(tx, actor, manage.get_campaign_room(tx, actor).id)
        return {"pane": pane, "budgets": manage.list_campaigns(tx, actor, 1)}

    return await render_page(client, "campaigns/chat.html", load_context)


async def _render_campaign_form_page(
    client: Client,
    form: FormState,
    campaign_id: str | None = None,
    error: ProblemError | None = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        require_role(actor, "brand")
        has_model = bool(tx.settings.model)
        return {"form": form, "campaign_id": campaign_id, "problem": error, "has_model": has_model}

    return await render_page(
        client, "campaigns/form.html", load_context, error.status if error else 200
    )


async def _save_campaign_form(
    client: Client, form: FormState, campaign_id: str | None = None
) -> Response:
    form.require_field("name", "Give the campaign a name.")
    form.require_field("budget", "Give a budget.")
    currency = parse_currency_field(form)
    data = {
        **{name: form.get_text(name) for name in ("name", "brief")},
        **{name: form.get_text(name) or None for name in ("starts_on", "ends_on")},
        "currency": currency,
        "budget": form.parse_amount("budget", currency),
    }
    try:
        details = form.build_model(CampaignDetails, data, {"": "ends_on"})
        campaign_budget = await client.write(manage.save_campaign, details, campaign_id)
    except (InvalidError, ConflictError) as error:
        return await _render_campaign_form_page(client, form, campaign_id, error)
    return redirect_to(f"{CAMPAIGNS_PATH}/{campaign_budget.campaign.id}", "Campaign saved.")


@router.get(f"{CAMPAIGNS_PATH}/new")
async def show_new_campaign_page(client: CurrentClient) -> Response:
    return await _render_campaign_form_page(client, FormState([("currency", "USD")]))


@router.post(f"{CAMPAIGNS_PATH}/new")
async def create_campaign(client: CurrentClient, form: SubmittedForm) -> Response:
    return await _save_campaign_form(client, form)


@router.get(CAMPAIGNS_PATH + "/{campaign_id}")
async def show_campaign_page(client: CurrentClient, campaign_id: str) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        budget = manage.get_campaign(tx, actor, campaign_id)
        return {"budget": budget, "talent_names": manage.load_talent_names(tx, budget)}

    return await render_page(client, "campaigns/campaign.html", load_context)


@router.get(CAMPAIGNS_PATH + "/{campaign_id}/edit")
async def show_edit_campaign_page(client: CurrentClient, campaign_id: str) -> Response:
    details = (await client.read(manage.get_campaign, campaign_id)).campaign.details
    field_values = details.to_json() | {
        "budget": format_major_units(details.budget, details.currency)
    }
    return await _render_campaign_form_page(client, FormState(field_values.items()), campaign_id)


@router.post(CAMPAIGNS_PATH + "/{campaign_id}/edit")
async def update_campaign(client: CurrentClient, campaign_id: str, form: SubmittedForm) -> Response:
    return await _save_campaign_form(client, form, campaign_id)


@router.post(CAMPAIGNS_PATH + "/{campaign_id}/{verb}")
async def set_campaign_status(
    client: CurrentClient, campaign_id: str, verb: Literal["close", "reopen"]
) -> Response:
    await client.write(manage.set_campaign_open, campaign_id, verb == "reopen")
    flash = "Reopened." if verb == "reopen" else "Closed. Its deals stay as they are."
    return redirect_to(f"{CAMPAIGNS_PATH}/{campaign_id}", flash)


@router.post("/dashboard/conversations/{room_id}/campaign")
async def link_room_to_campaign(
    client: CurrentClient, room_id: str, form: SubmittedForm
) -> Response:
    await client.write(
        budgets.assign_room_to_campaign, room_id, form.get_text("campaign_id") or None
    )
    return redirect_to(f"{build_conversation_path(room_id)}#offer")


@router.get("/talents")
async def show_talent_search_page(
    client: CurrentClient, q: SearchQuery = "", number: PageNumber = 1
) -> Response:
    return await render_page(
        client,
        "campaigns/talents.html",
        lambda tx, actor: {"q": q, "talents": talents.search_talents(tx, actor, q, number)},
    )


@router.post("/talents/{handle}/conversation")
async def start_conversation(client: CurrentClient, handle: str) -> Response:
    room, _ = await client.write(guests.open_deal_room, handle, client.ip_address)
    return redirect_to(build_conversation_path(room.id))
