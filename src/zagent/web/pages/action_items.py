"""The dashboard home page, which lists the items that await the user's action."""

from fastapi import APIRouter, Response

from zagent.actions.core.authorization import Actor
from zagent.actions.queries.action_items import load_action_items
from zagent.actions.queries.lists import has_colleagues, has_roster
from zagent.domain.core.errors import ForbiddenError
from zagent.store.core.transaction import Transaction
from zagent.web.client import CurrentClient
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page

router = APIRouter()


@router.get("/dashboard")
async def show_dashboard_page(
    client: CurrentClient, mine: bool = False, number: PageNumber = 1
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "action_items": load_action_items(tx, actor, number, mine),
            "query": {"mine": int(mine)},
            "has_colleagues": has_colleagues(tx, actor),
            "has_roster": has_roster(tx, actor),
            "public_url": tx.settings.public_url,
        }

    try:
        return await render_page(client, "dashboard/action_items.html", load_context)
    except ForbiddenError:  # Raised only for operators.
        return redirect_to("/z-agent/ops")
