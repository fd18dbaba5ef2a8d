"""Card view models: a decision, draft or offer with the context needed to answer it."""

from collections.abc import Sequence
from dataclasses import dataclass

from zagent.actions.campaigns.budgets import compute_amendment_warnings, compute_budget_warnings
from zagent.actions.core.authorization import AccountAccess, Actor
from zagent.actions.core.brand_people import can_sign_for_brand
from zagent.domain.conversations.views import Party
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.amendment_blockers import evaluate_amendment_blockers
from zagent.domain.deals.blockers import BookingBlockers, evaluate_booking_blockers
from zagent.domain.deals.confirmations import Confirmation
from zagent.domain.deals.drafts import Decision, Draft
from zagent.domain.deals.offer import Offer
from zagent.domain.mandates.breaches import Breach
from zagent.domain.mandates.mentions import has_restricted_names, list_mention_breaches
from zagent.domain.mandates.recommendations import Recommendation, build_recommendation
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.queries.brand_texts import load_brand_texts
lazy from zagent.store.queries import batches, dashboard

CardItem = Decision | Draft | Offer


@dataclass(frozen=True)
class Advice:
    """Derived from the mandate, so it must be shown only to the talent's side."""

    recommendation: Recommendation
    blockers: BookingBlockers
    unexcepted_breaches: list[Breach]
    is_recommended_counter_a_concession: bool


@dataclass(frozen=True)
class Card:
    item: CardItem
    side: Side
    owner: Party
    counterpart: Party | None
    advice: Advice | None
    can_approve: bool
    """False for an agency whose grant does not allow approving these terms."""
    confirmation: Confirmation | None
    """None if the item has no open terms."""
    can_loosen: bool
    can_sign: bool = True
    """False for an offer that the reader may not approve or reject for the brand."""

    @property
    def can_send(self) -> bool:
        """False for an agency whose grant does not allow releasing this draft."""
        if isinstance(self.item, Draft) and self.item.answer == "accept":
            return self.can_approve
        return self.can_loosen or not (self.advice and self.advice.blockers.is_concession)

    @property
    def kind(self) -> str:
        return type(self.item).__name__.lower()

    @property
    def warnings_digest(self) -> str | None:
        return self.confirmation.warnings_digest if self.confirmation else None


def _map_open_terms(tx: Transaction, items: Sequence[CardItem]) -> dict[str, Terms]:
    """Return the terms that answering each item would agree to, by item id."""
    decision_ids = {
        item.id: item.decision_id
        for item in items
        if isinstance(item, Draft) and item.decision_id and item.answer == "accept"
    }
    decisions = (
        dashboard.map_rows_by_id(tx, drafts.decisions, decision_ids.values())
        if decision_ids
        else {}
    )
    terms_by_id = {
        item.id: decisions[decision_ids[item.id]].terms if item.id in decision_ids else item.terms
        for item in items
        # The desk decided a reply's terms, and checks them again at its release.
        if (item.is_open if isinstance(item, Offer) else item.kind != "reply")
    }
    terms_by_id |= {
        item.id: item.amendment.terms
        for item in items
        if isinstance(item, Offer) and item.amendment
    }
    return {item_id: terms for item_id, terms in terms_by_id.items() if terms}


def _map_amended_offers(tx: Transaction, items: Sequence[CardItem]) -> dict[str, Offer]:
    """Return the booked offer that each amendment or renewal would change, by item id."""
    offer_ids = {
        item.id: item.offer_id for item in items if isinstance(item, Draft) and item.offer_id
    }
    renewed = dashboard.map_rows_by_id(tx, offers.offers, offer_ids.values()) if offer_ids else {}
    return {
        **{item_id: renewed[offer_id] for item_id, offer_id in offer_ids.items()},
        **{item.id: item for item in items if isinstance(item, Offer) and item.amendment},
    }


def _can_approve(access: AccountAccess, advice: Advice | None) -> bool:
    needs_loosen = advice and (advice.unexcepted_breaches or advice.blockers.is_below_owner_minimum)
    return access.has_permission("approve") and (
        not needs_loosen or access.has_permission("loosen")
    )


