"""The read tools for action items, conversations and offers."""

from zagent.actions.core.authorization import Actor
from zagent.actions.queries import lists
from zagent.actions.queries.action_items import MAX_INVOICES, MAX_SCANNED_DEALS, load_action_items
from zagent.actions.queries.cards import Card
from zagent.actions.queries.queue_entries import describe_card
from zagent.actions.read_tools.results import ApiOnly, Quoted, Result, to_optional_money
from zagent.agents.read_tools import ListNeeds, ListOffers, ListRooms
from zagent.domain.deals.offer import format_status_label
from zagent.domain.terms.terms import summarize_terms
from zagent.store import rooms
from zagent.store.billing.payments import has_more_unfinished_bookings
from zagent.store.core.transaction import Transaction
from zagent.store.queries.dashboard import select_accessible_account_ids
from zagent.store.queries.offer_lists import ListedOffer, OfferFilter


def build_room_link(tx: Transaction, room_id: str) -> str:
    return f"{tx.settings.public_url}/dashboard/conversations/{room_id}"


def _build_need(
    kind: str, owner_name: str, counterpart_name: str | None, summary: str, link: str
) -> Result:
    return {
        "kind": kind,
        "for": Quoted(owner_name),
        "with": Quoted(counterpart_name),
        "summary": Quoted(summary),
        "link": link,
    }


def _build_card_need(tx: Transaction, card: Card) -> Result:
    counterpart_name = card.counterpart.name if card.counterpart else None
    link = build_room_link(tx, card.item.room_id)
    return _build_need(card.kind, card.owner.name, counterpart_name, describe_card(card), link) | {
        "since": card.item.created_at.date(),
        "recommendation": Quoted(card.advice.recommendation.text if card.advice else None),
        card.kind: ApiOnly(card.item),
    }


def list_needs(tx: Transaction, actor: Actor, call: ListNeeds) -> Result:
    """Page 1 also has the invoices and the steps of booked deals."""
    items = load_action_items(tx, actor, call.page, call.managed_only, max_step_count=None)
    public_url = tx.settings.public_url
    needs = [_build_card_need(tx, card) for card in items.cards.items]
    needs += [
        _build_need(
            "lead",
            card.account.name,
            card.lead.name,
            card.lead.subject,
            f"{public_url}/dashboard/leads",
        )
        for card in items.leads.items
    ]
    needs += [
        _build_need("step", owner.name, step.counterpart, step.text, public_url + step.path)
        | {"step": ApiOnly({"offer_id": step.offer.id, "text": step.text})}
        for step, owner in items.steps
    ]
    needs += [
        _build_need("invoice", row.talent.name, row.brand_name, row.text, public_url + row.path)
        | {"invoice": ApiOnly({"offer_id": row.invoice.offer_id, "text": row.text})}
        for row in items.invoices
    ]
    result: Result = {"needs": needs, "has_more": items.cards.has_more}
    account_ids = select_accessible_account_ids(
        lists.authorize_dashboard(tx, actor), lists.get_manager_id(actor, call.managed_only)
    )
    if len(items.invoices) == MAX_INVOICES or (
        call.page == 1 and has_more_unfinished_bookings(tx, account_ids, MAX_SCANNED_DEALS)
    ):
        result["cut"] = (
            f"Steps cover only the {MAX_SCANNED_DEALS} most recently changed unfinished deals, and "
            f"at most {MAX_INVOICES} invoices are listed."
        )
    return result


def list_rooms(tx: Transaction, actor: Actor, call: ListRooms) -> Result:
    """Page 1 of an unfiltered list starts with the home room."""
    conversations = lists.list_conversations(
        tx, actor, search=call.search, page=call.page, is_managed_only=call.managed_only
    )
    home_room = (
        rooms.find_hosted_room(tx, lists.authorize_dashboard(tx, actor).id, "home")
        if call.page == 1 and not call.search
        else None
    )
    deal_rooms = [
        {
            "id": ApiOnly(conversation.room_id),
            "kind": "deal",
            "stage": conversation.stage,
            "talent": Quoted(conversation.talent),
            "brand": Quoted(conversation.brand),
            "client_name": Quoted(conversation.summary.client_name),
            "package": Quoted(conversation.summary.package),
            "started_on": conversation.summary.started_on,
            "active_on": conversation.active_at.date(),
            "unread": conversation.unread,
            "link": build_room_link(tx, conversation.room_id),
        }
        for conversation in conversations.items
    ]
    own_rooms = [{"id": ApiOnly(home_room.id), "kind": home_room.kind}] if home_room else []
    return {"rooms": [*own_rooms, *deal_rooms], "has_more": conversations.has_more}


def _build_offer_row(tx: Transaction, row: ListedOffer) -> Result:
    offer, terms = row.offer, row.offer.terms
    return {
        "*": ApiOnly(offer),
        "talent": Quoted(row.talent),
        "brand": Quoted(row.brand),
        "status_label": format_status_label(offer.status),
        "is_demo": offer.is_demo,
        "fee": to_optional_money(terms.fee, terms.currency),
        "summary": Quoted(summarize_terms(terms)),
        "booked_on": offer.booked_at.date() if offer.booked_at else None,
        "link": build_room_link(tx, offer.room_id),
    }


def list_offers(tx: Transaction, actor: Actor, call: ListOffers) -> Result:
    manager_id = lists.get_manager_id(actor, call.managed_only)
    offer_filter = OfferFilter(call.group, call.search, manager_id=manager_id)
    offer_page = lists.list_offers(tx, actor, offer_filter, call.page)
    return {
        "offers": [_build_offer_row(tx, row) for row in offer_page.items],
        "has_more": offer_page.has_more,
    }
