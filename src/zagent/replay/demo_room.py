"""The scripted room that `zagent serve --demo` opens."""

from datetime import timedelta

from zagent.domain.rooms.rooms import Room
from zagent.replay.library import load_script
from zagent.replay.rooms import RoomOptions, open_scripted_room
from zagent.store import tapes
from zagent.store.core.transaction import Transaction
from zagent.store.operations import overview

DEMO_SCENARIO = "SevenTurnDeal"
# A room's date advances from the script's first day, so an older room would pass the script's due
# dates.
MAX_ROOM_AGE = timedelta(days=30)


def ensure_demo_room(tx: Transaction) -> Room:
    """Return the unfinished demo room younger than `MAX_ROOM_AGE`, or open a new one."""
    script = load_script(DEMO_SCENARIO)
    tape_id = tapes.save_tape(tx, script.build_tape(), script.source)
    existing_room = overview.find_open_room_for_tape(tx, tape_id, tx.now - MAX_ROOM_AGE)
    return existing_room or open_scripted_room(tx, script, RoomOptions()).room
