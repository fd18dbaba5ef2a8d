"""Prepares a received email for one transaction: splits its body and stores its attachments."""

import asyncio
from dataclasses import dataclass
from hashlib import sha256

from zagent.actions.assets.uploads import ingest_upload
from zagent.actions.channels.addresses import (
    FREE_EMAIL_DOMAINS,
    find_server_addresses,
    redact_secrets,
)
from zagent.actions.channels.mail.quotas import EmailQuotaScope, consume_email_quota
from zagent.actions.channels.mail.threads import MAX_CC
from zagent.actions.channels.mail.verification import verify_email
from zagent.actions.core.container import Services
from zagent.domain.assets.assets import MAX_PER_MESSAGE, Upload
from zagent.domain.channels.channels import RawEmail
from zagent.domain.channels.quoted_email import ParsedReply
from zagent.domain.channels.verification import EmailVerification
from zagent.domain.core.email_addresses import encode_domain
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import MAX_MESSAGE_CHARS, Side
from zagent.domain.rooms.message_data import PersonData
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.inbound import Attachment, InboundMail
from zagent.gateways.mail.outbound import encode_address
from zagent.store.accounts import find_account_by_handle
from zagent.store.channels import mail as mail_store
from zagent.store.core.transaction import Transaction

MAX_QUOTED_CHARS = 8000
_TRUNCATION_NOTICE = "\n[Cut short here. The original email is kept.]"


def sanitize_email_text(text: str, max_length: int = MAX_MESSAGE_CHARS) -> str:
    """Redact secrets from `text` and truncate it to `max_length`."""
    text = redact_secrets(text).strip()
    return (
        text
        if len(text) <= max_length
        else text[: max_length - len(_TRUNCATION_NOTICE)] + _TRUNCATION_NOTICE
    )


def is_valid_recipient(address: str) -> bool:
    try:
        return bool(encode_address(address))
    except InvalidError:
        return False


def format_sender_name(sender: Address) -> str:
    """Return the sender's name with their domain, unless it is a free email provider.

    Bans can match the domain, and a display name cannot fake it.
    """
    local_part, _, domain = sender.email.rpartition("@")
    name = " ".join(sender.name.split())[:60] or local_part[:60]
    # The ASCII form exposes a domain that imitates another with look-alike letters.
    domain = encode_domain(domain) or domain
    return name if domain in FREE_EMAIL_DOMAINS else f"{name} ({domain[-55:]})"


def list_cc_recipients(
    tx: Transaction, mail: InboundMail, *excluded_addresses: str | None
) -> list[str]:
    """Return the email's other recipients, who should stay in Cc on the thread."""
    server_addresses = find_server_addresses(tx.settings)

    def is_external_recipient(address: str) -> bool:
        if server_addresses and (
            server_addresses.is_server_address(address)
            or ((tag := server_addresses.parse_tag(address)) and find_account_by_handle(tx, tag))
        ):
            return False
        return address not in excluded_addresses and is_valid_recipient(address)

    addresses = dict.fromkeys(recipient.email for recipient in (*mail.to, *mail.cc))
    return list(filter(is_external_recipient, list(addresses)[: 4 * MAX_CC]))[:MAX_CC]


def derive_original_id(mail: InboundMail, destination: str) -> str:
    """Return an id that is stable across redeliveries to `destination`, for deduplication."""
    sender = mail.sender.email if mail.sender else ""
    return "ml_" + sha256(f"{destination} {sender} {mail.message_id}".encode()).hexdigest()[:32]


@dataclass(frozen=True)
class PreparedEmail:
    mail: InboundMail
    sender: Address
    parts: ParsedReply
    uploads: list[Upload]
    compressed_email: bytes
    verification: EmailVerification
    user_id: str | None = None
    """The host-side user whose secret reply address the email contains."""
    original_owner_id: str | None = None
    """The account that stores the original in place of a room, whose talent may not read it all."""

    @property
    def new_text(self) -> str:
        """The sender's unquoted text, which is the only part that can authorize an action."""
        return sanitize_email_text(self.parts.new_text)

    @property
    def ambiguous_text(self) -> str:
        """Text that may be quoted, shown for a brand's email without new text.

        It authorizes nothing.
        """
        warning = "[Unmarked text under a quote's heading. It may be old.]"
        return self.parts.ambiguous_text and sanitize_email_text(
            f"{warning}\n{self.parts.ambiguous_text}"
        )

    @property
    def subject(self) -> str:
        return sanitize_email_text(self.mail.subject)[:200]

    @property
    def thread_ids(self) -> list[str]:
        return [*self.mail.references, self.mail.message_id]

    def build_message_data(self, mail_id: str) -> PersonData:
        forwarded_texts = (
            "From: "
            f"{format_sender_name(attached_email.sender or self.sender)}\n\n{attached_email.body}"
            for attached_email in self.mail.forwarded
        )
        quoted_text = sanitize_email_text(
            "\n\n".join([*forwarded_texts, self.parts.quoted_text]), MAX_QUOTED_CHARS
        )
        data: PersonData = {} if self.original_owner_id else {"mail": mail_id}
        if quoted_text:
            data["set_apart"] = quoted_text
        return data

    def save_original(
        self,
        tx: Transaction,
        mail_id: str,
        side: Side,
        room_id: str | None,
        account_id: str | None = None,
    ) -> None:
        if self.original_owner_id:
            room_id, account_id = None, self.original_owner_id
        mail_store.insert_original_email(
            tx,
            RawEmail(mail_id, account_id, room_id, side, tx.now, self.user_id),
            self.compressed_email,
        )


def _list_attachments(mail: InboundMail) -> list[Attachment]:
    emails = (mail, *mail.forwarded)
    return [file for email in emails for file in email.attachments if not file.inline]


async def ingest_attachments(services: Services, mail: InboundMail) -> list[Upload]:
    """Ingest the attachments, skipping signature logos and other decoration."""
    attachments = _list_attachments(mail)
    uploads = [
        await ingest_upload(services, file.filename, file.content, file.media_type)
        for file in attachments[:MAX_PER_MESSAGE]
    ]
    # Placeholders, so that the message reports the attachments over the limit.
    return uploads + [
        Upload(file.filename) for file in attachments[MAX_PER_MESSAGE:][:MAX_PER_MESSAGE]
    ]


async def prepare_email(
    services: Services,
    mail: InboundMail,
    sender: Address,
    raw_email: bytes,
    mailbox_address: str | None = None,
    *,
    quota_scope: EmailQuotaScope | None,
) -> PreparedEmail:
    """`mailbox_address` is that of the user's mailbox that `mail` was read from, if any.

    `quota_scope` is None for a stored email, which was charged when it arrived.
    """
    verification = await verify_email(services, mail, sender, raw_email, mailbox_address)
    if quota_scope:
        await services.db.write(
            consume_email_quota,
            quota_scope,
            sender.email,
            verification.is_verified,
            len(raw_email),
            min(len(_list_attachments(mail)), MAX_PER_MESSAGE),
        )
    parts, compressed_email = await asyncio.to_thread(
        lambda: (mail.split_body(), mail_store.compress_email(raw_email))
    )
    return PreparedEmail(
        mail,
        sender,
        parts,
        await ingest_attachments(services, mail),
        compressed_email,
        verification,
    )
