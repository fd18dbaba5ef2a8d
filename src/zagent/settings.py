"""Settings, from `Z_AGENT_*` variables in the environment or in `.env`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from dotenv import load_dotenv
from platformdirs import user_data_path
from pydantic import Field, ValidationError, field_validator, model_validator

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import Value
from zagent.extras import require_extras

PREFIX = "Z_AGENT_"
Count = Annotated[int, Field(ge=1)]
Dollars = Annotated[float, Field(ge=0)]
_MICROSOFT_OAUTH_URL = "https://login.microsoftonline.com/common/oauth2/v2.0"
_DEPENDENT_SETTINGS = (
    (("smtp_url", "imap_url"), ("mail_from",)),
    (("twilio_account_sid", "twilio_auth_token", "twilio_from"), None),
    (("stripe_secret_key", "stripe_webhook_secret"), None),
    (("google_client_id", "google_client_secret"), None),
    (("microsoft_client_id", "microsoft_client_secret"), None),
    (("stripe_connect_webhook_secret",), ("stripe_secret_key",)),
)
"""Pairs of settings and the settings that they require. None means the whole group."""
_EXTRA_SETTINGS = (
    ("database_url", "postgres", "postgres"),
    ("media_url", "s3://", "s3"),
    ("stripe_secret_key", "", "stripe"),
    ("twilio_account_sid", "", "twilio"),
)
"""A setting, the prefix of its values that require an extra, and that extra."""


class Settings(Value):
    data_dir: Path = Field(
        default_factory=lambda: user_data_path("zagent"),
        description="The directory for the SQLite store, the media and the generated key; by "
        "default, the user's data directory.",
    )
    database_url: str | None = Field(
        default=None,
        repr=False,
        description="A `postgresql://` or `sqlite:///` URL that replaces the SQLite store in the "
        "data directory.",
    )
    media_url: str | None = Field(
        default=None,
        description="An `s3://bucket/prefix` URL for media, which uses the usual `AWS_*` "
        "variables, including `AWS_REGION` and `AWS_ENDPOINT_URL`.",
    )
    public_url: str = Field(
        default="http://localhost:3004",
        description="The scheme and host of every link; the default follows `--port`.",
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="One of `debug`, `info`, `warning` and `error`."
    )

    model: str | None = Field(
        default=None, description="The `provider:model` for chat; without it, deals run on forms."
    )
    model_deep: str | None = Field(
        default=None, description="Replaces the main model for memory writing, Guard and archiving."
    )
    model_light: str | None = Field(
        default=None, description="Replaces the main model for reading files and imports."
    )
    model_fallback: str | None = Field(
        default=None, description="The model for a call that fails before its first token."
    )
    model_url_context: str | None = Field(
        default=None,
        description="A `google:` model that reads links, which are otherwise fetched directly.",
    )
    model_deadline_s: Annotated[float, Field(gt=0)] = Field(
        default=60,
        description="The timeout of one model call in seconds, tripled for the deep tier.",
    )
    mock_enabled: bool = Field(
        default=False, description="Allows scripted rooms; `--demo` turns it on by default."
    )
    guard_debounce_ms: Annotated[int, Field(ge=0)] = Field(
        default=60_000, description="How long a room is idle before Guard audits it."
    )

    turns_per_minute: Count = Field(
        default=30, description="Messages, proposals and counters per account or guest."
    )
    guest_rooms_per_hour: Count = Field(
        default=20, description="New guest rooms per client address or email sender."
    )
    sign_ins_per_hour: Count = Field(
        default=10, description="Sign-in links from one client to one email address."
    )
    streams_per_account: Count = Field(
        default=50, description="Open event streams per account in each process."
    )
    uploads_per_day: Count = Field(default=100, description="Uploaded files per account.")
    guest_usd_per_day: Dollars = Field(
        default=1, description="The model spend limit of each guest."
    )
    account_usd_per_day: Dollars = Field(
        default=10, description="The model spend limit of each account."
    )
    total_usd_per_day: Dollars = Field(
        default=200, description="The model spend limit of the whole server."
    )
    prompt_retention_days: Annotated[int, Field(ge=0, le=36_500)] = Field(
        default=90, description="How long model prompts are stored; 0 keeps them forever."
    )

    smtp_url: str | None = Field(
        default=None,
        repr=False,
        description="The `smtps://` or `smtp://` server for sending; without it, sign-in links "
        "are printed on standard output.",
    )
    imap_url: str | None = Field(
        default=None,
        repr=False,
        description="The `imaps://` server and mailbox from which inbound email is read.",
    )
    mail_from: str | None = Field(
        default=None,
        description="The agent's address, with no `+` and at most 22 characters before the `@`.",
    )
    mail_authserv_ids: str = Field(
        default="",
        description="The comma-separated mail servers whose `Authentication-Results` headers are "
        "trusted.",
    )
    imap_poll_s: Annotated[float, Field(gt=0)] = Field(
        default=10, description="The seconds between reads of the server's mailbox."
    )
    secret_key: Annotated[str, Field(min_length=32)] | None = Field(
        default=None,
        repr=False,
        description="At least 32 characters that encrypt users' mailbox credentials; by default, "
        "generated in `secret.key` in the data directory.",
    )

    google_client_id: str | None = Field(
        default=None, description="The OAuth client for users' Google mailboxes."
    )
    google_client_secret: str | None = Field(
        default=None, repr=False, description="That client's secret."
    )
    google_authorization_url: str = Field(
        default="https://accounts.google.com/o/oauth2/v2/auth",
        description="Google's OAuth authorization endpoint.",
    )
    google_token_url: str = Field(
        default="https://oauth2.googleapis.com/token", description="Google's OAuth token endpoint."
    )
    google_imap_url: str = Field(
        default="imaps://imap.gmail.com", description="Google's IMAP server."
    )
    google_smtp_url: str = Field(
        default="smtps://smtp.gmail.com", description="Google's SMTP server."
    )

    microsoft_client_id: str | None = Field(
        default=None, description="The OAuth client for users' Microsoft mailboxes."
    )
    microsoft_client_secret: str | None = Field(
        default=None, repr=False, description="That client's secret."
    )
    microsoft_authorization_url: str = Field(
        default=f"{_MICROSOFT_OAUTH_URL}/authorize",
        description="Microsoft's OAuth authorization endpoint.",
    )
    microsoft_token_url: str = Field(
        default=f"{_MICROSOFT_OAUTH_URL}/token", description="Microsoft's OAuth token endpoint."
    )
    microsoft_imap_url: str = Field(
        default="imaps://outlook.office365.com", description="Microsoft's IMAP server."
    )
    microsoft_smtp_url: str = Field(
        default="smtp://smtp.office365.com", description="Microsoft's SMTP server."
    )

    twilio_account_sid: str | None = Field(
        default=None, description="The Twilio account that sends SMS."
    )
    twilio_auth_token: str | None = Field(
        default=None, repr=False, description="That account's token, which also verifies webhooks."
    )
    twilio_from: str | None = Field(default=None, description="The phone number that sends SMS.")
    twilio_base_url: str | None = Field(
        default=None, description="Replaces Twilio's API URL, for tests."
    )

    stripe_secret_key: str | None = Field(
        default=None,
        repr=False,
        description="The platform's API key, which enables Stripe payments.",
    )
    stripe_webhook_secret: str | None = Field(
        default=None,
        repr=False,
        description="The signing secret of the platform's webhook endpoint.",
    )
    stripe_connect_webhook_secret: str | None = Field(
        default=None,
        repr=False,
        description="The signing secret of the connected accounts' webhook endpoint.",
    )
    stripe_base_url: str | None = Field(
        default=None, description="Replaces Stripe's API URL, for tests."
    )

    @property
    def is_stripe_live(self) -> bool:
        return "_live_" in (self.stripe_secret_key or "")

    @property
    def trusted_authserv_ids(self) -> list[str]:
        return self.mail_authserv_ids.lower().replace(",", " ").split()

    @field_validator("public_url")
    @classmethod
    def _validate_public_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
            raise ValueError("must be a scheme and a host, such as https://deals.example.com")
        return url.rstrip("/")

    @field_validator("mail_from")
    @classmethod
    def _validate_mail_from(cls, sender: str | None) -> str | None:
        if sender and not re.fullmatch(r"(?:[^<>]*<)?[\w.-]{1,22}@[\w.-]+>?", sender.strip(), re.A):
            raise ValueError(
                "must be an address such as deals@example.com, with no + and at most 22 "
                "characters before the @"
            )
        return sender

    @field_validator("database_url")
    @classmethod
    def _validate_database_url(cls, url: str | None) -> str | None:
        if url and not url.startswith(("postgresql", "postgres://", "sqlite:///")):
            raise ValueError("must start with postgresql:// or sqlite:///")
        return url

    @model_validator(mode="after")
    def _validate_dependent_settings(self) -> Self:
        for names, required_names in _DEPENDENT_SETTINGS:
            configured_names = [name for name in names if getattr(self, name)]
            if configured_names and (
                missing_names := [
                    name for name in required_names or names if not getattr(self, name)
                ]
            ):
                raise ValueError(
                    f"{_format_variable_name(configured_names[0])} also needs "
                    f"{_format_variable_name(missing_names[0])}"
                )
        return self

    @model_validator(mode="after")
    def _require_extras(self) -> Self:
        require_extras(
            {
                extra: _format_variable_name(name)
                for name, prefix, extra in _EXTRA_SETTINGS
                if (value := getattr(self, name)) and value.startswith(prefix)
            }
        )
        return self


def _format_variable_name(name: object) -> str:
    return PREFIX + str(name).upper()


def load_settings(**defaults: Any) -> Settings:
    """Load settings from the environment and `.env`, using `defaults` for unset variables."""
    # Load into `os.environ`, because the model and storage clients read their keys from it.
    load_dotenv(".env")
    environment_values = {
        name: value
        for name in Settings.model_fields
        if (value := os.getenv(_format_variable_name(name)))
    }
    try:
        return Settings.model_validate({**defaults, **environment_values})
    except ValidationError as error:
        messages = (
            ": ".join(
                [
                    *map(_format_variable_name, item["loc"][:1]),
                    item["msg"].removeprefix("Value error, "),
                ]
            )
            for item in error.errors()
        )
        raise InvalidError("; ".join(messages)) from None
