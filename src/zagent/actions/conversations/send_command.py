"""The typed word "send", which releases a draft only if its author was shown that draft."""

from collections.abc import Sequence

from zagent.actions.core.authorization import RoomAccess
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.drafts import release_draft
from zagent.actions.rooms.cards import get_draft_category, refuse_draft_command
from zagent.domain.deals.drafts import Draft, is_send_command
from zagent.domain.rooms.rooms import Message
from zagent.store import rooms
from zagent.store.core.transaction import CommitThenRaiseError, Transaction
from zagent.store.deals.drafts import drafts

_MAX_SCANNED_MESSAGES = 100
_PREVIOUS_DRAFTS = drafts.select_by("room_id", "side").order_by(drafts.c.code.desc())


def _is_replacement(tx: Transaction, draft: Draft) -> bool:
    """Return whether the pane's previous draft of the same category was never sent."""
    query = _PREVIOUS_DRAFTS.where(
        drafts.c.code < draft.code, drafts.c.kind.in_(get_draft_category(draft.kind))
    ).limit(1)
    previous_draft = drafts.fetch_first(tx, query, room_id=draft.room_id, side=draft.side)
    return previous_draft is not None and previous_draft.state == "discarded"


def is_presumed_shown(tx: Transaction, access: RoomAccess, draft: Draft) -> bool:
    """Return whether a caller who did not report what they saw can only mean `draft`.

    No reply may be pending. A draft that replaced another must also have been the first draft in
    answer to the caller's own message, or have been repeated in answer to their earlier "send".
    """
    pane = rooms.get_pane(tx, draft.room_id, draft.side)
    if pane.asked_seq > pane.answered_seq:
        return False
    if not _is_replacement(tx, draft):
        return True
    author_id = access.actor.account.id if access.grant else None
    user_id = access.attribution.user_id
    request: Message | None = None
    for message in rooms.list_visible_messages(tx, pane.room_id, pane.side, _MAX_SCANNED_MESSAGES):
        if message.is_from_pane_owner:
            is_own = (
                message.data.get("by") == author_id
                and "channel" not in message.data
                and (not message.attribution or message.attribution.user_id == user_id)
            )
            is_request = message.kind == "chat" or is_send_command(message.text)
            request = message if is_own and is_request else None
        elif announced_id := message.data.get("draft"):
            if request and announced_id == draft.id:
                return True
            request = None
    return False


def apply_send_command(
    tx: Transaction,
    access: RoomAccess,
    open_drafts: Sequence[Draft],
    unseen_draft_ids: Sequence[str],
    should_approve: bool,
) -> None:
    """Release the only open draft if it was shown. Otherwise say why nothing was sent."""
    if len(open_drafts) > 1:
        append_receipt(
            tx, access.room.id, access.side, "Two drafts are waiting. Tap Send on the one you mean."
        )
    elif unseen_draft_ids:
        reason = "the draft may have changed since you last saw it."
        refuse_draft_command(tx, open_drafts, f"Nothing was sent: {reason}")
    else:
        try:
            release_draft(tx, access, open_drafts[0], should_approve=should_approve)
        except CommitThenRaiseError as refusal:
            if refusal.error.code != "stale_draft":
                raise
            append_receipt(tx, access.room.id, access.side, refusal.error.detail)
