"""Promotes a guest's email thread to a brand's, and keeps forged email from being promoted too.

An answer to our secret address confirms the thread's first email, of which our emails quote the
start. Any other unverified email in that thread is stored and has no effect.
"""

import re
from textwrap import shorten

from zagent.actions.accounts.brand_actors import ensure_brand_actor
from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.mail.posting import save_unanswered_email
from zagent.actions.channels.mail.preparation import PreparedEmail
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.core.notifications import append_receipt
from zagent.actions.core.rate_limits import MAX_EXTRA_ROOMS_PER_DAY
from zagent.actions.deals.guests import transfer_room_to_brand
from zagent.domain.channels.channels import Thread
from zagent.domain.channels.verification import VerificationStatus
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels.leads import set_lead_verification
from zagent.store.channels.mail import list_guest_threads, list_verified_threads, threads
from zagent.store.core import counters
from zagent.store.core.transaction import Transaction

MAX_GUEST_THREADS_PER_DAY = 3
_MAX_EXCERPT_CHARS = 200
_LINK_PATTERN = re.compile(r"\S*[^\W\d][./][^\W\d]{2}\S*|\S*://\S*")


def promote_guest_to_brand(
    tx: Transaction, room: Room, thread: Thread, status: VerificationStatus
) -> None:
    """Move the guest room to the brand account of `thread.address`, creating it if needed."""
    assert thread.address
    name = accounts.get_or_raise(tx, room.get_account_id("visitor")).name
    actor = ensure_brand_actor(tx, thread.address, name)
    threads.update(tx, thread, verification=status)
    set_lead_verification(tx, room.id, status)
    transfer_room_to_brand(tx, room, actor.account, actor.user)


def find_continued_thread(
    tx: Transaction, prepared_email: PreparedEmail, talent_id: str, address: str
) -> Thread | None:
    """Return the thread that an email to a public address continues, or None if it starts one.

    A verified email never joins a guest's thread, whose first email may be forged, and an
    unverified one never joins a brand's. Past the daily limit on new threads it is the newest
    thread, whose own limits end a mail loop.
    """
    is_verified = prepared_email.verification.is_verified
    list_threads = list_verified_threads if is_verified else list_guest_threads
    candidate_threads = list_threads(tx, talent_id, address)
    for thread in candidate_threads:
        if set(thread.references) & set(prepared_email.mail.references) or (
            not is_verified and thread.subject == prepared_email.subject
        ):
            return thread
    counter_name = f"new-threads:{talent_id}:{hash_secret(address)}:{is_verified}"
    thread_count = counters.increment_counter(tx, counter_name, 1, tx.now.toordinal())
    limit = MAX_EXTRA_ROOMS_PER_DAY if is_verified else MAX_GUEST_THREADS_PER_DAY
    return candidate_threads[0] if candidate_threads and thread_count > limit else None


def save_unverified_email(
    tx: Transaction, prepared_email: PreparedEmail, room: Room, mail_id: str
) -> None:
    """Store a guest's later email without a turn, and tell the address how to confirm it."""
    save_unanswered_email(
        tx,
        prepared_email,
        room,
        "visitor",
        mail_id,
        "An unverified email in this sender's name was kept. It may be forged, and has no effect.",
        unverified=True,
    )
    # Once a day, so that a forger cannot flood the address.
    if counters.increment_counter(tx, f"mails:{room.id}:unverified", 1, tx.now.toordinal()) == 1:
        route_replies_to_channel(tx, room, "visitor", "email")
        text = (
            "Another email arrived from your address, and we could not confirm that it came from "
            "you. If it did, please send it again as a reply to this one."
        )
        append_receipt(tx, room.id, "visitor", text, email_text=text)


def format_confirmation_notice(tx: Transaction, room: Room, thread: Thread) -> str | None:
    """Return the sentences that show a guest which email their answer would confirm."""
    if not (room.guest and thread.verification):
        return None
    messages = rooms.list_messages_after(tx, room.id, "visitor", 0)
    text = next((message.text for message in messages if message.is_from_pane_owner), "")
    # The address may be a stranger's, so the excerpt is short and relays no link.
    words = (_LINK_PATTERN.sub("[link]", word[:80]) for word in text.split()[:_MAX_EXCERPT_CHARS])
    excerpt = shorten(" ".join(words), _MAX_EXCERPT_CHARS, placeholder="…")
    return (
        f"This answers an email from your address: “{excerpt}” "
        "If you did not write it, please do not reply."
    )
