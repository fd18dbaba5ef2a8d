"""Connects a user's own mailbox by app password or OAuth, and disconnects it."""

import asyncio
import secrets
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Annotated, Self
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, Field, model_validator

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.mail.mailbox_access import MailboxLogin, OAuthTokens
from zagent.actions.channels.preferences import delete_inbox, require_channel_account
from zagent.actions.channels.recipients import get_user_id
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, ActorResolver
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import PollInbox, PollMailboxReplies
from zagent.domain.channels.channels import Inbox
from zagent.domain.core.email_addresses import normalize_address
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import Name, Value
from zagent.gateways.encryption import decrypt_secret, encrypt_secret
from zagent.gateways.mail.oauth import OAuthProvider, load_oauth_providers
from zagent.gateways.mail.outbound import encode_address
from zagent.settings import Settings
from zagent.store.channels.mail import find_user_inbox, inboxes
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction

MAX_CONNECTS_PER_HOUR = 10
CALLBACK_PATH = "/account/channels/mailbox/callback"
_AUTHORIZATION_LIFETIME = timedelta(minutes=15)
_STARTTLS_PORTS = ("25", "587", "2525")
_HOST_PATTERN = r"[\w.-]+(:[0-9]{1,5})?"


def _validate_label(label: str) -> str:
    if label.casefold() in ("inbox", "[gmail]/all mail"):
        raise ValueError("choose a label or folder that holds only brand emails")
    return label


def _validate_address(address: str) -> str:
    try:
        encode_address(address)
    except InvalidError:
        raise ValueError("must be an email address, such as you@example.com") from None
    return normalize_address(address)


Label = Annotated[Name, AfterValidator(_validate_label)]
MailboxAddress = Annotated[Name, AfterValidator(_validate_address)]


class PasswordDetails(Value):
    host: Annotated[Name, Field(pattern=f"^{_HOST_PATTERN}$")]
    username: Name
    password: Annotated[str, Field(min_length=1, max_length=200, repr=False)]
    label: Label
    smtp_host: Annotated[Name, Field(pattern=f"^{_HOST_PATTERN}$")] | None = None
    """None for a connection that only reads `label`."""
    address: MailboxAddress | None = None
    """The From address, if it differs from `username`."""

    @model_validator(mode="after")
    def _require_sender_address(self) -> Self:
        if self.smtp_host and not self.address and "@" not in self.username:
            raise ValueError("enter the address to send as, because the user name is not one")
        return self


class OAuthDetails(Value):
    provider: Name
    oauth_address: MailboxAddress
    oauth_label: Label


class PendingAuthorization(Value):
    """The OAuth `state`. It is encrypted, so the browser can neither read nor change it."""

    details: OAuthDetails
    handle: str
    session_hash: str
    code_verifier: str = Field(repr=False)
    expires_at: datetime


def _authorize_connection(tx: Transaction, actor: Actor, can_send: bool) -> str:
    """Count the attempt against the rate limit, and return the account's handle."""
    account = require_channel_account(tx, actor, "talent", "agency")
    if can_send and not tx.settings.smtp_url:
        raise InvalidError("Sending from your mailbox needs this server's own email to be set up.")
    rate_limits.consume_rate_limit(
        tx, f"inbox-connects:{account.id}", MAX_CONNECTS_PER_HOUR, "hour", "attempts"
    )
    return account.handle


def _build_url(server_url: str, username: str, password: str = "", path: str = "") -> str:
    parts = urlsplit(server_url)
    credentials = ":".join(quote(value, safe="") for value in (username, password))
    return parts._replace(netloc=f"{credentials}@{parts.netloc}", path=quote(path)).geturl()


def _save_inbox(tx: Transaction, actor: Actor, inbox: Inbox) -> None:
    account, user_id = require_channel_account(tx, actor, "talent", "agency"), get_user_id(actor)
    # Threads refer to this id, so it is stable across reconnections of the same address.
    key = f"{account.id} {user_id} {inbox.address or normalize_address(inbox.username)}"
    inbox.id = "ib_" + sha256(key.encode()).hexdigest()[:32]
    inbox.account_id, inbox.user_id = account.id, user_id or None
    if previous_inbox := find_user_inbox(tx, account.id, user_id):
        is_same_inbox = (previous_inbox.id, previous_inbox.reply_uid_validity) == (
            inbox.id,
            inbox.reply_uid_validity,
        )
        if is_same_inbox:  # Replies that arrived while the login failed are still to be read.
            inbox.reply_uid = previous_inbox.reply_uid
        delete_inbox(tx, previous_inbox)
    inbox.replies_checked_at = tx.now
    inboxes.insert(tx, inbox)
    jobs.enqueue_job(tx, PollInbox(inbox.id))
    if inbox.address:
        jobs.enqueue_job(tx, PollMailboxReplies(inbox.id))