def build_cards(tx: Transaction, actor: Actor, items: Sequence[CardItem], side: Side) -> list[Card]:
    """Build a card for each of `items`, which the caller has authorized.

    The query count does not depend on the item count. `side` is the reader's side for offers.
    Decisions and drafts have their own `side`.
    """
    if not items:
        return []
    rooms = batches.load_rooms_by_id(tx, {item.room_id for item in items})
    account_ids = {
        room.get_account_id(party_side) for room in rooms.values() for party_side in room.sides
    }
    parties_by_id = batches.load_accounts_by_id(tx, account_ids)
    terms_by_id = _map_open_terms(tx, items)
    amended_offers = _map_amended_offers(tx, items)
    open_items = [item for item in items if item.id in terms_by_id]

    def get_item_side(item: CardItem) -> Side:
        return side if isinstance(item, Offer) else item.side

    talent_ids = {
        rooms[item.room_id].host_id for item in open_items if get_item_side(item) == "host"
    }
    mandates = batches.load_mandates_by_talent(tx, talent_ids) if talent_ids else {}
    commitments_by_talent_id = (
        batches.load_commitments_by_talent(tx, talent_ids, tx.now.date()) if talent_ids else {}
    )
    restricted_room_ids = [
        room.id
        for room in rooms.values()
        if room.host_id in talent_ids
        and has_restricted_names(
            room.mandate or mandates.get(room.host_id),
            commitments_by_talent_id.get(room.host_id, []),
        )
    ]
    brand_texts = load_brand_texts(tx, restricted_room_ids)
    is_agency = actor.account.role == "agency"
    host_ids = {room.host_id for room in rooms.values()}
    grants = batches.load_grants_by_talent(tx, actor.account.id, host_ids) if is_agency else {}
    brand_deals = {
        item.id: (item.room_id, terms_by_id[item.id])
        for item in open_items
        if get_item_side(item) == "visitor"
        and not isinstance(item, Draft)
        and item.id not in amended_offers
    }
    budget_warnings = compute_budget_warnings(tx, actor, brand_deals)
    budget_warnings |= compute_amendment_warnings(tx, actor, amended_offers.values())
    unsent_counters = {
        (draft.room_id, draft.side) for draft in drafts.list_open_counter_drafts(tx, list(rooms))
    }

    def build_advice(item: CardItem, room: Room, terms: Terms) -> Advice:
        # A scripted room must not see the real account's commitments.
        commitments = [] if room.tape else commitments_by_talent_id.get(room.host_id, [])
        mandate = room.mandate or mandates.get(room.host_id)
        brand, today = parties_by_id[room.get_account_id("visitor")], room.get_current_date(tx.now)
        texts = brand_texts[room.id]
        mentions = list_mention_breaches(mandate, commitments, terms, brand, today, texts)
        if offer := amended_offers.get(item.id):
            blockers = evaluate_amendment_blockers(
                mandate,
                commitments,
                room.get_deal_instructions(offer.id),
                offer,
                terms,
                brand,
                today,
            )
        else:
            blockers = evaluate_booking_blockers(
                mandate, commitments, terms, brand, today, room.instructions, mentions
            )
        excepted_rules = (item.amendment or item).excepted_rules if isinstance(item, Offer) else ()
        recommendation = build_recommendation(
            mandate, terms, brand.name, today, room.instructions, mentions
        )
        counter_blockers = recommendation.terms and evaluate_booking_blockers(
            mandate, commitments, recommendation.terms, brand, today, room.instructions, mentions
        )
        return Advice(
            recommendation,
            blockers,
            blockers.list_breaches_outside(excepted_rules),
            bool(counter_blockers and counter_blockers.is_concession),
        )

    def build_card(item: CardItem, room: Room) -> Card:
        item_side = get_item_side(item)
        owner, counterpart = (
            parties_by_id[room.get_account_id(party_side)]
            for party_side in (item_side, get_other_side(item_side))
        )
        advice = confirmation = None
        if terms := terms_by_id.get(item.id):
            advice = build_advice(item, room, terms) if item_side == "host" else None
            confirmation = Confirmation(
                counterpart.name,
                terms,
                advice.blockers if advice else None,
                budget_warnings.get(item.id),
                isinstance(item, Offer)
                and item.is_open
                and (room.id, item_side) in unsent_counters,
            )
        access = AccountAccess(actor, owner, grants.get(owner.id))
        return Card(
            item,
            item_side,
            Party.from_account(owner),
            Party.from_account(counterpart) if room.kind == "deal" else None,
            advice,
            _can_approve(access, advice),
            confirmation,
            access.has_permission("loosen"),
            not (isinstance(item, Offer) and item_side == "visitor")
            or can_sign_for_brand(tx, room, actor.user, actor.account.id == room.visitor_id),
        )

    return [build_card(item, rooms[item.room_id]) for item in items]
