"""Pane view models: the latest messages, their participants and the pending cards."""

from dataclasses import dataclass

from zagent.actions.accounts.accounts import get_public_talent
from zagent.actions.core.authorization import Actor, RoomAccess, authorize_room
from zagent.actions.core.model_selection import has_model
from zagent.actions.core.notifications import get_party_name
from zagent.actions.queries.cards import Card, CardItem, build_cards
from zagent.domain.conversations.views import Party
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Offer
from zagent.domain.desk.verdicts import QUOTE_VALIDITY, Round
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.rooms import Message, Room
from zagent.store import mandates, rooms
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import list_rounds
from zagent.store.queries.room_summaries import RoomSummary, load_room_summaries

MESSAGES_PAGE_SIZE = 50
_MAX_Z_LINK_ROOMS = 1000


@dataclass(frozen=True)
class PaneParticipants:
    """The display names of a pane's participants, from the reader's perspective."""

    room_id: str
    side: Side
    is_observing: bool
    """True if the talent is reading the brand's pane."""
    reader_id: str
    person: str
    talent: str
    agent: str
    mandate_version: int
    reader_user_id: str | None = None
    can_loosen: bool = False


@dataclass(frozen=True)
class MessageLog:
    participants: PaneParticipants
    messages: list[Message]
    has_older: bool


@dataclass(frozen=True)
class PaneViewModel:
    log: MessageLog
    room: Room
    cursor: int
    unread: bool
    awaiting_reply: bool
    has_model: bool
    operator_side: Side | None
    is_needed: bool
    """True if a decision or a draft is pending in the reader's own pane."""
    cards: list[Card]
    offer: Offer | None
    quote: Round | None
    """The desk's current quote, which the brand can accept with one click."""


def get_default_currency(mandate: Mandate | None) -> str:
    """Return the proposal form's initial currency.

    It is not private, because every quote shows it.
    """
    return mandate.currency if mandate else "USD"


def load_z_link_page(
    tx: Transaction, actor: Actor | None, handle: str
) -> tuple[Party, str, list[RoomSummary]]:
    """Return the talent with `handle`, their currency, and the actor's rooms with them."""
    talent = get_public_talent(tx, handle)
    deal_rooms = (
        rooms.list_deal_rooms(tx, talent.id, actor.account.id, _MAX_Z_LINK_ROOMS) if actor else []
    )
    room_ids = [room.id for room in deal_rooms]
    return (
        Party.from_account(talent),
        get_default_currency(mandates.find_current_mandate(tx, talent)),
        list(load_room_summaries(tx, room_ids).values()) if room_ids else [],
    )


def _build_participants(
    tx: Transaction, access: RoomAccess, visitor_pane: bool
) -> PaneParticipants:
    room = access.room
    side: Side = "visitor" if visitor_pane and room.visitor_id else access.side
    talent_name = get_party_name(tx, room, "host")
    return PaneParticipants(
        room.id,
        side,
        side != access.side,
        access.actor.account.id,
        get_party_name(tx, room, side),
        talent_name,
        "Your agent" if access.side == "host" and not access.grant else f"{talent_name}’s agent",
        access.account.mandate_version,
        access.attribution.user_id,
        access.has_permission("loosen"),
    )


def load_pane_participants(
    tx: Transaction, actor: Actor, room_id: str, visitor_pane: bool = False
) -> PaneParticipants:
    return _build_participants(tx, authorize_room(tx, actor, room_id), visitor_pane)


def load_message_log(
    tx: Transaction,
    actor: Actor,
    room_id: str,
    visitor_pane: bool = False,
    before: int | None = None,
) -> MessageLog:
    participants = load_pane_participants(tx, actor, room_id, visitor_pane)
    page_messages = rooms.list_visible_messages(
        tx, room_id, participants.side, MESSAGES_PAGE_SIZE + 1, before
    )
    return MessageLog(
        participants, page_messages[-MESSAGES_PAGE_SIZE:], len(page_messages) > MESSAGES_PAGE_SIZE
    )


def _find_current_quote(tx: Transaction, room: Room, log: MessageLog) -> Round | None:
    """Return the desk's last priced round, unless it expired or an offer message followed it."""
    deal_messages = [
        message for message in log.messages if message.kind == "verdict" or "offer" in message.data
    ]
    if not deal_messages or deal_messages[-1].kind != "verdict":
        return None
    for last_round in list_rounds(tx, room, limit=1):
        has_price = last_round.verdict.verdict == "counter" or last_round.verdict.listed
        if has_price and room.get_current_date(tx.now) - last_round.on <= QUOTE_VALIDITY:
            return last_round
    return None


def _list_pending_items(tx: Transaction, access: RoomAccess) -> list[CardItem]:
    """Return the pane's open decisions and drafts. A drafted answer replaces its decision."""
    pending_drafts = drafts.list_open_drafts(tx, access.room.id, access.side)
    drafted_decision_ids = {draft.decision_id for draft in pending_drafts}
    decisions = (
        decision
        for decision in drafts.list_open_decisions(tx, access.room.id)
        if decision.side == access.side
    )
    return [
        *(decision for decision in decisions if decision.id not in drafted_decision_ids),
        *pending_drafts,
    ]


def load_pane_view_model(
    tx: Transaction, actor: Actor, room_id: str, visitor_pane: bool = False
) -> PaneViewModel:
    access = authorize_room(tx, actor, room_id)
    log = load_message_log(tx, actor, room_id, visitor_pane)
    room, participants = access.room, log.participants
    pane = rooms.get_pane(tx, room_id, participants.side)
    offer = offers.find_current_offer(tx, room)
    pending_items = _list_pending_items(tx, access)
    is_in_outage = bool(log.messages) and log.messages[-1].kind == "outage"
    return PaneViewModel(
        log,
        room,
        cursor=log.messages[-1].seq if log.messages else 0,
        unread=pane.read_seq < pane.seq,
        awaiting_reply=pane.asked_seq > pane.answered_seq and not is_in_outage,
        has_model=has_model(tx, room),
        operator_side=actor.operator_side if actor.account.role == "operator" else None,
        is_needed=bool(pending_items),
        cards=[]
        if participants.is_observing
        else build_cards(tx, access.actor, pending_items, access.side),
        offer=offer,
        quote=_find_current_quote(tx, room, log)
        if access.side == "visitor" and not (pending_items or room.paused)
        else None,
    )
