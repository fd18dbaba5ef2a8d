"""The IMAP operations on a user's own mailbox: finding replies, and saving sent email."""

import asyncio
import imaplib
import re
from dataclasses import dataclass

from zagent.domain.core.errors import InvalidError
from zagent.gateways.mail.address import MESSAGE_ID
from zagent.gateways.mail.imap import FetchedEmail, ImapCursor, ImapInbox

_REFERENCE_FIELDS = "(UID BODY.PEEK[HEADER.FIELDS (REFERENCES IN-REPLY-TO)])"
_LIST_LINE = re.compile(r'\((?P<flags>[^)]*)\) (?:"[^"]*"|NIL) (?P<name>.+)')
_SENT_NAME = re.compile(r'"?(INBOX.)?Sent( Items| Messages| Mail)?"?', re.I)


@dataclass(frozen=True)
class EmailReferences:
    cursor: ImapCursor
    message_ids: list[str]
    """The ids in the email's References and In-Reply-To headers."""


class ImapMailbox(ImapInbox):
    async def fetch_end_cursor(self) -> ImapCursor:
        """Return the cursor of the newest email, without reading any email."""
        return await asyncio.to_thread(self._fetch_end_cursor)

    async def fetch_references_after(
        self, cursor: ImapCursor, limit: int = 200
    ) -> list[EmailReferences]:
        """Fetch only References and In-Reply-To of the oldest emails after `cursor`."""
        return await asyncio.to_thread(self._fetch_references_after, cursor, limit)

    async def fetch_at(self, cursor: ImapCursor) -> FetchedEmail | None:
        """Return the email at exactly `cursor`, or None if it no longer exists."""
        return await asyncio.to_thread(self._fetch_at, cursor)

    async def save_sent_email(self, message_id: str, raw_email: bytes) -> None:
        """Append `raw_email` to the Sent mailbox, unless the provider has stored it there."""
        await asyncio.to_thread(self._save_sent_email, message_id, raw_email)

    def _fetch_end_cursor(self) -> ImapCursor:
        with self._open_session() as client:
            return ImapCursor(_get_uid_validity(client), max(_search(client, "UID *"), default=0))

    def _fetch_references_after(self, cursor: ImapCursor, limit: int) -> list[EmailReferences]:
        with self._open_session() as client:
            uid_validity = _get_uid_validity(client)
            last_uid = cursor.uid if cursor.uid_validity == uid_validity else 0
            uids = [uid for uid in _search(client, f"UID {last_uid + 1}:*") if uid > last_uid]
            if not (uids := uids[:limit]):
                return []
            items = client.run_uid_command("FETCH", ",".join(map(str, uids)), _REFERENCE_FIELDS)
        ids_by_uid = {}
        for item, suffix in zip(items, [*items[1:], b""], strict=True):
            # A server may put the UID before or after the header literal.
            if isinstance(item, tuple) and (
                match := re.search(rb"UID (\d+)", item[0]) or re.search(rb"UID (\d+)", suffix)
            ):
                ids_by_uid[int(match[1])] = MESSAGE_ID.findall(item[1].decode("latin-1"))
        return [
            EmailReferences(ImapCursor(uid_validity, uid), ids_by_uid.get(uid, [])) for uid in uids
        ]

    def _fetch_at(self, cursor: ImapCursor) -> FetchedEmail | None:
        with self._open_session() as client:
            is_valid = _get_uid_validity(client) == cursor.uid_validity
            if is_valid and _search(client, f"UID {cursor.uid}"):
                return self._try_fetch_email(client, cursor)[0]
        return None

    def _save_sent_email(self, message_id: str, raw_email: bytes) -> None:
        with self._open_session() as client:
            mailbox_name = _find_sent_mailbox(client)
            if mailbox_name is None:
                client.create(mailbox_name := "Sent")
            is_selected = client.select(mailbox_name, readonly=True)[0] == "OK"
            if is_selected and _search(client, f'HEADER Message-ID "{message_id}"'):
                return
            if client.append(mailbox_name, r"(\Seen)", None, raw_email)[0] != "OK":
                raise InvalidError(f"The server rejected the APPEND to {mailbox_name[:100]}.")


def _get_uid_validity(client: imaplib.IMAP4) -> int:
    return int(client.response("UIDVALIDITY")[1][0] or 0)


def _search(client: imaplib.IMAP4, criteria: str) -> list[int]:
    status, lines = client.uid("SEARCH", criteria)
    if status != "OK":
        raise client.error(f"SEARCH failed: {lines}")
    return sorted(map(int, b" ".join(filter(None, lines)).split()))


def _find_sent_mailbox(client: imaplib.IMAP4) -> str | None:
    """Return the encoded name of the mailbox with the `\\Sent` attribute or a usual Sent name."""
    entries = [
        match
        for line in client.list()[1]
        if isinstance(line, bytes) and (match := _LIST_LINE.fullmatch(line.decode("latin-1")))
    ]
    names = [entry["name"] for entry in entries if r"\sent" in entry["flags"].lower().split()]
    names += [entry["name"] for entry in entries if _SENT_NAME.fullmatch(entry["name"])]
    return names[0] if names else None
