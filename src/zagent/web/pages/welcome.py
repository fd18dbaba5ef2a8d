"""The landing page, and the welcome chat that determines a new user's role."""

from fastapi import APIRouter, Response

from zagent.actions.core.authorization import Actor
from zagent.actions.onboarding import interviews
from zagent.actions.queries.panes import load_pane_view_model
from zagent.domain.core.errors import InvalidError, RateLimitedError
from zagent.domain.core.values import Role, Text, Value
from zagent.domain.onboarding.interviews import SIGNUP_ROLES
from zagent.store.core.transaction import Transaction
from zagent.web.client import SESSION_COOKIE, Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_public_page

router = APIRouter()


class WelcomeMessageForm(Value):
    text: Text


async def _get_client_role(client: Client) -> Role:
    actor = await client.services.db.read(client.find_actor) if client.secret else None
    return actor.account.role if actor else "guest"


def redirect_with_session(client: Client, path: str, session: str | None) -> Response:
    """Redirect to `path`, setting the session cookie if this request created a guest `session`."""
    response = redirect_to(path)
    if session:
        client.set_cookie(response, SESSION_COOKIE, session)
    return response


async def _render_landing_page(client: Client, form: FormState, status: int = 200) -> Response:
    context = {"form": form, "has_model": bool(client.services.settings.model)}
    return await render_public_page(client, "onboarding/landing.html", lambda *_: context, status)


@router.get("/")
async def show_landing_page(client: CurrentClient) -> Response:
    role = await _get_client_role(client)
    if role == "guest":
        return await _render_landing_page(client, FormState())
    return redirect_to("/z-agent/ops" if role == "operator" else "/dashboard")


@router.post("/onboarding")
async def submit_welcome_message(client: CurrentClient, form: SubmittedForm) -> Response:
    try:
        form.require_field("text", "Write a few words, or choose below.")
        text = form.build_model(WelcomeMessageForm, {"text": form.get_text("text")}).text
        session = await client.services.db.write(
            lambda tx: interviews.post_welcome_message(
                tx, client.find_actor(tx), text, client.ip_address
            )
        )
    except (InvalidError, RateLimitedError) as error:
        form.errors["text"] = error.detail
        return await _render_landing_page(client, form, error.status)
    return redirect_with_session(client, "/onboarding", session)


@router.get("/onboarding")
async def show_role_selection_page(client: CurrentClient) -> Response:
    if (role := await _get_client_role(client)) != "guest":
        return redirect_to(f"/onboarding/{role}" if role in SIGNUP_ROLES else "/")

    def load_context(tx: Transaction, actor: Actor | None) -> TemplateContext:
        room = interviews.find_welcome_room(tx, actor)
        return {"pane": load_pane_view_model(tx, actor, room.id) if actor and room else None}

    return await render_public_page(client, "onboarding/choose.html", load_context)
