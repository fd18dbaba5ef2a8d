"""Email subscriptions. They are keyed by address, so guests and Cc recipients can unsubscribe."""

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.addresses import generate_email_token
from zagent.domain.channels.channels import MailSubscription
from zagent.domain.core.errors import NotFoundError
from zagent.store.channels.mail import find_mailbox_by_token, mailboxes
from zagent.store.core.transaction import Transaction


def ensure_mailbox(tx: Transaction, address: str) -> MailSubscription:
    address_hash = hash_secret(address)
    return mailboxes.get(tx, address_hash) or mailboxes.insert(
        tx, MailSubscription(address_hash, generate_email_token())
    )


def build_thread_mute_key(address: str, room_id: str) -> str:
    """Return the key that replaces `address` when it is muted in one room only."""
    return f"{address} in {room_id}"


def is_muted(tx: Transaction, address: str) -> bool:
    subscription = mailboxes.get(tx, hash_secret(address))
    return bool(subscription and subscription.muted)


def set_muted(tx: Transaction, address: str, muted: bool) -> None:
    mailboxes.update(tx, ensure_mailbox(tx, address), muted=muted)


def get_subscription(tx: Transaction, token: str) -> MailSubscription:
    subscription = find_mailbox_by_token(tx, token)
    if subscription is None:
        raise NotFoundError("unsubscribe link")
    return subscription


def set_subscribed(tx: Transaction, token: str, is_subscribed: bool) -> None:
    mailboxes.update(tx, get_subscription(tx, token), muted=not is_subscribed)
