"""Stores the result of a turn whose model call failed."""

from zagent.actions.core.notifications import send_notification
from zagent.actions.deals.reply_drafts import append_review_receipt
from zagent.agents.calls import FailureKind
from zagent.domain.conversations.views import View
from zagent.domain.rooms.message_data import NoticeData
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.core.transaction import Transaction

OUTAGE_MESSAGE = (
    "The agent's model is not answering. Your message is kept, and will be answered when it is "
    "back. The forms and buttons still work."
)
_CAUSE_BY_FAILURE_KIND: dict[FailureKind, str] = {
    "refused": "its model declined to respond",
    "rejected": "its model could not process the message",
    "incomplete": "its model did not finish the reply",
}


def append_outage_notice(tx: Transaction, view: View, request_seq: int) -> None:
    """Append an outage notice, unless one already follows message `request_seq`."""
    if not any(message.kind == "outage" and message.seq > request_seq for message in view.messages):
        data = NoticeData(on_page=True) if view.is_reviewed else None
        rooms.append_pane_message(
            tx, view.room_id, view.side, "system", "outage", OUTAGE_MESSAGE, data
        )


def save_permanent_failure(tx: Transaction, room: Room, view: View, kind: FailureKind) -> None:
    """Mark the unanswered messages of `view` as answered, and notify the users."""
    pane, cause = rooms.get_pane(tx, room.id, view.side), _CAUSE_BY_FAILURE_KIND[kind]
    # In review mode, `view` also lists the messages that an open draft answers.
    failed_seqs = [item.seq for item in view.unanswered_messages if item.seq > pane.answered_seq]
    if not failed_seqs:
        return
    if kind != "incomplete":
        for seq in failed_seqs:
            message = rooms.messages.get_or_raise(tx, room.id, view.side, seq)
            message.data["refused"] = True
            rooms.messages.update(tx, message, data=message.data)
    if view.is_reviewed:
        append_review_receipt(tx, room)
    else:
        text = f"The agent could not answer, because {cause}. Try other words, or use the forms."
        rooms.append_pane_message(
            tx, room.id, view.side, "system", "receipt", text, {"unanswered": True}
        )
    rooms.panes.update(tx, pane, answered_seq=failed_seqs[-1])
    if view.side == "visitor" and (view.is_reviewed or not room.guest):
        # A quotation would put the refused text in the host persona's prompts.
        text = (
            f"Your agent could not answer the brand's latest message, because {cause}. "
            "You can read it in the brand's conversation, and reply yourself."
        )
        send_notification(tx, room, "host", text)
