"""Persona turns: a reply answers the user, and a wake announces dispatches.

One runs per pane at a time.
"""

from dataclasses import dataclass, replace
from functools import partial

import orjson

from zagent.actions.assets.reading import (
    create_read_asset_handler,
    has_unread_links,
    load_turn_attachments,
)
from zagent.actions.assets.sharing import build_attachment_data
from zagent.actions.conversations.backlog import MAX_BATCH_MESSAGES, select_next_batch
from zagent.actions.conversations.failures import append_outage_notice, save_permanent_failure
from zagent.actions.conversations.messages import (
    NO_MODEL_MESSAGE,
    PostedMessage,
    reply_without_model,
)
from zagent.actions.conversations.pausing import (
    drop_visitor_stream,
    is_turn_dropped,
    open_turn_stream,
)
from zagent.actions.conversations.read_lookups import (
    ReadToolExecutor,
    TurnReader,
    add_agency_roster,
)
from zagent.actions.conversations.reviewing import include_drafted_messages, save_reply_draft
from zagent.actions.conversations.streams import find_reply_outcome
from zagent.actions.conversations.tool_handlers import apply_tool_calls
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import GenerateReply, WakePersona
from zagent.actions.core.model_selection import is_persona_enabled, select_model
from zagent.actions.core.notifications import deliver_message
from zagent.actions.core.run_recording import record_caller_runs
from zagent.actions.deals.dispatches import deliver_verbatim
from zagent.actions.deals.offers import require_offer_version
from zagent.actions.deals.proposals import evaluate_proposal
from zagent.actions.deals.reply_release import preview_request
from zagent.actions.memory.distil import share_reply_view
from zagent.actions.memory.recall import add_recalled_context
from zagent.agents import persona
from zagent.agents.asset_tools import ReadAsset
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import FailureKind, ModelError, PermanentModelError
from zagent.agents.grounding import render_context
from zagent.agents.persona import Reply, ReplySink
from zagent.agents.persona_tools import AmendDeal, ProposeTerms
from zagent.agents.read_tools import READ_TOOLS
from zagent.domain.conversations.views import View, redact_verdict, remove_history
from zagent.domain.core.errors import ConflictError, TransientError
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Dispatch
from zagent.domain.deals.reply_drafts import DeskRequest, PendingVerdict
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.rooms.message_data import AgentData
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.conversations.records import load_view
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.signals import format_pane_topic
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
lazy from zagent.actions.assets.links import fetch_pending_links
lazy from zagent.actions.deals.amendments import propose_brand_amendment

SPEND_LIMIT_MESSAGE = "The agent has reached today's limit for chat."
EMPTY_REPLY_MESSAGE = (
    "The agent gave no answer to that. Try saying it another way, or use the forms."
)


class _TurnDroppedError(Exception):
    """Ends a turn at a tool call, because the room's mode changed."""


@dataclass(frozen=True)
class TurnInputs:
    view: View
    caller: ModelCaller | None
    last_deferred_seq: int
    """The last unanswered message that is left for a later turn, or 0."""
    batch_size: int
    """The number of messages to answer, without those that an open draft answers."""


def _load_turn_inputs(
    tx: Transaction,
    services: Services,
    room_id: str,
    side: Side,
    role: str,
    max_messages: int = MAX_BATCH_MESSAGES,
) -> TurnInputs:
    room = rooms.lock_room(tx, room_id)
    caller = (
        select_model(tx, services, room, side, role) if is_persona_enabled(tx, room, side) else None
    )
    view = share_reply_view(tx, load_view(tx, room, side))
    view, last_deferred_seq = select_next_batch(tx, view, max_messages)
    batch_size = len(view.unanswered_messages)
    view = include_drafted_messages(tx, room, view)
    if view.is_reviewed and role == "wake":
        caller = None
    return TurnInputs(
        add_recalled_context(tx, add_agency_roster(tx, room, view)),
        caller,
        last_deferred_seq,
        batch_size,
    )


def load_reply_inputs(tx: Transaction, services: Services, job: GenerateReply) -> TurnInputs:
    return _load_turn_inputs(tx, services, job.room_id, job.side, "persona")


