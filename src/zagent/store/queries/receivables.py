"""The balances of sent invoices, for a talent or an agency's roster."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.billing.receivables import AGE_LABELS, AGE_LIMITS, AgedBalance, Receivable
from zagent.store.accounts import accounts, map_accounts_by_id
from zagent.store.billing.invoices import invoices
from zagent.store.core.paging import Page, paginate_list, paginate_query
from zagent.store.core.transaction import Transaction
from zagent.store.queries.dashboard import build_ownership_condition
from zagent.store.queries.statements import select_account_name, sum_amounts

_BRANDS_PER_PAGE = 10
INVOICE_BALANCE = (
    invoices.c.net_amount
    + invoices.c.tax_amount
    - invoices.c.credited_net_amount
    - invoices.c.credited_tax_amount
    - invoices.c.paid_amount
)


def _match_receivables(
    account: Account, brand_id: str | None, manager_id: str | None = None
) -> list[sa.ColumnElement[bool]]:
    return [
        build_ownership_condition(invoices.c.talent_id, account.role, account.id, manager_id),
        invoices.c.status == "sent",
        *([invoices.c.brand_id == brand_id] if brand_id else []),
    ]


def _build_aged_balance(currency: str, sums: Sequence[int], *brand: str) -> AgedBalance:
    """`sums` are the count, the balance, and the balance beyond each limit of `AGE_LIMITS`."""
    invoice_count, *balances = sums
    amounts = (amount - later_amount for amount, later_amount in pairwise([*balances, 0]))
    amounts_by_age = dict(zip(AGE_LABELS, amounts, strict=True))
    return AgedBalance(currency, invoice_count, balances[0], amounts_by_age, *brand)


def sum_receivables(
    tx: Transaction, account: Account, brand_id: str | None, page_number: int
) -> tuple[list[AgedBalance], Page[AgedBalance]]:
    """Return each currency's total and a page of brands, oldest debt first, from one scan."""
    late_balances = (
        sa.case((invoices.c.due_on < tx.now.date() - timedelta(days), INVOICE_BALANCE), else_=0)
        for days in AGE_LIMITS.values()
    )
    keys = invoices.c.brand_id, invoices.c.currency
    query = (
        sa.select(*keys, sa.func.count(), *map(sum_amounts, (INVOICE_BALANCE, *late_balances)))
        .where(*_match_receivables(account, brand_id))
        .group_by(*keys)
        .order_by(sa.func.min(invoices.c.due_on), *keys)
    )
    rows = list(tx.execute(query).rows)
    sums_by_currency: dict[str, list[Sequence[int]]] = {}
    for row in rows:
        sums_by_currency.setdefault(row[1], []).append(row[2:])
    totals = [
        _build_aged_balance(currency, [sum(column) for column in zip(*sums, strict=True)])
        for currency, sums in sorted(sums_by_currency.items())
    ]
    page = paginate_list(rows, page_number, _BRANDS_PER_PAGE)
    brands = map_accounts_by_id(tx, (row[0] for row in page.items))
    return totals, page.with_items(
        _build_aged_balance(currency, sums, debtor_id, brands[debtor_id].name)
        for debtor_id, currency, *sums in page.items
    )


def paginate_receivables(
    tx: Transaction,
    account: Account,
    brand_id: str | None,
    page_number: int,
    manager_id: str | None = None,
) -> Page[Receivable]:
    """Return invoices by due date, so that the most overdue is first."""
    order = invoices.c.due_on, invoices.c.id
    id_query = sa.select(invoices.c.id).where(*_match_receivables(account, brand_id, manager_id))
    page = paginate_query(tx, id_query.order_by(*order), page_number)
    talents = accounts.table.alias("talents")
    query = (
        sa.select(
            *invoices.c["id", "offer_id", "number", "currency"],
            INVOICE_BALANCE.label("balance"),
            invoices.c.due_on,
            select_account_name(invoices.c.brand_id).label("brand_name"),
            talents.c.handle.label("talent"),
            talents.c.name.label("talent_name"),
        )
        .join_from(invoices.table, talents, talents.c.id == invoices.c.talent_id)
        .where(invoices.c.id.in_([row.id for row in page.items]))
    )
    rows, today = tx.execute(query.order_by(*order)), tx.now.date()
    return page.with_items(
        Receivable(**row._asdict(), days_overdue=max((today - row.due_on).days, 0)) for row in rows
    )
