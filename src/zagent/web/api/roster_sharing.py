"""Routes for an agency's public roster page and its shortlists."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel

from zagent.actions.agencies import sharing
from zagent.domain.media_kits.rosters import RosterPageSettings, Shortlist, ShortlistRequest
from zagent.web.client import Client, CurrentClient

router = APIRouter(tags=["media kits"])


class ShortlistResponse(BaseModel):
    id: str
    brand_name: str
    note: str
    link: str
    created_at: datetime


class ShortlistsResponse(BaseModel):
    shortlists: list[ShortlistResponse]


def _build_response(client: Client, shortlist: Shortlist) -> ShortlistResponse:
    return ShortlistResponse(
        id=shortlist.id,
        brand_name=shortlist.brand_name,
        note=shortlist.note,
        link=f"{client.services.settings.public_url}{shortlist.path}",
        created_at=shortlist.created_at,
    )


@router.get("/roster-page", summary="Get the roster page's settings")
async def get_roster_page_settings(client: CurrentClient) -> RosterPageSettings:
    return await client.read(sharing.get_roster_page_settings)


@router.put("/roster-page", summary="Replace the roster page's settings")
async def set_roster_page_settings(
    client: CurrentClient, body: RosterPageSettings
) -> RosterPageSettings:
    return await client.write(sharing.set_roster_page_settings, body)


@router.get("/shortlists", summary="List shortlists")
async def list_shortlists(client: CurrentClient) -> ShortlistsResponse:
    shortlists = await client.read(sharing.list_shortlists)
    return ShortlistsResponse(shortlists=[_build_response(client, item) for item in shortlists])


@router.post("/shortlists", summary="Create a shortlist", status_code=201)
async def create_shortlist(client: CurrentClient, body: ShortlistRequest) -> ShortlistResponse:
    return _build_response(client, await client.write(sharing.create_shortlist, body))


@router.delete("/shortlists/{shortlist_id}", summary="Revoke a shortlist", status_code=204)
async def revoke_shortlist(client: CurrentClient, shortlist_id: str) -> None:
    await client.write(sharing.revoke_shortlist, shortlist_id)
