"""Sends a talent's notifications and replies as one short SMS with a link."""

import logging
from dataclasses import dataclass, field, replace

from zagent.actions.channels import outbox
from zagent.actions.channels.cards import (
    build_digest,
    count_card_chars,
    format_card,
    format_reply_instructions,
)
from zagent.actions.channels.links import build_room_path, is_local_url, redact_local_links
from zagent.actions.channels.sms.statuses import (
    find_status_callback_url,
    report_undelivered_sms,
    track_sms,
)
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import DeliverSms
from zagent.actions.core.notifications import get_party_name
from zagent.domain.channels.deliveries import SentSms
from zagent.domain.core.errors import InvalidError, ProblemError
from zagent.domain.rooms.rooms import Room
from zagent.gateways.sms import DeliveryUnknownError, OptedOutError
from zagent.store import rooms
from zagent.store.channels import channels
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction

MAX_NOTIFICATION_CHARS = 300
MAX_CARD_CHARS = 500
MAX_REPLY_CARD_CHARS = 1100
_MAX_CARDS = 2
# One curly quote forces UCS-2 encoding, which more than halves a segment's capacity.
_ASCII_PUNCTUATION = str.maketrans(
    {"“": '"', "”": '"', "‘": "'", "’": "'", "—": "-", "–": "-", "→": "->"}
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SmsDelivery:
    through_seq: int
    to: str = ""
    body: str = ""
    reply_codes: list[int] = field(default_factory=list)
    is_reply: bool = False


def _truncate_at_word(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[:max_length].rsplit(" ", 1)[0] + "..."


def _compose_sms(
    tx: Transaction, room: Room, pending_batch: outbox.PendingMessages, to: str
) -> _SmsDelivery:
    if verbatim_texts := [
        message.text for message in pending_batch.messages[-1:] if message.data.get("whole")
    ]:
        return _SmsDelivery(
            pending_batch.through_seq, to, verbatim_texts[0].translate(_ASCII_PUNCTUATION)
        )
    digest = build_digest(tx, room, "host", pending_batch.messages)
    referenced_card_ids = {
        message.data.get(name)
        for message in pending_batch.messages
        for name in ("draft", "decision")
    }
    selected_cards = [
        card for card in digest.cards if card.id in referenced_card_ids or not digest.notifications
    ][-_MAX_CARDS:]
    # A reply code is included only for a card that is shown in full.
    is_sole_reply = not digest.notifications and [card.kind for card in selected_cards] == ["reply"]
    max_chars = MAX_REPLY_CARD_CHARS if is_sole_reply else MAX_CARD_CHARS
    complete_cards = [card for card in selected_cards if count_card_chars(card) <= max_chars]
    other_notifications = [
        notification
        for notification in digest.notifications
        if not any(card.text in notification for card in complete_cards)
    ]
    lines = (
        [_truncate_at_word(" ".join(other_notifications), MAX_NOTIFICATION_CHARS)]
        if other_notifications
        else []
    )
    for card in complete_cards:
        notice = next(
            (
                notification
                for notification in digest.notifications
                if notification.endswith(card.text)
            ),
            None,
        )
        is_within_limit = notice and len(notice) <= MAX_CARD_CHARS + 40
        lines.append(
            f"{notice}\n{format_reply_instructions(card)}" if is_within_limit else format_card(card)
        )
    if len(complete_cards) < len(selected_cards):
        lines.append("Something longer is waiting for you on the page.")
    if not lines:
        return _SmsDelivery(pending_batch.through_seq)
    body = redact_local_links("\n".join(lines))
    if room.kind == "deal":
        stage = "booked" if room.stage == "BOOKED" else "not booked"
        body = f"{get_party_name(tx, room, 'visitor')[:40]} ({stage}): {body}"
    site_url = tx.settings.public_url
    link = "" if is_local_url(site_url) else f"\n{site_url}{build_room_path(room)}"
    reply_codes = [card.code for card in complete_cards if card.code in digest.reply_codes]
    return _SmsDelivery(
        pending_batch.through_seq,
        to,
        body.translate(_ASCII_PUNCTUATION)[: 1550 - len(link)] + link,
        reply_codes,
    )


def _prepare_delivery(tx: Transaction, room_id: str) -> _SmsDelivery | None:
    """Build the pane's pending SMS, or return None if delivery was rescheduled."""
    room = rooms.lock_room(tx, room_id)
    pending_batch = outbox.collect_pending_messages(tx, room, "host", "sms")
    preferences = channels.channel_settings.get(tx, room.host_id)
    if pending_batch is None:
        return None
    if not (pending_batch.messages and preferences and preferences.phone) or preferences.opted_out:
        return _SmsDelivery(pending_batch.through_seq)
    if not pending_batch.is_reply and (delay := preferences.calculate_quiet_hours_delay(tx.now)):
        outbox.schedule_delivery(
            tx, channels.outbox_cursors.get_or_raise(tx, room_id, "host", "sms", ""), delay
        )
        return None
    delivery = _compose_sms(tx, room, pending_batch, preferences.phone)
    return replace(delivery, is_reply=pending_batch.is_reply)


def _record_delivery(
    tx: Transaction, room_id: str, delivery: _SmsDelivery, sid: str, error: ProblemError | None
) -> None:
    """Advance the outbox cursor, then track the SMS `sid` or report its `error`."""
    room = rooms.lock_room(tx, room_id)
    reply_codes = [] if error else delivery.reply_codes
    shown_codes = reply_codes if delivery.body else None
    outbox.mark_sent(tx, room_id, "host", "sms", delivery.through_seq, shown_codes)
    preferences = channels.channel_settings.get(tx, room.host_id, lock=True)
    if not (delivery.body and preferences and preferences.phone == delivery.to):
        return
    sms = SentSms(
        sid,
        room.host_id,
        delivery.to,
        tx.now,
        room_id,
        delivery.body,
        reply_codes,
        delivery.is_reply,
    )
    if isinstance(error, OptedOutError):
        channels.channel_settings.update(tx, preferences, opted_out=True)
    elif isinstance(error, InvalidError):
        report_undelivered_sms(tx, sms, error.detail)
    else:
        channels.channel_settings.update(
            tx, preferences, texted_room_id=room_id, texted_at=sms.created_at
        )
        if sid:
            track_sms(tx, sms)


async def deliver_pending_sms(services: Services, job: DeliverSms, job_row: JobRow) -> None:
    delivery = await services.db.write(_prepare_delivery, job.room_id)
    if delivery is None:
        return
    sid, send_error = "", None
    if delivery.body and (sms := services.gateways.sms):
        callback_url = find_status_callback_url(services.settings)
        try:
            sid = await sms.send(delivery.to, delivery.body, callback_url)
        except (InvalidError, DeliveryUnknownError) as error:
            log.warning("a text may not have been sent", extra={"cause": error.code})
            send_error = error
    await services.worker.finish(job_row, _record_delivery, job.room_id, delivery, sid, send_error)
