"""A talent's public page. Viewing it stores nothing; the first message creates the room."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Response

from zagent.actions.accounts.accounts import get_public_profile, get_public_talent
from zagent.actions.accounts.credentials import authenticate_actor
from zagent.actions.conversations import messages
from zagent.actions.core.authorization import Actor
from zagent.actions.deals import guests
from zagent.actions.media_kits.documents import render_kit_pdf
from zagent.actions.media_kits.media_kits import load_public_kit
from zagent.actions.media_kits.photos import get_public_photo
from zagent.actions.queries.panes import load_z_link_page
from zagent.domain.core.errors import ConflictError, InvalidError, ProblemError, RateLimitedError
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.web.client import SESSION_COOKIE, Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_public_page
from zagent.web.pages.panes import build_conversation_path, parse_client_id, parse_message_form
from zagent.web.proposal_form import submit_proposal_form
from zagent.web.terms_form import build_terms_form
lazy from zagent.gateways.share_image import render_share_image

router = APIRouter(prefix="/z/{handle}")


async def _render_profile_page(
    client: Client,
    handle: str,
    force_new: bool,
    form: FormState | None = None,
    error: ProblemError | None = None,
    package_index: str = "",
) -> Response:
    def load_context(tx: Transaction, actor: Actor | None) -> TemplateContext:
        talent, currency, summaries = load_z_link_page(tx, actor, handle)
        is_message_form = form is not None and "text" in form
        public_kit = load_public_kit(tx, get_public_talent(tx, handle))
        packages = {str(index): item for index, item in enumerate(public_kit.packages)}
        package = packages.get(package_index)
        initial_form = build_terms_form(package.terms if package else Terms(), currency)
        return {
            "public_kit": public_kit,
            "package": package,
            "talent": talent,
            "room_links": [(room, build_conversation_path(room.id)) for room in summaries],
            # A booked room takes no proposal, so the forms start a new deal.
            "force_new": bool(summaries) and (force_new or summaries[0].stage == "BOOKED"),
            "link": f"{tx.settings.public_url}/z/{talent.handle}",
            "has_model": bool(tx.settings.model),
            "text": form.get_text("text") if form else "",
            "form": form if form and not is_message_form else initial_form,
            "message_problem": error if is_message_form else None,
            "problem": None if is_message_form else error,
        }

    return await render_public_page(
        client, "rooms/z_link.html", load_context, error.status if error else 200
    )


async def _start_conversation(
    client: Client,
    handle: str,
    form: FormState,
    first_action: Callable[[Transaction, Actor, str], object],
) -> Response:
    """Open the room, run `first_action` in it and redirect to its chat.

    Both run in one transaction, so a rejected action leaves no guest account or room.
    """

    force_new = bool(form.get_text("force_new"))

    def open_room_and_run_action(tx: Transaction) -> tuple[str, str | None]:
        actor = client.find_actor(tx)
        room, token = guests.open_deal_room(
            tx,
            actor,
            handle,
            client.ip_address,
            force_new=force_new,
            client_id=form.get_text("client_id"),
        )
        first_action(tx, actor or authenticate_actor(tx, token or ""), room.id)
        return room.id, token

    try:
        room_id, token = await client.services.db.write(open_room_and_run_action)
    except (InvalidError, ConflictError, RateLimitedError) as error:
        return await _render_profile_page(client, handle, force_new, form, error)
    response = redirect_to(f"{build_conversation_path(room_id)}#chat")
    if token:
        client.set_cookie(response, SESSION_COOKIE, token)
    return response


@router.api_route("", methods=["GET", "HEAD"])
async def show_profile_page(
    client: CurrentClient, handle: str, new: str = "", package: str = ""
) -> Response:
    with client.meter_rendering():
        return await _render_profile_page(client, handle, bool(new), package_index=package)


@router.get("/photo.jpg")
async def serve_photo(client: CurrentClient, handle: str) -> Response:
    photo = await client.services.db.read(get_public_photo, handle)
    return Response(photo, media_type="image/jpeg", headers={"Cache-Control": "max-age=3600"})


@router.get("/media-kit.pdf")
async def serve_media_kit_pdf(client: CurrentClient, handle: str) -> Response:
    talent = await client.services.db.read(get_public_profile, handle)
    headers = {"Content-Disposition": f'inline; filename="{talent.handle}-media-kit.pdf"'}
    with client.meter_rendering():
        document = await render_kit_pdf(client.services, handle)
    return Response(document, media_type="application/pdf", headers=headers)


@router.post("/messages")
async def submit_first_message(client: CurrentClient, handle: str, form: SubmittedForm) -> Response:
    def post_message(tx: Transaction, actor: Actor, room_id: str) -> None:
        message = parse_message_form(form)
        messages.post_message(tx, actor, room_id, message.text, message.client_id)

    return await _start_conversation(client, handle, form, post_message)


@router.post("/proposals")
async def submit_first_proposal(
    client: CurrentClient, handle: str, form: SubmittedForm
) -> Response:
    def submit_proposal(tx: Transaction, actor: Actor, room_id: str) -> None:
        submit_proposal_form(tx, actor, room_id, form, parse_client_id(form))

    return await _start_conversation(client, handle, form, submit_proposal)


def _render_preview_image(name: str, handle: str) -> bytes:
    # A wrapper, so that the lazy import is resolved in the worker thread.
    return render_share_image(name, handle)


@router.get("/preview.png")
async def serve_preview_image(client: CurrentClient, handle: str) -> Response:
    talent = await client.services.db.read(get_public_profile, handle)
    with client.meter_rendering():
        image = await asyncio.to_thread(_render_preview_image, talent.name, talent.handle)
    return Response(image, media_type="image/png", headers={"Cache-Control": "max-age=3600"})
