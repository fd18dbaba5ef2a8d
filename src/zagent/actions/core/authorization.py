"""Authorization. A forbidden resource raises the same error as a missing one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from zagent.actions.core.brand_people import can_sign_for_brand
from zagent.actions.core.events import UserActionRecorded, emit_event
from zagent.domain.accounts.accounts import Account, AuditEntry, Grant, Scope
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.users import User
from zagent.domain.core.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    UnauthenticatedError,
    UnavailableError,
)
from zagent.domain.core.values import Role, Side
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.accounts import accounts, audit_entries, find_account_by_handle, grants
from zagent.store.core.columns import generate_id
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import find_current_offer
from zagent.store.deals.proposals import find_last_proposed_terms
from zagent.store.participants import find_active_participant
from zagent.store.rooms import rooms
from zagent.store.users import memberships

Permission = Literal["person", "sign", "approve", "loosen"]
"""`person` needs a full-scope credential.

For an agency, `approve` and `loosen` also need the talent's grant. On the brand's side of a
room, `sign` and `approve` also need `RoomAccess.can_sign`.
"""

AGENCY_ROOM_KINDS = ("deal", "home")
"""The kinds of a talent's rooms that their agency can access."""

_PERMISSION_DESCRIPTIONS = {
    "approve": "approve offers",
    "loosen": "loosen their mandate or make exceptions to it",
}


@dataclass(frozen=True)
class Actor:
    """The authenticated caller of a use case."""

    account: Account
    scope: Scope = "full"
    acting_for: str | None = None
    """The handle of the talent that an agency is acting for."""
    operator_side: Side | None = None
    """The side that an operator controls in a scripted or playground room."""
    user: User | None = None
    """The person who is calling. None for a guest, a script or a command."""

    def build_attribution(self, account_id: str, account_name: str) -> Attribution:
        """Return the attribution of an action that this caller performs for an account."""
        is_through_agency = self.account.role == "agency" and self.account.id != account_id
        return Attribution(
            user_id=self.user.id if self.user else None,
            user_name=(self.user or self.account).name,
            account_id=account_id,
            account_name=account_name,
            agency_name=self.account.name if is_through_agency else None,
        )


ActorResolver = Callable[[Transaction], Actor]
"""Authenticates the caller. A use case calls it in each of its transactions, as access can end."""


@dataclass(frozen=True)
class AccountAccess:
    """Authorization for `actor` to act as `account`, through `grant` if `actor` is an agency."""

    actor: Actor
    account: Account
    grant: Grant | None

    @property
    def attribution(self) -> Attribution:
        # An operator only plays a side of a scripted or playground room.
        actor = Actor(self.account) if self.actor.account.role == "operator" else self.actor
        return actor.build_attribution(self.account.id, self.account.name)

    def has_permission(self, permission: Permission) -> bool:
        if self.actor.scope != "full":
            return False
        if permission in ("person", "sign") or self.grant is None or not self.account.claimed:
            return True
        return self.grant.can_approve if permission == "approve" else self.grant.can_loosen

    def require_permission(self, permission: Permission, reason: str = "") -> None:
        if self.actor.scope != "full":
            raise ForbiddenError(
                "An assistant's token cannot do this. The account's owner must, in person.",
                code="needs_person",
            )
        if not self.has_permission(permission):
            raise ForbiddenError(
                f"{self.account.name} has not allowed you to "
                f"{_PERMISSION_DESCRIPTIONS[permission]}. {reason}".rstrip(),
                code="not_granted",
            )


@dataclass(frozen=True)
class RoomAccess(AccountAccess):
    """Authorization for `actor` to act as the account on `side` of `room`."""

    room: Room
    side: Side
    can_sign: bool = True

    @property
    def is_participant(self) -> bool:
        """Whether the caller has access to this room only, and not to the brand's account."""
        return self.side == "visitor" and self.actor.account.id != self.account.id

    def has_permission(self, permission: Permission) -> bool:
        return (self.can_sign or permission == "person") and super().has_permission(permission)

    def require_permission(self, permission: Permission, reason: str = "") -> None:
        if not self.can_sign and permission != "person":
            raise ForbiddenError(
                f"You cannot sign for {self.account.name} in this deal. Ask its contact to name "
                "you as the signer.",
                code="needs_signer",
            )
        super().require_permission(permission, reason)


