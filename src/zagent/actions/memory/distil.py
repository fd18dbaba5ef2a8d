"""The Distil job, which extracts memory entries from chat.

It runs alongside the reply job, and processes all unread turns in one pass.
"""

from dataclasses import dataclass, replace
from functools import cache

from zagent.actions.core.container import Services
from zagent.actions.core.jobs import DistilMemory, GenerateReply, format_turn_group
from zagent.actions.core.model_selection import select_model
from zagent.actions.core.run_recording import record_caller_runs
from zagent.actions.memory.account_memory import increment_memory_version
from zagent.actions.memory.archive import enqueue_archive
from zagent.actions.memory.missed_rules import handle_missed_mandate_change
from zagent.actions.memory.recall import index_messages
from zagent.actions.memory.scheduling import INTERVIEW_ROOM_KINDS
from zagent.agents import memory_writer
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError
from zagent.agents.memory_writer import Fact, MemoryPatch
from zagent.domain.conversations.views import (
    MAX_TRANSCRIPT_CHARS,
    View,
    get_window_start,
    select_message_prefix,
)
from zagent.domain.core.errors import UnavailableError
from zagent.domain.core.values import Side
from zagent.domain.memory.entries import (
    MAX_RULES,
    MemoryEntry,
    MemoryEntryKind,
    find_memory_entry_error,
    is_real_room,
    is_restoring_deleted_fact,
    is_rule_path,
)
from zagent.domain.memory.support import CitedMessage, find_preceding_question
from zagent.domain.rooms.rooms import Message, Pane, Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.conversations.records import load_view
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.memory import account_memory, memory


@dataclass(frozen=True)
class DistilInputs:
    view: View
    unread: list[Message]
    caller: ModelCaller

    @property
    def own_messages(self) -> dict[int, Message]:
        """The user's own unread messages, by `seq`."""
        return {message.seq: message for message in self.unread if message.is_from_pane_owner}


def enqueue_distil(tx: Transaction, room: Room, side: Side) -> None:
    """Enqueue Distil for the pane, unless `room` is an interview."""
    if room.kind not in INTERVIEW_ROOM_KINDS:
        mandate_version = (
            accounts.get_or_raise(tx, room.host_id).mandate_version if side == "host" else None
        )
        jobs.enqueue_job(tx, DistilMemory(room.id, side, mandate_version))


def enqueue_interview_distil(tx: Transaction, room: Room) -> None:
    """Enqueue one Distil pass, followed by the archivist, over an interview in a non-demo room."""
    if is_real_room(room):
        jobs.enqueue_job(tx, DistilMemory(room.id, "host", None))


def _withhold_generated_text(messages: list[Message]) -> list[Message]:
    """Blank the replies and receipts, which can repeat untrusted text from a read tool."""
    return [
        message if message.is_from_pane_owner else replace(message, text="(Withheld.)", data={})
        for message in messages
    ]


def share_reply_view(tx: Transaction, view: View) -> View:
    """Offer `view` to a Distil job that the same transaction starts, and return it."""
    tx.cache["reply_view", view.room_id, view.side] = view
    return view


def find_reply_view(tx: Transaction, job_row: JobRow) -> View | None:
    """The Distil job's input loader. It runs no query, because the reply waits for its commit."""
    return tx.cache.get(("reply_view", job_row.room_id, job_row.payload["side"]))


def _load_current_view(tx: Transaction, room: Room, pane: Pane, reply_view: View | None) -> View:
    """Add the newer messages to `reply_view`, or load a view if the user has written since."""
    if reply_view is None or pane.asked_seq > reply_view.seq:
        return load_view(tx, room, pane.side)
    messages = list(reply_view.messages)
    if pane.seq > reply_view.seq:
        messages += rooms.list_messages_after(tx, room.id, pane.side, reply_view.seq)
    window_start = get_window_start(pane.seq)
    messages = [message for message in messages if message.seq > window_start]
    return replace(reply_view, seq=pane.seq, answered_seq=pane.answered_seq, messages=messages)


