"""The users on the host side of a room who receive its email and SMS, and who can answer."""

from zagent.actions.core.authorization import AGENCY_ROOM_KINDS, Actor
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.users import User
from zagent.domain.core.errors import NotFoundError
from zagent.domain.rooms.rooms import Room
from zagent.store import managers
from zagent.store.accounts import accounts
from zagent.store.channels.handovers import list_handover_users, list_host_side_addresses
from zagent.store.core.transaction import Transaction
from zagent.store.users import list_account_users, memberships, users


def list_host_recipients(tx: Transaction, room: Room) -> list[User]:
    """Return a talent's own users and managers, and those who handed `room` over.

    For any other account, return its first owner.
    """
    host_users = list_account_users(tx, room.host_id)
    if accounts.get_or_raise(tx, room.host_id).role != "talent":
        return host_users[:1]
    if room.kind in AGENCY_ROOM_KINDS:
        host_users += managers.list_managers(tx, room.host_id)
    if room.kind == "deal":
        host_users += [
            user for user in list_handover_users(tx, room.id) if find_host_actor(tx, room, user.id)
        ]
    return list({user.id: user for user in host_users}.values())


def get_user_id(actor: Actor) -> str:
    """Return the key of the actor's email thread and outbox cursor in a host pane."""
    return actor.user.id if actor.user else ""


def list_talent_addresses(tx: Transaction, talent_id: str) -> list[str]:
    """Return every address of the host side, which can never be a brand's or in its Cc."""
    return list_host_side_addresses(tx, talent_id)


def list_member_addresses(tx: Transaction, account_id: str) -> list[str]:
    return [user.email for user in list_account_users(tx, account_id) if user.email]


def find_member_actor(tx: Transaction, account: Account, user_id: str | None) -> Actor | None:
    """Return the user as an actor of `account`, or None if they are not a member of it."""
    if user_id is None or account.deleted_at or not memberships.get(tx, account.id, user_id):
        return None
    return Actor(account, user=users.get_or_raise(tx, user_id))


def find_host_actor(tx: Transaction, room: Room, user_id: str) -> Actor | None:
    """Return the user as a member of the room's host or of its agency, or None without access."""
    host = accounts.get_or_raise(tx, room.host_id)
    find_actor = find_talent_actor if room.kind in AGENCY_ROOM_KINDS else find_member_actor
    return find_actor(tx, host, user_id)


def find_talent_actor(tx: Transaction, account: Account, user_id: str) -> Actor | None:
    """Return the user as a member of the talent `account` or of its agency, or None."""
    if actor := find_member_actor(tx, account, user_id):
        return actor
    grant = None if account.deleted_at else managers.find_user_grant(tx, account.id, user_id)
    if grant is None:
        return None
    return find_member_actor(tx, accounts.get_or_raise(tx, grant.agency_id), user_id)


def get_host_actor(tx: Transaction, room: Room, user_id: str) -> Actor:
    actor = find_host_actor(tx, room, user_id)
    if actor is None:
        raise NotFoundError("room")
    return actor
