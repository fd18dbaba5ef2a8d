"""Sends and receives SMS through Twilio."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urldefrag

lazy import httpx2
lazy import phonenumbers
lazy from phonenumbers.timezone import time_zones_for_number
lazy from twilio.base import values
lazy from twilio.base.exceptions import TwilioException, TwilioRestException
lazy from twilio.request_validator import RequestValidator
lazy from twilio.rest import Client

from zagent.domain.core.errors import (
    ForbiddenError,
    InvalidError,
    PermanentError,
    ProblemError,
    TransientError,
)
from zagent.domain.core.values import sanitize_text
lazy from zagent.gateways.twilio_http import TwilioHttpx2Client

MAX_SMS_CHARS = 1600
OPT_OUT_WORDS = frozenset(
    {"STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"}
)
OPT_IN_WORDS = frozenset({"START", "UNSTOP", "YES"})
_OPTED_OUT_ERROR_CODE = 21610
_SENDER_ERROR_CODES = (21212, 21606, 21659, 21660)
_UNREGISTERED_SENDER_REASON = (
    "This server's number is not registered with the carrier. Whoever runs it must register it."
)
_FAILURE_REASONS = {
    "21610": "The number has opted out of texts.",
    "30003": "The phone was switched off or out of reach.",
    "30004": "The number blocks these texts.",
    "30005": "The carrier does not know the number.",
    "30006": "The number cannot receive texts.",
    "30007": "The carrier filtered it as spam.",
    "30032": _UNREGISTERED_SENDER_REASON,
    "30034": _UNREGISTERED_SENDER_REASON,
}


class OptedOutError(PermanentError):
    code = "opted_out"


class DeliveryUnknownError(ProblemError):
    """Twilio received the request but gave no clear response. A retry could send a duplicate."""

    status = 504
    code = "maybe_sent"


@dataclass(frozen=True)
class InboundSms:
    sid: str
    """Stable across Twilio's redeliveries, so use it to deduplicate."""
    sender: str
    text: str
    has_media: bool = False


@dataclass(frozen=True)
class SmsStatus:
    sid: str
    is_final: bool = False
    failure_reason: str | None = None
    is_opted_out: bool = False


def _parse_status(sid: str, status: str, error_code: str) -> SmsStatus:
    if status not in ("failed", "undelivered", "canceled"):
        return SmsStatus(sid, is_final=status in ("delivered", "read"))
    reason = _FAILURE_REASONS.get(error_code, "The carrier rejected it.")
    suffix = f" (Twilio error {error_code[:8]})" if error_code.isdecimal() else ""
    return SmsStatus(sid, True, reason + suffix, error_code == str(_OPTED_OUT_ERROR_CODE))


def normalize_phone_number(text: str, region: str | None = None) -> str:
    """Return the number in E.164 format. A missing country code requires `region`, such as "US"."""
    try:
        number = phonenumbers.parse(text, region and region.upper())
        if phonenumbers.is_valid_number(number) and not number.extension:
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    except phonenumbers.NumberParseException:
        pass
    raise InvalidError("Write the whole phone number with its country code, like +1 415 555 2671.")


def infer_time_zone(number: str) -> str:
    """Return the likely time zone of the phone number."""
    return time_zones_for_number(phonenumbers.parse(number))[0]


def parse_consent_keyword(text: str) -> Literal["opt_out", "opt_in"] | None:
    """Classify `text` if it is exactly a carrier opt-out or opt-in keyword.

    Callers must treat "yes" as an opt-in only for a number that has opted out.
    """
    word = "".join(filter(str.isalnum, text)).upper()
    return "opt_out" if word in OPT_OUT_WORDS else "opt_in" if word in OPT_IN_WORDS else None


