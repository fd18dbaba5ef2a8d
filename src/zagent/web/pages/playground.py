"""The playground, where an operator inspects any room and controls demo rooms manually."""

import re
from dataclasses import replace
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Response

from zagent.actions.core.authorization import Actor
from zagent.actions.operations import playground
from zagent.actions.operations.authorization import authorize_demo_room
from zagent.actions.operations.demo import build_playground_path
from zagent.actions.operations.inspection import Tab, inspect_room, inspect_run
from zagent.actions.operations.model_choice import set_model_overrides
from zagent.actions.operations.roles import list_roles
from zagent.domain.core.errors import NotFoundError
from zagent.domain.core.values import Side
from zagent.domain.memory.entries import format_memory_value
from zagent.domain.terms.terms import Terms
from zagent.replay import rooms as scripts
from zagent.replay.next_step import find_next_step
from zagent.store.core.transaction import Transaction
from zagent.store.operations.overview import RoomFilter
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page
from zagent.web.terms_form import build_terms_form

router = APIRouter(prefix="/z-agent/playground")

BeforeSequenceNumber = Annotated[int | None, Query(ge=1, lt=2**31)]
_ROOM_ID_PATTERN = re.compile(r"rm_[0-9a-f]+")


async def _render_room_list_page(
    client: Client, room_filter: RoomFilter, page_number: int, unmatched_query: str = ""
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "rooms": playground.list_all_rooms(tx, actor, room_filter, page_number),
            "room_filter": room_filter,
            "unmatched_query": unmatched_query,
            "scripts": scripts.list_scripts(tx, actor) if tx.settings.mock_enabled else None,
            "model": tx.settings.model,
        }

    return await render_page(
        client, "ops/rooms.html", load_context, 404 if unmatched_query else 200
    )


async def _render_room_page(
    client: Client,
    room_id: str,
    tab: Tab,
    page_number: int = 1,
    before_seq_by_side: dict[Side, int | None] | None = None,
    invalid_form: FormState | None = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        inspection = inspect_room(tx, actor, room_id, tab, page_number, before_seq_by_side or {})
        visitor_view = inspection.inspected_panes.get("visitor")
        last_round = visitor_view.deal.last_round if visitor_view and visitor_view.deal else None
        return {
            "inspection": inspection,
            "tab": tab,
            "page_number": page_number,
            "before_seq_by_side": before_seq_by_side or {},
            "next_step": inspection.is_interactive
            and find_next_step(tx, replace(actor, operator_side=None), inspection.room),
            "roles": list_roles(actor, client.services.models),
            "model_form": invalid_form or FormState(inspection.room.models.items()),
            "proposal_form": build_terms_form(
                last_round.verdict.listed or last_round.verdict.terms if last_round else Terms()
            ),
            "format_memory_value": format_memory_value,
        }

    return await render_page(client, "ops/room.html", load_context, 422 if invalid_form else 200)


@router.get("")
async def show_playground_page(
    client: CurrentClient,
    room: Annotated[str, Query(max_length=2000)] = "",
    tab: Tab = "offer",
    shown: RoomFilter = "all",
    number: PageNumber = 1,
    host_before: BeforeSequenceNumber = None,
    visitor_before: BeforeSequenceNumber = None,
) -> Response:
    if not (room_query := room.strip()):
        return await _render_room_list_page(client, shown, number)
    # Users often paste a whole URL or log line that contains the id.
    room_id = id_match[0] if (id_match := _ROOM_ID_PATTERN.search(room_query)) else room_query
    before_seq_by_side: dict[Side, int | None] = {"host": host_before, "visitor": visitor_before}
    try:
        return await _render_room_page(client, room_id, tab, number, before_seq_by_side)
    except NotFoundError:
        return await _render_room_list_page(client, shown, 1, room_query)


def _format_indented_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


@router.get("/runs/{run_id}")
async def show_run_page(client: CurrentClient, run_id: str) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "run": inspect_run(tx, actor, run_id),
            "format_indented_json": _format_indented_json,
        }

    return await render_page(client, "ops/run.html", load_context)


@router.post("/scripted")
async def start_scripted_room(client: CurrentClient, form: SubmittedForm) -> Response:
    room = await client.write(scripts.create_scripted_room, form.get_text("script"))
    return redirect_to(build_playground_path(room.id))


@router.post("/live")
async def start_live_room(client: CurrentClient) -> Response:
    return redirect_to(
        build_playground_path((await client.write(playground.start_playground_room)).id)
    )


@router.post("/{room_id}/rewind")
async def rewind_room_script(client: CurrentClient, room_id: str) -> Response:
    def run_action(tx: Transaction, actor: Actor) -> None:
        authorize_demo_room(tx, actor, room_id)
        scripts.rewind_script(tx, actor, room_id)

    await client.write(run_action)
    flash = "The script is back at its first line. What was said and offered stays."
    return redirect_to(build_playground_path(room_id), flash)


@router.post("/{room_id}/guard")
async def run_guard(client: CurrentClient, room_id: str) -> Response:
    await client.write(playground.run_guard, room_id)
    return redirect_to(f"{build_playground_path(room_id)}&tab=guard")


@router.post("/{room_id}/claim")
async def claim_guest_room(client: CurrentClient, room_id: str) -> Response:
    await client.write(playground.simulate_guest_sign_in, room_id)
    return redirect_to(build_playground_path(room_id))


@router.post("/{room_id}/models")
async def save_room_models(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    form.errors = await set_model_overrides(
        client.services, client.authenticate_actor, room_id, form.get_text
    )
    if form.errors:
        return await _render_room_page(client, room_id, "models", invalid_form=form)
    return redirect_to(
        f"{build_playground_path(room_id)}&tab=models#main", "This room’s models are saved."
    )
