"""View models for a single card and for the deal panel beside a room's chat."""

from dataclasses import dataclass
from typing import Any, Literal

from zagent.actions.campaigns.budgets import DealBudget, find_deal_budget
from zagent.actions.core.authorization import (
    Actor,
    authorize_room,
    authorize_room_row,
    has_deleted_party,
)
from zagent.actions.deals.reply_drafts import find_reply_draft
from zagent.actions.queries.cards import Card, build_cards
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.conversations.views import Party
from zagent.domain.core.errors import ConflictError
from zagent.domain.core.values import Side
from zagent.domain.deals.confirmations import Confirmation
from zagent.domain.deals.drafts import Draft
from zagent.domain.deals.offer import Offer, OfferVersion
from zagent.domain.desk.verdicts import Round
from zagent.store import mandates
from zagent.store.accounts import accounts
from zagent.store.billing.payments import load_progress
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import list_rounds
lazy from zagent.actions.deals.amendments import require_amendable
lazy from zagent.actions.queries.panes import PaneViewModel, get_default_currency

CardKind = Literal["decision", "draft", "offer"]
_TABLES_BY_KIND: dict[str, RowMapper[Any]] = {
    "decision": drafts.decisions,
    "draft": drafts.drafts,
    "offer": offers.offers,
}


@dataclass(frozen=True)
class DealViewModel:
    side: Side
    talent: Party
    brand: Party
    card: Card | None
    """The card of the room's current offer."""
    versions: list[OfferVersion]
    """The versions up to the current one, so without a later amendment."""
    earlier: list[Offer]
    last_round: Round | None
    currency: str
    held: set[str]
    """The kinds of effect that are deferred until the guest signs in."""
    budget: DealBudget | None
    approvers: dict[Side, Attribution]
    has_deleted_party: bool
    is_payment_offered: bool


def find_open_card(tx: Transaction, actor: Actor, kind: CardKind, item_id: str) -> Card | None:
    """Return the card for `item_id`, or None if the item is no longer open."""
    access, item = authorize_room_row(tx, actor, _TABLES_BY_KIND[kind], item_id, kind)
    is_open = item.is_open or item.amendment if isinstance(item, Offer) else item.state == "open"
    return build_cards(tx, access.actor, [item], access.side)[0] if is_open else None


def find_replacement_card(
    tx: Transaction, actor: Actor, draft_id: str
) -> tuple[Draft, Card] | None:
    """Return the discarded reply `draft_id`, with the card of the reply that replaced it."""
    access, draft = authorize_room_row(tx, actor, drafts.drafts, draft_id, "draft")
    replacement = find_reply_draft(tx, access.room) if draft.kind == "reply" else None
    return (draft, build_cards(tx, actor, [replacement], "host")[0]) if replacement else None


def find_counterable_card(
    tx: Transaction, actor: Actor, kind: CardKind, item_id: str
) -> Card | None:
    """Return the card for `item_id` or, if newer terms have replaced it, the card for those."""
    if card := find_open_card(tx, actor, kind, item_id):
        return card
    access, item = authorize_room_row(tx, actor, _TABLES_BY_KIND[kind], item_id, kind)
    if isinstance(item, Offer) or item.state != "withdrawn":
        return None
    for decision in drafts.list_open_decisions(tx, access.room.id):
        if decision.terms and decision.side == access.side:
            return find_open_card(tx, actor, "decision", decision.id)
    offer_id = access.room.offer_id
    return find_open_card(tx, actor, "offer", offer_id) if offer_id else None


def find_confirmation(
    tx: Transaction, actor: Actor, kind: CardKind, item_id: str
) -> Confirmation | None:
    """Return the confirmation of an open item, or None if the item has no terms."""
    if (card := find_open_card(tx, actor, kind, item_id)) is None:
        raise ConflictError(f"This {kind} is no longer open.", code="closed")
    return card.confirmation


def load_amendment_card(tx: Transaction, actor: Actor, offer_id: str) -> Card:
    """Return the card of a booked offer that can be amended, with any pending amendment."""
    access, offer = authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    if not offer.amendment:
        require_amendable(tx, access.room, offer)
    return build_cards(tx, access.actor, [offer], access.side)[0]


def load_deal_view_model(tx: Transaction, actor: Actor, pane: PaneViewModel) -> DealViewModel:
    access = authorize_room(tx, actor, pane.room.id)
    room, room_offers = access.room, offers.list_room_offers(tx, access.room.id)
    offer = pane.offer
    return DealViewModel(
        access.side,
        Party.from_account(accounts.get_or_raise(tx, room.host_id)),
        Party.from_account(accounts.get_or_raise(tx, room.get_account_id("visitor"))),
        card=build_cards(tx, access.actor, [offer], access.side)[0] if offer else None,
        versions=offers.list_offer_versions(tx, offer.id)[: offer.version] if offer else [],
        earlier=[row for row in room_offers if row.id != room.offer_id],
        last_round=next(iter(list_rounds(tx, room, limit=1)), None),
        currency=get_default_currency(mandates.find_room_mandate(tx, room)),
        held={row.kind for row in drafts.list_deferred_effects(tx, room.id)}
        if room.guest
        else set(),
        budget=find_deal_budget(tx, actor, room.id),
        approvers=offers.map_approvers_by_side(tx, offer) if offer else {},
        has_deleted_party=has_deleted_party(tx, room),
        is_payment_offered=bool(
            offer and offer.booked_at and load_progress(tx, offer).is_payment_offered
        ),
    )
