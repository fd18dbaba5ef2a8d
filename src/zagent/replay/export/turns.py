"""Exports a room's chat as script turns.

Beats are derived from the recorded effects, not from what a model requested.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson

from zagent.domain.core.runs import Run
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Dispatch, Draft
from zagent.domain.memory.entries import find_memory_entry_error
from zagent.domain.rooms.goals import NEW_OFFER
from zagent.domain.rooms.rooms import Message
from zagent.domain.terms.terms import Terms
from zagent.replay.export.formatting import ArgumentFormatter, StatementBlock
from zagent.replay.export.history import RoomHistory

_MISSING_REPLY_TEXT = "(The agent did not answer this.)"
_EXTRACTION_TRIGGER_PREFIXES = (f"@goal {NEW_OFFER} met", "wake")
_PAUSE_STATEMENTS_BY_SUFFIX = {
    " is answering in person for now.": "@pause",
    "'s agent is back.": "@resume",
}


def find_pause_statement(message: Message) -> str | None:
    """Return `@pause` or `@resume` if `message` is the corresponding notice."""
    is_notice = message.side == "visitor" and message.kind == "notice"
    return next(
        (
            statement
            for suffix, statement in _PAUSE_STATEMENTS_BY_SUFFIX.items()
            if is_notice and message.text.endswith(suffix)
        ),
        None,
    )


def _iter_tool_calls(run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    for call in run.output.get("calls", ()):
        with suppress(orjson.JSONDecodeError):
            if isinstance(arguments := orjson.loads(call["arguments"]), dict):
                yield call["name"], arguments


class TurnExporter:
    def __init__(self, history: RoomHistory, formatter: ArgumentFormatter) -> None:
        self._history, self._formatter = history, formatter
        self._messages_by_position = {
            (record.side, record.seq): record for record in history.messages
        }
        self._records_by_kind_and_time: dict[tuple[str, datetime], list[Any]] = defaultdict(list)
        for run in history.runs:
            self._records_by_kind_and_time[
                f"{run.role}:{run.side}", run.created_at or history.room.created_at
            ].append(run)
        for dispatch in history.dispatches:
            self._records_by_kind_and_time[
                f"{dispatch.kind}:{dispatch.to_side}", dispatch.created_at
            ].append(dispatch)
        for draft in history.drafts:
            self._records_by_kind_and_time[f"draft:{draft.kind}", draft.created_at].append(draft)
        self._index_runs_at_release()
        self._rounds_by_key = defaultdict(list)
        for desk_round in history.rounds:
            self._rounds_by_key[desk_round.key].append(desk_round)
        self._memory_entries_by_source = defaultdict(list)
        for entry in history.memory_entries:
            self._memory_entries_by_source[entry.source].append(entry)
        self._version_terms_by_time = {
            record.created_at: record.terms for record in history.versions
        }

    def _index_runs_at_release(self) -> None:
        """A reviewed reply is exported as an ordinary one, whose runs have its timestamp."""
        release_times = {record.id: record.created_at for record in self._history.dispatches}
        records = self._records_by_kind_and_time
        for draft in self._history.drafts:
            if draft.kind == "reply" and draft.dispatch_id in release_times:
                runs = records["persona:visitor", draft.created_at]
                records["persona:visitor", release_times[draft.dispatch_id]] = runs

    def format_wake_statement(self, dispatch: Dispatch) -> str:
        delivered_message = self._messages_by_position.get(
            (dispatch.to_side, dispatch.delivered_seq or 0)
        )
        text = (
            delivered_message.text
            if delivered_message and delivered_message.author == "agent"
            else dispatch.text
        )
        return f"wake {dispatch.to_side}: {self._formatter.format_text(text)}"

    def is_settle_draft(self, draft: Draft) -> bool:
        """Return whether the persona made `draft` to set a deal mandate."""
        persona_runs = self._records_by_kind_and_time["persona:host", draft.created_at]
        return draft.settle_from is not None and bool(persona_runs)

    @staticmethod
    def _build_settle_arguments(draft: Draft) -> dict[str, Any]:
        terms = draft.terms.to_json() if draft.terms else {}
        return {"ask": terms.pop("fee", None), "floor": draft.settle_from, "terms": terms}

    def export_turns(self) -> Iterator[StatementBlock]:
        trigger_blocks: list[tuple[datetime, StatementBlock]] = []
        for side in self._history.room.sides:
            for user_messages, reply, is_paused in self._iter_exchanges(side):
                block = self._export_turn(user_messages, reply)
                if is_paused:
                    del block.lines[1:]
                if reply and any(
                    line.startswith(_EXTRACTION_TRIGGER_PREFIXES) for line in block.lines
                ):
                    trigger_blocks.append((reply.created_at, block))
                yield block
        self._add_extractions(sorted(trigger_blocks, key=lambda pair: pair[0]))

    def _iter_exchanges(self, side: Side) -> Iterator[tuple[list[Message], Message | None, bool]]:
        """Yield (user messages, the reply that answered them, whether the agent was paused)."""
        pending_messages: list[Message] = []
        is_paused = False
        for message in (message for message in self._history.messages if message.side == side):
            if pause_statement := find_pause_statement(message):
                is_paused = pause_statement == "@pause"
            elif message.is_from_pane_owner and message.kind == "chat" and is_paused:
                yield [message], None, True
            elif message.is_from_pane_owner and message.kind == "chat":
                pending_messages.append(message)
            elif answered_messages := [
                pending_message
                for pending_message in pending_messages
                if pending_message.seq <= message.data.get("answers", 0)
            ]:
                pending_messages = pending_messages[len(answered_messages) :]
                yield answered_messages, message, False
        yield from (([message], None, False) for message in pending_messages)

    def _export_turn(self, user_messages: list[Message], reply: Message | None) -> StatementBlock:
        """Export the messages that one reply answered as a single turn."""
        formatter = self._formatter
        side = user_messages[0].side
        text = "\n\n".join(message.text for message in user_messages)
        lines = [f"{side}: {formatter.format_text(text)}"]
        if side == "visitor" and (rounds := self._rounds_by_key.get(str(user_messages[-1].seq))):
            lines.append(f"@propose {formatter.format_proposal(rounds[0])}")
        lines.append(
            f"reply: {formatter.format_text(reply.text if reply else _MISSING_REPLY_TEXT)}"
        )
        for entry in (
            entry
            for message in user_messages
            for entry in self._memory_entries_by_source.get(message.id, ())
        ):
            path = formatter.anonymizer(entry.path).replace(" ", "_")
            value = formatter.anonymizer.anonymize_prose(entry.value)
            if entry.kind == "fact" and not find_memory_entry_error(path, value, side):
                lines.append(f"@remember {path} {orjson.dumps(value).decode()}")
        return StatementBlock(
            user_messages[-1].created_at, lines + (self._format_beats(reply) if reply else [])
        )

    def _format_beats(self, reply: Message) -> list[str]:
        formatter, timestamp, lines = self._formatter, reply.created_at, []
        calls = [
            call
            for run in self._records_by_kind_and_time[f"persona:{reply.side}", timestamp]
            for call in _iter_tool_calls(run)
        ]
        for name, call in calls:
            ruling = call.get("ruling") if call.get("goal") == NEW_OFFER else None
            if name == "rule_goal" and ruling in ("met", "abandoned", "blocked", "reopened"):
                lines.append(f"@goal {NEW_OFFER} {ruling}")
        if reply.side == "host":
            lines += [
                f"@settle {formatter.format_json(self._build_settle_arguments(draft))}"
                for draft in self._history.drafts
                if draft.created_at == timestamp and self.is_settle_draft(draft)
            ]
            return lines + [
                f"@relay {formatter.format_text(draft.text, 4000)}"
                for draft in self._records_by_kind_and_time["draft:message", timestamp]
            ]
        relays = self._records_by_kind_and_time["relay:host", timestamp]
        lines += [f"@relay {formatter.format_text(dispatch.text, 4000)}" for dispatch in relays]
        return lines + [self.format_wake_statement(dispatch) for dispatch in relays[:1]]

    def _add_extractions(self, trigger_blocks: list[tuple[datetime, StatementBlock]]) -> None:
        """Attach each Offer-Gen or Offer-Update run to the latest turn that could enqueue it."""
        reply_times, runs_by_index = [timestamp for timestamp, _ in trigger_blocks], {}
        for run in self._history.runs:
            is_valid_extraction = (
                run.role in ("offer_writer", "offer_updater") and run.outcome != "invalid"
            )
            if (
                is_valid_extraction
                and run.created_at
                and (index := bisect_right(reply_times, run.created_at))
            ):
                runs_by_index[index - 1] = run
        for index, (_, block) in enumerate(trigger_blocks):
            is_goal_met = f"@goal {NEW_OFFER} met" in block.lines
            block.lines += self._format_extraction(runs_by_index.get(index), is_goal_met)

    def _format_extraction(self, run: Run | None, is_goal_met: bool) -> list[str]:
        terms = self._version_terms_by_time.get(run.created_at) if run and run.created_at else None
        if run and not terms and run.outcome in ("held", "refused", "unchanged"):
            for _, arguments in _iter_tool_calls(run):
                with suppress(ValueError):
                    terms = Terms.model_validate(arguments.get("terms"))
        if not is_goal_met and not (terms and run and run.outcome in ("minted", "held")):
            return []
        # A null clears a term that was proposed but is not in the extracted terms.
        proposed_names = {
            name for desk_round in self._history.rounds for name in desk_round.proposal.to_json()
        }
        term_values = {**dict.fromkeys(sorted(proposed_names)), **terms.to_json()} if terms else {}
        line = f"@{'offer' if is_goal_met else 'update'} {self._formatter.format_json(term_values)}"
        return [line, "@expect refused"] if run and run.outcome == "refused" else [line]
