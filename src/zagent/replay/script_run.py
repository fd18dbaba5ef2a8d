"""Executes a script in one room, through the same actions that users call."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

from zagent.actions.conversations.messages import PostedMessage, post_message
from zagent.actions.conversations.streams import ReplyCompleted, ReplyDelta, stream_reply
from zagent.actions.core.authorization import Actor
from zagent.actions.core.jobs import AuditRoom, GenerateReply
from zagent.actions.deals.reply_drafts import find_reply_draft
from zagent.actions.memory.scheduling import enqueue_immediate_guard
from zagent.domain.core.errors import NotFoundError, ProblemError
from zagent.domain.core.values import Side
from zagent.replay import expectations
from zagent.replay.expectations import Failure
from zagent.replay.process import ReplayProcess
from zagent.replay.rooms import ScriptedRoom
from zagent.replay.script import INVOICE_VERBS, Extraction, Script, Step, Turn
from zagent.replay.user_actions import REQUEST_BUILDERS, Request, UserAction
from zagent.store import rooms
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.core.worker import MAX_RETRY_DELAY_SECONDS
lazy from zagent.replay.billing import simulate_invoices

_ACTION_INTERVAL = timedelta(seconds=1)
_STREAM_GRACE_SECONDS = 1
_VERBS_REQUIRING_ACCOUNT = (
    *("approve", "reject", "counter", "decide", "step", "expect"),
    *("write-offer", "amend", "live", "sales", "send-invoice", "payment"),
)


def get_day_start_time(day: date) -> datetime:
    """Return 09:00 UTC on `day`, the time at which a scripted day starts."""
    return datetime.combine(day, time(9), UTC)


@dataclass
class ScriptRun:
    process: ReplayProcess
    script: Script
    scripted_room: ScriptedRoom
    failures: list[Failure] = field(default_factory=list)
    skipped_steps: list[Failure] = field(default_factory=list)
    turn_count: int = 0

    def __post_init__(self) -> None:
        self._room_id = self.scripted_room.room.id
        self._is_guest = self.scripted_room.room.guest
        self._never_signs_in = self._is_guest and not self.script.list_steps("claim")
        self._is_provider_down = False
        self._last_action_at = self.process.clock.now()
        self._pending_error: tuple[int, ProblemError] | None = None
        self._deferred_extraction: Extraction | None = None
        self._skipped_extractions: list[Extraction] = []
        self._invoice_steps: list[tuple[datetime, Step]] = []
        self._current_turn: Turn | None = None
        self._unanswered_turns: list[Turn] = []
        """Sent turns whose goal rulings and extractions have not been checked."""
        self._drafted_turn: Turn | None = None
        """The turn whose reply is a draft, so its rulings and extraction await `@release`."""
        self._unverified_turns: list[Turn] = []
        """Sent turns whose tape entries have not been checked for consumption."""
        agent_tapes = self.script.build_tape().entries.values()
        self._entry_index_by_line = {
            entry.line: index for entries in agent_tapes for index, entry in enumerate(entries)
        }

    async def execute(self) -> None:
        """Run the script, stopping at the first failure because later steps depend on it."""
        for item in self.script.timeline:
            if not (isinstance(item, Step) and item.verb == "expect error"):
                self._record_unexpected_error()
            if not self.failures:
                await (self._run_turn(item) if isinstance(item, Turn) else self._run_step(item))
        self._record_unexpected_error()
        if not self.failures:
            await self._drain_jobs_and_check_turns()
            await self._check_tape_consumed(is_final=True)

    async def run_idle_jobs(self) -> None:
        """Run Guard and its follow-up jobs now. A scripted room schedules no idle timer."""

        def enqueue_guard_if_absent(tx: Transaction) -> None:
            if not any(job.kind == AuditRoom.kind for job in jobs.list_queued_jobs(tx)):
                enqueue_immediate_guard(tx, rooms.lock_room(tx, self._room_id))

        self._advance_clock()
        await self.process.write(enqueue_guard_if_absent)
        await self.process.drain_jobs()

    def _get_actor(self, side: Side) -> Actor:
        visitor = self.scripted_room.visitor if self._is_guest else self.scripted_room.brand
        return Actor(self.scripted_room.talent if side == "host" else visitor)

    def _advance_clock(self) -> None:
        self.process.clock.advance(_ACTION_INTERVAL)
        self._last_action_at = self.process.clock.now()

    def _record_unexpected_error(self) -> None:
        """Record the pending error as a failure, since no `@expect error` consumed it."""
        if self._pending_error:
            (line, error), self._pending_error = self._pending_error, None
            self.failures.append((line, f"This was refused ({error.code}): {error.detail}"))

    async def _send_request(self, line: int, request: Request) -> object:
        """Run `request`, twice in a `@duplicate` turn. A domain error becomes the pending error."""
        try:
            if self._current_turn and self._current_turn.duplicate:
                await self.process.write(request)
            return await self.process.write(request)
        except ProblemError as error:
            self._pending_error = line, error
            return None

    async def _run_turn(self, turn: Turn) -> None:
        is_in_burst = bool(
            self._current_turn and self._current_turn.burst and self._unanswered_turns
        )
        if not is_in_burst:
            await self._check_tape_consumed()
        if self.failures:
            return
        self._current_turn, self.turn_count, process = turn, self.turn_count + 1, self.process
        self._advance_clock()
        process.set_jobs_paused(turn.burst or is_in_burst)
        if turn.crash_at:
            process.schedule_crash(turn.crash_at)
        message_arguments = (
            self._get_actor(turn.side),
            self._room_id,
            turn.text,
            f"replay-{turn.line}",
            turn.channel,
        )
        uploads = [
            await process.upload_file(filename, text.encode()) for filename, text in turn.files
        ]
        initial_crash_count = process.crash_count
        posted_message = await self._send_request(
            turn.line, lambda tx: post_message(tx, *message_arguments, uploads=uploads)
        )
        self._unanswered_turns.append(turn)
        self._unverified_turns.append(turn)
        if turn.burst:
            return
        is_replying = process.services.worker.is_running_job(self._room_id, GenerateReply.kind)
        if isinstance(posted_message, PostedMessage) and is_replying:
            stream_task = asyncio.create_task(self._verify_reply_stream(turn, posted_message))
            await self._drain_jobs_and_check_turns()
            # If the reply's job has failed, its stream never ends.
            await asyncio.wait([stream_task], timeout=_STREAM_GRACE_SECONDS)
            if not stream_task.cancel() and not stream_task.cancelled():
                stream_task.result()
        else:
            await self._drain_jobs_and_check_turns()
        if turn.crash_at and turn.crash_at > 1 and process.crash_count == initial_crash_count:
            self.failures.append((turn.line, f"This turn has fewer than {turn.crash_at} commits."))

    async def _verify_reply_stream(self, turn: Turn, posted_message: PostedMessage) -> None:
        """Check that the streamed reply equals the stored one.

        `@disconnect` exits at the first delta.
        """
        streamed_text, services = "", self.process.services
        async with aclosing(stream_reply(services, posted_message)) as stream:
            async for event in stream:
                if isinstance(event, ReplyDelta) and turn.disconnect:
                    return
                if isinstance(event, ReplyDelta):
                    streamed_text = event.text if event.restart else streamed_text + event.text
                elif isinstance(event, ReplyCompleted):
                    stored_replies = [
                        message.text for message in event.messages if message.data.get("answers")
                    ]
                    if (
                        stored_replies
                        and streamed_text != stored_replies[0]
                        and services is self.process.services
                    ):
                        self.failures.append(
                            (turn.line, "The streamed reply is not the stored one.")
                        )

    async def _drain_jobs_and_check_turns(self) -> None:
        self.process.set_jobs_paused(False)
        await self.process.drain_jobs()
        if self._is_provider_down:
            return
        turns, self._unanswered_turns = self._unanswered_turns, []
        turns = await self._select_applied_turns(turns)
        if any(turn.rulings or turn.extraction for turn in turns):
            for turn in turns:
                is_abandoned = any(ruling == "abandoned" for *_, ruling in turn.rulings)
                self._deferred_extraction = (
                    None if is_abandoned else turn.extraction or self._deferred_extraction
                )
                await self._skip_blocked_extraction(turn.extraction)
            read = self.process.read
            self.failures += await read(
                expectations.check_implied_expectations, self._room_id, turns
            )

    async def _select_applied_turns(self, turns: list[Turn]) -> list[Turn]:
        """Set aside the brand's turn while its reply is a draft, and return it after that."""
        brand_turns = [turn for turn in turns if turn.side == "visitor"]
        if not (self._drafted_turn or any(turn.rulings or turn.extraction for turn in brand_turns)):
            return turns
        if brand_turns:
            await self._drop_drafted_turn()
        if await self.process.read(
            lambda tx: find_reply_draft(tx, rooms.lock_room(tx, self._room_id))
        ):
            self._drafted_turn = brand_turns[-1] if brand_turns else self._drafted_turn
            return [turn for turn in turns if turn.side == "host"]
        released_turn, self._drafted_turn = self._drafted_turn, None
        return [released_turn, *turns] if released_turn else turns

    async def _drop_drafted_turn(self) -> None:
        """Skip the extraction of a draft that was discarded or replaced."""
        turn, self._drafted_turn = self._drafted_turn, None
        if turn and (extraction := turn.extraction):
            self._skipped_extractions.append(extraction)
            await self.process.write(
                lambda tx: expectations.skip_extraction_entry(tx, self._room_id, extraction)
            )

    async def _skip_blocked_extraction(self, extraction: Extraction | None) -> None:
        """Skip the tape entry of an expected refusal if the stage kept its agent from running."""
        process, room_id = self.process, self._room_id
        if (
            extraction
            and extraction.expects_refusal
            and await process.read(expectations.is_extraction_blocked_by_stage, room_id, extraction)
        ):
            self._skipped_extractions.append(extraction)
            await process.write(
                lambda tx: expectations.skip_extraction_entry(tx, room_id, extraction)
            )

    async def _check_tape_consumed(self, is_final: bool = False) -> None:
        """Check that the sent turns were answered and their tape entries consumed.

        This runs before the next turn, which would otherwise consume a missed entry.
        """
        if not self._unverified_turns or (self._is_provider_down and not is_final):
            return
        turns, self._unverified_turns = self._unverified_turns, []

        def collect_failures(tx: Transaction) -> list[Failure]:
            room = rooms.lock_room(tx, self._room_id)
            pane = rooms.get_pane(tx, self._room_id, turns[-1].side)
            failures = list(
                expectations.check_entries_consumed(room, turns, self._entry_index_by_line)
            )
            if not failures and pane.answered_seq < pane.asked_seq:
                failures.append((turns[-1].line, "This message was never answered."))
            return failures

        self.failures += await self.process.read(collect_failures)

    async def _run_step(self, step: Step) -> None:
        process = self.process
        if self._current_turn and self._current_turn.burst:
            await self._drain_jobs_and_check_turns()
        if step.verb == "discard":
            await self._drop_drafted_turn()
        if self._never_signs_in and step.verb.split()[0] in _VERBS_REQUIRING_ACCOUNT:
            self._pending_error = None
            self.skipped_steps.append((step.line, f"@{step.verb}, while the brand is a guest"))
        elif step.verb == "claim" and not self._is_guest:
            self.skipped_steps.append((step.line, "@claim, as the brand is signed in"))
        elif step.verb in INVOICE_VERBS:
            await self._run_invoice_step(step)
        elif step.verb.startswith("expect"):
            await self._run_expect_step(step)
        elif step.verb in ("wait", "today"):
            self._last_action_at = now = process.clock.now()
            end_time = now + step.value if step.verb == "wait" else get_day_start_time(step.value)
            await process.advance_clock_to(end_time)
        elif step.verb == "quiet":
            await self.run_idle_jobs()
        elif step.verb == "provider":
            await self._set_provider_state(is_down=step.value)
        else:
            await self._run_user_action(step)

    async def _run_invoice_step(self, step: Step) -> None:
        is_expectation, steps = step.verb.startswith("expect"), self._invoice_steps
        if not is_expectation:
            self._advance_clock()
            steps = [*steps, (self._last_action_at, step)]
        actors = {side: self._get_actor(side) for side in self.scripted_room.room.sides}
        try:
            invoices = await simulate_invoices(self.process, self._room_id, actors, steps)
        except ProblemError as error:
            self._pending_error = step.line, error
            return
        self._invoice_steps = steps
        if is_expectation and (failure := expectations.check_records(step, invoices)):
            self.failures.append((step.line, failure))

    async def _run_expect_step(self, step: Step) -> None:
        if step.value in self._skipped_extractions:
            return
        if step.verb == "expect error":
            code = self._pending_error[1].code if self._pending_error else "none"
            self._pending_error = None
            failure = f"Expected the error {step.value}, and found {code}." * (code != step.value)
        else:
            read, check_step = self.process.read, expectations.check_expect_step
            failure = await read(check_step, self._room_id, step, self._last_action_at) or ""
        if failure:
            self.failures.append((step.line, failure))

    async def _set_provider_state(self, is_down: bool) -> None:
        def update_tape_position(tx: Transaction) -> None:
            if (room := rooms.lock_room(tx, self._room_id)).tape:
                position = room.tape.model_copy(update={"provider_down": is_down})
                rooms.rooms.update(tx, room, tape=position)

        await self._check_tape_consumed()
        await self.process.write(update_tape_position)
        self._is_provider_down = is_down
        if not is_down:
            self._advance_clock()
            await self.process.advance_clock_to(
                self._last_action_at + timedelta(seconds=MAX_RETRY_DELAY_SECONDS)
            )
            await self._drain_jobs_and_check_turns()

    async def _run_user_action(self, step: Step) -> None:
        self._advance_clock()
        is_claim, read = step.verb == "claim", self.process.read
        actor = Actor(self.scripted_room.brand) if is_claim else self._get_actor(step.side)
        try:
            request = await read(
                REQUEST_BUILDERS[step.verb],
                UserAction(step, actor, self._room_id, f"replay-{step.line}"),
            )
        except NotFoundError as error:
            if self._never_signs_in:
                self.skipped_steps.append((step.line, f"@{step.verb}, while the brand is a guest"))
            else:
                self._pending_error = step.line, error
            return
        await self._send_request(step.line, request)
        await self._drain_jobs_and_check_turns()
        if is_claim:
            self._is_guest, self._unverified_turns = False, self.script.turns[: self.turn_count]
            # A new mandate may legitimately reject the deferred terms.
            if self._deferred_extraction and not self.script.list_steps("mandate"):
                extraction, check = self._deferred_extraction, expectations.check_extraction
                self.failures += await read(lambda tx: list(check(tx, self._room_id, extraction)))
