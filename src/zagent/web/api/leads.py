"""The routes for leads and blocked senders."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from zagent.actions.queries import leads as lead_queries
from zagent.domain.channels.channels import MAX_TALENTS_PER_EMAIL, LeadSource, LeadState
from zagent.domain.core.values import Name, Prose, Value
from zagent.web.api.pipeline import BrandHistoryOut
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient
from zagent.web.layout import PageNumber
lazy from zagent.actions.channels.mail import lead_assignment, leads, sender_blocks

router = APIRouter(tags=["leads"])


class FraudSignOut(ResponseSchema):
    """`basis` is how it was found. A serious sign stops the agent from accepting terms."""

    code: str
    text: str
    basis: Literal["check", "word_list", "model"]
    is_serious: bool


class LeadDealOut(ResponseSchema):
    room_id: str
    talent_handle: str


class LeadOut(ResponseSchema):
    """`deals` lists the rooms that a `withheld` email can be routed to."""

    id: str
    state: LeadState
    source: LeadSource
    room_id: str | None
    account_handle: str
    name: str
    email: str
    subject: str
    text: str
    is_verified: bool
    verification: str
    signs: list[FraudSignOut]
    deals: list[LeadDealOut]
    brand_history: BrandHistoryOut | None
    created_at: datetime


class LeadsOut(ResponseSchema):
    leads: list[LeadOut]
    has_more: bool


class LeadAssignment(Value):
    talents: Annotated[list[Name], Field(description="Handles of talents on the roster.")]


class LeadExcerpt(Value):
    room_id: Name
    text: Prose = ""
    include_files: bool = False


class LeadRouting(Value):
    excerpts: Annotated[list[LeadExcerpt], Field(max_length=MAX_TALENTS_PER_EMAIL)]


class LeadRoomsOut(ResponseSchema):
    room_ids: list[str]


class LeadDismissal(Value):
    dismissed: bool = True


class NewBlock(Value):
    scope: Literal["talent", "agency"] | None = None
    whole_domain: bool = False


class BlockOut(ResponseSchema):
    """`sender` is an address or a domain. An agency's block covers its whole roster."""

    id: str
    account_id: str
    sender: str
    created_at: datetime


class BlocksOut(ResponseSchema):
    blocks: list[BlockOut]
    has_more: bool


def serialize_lead(card: lead_queries.LeadCard) -> LeadOut:
    lead, history = card.lead, card.brand_history
    return LeadOut(
        id=lead.id,
        state=lead.state,
        source=lead.source,
        room_id=lead.room_id,
        account_handle=card.account.handle,
        name=lead.name,
        email=lead.address,
        subject=lead.subject,
        text=lead.text,
        is_verified=lead.sender_verification.is_verified,
        verification=lead.verification,
        signs=[FraudSignOut(**sign) for sign in lead.signs],
        deals=[LeadDealOut(room_id=id, talent_handle=talent.handle) for id, talent in card.deals],
        brand_history=BrandHistoryOut.from_record(history) if history else None,
        created_at=lead.created_at,
    )


@router.get("/leads", summary="List leads")
async def list_leads(
    client: CurrentClient, state: LeadState | None = None, number: PageNumber = 1
) -> LeadsOut:
    """`state` defaults to `new` for an agency, and to `assigned` for a talent."""
    cards = (await client.read(lead_queries.list_leads, state, number)).cards
    return LeadsOut(leads=list(map(serialize_lead, cards.items)), has_more=cards.has_more)


@router.post("/leads/{lead_id}/assign", summary="Assign a lead to a talent")
async def assign_lead(client: CurrentClient, lead_id: str, body: LeadAssignment) -> LeadRoomsOut:
    room_ids = await lead_assignment.assign_lead(
        client.services, client.authenticate_actor, lead_id, body.talents
    )
    return LeadRoomsOut(room_ids=room_ids)


@router.post("/leads/{lead_id}/route", summary="Divide a withheld email among talents")
async def route_lead(client: CurrentClient, lead_id: str, body: LeadRouting) -> LeadRoomsOut:
    """Divide a withheld email. Each `text` may only leave out words of the email."""
    excerpts = [lead_assignment.EmailExcerpt(**excerpt.model_dump()) for excerpt in body.excerpts]
    room_ids = await lead_assignment.route_withheld_email(
        client.services, client.authenticate_actor, lead_id, excerpts
    )
    return LeadRoomsOut(room_ids=room_ids)


@router.post("/leads/{lead_id}/dismiss", summary="Dismiss a lead", status_code=204)
async def dismiss_lead(
    client: CurrentClient, lead_id: str, body: LeadDismissal | None = None
) -> None:
    await client.write(leads.set_lead_dismissed, lead_id, body is None or body.dismissed)


@router.post("/leads/{lead_id}/block", summary="Block a lead's sender")
async def block_sender(
    client: CurrentClient, lead_id: str, body: NewBlock | None = None
) -> BlockOut:
    """`scope` defaults to the kind of account that the caller acts as."""
    options = body or NewBlock()
    return BlockOut.from_record(
        await client.write(
            sender_blocks.block_lead_sender, lead_id, options.scope, options.whole_domain
        )
    )


@router.get("/blocks", summary="List blocked senders")
async def list_blocks(client: CurrentClient, number: PageNumber = 1) -> BlocksOut:
    page = await client.read(lead_queries.list_blocks, number)
    blocks = [BlockOut.from_record(block) for block, _ in page.items]
    return BlocksOut(blocks=blocks, has_more=page.has_more)


@router.delete("/blocks/{block_id}", summary="Unblock a sender", status_code=204)
async def remove_block(client: CurrentClient, block_id: str) -> None:
    await client.write(sender_blocks.remove_block, block_id)
