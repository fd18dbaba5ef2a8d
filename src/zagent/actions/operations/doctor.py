"""Live health checks of each configured service, with a suggested fix. No email or SMS is sent."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from zagent.actions.channels.links import is_local_url
from zagent.actions.operations.health import require_free_disk_space
from zagent.actions.operations.model_trial import probe_model
from zagent.actions.operations.storage_checks import check_media, check_secret_key
from zagent.agents.models import TIER_BY_ROLE, ModelRegistry, format_model_hint
from zagent.domain.core.errors import InvalidError, ProblemError, UnavailableError
from zagent.gateways.registry import Gateways
from zagent.settings import Settings
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import REVISION, version_table

CheckStatus = Literal["ok", "off", "failed", "invalid"]
Probe = Callable[[], Awaitable[str]]
"""Returns a success message, or raises `ProblemError`."""

_PROBE_TIMEOUT_SECONDS = 90


@dataclass(frozen=True)
class CheckResult:
    name: str
    status: CheckStatus
    detail: str
    fix: str | None = None


@dataclass(frozen=True)
class _Check:
    name: str
    prepare: Callable[[], Probe | str]
    """Validates settings without I/O. Returns the probe, or a message for a disabled service."""
    fix: str


def _check_database(settings: Settings) -> str:
    engine = create_database_engine(settings)
    try:
        with engine.connect() as connection:
            is_new = not sa.inspect(connection).has_table(version_table.name)
            schema_revision = None if is_new else connection.scalar(version_table.select())
            if not is_new:  # Deletes no rows, but requires write permission.
                connection.execute(version_table.delete().where(sa.false()))
    except sa.exc.DBAPIError as error:
        raise UnavailableError(
            f"It cannot be used: {str(error.orig).strip().splitlines()[0]}"
        ) from None
    finally:
        engine.dispose()
    require_free_disk_space(settings)
    if schema_revision and schema_revision > REVISION:
        raise UnavailableError(
            f"Its format, {schema_revision}, is newer than this zagent. Upgrade zagent."
        )
    state = "is up to date" if schema_revision == REVISION else "will be migrated by `zagent serve`"
    return f"The {engine.dialect.name} store {state}."


def _create_media_probe(settings: Settings, gateways: Gateways) -> Probe:
    media = gateways.media
    return lambda: asyncio.to_thread(check_media, settings, media)


def _create_model_probe(settings: Settings, name: str | None) -> Probe | str:
    if name is None:
        return format_model_hint(settings) or ""
    caller = ModelRegistry(settings).create_trial_caller("persona", name, settings.model_deadline_s)

    async def check_model() -> str:
        await probe_model(caller)
        return f"{name} answered a test call."

    return check_model


def _create_service_probe(
    check: Callable[[], Awaitable[None]] | None, success_message: str, disabled_message: str
) -> Probe | str:
    if check is None:
        return disabled_message

    async def probe_service() -> str:
        await check()
        return success_message

    return probe_service


def _create_public_url_probe(settings: Settings) -> Probe:
    url = settings.public_url
    external_services = {
        "mail": settings.smtp_url,
        "SMS": settings.twilio_from,
        "live Stripe": settings.is_stripe_live,
    }
    enabled_service_names = " and ".join(
        name for name, is_enabled in external_services.items() if is_enabled
    )

    async def probe_public_url() -> str:
        if enabled_service_names and is_local_url(url):
            raise UnavailableError(
                f"With {enabled_service_names} on, {url} is a link that nobody else can open."
            )
        if url.startswith("http://") and not is_local_url(url):
            raise UnavailableError(f"{url} would carry sign-in links and cookies unencrypted.")
        return f"Links start with {url}."

    return probe_public_url


def _build_checks(settings: Settings) -> list[_Check]:
    gateways = Gateways(settings)
    get_model_name = ModelRegistry(settings).get_model_name
    extra_models = settings.model_fallback, settings.model_url_context
    model_names = [*map(get_model_name, TIER_BY_ROLE), *filter(None, extra_models)]
    webhook_url = f"{settings.public_url}/api/z-agent/inbound/stripe"
    messages_by_service = {
        "smtp": (
            "The mail server accepted our sign-in.",
            "No mail is sent, and sign-in links go to the console. Set Z_AGENT_SMTP_URL.",
            "Check the host, port, user and password in Z_AGENT_SMTP_URL.",
        ),
        "imap": (
            "The mailbox opened.",
            "No mailbox is read. Set Z_AGENT_IMAP_URL, or post mail to /api/z-agent/inbound/email.",
            "Check the host, user, password and folder in Z_AGENT_IMAP_URL.",
        ),
        "sms": (
            "Twilio knows the number, and it can text.",
            "No texts are sent. Set the three Z_AGENT_TWILIO_* settings.",
            "Check Z_AGENT_TWILIO_ACCOUNT_SID, Z_AGENT_TWILIO_AUTH_TOKEN and Z_AGENT_TWILIO_FROM.",
        ),
        "stripe": (
            f"Stripe can take payments. Its webhook must point at {webhook_url}.",
            "Deals are paid by invoice. For Stripe, set the two Z_AGENT_STRIPE_* settings.",
            "Check Z_AGENT_STRIPE_SECRET_KEY, and the account's status at Stripe.",
        ),
    }

    def build_service_check(
        name: str, success_message: str, disabled_message: str, fix: str
    ) -> _Check:
        return _Check(
            name,
            lambda: _create_service_probe(
                getattr(getattr(gateways, name), "check", None), success_message, disabled_message
            ),
            fix,
        )

    def build_model_check(name: str | None) -> _Check:
        fix = "Check the name in Z_AGENT_MODEL (or its variants) and its provider's key."
        return _Check("model", lambda: _create_model_probe(settings, name), fix)

    return [
        _Check(
            "store",
            lambda: lambda: asyncio.to_thread(_check_database, settings),
            "Check Z_AGENT_DATABASE_URL, or that Z_AGENT_DATA_DIR is a folder that you can write.",
        ),
        _Check(
            "media",
            lambda: _create_media_probe(settings, gateways),
            "Check Z_AGENT_MEDIA_URL and the AWS_* variables, or Z_AGENT_DATA_DIR. All machines "
            "need the same media. Copy a lost file from a backup's media/ directory.",
        ),
        _Check(
            "secret_key",
            lambda: lambda: asyncio.to_thread(check_secret_key, settings),
            "Set Z_AGENT_SECRET_KEY on every machine to the first one's value, or to the text of "
            "its secret.key. If the key is lost, users must reconnect their mailboxes.",
        ),
        _Check(
            "public_url",
            lambda: _create_public_url_probe(settings),
            "Set Z_AGENT_PUBLIC_URL to the https address where people reach this server.",
        ),
        *map(build_model_check, dict.fromkeys(model_names)),
        *(
            build_service_check(name, *service_messages)
            for name, service_messages in messages_by_service.items()
        ),
    ]


async def _run_check(check: _Check) -> CheckResult:
    try:
        probe = check.prepare()
    except InvalidError as settings_error:
        return CheckResult(check.name, "invalid", settings_error.detail, check.fix)
    if isinstance(probe, str):
        return CheckResult(check.name, "off", probe)
    try:
        async with asyncio.timeout(_PROBE_TIMEOUT_SECONDS):
            return CheckResult(check.name, "ok", await probe())
    except ProblemError as problem:
        error_message = problem.detail
    except TimeoutError:
        error_message = f"There was no answer in {_PROBE_TIMEOUT_SECONDS} seconds."
    except OSError as error:
        error_message = f"{error.strerror}: {error.filename}"
    return CheckResult(check.name, "failed", error_message, check.fix)


async def run_health_checks(settings: Settings) -> list[CheckResult]:
    return await asyncio.gather(*map(_run_check, _build_checks(settings)))
