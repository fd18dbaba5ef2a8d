"""The events of a calendar feed. Of the mandate, only the dates of blackouts are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from zagent.actions.accounts.calendar_feeds import authenticate_feed
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.calendar_events import CalendarEvent, EventCategory
from zagent.domain.commitments import Commitment
from zagent.domain.core.money import format_money
from zagent.domain.deals.deliverables import DeliverableItem, describe_items
from zagent.store.core.transaction import Transaction
from zagent.store.queries.calendar_feed import FeedQueries

_HISTORY = timedelta(days=90)
_Entry = tuple[str, EventCategory, str, date, date, str | None, str]
"""Key, category, detail, first day, last day, offer id and talent name."""


@dataclass(frozen=True)
class CalendarFeed:
    name: str
    events: list[CalendarEvent]
    generated_at: datetime


def _get_category(commitment: Commitment) -> EventCategory:
    if commitment.kind == "busy":
        return "Busy"
    return "Exclusivity" if commitment.exclusive else "Booking"


def _iter_entries(queries: FeedQueries, since: date) -> Iterator[_Entry]:
    for row_id, offer_id, commitment, talent_name in queries.list_commitments(since):
        category, period = _get_category(commitment), (commitment.starts_on, commitment.ends_on)
        # An amendment replaces a deal's rows, so their ids are not stable.
        key = f"{offer_id}-{category.lower()}" if offer_id else row_id
        yield key, category, commitment.party_label, *period, offer_id, talent_name
    for *values, brand_name, talent_name in queries.list_pending_items(since):
        item = DeliverableItem(*values)
        assert item.due_on
        detail = f"{describe_items([item])} for {brand_name}"
        yield item.id, "Work due", detail, item.due_on, item.due_on, item.offer_id, talent_name
    for row in queries.list_unpaid_invoices(since):
        invoice_id, offer_id, number, due_on, currency, balance, brand_name, talent_name = row
        detail = f"{format_money(balance, currency)} from {brand_name} ({number})"
        yield invoice_id, "Invoice due", detail, due_on, due_on, offer_id, talent_name
    for talent_id, mandate, talent_name in queries.list_mandates_with_blackouts():
        for starts_on, ends_on in sorted({(b.starts_on, b.ends_on) for b in mandate.blackouts}):
            if ends_on >= since:
                key = f"{talent_id}-blackout-{starts_on}-{ends_on}"
                yield key, "Blackout", "", starts_on, ends_on, None, talent_name


def _build_event(entry: _Entry, account: Account, base_url: str) -> CalendarEvent:
    key, category, detail, starts_on, ends_on, offer_id, talent_name = entry
    title = f"{category}: {detail}" if detail else category
    if account.role == "agency":
        title = f"{talent_name} · {title}"
    url = f"{base_url}/offers/{offer_id}/payment" if offer_id else f"{base_url}/dashboard"
    return CalendarEvent(f"{key}@zagent", category, title, starts_on, ends_on, url)


def load_calendar_feed(tx: Transaction, secret: str) -> CalendarFeed:
    account, manager_id = authenticate_feed(tx, secret)
    base_url = tx.settings.public_url + build_account_path(account.handle, "/").rstrip("/")
    entries = _iter_entries(FeedQueries(tx, account, manager_id), tx.now.date() - _HISTORY)
    events = [_build_event(entry, account, base_url) for entry in entries]
    return CalendarFeed(f"{account.name} on zagent", events, tx.now)
