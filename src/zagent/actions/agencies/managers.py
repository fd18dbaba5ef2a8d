"""Assigning a talent's manager, who receives that talent's notifications."""

from zagent.actions.agencies.members import authorize_agency, get_member
from zagent.actions.core.authorization import Actor
from zagent.domain.accounts.users import User
from zagent.domain.core.email_addresses import normalize_address
from zagent.domain.core.errors import InvalidError
from zagent.store.accounts import accounts
from zagent.store.agencies.roster import Member
from zagent.store.core.transaction import Transaction
from zagent.store.managers import set_manager
from zagent.store.users import list_account_users


def list_manager_candidates(tx: Transaction, actor: Actor) -> list[User]:
    return list_account_users(tx, authorize_agency(tx, actor, require_full_scope=False).id)


def assign_manager(tx: Transaction, actor: Actor, handle: str, manager: str) -> Member:
    """Assign the talent `handle` to the agency's member whose user id or address is `manager`."""
    # The agency's lock serializes this with the removal of a member.
    agency = accounts.get_or_raise(tx, authorize_agency(tx, actor).id, lock=True)
    talent = accounts.get_or_raise(tx, get_member(tx, actor, handle).id, lock=True)
    get_member(tx, actor, handle)  # The talent may have left the roster before the lock was taken.
    for user in list_account_users(tx, agency.id):
        if manager == user.id or normalize_address(manager) == user.email:
            set_manager(tx, agency.id, talent.id, user.id)
            return get_member(tx, actor, handle)
    raise InvalidError(
        f"manager: {manager} is not a member of {agency.name}. Invite them under Account, then "
        "Members.",
        code="not_a_member",
    )
