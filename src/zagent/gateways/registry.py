"""The configured external services. Each is imported and constructed on first use."""

from functools import cached_property

from zagent.gateways.mail.resolver import SystemResolver, TxtResolver
from zagent.settings import Settings
lazy from zagent.gateways.mail.imap import ImapInbox
lazy from zagent.gateways.mail.smtp import SmtpSender
lazy from zagent.gateways.media import MediaStore, open_media_store
lazy from zagent.gateways.payments import StripePayments
lazy from zagent.gateways.sms import TwilioSms


class Gateways:
    """Lazily constructed service clients. A service that is not configured is None."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.dns: TxtResolver = SystemResolver()

    @cached_property
    def media(self) -> MediaStore:
        return open_media_store(self._settings.media_url, self._settings.data_dir)

    @cached_property
    def smtp(self) -> SmtpSender | None:
        if not self._settings.smtp_url:
            return None

        return SmtpSender(self._settings.smtp_url)

    @cached_property
    def imap(self) -> ImapInbox | None:
        if not self._settings.imap_url:
            return None

        return ImapInbox(self._settings.imap_url)

    @cached_property
    def sms(self) -> TwilioSms | None:
        settings = self._settings
        if not (
            settings.twilio_account_sid and settings.twilio_auth_token and settings.twilio_from
        ):
            return None

        return TwilioSms(
            settings.twilio_account_sid,
            settings.twilio_auth_token,
            settings.twilio_from,
            base_url=settings.twilio_base_url,
        )

    @cached_property
    def stripe(self) -> StripePayments | None:
        settings = self._settings
        if not (settings.stripe_secret_key and settings.stripe_webhook_secret):
            return None

        return StripePayments(
            settings.stripe_secret_key,
            settings.stripe_webhook_secret,
            connect_webhook_secret=settings.stripe_connect_webhook_secret,
            base_url=settings.stripe_base_url,
        )
