"""Builds a user's digest from the queries of the queue, the calendar and the receivables page."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from textwrap import shorten

from zagent.actions.billing.invoice_delivery import build_invoice_path
from zagent.actions.billing.progress import build_payment_path
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.queue_entries import QueueEntry, list_queue_entries
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.accounts.users import User
from zagent.domain.core.money import format_money
from zagent.domain.deals.deliverables import DeliverableItem, describe_items
from zagent.domain.terms.terms import format_long_date
from zagent.store.accounts import map_accounts_by_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import list_items_due_between
from zagent.store.queries.dashboard import select_accessible_account_ids
from zagent.store.queries.receivables import paginate_receivables
from zagent.store.users import list_user_accounts

_DUE_PERIOD = timedelta(days=3)
_MAX_DELIVERABLE_ITEMS = 200
_MAX_TEXT_CHARS = 140
_KIND_LABELS = {"draft": "Draft to review", "offer": "Offer to approve", "lead": "New lead"}


@dataclass(frozen=True)
class DigestEntry:
    title: str
    text: str
    path: str


@dataclass
class DigestContent:
    waiting: list[DigestEntry] = field(default_factory=list)
    due: list[DigestEntry] = field(default_factory=list)
    late: list[DigestEntry] = field(default_factory=list)
    has_more_waiting: bool = False


def _truncate_text(text: str) -> str:
    """Truncate after the last whole phrase within `_MAX_TEXT_CHARS`, or else after a word."""
    text = " ".join(text.split())
    if len(text) <= _MAX_TEXT_CHARS:
        return text
    match = re.match(r".{40,}[,;.?!] ", text[:_MAX_TEXT_CHARS])
    if not match:
        return shorten(text, _MAX_TEXT_CHARS, placeholder="…")
    has_open_parenthesis = match[0].count("(") > match[0].count(")")
    return match[0] + ("…)" if has_open_parenthesis else "…")


def _build_entry(
    account: Account, talent_name: str, counterparty_name: str, text: str, path: str
) -> DigestEntry:
    is_for_talent = account.role == "agency" and talent_name != account.name
    return DigestEntry(
        f"{counterparty_name}, for {talent_name}" if is_for_talent else counterparty_name,
        _truncate_text(text),
        build_account_path(account.handle, path),
    )


def _add_queue_entries(tx: Transaction, actor: Actor, content: DigestContent) -> None:
    account = actor.account
    entries, has_more = list_queue_entries(tx, actor, 1, is_managed_only=True)
    content.has_more_waiting |= has_more
    for entry in entries:
        name = entry.sender.name if entry.sender else "Your agent"
        label = _KIND_LABELS.get(entry.kind)
        text = f"{label}: {entry.text}" if label else entry.text
        section = content.due if entry.kind == "invoice" else content.waiting
        # Delivery is pending from the booking on, so it is listed by due date instead.
        if entry.step != "deliver":
            section.append(
                _build_entry(account, entry.account_name, name, text, _build_path(entry))
            )


def _build_path(entry: QueueEntry) -> str:
    match entry.kind:
        case "invoice":
            return build_invoice_path(entry.id)
        case "step":
            return build_payment_path(entry.id)
        case _:
            return f"/dashboard/conversations/{entry.room_id}" if entry.room_id else "/dashboard"


def _add_deliverables(
    tx: Transaction, account: Account, user_id: str, today: date, content: DigestContent
) -> None:
    rows = list_items_due_between(
        tx,
        select_accessible_account_ids(account, user_id),
        date.min,
        today + _DUE_PERIOD,
        _MAX_DELIVERABLE_ITEMS,
        is_pending_only=True,
    )
    talents = map_accounts_by_id(tx, {item.talent_id for item, _ in rows}) if rows else {}
    items_by_deadline: dict[tuple[date, str, str, str], list[DeliverableItem]] = {}
    for item, brand_name in rows:
        assert item.due_on
        key = item.due_on, item.offer_id, talents[item.talent_id].name, brand_name
        items_by_deadline.setdefault(key, []).append(item)
    for (due_on, offer_id, talent_name, brand_name), items in items_by_deadline.items():
        date_text = "today" if due_on == today else format_long_date(due_on)
        text = f"{describe_items(items)}, due {date_text}"
        entry = _build_entry(account, talent_name, brand_name, text, build_payment_path(offer_id))
        (content.late if due_on < today else content.due).append(entry)


def _add_overdue_invoices(
    tx: Transaction, account: Account, user_id: str, today: date, content: DigestContent
) -> None:
    for invoice in paginate_receivables(tx, account, None, 1, user_id).items:
        if invoice.due_on < today:
            text = (
                f"Invoice {invoice.number}: {format_money(invoice.balance, invoice.currency)} "
                f"unpaid, due {format_long_date(invoice.due_on)}"
            )
            path = build_invoice_path(invoice.id)
            content.late.append(
                _build_entry(account, invoice.talent_name, invoice.brand_name, text, path)
            )


def load_digest_content(tx: Transaction, user: User, today: date) -> DigestContent:
    """Cover the user's talent accounts, and the talents whom they manage at each agency."""
    content = DigestContent()
    for account in list_user_accounts(tx, user.id):
        if account.role in ("talent", "agency") and account.claimed:
            _add_queue_entries(tx, Actor(account, user=user), content)
            _add_deliverables(tx, account, user.id, today, content)
            _add_overdue_invoices(tx, account, user.id, today, content)
    return content
