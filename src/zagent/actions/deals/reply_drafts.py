"""Creating the drafts that the agent writes in review mode. A room has at most one `reply`."""

from collections.abc import Sequence
from typing import Any, Unpack

from zagent.actions.core import rate_limits
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.rooms.cards import discard_drafts
from zagent.domain.core.errors import InvalidError, RateLimitedError
from zagent.domain.deals.drafts import Draft, DraftKind
from zagent.domain.deals.offer import Offer, get_offer_revision
from zagent.domain.deals.reply_drafts import (
    DeferredToolCall,
    PendingReply,
    PendingVerdict,
    format_verdict_lines,
)
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Message, Room
from zagent.store import rooms
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers

MAX_GUEST_NOTIFICATIONS_PER_DAY = 50
_MAX_BRAND_TEXT_CHARS = 4000


def find_reply_draft(tx: Transaction, room: Room) -> Draft | None:
    open_drafts = drafts.list_open_drafts(tx, room.id, "host")
    return next((draft for draft in open_drafts if draft.kind == "reply"), None)


def format_offer_revision(offer: Offer | None) -> str:
    return ":".join(map(str, get_offer_revision(offer) or ()))


def list_brand_messages(tx: Transaction, room: Room, first_seq: int) -> list[Message]:
    later_messages = rooms.list_messages_after(tx, room.id, "visitor", first_seq - 1)
    return [message for message in later_messages if message.is_from_pane_owner]


def build_brand_fields(messages: Sequence[Message]) -> dict[str, Any]:
    """Return the fields of a `PendingReply` that answers `messages`."""
    text = "\n\n".join(message.text or "(A file, with no text.)" for message in messages)
    if len(text) > _MAX_BRAND_TEXT_CHARS:
        text = f"…{text[-_MAX_BRAND_TEXT_CHARS:]}"
    seqs = {"first_seq": messages[0].seq, "last_seq": messages[-1].seq} if messages else {}
    return {"brand_text": text, **seqs}


def _can_notify(tx: Transaction, room: Room) -> bool:
    """Anyone can open a guest's room, so those drafts cause a limited number of emails and SMS."""
    if room.guest:
        counter_name, limit = f"guest-drafts:{room.host_id}", MAX_GUEST_NOTIFICATIONS_PER_DAY
        try:
            rate_limits.consume_rate_limit(tx, counter_name, limit, "day", "notifications")
        except RateLimitedError:
            return False
    return True


def insert_agent_draft(
    tx: Transaction, room: Room, kind: DraftKind, text: str, reply: PendingReply
) -> Draft:
    """Store the draft and announce it in the host pane."""
    draft_id, brand_name = generate_id("df"), get_party_name(tx, room, "visitor")
    effects = [effect for effect in reply.list_effects() if effect not in text]
    notice = f"It goes with: {' '.join(effects)}" if effects else ""
    sentences = reply.replacement_reason, f"A {kind} to {brand_name} waits for your review."
    announcement = " ".join(filter(None, (*sentences, f"Draft, not sent: “{text}”", notice)))
    if _can_notify(tx, room):
        message = send_notification(tx, room, "host", announcement, draft=draft_id)
    else:
        message = append_receipt(tx, room.id, "host", announcement, draft=draft_id)
    code = drafts.generate_reply_code(tx, room.host_id)
    draft = Draft(draft_id, room.id, "host", room.host_id, code, kind, text, message.seq, tx.now)
    draft.terms, draft.notice, draft.reply = reply.find_terms(), notice, reply
    return drafts.drafts.insert(tx, draft)


