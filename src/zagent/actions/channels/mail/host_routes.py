"""Routes the email of a user on the host side, so that it is never taken for a brand's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from zagent.actions.channels.addresses import ServerAddresses
from zagent.actions.channels.mail.routes import (
    MAX_RECIPIENTS,
    MAX_TALENTS,
    list_referenced_threads,
    resolve_routes,
)
from zagent.actions.channels.recipients import find_host_actor, find_member_actor, find_talent_actor
from zagent.actions.core.authorization import has_deleted_party
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import Thread
from zagent.gateways.mail.inbound import InboundMail
from zagent.store.accounts import accounts, find_account_by_handle
from zagent.store.channels.handovers import list_user_ids_by_address
from zagent.store.channels.mail import find_private_address, find_thread_by_token
from zagent.store.core.transaction import Transaction
from zagent.store.managers import list_user_talent_ids
from zagent.store.rooms import rooms
from zagent.store.users import users


@dataclass(frozen=True)
class HostRoute:
    account_id: str
    """The account that the user acts from."""
    user_id: str
    talent_id: str | None = None
    room_id: str | None = None
    is_private: bool = False
    """Whether the email was sent to a secret address that only this user was given."""
    is_unknown_sender: bool = False
    """Whether the From address is neither the user's own nor one of their aliases."""

    @property
    def destination(self) -> str:
        """The key under which the email is deduplicated."""
        return f"{self.talent_id or self.account_id} host"


def resolve_host_routes(
    tx: Transaction, server_addresses: ServerAddresses, mail: InboundMail, sender: str
) -> list[HostRoute]:
    """Return no route if the email is not from the host side, or `resolve_routes` covers it."""
    recipients = mail.recipients[:MAX_RECIPIENTS]
    secrets = list(filter(None, map(server_addresses.parse_secret, recipients)))
    user_ids = list_user_ids_by_address(tx, sender)
    private_routes = list(_iter_private_routes(tx, secrets, user_ids))
    if route := next((route for route in private_routes if not route.is_unknown_sender), None):
        is_own_address = users.get_or_raise(tx, route.user_id).email == sender
        return [] if route.room_id and is_own_address else [route]
    if user_ids and (routes := _list_open_routes(tx, server_addresses, mail, secrets, user_ids)):
        return routes
    if private_routes and not resolve_routes(tx, server_addresses, mail, sender):
        return private_routes[:1]
    return []


def remove_host_reply_to(
    tx: Transaction, server_addresses: ServerAddresses, mail: InboundMail
) -> InboundMail:
    """Drop a Reply-To header that would make a host-side user the brand of their own talent."""
    user_ids = list_user_ids_by_address(tx, mail.reply_to.email) if mail.reply_to else []
    if user_ids and _list_open_routes(tx, server_addresses, mail, [], user_ids):
        return replace(mail, reply_to=None)
    return mail


def _iter_private_routes(
    tx: Transaction, secrets: Sequence[tuple[str, str]], user_ids: Sequence[str]
) -> Iterator[HostRoute]:
    for purpose, token in sorted(secrets, reverse=True):
        actor, talent_id, room_id = None, None, None
        if purpose == "private" and (address := find_private_address(tx, token)):
            account = accounts.get_or_raise(tx, address.account_id)
            if account.role in ("talent", "agency"):
                actor = find_member_actor(tx, account, address.user_id)
                talent_id = account.id if account.role == "talent" else None
        elif purpose == "reply" and (thread := find_thread_by_token(tx, "token", token)):
            room = rooms.get_or_raise(tx, thread.room_id)
            if thread.side == "host" and not has_deleted_party(tx, room):
                actor = find_host_actor(tx, room, thread.user_id)
                talent_id, room_id = room.host_id, room.id
        if actor and actor.user:
            is_unknown = actor.user.id not in user_ids
            yield HostRoute(actor.account.id, actor.user.id, talent_id, room_id, True, is_unknown)


def _list_open_routes(
    tx: Transaction,
    server_addresses: ServerAddresses,
    mail: InboundMail,
    secrets: Sequence[tuple[str, str]],
    user_ids: Sequence[str],
) -> list[HostRoute]:
    """Return the routes by addresses that a brand also knows, which authenticate nobody."""
    tags = filter(None, map(server_addresses.parse_tag, mail.recipients[:MAX_RECIPIENTS]))
    tagged_accounts = list(filter(None, (find_account_by_handle(tx, tag) for tag in tags)))
    talent_ids = [account.id for account in tagged_accounts if account.role == "talent"]
    secret_threads = (
        find_thread_by_token(tx, "token" if purpose == "reply" else "cc_token", token)
        for purpose, token in secrets
    )
    visitor_threads: list[Thread] = [
        *(thread for thread in secret_threads if thread and thread.side == "visitor"),
        *list_referenced_threads(tx, mail, [] if secrets else talent_ids),
    ]
    routes: list[HostRoute] = []
    for thread in visitor_threads:
        room = rooms.get_or_raise(tx, thread.room_id)
        routes += _list_talent_routes(tx, room.host_id, user_ids, room.id)
    for talent_id in talent_ids:
        routes += _list_talent_routes(tx, talent_id, user_ids)
    if not routes:
        for account in tagged_accounts:
            routes += _list_agency_routes(tx, account, user_ids)
    first_routes: dict[str, HostRoute] = {}
    for route in routes:
        first_routes.setdefault(route.destination, route)
    return list(first_routes.values())[:MAX_TALENTS]


def _list_talent_routes(
    tx: Transaction, talent_id: str, user_ids: Sequence[str], room_id: str | None = None
) -> list[HostRoute]:
    return [
        HostRoute(actor.account.id, user_id, talent_id, room_id)
        for user_id in user_ids
        if (actor := find_talent_actor(tx, accounts.get_or_raise(tx, talent_id), user_id))
    ]


def _list_agency_routes(
    tx: Transaction, agency: Account, user_ids: Sequence[str]
) -> list[HostRoute]:
    """A member's email names its talent in its text. A represented talent's is about them."""
    for user_id in user_ids if agency.role == "agency" else ():
        if find_member_actor(tx, agency, user_id):
            return [HostRoute(agency.id, user_id)]
        if talent_ids := list_user_talent_ids(tx, agency.id, user_id):
            return [HostRoute(talent_ids[0], user_id, talent_ids[0])]
    return []
