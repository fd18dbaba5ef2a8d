"""Handles a mandate change that Distil extracted and the persona missed."""

from collections.abc import Sequence

from zagent.actions.mandates.mandates import handle_chat_mandate_change
from zagent.agents.memory_writer import StatedRule
from zagent.domain.core.errors import ProblemError
from zagent.domain.mandates.changes import apply_mandate_patch, is_grounded
from zagent.domain.rooms.rooms import Message, Room
from zagent.store import mandates, rooms
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts


def _has_mandate_decision_since(tx: Transaction, room: Room, after_seq: int) -> bool:
    pane_messages = rooms.list_messages_after(tx, room.id, "host", after_seq)
    decisions = (
        drafts.decisions.get(tx, message.data["decision"])
        for message in pane_messages
        if "decision" in message.data
    )
    return any(decision and decision.kind == "mandate" for decision in decisions)


def handle_missed_mandate_change(
    tx: Transaction,
    room: Room,
    extracted_rule: StatedRule,
    talent_messages: Sequence[Message],
    expected_version: int | None,
) -> str | None:
    """Process `extracted_rule` like a persona's mandate change.

    Return the reason if it is rejected.
    """
    talent = accounts.get_or_raise(tx, room.host_id, lock=True)
    if expected_version is None or talent.role != "talent" or not talent_messages:
        return "Only a talent, in their own pane, changes a mandate."
    # A delayed job must not overwrite a mandate change made after these messages.
    latest_version = mandates.versions.get(tx, talent.id, talent.mandate_version)
    talent_messages = [
        message
        for message in talent_messages
        if not latest_version or message.created_at >= latest_version.created_at
    ]
    if talent.mandate_version != expected_version or not talent_messages:
        return "The mandate has changed since that was said."
    if _has_mandate_decision_since(tx, room, talent_messages[0].seq):
        return "The persona has already asked."
    try:
        old_mandate = mandates.find_room_mandate(tx, room)
        if not is_grounded(
            old_mandate,
            apply_mandate_patch(old_mandate, extracted_rule.change),
            extracted_rule.quote,
        ):
            return "The quoted words do not state that change."
        handle_chat_mandate_change(
            tx, room, extracted_rule.change, extracted_rule.quote, talent_messages
        )
    except ProblemError as error:
        return error.detail
    return None