def _load_distil_inputs(
    tx: Transaction, services: Services, room_id: str, side: Side, reply_view: View | None
) -> DistilInputs | None:
    room, pane = rooms.lock_room(tx, room_id), rooms.get_pane(tx, room_id, side)
    distilled_seq = pane.distilled_seq
    caller = (
        select_model(tx, services, room, side, "memory_writer")
        if pane.asked_seq > distilled_seq
        else None
    )
    if caller is None:
        return None
    view = _load_current_view(tx, room, pane, reply_view)
    is_in_view = view.messages[0].seq <= distilled_seq + 1
    candidates = (
        view.messages if is_in_view else rooms.list_messages_after(tx, room_id, side, distilled_seq)
    )
    unread_messages = select_message_prefix(
        [message for message in candidates if message.seq > distilled_seq], MAX_TRANSCRIPT_CHARS
    )
    context = [message for message in view.messages if message.seq <= distilled_seq]
    # Exclude messages that predate a deletion, so that the deleted fact is not extracted again.
    if context and (deleted_at := account_memory.find_last_deletion_time(tx, pane.account_id)):
        context = [message for message in context if message.created_at > deleted_at]
    if any(message.data.get("read_quoted_text") for message in (*context, *unread_messages)):
        context = _withhold_generated_text(context)
        unread_messages = _withhold_generated_text(unread_messages)
        view = replace(view, decisions=())
    # Files and the other party's messages must not be a source for this user's memory.
    return DistilInputs(
        replace(view, messages=context, visitor_messages=(), assets=()), unread_messages, caller
    )


async def distil_pane_memory(services: Services, job: DistilMemory, job_row: JobRow) -> None:
    room_id, side = job.room_id, job.side
    await services.worker.yield_to_job(room_id, GenerateReply.kind)
    reply_view = await services.worker.load_job_input(job_row)
    inputs = await services.db.read(_load_distil_inputs, services, room_id, side, reply_view)
    if inputs is None:
        return
    caller = inputs.caller
    try:
        patch = (
            await memory_writer.extract_memory_patch(caller, inputs.view, inputs.unread)
            or MemoryPatch()
        )
    except ModelError as error:
        await services.db.write(
            lambda tx: record_caller_runs(tx, rooms.lock_room(tx, room_id), side, caller)
        )
        raise UnavailableError(f"The model failed: {error}") from None
    if patch.mandate:
        # Wait for the reply, which shows whether the persona already handled this mandate change.
        await services.worker.wait_until_group_idle(format_turn_group(room_id, side))
    await services.worker.finish(job_row, _save_memory_patch, inputs, patch, job.mandate_version)


def _save_memory_patch(
    tx: Transaction, inputs: DistilInputs, patch: MemoryPatch, mandate_version: int | None
) -> None:
    room, side = rooms.lock_room(tx, inputs.view.room_id), inputs.view.side
    pane, last_seq = rooms.get_pane(tx, room.id, side), inputs.unread[-1].seq
    rejections: dict[str, str] = {}
    entries = [
        *_build_fact_entries(tx, room, inputs, patch, rejections),
        *_build_note_and_flag_entries(tx, inputs, patch),
    ]
    for entry in entries:
        entry.seq = pane.seq + 1
    written_entries = memory.save_entries(tx, entries, "memory_writer")
    user_messages = list(inputs.own_messages.values())
    if patch.mandate and (
        reason := handle_missed_mandate_change(
            tx, room, patch.mandate, user_messages, mandate_version
        )
    ):
        rejections["mandate"] = reason
    if written_entries or rejections:
        outcome = {"written": [entry.path for entry in written_entries], "dropped": rejections}
        inputs.caller.runs[-1].output |= outcome
    record_caller_runs(tx, room, side, inputs.caller)
    index_messages(tx, pane, last_seq)
    rooms.panes.update(tx, pane, distilled_seq=last_seq)

    if room.kind == "home" and any(not entry.reviewed for entry in written_entries):
        # The new version makes rooms created before the archivist runs copy these entries.
        increment_memory_version(tx, room.host_id)
        enqueue_archive(tx, room, side)
    if last_seq < inputs.view.seq:
        jobs.enqueue_job(tx, DistilMemory(room.id, side, mandate_version))
    if room.kind in INTERVIEW_ROOM_KINDS:
        enqueue_archive(tx, room, side)


