"""Routes to list, open and claim rooms, and to set their mode."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import StrictBool

from zagent.actions.deals import guests
from zagent.actions.queries.lists import list_room_summaries
from zagent.actions.rooms import rooms
from zagent.domain.core.values import Line, Name, Value
from zagent.domain.rooms.rooms import RoomMode
from zagent.web.api.schemas import ResponseSchema, RoomOut
from zagent.web.client import CurrentClient

router = APIRouter(tags=["rooms"])


class OpenRoom(Value):
    host: Name
    force_new: StrictBool = False


class Claim(Value):
    guest_token: Line


class Pause(Value):
    paused: StrictBool


class ModeChange(Value):
    mode: RoomMode


class RoomModeOut(RoomOut):
    mode: RoomMode


class Opened(ResponseSchema):
    id: str
    guest_token: str | None = None


class ListedRoomOut(RoomOut):
    started_on: date
    client_name: str | None
    package: str | None


class Rooms(ResponseSchema):
    rooms: list[ListedRoomOut]


@router.get("/rooms", summary="List rooms")
async def list_rooms(
    client: CurrentClient,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Rooms:
    return Rooms.from_record({"rooms": await client.read(list_room_summaries, limit, offset)})


@router.post("/rooms", summary="Open a room with a talent", response_model_exclude_none=True)
async def open_room(client: CurrentClient, body: OpenRoom) -> Opened:
    room, token = await client.services.db.write(
        lambda tx: guests.open_deal_room(
            tx, client.find_actor(tx), body.host, client.ip_address, force_new=body.force_new
        )
    )
    return Opened(id=room.id, guest_token=token)


@router.post("/rooms/{room_id}/claim", summary="Claim a guest's room")
async def claim_room(client: CurrentClient, room_id: str, body: Claim) -> RoomOut:
    return RoomOut.from_record(await client.write(guests.claim_room, room_id, body.guest_token))


@router.post("/rooms/{room_id}/pause", summary="Pause or resume the agent")
async def pause_agent(client: CurrentClient, room_id: str, body: Pause) -> RoomOut:
    return RoomOut.from_record(await client.write(rooms.set_agent_paused, room_id, body.paused))


@router.get("/rooms/{room_id}/mode", summary="Get a room's mode")
async def get_room_mode(client: CurrentClient, room_id: str) -> RoomModeOut:
    return RoomModeOut.from_record(await client.read(rooms.get_hosted_room, room_id))


@router.put("/rooms/{room_id}/mode", summary="Set a room's mode")
async def set_room_mode(client: CurrentClient, room_id: str, body: ModeChange) -> RoomModeOut:
    room = await client.write(rooms.set_room_mode, room_id, body.mode)
    return RoomModeOut.from_record(room)


@router.post(
    "/rooms/{room_id}/read",
    summary="Mark a pane as read",
    status_code=204,
    response_class=Response,
    name="mark_read",
)
async def mark_room_read(client: CurrentClient, room_id: str) -> None:
    await client.write(rooms.mark_pane_read, room_id)
