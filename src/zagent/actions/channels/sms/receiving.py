"""Handles inbound SMS from verified numbers.

The webhook only enqueues a job, because Twilio times out after 15 seconds.
"""

from collections.abc import Mapping
from datetime import timedelta

from zagent.actions.channels.inbound import handle_inbound_text
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.channels.recipients import find_member_actor
from zagent.actions.core.authorization import has_deleted_party
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ReceiveSms
from zagent.actions.core.notifications import append_receipt
from zagent.actions.rooms.rooms import get_or_create_home_room
from zagent.domain.core.errors import NotFoundError, RateLimitedError, UnavailableError
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels.channels import (
    channel_settings,
    find_channel_settings,
    outbox_cursors,
    record_received_sms,
)
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
lazy from zagent.gateways.sms import parse_consent_keyword

WEBHOOK_PATH = "/webhooks/twilio"
ROOM_AFFINITY_TTL = timedelta(days=1)
"""How long an inbound SMS goes to the last outbound SMS's room instead of the home room."""


async def handle_sms_webhook(
    services: Services, query: str, form: Mapping[str, str], signature: str | None
) -> None:
    gateway = services.gateways.sms
    if gateway is None:
        raise NotFoundError("webhook")
    url = f"{services.settings.public_url}{WEBHOOK_PATH}?{query}".removesuffix("?")
    inbound_sms = gateway.parse_webhook(url, form, signature)
    await services.db.write(
        _record_inbound_sms,
        inbound_sms.sid,
        inbound_sms.sender,
        inbound_sms.text,
        inbound_sms.has_media,
    )


def _record_inbound_sms(tx: Transaction, sid: str, sender: str, text: str, has_media: bool) -> None:
    """Deduplicate by `sid`, then apply an opt-out or opt-in keyword or enqueue the SMS."""

    preferences = find_channel_settings(tx, "phone", sender)
    if preferences is None or not record_received_sms(tx, sid, preferences.id):
        return
    consent = parse_consent_keyword(text)
    if consent == "opt_out" or (consent == "opt_in" and preferences.opted_out):
        channel_settings.update(tx, preferences, opted_out=consent == "opt_out")
    # Twilio itself replies to START, UNSTOP and HELP.
    elif has_media or text.upper() not in ("", "START", "UNSTOP", "HELP"):
        is_recent = preferences.texted_at and tx.now - preferences.texted_at < ROOM_AFFINITY_TTL
        room_id = preferences.texted_room_id if is_recent else None
        jobs.enqueue_job(tx, ReceiveSms(preferences.id, room_id, sid, text, has_media))


def _post_inbound_sms(tx: Transaction, job: ReceiveSms) -> None:
    """Post the SMS in room `job.last_room_id`, falling back to the account's home room."""
    talent = accounts.get_or_raise(tx, job.account_id)
    preferences = channel_settings.get(tx, talent.id)
    if actor := find_member_actor(tx, talent, preferences.phone_user_id if preferences else None):
        room = rooms.rooms.get(tx, job.last_room_id, lock=True) if job.last_room_id else None
        if room is None or has_deleted_party(tx, room):
            room = rooms.lock_room(tx, get_or_create_home_room(tx, actor).id)
        if job.has_media:
            route_replies_to_channel(tx, room, "host", "sms")
            append_receipt(
                tx, room.id, "host", "Pictures sent by text are not read. Add it on the page."
            )
        if job.text:
            cursor = outbox_cursors.get(tx, room.id, "host", "sms", "")
            shown_codes = cursor.shown if cursor else []
            handle_inbound_text(tx, actor, room, "host", "sms", job.text, job.sid, {}, shown_codes)


async def process_inbound_sms(services: Services, job: ReceiveSms, job_row: JobRow) -> None:
    try:
        await services.worker.finish(job_row, _post_inbound_sms, job)
    except RateLimitedError as error:
        raise UnavailableError(error.detail) from None
