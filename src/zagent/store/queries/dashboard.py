"""Cross-room queries for the dashboard: pending items and conversations."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.handovers import UNCONFIRMED_EMAIL_LIFETIME
from zagent.domain.core.values import Role, Side
from zagent.domain.deals.drafts import Decision
from zagent.domain.deals.offer import Stage
from zagent.store.accounts import accounts, grants
from zagent.store.billing.invoices import invoices, select_actionable_invoices
from zagent.store.channels.handovers import unconfirmed_emails
from zagent.store.channels.mail import leads
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.deals.drafts import decisions, drafts
from zagent.store.deals.offers import offers
from zagent.store.invitations import invitations
from zagent.store.managers import MANAGER_ID
from zagent.store.queries.room_summaries import RoomSummary, load_room_summaries
from zagent.store.rooms import include_shared_panes, messages, panes, rooms

ConversationFilter = Literal["all", "unread", "leads"]

MAX_BADGE_COUNT = 100
"""A badge shows "99+", so counting stops at this value."""
_CARDS_PER_PAGE = 10


@dataclass(frozen=True)
class Conversation:
    room_id: str
    stage: Stage
    paused: bool
    is_demo: bool
    talent: str
    brand: str
    preview: str
    active_at: datetime
    unread: int
    is_shared: bool
    """True if the reader has access as a participant of this room."""
    summary: RoomSummary


def get_side_for_role(role: Role) -> Side:
    return "visitor" if role == "brand" else "host"


def build_ownership_condition(
    column: sa.ColumnElement[Any], role: Role, account_id: Any, manager_id: str | None = None
) -> sa.ColumnElement[bool]:
    """Match rows whose `column` is `account_id`.

    For an agency, match the talents that it has an active grant for instead, and with
    `manager_id` only those whom that user manages.
    """
    if role != "agency":
        return column == account_id  # type: ignore[no-any-return]
    grant_conditions = [grants.c.agency_id == account_id, grants.c.status == "active"]
    if manager_id:
        grant_conditions.append(manager_id == MANAGER_ID)
    return column.in_(sa.select(grants.c.talent_id).where(*grant_conditions))


def select_accessible_account_ids(
    account: Account, manager_id: str | None = None
) -> sa.Select[Any]:
    """Select the account's own id or, for an agency, the ids of talents with an active grant."""
    return sa.select(accounts.c.id).where(
        build_ownership_condition(accounts.c.id, account.role, account.id, manager_id)
    )


def map_rows_by_id[T](tx: Transaction, mapper: RowMapper[T], ids: Iterable[str]) -> dict[str, T]:
    matching_rows: list[Any] = mapper.fetch_all(tx, mapper.select.where(mapper.c.id.in_(set(ids))))
    return {row.id: row for row in matching_rows}


def list_open_visitor_decisions(tx: Transaction, room_ids: Collection[str]) -> list[Decision]:
    conditions = decisions.c.side == "visitor", decisions.c.state == "open"
    query = decisions.select.where(decisions.c.room_id.in_(room_ids), *conditions)
    return decisions.fetch_all(tx, query.order_by(decisions.c.id))


def list_requesting_agencies(tx: Transaction, talent_id: str) -> list[tuple[str, str]]:
    """Return the name and grant status of the first five agencies that await consent."""
    is_pending = (grants.c.status == "requested") | grants.c.requested_commission.is_not(None)
    query = (
        sa.select(accounts.c.name, grants.c.status)
        .join(grants.table, grants.c.agency_id == accounts.c.id)
        .where(grants.c.talent_id == talent_id, is_pending)
    )
    return list(tx.execute(query.order_by(grants.c.created_at).limit(5)))


