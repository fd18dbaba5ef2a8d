"""Lists the conversations and offers of an account or, for an agency, of its whole roster."""

from dataclasses import dataclass
from datetime import UTC, datetime

from zagent.actions.core.authorization import Actor, authorize_account
from zagent.actions.rooms.rooms import list_actor_shared_rooms, list_rooms
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ForbiddenError, UnauthenticatedError
from zagent.domain.core.money import to_major_units
from zagent.domain.deals.offer import Stage, format_status_label
from zagent.domain.terms.categories import format_category_label
from zagent.domain.terms.terms import describe_deliverables
from zagent.gateways.sheets import write_csv
from zagent.store.channels.leads import has_roster_talents
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction
from zagent.store.queries import dashboard, offer_lists
from zagent.store.queries.dashboard import Conversation, ConversationFilter
from zagent.store.queries.offer_lists import ListedOffer, OfferFilter
from zagent.store.queries.room_summaries import RoomSummary, load_room_summaries
from zagent.store.users import list_memberships

_EARNINGS_MONTH_COUNT = 12
_CSV_COLUMNS = (
    *("Offer", "Talent", "Brand", "Status", "Demo", "Currency", "Fee", "First bid"),
    *("Deliverables", "Category", "Paid usage days", "Exclusivity days", "Starts on", "Due on"),
    *("Payment days", "Version", "Created on", "Booked on", "Client"),
)


@dataclass
class Earnings:
    """Totals of non-demo booked deals in one currency, overall and for the last 12 months."""

    currency: str
    months: list[datetime]
    monthly_value: list[int]
    monthly_gain: list[int]
    deals: int = 0
    value: int = 0
    first_bids: int = 0
    gain: int = 0


def authorize_dashboard(tx: Transaction, actor: Actor) -> Account:
    """Return the account whose deals the dashboard shows. Guests and operators are rejected."""
    account = authorize_account(tx, actor).account
    if account.role == "guest":
        raise UnauthenticatedError("Sign in to see your dashboard.")
    if account.role == "operator":
        raise ForbiddenError("An operator has no deals of their own.")
    return account


def get_manager_id(actor: Actor, is_managed_only: bool) -> str | None:
    """Return the user whose talents a list is limited to, or None outside an agency's lists."""
    is_roster_list = actor.account.role == "agency" and not actor.acting_for
    return actor.user.id if is_managed_only and is_roster_list and actor.user else None


def has_colleagues(tx: Transaction, actor: Actor) -> bool:
    """Return whether the actor is one of an agency's several users, who can filter by manager."""
    return bool(get_manager_id(actor, True)) and len(list_memberships(tx, actor.account.id)) > 1


def has_roster(tx: Transaction, actor: Actor) -> bool:
    return actor.account.role == "agency" and has_roster_talents(tx, actor.account.id)


def list_conversations(
    tx: Transaction,
    actor: Actor,
    conversation_filter: ConversationFilter = "all",
    stage: Stage | None = None,
    search: str = "",
    page: int = 1,
    is_managed_only: bool = False,
) -> Page[Conversation]:
    manager_id = get_manager_id(actor, is_managed_only)
    return dashboard.paginate_conversations(
        tx,
        authorize_dashboard(tx, actor),
        conversation_filter,
        stage,
        search,
        page,
        shared_room_ids=() if manager_id else list_actor_shared_rooms(tx, actor),
        manager_id=manager_id,
    )


def list_room_summaries(
    tx: Transaction, actor: Actor, limit: int, offset: int
) -> list[RoomSummary]:
    room_ids = [room.id for room in list_rooms(tx, actor, limit, offset)]
    return list(load_room_summaries(tx, room_ids).values())


def list_offers(
    tx: Transaction, actor: Actor, offer_filter: OfferFilter, page: int = 1
) -> Page[ListedOffer]:
    return offer_lists.paginate_offers(
        tx,
        authorize_dashboard(tx, actor),
        offer_filter,
        page,
        () if offer_filter.manager_id else list_actor_shared_rooms(tx, actor),
    )


def calculate_earnings(
    tx: Transaction, actor: Actor, manager_id: str | None = None
) -> list[Earnings]:
    """Return earnings per currency, most deals first. Currencies are never summed or converted."""
    this_month = tx.now.year * 12 + tx.now.month - 1
    months = [
        datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC)
        for month in range(this_month - _EARNINGS_MONTH_COUNT + 1, this_month + 1)
    ]
    earnings_by_currency: dict[str, Earnings] = {}
    for subtotal in offer_lists.sum_bookings(
        tx, authorize_dashboard(tx, actor), months, manager_id
    ):
        empty_earnings = Earnings(
            subtotal.currency, months, [0] * _EARNINGS_MONTH_COUNT, [0] * _EARNINGS_MONTH_COUNT
        )
        total = earnings_by_currency.setdefault(subtotal.currency, empty_earnings)
        total.deals += subtotal.deals
        total.value += subtotal.value
        total.first_bids += subtotal.first_bids
        total.gain += subtotal.gain
        if subtotal.period >= 0:
            total.monthly_value[subtotal.period] = subtotal.value
            total.monthly_gain[subtotal.period] = subtotal.gain
    return sorted(
        earnings_by_currency.values(),
        key=lambda currency_earnings: (-currency_earnings.deals, currency_earnings.currency),
    )


def export_offers_csv(tx: Transaction, actor: Actor, offer_filter: OfferFilter) -> bytes:
    return write_csv(
        _CSV_COLUMNS,
        map(
            _build_csv_row,
            offer_lists.list_matching_offers(tx, authorize_dashboard(tx, actor), offer_filter),
        ),
    )


def _build_csv_row(listed_offer: ListedOffer) -> list[object]:
    offer, terms = listed_offer.offer, listed_offer.offer.terms
    amounts = (
        to_major_units(amount, terms.currency) if amount is not None and terms.currency else None
        for amount in (terms.fee, offer.first_bid)
    )
    return [
        *(
            offer.id,
            listed_offer.talent,
            listed_offer.brand,
            format_status_label(offer.status),
            "yes" if offer.is_demo else "no",
        ),
        *(terms.currency, *amounts, describe_deliverables(terms.deliverables or ())),
        *(
            terms.category and format_category_label(terms.category).capitalize(),
            terms.paid_usage_days,
            terms.exclusivity_days,
        ),
        *(terms.starts_on, terms.due_on, terms.payment_days, offer.version),
        *(offer.created_at.date(), offer.booked_at.date() if offer.booked_at else None),
        terms.client_name,
    ]
