"""Fetches new email from one IMAP mailbox, read-only."""

import asyncio
import imaplib
import re
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from imap_tools.utils import encode_folder

from zagent.domain.core.errors import InvalidError, PermanentError, TransientError
from zagent.domain.core.values import sanitize_text
from zagent.gateways.mail.connection import HostResolver, open_connection, resolve_host
from zagent.gateways.mail.inbound import MAX_MAIL_BYTES
from zagent.gateways.mail.server_url import ServerUrl, parse_server_url

_SESSION_TIMEOUT_SECONDS = 300
_PROTOCOL_OVERHEAD_BYTES = 2**22
# RFC 5530 response codes, and the phrases of Gmail, Dovecot and Microsoft 365.
_TRANSIENT_RESPONSE = re.compile(
    r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG|THROTTLED|OVERQUOTA)\]|too many .{0,30}connections"
    r"|maximum number of connections|temporar(y|ily) |try again later|but not connected"
    r"|bandwidth limits|server unavailable",
    re.I,
)


@dataclass(frozen=True)
class ImapCursor:
    uid_validity: int
    uid: int


@dataclass(frozen=True)
class FetchedEmail:
    cursor: ImapCursor
    """Store this with the email and pass it to the next fetch."""
    raw: bytes = field(repr=False)
    skip_reason: str | None = None
    """The reason that `raw` is empty."""
    is_transient: bool = False
    """Whether another fetch could succeed."""


class ImapInbox:
    """An IMAP mailbox at `imaps://user:password@host/Mailbox`.

    `imap://` uses STARTTLS, or plaintext on loopback. The mailbox, or Gmail label, defaults to
    INBOX. Set `public_only` for a user-supplied URL. `access_token` selects XOAUTH2.

    Methods raise `TransientError` for an outage or rejected credentials (code `bad_credentials`),
    and `PermanentError` for a missing mailbox or a disallowed host.
    """

    def __init__(
        self,
        url: str,
        *,
        public_only: bool = False,
        max_bytes: int = MAX_MAIL_BYTES,
        timeout: float = 30,
        tls_context: ssl.SSLContext | None = None,
        resolve: HostResolver = resolve_host,
        access_token: str | None = None,
    ) -> None:
        self._server = server = parse_server_url(url, "imap")
        if not (server.username and (server.password or access_token)):
            raise InvalidError("The mailbox's URL needs a user and a password.")
        if not (server.username + server.password + server.path).isprintable():
            raise InvalidError("The mailbox's user, password or folder holds a control character.")
        self._public_only = public_only
        self._max_bytes = max_bytes
        self._timeout = timeout
        self._tls_context = tls_context
        self._resolve = resolve
        self._access_token = access_token

    async def fetch_after(self, cursor: ImapCursor | None, limit: int = 20) -> list[FetchedEmail]:
        """Return the oldest emails after `cursor`. Call it repeatedly until the result is empty.

        Large emails shorten the batch. Without `cursor`, or after UIDVALIDITY changes, fetching
        restarts from the first email, so deduplicate by Message-ID.
        """
        return await asyncio.to_thread(self._fetch_after, cursor, limit)

    async def check(self) -> None:
        """Verify that logging in and selecting the mailbox succeed."""
        await self.fetch_after(None, limit=0)

    def _fetch_after(self, cursor: ImapCursor | None, limit: int) -> list[FetchedEmail]:
        batch: list[FetchedEmail] = []
        with self._open_session() as client:
            uid_validity = int(client.response("UIDVALIDITY")[1][0] or 0)
            last_uid = cursor.uid if cursor and cursor.uid_validity == uid_validity else 0
            search_result = b" ".join(
                filter(None, client.run_uid_command("SEARCH", f"UID {last_uid + 1}:*"))
            )
            # "n:*" matches the newest email even when its UID is below n.
            for uid in sorted(uid for uid in map(int, search_result.split()) if uid > last_uid)[
                :limit
            ]:
                email, is_connected = self._try_fetch_email(client, ImapCursor(uid_validity, uid))
                batch.append(email)
                if not is_connected:
                    break
                if sum(len(mail.raw) for mail in batch) >= self._max_bytes:
                    break
        return batch

    def _try_fetch_email(self, client: _Client, cursor: ImapCursor) -> tuple[FetchedEmail, bool]:
        """Return the email or the reason for its failure, and whether `client` is still usable."""
        try:
            return self._fetch_email(client, cursor), True
        except (imaplib.IMAP4.error, OSError) as error:
            reason = f"The server did not return it: {sanitize_text(str(error)[:300])}"
            # Some servers close the connection when a message is corrupt.
            is_connected = not isinstance(error, imaplib.IMAP4.abort | OSError)
            return FetchedEmail(cursor, b"", reason, is_transient=True), is_connected

    def _fetch_email(self, client: _Client, cursor: ImapCursor) -> FetchedEmail:
        size_match = re.search(
            r"RFC822\.SIZE (\d+)", str(client.run_uid_command("FETCH", cursor.uid, "(RFC822.SIZE)"))
        )
        if size_match and int(size_match[1]) > self._max_bytes:
            reason = (
                f"The email has {int(size_match[1]):,} bytes; the limit is {self._max_bytes:,}."
            )
            return FetchedEmail(cursor, b"", reason)
        for item in client.run_uid_command("FETCH", cursor.uid, "(BODY.PEEK[])"):
            if isinstance(item, tuple):
                return FetchedEmail(cursor, item[1])
        return FetchedEmail(
            cursor,
            b"",
            "The email is empty, or was removed before it could be read.",
            is_transient=True,
        )

    @contextmanager
    def _open_session(self) -> Iterator[_Client]:
        server = self._server
        try:
            with self._connect() as connection, _enforce_session_timeout(connection):
                max_read_bytes = 2 * self._max_bytes + _PROTOCOL_OVERHEAD_BYTES
                client = _Client(server, connection, self._tls_context, max_read_bytes)
                try:
                    client.open_mailbox(self._access_token)
                    yield client
                finally:
                    with suppress(OSError):
                        client.shutdown()
        except (imaplib.IMAP4.error, OSError, ValueError) as error:
            cause = sanitize_text(str(error)[:300])
            raise TransientError(f"Mail cannot be read from {server.host}: {cause}") from error

    def _connect(self) -> socket.socket:
        return open_connection(self._server, self._resolve, self._timeout, self._public_only)


