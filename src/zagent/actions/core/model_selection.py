"""Selects the model for a role in a room."""

from zagent.actions.core.authorization import require_scripts_enabled
from zagent.actions.core.container import Services
from zagent.actions.core.spending import has_pane_model_budget
from zagent.agents.caller import ModelCaller
from zagent.domain.core.values import Side
from zagent.domain.rooms.rooms import Room
from zagent.store import tapes
from zagent.store.core.transaction import Transaction


def has_model(tx: Transaction, room: Room) -> bool:
    return bool(room.tape or tx.settings.model or room.models.get("persona"))


def is_persona_enabled(tx: Transaction, room: Room, side: Side) -> bool:
    """Return whether a persona replies in the pane of `side`."""
    return has_model(tx, room) and not ((room.paused or room.is_blocked) and side == "visitor")


def select_model(
    tx: Transaction, services: Services, room: Room, side: Side, role: str
) -> ModelCaller | None:
    """Return the caller for `role`, or None if it has no model or the spend limit is reached."""
    script = None
    if room.tape:
        require_scripts_enabled(tx)
        script = tapes.load_tape(tx, room.tape.tape_id), room.tape
    caller = services.models.resolve_model(role, side, script, room.models.get(role))
    return (
        caller
        if caller and (caller.is_scripted or has_pane_model_budget(tx, room, side, role))
        else None
    )