def create_reply_draft(
    tx: Transaction,
    room: Room,
    first_seq: int,
    verdicts: Sequence[PendingVerdict],
    *,
    persona_text: str = "",
    tool_calls: Sequence[DeferredToolCall] = (),
    last_seq: int | None = None,
    answered_seq: int | None = None,
    offer_revision: str | None = None,
) -> Draft:
    """Draft the answer to the brand's messages from `first_seq` to `last_seq`, or to the latest.

    It replaces the open reply draft, and takes over that draft's messages and form proposals.
    """
    reason = ""
    if (previous_draft := find_reply_draft(tx, room)) and (previous := previous_draft.reply):
        offer_ids = {pending.request.offer_id for pending in verdicts}
        form_verdicts = [
            pending
            for pending in previous.verdicts
            if not pending.request.is_from_persona and pending.request.offer_id not in offer_ids
        ]
        verdicts = [*form_verdicts, *verdicts]
        first_seq = min(first_seq, previous.first_seq or first_seq)
        if previous.answered_seq is not None:
            answered_seq = previous.answered_seq
        reason = f"This replaces draft {previous_draft.code}, because the brand wrote again."
        discard_drafts(tx, room, "host", "reply")
    discard_nudge_drafts(tx, room)
    if offer_revision is None:
        offer_revision = format_offer_revision(offers.find_current_offer(tx, room))
    messages = list_brand_messages(tx, room, first_seq)
    reply = PendingReply(
        **build_brand_fields([item for item in messages if item.seq <= (last_seq or item.seq)]),
        answered_seq=answered_seq,
        is_from_persona=bool(persona_text),
        verdicts=tuple(verdicts),
        tool_calls=tuple(tool_calls),
        offer_revision=offer_revision,
        replacement_reason=reason,
    )
    text = persona_text or format_verdict_lines(verdicts)
    return insert_agent_draft(tx, room, "reply", text, reply)


def reword_reply_draft(tx: Transaction, room: Room, code: int, text: str) -> None:
    """Replace the open reply draft numbered `code` with one that has `text` and its effects."""
    draft = find_reply_draft(tx, room)
    if draft is None or draft.reply is None or draft.code != code:
        raise InvalidError(f"Draft {code} is not a reply that is waiting for review.")
    drafts.drafts.update(tx, draft, state="discarded")
    changes = {"is_from_persona": True, "replacement_reason": f"This replaces draft {code}."}
    insert_agent_draft(tx, room, "reply", text, draft.reply.model_copy(update=changes))


def format_review_receipt(tx: Transaction, room: Room) -> str:
    talent_name = get_party_name(tx, room, "host")
    return f"Received. This is waiting for {talent_name}, and the answer will appear here."


def append_review_receipt(tx: Transaction, room: Room) -> None:
    """Tell a brand that is on the page why no answer follows at once."""
    append_receipt(tx, room.id, "visitor", format_review_receipt(tx, room), on_page=True)


def discard_nudge_drafts(tx: Transaction, room: Room) -> None:
    for draft in drafts.list_open_drafts(tx, room.id, "host"):
        if draft.reply and draft.reply.notice_fields.get("reminder"):
            drafts.drafts.update(tx, draft, state="discarded")


def create_reminder_draft(
    tx: Transaction,
    room: Room,
    text: str,
    invoice_id: str | None = None,
    **fields: Unpack[NoticeFields],
) -> None:
    """Draft a reminder to the brand, in place of an unsent one on the same subject."""
    reply = PendingReply(
        last_seq=rooms.get_pane(tx, room.id, "visitor").seq,
        notice_fields=dict(fields),
        invoice_id=invoice_id,
    )
    for draft in drafts.list_open_drafts(tx, room.id, "host"):
        if draft.kind == "reminder" and draft.reply and draft.reply.notice_fields == fields:
            drafts.drafts.update(tx, draft, state="discarded")
    insert_agent_draft(tx, room, "reminder", text, reply)


def remind_brand(tx: Transaction, room: Room, text: str, **fields: Unpack[NoticeFields]) -> None:
    """Send the reminder or, in review mode, draft it."""
    if room.mode == "review":
        # The draft has one text, which is then both shown and emailed.
        draft_text = fields.pop("email_text", None) or text
        create_reminder_draft(tx, room, draft_text, **fields)
    else:
        send_notification(tx, room, "visitor", text, **fields)