def build_name_search_condition(
    search: str, *columns: sa.ColumnElement[Any]
) -> sa.ColumnElement[bool]:
    """Match rows where any of `columns` references an account whose name contains `search`."""
    # SQLite ignores case for ASCII letters only, so the common capitalizations are also tried.
    spellings = dict.fromkeys([search, search.lower(), search.title(), search.upper()])
    matches = (accounts.c.name.icontains(spelling, autoescape=True) for spelling in spellings)
    matching_ids = sa.select(accounts.c.id).where(sa.or_(*matches))
    return sa.or_(*(column.in_(matching_ids) for column in columns))


def _select_pending_items(
    role: Role, account_id: Any, manager_id: str | None = None
) -> sa.CompoundSelect[Any]:
    """Select the open decisions, open drafts and unapproved offers that await the account."""
    # A guest's proposals are deferred, so any card in a guest room was triggered by the talent.
    room_conditions: list[sa.ColumnElement[bool]] = [rooms.c.listed, ~rooms.c.is_blocked]
    if role == "agency":
        room_conditions.append(rooms.c.kind.in_(["deal", "home"]))

    def select_items(
        kind: str, mapper: RowMapper[Any], rank: Any, since: Any, *conditions: Any
    ) -> sa.Select[Any]:
        columns = sa.literal(kind).label("kind"), mapper.c.id.label("id"), rank.label("rank")
        in_room = sa.exists().where(rooms.c.id == mapper.c.room_id, *room_conditions)
        return sa.select(*columns, since.label("since")).where(*conditions, in_room)

    def select_open_cards(kind: str, mapper: RowMapper[Any], rank: Any) -> sa.Select[Any]:
        belongs_to_account = build_ownership_condition(
            mapper.c.account_id, role, account_id, manager_id
        )
        return select_items(
            kind, mapper, rank, mapper.c.created_at, belongs_to_account, mapper.c.state == "open"
        )

    side, top_rank = get_side_for_role(role), sa.literal(0)
    party_column = offers.c.talent_id if side == "host" else offers.c.brand_id
    unapproved_conditions = (
        build_ownership_condition(party_column, role, account_id, manager_id),
        offers.c.status.in_(["DRAFT", "APPROVED"]),
        ~sa.cast(offers.c.approved_by, sa.Text).contains(side),
        # The draft of a counter takes the place of the offer that it answers.
        ~sa.exists().where(
            drafts.c.room_id == offers.c.room_id,
            drafts.c.state == "open",
            drafts.c.side == side,
            drafts.c.kind == "counter",
        ),
    )
    # A pending amendment has at most one approval, and a quote inside a JSON string is escaped.
    amendment_conditions = (
        build_ownership_condition(party_column, role, account_id, manager_id),
        offers.c.amendment.is_not(None),
        ~sa.type_coerce(offers.c.amendment, sa.Text).contains(f'"approved_by":["{side}"]'),
    )
    return sa.union_all(
        select_items("offer", offers, top_rank, offers.c.updated_at, *amendment_conditions),
        select_open_cards(
            "decision", decisions, sa.case((decisions.c.terms.is_(None), 1), else_=0)
        ),
        select_open_cards("draft", drafts, top_rank),
        select_items("offer", offers, top_rank, offers.c.updated_at, *unapproved_conditions),
    )


def select_waiting_leads(
    role: Role, account_id: Any, manager_id: str | None = None
) -> sa.Select[Any]:
    """Select the unanswered first emails of the account's talents, and its unassigned leads."""
    is_room_open = sa.exists().where(
        rooms.c.id == leads.c.room_id, rooms.c.stage != "CLOSED", ~rooms.c.is_blocked
    )
    is_unanswered = sa.and_(
        build_ownership_condition(leads.c.talent_id, role, account_id, manager_id),
        leads.c.is_waiting,
        leads.c.state == "assigned",
        is_room_open,
    )
    is_unassigned = (leads.c.owner_id == account_id) & (leads.c.state == "new")
    if manager_id:  # An unassigned lead has no manager, but a withheld email delays live deals.
        is_unassigned &= leads.c.source == "withheld"
    return leads.select.where(is_unanswered | is_unassigned)


