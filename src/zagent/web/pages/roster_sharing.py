"""The public roster page, a shortlist's page, and the page on which an agency manages both."""

from fastapi import APIRouter, Response

from zagent.actions.agencies import sharing
from zagent.actions.core.authorization import Actor
from zagent.domain.core.errors import ConflictError, InvalidError, ProblemError
from zagent.domain.media_kits.rosters import (
    MAX_SHORTLIST_TALENTS,
    RosterPageSettings,
    ShortlistRequest,
)
from zagent.store.core.transaction import Transaction
from zagent.web.api.agencies import SearchQuery
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import (
    PageNumber,
    TemplateContext,
    redirect_to,
    render_page,
    render_public_page,
)

router = APIRouter()

SHARING_PATH = "/agency/roster/share"


@router.get("/agencies/{handle}")
async def show_public_roster_page(
    client: CurrentClient, handle: str, q: SearchQuery = "", number: PageNumber = 1
) -> Response:
    def load_context(tx: Transaction, actor: Actor | None) -> TemplateContext:
        agency, settings, card_page = sharing.load_roster_page(tx, actor, handle, q, number)
        return {"agency": agency, "settings": settings, "card_page": card_page, "search": q}

    with client.meter_rendering():
        return await render_public_page(client, "media_kits/roster.html", load_context)


@router.get("/shortlists/{token}")
async def show_shortlist_page(client: CurrentClient, token: str) -> Response:
    def load_context(tx: Transaction, _: Actor | None) -> TemplateContext:
        agency, shortlist, cards = sharing.load_shortlist_page(tx, token)
        return {"agency": agency, "shortlist": shortlist, "cards": cards}

    with client.meter_rendering():
        return await render_public_page(client, "media_kits/shortlist.html", load_context)


async def _render_sharing_page(
    client: Client, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "shortlists": sharing.list_shortlists(tx, actor),
            "candidates": sharing.list_shortlist_candidates(tx, actor),
            "settings": sharing.get_roster_page_settings(tx, actor),
            "max_talent_count": MAX_SHORTLIST_TALENTS,
            "public_url": tx.settings.public_url,
            "form": form or FormState(),
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "media_kits/sharing.html", load_context, status)


@router.get(SHARING_PATH)
async def show_sharing_page(client: CurrentClient) -> Response:
    return await _render_sharing_page(client)


@router.post(SHARING_PATH)
async def save_roster_page_settings(client: CurrentClient, form: SubmittedForm) -> Response:
    values = {"is_published": "is_published" in form, "introduction": form.get_text("introduction")}
    try:
        settings = form.build_model(RosterPageSettings, values)
    except InvalidError as error:
        return await _render_sharing_page(client, form, error)
    await client.write(sharing.set_roster_page_settings, settings)
    visibility = "public" if settings.is_published else "private"
    return redirect_to(SHARING_PATH, f"Saved. Your roster page is {visibility}.")


@router.post(f"{SHARING_PATH}/shortlists")
async def create_shortlist(client: CurrentClient, form: SubmittedForm) -> Response:
    values = {name: form.get_text(name) for name in ("brand_name", "note")}
    form.require_field("brand_name", "Name the brand.")
    form.require_field("talents", "Choose at least one talent.")
    try:
        request = form.build_model(
            ShortlistRequest, {**values, "talents": form.list_values("talents")}
        )
        await client.write(sharing.create_shortlist, request)
    except (InvalidError, ConflictError) as error:
        return await _render_sharing_page(client, form, error)
    return redirect_to(SHARING_PATH, f"The shortlist for {request.brand_name} is ready to send.")


@router.post(f"{SHARING_PATH}/shortlists/{{shortlist_id}}/revoke")
async def revoke_shortlist(client: CurrentClient, shortlist_id: str) -> Response:
    await client.write(sharing.revoke_shortlist, shortlist_id)
    return redirect_to(SHARING_PATH, "Revoked. The link no longer works.")