@contextmanager
def _enforce_session_timeout(connection: socket.socket) -> Iterator[None]:
    """Shut down `connection` after `_SESSION_TIMEOUT_SECONDS`.

    A socket timeout restarts with each byte received, so it cannot stop a very slow server.
    """
    with connection.dup() as duplicate_socket:
        timer = threading.Timer(
            _SESSION_TIMEOUT_SECONDS, duplicate_socket.shutdown, [socket.SHUT_RDWR]
        )
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


class _Client(imaplib.IMAP4):
    """An IMAP client on an existing connection that reads at most `max_read_bytes`."""

    def __init__(
        self,
        server: ServerUrl,
        connection: socket.socket,
        tls_context: ssl.SSLContext | None,
        max_read_bytes: int,
    ) -> None:
        self._server, self._connection, self._remaining_bytes = server, connection, max_read_bytes
        if server.tls != "off":
            self._tls_context = tls_context or ssl.create_default_context()
        super().__init__(server.host, server.port)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        if self._server.tls == "implicit":
            return self._tls_context.wrap_socket(self._connection, server_hostname=self.host)
        return self._connection

    def read(self, size: int) -> bytes:
        self._consume_read_quota(size)
        return super().read(size)

    def readline(self) -> bytes:
        line = super().readline()
        self._consume_read_quota(len(line))
        return line

    def _consume_read_quota(self, size: int) -> None:
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise self.abort("the server sent far more than was asked for")

    def open_mailbox(self, access_token: str | None) -> None:
        """Log in and select the mailbox read-only."""
        server = self._server
        if server.tls == "starttls":
            self.starttls(self._tls_context)
        credentials = f"\0{server.username}\0{server.password}"
        try:
            if access_token:
                # A second challenge carries the error, and takes an empty response.
                responses = iter([f"user={server.username}\1auth=Bearer {access_token}\1\1"])
                self.authenticate("XOAUTH2", lambda _: next(responses, "").encode())
            elif "AUTH=PLAIN" in self.capabilities or not credentials.isascii():
                self.authenticate("PLAIN", lambda _: credentials.encode())
            else:
                self.login(self._quote(server.username), server.password)
        except self.abort:
            raise
        except self.error as error:
            self._raise_if_transient(str(error))
            cause = (
                "the sign-in for this address"
                if access_token
                else "the user name or password. Gmail needs an app password"
            )
            raise TransientError(
                f"{server.host} refused {cause}.", code="bad_credentials"
            ) from error
        mailbox_name = server.path or "INBOX"
        status, response = self.select(encode_folder(mailbox_name).decode(), readonly=True)
        if status != "OK":
            self._raise_if_transient(str(response[0]))
            raise PermanentError(
                f"The mailbox has no folder or label named {mailbox_name!r}.", code="no_folder"
            )

    def _raise_if_transient(self, response: str) -> None:
        if _TRANSIENT_RESPONSE.search(response):
            cause = sanitize_text(response[:300])
            raise TransientError(f"{self._server.host} is temporarily unavailable: {cause}")

    def run_uid_command(self, command: str, *arguments: int | str) -> list[Any]:
        status, data = self.uid(command, *map(str, arguments))
        if status != "OK":
            raise self.error(f"{command} failed: {data}")
        return data
