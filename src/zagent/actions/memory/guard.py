"""The Guard (ZGuard) job: audits an idle room, records the verdict, then enqueues the archivist."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from zagent.actions.core.container import Services
from zagent.actions.core.jobs import AuditRoom, format_offer_group, format_turn_group
from zagent.actions.core.model_selection import select_model
from zagent.actions.core.run_recording import record_caller_runs, record_skipped_run
from zagent.actions.memory.archive import enqueue_archive
from zagent.actions.memory.repairs import REPAIR_HANDLERS, repair_room_state
from zagent.actions.memory.scheduling import get_guard_debounce, schedule_guard_at
from zagent.agents import guard
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError
from zagent.domain.conversations.views import WINDOW_STEP, View
from zagent.domain.core.values import Side
from zagent.domain.memory.audits import Audit, Repair, iter_false_claim_repairs
from zagent.domain.memory.entries import MemoryEntry
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.conversations.records import load_view
from zagent.store.core.columns import generate_id
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.memory import audits, memory

MAX_NOTES_PER_PANE = 20
_MIN_RESCHEDULE_DELAY = timedelta(seconds=1)


@dataclass(frozen=True)
class AuditInputs:
    views: list[View]
    notes: list[MemoryEntry]
    audited: dict[str, int]
    """The last audited `seq` of each side."""
    caller: ModelCaller | None


def _has_active_conversation_job(tx: Transaction, room: Room) -> bool:
    groups = format_offer_group(room.id), *(format_turn_group(room.id, side) for side in room.sides)
    return any(job.concurrency_group in groups for job in audits.list_active_room_jobs(tx, room.id))


def _list_repairable_sides(room: Room) -> Sequence[Side]:
    """A correction is sent unreviewed, so the visitor pane is audited only in `auto` mode."""
    return room.sides if room.mode == "auto" else ("host",)


def _load_audit_inputs(
    tx: Transaction, services: Services, room_id: str, is_immediate: bool
) -> AuditInputs | datetime:
    """Return the audit's inputs or, if the room is not idle yet, the time of the next attempt."""
    room = rooms.lock_room(tx, room_id)
    idle_at = max(
        rooms.get_pane(tx, room_id, side).active_at for side in room.sides
    ) + get_guard_debounce(tx)
    if not is_immediate and idle_at > tx.now:
        return idle_at
    if not is_immediate and _has_active_conversation_job(tx, room):
        return tx.now + max(get_guard_debounce(tx), _MIN_RESCHEDULE_DELAY)
    last_audit = audits.find_latest_audit(tx, room_id)
    audited_seqs = last_audit.audited if last_audit else {}
    views = [load_view(tx, room, side) for side in room.sides]
    has_new_agent_message = any(
        message.author == "agent" and message.seq > audited_seqs.get(view.side, 0)
        for view in views
        if view.side in _list_repairable_sides(room)
        for message in view.messages
    )
    caller = select_model(tx, services, room, "host", "guard") if has_new_agent_message else None
    notes = [
        note
        for side in (room.sides if caller else ())
        for note in memory.list_newest_entries(tx, room_id, side, "note", MAX_NOTES_PER_PANE)
    ]
    return AuditInputs(views, notes, audited_seqs, caller)


async def audit_room(services: Services, job: AuditRoom, job_row: JobRow) -> None:
    room_id = job.room_id
    inputs = await services.db.read(_load_audit_inputs, services, room_id, job.is_immediate)
    if isinstance(inputs, datetime):
        await services.worker.finish(job_row, _reschedule_audit, room_id, inputs)
        return
    model_result = None
    if inputs.caller:
        with suppress(ModelError):  # The deterministic checks run even if the model fails.
            model_result = await guard.propose_repairs(
                inputs.caller, inputs.views, inputs.notes, inputs.audited
            )
    await services.worker.finish(
        job_row, _apply_audit, room_id, inputs, model_result.repairs if model_result else None
    )


def _reschedule_audit(tx: Transaction, room_id: str, run_at: datetime) -> None:
    if not (room := rooms.lock_room(tx, room_id)).tape:
        schedule_guard_at(tx, room, run_at)


def _apply_pane_repairs(
    tx: Transaction, room: Room, side: Side, audited_seq: int, model_repairs: Sequence[Repair]
) -> list[dict[str, str]]:
    """Apply each kind of repair to the pane at most once, and return the findings.

    The model's repairs take precedence. The deterministic repairs are tried latest claim first.
    """
    pane_messages = rooms.list_visible_messages(
        tx, room.id, side, _count_messages_to_audit(tx, room, side, audited_seq)
    )
    code_repairs = (
        list(iter_false_claim_repairs(pane_messages, audited_seq))[::-1]
        if room.kind == "deal"
        else []
    )
    findings: dict[tuple[str, str | None], dict[str, str]] = {}
    for origin, repairs in (("model", model_repairs), ("code", code_repairs)):
        for repair in repairs:
            repair_key = repair.kind, repair.path if repair.kind == "drop_note" else None
            is_already_audited = repair.message is not None and repair.message <= audited_seq
            if repair.side != side or is_already_audited or repair_key in findings:
                continue
            if text := REPAIR_HANDLERS[repair.kind](tx, room, repair, pane_messages):
                findings[repair_key] = {
                    "kind": repair.kind,
                    "side": side,
                    "by": origin,
                    "text": text,
                }
    return list(findings.values())


def _count_messages_to_audit(tx: Transaction, room: Room, side: Side, audited_seq: int) -> int:
    """Return the number of unaudited messages, plus enough context to resolve their claims."""
    return min(
        rooms.get_pane(tx, room.id, side).seq - audited_seq + WINDOW_STEP, rooms.MESSAGE_BATCH_SIZE
    )


def _apply_audit(
    tx: Transaction, room_id: str, inputs: AuditInputs, model_repairs: Sequence[Repair] | None
) -> None:
    """Apply the repairs and record the audit, or postpone it if the room became active again."""
    room, caller = rooms.lock_room(tx, room_id), inputs.caller
    model = caller.runs[-1].model if caller and model_repairs is not None else None
    audit = Audit(generate_id("au"), room_id, "overtaken", [], model, inputs.audited, tx.now)
    has_new_messages = any(
        rooms.get_pane(tx, room_id, view.side).seq != view.seq for view in inputs.views
    )
    if has_new_messages or _has_active_conversation_job(tx, room):
        _reschedule_audit(tx, room_id, tx.now + get_guard_debounce(tx))
    else:
        for kind, side, text in repair_room_state(tx, room):
            audit.findings.append({"kind": kind, "side": side, "by": "code", "text": text})
        repairable_sides = _list_repairable_sides(room)
        for side in repairable_sides:
            audit.findings += _apply_pane_repairs(
                tx, room, side, inputs.audited.get(side, 0), model_repairs or ()
            )
        audit.verdict = "repaired" if audit.findings else "healthy"
        audit.audited = inputs.audited | {
            side: rooms.get_pane(tx, room_id, side).seq for side in repairable_sides
        }
        for side in room.sides:
            enqueue_archive(tx, room, side)
    audits.audits.insert(tx, audit)
    summary = " ".join(finding["text"] for finding in audit.findings) or "Nothing was changed."
    if caller:
        if model_repairs is not None:
            caller.set_outcome(audit.verdict)
        caller.runs[-1].output["conclusion"] = summary
        record_caller_runs(tx, room, "host", caller)
    else:
        record_skipped_run(tx, room, "host", "guard", audit.verdict, summary)
