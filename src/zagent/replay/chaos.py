"""`--chaos`: reruns a script with a crash at each commit, and compares the final states."""

from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any

from zagent.replay.process import ReplayProcess
from zagent.replay.result import ReplayResult
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.memory import memory


def _load_final_state(tx: Transaction, result: ReplayResult) -> dict[str, Any]:
    """Return the room's user-visible state, without ids and timestamps, which vary by run."""
    room = rooms.lock_room(tx, result.room)
    state: dict[str, Any] = {
        "the stage": room.stage,
        "the tape's cursors": room.tape and room.tape.cursors,
        "what is held": result.held,
        "the offers": [
            (record.status, record.version, record.terms, record.approved_by)
            for record in offers.list_room_offers(tx, room.id)
        ],
        "the decisions": [record.text for record in drafts.list_open_decisions(tx, room.id)],
    }
    for side in room.sides:
        pane = rooms.get_pane(tx, room.id, side)
        memory_entries = memory.list_pane_entries(tx, room.id, side)
        transcript = [
            (record.author, record.text) for record in result.messages if record.side == side
        ]
        state |= {
            f"the {side} pane": transcript,
            f"the {side}'s goals and plan": (pane.goals, pane.plan),
            f"the {side}'s memory": sorted(
                repr((entry.kind, entry.value)) for entry in memory_entries
            ),
            f"the {side}'s drafts": [
                record.text for record in drafts.list_open_drafts(tx, room.id, side)
            ],
        }
    return state


def _delete_room_and_guest(tx: Transaction, room_id: str) -> None:
    room = rooms.lock_room(tx, room_id)
    rooms.rooms.delete(tx, room)
    if room.guest:
        accounts.delete(tx, accounts.get_or_raise(tx, room.get_account_id("visitor")))


async def run_crash_checks(
    process: ReplayProcess,
    run_with_crash: Callable[[int], Awaitable[ReplayResult]],
    baseline: ReplayResult,
) -> tuple[int, list[str]]:
    """Crash at each commit in turn, stopping at the first run that differs from `baseline`.

    Return the number of commits tested and the failures of that run.
    """
    expected_state = await process.db.read(_load_final_state, baseline)
    for commit_number in count(1):
        initial_commit_count = process.commit_count
        result = await run_with_crash(commit_number)
        # Exclude the two commits that open the room and finalize it.
        is_past_last_commit = process.commit_count - initial_commit_count - 2 < commit_number
        state = await process.db.read(_load_final_state, result)
        await process.db.write(_delete_room_and_guest, result.room)
        differences = [
            f"{name} ended otherwise." for name in state if state[name] != expected_state[name]
        ]
        if failures := result.failures or differences:
            return commit_number, [
                f"After a crash at commit {commit_number}: {failure}" for failure in failures
            ]
        if is_past_last_commit:
            break
    return commit_number - 1, []
