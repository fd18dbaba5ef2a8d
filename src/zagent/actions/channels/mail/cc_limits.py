"""Limits the third parties whom a sender can make us email through Cc."""

from collections.abc import Collection

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.addresses import FREE_EMAIL_DOMAINS
from zagent.actions.core.notifications import append_receipt
from zagent.domain.rooms.rooms import Room
from zagent.store.channels.handovers import list_host_copy_addresses
from zagent.store.channels.mail import is_forwarded_lead_room
from zagent.store.core import counters
from zagent.store.core.transaction import Transaction

MAX_CC_PER_SENDER_PER_DAY = 20
MAX_CC_PER_DOMAIN_PER_DAY = 100
"""The owner of a domain can write from any number of addresses."""


def can_send_copies(tx: Transaction, room: Room) -> bool:
    """Whether the Cc list is a verified sender's, or one that the talent's side passed on."""
    return (
        not room.guest
        or is_forwarded_lead_room(tx, room.id)
        or bool(list_host_copy_addresses(tx, room.id, room.host_id))
    )


def limit_cc_recipients(
    tx: Transaction,
    room: Room,
    sender: str,
    cc_addresses: list[str],
    current_addresses: Collection[str] = (),
) -> list[str]:
    """Return the `cc_addresses` within the daily limits of the verified `sender`.

    `current_addresses` already get the thread's copies and are not counted.
    """
    local_part, _, domain = sender.rpartition("@")
    untagged_sender = f"{local_part.partition('+')[0]}@{domain}"
    counter_name, today = f"cc:{hash_secret(untagged_sender)}", tx.now.toordinal()
    limits = {counter_name: MAX_CC_PER_SENDER_PER_DAY}
    if domain not in FREE_EMAIL_DOMAINS:
        limits[f"cc:{hash_secret(domain)}"] = MAX_CC_PER_DOMAIN_PER_DAY

    def consume_quota(address: str) -> bool:
        recipient_name = f"{counter_name}:{hash_secret(address)}"
        if counters.get_counter_totals(tx, [recipient_name], today):
            return True
        if any(
            counters.increment_counter(tx, name, 1, today) > limit for name, limit in limits.items()
        ):
            return False
        counters.increment_counter(tx, recipient_name, 1, today)
        return True

    refused_addresses = [
        address
        for address in cc_addresses
        if address not in current_addresses and not consume_quota(address)
    ]
    if refused_addresses:
        text = (
            f"We could not copy {', '.join(refused_addresses)}: the limit on new people in Cc is "
            "reached for today. Please add them again tomorrow."
        )
        append_receipt(tx, room.id, "visitor", text, email_text=text)
    return [address for address in cc_addresses if address not in refused_addresses]
