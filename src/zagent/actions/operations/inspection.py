"""The playground's view of one room: both panes and their internal records."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from zagent.actions.core.authorization import Actor, require_operator
from zagent.actions.core.notifications import get_party_name
from zagent.actions.operations.authorization import authorize_room_inspection
from zagent.actions.queries.deals import DealViewModel, load_deal_view_model
from zagent.actions.queries.panes import (
    MESSAGES_PAGE_SIZE,
    MessageLog,
    PaneParticipants,
    PaneViewModel,
    load_pane_view_model,
)
from zagent.domain.core.errors import NotFoundError
from zagent.domain.core.runs import Run
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Offer
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.memory.entries import is_real_room
from zagent.domain.rooms.rooms import Message, Pane, Room
from zagent.store import mandates, rooms
from zagent.store.core.paging import Page
from zagent.store.core.runs import runs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.operations import inspection

Tab = Literal["offer", "memory", "changes", "dispatches", "guard", "runs", "models"]


@dataclass(frozen=True)
class InspectedPane:
    pane: Pane
    log: MessageLog
    played: PaneViewModel | None = None
    """The interactive view, or None if the pane is read-only for the operator."""
    deal: DealViewModel | None = None


@dataclass(frozen=True)
class RoomInspection:
    room: Room
    inspected_panes: dict[Side, InspectedPane]
    offer: Offer | None
    mandate: Mandate | None
    syncs: list[Message]
    work: list[Any]
    records: Page[Any] | None
    """The current page of the selected tab."""
    cost: Any

    @property
    def is_interactive(self) -> bool:
        return self.inspected_panes["host"].played is not None


def _load_read_only_pane(
    tx: Transaction, room: Room, side: Side, before: int | None
) -> InspectedPane:
    talent_name = get_party_name(tx, room, "host")
    agent_label = f"{talent_name}’s agent" if room.kind == "deal" else "Agent"
    participants = PaneParticipants(
        room.id, side, True, "", get_party_name(tx, room, side), talent_name, agent_label, 0
    )
    page_messages = rooms.list_visible_messages(tx, room.id, side, MESSAGES_PAGE_SIZE + 1, before)
    return InspectedPane(
        rooms.get_pane(tx, room.id, side),
        MessageLog(
            participants,
            page_messages[-MESSAGES_PAGE_SIZE:],
            len(page_messages) > MESSAGES_PAGE_SIZE,
        ),
    )


def _load_interactive_pane(
    tx: Transaction, actor: Actor, room: Room, side: Side, tab: Tab
) -> InspectedPane:
    side_actor = replace(actor, operator_side=side)
    pane_view = load_pane_view_model(tx, side_actor, room.id)
    deal = (
        load_deal_view_model(tx, side_actor, pane_view)
        if tab == "offer" and room.kind == "deal"
        else None
    )
    return InspectedPane(rooms.get_pane(tx, room.id, side), pane_view.log, pane_view, deal)


def _load_tab_records(tx: Transaction, room: Room, tab: Tab, page_number: int) -> Page[Any] | None:
    if tab == "memory":
        return inspection.paginate_room_memory(tx, room.id, page_number)
    return (
        None
        if tab in ("offer", "models")
        else inspection.paginate_room_history(tx, tab, room.id, page_number)
    )


def inspect_room(
    tx: Transaction,
    actor: Actor,
    room_id: str,
    tab: Tab,
    page_number: int,
    before: dict[Side, int | None],
) -> RoomInspection:
    """Load both panes and the records of `tab`.

    `before` has each read-only pane's paging cursor.
    """
    room = authorize_room_inspection(tx, actor, room_id)
    is_interactive = not is_real_room(room) and (tx.settings.mock_enabled or not room.tape)
    inspected_panes = {
        side: _load_interactive_pane(tx, actor, room, side, tab)
        if is_interactive
        else _load_read_only_pane(tx, room, side, before.get(side))
        for side in reversed(room.sides)
    }
    return RoomInspection(
        room,
        inspected_panes,
        offers.find_current_offer(tx, room),
        mandates.find_room_mandate(tx, room) if tab == "offer" else None,
        inspection.list_account_sync_messages(tx, room.id),
        inspection.list_unfinished_jobs(tx, room.id),
        _load_tab_records(tx, room, tab, page_number),
        inspection.summarize_room_cost(tx, room.id) if tab == "runs" else None,
    )


def inspect_run(tx: Transaction, actor: Actor, run_id: str) -> Run:
    require_operator(actor)
    run = runs.get(tx, run_id)
    if run is None:
        raise NotFoundError("run")
    return run
