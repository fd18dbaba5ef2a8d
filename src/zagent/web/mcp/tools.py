"""MCP tools. Each calls the same action as the corresponding page and API route."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter, Signature, getdoc
from typing import Annotated, Any, get_type_hints

from mcp.server.mcpserver import Context
from pydantic import Field

from zagent.actions.conversations import messages, streams
from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.core.rate_limits import MAX_EXTRA_ROOMS_PER_DAY
from zagent.actions.deals import amendments, drafts, guests, offers, proposals
from zagent.actions.queries.billing import load_payment_overview
from zagent.actions.queries.invoices import list_invoices
from zagent.actions.queries.work import load_work_overview
from zagent.actions.read_tools.execution import execute_read_tool
from zagent.actions.read_tools.results import serialize_for_api
from zagent.actions.rooms import rooms
from zagent.agents.read_tools import READ_TOOLS, ReadTool
from zagent.domain.core.errors import ForbiddenError, UnavailableError
from zagent.domain.core.money import Amount
from zagent.domain.core.values import Line, Text
from zagent.domain.deals.drafts import Decision, Draft
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.web.api.billing import PaymentOut
from zagent.web.api.deals import VerdictOut
from zagent.web.api.invoices import InvoiceOut
from zagent.web.api.schemas import (
    ClientId,
    DecisionOut,
    DraftOut,
    MessageOut,
    OfferOut,
    ResponseSchema,
    RoomOut,
    Version,
)
from zagent.web.api.work import ItemsOut, SalesReportsOut
from zagent.web.client import Client, create_client
from zagent.web.mcp import results
from zagent.web.mcp.results import Handover, JsonObject

ToolContext = Context[Any, Any]
IdempotencyKey = Annotated[
    ClientId | None, Field(description="Any id; a repeat with it has no second effect.")
]
_RECORD_SCHEMAS: dict[type, type[ResponseSchema]] = {
    Decision: DecisionOut,
    Draft: DraftOut,
    Offer: OfferOut,
}


class _AssistantClient(Client):
    """A client whose actor has the `assistant` scope, regardless of the token's scope."""

    def authenticate_actor(self, tx: Transaction) -> Actor:
        return replace(super().authenticate_actor(tx), scope="assistant")


async def _create_assistant_client(context: ToolContext) -> Client:
    assert context.request_context.request
    return _AssistantClient(**vars(await create_client(context.request_context.request)))


def _serialize_record(record: object) -> object:
    schema = _RECORD_SCHEMAS.get(type(record))
    return schema.from_record(record).model_dump(mode="json") if schema else record


def _build_read_tool(tool: type[ReadTool]) -> Callable[..., Any]:
    """Return an MCP tool function with the name, description and parameters of `tool`."""

    async def run_tool(context: ToolContext, **arguments: Any) -> JsonObject:
        client = await _create_assistant_client(context)
        result = await client.read(execute_read_tool, tool(**arguments))
        return serialize_for_api(result, _serialize_record)

    kind, hints = Parameter.KEYWORD_ONLY, get_type_hints(tool, include_extras=True)
    parameters = [
        Parameter("context", kind, annotation=ToolContext),
        *(
            Parameter(
                name,
                kind,
                default=Parameter.empty if field.is_required() else field.default,
                annotation=hints[name],
            )
            for name, field in tool.model_fields.items()
        ),
    ]
    run_tool.__name__, run_tool.__doc__ = tool.tool_name, getdoc(tool)
    vars(run_tool)["__signature__"] = Signature(parameters, return_annotation=JsonObject)
    return run_tool


async def read_room(
    context: ToolContext,
    room_id: Line,
    limit: Annotated[int, Field(ge=1, le=200)] = 30,
    before: Annotated[Line | None, Field(description="A message's id, to page back.")] = None,
) -> JsonObject:
    """The newest messages in your person's pane, oldest first, and their unsent drafts."""

    def load_room(tx: Transaction, actor: Actor) -> JsonObject:
        pane_messages = rooms.list_messages(tx, actor, room_id, limit, before)
        pending_drafts = drafts.list_drafts(tx, actor, room_id)
        return {
            **results.load_room_summary(tx, actor, room_id),
            "messages": [
                MessageOut.from_record(record) for record in pane_messages if record.kind != "sync"
            ],
            "drafts": [DraftOut.from_record(record) for record in pending_drafts],
        }

    return await (await _create_assistant_client(context)).read(load_room)


async def read_offer(context: ToolContext, offer_id: Line) -> JsonObject:
    """An offer's terms and approvals and, once it is booked, its payment and delivery."""

    def load_offer(tx: Transaction, actor: Actor) -> JsonObject:
        offer = offers.get_offer(tx, actor, offer_id)
        payment = (
            PaymentOut.from_record(load_payment_overview(tx, actor, offer_id))
            if offer.booked_at
            else None
        )
        after_booking = (
            payment.model_dump(exclude={"offer", "payment_details"}) if payment else None
        )
        if after_booking:
            after_booking["invoices"] = [
                InvoiceOut.from_record(invoice) for invoice in list_invoices(tx, actor, offer_id)
            ]
        return {"offer": OfferOut.from_record(offer), "after_booking": after_booking}

    return await (await _create_assistant_client(context)).read(load_offer)


async def read_work(context: ToolContext, offer_id: Line) -> JsonObject:
    """A booked deal's posts, with due dates, live links and usage, and the sales reported on it.

    Only your person can mark a post as live or report sales, at the link that `pay` gives.
    """
    work = await (await _create_assistant_client(context)).read(load_work_overview, offer_id)
    return ItemsOut.from_record(work).model_dump() | SalesReportsOut.from_record(work).model_dump()


