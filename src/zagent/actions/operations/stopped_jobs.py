"""Reports a dead-lettered job to the operators and its room, and releases what waited for it."""

from zagent.actions.assets.links import abandon_pending_links
from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail.building import build_server_email
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.core import jobs as job_types
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ReportStoppedJob, SendOperatorAlert
from zagent.actions.core.notifications import append_receipt, send_notification
from zagent.actions.deals.dispatches import route_waiting_dispatches
from zagent.domain.channels.email_body import EmailBody, Link
from zagent.domain.channels.salutations import format_greeting
from zagent.domain.rooms.message_data import NoticeData
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store import rooms
from zagent.store.core import counters, jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.operations.overview import list_operator_user_ids
from zagent.store.users import users

ALERT_PERIOD_SECONDS = 86_400
"""Operators get one email for each job kind in each period."""

_UNANSWERED_MESSAGE = (
    "Your last message is saved, but it could not be answered. Send another, or use the forms."
)
_OFFER_MESSAGE = "The terms in the chat could not be put into the offer. Use the offer form."
_HOST_MESSAGES_BY_KIND = {
    job_types.WriteOffer.kind: _OFFER_MESSAGE,
    job_types.UpdateOffer.kind: _OFFER_MESSAGE,
    job_types.WakePersona.kind: "An agent could not pass on an update in this deal.",
    job_types.ApplyReplyCode.kind: "A reply code could not be applied. Answer on this page.",
    job_types.CompareContracts.kind: "A contract could not be compared with the offer.",
    job_types.DraftDueInvoices.kind: "An invoice that is due could not be drafted.",
    job_types.ReconcileCheckout.kind: "A Stripe payment could not be checked or moved.",
    job_types.CheckFollowUps.kind: "This deal's reminders could not be sent.",
    job_types.DeliverEmail.kind: "An email in this conversation could not be sent.",
    job_types.SendEmailCopy.kind: "An email could not be sent to someone in Cc.",
    job_types.SendBillingEmail.kind: "An email to the billing contact could not be sent.",
    job_types.SendSigningLink.kind: "The signing link could not be emailed to the brand.",
    job_types.DeliverSms.kind: "A text about this conversation could not be sent.",
}
_DELIVERY_KINDS = (job_types.DeliverEmail.kind, job_types.DeliverSms.kind)


def enqueue_stopped_job_reports(tx: Transaction, job_row: JobRow) -> None:
    """Reports are jobs, so that a failure in one cannot undo the dead-lettering of `job_row`."""
    if job_row.kind in (ReportStoppedJob.kind, SendOperatorAlert.kind):
        return
    if job_row.room_id:
        jobs.enqueue_job(tx, ReportStoppedJob(job_row.room_id, job_row.id))
    if not tx.settings.smtp_url or tx.context.queue:  # Only a replay has a named queue.
        return
    period = int(tx.now.timestamp()) // ALERT_PERIOD_SECONDS
    if counters.increment_counter(tx, f"job-alerts:{job_row.kind}", 1, period) == 1:
        for user_id in list_operator_user_ids(tx):
            jobs.enqueue_job(tx, SendOperatorAlert(user_id, job_row.kind))


async def report_stopped_job(services: Services, job: ReportStoppedJob, job_row: JobRow) -> None:
    await services.worker.finish(job_row, _report_to_room, job)


def _report_to_room(tx: Transaction, job: ReportStoppedJob) -> None:
    room = rooms.lock_room(tx, job.room_id)
    stopped_job = jobs.jobs.get(tx, job.job_id)
    if not (stopped_job and stopped_job.dead_lettered_at):
        return  # An operator has retried it.
    payload = stopped_job.payload
    match stopped_job.kind:
        case job_types.WriteOffer.kind | job_types.UpdateOffer.kind:
            route_waiting_dispatches(tx, room, payload["relay_ids"])
            # An operator's retry must not route them again.
            jobs.jobs.update(tx, stopped_job, payload=payload | {"relay_ids": []})
        case job_types.ReadLinks.kind:
            abandon_pending_links(tx, room.id, payload["side"])
        case job_types.GenerateReply.kind:
            # A message of the kind `outage` ends the requests that wait for the reply.
            data = NoticeData(on_page=True)
            rooms.append_pane_message(
                tx, room.id, payload["side"], "system", "outage", _UNANSWERED_MESSAGE, data
            )
            if payload["side"] == "visitor":
                send_notification(
                    tx, room, "host", "Your agent could not answer the brand's last message."
                )
    _notify_host(tx, room, stopped_job)


def _notify_host(tx: Transaction, room: Room, stopped_job: JobRow) -> None:
    if not (message := _HOST_MESSAGES_BY_KIND.get(stopped_job.kind)):
        return
    text = f"{message} The server's operator can see the cause and retry it."
    if stopped_job.kind in _DELIVERY_KINDS and stopped_job.payload["side"] == "host":
        # A notification would enqueue the failed delivery again, without end.
        append_receipt(tx, room.id, "host", text, on_page=True)
    else:
        send_notification(tx, room, "host", text)


def _build_alert_email(tx: Transaction, job: SendOperatorAlert) -> OutboundMail | None:
    server_addresses, user = find_server_addresses(tx.settings), users.get(tx, job.user_id)
    if not (server_addresses and user and user.email):
        return None
    url = f"{server_addresses.public_url}/z-agent/ops"
    body = EmailBody(
        greeting=format_greeting(user.name),
        blocks=[
            f"A job of the kind {job.job_kind} has stopped. The dashboard shows the cause and can "
            "retry it. You get at most one email a day for this kind."
        ],
        next_step=[Link("Open the dashboard", url, is_button=True)],
    )
    subject = f"A job has stopped: {job.job_kind}"
    return build_server_email(server_addresses, tx.now, user.email, subject, body)


async def send_operator_alert(services: Services, job: SendOperatorAlert, job_row: JobRow) -> None:
    await send_email(services, await services.db.read(_build_alert_email, job))
