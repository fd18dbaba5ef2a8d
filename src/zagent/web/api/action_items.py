"""The route that lists everything that awaits the caller."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter

from zagent.actions.queries.queue_entries import list_queue_entries
from zagent.web.api.leads import LeadOut, serialize_lead
from zagent.web.api.schemas import DraftOut, ResponseSchema
from zagent.web.client import CurrentClient
from zagent.web.layout import PageNumber

router = APIRouter(tags=["deals"])


class SenderOut(ResponseSchema):
    """The other party. `email` is a brand's contact's, and null for a talent."""

    name: str
    email: str | None


class ActionItemOut(ResponseSchema):
    """`id` is that of the decision, draft, offer, invoice or lead. A step has its offer's."""

    kind: Literal["decision", "draft", "offer", "step", "invoice", "lead", "unconfirmed_email"]
    id: str
    room_id: str | None
    account_handle: str
    account_name: str
    sender: SenderOut | None
    text: str
    created_at: datetime
    lead: LeadOut | None = None
    draft: DraftOut | None


class ActionItemsOut(ResponseSchema):
    action_items: list[ActionItemOut]
    has_more: bool


@router.get("/action-items", summary="List what awaits the caller")
async def list_action_items(
    client: CurrentClient, mine: bool = False, number: PageNumber = 1
) -> ActionItemsOut:
    """For an agency, `mine` keeps only the talents whom the caller manages."""
    entries, has_more = await client.read(list_queue_entries, number, mine)
    action_items = [
        ActionItemOut.from_record(entry).model_copy(
            update={"lead": entry.lead_card and serialize_lead(entry.lead_card)}
        )
        for entry in entries
    ]
    return ActionItemsOut(action_items=action_items, has_more=has_more)
