"""Sends email through an SMTP server."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiosmtplib

from zagent.domain.core.errors import TransientError
from zagent.domain.core.values import sanitize_text
from zagent.gateways.mail.connection import HostResolver, open_connection, resolve_host
from zagent.gateways.mail.outbound import OutboundMail, compose_email, encode_address
from zagent.gateways.mail.server_url import parse_server_url
from zagent.gateways.mail.smtp_replies import (
    classify_reply,
    format_smtp_reply,
    translate_smtp_errors,
)


@dataclass(frozen=True)
class RejectedRecipient:
    email: str
    reason: str
    is_permanent: bool


class SmtpSender:
    """An SMTP client for `smtps://user:password@host`, or `smtp://` for STARTTLS.

    The connection is unencrypted only for a loopback host or a URL that ends with `?tls=off`.
    Set `public_only` for a user-supplied URL. `access_token` selects XOAUTH2.
    """

    def __init__(
        self,
        url: str,
        *,
        timeout: float = 30,
        tls_context: ssl.SSLContext | None = None,
        public_only: bool = False,
        resolve: HostResolver = resolve_host,
        access_token: str | None = None,
    ) -> None:
        self._server = parse_server_url(url, "smtp")
        self._timeout = timeout
        self._tls_context = tls_context
        self._public_only = public_only
        self._resolve = resolve
        self._access_token = access_token

    async def send(
        self, mail: OutboundMail, *, envelope_recipients: Sequence[str] = ()
    ) -> list[RejectedRecipient]:
        """Send to `envelope_recipients`, or by default to To and Cc, and return those rejected.

        If no recipient accepts it, raises `TransientError` or `PermanentError`.
        A retry after a broken connection may deliver twice, with the same Message-ID.
        """
        content = compose_email(mail)
        emails = envelope_recipients or [address.email for address in mail.to + mail.cc]
        recipients = {encode_address(email): email for email in emails}
        async with self._open_session() as client:
            try:
                rejections, _ = await client.sendmail(
                    encode_address(mail.sender.email), list(recipients), content
                )
            except aiosmtplib.SMTPRecipientsRefused as error:
                raise translate_smtp_errors(error.recipients) from error
            except (aiosmtplib.SMTPSenderRefused, aiosmtplib.SMTPDataError) as error:
                raise translate_smtp_errors([error]) from error
        return [
            RejectedRecipient(
                recipients[email],
                format_smtp_reply(reply.code, reply.message),
                classify_reply(reply.code, reply.message) in ("refused", "size"),
            )
            for email, reply in rejections.items()
        ]

    async def check(self) -> None:
        """Connect and log in without sending.

        Raises `TransientError` with the cause on failure.
        """
        async with self._open_session() as client:
            await client.noop()

    async def _get_access_token(self) -> str:
        return self._access_token or ""

    @asynccontextmanager
    async def _open_session(self) -> AsyncIterator[aiosmtplib.SMTP]:
        """Yield a connected client.

        Configuration errors are transient, so email waits for a fix.
        """
        server = self._server
        client = aiosmtplib.SMTP(
            hostname=server.host,
            username=server.username or None,
            password=server.password if server.username and not self._access_token else None,
            oauth_token_generator=self._get_access_token if self._access_token else None,
            use_tls=server.tls == "implicit",
            start_tls=server.tls == "starttls",
            tls_context=self._tls_context,
            timeout=self._timeout,
        )
        try:
            connection = await asyncio.to_thread(
                open_connection, server, self._resolve, self._timeout, self._public_only
            )
            await client.connect(sock=connection)
            yield client
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit()
        except aiosmtplib.SMTPAuthenticationError as error:
            if error.code < 500:
                reply = format_smtp_reply(error.code, error.message)
                raise TransientError(f"{server.host} deferred the login: {reply}") from error
            credentials = "access token" if self._access_token else "user name or password"
            raise TransientError(
                f"The mail server {server.host} refused the {credentials}.",
                code="bad_credentials",
            ) from error
        except (aiosmtplib.SMTPException, OSError) as error:
            raise TransientError(
                sanitize_text(f"Mail cannot be sent through {server.host}:{server.port}: {error}")
            ) from error
        finally:
            client.close()
