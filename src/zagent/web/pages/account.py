"""The account page: tokens, OAuth connections, signing out, export and deletion."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import ValidationError

from zagent.actions.accounts import oauth_consent, tokens
from zagent.actions.accounts.credentials import authenticate_actor, sign_out
from zagent.actions.accounts.tokens import NewToken
from zagent.actions.agencies import consent
from zagent.actions.core.authorization import Actor, is_account_owner
from zagent.actions.privacy import deletion
from zagent.domain.accounts.accounts import Scope
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.core.errors import ConflictError, InvalidError, UnauthenticatedError
from zagent.store.core.transaction import Transaction
from zagent.web.api.privacy import export_account
from zagent.web.client import SESSION_COOKIE, Client, CurrentClient
from zagent.web.layout import TemplateContext, redirect_to, render_page

router = APIRouter()

FormField = Annotated[str, Form()]


async def _render_account_page(
    client: Client, status: int = 200, **extra_context: object
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "tokens": [] if actor.acting_for else tokens.list_tokens(tx, actor),
            "connections": [] if actor.acting_for else oauth_consent.list_connections(tx, actor),
            "own_user": actor.user,
            "is_owner": is_account_owner(tx, actor),
            "has_agency_records": consent.has_agency_records(tx, actor),
            "public_url": tx.settings.public_url,
            **dict.fromkeys(("secret", "token_error", "label", "scope")),
            **extra_context,
        }

    return await render_page(client, "account/index.html", load_context, status)


def _redirect_and_clear_session(path: str, flash: str) -> Response:
    response = redirect_to(path, flash)
    response.delete_cookie(SESSION_COOKIE)
    return response


@router.get("/account")
async def show_account_page(client: CurrentClient) -> Response:
    return await _render_account_page(client)


@router.get("/account/switch")
async def show_account_switcher(client: CurrentClient) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        if actor.account.role == "guest":
            raise UnauthenticatedError("A guest has no account. Sign in first.")
        return {}

    return await render_page(client, "account/switch.html", load_context)


@router.post("/account/tokens")
async def create_token(
    client: CurrentClient, label: FormField = "", scope: Annotated[Scope, Form()] = "assistant"
) -> Response:
    try:
        _, secret = await client.write(tokens.create_token, NewToken(label=label, scope=scope))
    except ValidationError:
        error = "Give the token a name of up to 120 characters."
    except ConflictError as conflict:
        error = conflict.detail
    else:
        return await _render_account_page(client, secret=secret)
    return await _render_account_page(client, 422, token_error=error, label=label, scope=scope)


@router.post("/account/tokens/{token_id}/revoke")
async def revoke_token(client: CurrentClient, token_id: str) -> Response:
    await client.write(tokens.revoke_token, token_id)
    return redirect_to("/account", "The token is revoked, and no longer works.")


@router.post("/account/connections/{connection_id}/revoke")
async def revoke_connection(client: CurrentClient, connection_id: str) -> Response:
    await client.write(oauth_consent.revoke_connection, connection_id)
    return redirect_to("/account", "The connection is revoked, and no longer works.")


@router.post("/sign-out")
async def sign_out_current_session(client: CurrentClient) -> Response:
    await client.services.db.write(sign_out, client.secret or "")
    return _redirect_and_clear_session("/", "You are signed out.")


@router.post("/account/sign-out-everywhere")
async def sign_out_everywhere(client: CurrentClient) -> Response:
    await client.write(tokens.revoke_all_sessions)
    return _redirect_and_clear_session("/sign-in", "You are signed out on every device.")


router.get("/account/export")(export_account)


async def _render_deletion_page(
    client: Client, submitted_handle: str = "", error: str | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "deletion_blocker": deletion.find_deletion_blocker(tx, actor),
            "submitted_handle": submitted_handle,
            "error": error,
        }

    return await render_page(client, "account/delete.html", load_context, 422 if error else 200)


@router.get("/account/delete")
async def show_deletion_page(client: CurrentClient) -> Response:
    return await _render_deletion_page(client)


@router.post("/account/delete")
async def delete_account(client: CurrentClient, handle: FormField = "") -> Response:
    try:
        account_id = await client.write(deletion.delete_account, handle)
    except (InvalidError, ConflictError) as error:
        return await _render_deletion_page(client, handle, error.detail)
    await deletion.wait_for_erasure(client.services, account_id)
    try:
        remaining_actor = await client.services.db.read(authenticate_actor, client.secret or "")
    except UnauthenticatedError:
        return _redirect_and_clear_session("/", "Your account is deleted.")
    dashboard_path = build_account_path(remaining_actor.account.handle, "/dashboard")
    return redirect_to(dashboard_path, "The account is deleted.")
