"""Parses a raw email into plain values.

All text is sanitized for storage, and every field can be forged by the sender.
"""

import re
from dataclasses import dataclass, field, replace
from email import message_from_bytes, policy
from email.message import Message
from functools import lru_cache
from hashlib import sha256
from typing import Any

from zagent.domain.channels.quoted_email import ForwardedEmail, ParsedReply, split_reply
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.struck_out_text import STRUCK_OUT_PREFIX
from zagent.domain.core.values import sanitize_text
from zagent.gateways.mail.address import MESSAGE_ID, Address, parse_address_list
from zagent.gateways.mail.classification import EmailKind, classify_email, is_auto_reply
from zagent.gateways.mail.decoding import decode_header, decode_text, join_flowed_lines
from zagent.gateways.mail.html_text import convert_html_to_text
from zagent.gateways.mail.inline_images import ImageReferences
from zagent.gateways.sandbox import ParserLimitError, run_parser

MAX_MAIL_BYTES = 40 * 2**20
MAX_BODY_CHARS = 1_000_000
MAX_PARTS = 500
MAX_NESTING = 20
_DELIVERY_HEADERS = ("Delivered-To", "X-Original-To", "Envelope-To", "X-Envelope-To")
_FORWARDING_HEADERS = ("X-Delivered-To", "X-Forwarded-To", "Resent-To")
_DISPLAYED_HEADERS = ("subject", "from", "content-type", "content-disposition")


@dataclass(frozen=True)
class Attachment:
    filename: str
    media_type: str
    content: bytes = field(repr=False)
    inline: bool = False
    """Whether it is an image that decorates the body, such as a signature logo."""


@dataclass(frozen=True)
class InboundMail:
    """A parsed email. Addresses are lower case, and message ids keep their angle brackets."""

    message_id: str
    references: tuple[str, ...]
    """Message ids, oldest first, ending with the email that this one replies to."""
    sender: Address | None
    reply_to: Address | None
    to: tuple[Address, ...]
    cc: tuple[Address, ...]
    delivered_to: tuple[str, ...]
    subject: str
    body: str
    """The full text, including quotes. `split_body()` separates the sender's new text."""
    attachments: tuple[Attachment, ...]
    forwarded: tuple[InboundMail, ...]
    """Emails attached as whole messages, each with its own attachments."""
    kind: EmailKind
    is_auto_reply: bool

    @property
    def recipients(self) -> tuple[str, ...]:
        """All recipient addresses: those of the delivery headers first, then To and Cc."""
        header_addresses = (address.email for address in self.to + self.cc)
        return tuple(dict.fromkeys([*self.delivered_to, *header_addresses]))

    def split_body(self) -> ParsedReply:
        """Split the body with `split_reply`, treating an attached email as the forwarded one."""
        reply = split_reply(self.body, self.subject)
        if reply.forwarded or not self.forwarded:
            return reply
        attached_email = self.forwarded[0]
        sender = attached_email.sender or Address("")
        return replace(
            reply,
            forwarded=ForwardedEmail(
                sender.name, sender.email, attached_email.subject, attached_email.body
            ),
        )


def parse_mail(raw_email: bytes) -> InboundMail:
    """Parse `raw_email` in the sandbox.

    Raises `InvalidError` for malformed input or an exceeded limit, and `TransientError` if no
    worker is available.
    """
    if len(raw_email) > MAX_MAIL_BYTES:
        raise InvalidError(f"The email is larger than {MAX_MAIL_BYTES >> 20} MB.", code="too_large")
    try:
        return run_parser(_parse_raw_email, raw_email, label="The email")
    except ParserLimitError as error:
        raise InvalidError(error.detail, code="too_large") from error


def _parse_raw_email(raw_email: bytes) -> InboundMail:
    try:
        content = raw_email.removeprefix(b"\xef\xbb\xbf").lstrip()
        message = message_from_bytes(content, _LimitedMessage, policy=_LenientPolicy())
        if not message.keys():
            raise InvalidError("This is not an email: it starts with no header such as From.")
        return _convert_message(message, sha256(raw_email).hexdigest())
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InvalidError("The email's headers are too malformed to read.") from error


# The standard library fetches the same header many times.
_decode_unlabelled_header = lru_cache(maxsize=8)(decode_text)


