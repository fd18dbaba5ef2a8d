"""The calendar feed, and the page on which a user creates or revokes its URL."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Form, Response

from zagent.actions.accounts import calendar_feeds
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.calendar_feed import load_calendar_feed
from zagent.actions.queries.lists import has_colleagues
from zagent.gateways.calendar_feed import write_calendar
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.layout import TemplateContext, redirect_to, render_page

router = APIRouter()

_PAGE_PATH = "/dashboard/calendar/feed"


async def _render_feed_page(client: Client, feed_url: str | None = None) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "feed": calendar_feeds.get_feed_status(tx, actor),
            "feed_url": feed_url,
            "has_colleagues": has_colleagues(tx, actor),
        }

    return await render_page(client, "dashboard/calendar_feed.html", load_context)


@router.get(_PAGE_PATH)
async def show_feed_page(client: CurrentClient) -> Response:
    return await _render_feed_page(client)


@router.post(_PAGE_PATH)
async def create_feed(client: CurrentClient, mine: Annotated[bool, Form()] = False) -> Response:
    return await _render_feed_page(client, await client.write(calendar_feeds.create_feed, mine))


@router.post(f"{_PAGE_PATH}/revoke")
async def revoke_feed(client: CurrentClient) -> Response:
    await client.write(calendar_feeds.revoke_feed)
    return redirect_to(_PAGE_PATH, "The link no longer works.")


@router.get("/calendar/{secret}/feed.ics")
async def download_feed(client: CurrentClient, secret: str) -> Response:
    with client.meter_rendering():
        feed = await client.services.db.read(load_calendar_feed, secret)
        content = await asyncio.to_thread(write_calendar, feed.name, feed.events, feed.generated_at)
    headers = {"Cache-Control": "no-store", "X-Robots-Tag": "noindex"}
    return Response(content, headers=headers, media_type="text/calendar")