class _RoomScopedRow(Protocol):
    room_id: str


def require_role(actor: Actor, *roles: Role) -> None:
    if actor.account.role not in roles:
        raise ForbiddenError(f"Only {' or '.join(roles)} accounts can do this.")


def require_operator(actor: Actor) -> None:
    require_role(actor, "operator")
    AccountAccess(actor, actor.account, None).require_permission("person")


def require_scripts_enabled(tx: Transaction) -> None:
    if not tx.settings.mock_enabled:
        raise UnavailableError(
            "This room runs from a script, and scripts are switched off on this server. "
            "Set Z_AGENT_MOCK_ENABLED=true to allow them.",
            code="scripts_disabled",
        )


def find_active_grant(tx: Transaction, actor: Actor, talent_id: str) -> Grant | None:
    grant = grants.get(tx, actor.account.id, talent_id) if actor.account.role == "agency" else None
    return grant if grant and grant.status == "active" else None


def record_audit_entry(
    tx: Transaction, access: AccountAccess, audit_action: str | None, room_id: str | None = None
) -> None:
    """Add an agency's `audit_action` to the talent's audit log, if `tx` is writable."""
    if not (audit_action and tx.is_writable and (grant := access.grant)):
        return
    entry = AuditEntry(
        generate_id("act"),
        grant.agency_id,
        grant.talent_id,
        room_id,
        audit_action,
        tx.now,
        access.attribution,
    )
    room = rooms.get_or_raise(tx, room_id) if room_id else None
    if room and room.visitor_id:
        entry.brand_name = accounts.get_or_raise(tx, room.visitor_id).name
        offer = find_current_offer(tx, room)
        if terms := offer.terms if offer else find_last_proposed_terms(tx, room):
            entry.fee, entry.currency = terms.fee, terms.currency
    tx.cache["audit_entry", room_id] = audit_entries.insert(tx, entry)


def set_audited_terms(tx: Transaction, room_id: str, terms: Terms | None) -> None:
    """Replace the fee in the room's audit entry of `tx`, if any, with that of `terms`."""
    if terms and (entry := tx.cache.get(("audit_entry", room_id))):
        audit_entries.update(tx, entry, fee=terms.fee, currency=terms.currency)


def _get_undeleted_account(tx: Transaction, account_id: str) -> Account:
    """Reject an actor whose account was deleted after an earlier transaction resolved it."""
    account = accounts.get_or_raise(tx, account_id)
    if account.deleted_at:
        raise NotFoundError("account")
    return account


def authorize_account(
    tx: Transaction, actor: Actor, audit_action: str | None = None
) -> AccountAccess:
    """Authorize access to the actor's own account, or to the talent that an agency is acting for.

    `audit_action` describes the operation in the talent's audit log of agency actions.
    """
    if not actor.acting_for:
        return AccountAccess(actor, _get_undeleted_account(tx, actor.account.id), None)
    talent = find_account_by_handle(tx, actor.acting_for)
    grant = talent and find_active_grant(tx, actor, talent.id)
    if not talent or not grant:
        raise NotFoundError("talent")
    access = AccountAccess(actor, accounts.get_or_raise(tx, talent.id), grant)
    record_audit_entry(tx, access, audit_action)
    return access


def authorize_talent(
    tx: Transaction, actor: Actor, audit_action: str | None = None
) -> AccountAccess:
    """Like `authorize_account`, but require a talent account."""
    access = authorize_account(tx, actor, audit_action)
    if access.account.role != "talent":
        raise ForbiddenError("Only a talent, or an agency acting for one, can do this.")
    return access