async def open_room(
    context: ToolContext,
    handle: Line,
    force_new: Annotated[
        bool,
        Field(
            description="Start another conversation, for a separate deal or another client. Each "
            f"call creates one, up to {MAX_EXTRA_ROOMS_PER_DAY} a day with one talent."
        ),
    ] = False,
) -> RoomOut:
    """For a brand: start, or find, the conversation with the talent who has this handle."""
    client = await _create_assistant_client(context)
    room, _ = await client.write(
        guests.open_deal_room, handle, client.ip_address, force_new=force_new
    )
    return RoomOut.from_record(room)


async def write(
    context: ToolContext, room_id: Line, text: Text, client_id: IdempotencyKey = None
) -> JsonObject:
    """Write in your person's pane and wait for the agent's reply.

    For a brand, that is the talent's negotiator. For a talent, it is their own private agent, and
    anything meant for the brand becomes a draft that only the talent can send.
    """
    client = await _create_assistant_client(context)
    try:
        posted_message = await client.write(
            messages.post_message, room_id, text, _ensure_client_id(client_id)
        )
    except ForbiddenError as error:
        if error.code != "needs_person":
            raise
        return (await client.read(results.build_draft_handover, room_id)).model_dump()
    result: JsonObject | None = None
    async for stream_event in streams.stream_reply(client.services, posted_message):
        if isinstance(stream_event, streams.ReplyCompleted):
            reply_messages = [MessageOut.from_record(message) for message in stream_event.messages]
            reply = "\n\n".join(message.text for message in reply_messages)
            result = {
                "id": posted_message.id,
                "reply": reply,
                "stage": stream_event.stage,
                "messages": reply_messages,
            }
    if result is None:
        raise UnavailableError(
            "The server is stopping. The message is kept: read the room for a reply."
        )
    return result


async def propose(
    context: ToolContext,
    room_id: Line,
    terms: Terms,
    client_id: IdempotencyKey = None,
    is_final: Annotated[
        bool, Field(description="Your person has said that they will not improve on these terms.")
    ] = False,
    budget: Annotated[
        Amount | None,
        Field(
            description="What your person has set aside, in minor units. Leave out the fee to get "
            "the price, and a larger package if the budget allows one. The talent can see it."
        ),
    ] = None,
) -> JsonObject:
    """For a brand: put terms to the talent's desk, which answers at once.

    `ask` names missing terms, `counter` quotes terms that would be accepted, `escalate` waits for
    the talent, and `accept` writes the offer, which both people must still approve.
    """

    def submit_proposal(tx: Transaction, actor: Actor) -> JsonObject:
        verdict = VerdictOut.from_record(
            proposals.submit_proposal(
                tx,
                actor,
                room_id,
                terms,
                _ensure_client_id(client_id),
                is_final=is_final,
                budget=budget,
            )
        )
        is_offer_written = verdict.verdict == "accept" and not verdict.held
        offer = (
            OfferOut.from_record(offers.get_latest_offer(tx, actor, room_id))
            if is_offer_written
            else None
        )
        return {**verdict.model_dump(), "offer": offer}

    return await (await _create_assistant_client(context)).write(submit_proposal)


async def amend_offer(
    context: ToolContext,
    offer_id: Line,
    version: Version,
    terms: Annotated[Terms, Field(description="Only the terms that differ from the booked ones.")],
    client_id: IdempotencyKey = None,
) -> JsonObject:
    """For a brand: ask to change a booked deal, such as its dates or its usage rights.

    The talent's desk adds the price of whatever is added, so leave out the fee. The result's
    `amendment` is only a proposal: the booked terms stand until both people approve it. For a
    talent, this changes nothing and gives the link where they write one.
    """

    def propose_amendment(tx: Transaction, actor: Actor) -> JsonObject:
        if authorize_room(tx, actor, offers.get_offer(tx, actor, offer_id).room_id).side == "host":
            return results.build_amendment_handover(tx, offer_id).model_dump()
        arguments = offer_id, version, terms, _ensure_client_id(client_id)
        return {"offer": OfferOut.from_record(amendments.amend_offer(tx, actor, *arguments))}

    return await (await _create_assistant_client(context)).write(propose_amendment)


async def approve_offer(context: ToolContext, offer_id: Line) -> Handover:
    """Changes nothing. Gives the link where your person approves, counters or rejects an offer."""
    return await (await _create_assistant_client(context)).read(
        results.build_approval_handover, offer_id
    )


async def pay(context: ToolContext, offer_id: Line) -> Handover:
    """Changes nothing. Gives the link where your person pays, delivers, completes or cancels."""
    return await (await _create_assistant_client(context)).read(
        results.build_payment_handover, offer_id
    )


async def release_draft(context: ToolContext, room_id: Line) -> Handover:
    """Changes nothing. Gives the link where your person sends a draft or answers a decision."""
    return await (await _create_assistant_client(context)).read(
        results.build_draft_handover, room_id
    )


async def change_mandate(context: ToolContext) -> Handover:
    """Changes nothing. Gives the link where a talent changes their rates and rules."""
    return await (await _create_assistant_client(context)).read(results.build_mandate_handover)


def _ensure_client_id(client_id: str | None) -> str:
    return client_id or secrets.token_hex(12)


READ_ONLY_TOOLS: tuple[Callable[..., Any], ...] = (
    *map(_build_read_tool, READ_TOOLS),
    read_room,
    read_offer,
    read_work,
    approve_offer,
    pay,
    release_draft,
    change_mandate,
)
MUTATING_TOOLS: tuple[Callable[..., Any], ...] = (open_room, write, propose, amend_offer)
