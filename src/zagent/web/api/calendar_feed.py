"""Routes that create and revoke the caller's calendar feed."""

from datetime import datetime

from fastapi import APIRouter

from zagent.actions.accounts import calendar_feeds
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["commitments"])


class CalendarFeedOut(ResponseSchema):
    is_active: bool
    created_at: datetime | None
    is_managed_only: bool


class NewCalendarFeedOut(ResponseSchema):
    """`url` is a secret, and is returned only here."""

    url: str


@router.get("/calendar-feed", summary="Get the calendar feed")
async def get_calendar_feed(client: CurrentClient) -> CalendarFeedOut:
    return CalendarFeedOut.from_record(await client.read(calendar_feeds.get_feed_status))


@router.post("/calendar-feed", summary="Create or replace the feed's URL", status_code=201)
async def create_calendar_feed(client: CurrentClient, mine: bool = False) -> NewCalendarFeedOut:
    """The previous URL stops working. For an agency, `mine` keeps only the caller's talents."""
    return NewCalendarFeedOut(url=await client.write(calendar_feeds.create_feed, mine))


@router.delete("/calendar-feed", summary="Revoke the feed's URL", status_code=204)
async def revoke_calendar_feed(client: CurrentClient) -> None:
    await client.write(calendar_feeds.revoke_feed)
