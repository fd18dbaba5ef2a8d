"""Tracks each SMS to its final status, because a carrier can reject one that Twilio accepted."""

import logging
from collections.abc import Mapping
from datetime import timedelta

from zagent.actions.channels.links import is_local_url
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import CheckSmsStatus
from zagent.actions.core.notifications import append_receipt, send_notification
from zagent.domain.channels.deliveries import SentSms
from zagent.domain.core.errors import NotFoundError, PermanentError
from zagent.settings import Settings
from zagent.store import rooms
from zagent.store.channels.channels import channel_settings, outbox_cursors
from zagent.store.channels.deliveries import sent_sms
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
lazy from zagent.gateways.sms import SmsStatus

STATUS_WEBHOOK_PATH = "/webhooks/twilio/status"
POLL_DELAYS = (timedelta(minutes=2), timedelta(minutes=15), timedelta(hours=2), timedelta(days=1))
"""The delay before each poll. Some carriers never confirm delivery, so polling must end."""

log = logging.getLogger(__name__)


def find_status_callback_url(settings: Settings) -> str | None:
    """Return None for a local `public_url`, because Twilio would refuse the SMS."""
    return None if is_local_url(settings.public_url) else settings.public_url + STATUS_WEBHOOK_PATH


def track_sms(tx: Transaction, sms: SentSms) -> None:
    sent_sms.insert(tx, sms)
    jobs.enqueue_job(tx, CheckSmsStatus(sms.sid), POLL_DELAYS[0])


async def handle_status_webhook(
    services: Services, form: Mapping[str, str], signature: str | None
) -> None:
    gateway = services.gateways.sms
    if gateway is None:
        raise NotFoundError("webhook")
    url = services.settings.public_url + STATUS_WEBHOOK_PATH
    status = gateway.parse_status_webhook(url, form, signature)
    if status.is_final:
        await services.db.write(_apply_final_status, status)


async def poll_sms_status(services: Services, job: CheckSmsStatus, job_row: JobRow) -> None:
    """Job handler: fetch a status whose callback was lost or came before the SMS was stored."""
    gateway = services.gateways.sms
    if not await services.db.read(sent_sms.get, job.sid):
        return
    try:
        status = await gateway.fetch_status(job.sid) if gateway else SmsStatus(job.sid)
    except PermanentError:
        status = SmsStatus(job.sid)
    next_job = CheckSmsStatus(job.sid, job.poll_index + 1)
    if status.is_final or next_job.poll_index == len(POLL_DELAYS):
        await services.worker.finish(job_row, _apply_final_status, status)
    else:
        delay = POLL_DELAYS[next_job.poll_index]
        await services.worker.finish(job_row, jobs.enqueue_job, next_job, delay)


def _apply_final_status(tx: Transaction, status: SmsStatus) -> None:
    """Apply `status` once: deleting the row makes a repeated callback or poll a no-op."""
    if (sms := sent_sms.get(tx, status.sid)) and sms.room_id:
        rooms.lock_room(tx, sms.room_id)
    if not (sms := sent_sms.get(tx, status.sid, lock=True)):
        return
    sent_sms.delete(tx, sms)
    if status.failure_reason:
        log.warning("a text was not delivered", extra={"cause": status.failure_reason})
        report_undelivered_sms(tx, sms, status.failure_reason, status.is_opted_out)
    elif sms.room_id:
        preferences = channel_settings.get_or_raise(tx, sms.account_id, lock=True)
        if preferences.phone == sms.number and preferences.phone_error:
            channel_settings.update(tx, preferences, phone_error=None)


def report_undelivered_sms(
    tx: Transaction, sms: SentSms, reason: str, is_opted_out: bool = False
) -> None:
    """Tell the user, and stop treating the SMS as seen. The caller holds the room's lock."""
    preferences = channel_settings.get_or_raise(tx, sms.account_id, lock=True)
    if sms.room_id is None:
        if preferences.new_phone == sms.number:
            error = f"The code was not delivered. {reason}"
            channel_settings.update(tx, preferences, phone_error=error)
        return
    text = f"A text to the number ending in {sms.number[-4:]} was not delivered. {reason}"
    is_repeated_failure = preferences.phone_error == text
    if preferences.phone == sms.number:
        opted_out = preferences.opted_out or is_opted_out
        channel_settings.update(tx, preferences, phone_error=text, opted_out=opted_out)
    texted_at = preferences.texted_at
    if preferences.texted_room_id == sms.room_id and texted_at and texted_at <= sms.created_at:
        channel_settings.update(tx, preferences, texted_room_id=None, texted_at=None)
    if cursor := outbox_cursors.get(tx, sms.room_id, "host", "sms", ""):
        shown_codes = [code for code in cursor.shown if code not in sms.reply_codes]
        outbox_cursors.update(tx, cursor, shown=shown_codes)
    room = rooms.lock_room(tx, sms.room_id)
    # Notifications are emailed anyway, so one email for each outage is enough. Replies are not.
    if is_repeated_failure and not sms.is_reply:
        append_receipt(tx, room.id, "host", text, on_page=True)
    else:
        send_notification(tx, room, "host", f"{text} It said:\n\n{sms.body}", failed_sms=True)
