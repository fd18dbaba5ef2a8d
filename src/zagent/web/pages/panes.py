"""A pane's HTML routes: older messages, the live stream and the no-JavaScript composer."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from zagent.actions.conversations import messages, streams
from zagent.actions.conversations.streams import KeepAlive, ReplyDelta
from zagent.actions.deals import drafts
from zagent.actions.queries.panes import MessageLog, load_message_log, load_pane_participants
from zagent.domain.core.values import Text, Value
from zagent.domain.rooms.rooms import Message, parse_message_seq
from zagent.web.api.messages import PaneSelector, SequenceNumber
from zagent.web.client import CurrentClient
from zagent.web.forms import FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import redirect_to
from zagent.web.sse import encode_event, stream_events
from zagent.web.templating import render_request_template

router = APIRouter()


class IdempotentForm(Value):
    client_id: Annotated[str, Field(min_length=1, max_length=200)]


class MessageForm(IdempotentForm):
    text: Text


def parse_client_id(form: FormState) -> str:
    return IdempotentForm(client_id=form.get_text("client_id")).client_id


def parse_message_form(form: FormState) -> MessageForm:
    form.require_field("text", "Write a message first.")
    return form.build_model(
        MessageForm, {"text": form.get_text("text"), "client_id": parse_client_id(form)}
    )


def build_conversation_path(room_id: str) -> str:
    return f"/dashboard/conversations/{room_id}"


@router.get("/rooms/{room_id}/log")
async def show_older_messages(
    client: CurrentClient,
    room_id: str,
    before: Annotated[int, Query(ge=1, lt=2**31)],
    pane: PaneSelector = None,
) -> HTMLResponse:
    log = await client.read(load_message_log, room_id, bool(pane), before)
    return HTMLResponse(render_request_template(client.request, "rooms/log.html", log=log))


@router.get("/rooms/{room_id}/stream")
async def stream_pane_html(
    client: CurrentClient, room_id: str, after: SequenceNumber = 0, pane: PaneSelector = None
) -> Response:
    participants = await client.read(load_pane_participants, room_id, bool(pane))

    def encode_item(item: Message | ReplyDelta | KeepAlive) -> bytes | None:
        if isinstance(item, ReplyDelta):
            return encode_event("delta", {"text": item.text, "restart": item.restart})
        if isinstance(item, KeepAlive):
            return None
        html = render_request_template(
            client.request, "rooms/log.html", log=MessageLog(participants, [item], has_older=False)
        )
        return encode_event("message", {"seq": item.seq, "html": html})

    pane_stream = await streams.open_pane_stream(
        client.services, client.authenticate_actor, room_id, after, bool(pane)
    )
    return stream_events(pane_stream, encode_item)


@router.post("/rooms/{room_id}/messages")
async def post_message(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    message = parse_message_form(form)
    last_seen_seq = parse_message_seq(form.get_text("last_seen_seq"))
    await client.write(
        messages.post_message, room_id, message.text, message.client_id, last_seen_seq=last_seen_seq
    )
    return redirect_to(
        sanitize_redirect_path(form.get_text("next"), build_conversation_path(room_id))
    )


@router.post("/rooms/{room_id}/to-brand")
async def write_to_brand(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    message = parse_message_form(form)
    await client.write(drafts.send_direct_message, room_id, message.text, message.client_id)
    return redirect_to(f"{build_conversation_path(room_id)}?pane=visitor")