def paginate_pending_items(
    tx: Transaction, account: Account, page_number: int, manager_id: str | None = None
) -> Page[Any]:
    """Return a page of `kind` and `id` rows, oldest first, with decisions without terms last."""
    query = _select_pending_items(account.role, account.id, manager_id).order_by(
        "rank", "since", "id"
    )
    return paginate_query(tx, query, page_number, _CARDS_PER_PAGE)


_own_panes = panes.table.alias("own")
_brand_panes = panes.table.alias("brands")
_BRAND_PANE_JOIN = sa.and_(
    _brand_panes.c.room_id == _own_panes.c.room_id, _brand_panes.c.side == "visitor"
)


def _select_conversation_ids(
    role: Role,
    account_id: Any,
    conversation_filter: ConversationFilter,
    shared_room_ids: Collection[str] = (),
    manager_id: str | None = None,
) -> sa.Select[Any]:
    is_own_pane = build_ownership_condition(
        _own_panes.c.account_id, role, account_id, manager_id
    ) & (_own_panes.c.side == get_side_for_role(role))
    query = (
        sa.select(_own_panes.c.room_id)
        .join_from(_own_panes, rooms.table, rooms.c.id == _own_panes.c.room_id)
        .where(include_shared_panes(is_own_pane, _own_panes.c, shared_room_ids))
        .where(rooms.c.kind == "deal", rooms.c.listed)
        .where(rooms.c.guest if conversation_filter == "leads" else ~rooms.c.guest)
    )
    return (
        query.where(_own_panes.c.seq > _own_panes.c.read_seq)
        if conversation_filter == "unread"
        else query
    )


def _build_queue_queries(
    role: Role, account_id: Any
) -> dict[str, sa.Select[Any] | sa.CompoundSelect[Any]]:
    """Return one query for each kind of item that the queue's badge counts."""
    queries: dict[str, sa.Select[Any] | sa.CompoundSelect[Any]] = {
        "waiting": _select_pending_items(role, account_id),
        "leads": select_waiting_leads(role, account_id).with_only_columns(leads.c.id),
        "emails": sa.select(unconfirmed_emails.c.id).where(
            unconfirmed_emails.c.user_id == sa.bindparam("user_id"),
            unconfirmed_emails.c.account_id == account_id,
            unconfirmed_emails.c.created_at > sa.bindparam("email_cutoff"),
        ),
    }
    owned_accounts = accounts.table.alias("owned_accounts")
    talent_ids = sa.select(owned_accounts.c.id).where(
        build_ownership_condition(owned_accounts.c.id, role, account_id)
    )
    if get_side_for_role(role) == "host":
        queries["invoices"] = select_actionable_invoices(talent_ids).with_only_columns(
            invoices.c.id
        )
    if role == "agency":
        queries["invitations"] = sa.select(invitations.c.id).where(
            invitations.c.error.is_not(None),
            invitations.c.account_id.in_(talent_ids.where(~owned_accounts.c.claimed)),
        )
    return queries


@cache
def _build_badge_counts_query(role: Role) -> sa.Executable:
    account_id = sa.bindparam("me", type_=sa.Text)

    def build_capped_count(
        name: str, query: sa.Select[Any] | sa.CompoundSelect[Any]
    ) -> sa.Label[int]:
        return (
            sa.select(sa.func.count())
            .select_from(query.limit(MAX_BADGE_COUNT).subquery())
            .label(name)
        )

    count_columns = [
        build_capped_count("unread", _select_conversation_ids(role, account_id, "unread")),
        *(
            build_capped_count(name, query)
            for name, query in _build_queue_queries(role, account_id).items()
        ),
    ]
    return sa.select(*count_columns)


