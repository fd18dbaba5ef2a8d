"""Routes an inbound email to a pane or an account.

The From header can be forged, so only a secret address authenticates the sender.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from zagent.actions.channels.addresses import TOKEN_PATTERN, TOKEN_PREFIX_LENGTH, ServerAddresses
from zagent.actions.channels.mail.preparation import is_valid_recipient
from zagent.actions.channels.mail.threads import find_thread_address, list_copy_addresses
from zagent.actions.core.authorization import has_deleted_party
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import Thread
from zagent.domain.core.values import Side
from zagent.gateways.mail.inbound import InboundMail
from zagent.store.accounts import find_account_by_handle
from zagent.store.channels.handovers import list_handover_threads
from zagent.store.channels.leads import is_sender_blocked
from zagent.store.channels.mail import find_thread_by_token, find_thread_by_token_prefix
from zagent.store.core.transaction import Transaction
from zagent.store.participants import find_active_participant
from zagent.store.rooms import rooms

MAX_TALENTS = 5
MAX_RECIPIENTS = 100
SERVER_MESSAGE_ID_PATTERN = re.compile(rf"<({TOKEN_PATTERN})\.\d+@")


@dataclass(frozen=True)
class EmailRoute:
    kind: Literal[
        "reply",  # to a pane's secret address
        "aside",  # in a visitor's thread, from a sender who did not use its secret address
        "public",  # to the public address of a talent or an agency
    ]
    target_id: str
    """A room id for `reply` and `aside`, and an account id for `public`."""
    side: Side
    token: str = ""
    """The secret that authenticated a visitor's `reply`."""
    user_id: str = ""
    """The authenticated sender on the host side."""


def resolve_routes(
    tx: Transaction, server_addresses: ServerAddresses, mail: InboundMail, sender: str
) -> list[EmailRoute]:
    """Return the email's routes, without those on which its sender is blocked."""
    senders = {sender, mail.reply_to.email if mail.reply_to else sender}
    routes = _list_candidate_routes(tx, server_addresses, mail, sender)
    return [route for route in routes if not _is_route_blocked(tx, route, senders)]


def _is_route_blocked(tx: Transaction, route: EmailRoute, senders: set[str]) -> bool:
    if route.kind == "public":
        return is_sender_blocked(tx, route.target_id, senders)
    room = rooms.get_or_raise(tx, route.target_id)
    is_open_to_blocks = route.side == "visitor" and room.stage != "BOOKED"
    return room.is_blocked or (is_open_to_blocks and is_sender_blocked(tx, room.host_id, senders))


def _list_candidate_routes(
    tx: Transaction, server_addresses: ServerAddresses, mail: InboundMail, sender: str
) -> list[EmailRoute]:
    recipients = mail.recipients[:MAX_RECIPIENTS]
    secrets = [
        secret for recipient in recipients if (secret := server_addresses.parse_secret(recipient))
    ]
    if secrets:
        # An email to a secret address never falls back to a public route. A former contact's
        # secret has expired, so their reply is routed like one from Cc.
        secrets.sort(reverse=True)
        if all(purpose != "copy" for purpose, _ in secrets):
            secrets += [("copy", thread.cc_token) for thread in list_referenced_threads(tx, mail)]
        routes = (_find_secret_route(tx, *secret, sender) for secret in secrets)
        return [route for route in routes if route][:1]
    addressed_accounts = list_addressed_accounts(tx, server_addresses, mail)
    talent_ids = [account.id for account in addressed_accounts if account.role == "talent"]
    referenced_threads = list_referenced_threads(tx, mail, talent_ids)
    routes = (find_cc_route(tx, thread, sender) for thread in referenced_threads)
    if thread_routes := [route for route in routes if route]:
        return thread_routes
    if not is_valid_recipient(mail.reply_to.email if mail.reply_to else sender):
        return []
    return [
        EmailRoute("public", account.id, "visitor") for account in addressed_accounts[:MAX_TALENTS]
    ]


def list_addressed_accounts(
    tx: Transaction, server_addresses: ServerAddresses, mail: InboundMail
) -> list[Account]:
    """Return the talents and agencies whose public address is a recipient of `mail`."""
    tagged_accounts = (
        find_account_by_handle(tx, tag)
        for recipient in mail.recipients[:MAX_RECIPIENTS]
        if (tag := server_addresses.parse_tag(recipient))
    )
    accounts_by_id = {
        account.id: account
        for account in tagged_accounts
        if account and account.role in ("talent", "agency") and account.is_published
    }
    return list(accounts_by_id.values())


def list_referenced_threads(
    tx: Transaction, mail: InboundMail, talent_ids: Collection[str] = ()
) -> list[Thread]:
    """Return the visitor threads whose email, or whose hand-over, `mail` replies to.

    Non-empty `talent_ids` limit them to the rooms of those talents.
    """
    references = [*mail.references[:1], *mail.references[-20:]]
    tokens = SERVER_MESSAGE_ID_PATTERN.findall(" ".join(references))
    thread = find_thread_by_token(tx, "cc_token", tokens[-1]) if tokens else None
    if thread and thread.side == "visitor":
        threads = [thread]
    else:
        threads = list_handover_threads(tx, references) if references else []
    return [
        thread
        for thread in threads[:MAX_TALENTS]
        if not talent_ids or rooms.get_or_raise(tx, thread.room_id).host_id in talent_ids
    ]


def _find_active_address(tx: Transaction, thread: Thread) -> str | None:
    """Return the address of the thread's user, or None if a party to the room is deleted."""
    room = rooms.get_or_raise(tx, thread.room_id)
    return None if has_deleted_party(tx, room) else find_thread_address(tx, room, thread)


def _find_secret_route(tx: Transaction, purpose: str, token: str, sender: str) -> EmailRoute | None:
    if purpose == "copy":
        return find_cc_route(tx, find_thread_by_token(tx, "cc_token", token), sender)
    if purpose == "private":  # `host_routes.py` resolves it.
        return None
    thread = find_thread_by_token(tx, "token", token)
    if thread is None:
        # A rotated token identifies its thread, but authenticates nobody.
        thread = find_thread_by_token_prefix(tx, token[:TOKEN_PREFIX_LENGTH])
        return find_cc_route(tx, thread, sender)
    address = _find_active_address(tx, thread)
    if address is None or (thread.side == "host" and sender != address):
        return None
    if thread.side == "visitor" and thread.address != address:
        return None  # The token was issued for a former contact.
    return EmailRoute("reply", thread.room_id, thread.side, token, thread.user_id)


def find_cc_route(tx: Transaction, thread: Thread | None, sender: str) -> EmailRoute | None:
    """Return an unauthenticated route to a visitor's thread if `sender` is a participant."""
    if thread is None or thread.side != "visitor":
        return None
    address = _find_active_address(tx, thread)
    room = rooms.get_or_raise(tx, thread.room_id)
    is_participant = address and (
        sender in (address, *list_copy_addresses(tx, room, thread))
        or find_active_participant(tx, room.id, sender)
    )
    return EmailRoute("aside", thread.room_id, "visitor") if is_participant else None
