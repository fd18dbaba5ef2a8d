"""Storing the ask and floor for the package in one room."""

from zagent.actions.core.authorization import RoomAccess
from zagent.actions.core.notifications import append_action_receipt
from zagent.actions.deals.instructions import save_instructions
from zagent.domain.core.errors import ConflictError
from zagent.domain.mandates.deal_mandates import (
    describe_deal_mandate,
    is_removal_a_loosening,
    is_setting_a_loosening,
)
from zagent.domain.mandates.instructions import DealMandate
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms, get_term_label
from zagent.store import mandates
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.deals.proposals import find_last_proposed_terms


def get_last_proposed_package(tx: Transaction, room: Room) -> Terms:
    """Return the last proposed terms without their fee. Raise if they cannot be given limits."""
    offer = offers.find_current_offer(tx, room)
    if offer and offer.stage == "BOOKED" and not offer.is_finished:
        raise ConflictError("This deal is booked, so it takes no deal mandate.", code="booked")
    terms = find_last_proposed_terms(tx, room)
    if terms is None:
        raise ConflictError(
            "A deal mandate is for a package, and none has been proposed in this deal yet.",
            code="no_package",
        )
    if missing_terms := [name for name in terms.list_missing_terms() if name != "fee"]:
        labels = ", ".join(get_term_label(name).lower() for name in missing_terms)
        raise ConflictError(
            f"A deal mandate needs a complete package, and the last proposal lacks: {labels}.",
            code="no_package",
            missing=missing_terms,
        )
    return terms.model_copy(update={"fee": None})


def require_signed_in_brand(room: Room) -> None:
    """Reject a counter to a guest, whose acceptance would write an offer before sign-in."""
    if room.guest:
        raise ConflictError(
            "The brand has not signed in, so it cannot be sent a counter. Save a deal mandate on "
            "the Offer tab, and your agent quotes its ask from the brand's next message.",
            code="guest",
        )


def _format_author(access: RoomAccess) -> str:
    attribution = access.attribution
    return f" by {attribution.label}" if attribution.is_delegated else ""


def _save_deal_mandate(
    tx: Transaction, access: RoomAccess, deal_mandate: DealMandate | None
) -> None:
    instructions = access.room.instructions.with_deal_mandate(deal_mandate)
    if access.has_permission("loosen"):
        instructions = instructions.with_owner_deal_mandate(deal_mandate)
    save_instructions(tx, access.room, instructions)


def apply_deal_mandate(tx: Transaction, access: RoomAccess, deal_mandate: DealMandate) -> None:
    """Store `deal_mandate` and append a receipt. A loosening needs the `loosen` permission."""
    room = access.room
    access.require_permission("person")
    if deal_mandate == room.instructions.deal_mandate:
        return
    mandate, today = mandates.find_room_mandate(tx, room), room.get_current_date(tx.now)
    if is_setting_a_loosening(mandate, room.instructions, deal_mandate, today):
        access.require_permission("loosen")
    _save_deal_mandate(tx, access, deal_mandate)
    text = (
        f"Deal mandate set{_format_author(access)}: {describe_deal_mandate(deal_mandate)}. "
        "The brand is never told the floor."
    )
    limits = {"ask": deal_mandate.ask, "floor": deal_mandate.floor}
    append_action_receipt(tx, access, text, deal_mandate=limits)


def remove_deal_mandate(tx: Transaction, access: RoomAccess) -> None:
    """Remove the deal mandate, or the floor that an ended one left, and append a receipt."""
    room, instructions = access.room, access.room.instructions
    access.require_permission("person")
    removed = instructions.deal_mandate or instructions.ended_deal_mandate
    if removed is None:
        return
    if is_removal_a_loosening(mandates.find_room_mandate(tx, room), instructions, removed):
        access.require_permission("loosen")
    _save_deal_mandate(tx, access, None)
    text = (
        f"Deal mandate removed{_format_author(access)}. It was to {describe_deal_mandate(removed)}."
    )
    append_action_receipt(tx, access, text, deal_mandate=None)
