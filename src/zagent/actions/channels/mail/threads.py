"""The email thread of each pane."""

import re
from collections.abc import Iterable

from zagent.actions.accounts.brand_actors import ensure_contact_actor
from zagent.actions.channels.addresses import generate_email_token
from zagent.actions.channels.recipients import find_host_actor, get_host_actor
from zagent.actions.core.authorization import Actor
from zagent.actions.core.brand_people import load_brand_people
from zagent.domain.channels.channels import Thread
from zagent.domain.core.values import Side
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts
from zagent.store.channels.handovers import list_host_copy_addresses
from zagent.store.channels.mail import threads
from zagent.store.core.transaction import Transaction
from zagent.store.participants import list_participants

MAX_CC = 10
_MAX_REFERENCES = 20


def ensure_thread(tx: Transaction, room: Room, side: Side, user_id: str = "") -> Thread:
    thread = threads.get(tx, room.id, side, user_id)
    return thread or threads.insert(
        tx, Thread(room.id, side, generate_email_token(), generate_email_token(), user_id=user_id)
    )


def find_thread_address(tx: Transaction, room: Room, thread: Thread) -> str | None:
    """Return the email address of the thread's user, or None if they no longer have access."""
    if thread.side == "host":
        actor = find_host_actor(tx, room, thread.user_id)
        return actor.user.email if actor and actor.user else None
    account = accounts.get_or_raise(tx, room.get_account_id(thread.side))
    if account.deleted_at or not account.claimed:
        return None
    if account.role == "guest":
        return thread.address
    contact = load_brand_people(tx, room).contact
    return contact.email if contact else None


def bind_reply_token(tx: Transaction, thread: Thread, address: str) -> None:
    """Replace a visitor thread's token if it was issued for an address other than `address`."""
    if thread.side == "visitor" and thread.address != address:
        threads.update(tx, thread, address=address, token=generate_email_token())


def list_copy_addresses(tx: Transaction, room: Room, thread: Thread) -> list[str]:
    """Return the named signer and the Cc list, without the contact and removed participants."""
    signer = load_brand_people(tx, room).signer if room.signer_id else None
    addresses = dict.fromkeys([signer.email, *thread.cc] if signer and signer.email else thread.cc)
    if not addresses:
        return []
    removed_addresses = [row.email for row in list_participants(tx, room.id) if row.is_removed]
    excluded_addresses = {find_thread_address(tx, room, thread), *removed_addresses}
    return [address for address in addresses if address not in excluded_addresses]


def list_cc_header_addresses(tx: Transaction, room: Room, thread: Thread) -> list[str]:
    """Return everyone who gets a copy: the brand's Cc, then the users who handed the room over."""
    host_addresses = list_host_copy_addresses(tx, room.id, room.host_id)
    return list(dict.fromkeys([*list_copy_addresses(tx, room, thread), *host_addresses]))


def get_thread_actor(tx: Transaction, room: Room, thread: Thread) -> Actor:
    """Return the actor of email that is posted in `thread`. The caller holds the room's lock."""
    if thread.side == "host":
        return get_host_actor(tx, room, thread.user_id)
    return ensure_contact_actor(tx, room)


def strip_reply_prefixes(subject: str) -> str:
    return re.sub(r"(?i)^(?:(?:re|fwd?): *)+", "", subject)


def extend_thread(
    tx: Transaction, thread: Thread, message_ids: Iterable[str], subject: str
) -> None:
    """Append `message_ids` to the thread's references, and set its subject if it has none."""
    ids = list(dict.fromkeys([*thread.references, *message_ids]))
    references = ids[:1] + ids[1:][-_MAX_REFERENCES:]
    threads.update(tx, thread, references=references, subject=thread.subject or subject)
