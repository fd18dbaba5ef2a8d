"""The OAuth consent page. Only a user's click leaves this site, so it is no open redirect."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Response

from zagent.actions.accounts import oauth_clients, oauth_consent
from zagent.actions.accounts.oauth_consent import AuthorizationRequest
from zagent.actions.core.authorization import Actor
from zagent.domain.accounts.oauth import OAuthError, get_uri_host, is_loopback_uri
from zagent.domain.core.errors import ConflictError, UnauthenticatedError
from zagent.store.core.transaction import Transaction
from zagent.store.users import list_user_accounts
from zagent.web.client import Client, CurrentClient
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.middleware import BASE_CONTENT_SECURITY_POLICY
from zagent.web.page_account import AccountChangedError

router = APIRouter()

AuthorizationQuery = Annotated[AuthorizationRequest, Depends()]


def _build_callback_url(client: Client, request: AuthorizationRequest, **params: str) -> str:
    params["iss"] = client.services.settings.public_url
    if request.state is not None:
        params["state"] = request.state
    separator = "&" if "?" in request.redirect_uri else "?"
    return f"{request.redirect_uri}{separator}{urlencode(params)}"


def _get_consent_path(client: Client) -> str:
    return f"/oauth/authorize?{client.request.url.query}"


async def _render_consent_page(
    client: Client, request: AuthorizationRequest, conflict: str | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        prompt = oauth_consent.load_consent_prompt(tx, actor, request)
        is_document = oauth_clients.is_document_url(prompt.client.id)
        user_accounts = list_user_accounts(tx, actor.user.id) if actor.user else []
        return {
            "prompt": prompt,
            "own_user": actor.user,
            "publisher_host": get_uri_host(prompt.client.id) if is_document else None,
            "redirect_host": get_uri_host(request.redirect_uri),
            "is_loopback": is_loopback_uri(request.redirect_uri),
            "consent_path": _get_consent_path(client),
            "cancel_url": _build_callback_url(client, request, error="access_denied"),
            "conflict": conflict,
            # The layout's account switcher would discard the request, so the page has its own.
            "own_accounts": (),
            "other_accounts": [item for item in user_accounts if item.id != actor.account.id],
        }

    try:
        response = await render_page(
            client, "account/consent.html", load_context, 409 if conflict else 200
        )
    except OAuthError as error:
        context = {
            "message": error.detail,
            "redirect_host": get_uri_host(request.redirect_uri),
            "return_url": _build_callback_url(
                client, request, error=error.code, error_description=error.detail
            ),
        }
        return await render_page(client, "account/consent_error.html", lambda *_: context, 400)
    # Chromium applies `form-action` to every redirect, including those of the client's callback.
    response.headers["Content-Security-Policy"] = BASE_CONTENT_SECURITY_POLICY
    return response


@router.get("/oauth/authorize")
async def show_consent_page(client: CurrentClient, request: AuthorizationQuery) -> Response:
    if oauth_clients.is_document_url(request.client_id):
        await client.write(oauth_clients.consume_document_quota)
        document = await oauth_clients.fetch_client_document(request.client_id)
        await client.services.db.write(oauth_clients.save_client_document, document)
    return await _render_consent_page(client, request)


@router.post("/oauth/authorize")
async def approve_authorization(
    client: CurrentClient, request: AuthorizationQuery, fingerprint: Annotated[str, Form()] = ""
) -> Response:
    try:
        code = await client.write(oauth_consent.approve_authorization, request, fingerprint)
    except ConflictError as error:
        return await _render_consent_page(client, request, error.detail)
    except AccountChangedError:
        message = "This browser is now in another account, so nothing was connected."
        return redirect_to(_get_consent_path(client), message)
    except UnauthenticatedError:
        # The page that resubmits a form has the default `form-action`, so start again instead.
        if client.uses_cookie and fingerprint:
            return redirect_to(_get_consent_path(client))
        raise
    return redirect_to(_build_callback_url(client, request, code=code))