def _record_if_dropped(tx: Transaction, view: View, caller: ModelCaller | None) -> bool:
    """Return whether a pause dropped the turn, and if so record its runs.

    A pause does not cancel the model call, because only a finished call reports its cost.
    """
    if not is_turn_dropped(tx, view):
        return False
    if caller:
        caller.set_outcome("dropped")
    record_caller_runs(tx, rooms.lock_room(tx, view.room_id), view.side, caller)
    drop_visitor_stream(tx, view.room_id)
    return True


def _send_fallback_reply(tx: Transaction, view: View) -> None:
    room, side = rooms.lock_room(tx, view.room_id), view.side
    if rooms.get_pane(tx, room.id, side).asked_seq > view.seq:
        return  # The newer message has its own job, and the room may have been resumed for it.
    reply_without_model(
        tx,
        room,
        side,
        SPEND_LIMIT_MESSAGE
        if is_persona_enabled(tx, room, side) and tx.settings.model
        else NO_MODEL_MESSAGE,
    )


def _create_reply_sink(services: Services, view: View) -> ReplySink:
    signals, topic = services.db.signals, format_pane_topic(view.room_id, view.side)
    return ReplySink(
        # A draft is not streamed, because the stream's subscribers include the brand.
        write=(lambda text: None) if view.is_reviewed else partial(signals.emit_delta, topic),
        restart=partial(signals.restart_reply_stream, topic),
    )


def _select_retry_view(view: View, kind: FailureKind) -> View | None:
    """Return the view for one more attempt, or None if the attempt would fail in the same way."""
    if kind == "incomplete":
        return view
    # The cause may be an earlier message, which must not prevent answers to later ones.
    retry_view = remove_history(view)
    return retry_view if render_context(retry_view) != render_context(view) else None


async def run_reply_turn(
    services: Services, job: GenerateReply, job_row: JobRow, execute_read_tool: ReadToolExecutor
) -> None:
    room_id, side, db = job.room_id, job.side, services.db
    turn: TurnInputs = await services.worker.load_job_input(job_row)
    while has_unread_links(turn.view):
        await fetch_pending_links(services, room_id, side)
        turn = await db.read(load_reply_inputs, services, job)
    if not await _answer_batch(services, job, job_row, execute_read_tool, turn):
        # One message at a time, so that only the one that the model refuses is withheld.
        turn = await db.read(_load_turn_inputs, services, room_id, side, "persona", 1)
        await _answer_batch(services, job, job_row, execute_read_tool, turn)


