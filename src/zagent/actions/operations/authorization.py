"""Operator authorization: read any room, but modify only scripted and playground rooms."""

from zagent.actions.core.authorization import Actor, require_operator, require_scripts_enabled
from zagent.domain.core.errors import ForbiddenError, NotFoundError
from zagent.domain.memory.entries import is_real_room
from zagent.domain.rooms.rooms import Room
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms


def authorize_room_inspection(tx: Transaction, actor: Actor, room_id: str) -> Room:
    require_operator(actor)
    room = rooms.get(tx, room_id, lock=True)
    if room is None:
        raise NotFoundError("room")
    return room


def authorize_demo_room(tx: Transaction, actor: Actor, room_id: str) -> Room:
    room = authorize_room_inspection(tx, actor, room_id)
    if is_real_room(room):
        raise ForbiddenError("An operator can read a real room, but cannot change it.")
    if room.tape:
        require_scripts_enabled(tx)
    return room
