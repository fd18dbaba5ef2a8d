"""Routes for the caller's account memory."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import Field, JsonValue

from zagent.actions.memory import management
from zagent.domain.core.values import Line, Value
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["memory"])

PageNumber = Annotated[int, Query(ge=1, le=100_000)]


class Correction(Value):
    value: JsonValue


class Publication(Value):
    text: Annotated[Line, Field(min_length=1)]


class FactOut(ResponseSchema):
    path: str
    value: Any
    scope: Literal["account", "room"]
    source: str = Field(description="The id of a message or an offer, or `owner`.")
    room_id: str | None
    changed_at: datetime
    published: str | None


class Facts(ResponseSchema):
    facts: list[FactOut]
    has_more: bool


@router.get("/memory", summary="List remembered facts")
async def list_memory(client: CurrentClient, page: PageNumber = 1) -> Facts:
    return Facts.from_record(await client.read(management.list_memory, page))


@router.put("/memory/{path}", summary="Correct a fact", name="correct_fact")
async def update_fact(client: CurrentClient, path: str, body: Correction) -> FactOut:
    return FactOut.from_record(await client.write(management.correct_fact, path, body.value))


@router.delete("/memory/{path}", summary="Delete a fact", status_code=204)
async def delete_fact(client: CurrentClient, path: str) -> None:
    await client.write(management.delete_fact, path)


@router.put("/memory/{path}/published", summary="Publish a fact")
async def publish_fact(client: CurrentClient, path: str, body: Publication) -> FactOut:
    return FactOut.from_record(await client.write(management.publish_fact, path, body.text))


@router.delete("/memory/{path}/published", summary="Unpublish a fact")
async def unpublish_fact(client: CurrentClient, path: str) -> FactOut:
    return FactOut.from_record(await client.write(management.publish_fact, path, None))
