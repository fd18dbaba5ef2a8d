"""Routes for a room's deal mandate, which only the talent's side can reach."""

from fastapi import APIRouter
from pydantic import Field

from zagent.actions.deals import deal_mandate_changes
from zagent.domain.mandates.instructions import DealLimits, DealMandate
from zagent.domain.terms.terms import Terms
from zagent.web.client import CurrentClient

router = APIRouter(prefix="/rooms/{room_id}/mandate", tags=["mandate"])


class DealMandateChange(DealLimits):
    terms: Terms | None = Field(
        default=None,
        description="The package that the caller saw. If any term but the fee differs, 409.",
    )


@router.get("", summary="Get one deal's ask and floor", response_model_exclude_none=True)
async def get_deal_mandate(client: CurrentClient, room_id: str) -> DealMandate:
    return await client.read(deal_mandate_changes.get_deal_mandate, room_id)


@router.put("", summary="Set one deal's ask and floor", response_model_exclude_none=True)
async def put_deal_mandate(
    client: CurrentClient, room_id: str, body: DealMandateChange
) -> DealMandate:
    return await client.write(deal_mandate_changes.set_deal_mandate, room_id, body, body.terms)


@router.delete("", summary="Remove one deal's ask and floor", status_code=204)
async def delete_deal_mandate(client: CurrentClient, room_id: str) -> None:
    await client.write(deal_mandate_changes.delete_deal_mandate, room_id)
