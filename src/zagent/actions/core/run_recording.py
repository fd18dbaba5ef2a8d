"""Recording model runs, and charging their cost."""

from zagent.actions.core.spending import charge_runs, get_payer_id
from zagent.agents.caller import ModelCaller
from zagent.domain.core.runs import Run
from zagent.domain.core.values import Side
from zagent.domain.rooms.rooms import Room
from zagent.store.core.columns import generate_id
from zagent.store.core.runs import runs
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms


def record_run(tx: Transaction, room: Room | None, side: Side | None, run: Run) -> None:
    run.id, run.room_id, run.side = generate_id("run"), room.id if room else None, side
    run.created_at = tx.now
    runs.insert(tx, run)


def record_skipped_run(
    tx: Transaction, room: Room, side: Side, role: str, outcome: str, reason: str
) -> None:
    """Record a zero-cost run for a role whose outcome was decided without a model."""
    record_run(tx, room, side, Run(role, outcome=outcome, output={"text": reason}, cost_usd=0))


def record_caller_runs(
    tx: Transaction, room: Room | None, side: Side | None, caller: ModelCaller | None
) -> None:
    """Store the runs of `caller`, charge their cost and advance the room's tape.

    The tape advances in this transaction, so a crash cannot skip or repeat a script line.
    """
    if caller is None:
        return
    for run in caller.runs:
        record_run(tx, room, side, run)
    role = caller.runs[0].role if caller.runs else ""
    charge_runs(tx, get_payer_id(room, side or "host", role) if room else None, caller.runs)
    if room and room.tape and caller.consumed_tape_entries:
        rooms.update(tx, room, tape=room.tape.advance_cursor(*caller.consumed_tape_entries))
