"""Detects machine-generated email, because replying to it could start a mail loop."""

import re
from email.message import Message
from email.utils import parseaddr
from functools import partial
from typing import Literal

from zagent.gateways.mail.address import parse_address_list

EmailKind = Literal["ordinary", "automatic", "bounce"]

_DAEMON = re.compile(r"mailer[-_]?daemon|post[-_]?master", re.I)
_NO_REPLY = re.compile(r"(?:no|do[-_.]?not)[-_.]?reply\b", re.I)
_BOUNCE_SUBJECT = re.compile(
    r"undeliver|returned mail|failure notice|delivery (?:status|fail|has failed)|unzustellbar",
    re.I,
)
# The phrase must be a subject prefix: "Out of office shoot in May" is a human's pitch.
_AUTOMATIC_SUBJECT = re.compile(
    r"\[?(?:auto(?:matic|mated)?[- ]?(?:reply|response)|out of (?:the )?office(?: (?:auto)?reply)?"
    r"|automatische antwort|abwesenheitsnotiz|réponse automatique|respuesta automática"
    r"|resposta automática|risposta automatica|automatisch antwoord|automatiskt? svar|autosvar"
    r"|автоматический ответ|自动回复|自動応答) ?(?:[:：\]]|re:|$)",
    re.I,
)


def _get_header(message: Message, name: str) -> str:
    return str(message.get(name, "")).strip().lower()


def is_auto_reply(message: Message, subject: str) -> bool:
    """Detect an out-of-office reply or a receipt.

    Other automatic email may contain a human's text.
    """
    return bool(
        _get_header(message, "Auto-Submitted").startswith("auto-replied")
        or message.get_content_type() == "multipart/report"
        or "X-Autoreply" in message
        or "X-Autorespond" in message
        or _get_header(message, "Precedence") == "auto_reply"
        or ("Return-Path" in message and _get_header(message, "Return-Path") in ("", "<>"))
        or _AUTOMATIC_SUBJECT.match(subject)
    )


def is_delay_notification(report: str) -> bool:
    """Return whether a bounce report says that the server is still retrying (RFC 3464)."""
    actions = re.findall(r"^action: *(\w+)", report.lower(), re.M)
    return bool(actions) and "failed" not in actions


def classify_email(message: Message, subject: str) -> EmailKind:
    get_header = partial(_get_header, message)
    sender = get_header("From")
    # Some mail servers send bounces from a bare "MAILER-DAEMON", which is not an address.
    addresses = [address.email for address in parse_address_list(sender)]
    local_part = (addresses or parseaddr(sender)[1:])[0].partition("@")[0]
    is_report = message.get_content_type() == "multipart/report"
    has_null_return_path = "Return-Path" in message and get_header("Return-Path") in ("", "<>")
    is_auto_submitted = re.split(r"[ ;(]", get_header("Auto-Submitted"))[0] not in ("", "no")
    if (
        (is_report and "delivery-status" in get_header("Content-Type"))
        or "X-Failed-Recipients" in message
        or _DAEMON.fullmatch(local_part)
        or ((has_null_return_path or is_auto_submitted) and _BOUNCE_SUBJECT.match(subject))
    ):
        return "bounce"
    # Shared inboxes also set "Precedence: list" and partial suppression on email from humans.
    if (
        is_auto_submitted
        or is_auto_reply(message, subject)
        or get_header("X-Auto-Response-Suppress") == "all"
        or get_header("Precedence") in ("bulk", "junk")
        or (_NO_REPLY.match(local_part) and "Reply-To" not in message)
    ):
        return "automatic"
    return "ordinary"
