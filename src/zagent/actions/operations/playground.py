"""Listing and creating playground rooms, and the operator-only actions on them."""

from typing import Any

from zagent.actions.core.authorization import Actor, require_operator
from zagent.actions.deals.guests import transfer_room_to_brand
from zagent.actions.memory.scheduling import enqueue_immediate_guard
from zagent.actions.operations.authorization import authorize_demo_room
from zagent.actions.operations.demo import DEMO_MANDATE
from zagent.actions.operations.placeholder_accounts import get_or_create_placeholder_account
from zagent.actions.rooms.rooms import create_room
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.rooms import Room
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction
from zagent.store.operations import overview

PLAYGROUND_TALENT_NAME, PLAYGROUND_BRAND_NAME = "Playground Talent", "Playground Brand"


def list_all_rooms(
    tx: Transaction, actor: Actor, room_filter: overview.RoomFilter, page_number: int
) -> Page[Any]:
    require_operator(actor)
    return overview.paginate_rooms(tx, room_filter, page_number)


def start_playground_room(tx: Transaction, actor: Actor) -> Room:
    """Create an unlisted deal room that uses the live model and the demo mandate."""
    require_operator(actor)
    talent = get_or_create_placeholder_account(tx, PLAYGROUND_TALENT_NAME, "talent")
    brand = get_or_create_placeholder_account(tx, PLAYGROUND_BRAND_NAME, "brand")
    mandate = Mandate.model_validate(DEMO_MANDATE)
    return create_room(tx, "deal", talent, brand, listed=False, mandate=mandate)


def run_guard(tx: Transaction, actor: Actor, room_id: str) -> None:
    enqueue_immediate_guard(tx, authorize_demo_room(tx, actor, room_id))


def simulate_guest_sign_in(tx: Transaction, actor: Actor, room_id: str) -> None:
    room = authorize_demo_room(tx, actor, room_id)
    if room.guest:
        transfer_room_to_brand(
            tx, room, get_or_create_placeholder_account(tx, PLAYGROUND_BRAND_NAME, "brand")
        )
