"""The action items and leads of an account, as one flat list."""

from dataclasses import dataclass
from datetime import datetime

from zagent.actions.core.authorization import Actor
from zagent.actions.core.brand_people import map_contact_addresses
from zagent.actions.queries.action_items import load_action_items
from zagent.actions.queries.cards import Card
from zagent.actions.queries.leads import LeadCard
from zagent.actions.queries.lists import authorize_dashboard
from zagent.domain.billing.fulfilment import Step
from zagent.domain.deals.drafts import Draft
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import describe_differences, summarize_terms
from zagent.store.channels import mail
from zagent.store.core.transaction import Transaction
from zagent.store.queries.dashboard import map_rows_by_id
from zagent.store.rooms import rooms


@dataclass(frozen=True)
class Sender:
    name: str
    email: str | None


@dataclass(frozen=True)
class QueueEntry:
    kind: str
    id: str
    room_id: str | None
    account_handle: str
    account_name: str
    sender: Sender | None
    text: str
    created_at: datetime
    step: Step | None = None
    lead_card: LeadCard | None = None
    draft: Draft | None = None


def describe_card(card: Card) -> str:
    item = card.item
    if not isinstance(item, Offer):
        return item.text
    if item.amendment:
        return f"Amendment: {describe_differences(item.terms, item.amendment.terms)}"
    return summarize_terms(item.terms)


def _build_card_entry(card: Card, address: str | None) -> QueueEntry:
    item = card.item
    return QueueEntry(
        card.kind,
        item.id,
        item.room_id,
        card.owner.handle,
        card.owner.name,
        Sender(card.counterpart.name, address) if card.counterpart else None,
        describe_card(card),
        item.created_at,
        draft=item if isinstance(item, Draft) else None,
    )


def list_queue_entries(
    tx: Transaction, actor: Actor, page: int, is_managed_only: bool
) -> tuple[list[QueueEntry], bool]:
    """Return a page of entries, and whether another page follows."""
    account = authorize_dashboard(tx, actor)
    action_items = load_action_items(tx, actor, page, is_managed_only, max_step_count=None)
    cards, steps = action_items.cards, action_items.steps
    room_ids = [
        *(card.item.room_id for card in cards.items if card.side == "host"),
        *(step.offer.room_id for step, owner in steps if owner.role == "talent"),
        *(pending.invoice.room_id for pending in action_items.invoices),
    ]
    contact_addresses = map_contact_addresses(tx, map_rows_by_id(tx, rooms, room_ids).values())
    # A guest has no contact, only the address of its thread.
    addresses = mail.map_visitor_addresses(tx, room_ids) | contact_addresses
    entries = [_build_card_entry(card, addresses.get(card.item.room_id)) for card in cards.items]
    entries += [
        QueueEntry(
            "step",
            step.offer.id,
            step.offer.room_id,
            owner.handle,
            owner.name,
            Sender(step.counterpart, addresses.get(step.offer.room_id)),
            step.text,
            step.offer.updated_at,
            step=step.step,
        )
        for step, owner in steps
    ]
    entries += [
        QueueEntry(
            "unconfirmed_email",
            email.id,
            None,
            account.handle,
            account.name,
            Sender(email.sender, email.sender),
            email.question,
            email.created_at,
        )
        for email in action_items.unconfirmed_emails
    ]
    entries += [
        QueueEntry(
            "invoice",
            pending.invoice.id,
            pending.invoice.room_id,
            pending.talent.handle,
            pending.talent.name,
            Sender(pending.brand_name, addresses.get(pending.invoice.room_id)),
            pending.text,
            pending.invoice.created_at,
        )
        for pending in action_items.invoices
    ]
    entries += [
        QueueEntry(
            "lead",
            card.lead.id,
            card.lead.room_id,
            card.account.handle,
            card.account.name,
            Sender(card.lead.name, card.lead.address),
            card.lead.subject,
            card.lead.created_at,
            lead_card=card,
        )
        for card in action_items.leads.items
    ]
    return entries, cards.has_more