class TwilioSms:
    def __init__(
        self,
        account_sid: str,
        auth_token: str,
        from_number: str,
        *,
        base_url: str | None = None,
        timeout: float = 15,
    ) -> None:
        # Anyone could sign a webhook with an empty token.
        if not (account_sid.strip() and auth_token.strip()):
            raise InvalidError("Twilio needs both an account SID and an auth token.")
        self._from_number = normalize_phone_number(from_number)
        self._validator = RequestValidator(auth_token)
        self._client = Client(account_sid, auth_token, http_client=TwilioHttpx2Client(timeout))
        if base_url:
            self._client.api.base_url = base_url

    async def send(self, to: str, text: str, status_callback_url: str | None = None) -> str:
        """Send an SMS and return its SID. The carrier may still reject it later.

        Retry only after `TransientError`, never after `PermanentError` or `DeliveryUnknownError`.
        """
        to, text = normalize_phone_number(to), sanitize_text(text)
        if not text.strip() or len(text.encode("utf-16-le")) > 2 * MAX_SMS_CHARS:
            raise InvalidError(f"A text message holds 1 to {MAX_SMS_CHARS:,} characters.")
        message = await _call_twilio(
            lambda: self._client.messages.create(
                to=to,
                from_=self._from_number,
                body=text,
                status_callback=status_callback_url or values.unset,
            ),
            no_response_error=DeliveryUnknownError,
        )
        return str(message.sid)

    async def fetch_status(self, sid: str) -> SmsStatus:
        """Raises `PermanentError` if Twilio has no SMS with `sid`."""

        def fetch_message_status() -> SmsStatus:
            try:
                message = self._client.messages(sid).fetch()
            except TwilioRestException as error:
                if error.status == 404:
                    raise PermanentError(f"Twilio has no text {sid}.") from error
                raise
            return _parse_status(sid, str(message.status), str(message.error_code))

        return await _call_twilio(fetch_message_status, no_response_error=TransientError)

    async def check(self) -> None:
        """Raise with a remedy unless the account can send SMS from our number. Sends nothing."""
        account_numbers = await _call_twilio(
            lambda: self._client.incoming_phone_numbers.list(phone_number=self._from_number),
            no_response_error=TransientError,
        )
        if not any(number.capabilities.get("sms") for number in account_numbers):
            raise InvalidError(
                f"The Twilio account has no number {self._from_number} that can text."
            )

    def parse_webhook(self, url: str, form: Mapping[str, str], signature: str | None) -> InboundSms:
        """Verify and parse a webhook.

        `url` is the public URL configured at Twilio, including its query, and `form` has every
        posted field.
        """
        self._verify_signature(url, form, signature)
        if not (form.get("MessageSid") and form.get("From") and "Body" in form):
            raise InvalidError("The webhook is not a text: it lacks MessageSid, From or Body.")
        text, has_media = sanitize_text(form["Body"]).strip(), form.get("NumMedia", "0") != "0"
        return InboundSms(form["MessageSid"], form["From"], text, has_media)

    def parse_status_webhook(
        self, url: str, form: Mapping[str, str], signature: str | None
    ) -> SmsStatus:
        """Verify and parse a status callback. The parameters are those of `parse_webhook`."""
        self._verify_signature(url, form, signature)
        if not (form.get("MessageSid") and form.get("MessageStatus")):
            raise InvalidError("The status callback lacks MessageSid or MessageStatus.")
        return _parse_status(form["MessageSid"], form["MessageStatus"], form.get("ErrorCode", ""))

    def _verify_signature(self, url: str, form: Mapping[str, str], signature: str | None) -> None:
        if not self._validator.validate(urldefrag(url).url, dict(form), signature or ""):
            raise ForbiddenError("The request is not signed by Twilio.", code="bad_signature")


async def _call_twilio[T](request: Callable[[], T], no_response_error: type[ProblemError]) -> T:
    """Run `request` in a thread and translate Twilio errors into domain errors."""
    try:
        return await asyncio.to_thread(request)
    except TwilioRestException as error:
        raise _translate_twilio_error(
            error.status, error.code, str(error.msg), no_response_error
        ) from error
    except TwilioException as error:
        # A failed list request carries its response instead of a status.
        status = getattr(error.args[-1], "status_code", 500)
        raise _translate_twilio_error(
            status, None, f"status {status}", no_response_error
        ) from error
    except (
        httpx2.ConnectError,
        httpx2.ConnectTimeout,
        httpx2.PoolTimeout,
        httpx2.ProxyError,
    ) as error:
        # The request was not sent, so a retry cannot duplicate it.
        raise TransientError("Twilio cannot be reached.") from error
    except (httpx2.HTTPError, ValueError) as error:
        raise no_response_error("Twilio gave no answer.") from error


def _translate_twilio_error(
    status: int, code: int | None, message: str, no_response_error: type[ProblemError]
) -> ProblemError:
    if code == _OPTED_OUT_ERROR_CODE:
        return OptedOutError(
            "This number has opted out of texts. Its owner can text START to opt in."
        )
    if status in (401, 403, 404):
        return TransientError(
            "Twilio refused the account SID or auth token.", code="bad_credentials"
        )
    if status in (429, 503) or code in _SENDER_ERROR_CODES:
        return TransientError(f"Twilio cannot send texts now: {message}")
    if status >= 500:
        return no_response_error(f"Twilio failed with status {status}.")
    return PermanentError(f"Twilio refused the text: {message}", code="sms_refused")
