"""Routes to push a script, create a scripted room and step through it manually."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from zagent.domain.core.values import Name, Side, Value
from zagent.replay import rooms
from zagent.web.api.schemas import ResponseSchema, RoomOut
from zagent.web.client import CurrentClient

router = APIRouter(tags=["scripts"])


class Push(Value):
    source: str
    file: Annotated[Name, Field(description="Names the script if it has no @scenario.")] = "script"


class Pushed(ResponseSchema):
    name: str
    turns: int


class Scripts(ResponseSchema):
    scripts: list[str]


class LineOut(ResponseSchema):
    side: Side
    line: int
    text: str
    played: bool


class LinesOut(ResponseSchema):
    name: str
    lines: list[LineOut]


@router.get("/scripts", summary="List scripts")
async def list_scripts(client: CurrentClient) -> Scripts:
    return Scripts(scripts=await client.read(rooms.list_scripts))


@router.post("/scripts", summary="Store a script")
async def push_script(client: CurrentClient, body: Push) -> Pushed:
    script = await client.write(rooms.push_script, body.source, body.file)
    return Pushed(name=script.name, turns=len(script.turns))


@router.post("/scripts/{name}/rooms", summary="Create a scripted room")
async def create_scripted_room(
    client: CurrentClient, name: str, body: rooms.RoomOptions | None = None
) -> RoomOut:
    return RoomOut.from_record(await client.write(rooms.create_scripted_room, name, body))


@router.get("/rooms/{room_id}/script", summary="Get a scripted room's lines", name="script_lines")
async def list_script_lines(client: CurrentClient, room_id: str) -> LinesOut:
    return LinesOut.from_record(await client.read(rooms.list_script_lines, room_id))


@router.delete("/rooms/{room_id}/script", summary="Rewind a room's script")
async def rewind_script(client: CurrentClient, room_id: str) -> LinesOut:
    return LinesOut.from_record(await client.write(rooms.rewind_script, room_id))
