"""Reading, setting and removing a room's deal mandate through the form and the API."""

from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_room,
    require_parties_not_deleted,
)
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.counters import send_counter
from zagent.actions.deals.deal_mandates import (
    apply_deal_mandate,
    get_last_proposed_package,
    remove_deal_mandate,
    require_signed_in_brand,
)
from zagent.actions.deals.dispatches import format_dispatch_receipt
from zagent.domain.core.errors import ConflictError, NotFoundError, ProblemError
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Value
from zagent.domain.mandates.deal_mandates import describe_deal_mandate
from zagent.domain.mandates.instructions import DealLimits, DealMandate
from zagent.domain.mandates.payment_terms import fill_standard_terms
from zagent.domain.mandates.pricing import calculate_price
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms, describe_differences, diff_terms
from zagent.store import mandates
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers


class DealMandateState(Value):
    """What the form displays. A submission carries it back, and is rejected if it is stale."""

    package: Terms
    deal_mandate: DealMandate | None = None
    ended_deal_mandate: DealMandate | None = None
    account_ask: int | None = None
    account_floor: int | None = None


def _authorize_host(
    tx: Transaction, actor: Actor, room_id: str, audit_action: str | None = None
) -> RoomAccess:
    access = authorize_room(tx, actor, room_id, audit_action)
    if access.side != "host" or access.room.kind != "deal":
        raise NotFoundError("room")
    return access


def _load_state(tx: Transaction, room: Room) -> DealMandateState:
    package, mandate = get_last_proposed_package(tx, room), mandates.find_room_mandate(tx, room)
    price = calculate_price(mandate, package) if mandate else None
    return DealMandateState(
        package=package,
        deal_mandate=room.instructions.deal_mandate,
        ended_deal_mandate=room.instructions.ended_deal_mandate,
        account_ask=price.ask if price else None,
        account_floor=price.floor if price else None,
    )


def find_deal_mandate_state(tx: Transaction, actor: Actor, room_id: str) -> DealMandateState | None:
    """Return the form's state, or None if `actor` cannot set a deal mandate in the room now."""
    try:
        return _load_state(tx, _authorize_host(tx, actor, room_id).room)
    except ProblemError:
        return None


def _require_same_package(shown: Terms, current: Terms) -> None:
    shown, current = shown.with_fee(None).remove_billing_terms(), current.remove_billing_terms()
    if differences := diff_terms(shown, current):
        raise ConflictError(
            "The package has changed, so nothing was saved. "
            f"{describe_differences(shown, current)}.",
            code="stale_package",
            differences=differences,
        )


def _require_same_limits(shown: DealMandateState, room: Room) -> None:
    current = room.instructions.deal_mandate
    if shown.deal_mandate != current:
        description = f"is now to {describe_deal_mandate(current)}" if current else "has ended"
        raise ConflictError(
            f"The deal mandate {description}, so nothing was saved.", code="stale_deal_mandate"
        )


def _require_same_state(shown: DealMandateState, current: DealMandateState, room: Room) -> None:
    _require_same_package(shown.package, current.package)
    _require_same_limits(shown, room)
    if shown.account_floor != current.account_floor:
        old_floor, new_floor = (
            "not set" if floor is None else format_money(floor, current.package.currency)
            for floor in (shown.account_floor, current.account_floor)
        )
        raise ConflictError(
            f"Your usual floor for this package was {old_floor} and is now {new_floor}, so "
            "nothing was saved.",
            code="stale_mandate",
        )


def get_deal_mandate(tx: Transaction, actor: Actor, room_id: str) -> DealMandate:
    deal_mandate = _authorize_host(tx, actor, room_id).room.instructions.deal_mandate
    if deal_mandate is None:
        raise NotFoundError("deal mandate")
    return deal_mandate


def set_deal_mandate(
    tx: Transaction,
    actor: Actor,
    room_id: str,
    limits: DealLimits,
    shown: DealMandateState | Terms | None = None,
    *,
    should_send_counter: bool = False,
) -> DealMandate:
    """Set `limits` for the package last proposed, unless `shown` is stale.

    With `should_send_counter`, the brand also gets the ask as the talent's counter.
    """
    access = _authorize_host(tx, actor, room_id, "set a deal mandate")
    access.require_permission("person")
    require_parties_not_deleted(tx, access)
    room = access.room
    state = _load_state(tx, room)
    if isinstance(shown, DealMandateState):
        _require_same_state(shown, state, room)
    elif shown:
        _require_same_package(shown, state.package)
    deal_mandate = DealMandate(
        terms=state.package.with_changes(fee=limits.ask), ask=limits.ask, floor=limits.floor
    )
    apply_deal_mandate(tx, access, deal_mandate)
    if should_send_counter:
        _send_ask(tx, access, deal_mandate.terms)
    return deal_mandate


def _send_ask(tx: Transaction, access: RoomAccess, terms: Terms) -> None:
    room = access.room
    require_signed_in_brand(room)
    terms = fill_standard_terms(mandates.find_room_mandate(tx, room), terms)
    open_decisions = drafts.list_open_decisions(tx, room.id)
    if any(decision.side == "visitor" and decision.terms == terms for decision in open_decisions):
        return  # The brand already has this counter.
    offer = offers.find_current_offer(tx, room)
    if offer and offer.terms == terms and not offer.countered_by:
        raise ConflictError(
            f"The offer is already at {format_money(terms.fee or 0, terms.currency)}, so there is "
            "no counter to send. Change the ask, or save without sending it.",
            code="unchanged_counter",
        )
    dispatch = send_counter(tx, access, terms)
    receipt_text = f"{format_dispatch_receipt(tx, room, dispatch)}: “{dispatch.text}”"
    append_receipt(tx, room.id, "host", receipt_text, sent=True, terms=terms, is_deal_ask=True)


def delete_deal_mandate(
    tx: Transaction, actor: Actor, room_id: str, shown: DealMandateState | None = None
) -> None:
    """Remove the deal mandate, unless `shown` is stale. It is a no-op if there is none."""
    access = _authorize_host(tx, actor, room_id, "removed a deal mandate")
    if shown:
        _require_same_limits(shown, access.room)
    remove_deal_mandate(tx, access)
