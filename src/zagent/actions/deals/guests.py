"""Opening a deal room as a brand or a guest, and claiming a guest's room after sign-in."""

from zagent.actions.accounts.accounts import create_guest, get_public_talent
from zagent.actions.accounts.credentials import authenticate_actor, issue_session
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, require_role
from zagent.actions.core.events import DealActivityRecorded, UserActionRecorded, emit_event
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.dispatches import route_waiting_dispatches
from zagent.actions.deals.escalation import escalate_to_talent
from zagent.actions.deals.merging import create_merge_decision
from zagent.actions.deals.proposals import (
    defer_unreleased_verdict,
    evaluate_proposal,
    resolve_proposal,
)
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.users import User
from zagent.domain.core.errors import ConflictError, NotFoundError, UnauthenticatedError
from zagent.domain.deals.reply_drafts import DeskRequest
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store import rooms
from zagent.store.accounts import accounts, revoke_credentials
from zagent.store.channels.leads import find_room_lead, is_sender_blocked
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts


def _is_user_blocked(tx: Transaction, talent_id: str, user: User | None) -> bool:
    return bool(user and user.email and is_sender_blocked(tx, talent_id, [user.email]))


def _require_unblocked_user(tx: Transaction, talent_id: str, user: User | None) -> None:
    if _is_user_blocked(tx, talent_id, user):
        raise ConflictError("This conversation is closed.", code="closed")


def open_deal_room(
    tx: Transaction,
    actor: Actor | None,
    handle: str,
    client: str,
    *,
    force_new: bool = False,
    client_id: str | None = None,
) -> tuple[Room, str | None]:
    """Get or create the visitor's room with the talent `handle`.

    `force_new` creates another room, unless the request `client_id` has already run in one.
    If `actor` is None, a guest account is created and its session token is also returned.
    """
    talent = get_public_talent(tx, handle)
    token = None
    if actor:
        require_role(actor, "brand", "guest")
        visitor = accounts.get_or_raise(tx, actor.account.id, lock=True)
        if client_id and (
            retried_room := rooms.find_room_by_client_id(tx, talent.id, visitor.id, client_id)
        ):
            return retried_room, None
        if existing_room := rooms.find_deal_room(tx, talent.id, visitor.id):
            if not force_new:
                return existing_room, None
            rate_limits.consume_extra_room_quota(tx, visitor.id, talent.id)
        _require_unblocked_user(tx, talent.id, actor.user)
    else:
        visitor = create_guest(tx)
        token = issue_session(tx, visitor.id)
    if visitor.role == "guest":
        rate_limits.consume_guest_room_quota(tx, client)
    contact_id = actor.user.id if actor and actor.user else None
    return create_room(tx, "deal", talent, visitor, contact_id=contact_id), token


def claim_room(tx: Transaction, actor: Actor, room_id: str, guest_token: str) -> Room:
    """Transfer a room from the guest that `guest_token` authenticates to the brand `actor`."""
    require_role(actor, "brand")
    room = rooms.rooms.get(tx, room_id, lock=True)
    if room and room.visitor_id == actor.account.id:
        return room
    try:
        guest = authenticate_actor(tx, guest_token).account
    except UnauthenticatedError:
        raise NotFoundError("room") from None
    if room is None or guest.role != "guest" or room.visitor_id != guest.id:
        raise NotFoundError("room")
    _require_unblocked_user(tx, room.host_id, actor.user)
    return transfer_room_to_brand(tx, room, actor.account, actor.user)


def claim_guest_rooms(tx: Transaction, account: Account, guest_id: str, user: User | None) -> None:
    """Transfer the deal rooms of `guest_id` to `account`, if it is an unblocked brand."""
    if account.role == "brand":
        for guest_room in rooms.list_account_rooms(tx, [guest_id])[::-1]:
            room = rooms.lock_room(tx, guest_room.id)
            is_claimable = room.guest and room.visitor_id == guest_id
            if is_claimable and not _is_user_blocked(tx, room.host_id, user):
                transfer_room_to_brand(tx, room, account, user)


def transfer_room_to_brand(
    tx: Transaction, room: Room, brand: Account, contact: User | None = None
) -> Room:
    """Make `brand` the visitor of a guest's room, and apply the effects that were deferred."""
    guest_id = room.get_account_id("visitor")
    existing_room = rooms.find_deal_room(tx, room.host_id, brand.id)
    rooms.rooms.update(
        tx, room, visitor_id=brand.id, guest=False, contact_id=contact.id if contact else None
    )
    rooms.panes.update(tx, rooms.get_pane(tx, room.id, "visitor"), account_id=brand.id)
    for decision in drafts.list_open_decisions(tx, room.id):
        if decision.account_id == guest_id:
            code = drafts.generate_reply_code(tx, brand.id)
            drafts.decisions.update(tx, decision, account_id=brand.id, code=code)
    if not rooms.list_account_rooms(tx, [guest_id], limit=1):
        revoke_credentials(tx, guest_id, "session", "token")
    append_receipt(tx, room.id, "visitor", f"Signed in as {brand.name}.")
    _apply_deferred_effects(tx, room)
    # A new email thread is a new deal, which may be for another client.
    if existing_room and room.listed and not room.tape and not find_room_lead(tx, room.id):
        create_merge_decision(tx, room, existing_room)
    emit_event(tx, UserActionRecorded(room))
    emit_event(tx, DealActivityRecorded(room))
    return room


def convert_guest_to_placeholder(tx: Transaction, room: Room) -> Account:
    """Turn the guest into a brand with no members, because the talent's side writes it terms."""
    guest = accounts.get_or_raise(tx, room.get_account_id("visitor"))
    rooms.rooms.update(tx, room, guest=False)
    drafts.delete_deferred_effects(tx, room.id, "offer", "decision")
    _apply_deferred_effects(tx, room)
    return accounts.update(tx, guest, role="brand")


def _apply_deferred_effects(tx: Transaction, room: Room) -> None:
    """Apply the room's deferred effects in order.

    Terms are evaluated again, because the mandate may have changed and the brand is now identified.
    """
    for effect in drafts.list_deferred_effects(tx, room.id):
        drafts.deferred_effects.delete(tx, effect)
        if effect.kind == "dispatch":
            route_waiting_dispatches(tx, room, [effect.data["id"]])
            continue
        terms, seq = Terms(**effect.data["terms"]), effect.data["seq"]
        request = DeskRequest(
            kind="offer" if effect.kind == "offer" else "quote",
            terms=terms,
            seq=seq,
            cited_seqs=effect.data.get("cited", {}),
        )
        if defer_unreleased_verdict(tx, room, request):
            continue
        if effect.kind == "offer":
            resolve_proposal(tx, room, terms, seq, effect.data["cited"])
            continue
        verdict = evaluate_proposal(tx, room, terms, seq)
        if verdict.verdict in ("escalate", "counter"):
            escalate_to_talent(tx, room, terms, seq, verdict.reason)
