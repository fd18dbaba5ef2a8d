"""Routes to post, list and stream a pane's messages."""

from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import JSONResponse
from pydantic import Field, StrictBool

from zagent.actions.conversations import messages, streams
from zagent.actions.conversations.streams import KeepAlive, ReplyCompleted, ReplyDelta
from zagent.actions.rooms import rooms
from zagent.domain.assets.assets import MAX_PER_MESSAGE
from zagent.domain.core.values import Name, Prose, Value
from zagent.domain.rooms.rooms import Message
from zagent.web.api.schemas import ClientId, MessageOut, ResponseSchema
from zagent.web.client import CurrentClient
from zagent.web.sse import encode_event, stream_events

router = APIRouter(tags=["messages"])

SequenceNumber = Annotated[int, Query(ge=0, lt=2**31)]
PaneSelector = Annotated[
    Literal["visitor"] | None, Query(description="Lets the talent read the brand's pane.")
]


class NewMessage(Value):
    text: Prose = ""
    client_id: ClientId
    asset_ids: Annotated[tuple[Name, ...], Field(max_length=MAX_PER_MESSAGE)] = ()
    await_distil: StrictBool = False
    last_seen_seq: Annotated[
        int | None,
        Field(
            ge=0,
            lt=2**31,
            strict=True,
            description='The `seq` of the last message shown. "send" releases no later draft.',
        ),
    ] = None


class Accepted(ResponseSchema):
    id: str


class Messages(ResponseSchema):
    messages: list[MessageOut]


def _encode_stream_item(
    item: Message | ReplyDelta | ReplyCompleted | KeepAlive, **extra_fields: object
) -> bytes | None:
    if isinstance(item, ReplyDelta):
        return encode_event(
            "delta", {"text": item.text, **({"restart": True} if item.restart else {})}
        )
    if isinstance(item, Message):
        return encode_event("message", MessageOut.from_record(item).model_dump(), item.seq)
    if isinstance(item, ReplyCompleted):
        reply_messages = [MessageOut.from_record(message).model_dump() for message in item.messages]
        return encode_event(
            "done", {**extra_fields, "stage": item.stage, "messages": reply_messages}
        )
    return None


@router.post(
    "/rooms/{room_id}/messages",
    summary="Send a message to the agent",
    status_code=202,
    response_model=Accepted,
    responses={200: {"description": "`delta`, then `done`.", "content": {"text/event-stream": {}}}},
)
async def post_message(client: CurrentClient, room_id: str, body: NewMessage) -> Response:
    posted_message = await client.write(
        messages.post_message,
        room_id,
        body.text,
        body.client_id,
        asset_ids=body.asset_ids,
        last_seen_seq=body.last_seen_seq,
    )
    reply_stream = streams.stream_reply(client.services, posted_message, body.await_distil)
    if "text/event-stream" in client.request.headers.get("accept", ""):
        return stream_events(
            reply_stream, lambda item: _encode_stream_item(item, id=posted_message.id)
        )
    if body.await_distil:
        async for _ in reply_stream:
            pass
    return JSONResponse({"id": posted_message.id}, 202)


@router.get("/rooms/{room_id}/messages", summary="List a pane's messages", name="read_messages")
async def list_messages(
    client: CurrentClient,
    room_id: str,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: str | None = None,
    pane: PaneSelector = None,
) -> Messages:
    pane_messages = await client.read(rooms.list_messages, room_id, limit, before, bool(pane))
    return Messages.from_record({"messages": pane_messages})


@router.get(
    "/rooms/{room_id}/events",
    summary="Stream a pane's events",
    response_class=Response,
    responses={200: {"description": "The pane's log.", "content": {"text/event-stream": {}}}},
    name="follow_pane",
)
async def stream_pane_events(
    client: CurrentClient,
    room_id: str,
    after: SequenceNumber = 0,
    pane: PaneSelector = None,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**31)] = None,
) -> Response:
    after_seq = after if last_event_id is None else last_event_id
    pane_stream = await streams.open_pane_stream(
        client.services, client.authenticate_actor, room_id, after_seq, bool(pane)
    )
    return stream_events(pane_stream, _encode_stream_item)
