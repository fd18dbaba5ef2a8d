"""The action items of an account or, for an agency, of its whole roster."""

from dataclasses import dataclass, field, replace
from typing import Any

from zagent.actions.core.authorization import Actor
from zagent.actions.queries.billing import PendingStep, list_pending_steps
from zagent.actions.queries.cards import Card, build_cards
from zagent.actions.queries.invoices import PendingInvoice, list_pending_invoices
from zagent.actions.queries.leads import LeadCard, paginate_waiting_leads
from zagent.actions.queries.lists import authorize_dashboard, get_manager_id
from zagent.actions.queries.shared_items import load_shared_action_items
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.handovers import UNCONFIRMED_EMAIL_LIFETIME, UnconfirmedEmail
from zagent.store.agencies import roster
from zagent.store.channels.handovers import list_unconfirmed_emails
from zagent.store.channels.mail import list_roster_handles_and_names
from zagent.store.core.paging import Page
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.queries import batches, dashboard

_TABLES_BY_KIND: dict[str, RowMapper[Any]] = {
    "decision": drafts.decisions,
    "draft": drafts.drafts,
    "offer": offers.offers,
}
MAX_SCANNED_DEALS, _MAX_DISPLAYED_STEPS = 100, 8
_MAX_DISPLAYED_INVITATIONS = 5
MAX_INVOICES = 50


@dataclass(frozen=True)
class ActionItems:
    cards: Page[Card]
    leads: Page[LeadCard]
    steps: list[tuple[PendingStep, Account]]
    """The pending steps of booked deals, each with the responsible account."""
    requesting_agencies: list[tuple[str, str]]
    failed_invitations: list[roster.Member] = field(default_factory=list)
    invoices: list[PendingInvoice] = field(default_factory=list)
    unconfirmed_emails: list[UnconfirmedEmail] = field(default_factory=list)
    roster: list[tuple[str, str]] = field(default_factory=list)
    """The handle and name of each talent, if an unconfirmed email needs one."""


def _list_unconfirmed_emails(tx: Transaction, actor: Actor) -> list[UnconfirmedEmail]:
    """Only the user whom an email claims to be from sees it, and only in their own account."""
    if actor.user is None or actor.acting_for:
        return []
    return [
        email
        for email in list_unconfirmed_emails(tx, actor.user.id)
        if email.account_id == actor.account.id
        and email.created_at > tx.now - UNCONFIRMED_EMAIL_LIFETIME
    ]


def load_action_items(
    tx: Transaction,
    actor: Actor,
    page: int = 1,
    is_managed_only: bool = False,
    max_step_count: int | None = _MAX_DISPLAYED_STEPS,
) -> ActionItems:
    manager_id = get_manager_id(actor, is_managed_only)
    account = authorize_dashboard(tx, actor)
    side = dashboard.get_side_for_role(account.role)
    pending_page = dashboard.paginate_pending_items(tx, account, page, manager_id)
    items: dict[str, Any] = {}
    for kind, rows in _TABLES_BY_KIND.items():
        items |= dashboard.map_rows_by_id(
            tx, rows, (row.id for row in pending_page.items if row.kind == kind)
        )
    cards = build_cards(tx, actor, [items[row.id] for row in pending_page.items], side)
    leads = paginate_waiting_leads(tx, account, page, manager_id)
    pending_page = replace(pending_page, has_more=pending_page.has_more or leads.has_more)
    if page > 1:
        return ActionItems(pending_page.with_items(cards), leads, [], [])

    shared_cards, shared_steps = ([], []) if manager_id else load_shared_action_items(tx, actor)
    cards += shared_cards
    steps = list_pending_steps(
        tx, dashboard.select_accessible_account_ids(account, manager_id), side, MAX_SCANNED_DEALS
    )[:max_step_count]
    steps += shared_steps
    owners = batches.load_accounts_by_id(tx, {step.account_id for step in steps})
    agency_requests = [] if actor.acting_for else dashboard.list_requesting_agencies(tx, account.id)
    owned_steps = [(step, owners[step.account_id]) for step in steps]
    failed_invitations = (
        roster.list_members_with_failed_invitation(
            tx,
            dashboard.select_accessible_account_ids(account, manager_id),
            _MAX_DISPLAYED_INVITATIONS,
        )
        if account.role == "agency"
        else []
    )
    talent_ids = dashboard.select_accessible_account_ids(account, manager_id)
    invoices = list_pending_invoices(tx, talent_ids, MAX_INVOICES) if side == "host" else []
    emails = _list_unconfirmed_emails(tx, actor)
    needs_roster = any(email.needs_talent for email in emails)
    return ActionItems(
        pending_page.with_items(cards),
        leads,
        owned_steps,
        agency_requests,
        failed_invitations,
        invoices,
        unconfirmed_emails=emails,
        roster=list_roster_handles_and_names(tx, account.id) if needs_roster else [],
    )
