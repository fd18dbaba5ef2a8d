"""Routes for the people on the brand's side of a deal: its contact, its signer and those in Cc."""

from typing import Literal

from fastapi import APIRouter, Response

from zagent.actions.channels.mail import contacts
from zagent.actions.channels.mail.contacts import PersonSelector
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["rooms"])


class ParticipantOut(ResponseSchema):
    id: str
    name: str
    email: str | None
    kind: Literal["member", "cc", "copy"]


class Participants(ResponseSchema):
    participants: list[ParticipantOut]
    contact_id: str | None
    signer_id: str | None
    can_manage: bool


@router.get("/rooms/{room_id}/participants", summary="List the brand's participants")
async def list_participants(client: CurrentClient, room_id: str) -> Participants:
    return Participants.from_record(await client.read(contacts.list_room_participants, room_id))


@router.put("/rooms/{room_id}/contact", summary="Set the brand's contact")
async def set_contact(client: CurrentClient, room_id: str, body: PersonSelector) -> Participants:
    listing = await client.write(contacts.assign_deal_role, room_id, "contact", body)
    return Participants.from_record(listing)


@router.put("/rooms/{room_id}/signer", summary="Set the brand's signer")
async def set_signer(client: CurrentClient, room_id: str, body: PersonSelector) -> Participants:
    listing = await client.write(contacts.assign_deal_role, room_id, "signer", body)
    return Participants.from_record(listing)


@router.delete("/rooms/{room_id}/signer", summary="Clear the brand's signer")
async def clear_signer(client: CurrentClient, room_id: str) -> Participants:
    return Participants.from_record(await client.write(contacts.clear_signer, room_id))


@router.delete(
    "/rooms/{room_id}/participants/{participant_id}",
    summary="Remove a participant",
    status_code=204,
    response_class=Response,
)
async def remove_participant(client: CurrentClient, room_id: str, participant_id: str) -> None:
    await client.write(contacts.remove_participant, room_id, participant_id)
