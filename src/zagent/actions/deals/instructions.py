"""Recording the talent's answers as instructions that bind the desk for the rest of the deal."""

from zagent.actions.core.notifications import send_notification
from zagent.domain.mandates.breaches import list_clause_keys
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store import rooms
from zagent.store.core.transaction import Transaction


def save_instructions(tx: Transaction, room: Room, instructions: DealInstructions) -> None:
    if instructions != room.instructions:
        rooms.rooms.update(tx, room, instructions=instructions)


def record_talent_counter(tx: Transaction, room: Room, terms: Terms) -> None:
    save_instructions(tx, room, room.instructions.with_counter(terms, list_clause_keys(terms)))


def record_talent_acceptance(tx: Transaction, room: Room, terms: Terms) -> None:
    save_instructions(tx, room, room.instructions.with_acceptance(terms, list_clause_keys(terms)))


def record_talent_decline(tx: Transaction, room: Room, terms: Terms) -> None:
    save_instructions(tx, room, room.instructions.with_decline(terms))


def derive_instructions(room: Room, terms: Terms) -> DealInstructions:
    """Return the instructions that remain once the brand has proposed `terms`."""
    if room.instructions.deal_mandate is None or set(terms.list_missing_terms()) - {"fee"}:
        return room.instructions
    return room.instructions.with_package(terms)


def end_deal_mandate_if_package_changed(tx: Transaction, room: Room, terms: Terms) -> None:
    had_deal_mandate = room.instructions.deal_mandate is not None
    save_instructions(tx, room, derive_instructions(room, terms))
    if had_deal_mandate and room.instructions.deal_mandate is None:
        text = "The brand changed the package, so your ask and floor for this deal have ended."
        send_notification(tx, room, "host", text)
