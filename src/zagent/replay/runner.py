"""Replays a script: opens its room, runs it, checks invariants and deletes pending jobs."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from zagent.clock import Clock
from zagent.domain.rooms.rooms import Message
from zagent.replay import checks
from zagent.replay.expectations import Failure
from zagent.replay.leaks import check_prompt_leaks
from zagent.replay.process import ReplayProcess
from zagent.replay.result import ReplayResult
from zagent.replay.rooms import RoomOptions, open_scripted_room
from zagent.replay.script import Script
from zagent.replay.script_run import ScriptRun, get_day_start_time
from zagent.store import rooms
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
lazy from zagent.actions.channels.outbox import READ_GRACE_PERIOD
lazy from zagent.replay.chaos import run_crash_checks


@dataclass(frozen=True)
class ReplayOptions:
    room: RoomOptions = field(default_factory=RoomOptions)
    guard: bool = False
    live_fallback: bool = False
    chaos: bool = False


def _format_failures(script: Script, failures: list[Failure]) -> list[str]:
    return [f"{script.file}{f':{line}' if line else ''}: {message}" for line, message in failures]


def _finalize_room(tx: Transaction, room_id: str) -> list[Message]:
    """Delete the pending jobs, switch the room to manual control and return its messages."""
    for job in jobs.list_queued_jobs(tx):
        jobs.jobs.delete(tx, job)
    room = rooms.lock_room(tx, room_id)
    if room.tape:
        manual_overrides: dict[str, Any] = {"past_the_end": "live", "provider_down": False}
        manual_overrides["days_ahead"] = (tx.now.date() - Clock().now().date()).days
        rooms.rooms.update(tx, room, tape=room.tape.model_copy(update=manual_overrides))
    return [
        message
        for side in room.sides
        for message in rooms.list_visible_messages(tx, room_id, side, 2**31 - 1)
    ]


async def run_script(
    process: ReplayProcess, script: Script, options: ReplayOptions, crash_at: int = 0
) -> ReplayResult:
    """Run `script` once in a new room and check the outcome.

    With `crash_at`, the process crashes after that commit of the run, if it is reached.
    """
    process.clock.set(get_day_start_time(script.today))
    scripted_room = await process.db.write(
        open_scripted_room, script, options.room, "live" if options.live_fallback else "fail"
    )
    script_run, initial_crash_count = ScriptRun(process, script, scripted_room), process.crash_count
    start_time = time.perf_counter()
    try:
        if crash_at:
            process.schedule_crash(crash_at)
        await script_run.execute()
        if options.guard and not script_run.failures:
            await script_run.run_idle_jobs()
        if options.room.send_emails:
            await process.advance_clock_to(process.clock.now() + 2 * READ_GRACE_PERIOD)
        process.cancel_scheduled_crashes()
        snapshot = await process.read(checks.load_replay_snapshot, scripted_room.room.id)
        failures = [
            *checks.check_runs_and_jobs(snapshot),
            *script_run.failures,
            *checks.check_offer_invariants(script, snapshot),
            *check_prompt_leaks(script, snapshot.runs),
            *checks.check_account_memory_unchanged(snapshot),
            *checks.check_model_spending(snapshot, options.live_fallback),
        ]
        elapsed_ms = round((time.perf_counter() - start_time) * 1000, 1)
    finally:
        process.cancel_scheduled_crashes()
        messages = await process.db.write(_finalize_room, scripted_room.room.id)
    live_call_counts = Counter(
        f"{run.role}:{run.side} called {run.model}" for run in snapshot.live_runs
    )
    return ReplayResult(
        scenario=script.name,
        room=scripted_room.room.id,
        turns=script_run.turn_count,
        runs=len(snapshot.runs),
        cost_usd=snapshot.cost_usd,
        elapsed_ms=elapsed_ms,
        offer=next(iter(snapshot.offers), None),
        held=dict(Counter(effect.kind for effect in snapshot.deferred_effects)),
        failures=_format_failures(script, failures),
        skipped=[f"line {line}: {description}" for line, description in script_run.skipped_steps],
        warnings=[
            f"Past the end of the tape, {call_description} {count} time(s)."
            for call_description, count in live_call_counts.items()
        ],
        roles=dict(Counter(run.role for run in snapshot.runs)),
        crashes=process.crash_count - initial_crash_count,
        messages=messages,
    )


async def replay_script(
    process: ReplayProcess, script: Script, options: ReplayOptions
) -> ReplayResult:
    """Run `script` and, with `options.chaos`, rerun it with a crash at each commit."""
    result = await run_script(process, script, options)
    if options.chaos and result.ok:
        # The reruns' rooms are unlisted and send no email.
        unlisted_room = options.room.model_copy(update={"real_room": False, "send_emails": False})
        chaos_options = replace(options, room=unlisted_room)
        result.crashes, result.failures = await run_crash_checks(
            process,
            lambda commit_number: run_script(process, script, chaos_options, commit_number),
            result,
        )
    return result
