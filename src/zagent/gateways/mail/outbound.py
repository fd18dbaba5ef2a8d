"""Composes outbound email. User-supplied text cannot inject a header or a recipient."""

import re
from dataclasses import dataclass
from datetime import datetime
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime, formataddr
from typing import Literal
from uuid import uuid4

from zagent.domain.channels.email_body import EmailBody, render_html, render_text
from zagent.domain.core.email_addresses import encode_domain
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import sanitize_text
from zagent.gateways.mail.address import MESSAGE_ID, Address

# Refolding would mangle long message ids and links, so those headers are folded here.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_ADDRESS_PATTERN = re.compile(
    r"(?!.*=\?)[\w.!#$%&'*+/=?^`{|}~-]{1,64}@(?!\.|.*\.\.)[a-z0-9.-]{1,255}", re.A | re.I
)
_MAX_REFERENCES = 20
DELIVERY_ID_HEADER = "X-Zagent-Delivery-Id"


@dataclass(frozen=True)
class OutboundAttachment:
    filename: str
    media_type: str
    content: bytes
    is_missing: bool = False
    """True if the stored file could not be loaded, in which case `content` is empty."""


@dataclass(frozen=True, kw_only=True)
class OutboundMail:
    message_id: str
    """From `generate_message_id`. Store it before sending, so that a retry uses the same id."""
    date: datetime
    sender: Address
    to: tuple[Address, ...]
    subject: str
    body: EmailBody
    cc: tuple[Address, ...] = ()
    reply_to: Address | None = None
    references: tuple[str, ...] = ()
    """The thread's message ids, oldest first, ending with the email that this one replies to."""
    auto_submitted: Literal["auto-generated", "auto-replied", "no"] = "auto-generated"
    unsubscribe_url: str | None = None
    """The URL that email clients POST to for one-click unsubscribe."""
    attachments: tuple[OutboundAttachment, ...] = ()
    delivery_id: str | None = None
    """Identifies the email in a bounce, even if the provider replaces the Message-ID."""


def generate_message_id(domain: str) -> str:
    return f"<{encode_address(f'{uuid4().hex}@{domain}')}>"


def encode_address(email: str) -> str:
    """Return `email` in ASCII with an IDNA domain, or raise `InvalidError`."""
    local_part, _, domain = email.rpartition("@")
    address = f"{local_part}@{encode_domain(domain[:256])}"
    if not _ADDRESS_PATTERN.fullmatch(address):
        raise InvalidError(f"Mail cannot be sent to or from {email[:100]!r}.", code="bad_address")
    return address


def compose_email(mail: OutboundMail) -> bytes:
    if not mail.to:
        raise InvalidError("An email needs a recipient.")
    if not MESSAGE_ID.fullmatch(mail.message_id):
        raise InvalidError("A message id looks like <unique@example.com>.")
    message = EmailMessage(_POLICY)
    reply_to = (mail.reply_to,) if mail.reply_to else ()
    address_headers = {"From": (mail.sender,), "To": mail.to, "Cc": mail.cc, "Reply-To": reply_to}
    for header, addresses in address_headers.items():
        if addresses:
            message.set_raw(header, ",\n ".join(map(_format_address, addresses)))
    message["Subject"] = _sanitize_header(mail.subject, 250)
    message["Date"] = format_datetime(mail.date)
    message.set_raw("Message-ID", mail.message_id)
    if reference_ids := [
        message_id for message_id in mail.references if MESSAGE_ID.fullmatch(message_id)
    ]:
        message.set_raw("In-Reply-To", reference_ids[-1])
        message.set_raw(
            "References", "\n ".join(reference_ids[:1] + reference_ids[1:][-_MAX_REFERENCES:])
        )
    if mail.delivery_id:
        message[DELIVERY_ID_HEADER] = mail.delivery_id
    message["Auto-Submitted"] = mail.auto_submitted
    if mail.auto_submitted != "no":
        message["X-Auto-Response-Suppress"] = "OOF, AutoReply"
    if mail.unsubscribe_url:
        if not re.fullmatch(r"https?://[!-;=?-~]{1,900}", mail.unsubscribe_url):
            raise InvalidError("The unsubscribe link must be a web address in plain ASCII.")
        message.set_raw("List-Unsubscribe", f"<{mail.unsubscribe_url}>")
        message["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    message.set_content(sanitize_text(render_text(mail.body)))
    message.add_alternative(sanitize_text(render_html(mail.body)), subtype="html")
    for attachment in mail.attachments:
        media_type_match = re.fullmatch(
            r"(?!multipart|message)([a-z]+)/([a-z0-9.+-]+)", attachment.media_type
        )
        maintype, subtype = (
            media_type_match.groups() if media_type_match else ("application", "octet-stream")
        )
        filename = _sanitize_header(attachment.filename, 200) or "attachment"
        message.add_attachment(
            attachment.content, maintype=maintype, subtype=subtype, filename=filename
        )
    return message.as_bytes()


def _format_address(address: Address) -> str:
    return formataddr((_sanitize_header(address.name, 100), encode_address(address.email)))


def _sanitize_header(text: str, max_length: int) -> str:
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", sanitize_text(text)).split())
    # "=?" opens an encoded word, which could decode to a line break.
    return line.replace("=?", "= ?")[:max_length].strip()
