"""Setting the mode in which the new rooms of a whole roster start."""

from dataclasses import dataclass

from zagent.actions.agencies.members import authorize_agency, build_actor_for_talent
from zagent.actions.core.authorization import Actor
from zagent.actions.mandates.mandates import set_mandate
from zagent.domain.rooms.rooms import RoomMode
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.mandates import find_current_mandate
from zagent.store.queries.dashboard import select_accessible_account_ids


@dataclass(frozen=True)
class RosterModeResult:
    mode: RoomMode
    talent_count: int
    skipped_handles: list[str]
    """The talents who have no mandate to store the mode in."""


def set_roster_room_mode(tx: Transaction, actor: Actor, mode: RoomMode) -> RosterModeResult:
    """Set `default_room_mode` for each talent who has granted the agency access."""
    agency = authorize_agency(tx, actor)
    is_on_roster = accounts.c.id.in_(select_accessible_account_ids(agency))
    talents = accounts.fetch_all(tx, accounts.select.where(is_on_roster).order_by(accounts.c.id))
    skipped_handles = []
    for talent in talents:
        mandate = find_current_mandate(tx, accounts.get_or_raise(tx, talent.id, lock=True))
        if mandate is None:
            skipped_handles.append(talent.handle)
        elif mandate.default_room_mode != mode:
            new_mandate = mandate.model_copy(update={"default_room_mode": mode})
            set_mandate(tx, build_actor_for_talent(actor, talent.handle), new_mandate)
    return RosterModeResult(mode, len(talents) - len(skipped_handles), skipped_handles)
