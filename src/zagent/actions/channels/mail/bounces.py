"""Matches a bounce to the email that it reports, and tells that email's sender."""

import re
from dataclasses import dataclass
from typing import Any

from zagent.actions.channels.addresses import TOKEN_PATTERN
from zagent.actions.channels.mail.failures import record_delivery_failure, report_undelivered_email
from zagent.actions.channels.mail.preparation import derive_original_id
from zagent.actions.channels.mail.quotas import EmailQuotaScope, consume_email_quota
from zagent.actions.channels.mail.routes import SERVER_MESSAGE_ID_PATTERN
from zagent.actions.core.container import Services
from zagent.domain.channels.channels import RawEmail, Thread
from zagent.domain.channels.deliveries import EmailOrigin, SentEmail
from zagent.gateways.mail.address import MESSAGE_ID
from zagent.gateways.mail.classification import is_delay_notification
from zagent.gateways.mail.inbound import InboundMail
from zagent.gateways.mail.outbound import DELIVERY_ID_HEADER, encode_address
from zagent.store import rooms
from zagent.store.billing.invoices import invoices
from zagent.store.channels import mail as mail_store
from zagent.store.channels.deliveries import list_sent_emails, sent_emails
from zagent.store.channels.rejections import record_rejection
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import invitations

_MAX_SCAN_LENGTH = 200_000
_MAX_IDENTIFIERS = 30
_DELIVERY_ID = re.compile(rf"{DELIVERY_ID_HEADER}:\s*([0-9a-f]{{32}})", re.I)
_QUOTED_MESSAGE_ID = re.compile(r"Message-ID:\s*(<[^<>\s]{1,900}>)", re.I)
_SECRET_ADDRESS = re.compile(rf"(reply|copy)\.({TOKEN_PATTERN})@")
_STATUS = re.compile(r"^Status: *([45]\.\d\.\d{1,3})", re.I | re.M)


@dataclass(frozen=True)
class _Bounce:
    mail: InboundMail
    report: str
    compressed_email: bytes

    @property
    def reason(self) -> str:
        """Includes only the status code, because the report's text is untrusted."""
        status = _STATUS.search(self.report)
        return f"Their mail server sent it back{f' (status {status[1]})' if status else ''}."


async def receive_bounce(services: Services, mail: InboundMail, raw_email: bytes) -> None:
    # The decoded parts are scanned too, because a server may quote the headers in base64.
    header_parts = (file.content for file in mail.attachments if file.media_type[:5] == "text/")
    encoded_parts = raw_email, mail.body.encode(), *header_parts
    report = b"\n".join(part[:_MAX_SCAN_LENGTH] for part in encoded_parts[:4]).decode("latin-1")
    if not is_delay_notification(report):
        bounce = _Bounce(mail, report, mail_store.compress_email(raw_email))
        await services.db.write(_record_bounce, bounce)


def _record_bounce(tx: Transaction, bounce: _Bounce) -> None:
    if sent_email := _find_sent_email(tx, bounce):
        if sent_email.room_id:
            rooms.lock_room(tx, sent_email.room_id)
        sent_email = sent_emails.get_or_raise(tx, sent_email.id, lock=True)
        if not sent_email.has_bounced:
            sent_emails.update(tx, sent_email, has_bounced=True)
            record_rejection(tx, sent_email.purpose, sent_email.recipient, bounce.reason)
            origin_fields: dict[str, Any] = sent_email.origin
            origin = EmailOrigin(**origin_fields)
            if not _is_superseded(tx, sent_email, origin):
                report_undelivered_email(tx, origin, sent_email.recipient, bounce.reason)
    elif thread := _find_thread(tx, bounce.report):
        room = rooms.lock_room(tx, thread.room_id)
        mail_id = derive_original_id(bounce.mail, thread.cc_token)
        if not mail_store.originals.get(tx, mail_id):
            # Anyone who has seen the thread can write a bounce, so the room is charged.
            consume_email_quota(tx, EmailQuotaScope(), room.id, False, len(bounce.compressed_email))
            original = RawEmail(mail_id, None, room.id, thread.side, tx.now, thread.user_id or None)
            mail_store.insert_original_email(tx, original, bounce.compressed_email)
            record_delivery_failure(tx, room, thread.side, bounce.reason)


def _find_sent_email(tx: Transaction, bounce: _Bounce) -> SentEmail | None:
    """Find the email by its delivery id, which survives providers that replace the Message-ID."""
    delivery_ids = _DELIVERY_ID.findall(bounce.report)[:_MAX_IDENTIFIERS]
    if candidates := list_sent_emails(tx, delivery_ids, []):
        return candidates[0]
    quoted_ids = _QUOTED_MESSAGE_ID.findall(bounce.report)[:_MAX_IDENTIFIERS]
    message_ids = [*filter(MESSAGE_ID.fullmatch, quoted_ids), *bounce.mail.references[-1:]]
    candidates = list_sent_emails(tx, [], message_ids)
    if len(candidates) > 1:
        # Cc copies share a Message-ID, so the report must name exactly one of their recipients.
        report = bounce.report.lower()
        candidates = [email for email in candidates if encode_address(email.recipient) in report]
    return candidates[0] if len(candidates) == 1 else None


def _find_thread(tx: Transaction, report: str) -> Thread | None:
    """Find the thread by a quoted secret address, such as the Reply-To, or by a message id."""
    lookups = [
        ("token" if purpose == "reply" else "cc_token", token)
        for purpose, token in _SECRET_ADDRESS.findall(report)
    ]
    lookups += [("cc_token", token) for token in SERVER_MESSAGE_ID_PATTERN.findall(report)]
    threads = (
        mail_store.find_thread_by_token(tx, *lookup)
        for lookup in list(dict.fromkeys(lookups))[:_MAX_IDENTIFIERS]
    )
    return next(filter(None, threads), None)


def _is_superseded(tx: Transaction, sent_email: SentEmail, origin: EmailOrigin) -> bool:
    """Return whether the invitation or invoice was removed or sent again after `sent_email`."""
    if origin.invitation_id:
        invitation = invitations.get(tx, origin.invitation_id)
        if invitation is None or invitation.email != sent_email.recipient:
            return True
        requested_at = invitation.requested_at
    else:
        invoice = invoices.get(tx, origin.invoice_id) if origin.invoice_id else None
        requested_at = invoice.sent_at if invoice else None
    return requested_at is not None and requested_at > sent_email.created_at