async def _answer_batch(
    services: Services,
    job: GenerateReply,
    job_row: JobRow,
    execute_read_tool: ReadToolExecutor,
    turn: TurnInputs,
) -> bool:
    """Finish the job and return True, unless the model refuses a batch of several messages."""
    room_id, side, db = job.room_id, job.side, services.db
    view, caller = turn.view, turn.caller
    if caller is None or not view.unanswered_messages:
        await services.worker.finish(job_row, _send_fallback_reply, view)
        return True
    topic = format_pane_topic(room_id, side)
    request_seq = view.unanswered_messages[-1].seq

    pending_verdicts: list[PendingVerdict] = []

    def preview_call(tx: Transaction, request: DeskRequest) -> PendingVerdict:
        if is_turn_dropped(tx, view):
            raise _TurnDroppedError
        return preview_request(tx, rooms.lock_room(tx, room_id), request, pending_verdicts)

    async def preview_terms(call: ProposeTerms) -> str:
        request = DeskRequest(kind="quote", seq=request_seq, is_from_persona=True, **dict(call))
        pending = await db.read(preview_call, request)
        if pending not in pending_verdicts[-1:]:
            pending_verdicts.append(pending)
        return orjson.dumps(redact_verdict(pending.verdict).to_json()).decode()

    async def preview_changes(call: AmendDeal) -> str:
        request = DeskRequest(
            kind="amendment",
            terms=call.terms,
            seq=request_seq,
            is_from_persona=True,
            offer_id=view.offer.id if view.offer else None,
        )
        pending_verdicts[:] = [await db.read(preview_call, request)]
        verdict = pending_verdicts[0].verdict
        if verdict.verdict == "decline":
            raise ConflictError(verdict.message)
        result = {"terms": verdict.terms.to_json(), "is_priced": verdict.verdict == "counter"}
        return orjson.dumps(result).decode()

    def evaluate_call(tx: Transaction, call: ProposeTerms) -> Verdict:
        if is_turn_dropped(tx, view):
            raise _TurnDroppedError
        room = rooms.lock_room(tx, room_id)
        return evaluate_proposal(
            tx, room, call.terms, request_seq, is_final=call.is_final, budget=call.budget
        )

    async def handle_propose_terms(call: ProposeTerms) -> str:
        verdict = await db.write(evaluate_call, call)
        return orjson.dumps(redact_verdict(verdict).to_json()).decode()

    def amend_booked_deal(tx: Transaction, call: AmendDeal) -> str:
        room = rooms.lock_room(tx, room_id)
        if is_turn_dropped(tx, view):
            raise _TurnDroppedError
        assert view.offer
        offer = offers.offers.get_or_raise(tx, view.offer.id, lock=True)
        require_offer_version(tx, offer, view.offer.version)
        amendment = propose_brand_amendment(tx, room, offer, call.terms)
        return amendment.model_dump_json(include={"terms", "is_priced"}, exclude_none=True)

    reader = TurnReader(services, view, execute_read_tool)
    lookups: persona.Lookups = {
        **dict.fromkeys(READ_TOOLS, reader.run_tool),
        AmendDeal: lambda call: db.write(amend_booked_deal, call),
        ProposeTerms: handle_propose_terms,
        ReadAsset: create_read_asset_handler(services, view),
    }
    if view.is_reviewed:
        lookups = {**lookups, AmendDeal: preview_changes, ProposeTerms: preview_terms}
    sink = _create_reply_sink(services, view)

    async def generate_reply() -> Reply:
        files, file_texts = await load_turn_attachments(
            services, view, include_originals=not job_row.waits
        )
        try:
            return await persona.generate_reply(caller, view, lookups, sink, files, file_texts)
        except PermanentModelError as error:
            retry_view = _select_retry_view(view, error.kind)
            if retry_view is None or await db.read(is_turn_dropped, view):
                raise
        sink.restart()
        pending_verdicts.clear()
        return await persona.generate_reply(caller, retry_view, lookups, sink, files, file_texts)

    with open_turn_stream(services, view, request_seq):
        result: Reply | FailureKind
        try:
            result = await generate_reply()
        except _TurnDroppedError:
            await services.worker.finish(job_row, _record_if_dropped, view, caller)
            return True
        except PermanentModelError as error:
            db.signals.drop_reply_stream(topic)
            if error.kind != "incomplete" and turn.batch_size > 1:
                await db.write(
                    lambda tx: record_caller_runs(tx, rooms.lock_room(tx, room_id), side, caller)
                )
                return False
            result = error.kind
        except ModelError as error:
            db.signals.drop_reply_stream(topic)
            last_seq = max(request_seq, turn.last_deferred_seq)
            if await db.write(_record_outage, view, caller, last_seq):
                raise TransientError(f"The model failed: {error}") from None
            return True

        has_listeners = db.signals.has_listeners(topic)  # A later stream reads the stored messages.

        def commit_result(tx: Transaction) -> None:
            if _record_if_dropped(tx, view, caller):
                return
            if isinstance(result, Reply):
                _save_reply(tx, view, caller, result, pending_verdicts, reader)
            else:
                room = rooms.lock_room(tx, room_id)
                record_caller_runs(tx, room, side, caller)
                save_permanent_failure(tx, room, view, result)
            if turn.last_deferred_seq:
                jobs.enqueue_job(tx, job)
            if has_listeners:
                outcome = find_reply_outcome(tx, PostedMessage(room_id, side, request_seq))
                tx.after_commit.append(partial(db.signals.set_reply_outcome, topic, outcome))

        await services.worker.finish(job_row, commit_result)
        return True


def _record_outage(tx: Transaction, view: View, caller: ModelCaller, request_seq: int) -> bool:
    """Record the failed runs, and return whether the turn must be retried."""
    if _record_if_dropped(tx, view, caller):
        return False
    record_caller_runs(tx, rooms.lock_room(tx, view.room_id), view.side, caller)
    append_outage_notice(tx, view, request_seq)
    return True


def _build_stage_data(room: Room) -> AgentData:
    return {"stage": room.stage} if room.kind == "deal" else {}


