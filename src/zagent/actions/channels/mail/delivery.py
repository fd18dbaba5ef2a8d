"""Hands an email to the SMTP server. Every outbound email goes through `send_email`."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from functools import partial
from hashlib import sha256

from zagent.actions.channels.mail.failures import report_omitted_attachments
from zagent.actions.channels.mail.mailbox_sending import send_from_mailbox
from zagent.actions.core.container import Services
from zagent.domain.channels.channels import Inbox
from zagent.domain.channels.deliveries import EmailOrigin, MailPurpose, SentEmail
from zagent.domain.core.errors import InvalidError
from zagent.gateways.mail.outbound import OutboundAttachment, OutboundMail
from zagent.gateways.mail.smtp_replies import EmailTooLargeError
from zagent.store.channels.deliveries import save_sent_email, sent_emails
from zagent.store.channels.rejections import record_rejection
from zagent.store.core.transaction import Transaction

MAX_ATTACHMENT_BYTES = 15 << 20
_MISSING_REASON = "the stored file is missing or damaged"
_SIZE_REASON = "too large for email"

type _Sender = Callable[[OutboundMail], Awaitable[object]]

log = logging.getLogger(__name__)


async def send_email(
    services: Services,
    mail: OutboundMail | None,
    recipient: str | None = None,
    *,
    purpose: MailPurpose = "conversation",
    origin: EmailOrigin | None = None,
    mailbox: Inbox | None = None,
) -> str | None:
    """Send `mail` to one recipient and return the reason for a permanent rejection, if any.

    The caller reports that reason to the sender; it is recorded here for the operator. `origin`
    determines who is told of a bounce or an omitted attachment. An outage, a quota or a
    configuration error raises `TransientError`, so that the job keeps the email. With `mailbox`,
    the email is sent from that user's mailbox, to all of To and Cc.
    """
    if not (mail and (smtp := services.gateways.smtp)):
        return None
    recipient, origin = recipient or mail.to[0].email, origin or EmailOrigin()
    if recipient.endswith(".invalid"):  # Reserved by RFC 2606, and used by the demo's lead.
        return f"{recipient} is not a real address."
    # Stored before sending, because a bounce can arrive before the job finishes.
    delivery_id = await services.db.write(
        _record_sent_email, mail.message_id, recipient, purpose, origin
    )
    send: _Sender = partial(smtp.send, envelope_recipients=[recipient])
    if mailbox and origin.room_id:
        send = partial(send_from_mailbox, services, origin.room_id, mailbox)
    try:
        omissions = await _send_with_deliverable_attachments(
            send, replace(mail, delivery_id=delivery_id)
        )
    except InvalidError as error:
        log.warning("an email was refused", extra={"cause": error.code})
        await services.db.write(_record_refusal, delivery_id, purpose, recipient, error.detail)
        return error.detail
    if omissions:
        await services.db.write(report_omitted_attachments, origin, recipient, omissions)
    return None


def _record_sent_email(
    tx: Transaction, message_id: str, recipient: str, purpose: MailPurpose, origin: EmailOrigin
) -> str:
    """Store the email's origin and return its delivery id, which is the same on a retry."""
    delivery_id = sha256(f"{message_id} {recipient}".encode()).hexdigest()[:32]
    if not (origin.room_id or origin.account_id):
        # No account deletion would erase this row.
        recipient = f"…@{recipient.rpartition('@')[2]}"
    owner_ids = origin.room_id, origin.account_id
    save_sent_email(
        tx,
        SentEmail(delivery_id, message_id, purpose, recipient, *owner_ids, asdict(origin), tx.now),
    )
    return delivery_id


def _record_refusal(
    tx: Transaction, delivery_id: str, purpose: MailPurpose, recipient: str, reason: str
) -> None:
    if sent_email := sent_emails.get(tx, delivery_id):
        sent_emails.update(tx, sent_email, has_bounced=True)
    record_rejection(tx, purpose, recipient, reason)


async def _send_with_deliverable_attachments(send: _Sender, mail: OutboundMail) -> dict[str, str]:
    """Send `mail`, omitting missing attachments and then the largest until the server accepts it.

    Returns the reason for each omitted filename.
    """
    omissions = {file.filename: _MISSING_REASON for file in mail.attachments if file.is_missing}
    attachments = [file for file in mail.attachments if not file.is_missing]
    while True:
        if sum(len(file.content) for file in attachments) <= MAX_ATTACHMENT_BYTES:
            try:
                await send(_replace_attachments(mail, attachments, omissions))
            except EmailTooLargeError:
                if not attachments:
                    raise
            else:
                return omissions
        largest_file = max(attachments, key=lambda file: len(file.content))
        attachments.remove(largest_file)
        omissions[largest_file.filename] = _SIZE_REASON


def _replace_attachments(
    mail: OutboundMail, attachments: list[OutboundAttachment], omissions: dict[str, str]
) -> OutboundMail:
    """Return `mail` with `attachments`, and a paragraph for each of `omissions`."""
    notes = [
        f"“{filename}” was too large to attach to this email."
        if reason == _SIZE_REASON
        else f"“{filename}” could not be attached to this email."
        for filename, reason in omissions.items()
    ]
    body = replace(mail.body, blocks=[*mail.body.blocks, *notes])
    return replace(mail, body=body, attachments=tuple(attachments))