def _build_fact_entries(
    tx: Transaction,
    room: Room,
    inputs: DistilInputs,
    patch: MemoryPatch,
    rejections: dict[str, str],
) -> list[MemoryEntry]:
    """Return entries for the valid facts and retractions in `patch`.

    The reason for each invalid one is added to `rejections`, by path.
    """
    if not patch.facts and not patch.forget:
        return []
    side, own_messages = inputs.view.side, inputs.own_messages
    # Lock the account, so that a concurrent deletion is either visible here or removes these
    # entries.
    tombstones = account_memory.list_tombstones(
        tx, accounts.get_or_raise(tx, room.get_account_id(side), lock=True).id
    )
    known_values = {entry.path: entry.value for entry in inputs.view.memory}
    known_paths = set(known_values)
    entries: list[MemoryEntry] = []
    # A script's author writes its facts, and a scripted room never reaches account memory.
    is_scripted = inputs.caller.is_scripted

    @cache
    def get_cited_message(seq: int) -> CitedMessage:
        question = find_preceding_question([*inputs.view.messages, *inputs.unread], seq)
        return CitedMessage(own_messages[seq].text, question)

    def select_value(fact: Fact) -> object:
        if is_scripted:
            return fact.value
        return get_cited_message(fact.message).select_value(
            fact.path, fact.value, fact.quote, known_values.get(fact.path)
        )

    def add_entry(path: str, kind: MemoryEntryKind, value: object, source_message: Message) -> None:
        entry = MemoryEntry(
            room.id, side, path, kind, value, source_message.id, source_message.created_at
        )
        entry.reviewed = not is_real_room(room)
        entries.append(entry)

    entries_to_retract = (
        memory.map_entries_by_path(
            tx, room.id, side, (retraction.path for retraction in patch.forget)
        )
        if patch.forget
        else {}
    )
    for retraction in patch.forget:
        entry = entries_to_retract.get(retraction.path)
        if (
            entry
            and retraction.message in own_messages
            and (is_scripted or get_cited_message(retraction.message).has_content)
            and not find_memory_entry_error(entry.path, entry.value, side)
        ):
            add_entry(retraction.path, "retracted", None, own_messages[retraction.message])
        else:
            rejections[retraction.path] = (
                "There is no such fact, or its person did not take it back."
            )
    for fact in patch.facts:
        if reason := find_memory_entry_error(fact.path, fact.value, side):
            rejections[fact.path] = reason
        elif fact.message not in own_messages:
            rejections[fact.path] = "It cites no new message of the person's own."
        elif is_restoring_deleted_fact(
            fact.path, fact.value, own_messages[fact.message], tombstones
        ):
            rejections[fact.path] = "Its owner deleted it, and has not said it since."
        elif (value := select_value(fact)) is None:
            rejections[fact.path] = f"Message {fact.message} does not support the value."
        elif (
            is_rule_path(fact.path)
            and sum(map(is_rule_path, known_paths - {fact.path})) >= MAX_RULES
        ):
            rejections[fact.path] = f"This pane already has {MAX_RULES} rules."
        else:
            known_paths.add(fact.path)
            add_entry(fact.path, "fact", value, own_messages[fact.message])
    return entries


def _build_note_and_flag_entries(
    tx: Transaction, inputs: DistilInputs, patch: MemoryPatch
) -> list[MemoryEntry]:
    last_message = inputs.unread[-1]
    source_message = (
        inputs.own_messages[max(inputs.own_messages)] if inputs.own_messages else last_message
    )
    texts_by_kind: dict[MemoryEntryKind, tuple[str, ...]] = {
        "note": patch.notes,
        "flag": patch.flags,
    }
    return [
        MemoryEntry(
            last_message.room_id,
            last_message.side,
            f"{kind}s.{last_message.seq}.{number}",
            kind,
            text,
            source_message.id,
            tx.now,
        )
        for kind, texts in texts_by_kind.items()
        for number, text in enumerate(filter(None, texts), 1)
    ]
