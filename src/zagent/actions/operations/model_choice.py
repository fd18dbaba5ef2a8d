"""Per-role model overrides that an operator sets in a scripted or playground room."""

import asyncio
import logging
from collections.abc import Callable, Iterable

from zagent.actions.core.authorization import Actor
from zagent.actions.core.container import Services
from zagent.actions.core.run_recording import record_caller_runs
from zagent.actions.operations.authorization import authorize_demo_room
from zagent.actions.operations.model_trial import probe_model
from zagent.agents.catalogue import ROOM_ROLES
from zagent.domain.core.errors import InvalidError, UnavailableError
from zagent.store.core.transaction import Transaction
from zagent.store.operations import overview
from zagent.store.rooms import rooms

MAX_NAME_CHARS = 200
PROBE_TIMEOUT_SECONDS = 20

log = logging.getLogger(__name__)


async def _find_model_error(services: Services, role: str, name: str) -> str | None:
    """Make a test call to the model `name`, and return why it is unusable, or None if it works."""
    if len(name) > MAX_NAME_CHARS or not name.isprintable():
        return f"A model's name is one line of at most {MAX_NAME_CHARS} characters."
    try:
        caller = await asyncio.to_thread(
            services.models.create_trial_caller, role, name, PROBE_TIMEOUT_SECONDS
        )
        try:
            await probe_model(caller)
        finally:
            await services.db.write(record_caller_runs, None, None, caller)
    except (InvalidError, UnavailableError) as error:
        return error.detail
    return None


async def _build_clients(services: Services, overrides: Iterable[tuple[str, str]]) -> None:
    """Build model clients in a thread, so that a turn does not build them in its transaction."""
    for role, name in overrides:
        try:
            await asyncio.to_thread(services.models.resolve_model, role, model_override=name)
        except InvalidError:
            log.warning("a model picked in the playground cannot be used", extra={"model": name})


async def warm_up_model_overrides(services: Services) -> None:
    await _build_clients(services, await services.db.read(overview.list_model_overrides))


async def set_model_overrides(
    services: Services,
    get_actor: Callable[[Transaction], Actor],
    room_id: str,
    get_model_name: Callable[[str], str],
) -> dict[str, str]:
    """Test and save the room's model overrides. Return errors by role; with any, nothing is saved.

    `get_model_name` returns the model for a role, or an empty string for the default.
    """
    room = await services.db.read(lambda tx: authorize_demo_room(tx, get_actor(tx), room_id))
    overrides = {role: name for role in ROOM_ROLES if (name := get_model_name(role))}
    untested_models = {
        name: role for role, name in overrides.items() if name not in room.models.values()
    }
    errors_by_model = {
        name: await _find_model_error(services, role, name)
        for name, role in untested_models.items()
    }
    if errors_by_role := {
        role: error_message
        for role, name in overrides.items()
        if (error_message := errors_by_model.get(name))
    }:
        return errors_by_role
    await _build_clients(services, overrides.items())
    await services.db.write(
        lambda tx: rooms.update(
            tx, authorize_demo_room(tx, get_actor(tx), room_id), models=overrides
        )
    )
    return {}
