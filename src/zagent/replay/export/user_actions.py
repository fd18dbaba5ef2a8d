"""Exports form submissions and button clicks as script steps."""

from collections.abc import Iterator
from datetime import datetime

from zagent.domain.core.values import get_other_side
from zagent.domain.deals.drafts import Decision, Dispatch
from zagent.domain.terms.terms import Terms
from zagent.replay.export.deal_actions import export_fulfilment, export_offer_versions
from zagent.replay.export.formatting import ArgumentFormatter, StatementBlock
from zagent.replay.export.history import RoomHistory
from zagent.replay.export.turns import TurnExporter, find_pause_statement

_CLOSING_STEPS_BY_STATUS = {
    "CANCELLED": ("@step host cancel",),
    "COMPLETED": ("@step host deliver /* The work. */", "@step visitor complete"),
    "EXPIRED": ("@reject host  # In the room, it expired.",),
}


def _export_visitor_pane_actions(
    history: RoomHistory, formatter: ArgumentFormatter
) -> Iterator[StatementBlock]:
    """Yield the proposals, pauses, claims and rejections recorded in the visitor pane."""
    rounds_by_key = {record.key: record for record in reversed(history.rounds)}
    persona_run_times = {run.created_at for run in history.runs if run.role == "persona"}
    rejection_times = {
        record.updated_at for record in history.offers if record.status == "REJECTED"
    } - persona_run_times
    for message in (record for record in history.messages if record.side == "visitor"):
        timestamp = message.created_at
        text = message.text
        desk_round = rounds_by_key.get(str(message.seq))
        if desk_round and message.kind == "form" and text.startswith("Proposal"):
            # A script has no commitments, so a proposal that conflicted with one is commented out.
            has_conflict = desk_round.verdict.reason.startswith("It clashes")
            yield StatementBlock(
                timestamp,
                [f"{'# Clashed: ' * has_conflict}@form {formatter.format_proposal(desk_round)}"],
            )
        elif step := find_pause_statement(message):
            yield StatementBlock(timestamp, [step])
        elif message.kind == "receipt" and text.startswith("Signed in as "):
            yield StatementBlock(timestamp, ["@claim"])
        elif timestamp in rejection_times and message.data.get("offer"):
            is_by_host = text.startswith(f"{history.talent.name} rejected")
            yield StatementBlock(timestamp, [f"@reject {'host' if is_by_host else 'visitor'}"])


def _find_counter_terms(history: RoomHistory, dispatch: Dispatch) -> Terms | None:
    if dispatch.to_side == "visitor":
        return next(
            (
                decision.terms
                for decision in history.decisions
                if decision.created_at == dispatch.created_at
            ),
            None,
        )
    message_keys = {
        str(message.seq)
        for message in history.messages
        if message.created_at == dispatch.created_at and message.is_from_pane_owner
    }
    return next(
        (
            desk_round.proposal
            for desk_round in reversed(history.rounds)
            if desk_round.key in message_keys
        ),
        None,
    )


def _export_dispatch_actions(
    history: RoomHistory, formatter: ArgumentFormatter, turn_exporter: TurnExporter
) -> Iterator[StatementBlock]:
    drafts_by_dispatch_id = {record.dispatch_id: record for record in history.drafts}
    answered_decisions: list[Decision] = [
        record for record in history.decisions if record.terms and record.answer
    ]
    deal_ask_times = {
        record.created_at for record in history.messages if record.data.get("is_deal_ask")
    }
    for dispatch in history.dispatches:
        side = get_other_side(dispatch.to_side)
        draft = drafts_by_dispatch_id.get(dispatch.id)
        lines = []
        if dispatch.created_at in deal_ask_times:
            continue  # `_export_deal_mandate_changes` sends it.
        if dispatch.kind == "own_words":
            lines = [f"@write {formatter.format_text(dispatch.text)}"]
        elif draft and draft.kind == "message":
            edit = "" if draft.text == dispatch.text else f" {formatter.format_text(dispatch.text)}"
            lines = [f"@release{edit}", turn_exporter.format_wake_statement(dispatch)]
        elif draft and turn_exporter.is_settle_draft(draft):
            answered_decisions = [
                record for record in answered_decisions if record.id != draft.decision_id
            ]
            lines = ["@release"]
        elif draft and draft.kind == "counter":
            lines = [f"@counter {side} {formatter.format_json(draft.terms)}", f"@release {side}"]
        elif dispatch.kind in ("answer", "counter"):
            for decision in [record for record in answered_decisions if record.side == side][:1]:
                answered_decisions.remove(decision)
                terms = f" {formatter.format_json(_find_counter_terms(history, dispatch))}" * (
                    dispatch.kind == "counter"
                )
                lines = [f"@decide {side} {decision.answer}{terms}"]
        if lines:
            yield StatementBlock(dispatch.created_at, lines)


def _export_deal_mandate_changes(
    history: RoomHistory, formatter: ArgumentFormatter
) -> Iterator[StatementBlock]:
    """Yield a step for each receipt of a deal mandate that was set, sent or removed."""
    blocks: dict[datetime, StatementBlock] = {}
    statement = ""
    for message in history.messages:
        if "deal_mandate" in message.data:
            limits = message.data["deal_mandate"]
            statement = f"@deal-mandate {formatter.format_json(limits) if limits else 'none'}"
            blocks[message.created_at] = StatementBlock(message.created_at, [statement])
        elif message.data.get("is_deal_ask"):
            blocks[message.created_at] = StatementBlock(message.created_at, [f"{statement} send"])
    yield from blocks.values()


def _export_offer_closures(history: RoomHistory) -> Iterator[StatementBlock]:
    """Yield the shortest steps that reach each closed offer's status.

    A demo offer has no payments or expiry timer, so the original steps cannot be replayed.
    """
    for offer in history.offers:
        if lines := _CLOSING_STEPS_BY_STATUS.get(offer.status):
            # Ignore notices that link to the payment page, because a refund can arrive during the
            # next deal.
            offer_messages = (
                message for message in history.messages if message.data.get("offer") == offer.id
            )
            notice_times = (
                message.created_at for message in offer_messages if "path" not in message.data
            )
            yield StatementBlock(max(notice_times, default=offer.updated_at), list(lines))


def export_user_actions(
    history: RoomHistory, formatter: ArgumentFormatter, turn_exporter: TurnExporter
) -> Iterator[StatementBlock]:
    yield from _export_visitor_pane_actions(history, formatter)
    yield from _export_dispatch_actions(history, formatter, turn_exporter)
    yield from _export_deal_mandate_changes(history, formatter)
    yield from export_offer_versions(history, formatter)
    for approval in history.approvals:
        yield StatementBlock(
            approval.created_at, [f"@approve {approval.side}{' exception' * approval.exception}"]
        )
    yield from export_fulfilment(history)
    yield from _export_offer_closures(history)
