"""Lists of leads and of blocked senders."""

from dataclasses import dataclass

from zagent.actions.core.authorization import Actor, authorize_account, require_role
from zagent.actions.queries.brand_history import map_lead_brand_histories
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import Lead, LeadState, SenderBlock
from zagent.domain.deals.brand_history import BrandHistory
from zagent.store.accounts import map_accounts_by_id
from zagent.store.channels import leads as lead_store
from zagent.store.channels import mail as mail_store
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.transaction import Transaction
from zagent.store.queries import dashboard

_QUEUE_PAGE_SIZE = 10


@dataclass(frozen=True)
class LeadCard:
    lead: Lead
    account: Account
    """The talent or, until it is assigned, the agency."""
    deals: list[tuple[str, Account]]
    """For a withheld email, the room id and talent of each deal that it can be routed to."""
    brand_history: BrandHistory | None


@dataclass(frozen=True)
class LeadListing:
    cards: Page[LeadCard]
    new_lead_count: int
    unanswered_room_ids: set[str]
    """The rooms whose first reply still awaits review."""
    roster: list[tuple[str, str]]
    """The handle and name of each talent to whom a new lead can be assigned."""


def _authorize_lead_access(tx: Transaction, actor: Actor) -> Account:
    require_role(actor, "talent", "agency")
    return authorize_account(tx, actor).account


def _build_lead_cards(tx: Transaction, account: Account, leads: list[Lead]) -> list[LeadCard]:
    histories = map_lead_brand_histories(tx, account, leads)
    group_ids = {lead.id: lead.group_id or "" for lead in leads if lead.source == "withheld"}
    group_leads = lead_store.list_group_leads(tx, set(group_ids.values()))
    accounts = map_accounts_by_id(
        tx, {lead.talent_id or lead.owner_id for lead in (*leads, *group_leads)}
    )
    return [
        LeadCard(
            lead,
            accounts[lead.talent_id or lead.owner_id],
            [
                (member.room_id, accounts[member.talent_id])
                for member in group_leads
                if member.room_id
                and member.talent_id
                and (member.group_id or member.id) == group_ids.get(lead.id)
            ],
            histories.get(lead.id),
        )
        for lead in leads
    ]


def paginate_waiting_leads(
    tx: Transaction, account: Account, page_number: int, manager_id: str | None
) -> Page[LeadCard]:
    """Return the leads in the queue of the authorized `account`, newest first."""
    if account.role == "brand":
        return Page([], page_number, False)
    query = dashboard.select_waiting_leads(account.role, account.id, manager_id)
    page = paginate_query(
        tx, query.order_by(mail_store.leads.c.id.desc()), page_number, _QUEUE_PAGE_SIZE
    )
    leads = [Lead(*row) for row in page.items]
    return page.with_items(_build_lead_cards(tx, account, leads) if leads else [])


def list_leads(tx: Transaction, actor: Actor, state: LeadState | None, page: int) -> LeadListing:
    """`state` defaults to `new` for an agency, and to `assigned` for a talent."""
    account = _authorize_lead_access(tx, actor)
    state = state or ("new" if account.role == "agency" else "assigned")
    lead_page = mail_store.paginate_leads(tx, account.id, state, page)
    leads = lead_page.items
    room_ids = [lead.room_id for lead in leads if lead.room_id]
    return LeadListing(
        lead_page.with_items(_build_lead_cards(tx, account, leads)),
        mail_store.count_new_leads(tx, account.id),
        mail_store.filter_rooms_awaiting_first_reply(tx, room_ids),
        mail_store.list_roster_handles_and_names(tx, account.id)
        if leads and state == "new"
        else [],
    )


def list_blocks(tx: Transaction, actor: Actor, page: int) -> Page[tuple[SenderBlock, Account]]:
    query = lead_store.select_visible_blocks(_authorize_lead_access(tx, actor).id)
    block_page = paginate_query(tx, query.order_by(lead_store.sender_blocks.c.id.desc()), page)
    blocks = [SenderBlock(*row) for row in block_page.items]
    owners = map_accounts_by_id(tx, {block.account_id for block in blocks})
    return block_page.with_items((block, owners[block.account_id]) for block in blocks)
