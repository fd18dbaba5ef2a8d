"""Routes for a brand's campaigns, a deal's budget and talent search."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query

from zagent.actions.campaigns import budgets, manage, talents
from zagent.domain.accounts.accounts import Profile
from zagent.domain.campaigns import Budget, CampaignDetails
from zagent.domain.core.errors import NotFoundError
from zagent.domain.core.values import Name, Value
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient
from zagent.web.layout import PageNumber

router = APIRouter(tags=["campaigns"])

SearchQuery = Annotated[str, Query(max_length=200)]


class CampaignOut(CampaignDetails):
    id: str
    status: Literal["open", "closed"]
    committed: int
    left: int
    committed_in_other_currencies: dict[str, int]


class Campaigns(ResponseSchema):
    campaigns: list[CampaignOut]
    has_more: bool


class Link(Value):
    campaign_id: Name | None


class DealBudgetOut(ResponseSchema):
    campaign: CampaignOut | None
    warning: str | None


class TalentOut(ResponseSchema):
    name: str
    handle: str
    profile: Profile
    is_demo: bool


class Talents(ResponseSchema):
    talents: list[TalentOut]
    has_more: bool


def _serialize_campaign(budget: Budget) -> CampaignOut:
    return CampaignOut(
        **dict(budget.campaign.details),
        id=budget.campaign.id,
        status=budget.campaign.status,
        committed=budget.committed_amount,
        left=budget.remaining_amount,
        committed_in_other_currencies=budget.fees_in_other_currencies,
    )


@router.get("/campaigns", summary="List campaigns")
async def list_campaigns(client: CurrentClient, page: PageNumber = 1) -> Campaigns:
    budget_page = await client.read(manage.list_campaigns, page)
    return Campaigns(
        campaigns=[_serialize_campaign(budget) for budget in budget_page.items],
        has_more=budget_page.has_more,
    )


@router.post("/campaigns", summary="Create a campaign", status_code=201)
async def create_campaign(client: CurrentClient, body: CampaignDetails) -> CampaignOut:
    return _serialize_campaign(await client.write(manage.save_campaign, body))


@router.get("/campaigns/{campaign_id}", summary="Get a campaign")
async def get_campaign(client: CurrentClient, campaign_id: str) -> CampaignOut:
    return _serialize_campaign(await client.read(manage.get_campaign, campaign_id))


@router.put("/campaigns/{campaign_id}", summary="Update a campaign", name="change_campaign")
async def update_campaign(
    client: CurrentClient, campaign_id: str, body: CampaignDetails
) -> CampaignOut:
    return _serialize_campaign(await client.write(manage.save_campaign, body, campaign_id))


@router.post("/campaigns/{campaign_id}/close", summary="Close a campaign")
async def close_campaign(client: CurrentClient, campaign_id: str) -> CampaignOut:
    return _serialize_campaign(await client.write(manage.set_campaign_open, campaign_id, False))


@router.post("/campaigns/{campaign_id}/reopen", summary="Reopen a campaign")
async def reopen_campaign(client: CurrentClient, campaign_id: str) -> CampaignOut:
    return _serialize_campaign(await client.write(manage.set_campaign_open, campaign_id, True))


@router.get(
    "/rooms/{room_id}/campaign",
    summary="Check a deal against its campaign's budget",
    name="deal_budget",
)
async def get_deal_budget(client: CurrentClient, room_id: str) -> DealBudgetOut:
    """For the room's brand only. Read `warning` before approving the offer."""
    budget_status = await client.read(budgets.find_deal_budget, room_id)
    if budget_status is None:
        raise NotFoundError("room")
    campaign = _serialize_campaign(budget_status.budget) if budget_status.budget else None
    return DealBudgetOut(campaign=campaign, warning=budget_status.warning)


@router.put("/rooms/{room_id}/campaign", summary="Link a room to a campaign", name="link_room")
async def link_room_to_campaign(client: CurrentClient, room_id: str, body: Link) -> DealBudgetOut:
    await client.write(budgets.assign_room_to_campaign, room_id, body.campaign_id)
    return await get_deal_budget(client, room_id)


@router.get("/talents", summary="Search for talents")
async def search_talents(
    client: CurrentClient, q: SearchQuery = "", page: PageNumber = 1
) -> Talents:
    talent_page = await client.read(talents.search_talents, q, page)
    return Talents.from_record({"talents": talent_page.items, "has_more": talent_page.has_more})
