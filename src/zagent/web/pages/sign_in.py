"""Pages to request and redeem a sign-in link."""

import re

from fastapi import APIRouter, Response

from zagent.actions.accounts import authentication
from zagent.actions.accounts.authentication import SignIn, SignInResult
from zagent.actions.accounts.credentials import sign_out
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.linked_accounts import find_linked_account
from zagent.domain.core.errors import InvalidError, ProblemError, RateLimitedError
from zagent.store.core.transaction import Transaction
from zagent.web.client import SESSION_COOKIE, Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import TemplateContext, redirect_to, render_public_page
from zagent.web.pages.panes import build_conversation_path

router = APIRouter(prefix="/sign-in")

_SIGN_UP_ROLES = ("talent", "brand", "agency")
_OTHER_ACCOUNT_MESSAGE = "You are signed in. That conversation belongs to another account."


def _parse_sign_in_form(form: FormState, email: str) -> SignIn:
    role = form.get_text("role") if form.get_text("role") in _SIGN_UP_ROLES else None
    return form.build_model(
        SignIn, {"email": email, "name": form.get_text("name") or None, "role": role}
    )


async def _render_sign_in_page(
    client: Client, form: FormState, error: ProblemError | None = None, is_link_sent: bool = False
) -> Response:
    has_mail = bool(client.services.settings.smtp_url)
    context = {"form": form, "problem": error, "is_link_sent": is_link_sent, "has_mail": has_mail}
    status = error.status if error else 200
    return await render_public_page(client, "sign_in/request_link.html", lambda *_: context, status)


@router.get("")
async def show_sign_in_page(client: CurrentClient) -> Response:
    form = FormState(client.request.query_params.multi_items())
    actor = await client.services.db.read(client.find_actor)
    if actor and actor.account.role != "guest":
        return redirect_to(sanitize_redirect_path(form.get_text("next")))
    return await _render_sign_in_page(client, form)


@router.post("")
async def request_sign_in_link(client: CurrentClient, form: SubmittedForm) -> Response:
    form.require_field("email", "Write your email address.")
    try:
        request = _parse_sign_in_form(form, form.get_text("email"))
        next_path = sanitize_redirect_path(form.get_text("next"), "")
        await client.services.db.write(
            lambda tx: authentication.request_sign_in(
                tx, request, client.ip_address, client.find_actor(tx), next_path or None
            )
        )
    except (InvalidError, RateLimitedError) as error:
        return await _render_sign_in_page(client, form, error)
    return await _render_sign_in_page(client, form, is_link_sent=True)


async def _render_link_page(client: Client, secret: str, form: FormState | None = None) -> Response:
    def load_context(tx: Transaction, _: Actor | None) -> TemplateContext:
        target = authentication.preview_sign_in_link(tx, secret)
        prefilled_values = ((name, target.link.data.get(name) or "") for name in ("name", "role"))
        return {"target": target, "form": form or FormState(prefilled_values)}

    try:
        return await render_public_page(
            client, "sign_in/link.html", load_context, 422 if form else 200
        )
    except InvalidError as error:
        return await _render_sign_in_page(client, FormState(), error)


@router.get("/{secret}")
async def show_sign_in_link_page(client: CurrentClient, secret: str) -> Response:
    return await _render_link_page(client, secret)


def _choose_redirect_target(
    tx: Transaction, sign_in_result: SignInResult
) -> tuple[str, str | None]:
    """Return the path to open after sign-in, and an optional flash message."""
    needs_onboarding = sign_in_result.is_new and sign_in_result.account.role != "operator"
    default_path = "/onboarding" if needs_onboarding else "/dashboard"
    path = sanitize_redirect_path(sign_in_result.next_path, default_path)
    if room_match := re.match(build_conversation_path(r"(\w+)"), path):
        actor = Actor(sign_in_result.account, user=sign_in_result.user)
        if find_linked_account(tx, actor, {"room_id": room_match[1]}) is None:
            return default_path, _OTHER_ACCOUNT_MESSAGE
    return path, None


@router.post("/{secret}")
async def redeem_sign_in_link(client: CurrentClient, secret: str, form: SubmittedForm) -> Response:
    def create_session(tx: Transaction) -> SignInResult:
        target = authentication.preview_sign_in_link(tx, secret)
        details = None
        if target.account is None and not target.link.data.get("is_participant"):
            form.require_field("name", "Write your name, or your company’s.")
            if form.get_text("role") not in _SIGN_UP_ROLES:
                form.errors["role"] = "Choose one."
            details = _parse_sign_in_form(form, target.email or "")
        actor = client.find_actor(tx)
        sign_in_result = authentication.consume_sign_in_link(tx, secret, details, actor)
        if actor and actor.account.role != "guest" and client.secret:
            sign_out(tx, client.secret)
        return sign_in_result

    try:
        sign_in_result = await client.services.db.write(create_session)
    except InvalidError:
        return await _render_link_page(client, secret, form)
    response = redirect_to(*await client.services.db.read(_choose_redirect_target, sign_in_result))
    client.set_cookie(response, SESSION_COOKIE, sign_in_result.session)
    return response