def authorize_room(
    tx: Transaction,
    actor: Actor,
    room_id: str,
    audit_action: str | None = None,
    resource_name: str = "room",
) -> RoomAccess:
    """Authorize `actor` for one side of the room, locking the room in a write transaction.

    `audit_action` marks the call as a user action, which is audited and schedules Guard.
    `resource_name` is reported in the not-found error.
    """
    room = rooms.get(tx, room_id, lock=True)
    if room is None:
        raise NotFoundError(resource_name)
    side: Side = "visitor" if actor.account.id == room.visitor_id else "host"
    grant, can_sign = None, True
    if (
        actor.account.role == "operator"
        and actor.operator_side in room.sides
        and actor.operator_side
    ):
        if room.listed and not room.tape:
            raise ForbiddenError("An operator can read a real room, but cannot write in it.")
        side = actor.operator_side
    elif actor.account.id != room.get_account_id(side):
        grant = (
            find_active_grant(tx, actor, room.host_id) if room.kind in AGENCY_ROOM_KINDS else None
        )
        if grant is None:
            if not (actor.user and find_active_participant(tx, room.id, actor.user.email)):
                raise NotFoundError(resource_name)
            side, can_sign = "visitor", can_sign_for_brand(tx, room, actor.user, is_member=False)
    elif side == "visitor":
        can_sign = can_sign_for_brand(tx, room, actor.user, is_member=True)
    if audit_action and room.is_blocked and tx.is_writable:
        remedy = " Unblock its sender under Leads to reopen it." if side == "host" else ""
        raise ConflictError(f"This conversation is closed.{remedy}", code="closed")
    if audit_action and room.tape:
        require_scripts_enabled(tx)
    access = RoomAccess(
        actor, _get_undeleted_account(tx, room.get_account_id(side)), grant, room, side, can_sign
    )
    record_audit_entry(tx, access, audit_action, room.id)
    if audit_action and tx.is_writable:
        # The erasure job withdraws a deleted party's open offer, but may not have reached it yet.
        if (
            has_deleted_party(tx, room)
            and (offer := find_current_offer(tx, room))
            and offer.is_open
        ):
            require_parties_not_deleted(tx, access)
        emit_event(tx, UserActionRecorded(room))
    return access


def require_parties_not_deleted(tx: Transaction, access: RoomAccess) -> None:
    """Reject new activity in a room that is retained only for the deals of a deleted account."""
    if has_deleted_party(tx, access.room):
        raise ConflictError(
            "The other side has deleted their account, so this conversation is closed.",
            code="account_deleted",
        )


def authorize_room_row[R: _RoomScopedRow](
    tx: Transaction,
    actor: Actor,
    rows: RowMapper[R],
    row_id: str,
    resource_name: str,
    audit_action: str | None = None,
) -> tuple[RoomAccess, R]:
    """Authorize access to an offer, draft, decision or asset, and reload it under the room lock."""
    row = rows.get(tx, row_id)
    if row is None:
        raise NotFoundError(resource_name)
    access = authorize_room(tx, actor, row.room_id, audit_action, resource_name)
    if getattr(row, "side", access.side) != access.side:
        raise NotFoundError(resource_name)
    row = rows.get_or_raise(tx, row_id, lock=True)
    if audit_action:
        set_audited_terms(tx, row.room_id, getattr(row, "terms", None))
    return access, row


def authorize_account_member(tx: Transaction, actor: Actor) -> Account:
    """Return the actor's account, rejecting guests, assistant tokens and agency delegates."""
    if actor.account.role == "guest":
        raise UnauthenticatedError("A guest has no account. Sign in first.")
    access = authorize_account(tx, actor)
    access.require_permission("person")
    if access.grant:
        raise ForbiddenError(
            f"Only {access.account.name} can do this. Stop acting for them to manage your own "
            "account.",
            code="needs_owner",
        )
    return access.account


def is_account_owner(tx: Transaction, actor: Actor) -> bool:
    """Return whether the actor's user owns `actor.account`. A command acts as the owner."""
    membership = actor.user and memberships.get(tx, actor.account.id, actor.user.id)
    return membership.role == "owner" if membership else actor.user is None


def authorize_account_owner(tx: Transaction, actor: Actor) -> Account:
    """Like `authorize_account_member`, but require an owner."""
    account = authorize_account_member(tx, actor)
    if not is_account_owner(tx, actor):
        raise ForbiddenError(f"Only an owner of {account.name} can do this.", code="needs_owner")
    return account


def has_deleted_party(tx: Transaction, room: Room) -> bool:
    return any(
        accounts.get_or_raise(tx, room.get_account_id(side)).deleted_at for side in room.sides
    )
