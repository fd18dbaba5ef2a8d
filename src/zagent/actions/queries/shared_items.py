"""The action items of deals that the caller signs for without being a member of the brand."""

from zagent.actions.core.authorization import Actor
from zagent.actions.queries.billing import PendingStep, list_pending_steps
from zagent.actions.queries.cards import Card, CardItem, build_cards
from zagent.actions.rooms.rooms import list_actor_shared_rooms
from zagent.domain.rooms.participants import list_person_ids
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.queries import batches, dashboard


def load_shared_action_items(tx: Transaction, actor: Actor) -> tuple[list[Card], list[PendingStep]]:
    """Return the cards and steps that wait on the brand in the rooms that name the actor's user."""
    shared_room_ids = list_actor_shared_rooms(tx, actor)
    if not (shared_room_ids and actor.user):
        return [], []
    named_rooms = {
        room.id: room
        for room in batches.load_rooms_by_id(tx, shared_room_ids).values()
        if (room.signer_id or room.contact_id) in list_person_ids(room.id, actor.user)
        and room.visitor_id != actor.account.id
    }
    if not named_rooms:
        return [], []
    offer_ids = [room.offer_id for room in named_rooms.values() if room.offer_id]
    items: list[CardItem] = [
        offer
        for offer in dashboard.map_rows_by_id(tx, offers.offers, offer_ids).values()
        if (offer.stage == "AWAITING_APPROVAL" and "visitor" not in offer.approved_by)
        or (offer.amendment and "visitor" not in offer.amendment.approved_by)
    ]
    items += dashboard.list_open_visitor_decisions(tx, list(named_rooms))
    brand_ids = [room.get_account_id("visitor") for room in named_rooms.values()]
    steps = [
        step
        for step in list_pending_steps(tx, brand_ids, "visitor")
        if step.offer.room_id in named_rooms
    ]
    return build_cards(tx, actor, items, "visitor"), steps
