"""Classifies an SMTP server's error replies as transient or permanent."""

import re
from collections.abc import Sequence
from typing import Literal

import aiosmtplib

from zagent.domain.core.errors import PermanentError, TransientError
from zagent.domain.core.values import sanitize_text

FailureCause = Literal["temporary", "quota", "configuration", "size", "refused"]
MAX_BLOCKED_RETRY_SECONDS = 600
"""A quota or a configuration error lasts for hours, and providers penalize frequent logins."""

_ENHANCED_STATUS = re.compile(r"(?<![\d.])5\.\d\.\d{1,3}(?![\d.])")
# RFC 3463 statuses, and those that Gmail and Microsoft 365 add.
_CAUSE_STATUSES: dict[FailureCause, str] = {
    "refused": r"5\.1\.([1-36]|10)|5\.2\.[12]",
    "size": r"5\.3\.4|5\.2\.3",
    "quota": r"5\.4\.5|5\.1\.90|5\.7\.23[23]",
    "configuration": r"5\.1\.[78]|5\.3\.5|5\.2\.252|5\.7\.([89]|2[0-7]|57|60|64|139|515|708)",
}
# SES, SendGrid and Exim send no enhanced status, and Postfix uses 5.7.1 for many causes.
_CAUSE_PHRASES: dict[FailureCause, str] = {
    "size": r"too (large|big|long)|message (size|length)|size limit",
    "refused": r"mailbox (is )?full|over quota|user unknown|no such user",
    "quota": r"quota|(sending|rate|daily|relay) limit|credits exceeded",
    "configuration": (
        r"not verified|unverified|sandbox|sender (address|identity|verify)|sendasdenied"
        r"|authenticat|relay(ing)? (access )?(denied|not (permitted|allowed))|unable to relay"
        r"|client host rejected|sending (paused|suspended)"
    ),
}
_AUTHENTICATION_CODES = (530, 534, 535, 538)
_SIZE_CODE = 552


class EmailTooLargeError(PermanentError):
    code = "mail_too_large"


def classify_reply(code: int, message: str, *, is_sender_refused: bool = False) -> FailureCause:
    """Return the cause of an error reply. `is_sender_refused` is True for a reply to MAIL FROM."""
    if code < 500:
        return "temporary"
    if code in _AUTHENTICATION_CODES:
        return "configuration"
    status = match[0] if (match := _ENHANCED_STATUS.search(message)) else ""
    text = " ".join(word for word in message.lower().split() if "@" not in word)
    causes: list[FailureCause] = [
        *(cause for cause, pattern in _CAUSE_STATUSES.items() if re.fullmatch(pattern, status)),
        *(cause for cause, pattern in _CAUSE_PHRASES.items() if re.search(pattern, text)),
        "size" if code == _SIZE_CODE and not status else "refused",
    ]
    # At MAIL FROM the server has not seen the recipient or the content.
    return "configuration" if is_sender_refused and causes[0] == "refused" else causes[0]


def format_smtp_reply(code: int, message: str) -> str:
    return sanitize_text(f"{code} {message[:300]}")


def translate_smtp_errors(
    errors: Sequence[aiosmtplib.SMTPResponseException],
) -> PermanentError | TransientError:
    """Return the error for an email that no recipient accepted. A transient cause prevails."""
    reasons = "; ".join(format_smtp_reply(error.code, error.message) for error in errors)
    causes = {
        classify_reply(
            error.code,
            error.message,
            is_sender_refused=isinstance(error, aiosmtplib.SMTPSenderRefused),
        )
        for error in errors
    }
    if "temporary" in causes:
        return TransientError(f"The mail server cannot take the email now: {reasons}")
    if "quota" in causes:
        return TransientError(
            f"The mail server's sending quota is used up, so the email is kept: {reasons}",
            code="mail_quota",
            max_retry_seconds=MAX_BLOCKED_RETRY_SECONDS,
        )
    if "configuration" in causes:
        return TransientError(
            f"The mail server refuses our sender. The email is kept until that is fixed: {reasons}",
            code="mail_configuration",
            max_retry_seconds=MAX_BLOCKED_RETRY_SECONDS,
        )
    if "size" in causes:
        return EmailTooLargeError(f"The mail server refused the email for its size: {reasons}")
    return PermanentError(f"The mail server refused the email: {reasons}", code="mail_refused")