def _save_reply(
    tx: Transaction,
    view: View,
    caller: ModelCaller,
    persona_reply: Reply,
    pending_verdicts: list[PendingVerdict],
    reader: TurnReader,
) -> None:
    room = rooms.lock_room(tx, view.room_id)
    if persona_reply.filtered_claims:
        caller.runs[-1].output["held_claims"] = persona_reply.filtered_claims
    record_caller_runs(tx, room, view.side, caller)
    if view.is_reviewed:
        save_reply_draft(tx, room, view, persona_reply, pending_verdicts)
        return
    request_seq = view.unanswered_messages[-1].seq
    answered_seq = max(request_seq, rooms.get_pane(tx, room.id, view.side).answered_seq)
    if persona_reply.text:
        data: AgentData = {
            **_build_stage_data(room),
            **reader.build_reply_data(),
            "answers": request_seq,
        }
        rooms.append_pane_message(
            tx,
            room.id,
            view.side,
            "agent",
            "chat",
            persona_reply.text,
            data,
            answered_seq=answered_seq,
        )
    else:
        rooms.append_pane_message(
            tx,
            room.id,
            view.side,
            "system",
            "receipt",
            EMPTY_REPLY_MESSAGE,
            {"unanswered": True},
            answered_seq=answered_seq,
        )
    # The persona may release only a draft that its user had been shown when they wrote.
    unseen_draft_ids = view.unanswered_messages[-1].data.get("unseen_drafts", ())
    shown_drafts = [draft for draft in view.drafts if draft.id not in unseen_draft_ids]
    apply_tool_calls(
        tx,
        room,
        replace(view, drafts=shown_drafts),
        persona_reply.actions,
        has_read_quoted_text=reader.has_quoted_text or view.has_quoted_reply,
    )


async def run_wake_turn(services: Services, job: WakePersona, job_row: JobRow) -> None:
    """Have the persona announce the dispatches that are queued for its pane."""
    room_id, side, db = job.room_id, job.side, services.db

    def load_wake_inputs(tx: Transaction) -> tuple[TurnInputs, list[Dispatch]]:
        room_dispatches = drafts.list_dispatches_by_state(tx, room_id, "queued")
        queued_dispatches = [dispatch for dispatch in room_dispatches if dispatch.to_side == side]
        return _load_turn_inputs(tx, services, room_id, side, "wake"), queued_dispatches

    turn, queued_dispatches = await db.read(load_wake_inputs)
    if not queued_dispatches:
        return
    topic, persona_reply = format_pane_topic(room_id, side), Reply()
    with open_turn_stream(services, turn.view, 0):
        try:
            if turn.caller:
                sink = _create_reply_sink(services, turn.view)
                persona_reply = await persona.generate_wake_reply(
                    turn.caller, turn.view, queued_dispatches, sink
                )
        except ModelError:
            # Do not wait for the model: `_save_wake` delivers the dispatches verbatim.
            db.signals.drop_reply_stream(topic)
        await services.worker.finish(job_row, _save_wake, turn, queued_dispatches, persona_reply)


def _save_wake(
    tx: Transaction, turn: TurnInputs, queued_dispatches: list[Dispatch], persona_reply: Reply
) -> None:
    room, side = rooms.lock_room(tx, turn.view.room_id), turn.view.side
    if _record_if_dropped(tx, turn.view, turn.caller):
        # The pause delivered these, unless it predates this turn.
        for dispatch in drafts.list_dispatches_by_state(tx, room.id, "queued"):
            if dispatch in queued_dispatches:
                deliver_verbatim(tx, room, dispatch)
        return
    record_caller_runs(tx, room, side, turn.caller)
    if not persona_reply.text:
        for dispatch in queued_dispatches:
            deliver_verbatim(tx, room, dispatch)
        return
    # Store the sender's original text with the persona's message, so that the model cannot omit it.
    original_texts = [dispatch.text for dispatch in queued_dispatches]
    files = build_attachment_data(
        tx, [asset_id for dispatch in queued_dispatches for asset_id in dispatch.asset_ids]
    )
    data: AgentData = {"carries": original_texts, **files, **_build_stage_data(room)}
    attributions = filter(None, (dispatch.attribution for dispatch in queued_dispatches))
    if labels := [attribution.label for attribution in attributions if attribution.is_delegated]:
        data["carried_from"] = " and ".join(dict.fromkeys(labels))
    message = deliver_message(tx, room, side, "agent", "chat", persona_reply.text, data)
    for dispatch in queued_dispatches:
        drafts.dispatches.update(tx, dispatch, state="delivered", delivered_seq=message.seq)