def count_pending_and_unread(
    tx: Transaction, account: Account, user_id: str | None
) -> tuple[int, int]:
    """Return the account's pending item count and unread conversation count.

    Unconfirmed emails are private, so only those of `user_id` are counted.
    """
    unread_count, *pending_counts = tx.execute(
        _build_badge_counts_query(account.role),
        me=account.id,
        user_id=user_id,
        email_cutoff=tx.now - UNCONFIRMED_EMAIL_LIFETIME,
    ).get_one()
    return min(sum(pending_counts), MAX_BADGE_COUNT), unread_count


def paginate_conversations(
    tx: Transaction,
    account: Account,
    conversation_filter: ConversationFilter,
    stage: Stage | None,
    search: str,
    page_number: int,
    shared_room_ids: Collection[str] = (),
    manager_id: str | None = None,
) -> Page[Conversation]:
    """Return a page of the account's conversations, most recently active first.

    A talent may read the brand's pane, so activity there also counts.
    """
    is_newer = _brand_panes.c.active_at > _own_panes.c.active_at
    last_active_at = sa.case(
        (is_newer, _brand_panes.c.active_at), else_=_own_panes.c.active_at
    ).label("latest")
    query = _select_conversation_ids(
        account.role, account.id, conversation_filter, shared_room_ids, manager_id
    ).join(_brand_panes, _BRAND_PANE_JOIN)
    if conversation_filter == "leads":
        query = query.where(_brand_panes.c.seq > 0)
    if stage:
        query = query.where(rooms.c.stage == stage)
    if search:
        query = query.where(
            build_name_search_condition(search, *list_counterparties(account.role, *_ROOM_PARTIES))
        )
    id_page = paginate_query(
        tx, query.order_by(last_active_at.desc(), _own_panes.c.room_id.desc()), page_number
    )

    # A separate query loads details for this page only, rather than for every sorted room.
    talents = accounts.table.alias("talents")
    brands = accounts.table.alias("visitors")
    unread_count = sa.select(sa.func.count()).where(
        messages.c.room_id == _own_panes.c.room_id,
        messages.c.side == _own_panes.c.side,
        messages.c.seq > _own_panes.c.read_seq,
        messages.c.kind != "sync",
    )
    uses_brand_preview = (_own_panes.c.preview == "") | (
        is_newer & (_own_panes.c.seq == _own_panes.c.read_seq)
    )
    is_shared = rooms.c.id.in_(shared_room_ids)
    reader_side = sa.case((is_shared, "visitor"), else_=get_side_for_role(account.role))
    details_query = (
        sa.select(rooms.c.id, rooms.c.stage, rooms.c.paused, rooms.c.tape.is_not(None))
        .add_columns(talents.c.name, brands.c.name)
        .add_columns(
            sa.case((uses_brand_preview, _brand_panes.c.preview), else_=_own_panes.c.preview),
            last_active_at,
        )
        .add_columns(sa.case((rooms.c.guest, 0), else_=unread_count.scalar_subquery()), is_shared)
        .join_from(_own_panes, rooms.table, rooms.c.id == _own_panes.c.room_id)
        .join(_brand_panes, _BRAND_PANE_JOIN)
        .join(talents, talents.c.id == rooms.c.host_id)
        .join(brands, brands.c.id == rooms.c.visitor_id)
        .where(_own_panes.c.room_id.in_([row.room_id for row in id_page.items]))
        .where(_own_panes.c.side == reader_side)
        .order_by(last_active_at.desc(), _own_panes.c.room_id.desc())
    )
    rows: Iterable[Any] = tx.execute(details_query)
    summaries = load_room_summaries(tx, [row.room_id for row in id_page.items])
    rows_with_summary: Iterable[Any] = ((*row, summaries[row[0]]) for row in rows)
    return id_page.with_items(Conversation(*row) for row in rows_with_summary)


_ROOM_PARTIES = rooms.c.host_id, rooms.c.visitor_id


def list_counterparties[T](role: Role, talent: T, brand: T) -> list[T]:
    """Return the parties whose names `role` can search: not its own, which is on every row."""
    return {"brand": [talent], "talent": [brand]}.get(role, [talent, brand])
