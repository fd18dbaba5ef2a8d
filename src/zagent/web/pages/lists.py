"""The Conversations page and the Offers & Deals page."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from zagent.actions.core.authorization import Actor
from zagent.actions.queries import lists
from zagent.domain.deals.offer import Stage, format_status_label
from zagent.domain.terms.terms import describe_term
from zagent.store.core.transaction import Transaction
from zagent.store.queries.dashboard import ConversationFilter
from zagent.store.queries.offer_lists import OfferFilter, OfferGroup
from zagent.web.client import CurrentClient
from zagent.web.layout import PageNumber, TemplateContext, render_page

router = APIRouter()

SearchQuery = Annotated[str, Query(alias="q", max_length=200)]


def _parse_offer_filter(
    group: OfferGroup = "all", search: SearchQuery = "", real: bool = False
) -> OfferFilter:
    return OfferFilter(group, search.strip(), with_demos=not real)


OfferFilterQuery = Annotated[OfferFilter, Depends(_parse_offer_filter)]


def _limit_to_manager(offer_filter: OfferFilter, actor: Actor, mine: bool) -> OfferFilter:
    return replace(offer_filter, manager_id=lists.get_manager_id(actor, mine))


@router.get("/dashboard/conversations")
async def show_conversations_page(
    client: CurrentClient,
    show: ConversationFilter = "all",
    stage: Stage | Literal[""] = "",
    search: SearchQuery = "",
    mine: bool = False,
    number: PageNumber = 1,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "conversation_page": lists.list_conversations(
                tx, actor, show, stage or None, search.strip(), number, mine
            ),
            "query": {"show": show, "stage": stage, "q": search, "mine": int(mine)},
            "has_colleagues": lists.has_colleagues(tx, actor),
            "public_url": tx.settings.public_url,
        }

    return await render_page(client, "dashboard/conversations.html", load_context)


@router.get("/dashboard/offers")
async def show_offers_page(
    client: CurrentClient,
    offer_filter: OfferFilterQuery,
    currency: str = "",
    mine: bool = False,
    number: PageNumber = 1,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        managed_filter = _limit_to_manager(offer_filter, actor, mine)
        earnings = (
            {
                summary.currency: summary
                for summary in lists.calculate_earnings(tx, actor, managed_filter.manager_id)
            }
            if number == 1
            else {}
        )
        return {
            "offer_page": lists.list_offers(tx, actor, managed_filter, number),
            "has_colleagues": lists.has_colleagues(tx, actor),
            "describe_term": describe_term,
            "format_status_label": format_status_label,
            "currencies": list(earnings),
            "earnings": earnings.get(currency) or next(iter(earnings.values()), None),
            "query": {
                "group": offer_filter.group,
                "q": offer_filter.search,
                "real": int(not offer_filter.with_demos),
                "mine": int(mine),
            },
        }

    return await render_page(client, "dashboard/offers.html", load_context)


@router.get("/dashboard/offers.csv")
async def download_offers_csv(
    client: CurrentClient, offer_filter: OfferFilterQuery, mine: bool = False
) -> Response:
    def export_offers(tx: Transaction, actor: Actor) -> bytes:
        return lists.export_offers_csv(tx, actor, _limit_to_manager(offer_filter, actor, mine))

    headers = {"Content-Disposition": 'attachment; filename="offers.csv"'}
    await client.services.db.read(client.authenticate_actor)  # Selects the account to charge.
    with client.meter_rendering():
        return Response(await client.read(export_offers), 200, headers, "text/csv")