async def _check_and_save(
    services: Services,
    get_actor: ActorResolver,
    inbox: Inbox,
    login: MailboxLogin,
    tokens: OAuthTokens | None = None,
) -> None:
    """Verify `login` against both servers, then store it encrypted in `inbox`."""
    await login.open_label().check()
    if inbox.address:
        await login.open_sender().check()
        cursor = await login.open_inbox().fetch_end_cursor()
        inbox.reply_uid_validity, inbox.reply_uid = cursor.uid_validity, cursor.uid
    plaintexts = login.imap_url, login.smtp_url, tokens.model_dump_json() if tokens else ""
    inbox.sealed_url, inbox.sealed_smtp_url, inbox.sealed_tokens = await asyncio.to_thread(
        lambda: [text and encrypt_secret(services.settings, text) for text in plaintexts]
    )
    await services.db.write(lambda tx: _save_inbox(tx, get_actor(tx), inbox))


async def connect_with_password(
    services: Services, get_actor: ActorResolver, details: PasswordDetails
) -> None:
    username, password, smtp_host = details.username, details.password, details.smtp_host
    await services.db.write(lambda tx: _authorize_connection(tx, get_actor(tx), bool(smtp_host)))
    inbox, smtp_url = Inbox("", None, details.host, username, details.label), ""
    if smtp_host:
        inbox.smtp_host = smtp_host
        inbox.address = details.address or normalize_address(username)
        encode_address(inbox.address)
        scheme = "smtp" if smtp_host.partition(":")[2] in _STARTTLS_PORTS else "smtps"
        smtp_url = _build_url(f"{scheme}://{smtp_host}?tls=required", username, password)
    imap_url = _build_url(f"imaps://{details.host}", username, password, details.label)
    await _check_and_save(services, get_actor, inbox, MailboxLogin(imap_url, smtp_url, timeout=15))


def list_provider_titles(settings: Settings) -> dict[str, str]:
    return {name: provider.title for name, provider in load_oauth_providers(settings).items()}


def _get_provider(settings: Settings, name: str) -> OAuthProvider:
    provider = load_oauth_providers(settings).get(name)
    if provider is None:
        raise InvalidError(f"This server has no OAuth client for {name!r}.")
    return provider


async def start_authorization(
    services: Services, get_actor: ActorResolver, session: str, details: OAuthDetails
) -> str:
    """Return the provider's consent URL, with a `state` that only `session` can redeem."""
    settings = services.settings
    handle = await services.db.write(lambda tx: _authorize_connection(tx, get_actor(tx), True))
    authorization = PendingAuthorization(
        details=details,
        handle=handle,
        session_hash=hash_secret(session),
        code_verifier=secrets.token_urlsafe(48),
        expires_at=services.clock.now() + _AUTHORIZATION_LIFETIME,
    )
    state = await asyncio.to_thread(encrypt_secret, settings, authorization.model_dump_json())
    return _get_provider(settings, details.provider).build_authorization_url(
        settings.public_url + CALLBACK_PATH,
        state,
        authorization.code_verifier,
        details.oauth_address,
    )


async def decode_state(services: Services, session: str, state: str) -> PendingAuthorization:
    """Return the authorization in `state`, unless it expired or belongs to another session."""
    try:
        authorization = PendingAuthorization.model_validate_json(
            await asyncio.to_thread(decrypt_secret, services.settings, state)
        )
    except InvalidError, ValueError:
        authorization = None
    if (
        authorization is None
        or not secrets.compare_digest(authorization.session_hash, hash_secret(session))
        or authorization.expires_at <= services.clock.now()
    ):
        raise InvalidError(
            "This mailbox sign-in has expired, or was started in another browser. Start it again."
        )
    return authorization


async def complete_authorization(
    services: Services, get_actor: ActorResolver, authorization: PendingAuthorization, code: str
) -> None:
    """Exchange `code` for tokens. The logins prove that they are for the entered address."""
    await services.db.write(lambda tx: _authorize_connection(tx, get_actor(tx), True))
    details, settings = authorization.details, services.settings
    provider = _get_provider(settings, details.provider)
    if not code:
        raise InvalidError(f"{provider.title} did not grant access, so nothing was connected.")
    response = await provider.exchange_code(
        code, settings.public_url + CALLBACK_PATH, authorization.code_verifier
    )
    if not response.refresh_token:
        raise InvalidError(f"{provider.title} returned no refresh token. Allow offline access.")
    tokens = OAuthTokens(
        access_token=response.access_token,
        refresh_token=response.refresh_token,
        expires_at=services.clock.now() + timedelta(seconds=response.expires_in),
    )
    address, label = details.oauth_address, details.oauth_label
    inbox = Inbox("", None, urlsplit(provider.imap_url).netloc, address, label)
    inbox.address, inbox.provider = address, details.provider
    inbox.smtp_host = urlsplit(provider.smtp_url).netloc
    login = MailboxLogin(
        _build_url(provider.imap_url, address, path=label),
        _build_url(provider.smtp_url, address),
        tokens.access_token,
        timeout=15,
    )
    await _check_and_save(services, get_actor, inbox, login, tokens)


def disconnect_mailbox(tx: Transaction, actor: Actor) -> None:
    account = require_channel_account(tx, actor, "talent", "agency")
    if inbox := find_user_inbox(tx, account.id, get_user_id(actor)):
        delete_inbox(tx, inbox)