class _LenientPolicy(policy.Compat32):
    """Returns headers as plain text; the default policy raises or is slow on malformed ones."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        # The standard library reads parameters in quadratic time.
        max_length = 4_000 if name.lower().startswith("content-") else 100_000
        content = value[:max_length].encode(errors="surrogateescape")
        # Detection takes milliseconds, and an email can have thousands of other headers.
        if name.lower() in _DISPLAYED_HEADERS and not content.isascii():
            text = _decode_unlabelled_header(content)
        else:
            text = content.decode(errors="replace")
        return re.sub(r"[\r\n\x00]", "", text).strip()


class _LimitedMessage(Message):
    """A MIME part that enforces `MAX_PARTS` and `MAX_NESTING` during parsing."""

    depth = parts = 0
    root: _LimitedMessage | None = None

    def attach(self, payload: Any) -> None:
        root = self if self.root is None else self.root
        root.parts += 1
        payload.root, payload.depth = root, self.depth + 1
        if root.parts > MAX_PARTS or payload.depth > MAX_NESTING:
            raise InvalidError(
                f"The email has more than {MAX_PARTS} parts, or over {MAX_NESTING} levels of them."
            )
        super().attach(payload)


@dataclass
class _CollectedParts:
    files: list[Message] = field(default_factory=list)
    emails: list[Message] = field(default_factory=list)
    images: ImageReferences = field(default_factory=ImageReferences)


def _convert_message(message: Message, digest: str) -> InboundMail:
    subject = decode_header(message.get("Subject", ""))
    parts = _CollectedParts()
    body = _extract_text(message, parts)
    if len(body) > MAX_BODY_CHARS:
        raise InvalidError(
            f"The email's text is over {MAX_BODY_CHARS:,} characters.", code="too_large"
        )
    parent_ids = _parse_message_ids(message, "In-Reply-To")[:1]
    ancestor_ids = [
        message_id
        for message_id in _parse_message_ids(message, "References")
        if message_id not in parent_ids
    ]
    delivery_addresses = _parse_addresses(message, *_DELIVERY_HEADERS, *_FORWARDING_HEADERS)
    return InboundMail(
        message_id=next(
            iter(_parse_message_ids(message, "Message-ID")), f"<{digest}@hash.invalid>"
        ),
        references=tuple(dict.fromkeys(reversed(ancestor_ids + parent_ids)))[::-1],
        sender=next(iter(_parse_addresses(message, "From")), None),
        reply_to=next(iter(_parse_addresses(message, "Reply-To")), None),
        to=_parse_addresses(message, "To"),
        cc=_parse_addresses(message, "Cc"),
        delivered_to=tuple(address.email for address in delivery_addresses),
        subject=subject,
        body=body.strip(),
        attachments=tuple(
            filter(None, (_convert_file(file, parts.images) for file in parts.files))
        ),
        forwarded=tuple(
            _convert_message(mail, f"{digest}.{index}") for index, mail in enumerate(parts.emails)
        ),
        kind=classify_email(message, subject),
        is_auto_reply=is_auto_reply(message, subject),
    )


def _parse_message_ids(message: Message, header_name: str) -> list[str]:
    return MESSAGE_ID.findall(message.get(header_name, ""))


def _parse_addresses(message: Message, *header_names: str) -> tuple[Address, ...]:
    addresses_by_email: dict[str, Address] = {}
    for header in (header for name in header_names for header in message.get_all(name, [])[:20]):
        for address in parse_address_list(header):
            addresses_by_email.setdefault(address.email, address)
    return tuple(addresses_by_email.values())


def _extract_text(part: Message, parts: _CollectedParts) -> str:
    """Return the text of `part`, adding everything else that it contains to `parts`."""
    media_type = part.get_content_type()
    if part.is_multipart():
        children: Any = part.get_payload()
        if media_type in ("message/rfc822", "message/global"):
            parts.emails += children
            return ""
        texts = [text for child in children if (text := _extract_text(child, parts)).strip()]
        if media_type == "multipart/alternative" and texts:
            return _select_alternative(texts)
        return "\n\n".join(texts)
    # A multipart whose boundary never appears still contains the sender's text.
    is_text = media_type in ("text/plain", "text/html") or media_type.startswith("multipart/")
    if not is_text or part.get_content_disposition() == "attachment" or _decode_filename(part):
        parts.files.append(part)
        return ""
    content: Any = part.get_payload(decode=True) or b""
    text = decode_text(content, part.get_content_charset())
    parts.images.add_source(text)
    if media_type == "text/html":
        return sanitize_text(convert_html_to_text(text, parts.images))
    if str(part.get_param("format")).lower() == "flowed":
        return join_flowed_lines(text, delete_space=str(part.get_param("delsp")).lower() == "yes")
    return text


def _select_alternative(texts: list[str]) -> str:
    """Prefer the first of `texts`, which is plain, unless it omits strikethrough or quoting."""
    struck_out_texts = [text for text in reversed(texts) if STRUCK_OUT_PREFIX in text]
    quoting_texts = [text for text in texts if "\n>" in "\n" + text]
    return (struck_out_texts or quoting_texts or texts)[0]


def _decode_filename(part: Message) -> str:
    value = part.get_param("filename", header="Content-Disposition") or part.get_param("name", "")
    if isinstance(value, tuple):
        # An RFC 2231 value, whose bytes the standard library returns as code points.
        charset, _, text = value
        value = decode_text(text.encode("raw-unicode-escape"), charset)
    return decode_header(value)


def _convert_file(part: Message, images: ImageReferences) -> Attachment | None:
    content: Any = part.get_payload(decode=True)
    media_type = part.get_content_type()
    if not content or media_type.endswith(("pkcs7-signature", "pgp-signature")):
        return None
    is_inline = (
        media_type.startswith("image/")
        and part.get_content_disposition() != "attachment"
        and images.is_decoration(part.get("Content-ID", ""), content)
    )
    name = re.split(r"[/\\]", _decode_filename(part))[-1].strip(". ")[-200:] or "attachment"
    return Attachment(name, media_type, content, is_inline)
