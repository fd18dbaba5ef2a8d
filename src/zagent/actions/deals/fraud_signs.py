"""The signs of fraud in a room's lead. With a serious one, only a person can accept terms."""

from collections.abc import Iterable

from zagent.domain.channels.fraud_signs import FraudSign, merge_fraud_signs
from zagent.domain.rooms.rooms import Room
from zagent.store.channels import leads as lead_store
from zagent.store.channels.mail import leads
from zagent.store.core.transaction import Transaction


def add_fraud_signs(tx: Transaction, room: Room, signs: Iterable[FraudSign]) -> None:
    """Add `signs` to the room's lead. A new one returns an answered lead to the queue."""
    new_signs = list(signs) if room.stage != "BOOKED" else []
    if new_signs and (lead := lead_store.find_room_lead(tx, room.id)):
        merged_signs = merge_fraud_signs(lead.signs, new_signs)
        if merged_signs != lead.signs:
            leads.update(tx, lead, signs=merged_signs, is_waiting=True)


def list_fraud_notes(tx: Transaction, room: Room) -> list[str]:
    """Return the reason to escalate terms that the desk would accept from this brand, if any."""
    party_leads = lead_store.list_party_leads(tx, room)
    signs = merge_fraud_signs(*(lead.serious_signs for lead in party_leads))
    sign_texts = " ".join(sign["text"] for sign in signs)
    return [f"This sender shows signs of fraud. {sign_texts}"] if signs else []
