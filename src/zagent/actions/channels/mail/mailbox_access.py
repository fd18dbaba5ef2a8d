"""Logs in to a user's own mailbox, refreshing its OAuth tokens when they expire."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from pydantic import Field

from zagent.actions.channels.mail.mailbox_alerts import record_login_failure
from zagent.actions.core.container import Services
from zagent.domain.channels.channels import Inbox
from zagent.domain.core.errors import InvalidError, PermanentError, TransientError, UnavailableError
from zagent.domain.core.values import Value
from zagent.gateways.encryption import decrypt_secret, encrypt_secret
from zagent.gateways.mail.imap_mailbox import ImapMailbox
from zagent.gateways.mail.smtp import SmtpSender
from zagent.store.channels.mail import inboxes
from zagent.store.core.transaction import Transaction
lazy from zagent.gateways.mail.oauth import load_oauth_providers

_EXPIRY_MARGIN = timedelta(minutes=5)
_refresh_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class OAuthTokens(Value):
    access_token: str = Field(repr=False)
    refresh_token: str = Field(repr=False)
    expires_at: datetime


@dataclass(frozen=True)
class MailboxLogin:
    """With `access_token` the hosts are the operator's; without it they are user input."""

    imap_url: str = field(repr=False)
    smtp_url: str = field(repr=False)
    access_token: str | None = field(default=None, repr=False)
    timeout: float = 30

    def open_label(self) -> ImapMailbox:
        return self._open_imap(self.imap_url)

    def open_inbox(self) -> ImapMailbox:
        return self._open_imap(urlsplit(self.imap_url)._replace(path="/INBOX").geturl())

    def open_sender(self) -> SmtpSender:
        token = self.access_token
        return SmtpSender(
            self.smtp_url, public_only=not token, access_token=token, timeout=self.timeout
        )

    def _open_imap(self, url: str) -> ImapMailbox:
        token = self.access_token
        return ImapMailbox(url, public_only=not token, access_token=token, timeout=self.timeout)


async def _decrypt_secret(services: Services, ciphertext: str) -> str:
    return ciphertext and await asyncio.to_thread(decrypt_secret, services.settings, ciphertext)


def lock_inbox_if_unchanged(tx: Transaction, inbox: Inbox) -> Inbox | None:
    """Return and lock the inbox, or None if it was disconnected or reconnected since its load."""
    current_inbox = inboxes.get(tx, inbox.id, lock=True)
    return current_inbox if current_inbox and current_inbox.sealed_url == inbox.sealed_url else None


async def _load_tokens(services: Services, inbox: Inbox) -> OAuthTokens:
    current_inbox = await services.db.read(inboxes.get, inbox.id)
    if current_inbox is None or current_inbox.sealed_url != inbox.sealed_url:
        raise TransientError("The mailbox was disconnected or reconnected during this job.")
    return OAuthTokens.model_validate_json(
        await _decrypt_secret(services, current_inbox.sealed_tokens)
    )


def _save_tokens(tx: Transaction, inbox: Inbox, sealed_tokens: str) -> None:
    if current_inbox := lock_inbox_if_unchanged(tx, inbox):
        inboxes.update(tx, current_inbox, sealed_tokens=sealed_tokens)


async def _get_access_token(services: Services, inbox: Inbox, rejected_token: str | None) -> str:
    """Return the stored access token, or refresh it if it expires soon or is `rejected_token`."""
    async with _refresh_locks.setdefault(inbox.id, asyncio.Lock()):
        tokens, now = await _load_tokens(services, inbox), services.clock.now()
        if tokens.access_token != rejected_token and tokens.expires_at > now + _EXPIRY_MARGIN:
            return tokens.access_token
        provider = load_oauth_providers(services.settings).get(inbox.provider or "")
        if provider is None:
            raise TransientError(f"The server has no OAuth client for {inbox.provider!r}.")
        try:
            response = await provider.refresh_tokens(tokens.refresh_token)
        except PermanentError, TransientError:
            # Another process may have rotated the refresh token first.
            if (current_tokens := await _load_tokens(services, inbox)) != tokens:
                return current_tokens.access_token
            raise
        tokens = OAuthTokens(
            access_token=response.access_token,
            refresh_token=response.refresh_token or tokens.refresh_token,
            expires_at=now + timedelta(seconds=response.expires_in),
        )
        sealed_tokens = await asyncio.to_thread(
            encrypt_secret, services.settings, tokens.model_dump_json()
        )
        await services.db.write(_save_tokens, inbox, sealed_tokens)
        return tokens.access_token


async def _load_login(
    services: Services, inbox: Inbox, rejected_token: str | None = None
) -> MailboxLogin:
    try:
        return MailboxLogin(
            await _decrypt_secret(services, inbox.sealed_url),
            await _decrypt_secret(services, inbox.sealed_smtp_url),
            await _get_access_token(services, inbox, rejected_token) if inbox.provider else None,
        )
    except InvalidError as error:
        raise TransientError(error.detail, code="bad_credentials") from None


def _record_rejected_login(tx: Transaction, inbox: Inbox, reason: str) -> None:
    if current_inbox := lock_inbox_if_unchanged(tx, inbox):
        record_login_failure(tx, current_inbox, reason)


async def run_in_mailbox[T](
    services: Services, inbox: Inbox, operation: Callable[[MailboxLogin], Awaitable[T]]
) -> T:
    """Return the result of `operation`, retrying it once with a refreshed access token.

    If a mailbox that sends rejects the login, its user is notified, and every call raises
    `TransientError` without connecting until they reconnect, which avoids an account lockout.
    """
    if inbox.login_error:
        raise TransientError(inbox.login_error, code="needs_reconnect")
    try:
        login = await _load_login(services, inbox)
        try:
            return await operation(login)
        except UnavailableError as error:
            if error.code != "bad_credentials" or not inbox.provider:
                raise
        return await operation(await _load_login(services, inbox, login.access_token))
    except UnavailableError as error:
        if error.code != "bad_credentials" or not inbox.address:
            raise
        await services.db.write(_record_rejected_login, inbox, error.detail)
        raise TransientError(error.detail, code="needs_reconnect") from error
