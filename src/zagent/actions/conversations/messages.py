"""Posting a user's message. One transaction stores it and enqueues the job that answers it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from zagent.actions.assets.sharing import (
    append_attachment_lines,
    append_chat_message,
    list_forwardable_files,
)
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    authorize_room,
    require_parties_not_deleted,
)
from zagent.actions.core.idempotency import run_idempotently
from zagent.actions.core.jobs import GenerateReply, format_memory_group
from zagent.actions.core.model_selection import is_persona_enabled
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.dispatches import format_dispatch_receipt, send_dispatch
from zagent.actions.deals.reply_drafts import append_review_receipt
from zagent.actions.memory.account_sync import sync_account_memory
from zagent.actions.memory.distil import enqueue_distil
from zagent.actions.rooms.cards import create_draft, refuse_draft_command
from zagent.domain.assets.assets import Asset, Upload
from zagent.domain.channels.reply_codes import parse_reply_code
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Dispatch, Draft, is_send_command
from zagent.domain.rooms.message_data import Channel, PersonData
from zagent.domain.rooms.rooms import Message, Room, format_message_id
from zagent.store import rooms, tapes
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts
lazy from zagent.actions.conversations.send_command import apply_send_command, is_presumed_shown
lazy from zagent.actions.deals.rates import build_kit_introduction

NO_MODEL_MESSAGE = "No model is set, so the agent cannot chat."
_ATTACHMENT_REFUSAL = (
    "Nothing was sent: your message has a file, which is not part of the draft. To include a file, "
    "attach it to a message that says what to write."
)


@dataclass(frozen=True)
class PostedMessage:
    room_id: str
    side: Side
    seq: int

    @property
    def id(self) -> str:
        return format_message_id(self.room_id, self.side, self.seq)


def post_message(
    tx: Transaction,
    actor: Actor,
    room_id: str,
    text: str,
    client_id: str,
    /,
    channel: Channel = "web",
    *,
    asset_ids: Sequence[str] = (),
    uploads: Sequence[Upload] = (),
    data: PersonData | None = None,
    last_seen_seq: int | None = None,
    shown_codes: Collection[int] | None = None,
) -> PostedMessage:
    """Append a message to the actor's pane and schedule its reply. Idempotent on `client_id`.

    `asset_ids` are files uploaded earlier. `uploads` arrived with the message, such as email
    attachments. The message can release only a draft that the actor was shown: one announced up to
    `last_seen_seq`, or one whose code is in `shown_codes`. With neither, see `is_presumed_shown`.
    """
    access = authorize_room(tx, actor, room_id, "wrote to the agent")
    require_parties_not_deleted(tx, access)
    if not (text or asset_ids or uploads):
        raise InvalidError("text: write something, or attach a file")
    data = data.copy() if data else {}
    if actor.scope == "assistant":
        channel = "assistant"
    if not access.can_sign:
        data["cannot_sign"] = True
    if channel != "web":
        data["channel"] = channel
    if access.grant:
        data |= {"by": actor.account.id, "name": actor.account.name}

    def is_shown(draft: Draft) -> bool:
        if shown_codes is not None:
            return draft.code in shown_codes
        if last_seen_seq is not None:
            return draft.shown_seq <= last_seen_seq
        return is_presumed_shown(tx, access, draft)

    def save_message() -> dict[str, int]:
        rate_limits.consume_content_quota(tx, actor.account, text)
        room, side, has_files = access.room, access.side, bool(asset_ids or uploads)
        requests_send = _is_send_request(text, access.account.name, has_files)
        can_release = requests_send or (side == "host" and access.account.auto_release)
        open_drafts = drafts.list_open_drafts(tx, room_id, side) if can_release else []
        if unseen_draft_ids := [draft.id for draft in open_drafts if not is_shown(draft)]:
            data["unseen_drafts"] = unseen_draft_ids
        pane = rooms.get_pane(tx, room_id, side)
        was_reply_pending = pane.asked_seq > pane.answered_seq
        is_command = requests_send and bool(open_drafts)
        if is_command and not has_files:
            access.require_permission("person")
            message = rooms.append_pane_message(
                tx, room_id, side, "person", "form", text, data, attribution=access.attribution
            )
            apply_send_command(tx, access, open_drafts, unseen_draft_ids, channel == "web")
        else:
            message = append_chat_message(
                tx, room, side, text, data, asset_ids, uploads, attribution=access.attribution
            )
            if is_command:
                refuse_draft_command(tx, open_drafts, _ATTACHMENT_REFUSAL)
        _advance_tape(tx, room, message)
        if is_command and not was_reply_pending:
            rooms.panes.update(tx, pane, answered_seq=pane.seq)
        elif message.kind == "chat":
            enqueue_reply(tx, room, side)
        return {"seq": message.seq}

    request = ["message", text, *asset_ids]
    with tx.prefetch(partial(rooms.get_pane, tx, room_id, access.side)):
        seq = run_idempotently(tx, access, client_id, request, save_message)["seq"]
    return PostedMessage(room_id, access.side, seq)


def _advance_tape(tx: Transaction, room: Room, message: Message) -> None:
    if room.tape:
        tape = tapes.load_tape(tx, room.tape.tape_id)
        rooms.rooms.update(tx, room, tape=room.tape.advance_turn(tape, message.side, message.seq))


def enqueue_reply(tx: Transaction, room: Room, side: Side) -> None:
    """Enqueue the reply and Distil jobs, or answer without a model if the persona is disabled."""
    if is_persona_enabled(tx, room, side):
        sync_account_memory(tx, room, side)
        reply_job = GenerateReply(room.id, side)
        groups = reply_job.concurrency_group, format_memory_group(room.id)
        with tx.prefetch(*(partial(jobs.is_concurrency_group_busy, tx, group) for group in groups)):
            jobs.enqueue_job(tx, reply_job)
            enqueue_distil(tx, room, side)
    else:
        reply_without_model(tx, room, side, NO_MODEL_MESSAGE)


def _is_send_request(text: str, author_name: str, has_files: bool) -> bool:
    """Email with files bypasses reply code handling, so its codes are recognized here."""
    reply_code = parse_reply_code(text, author_name) if has_files else None
    return is_send_command(text) or (reply_code is not None and reply_code.verb == "send")


def _list_asset_ids(files: Sequence[Asset]) -> list[str]:
    return [file.id for file in files]


def forward_as_note(tx: Transaction, room: Room, brand_message: Message) -> Dispatch:
    asset_ids = _list_asset_ids(list_forwardable_files(tx, brand_message))
    return send_dispatch(
        tx,
        room,
        "host",
        "note",
        brand_message.text,
        asset_ids=asset_ids,
        attribution=brand_message.attribution,
    )


def reply_without_model(tx: Transaction, room: Room, side: Side, reason: str) -> None:
    """Answer the pane's unanswered messages with one system message that gives `reason`.

    A brand's messages are sent to the talent as notes. In a deal room, the talent's last message
    becomes a draft.
    """
    pane = rooms.get_pane(tx, room.id, side)
    unanswered_messages = [
        message
        for message in rooms.list_messages_after(tx, room.id, side, pane.answered_seq)
        if message.is_from_pane_owner and message.kind == "chat"
    ]
    if not unanswered_messages:
        return
    if side == "visitor" and room.mode == "review":
        for message in unanswered_messages:
            forward_as_note(tx, room, message)
        append_review_receipt(tx, room)
    elif side == "visitor":
        notes = [forward_as_note(tx, room, message) for message in unanswered_messages]
        receipt_text = f"{format_dispatch_receipt(tx, room, notes[-1])}, as a note."
        text = (
            receipt_text
            if room.paused
            else f"{reason} {receipt_text} For a price now, use the proposal form."
        )
        kit_text, fields = build_kit_introduction(tx, room)
        fields["sent"] = True
        append_receipt(tx, room.id, side, f"{text}\n{kit_text}".rstrip(), **fields)
    elif room.kind == "deal":
        files = list_forwardable_files(tx, unanswered_messages[-1])
        draft_text = append_attachment_lines(unanswered_messages[-1].text, files)
        create_draft(
            tx,
            room,
            side,
            "own_words",
            draft_text,
            preface=reason,
            asset_ids=_list_asset_ids(files),
        )
    else:
        append_receipt(
            tx, room.id, side, f"{reason} Your message is kept, and the forms work without one."
        )
    rooms.panes.update(tx, pane, answered_seq=unanswered_messages[-1].seq)
