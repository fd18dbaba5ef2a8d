"""Page rendering in the shared layout: current account, navigation and flash message."""

from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from zagent.actions.core.authorization import Actor, authorize_account
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.core.errors import NotFoundError
from zagent.store.core.transaction import Transaction
from zagent.store.queries import dashboard
from zagent.store.users import list_user_accounts
from zagent.web.client import Client
from zagent.web.page_account import add_account_to_forms
from zagent.web.templating import render_request_template

FLASH_COOKIE = "zagent_flash"
TemplateContext = dict[str, Any]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=1_000_000)]

_NAVIGATION_BY_ROLE = {
    "talent": (
        ("/dashboard", "Needs you", "inbox"),
        ("/dashboard/conversations", "Conversations", "chat"),
        ("/dashboard/offers", "Offers", "offer"),
        ("/dashboard/calendar", "Calendar", "calendar"),
        ("/money", "Money", "card"),
        ("/dashboard/mandate", "Mandate", "sliders"),
        ("/dashboard/media-kit", "Media kit", "file"),
        ("/dashboard/leads", "Leads", "mail"),
        ("/dashboard/personalize", "Personalize", "spark"),
        ("/account", "Account", "user"),
    ),
    "brand": (
        ("/dashboard", "Needs you", "inbox"),
        ("/dashboard/conversations", "Conversations", "chat"),
        ("/dashboard/offers", "Offers", "offer"),
        ("/dashboard/campaigns", "Campaigns", "campaign"),
        ("/talents", "Find talent", "search"),
        ("/dashboard/personalize", "Personalize", "spark"),
        ("/account", "Account", "user"),
    ),
    "agency": (
        ("/dashboard", "Queue", "inbox"),
        ("/dashboard/conversations", "Conversations", "chat"),
        ("/dashboard/offers", "Offers", "offer"),
        ("/agency/roster", "Roster", "people"),
        ("/dashboard/personalize", "Your agent", "spark"),
        ("/money", "Money", "card"),
        ("/dashboard/leads", "Leads", "mail"),
        ("/account", "Account", "user"),
    ),
    "operator": (
        ("/z-agent/ops", "Operations", "chart"),
        ("/z-agent/playground", "Playground", "chat"),
        ("/z-agent/agents", "Agents", "spark"),
        ("/z-agent/disputes", "Disputes", "flag"),
        ("/account", "Account", "user"),
    ),
}


def _load_layout_context(tx: Transaction, actor: Actor | None, path: str) -> TemplateContext:
    if actor is None or actor.account.role == "guest":
        return {}
    account = authorize_account(tx, actor).account
    navigation_items = _NAVIGATION_BY_ROLE[account.role]
    current_href = max(
        (href for href, *_ in navigation_items if path.startswith(href)), key=len, default=None
    )
    user_id = actor.user.id if actor.user and not actor.acting_for else None
    counts = (
        (0, 0)
        if account.role == "operator"
        else dashboard.count_pending_and_unread(tx, account, user_id)
    )
    badges = dict(zip(("/dashboard", "/dashboard/conversations"), counts, strict=True))
    return {
        "viewer": actor.account,
        "account": account,
        "own_accounts": list_user_accounts(tx, actor.user.id) if actor.user else [],
        "unread": counts[1],
        "acting_for": account.name if actor.acting_for else None,
        "banner": "This is a demo account." if account.is_demo else None,
        "nav": [
            {
                "href": href,
                "label": label,
                "icon": icon,
                "badge": badges.get(href),
                "current": href == current_href,
            }
            for href, label, icon in navigation_items
        ],
    }


async def render_page(
    client: Client,
    template: str,
    load_context: Callable[[Transaction, Actor], TemplateContext],
    status: int = 200,
) -> HTMLResponse:
    """Render `template` for an authenticated client.

    `load_context` runs in a read transaction and returns the template context.
    """
    return await render_public_page(
        client,
        template,
        lambda tx, actor: load_context(tx, actor or client.authenticate_actor(tx)),
        status,
    )


async def render_public_page(
    client: Client,
    template: str,
    load_context: Callable[[Transaction, Actor | None], TemplateContext],
    status: int = 200,
) -> HTMLResponse:
    """Render `template` for any client. `load_context` receives None for an anonymous one."""
    request = client.request
    flash = unquote(request.cookies.get(FLASH_COOKIE, "")) or None

    def load_page_context(tx: Transaction) -> TemplateContext | HTMLResponse:
        actor = client.find_actor(tx)
        try:
            layout_context = _load_layout_context(tx, actor, request.url.path)
        except NotFoundError:
            if actor is None or "x-acting-for" in request.headers:
                raise
            return _redirect_to_own_account(actor.account)
        return {**layout_context, "flash": flash, **load_context(tx, actor)}

    page_context = await client.services.db.read(load_page_context)
    if isinstance(page_context, HTMLResponse):
        return page_context
    html = render_request_template(request, template, **page_context)
    if viewer := page_context.get("viewer"):
        html = add_account_to_forms(html, viewer.id)
    response = HTMLResponse(html, status)
    if flash:
        response.delete_cookie(FLASH_COOKIE)
    return response


def redirect_to(path: str, flash: str | None = None) -> RedirectResponse:
    """Return a 303 redirect to `path`. `flash` is displayed once, on the next page."""
    response = RedirectResponse(path, 303)
    if flash:
        _set_flash_cookie(response, flash)
    return response


def _set_flash_cookie(response: Response, text: str) -> None:
    response.set_cookie(FLASH_COOKIE, quote(text[:300]), max_age=30, httponly=True)


def _redirect_to_own_account(account: Account) -> HTMLResponse:
    """Redirect to the dashboard of `account`, because the URL's account is inaccessible.

    The page was requested for another account, so it must not be rendered for this one.
    """
    response = HTMLResponse("", 303, {"Location": build_account_path(account.handle, "/dashboard")})
    reason = (
        "You can no longer act for that talent"
        if account.role == "agency"
        else "That link is for an account that you cannot open"
    )
    _set_flash_cookie(response, f"{reason}, so you are back in your own account.")
    return response
