"""MCP tool results. Fields are listed explicitly, so private data is not exposed."""

from typing import Any, Literal

from zagent.actions.billing.progress import authorize_booking, build_payment_path
from zagent.actions.channels.links import build_room_path
from zagent.actions.core.authorization import (
    Actor,
    authorize_room,
    authorize_room_row,
    require_role,
)
from zagent.actions.core.notifications import get_party_name
from zagent.actions.deals.amendments import build_amendment_path
from zagent.domain.core.values import get_other_side
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.web.api.schemas import ResponseSchema

JsonObject = dict[str, Any]


class Handover(ResponseSchema):
    """The link signs nobody in: the person opens it in their own browser."""

    done: Literal[False]
    message: str
    link: str


def _build_handover(tx: Transaction, path: str, action_description: str) -> Handover:
    """Build a result that directs the user to perform an action themselves at `path`."""
    message = (
        f"Nothing was changed. Only your person can {action_description}: give them this link."
    )
    return Handover(done=False, message=message, link=tx.settings.public_url + path)


def build_approval_handover(tx: Transaction, actor: Actor, offer_id: str) -> Handover:
    access, offer = authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    if offer.amendment:
        return _build_handover(tx, build_amendment_path(offer_id), "approve an amendment")
    return _build_handover(tx, build_room_path(access.room), "approve an offer")


def build_amendment_handover(tx: Transaction, offer_id: str) -> Handover:
    return _build_handover(tx, build_amendment_path(offer_id), "send the brand an amendment")


def build_payment_handover(tx: Transaction, actor: Actor, offer_id: str) -> Handover:
    authorize_booking(tx, actor, offer_id)
    return _build_handover(tx, build_payment_path(offer_id), "pay, or move a booked deal on")


def build_draft_handover(tx: Transaction, actor: Actor, room_id: str) -> Handover:
    authorize_room(tx, actor, room_id)
    return _build_handover(
        tx, f"/dashboard/conversations/{room_id}", "send a draft or answer a decision"
    )


def build_mandate_handover(tx: Transaction, actor: Actor) -> Handover:
    require_role(actor, "talent", "agency")
    path = "/agency/roster" if actor.account.role == "agency" else "/dashboard/mandate"
    return _build_handover(tx, path, "change a mandate")


def load_room_summary(tx: Transaction, actor: Actor, room_id: str) -> JsonObject:
    access = authorize_room(tx, actor, room_id)
    room = access.room
    if room.kind != "deal":
        return {"id": room.id, "kind": room.kind}
    return {
        "id": room.id,
        "kind": room.kind,
        "with": get_party_name(tx, room, get_other_side(access.side)),
        "stage": room.stage,
        "offer_id": room.offer_id,
    }
