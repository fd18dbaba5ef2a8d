"""Sums of payments and transfers for statements."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from zagent.domain.billing.statements import (
    Month,
    StatementLine,
    StatementPayment,
    StatementTransfer,
)
from zagent.store.accounts import accounts
from zagent.store.billing.invoices import invoice_payments, invoices
from zagent.store.billing.transfers import transfers
from zagent.store.core.transaction import Transaction
from zagent.store.queries.dashboard import build_ownership_condition

Condition = sa.ColumnElement[bool]

_payments = invoice_payments.c
# Stripe pays the talent's connected account, whoever issued the invoice.
_IS_COLLECTED = (_payments.issuer_id == _payments.agency_id) & (_payments.method == "direct")
_COLLECTED_AMOUNT = sa.case((_IS_COLLECTED, _payments.amount), else_=0)
_PAYOUT_AMOUNT = sa.case((transfers.c.kind == "payout", transfers.c.amount), else_=0)
_SETTLED_AMOUNT = sa.case((transfers.c.kind == "commission", transfers.c.amount), else_=0)


@dataclass(frozen=True)
class StatementScope:
    """The records of an agency, of a talent, or between the two."""

    agency_id: str | None
    talent_id: str | None

    def match_parties(self, columns: Any) -> list[Condition]:
        ids = {"agency_id": self.agency_id, "talent_id": self.talent_id}
        return [columns[name] == account_id for name, account_id in ids.items() if account_id]

    def match_active_talent(self) -> Condition:
        if not self.agency_id:
            return sa.true()
        return build_ownership_condition(_payments.talent_id, "agency", self.agency_id)

    def list_payment_conditions(self) -> list[Condition]:
        """Return disjoint conditions, each of which can use an index.

        An agency reads its own commission records and, while it has access, the talent's other
        payments, but never those of another agency's deals.
        """
        is_own = sa.and_(*self.match_parties(_payments))
        if not self.agency_id:
            return [is_own]
        is_active = self.match_active_talent()
        is_record = (_payments.commission_amount != 0) | (_payments.issuer_id == self.agency_id)
        is_talent = StatementScope(None, self.talent_id).match_parties(_payments)
        return [
            is_own & (is_record | is_active),
            sa.and_(_payments.agency_id.is_(None), is_active, *is_talent),
        ]


def sum_amounts(expression: Any) -> sa.ColumnElement[int]:
    """Sum as an integer. PostgreSQL would otherwise return a decimal."""
    return sa.cast(sa.func.sum(expression), sa.BigInteger)


def _is_in_month(column: Any, month: Month) -> Condition:
    return sa.and_(column >= month.starts_on, column < month.next.starts_on)


def sum_balances(
    tx: Transaction, scope: StatementScope, party_column: str, before: date = date.max
) -> dict[tuple[str, str], int]:
    """Return what is owed to the talent, by the account in `party_column` and currency.

    Balances of zero are omitted.
    """
    balances: Counter[tuple[str, str]] = Counter()
    for columns, day, change in (
        (_payments, _payments.received_on, _COLLECTED_AMOUNT - _payments.commission_amount),
        (transfers.c, transfers.c.paid_on, _SETTLED_AMOUNT - _PAYOUT_AMOUNT),
    ):
        keys = columns[party_column], columns.currency
        query = sa.select(*keys, sum_amounts(change)).where(
            *scope.match_parties(columns), day < before
        )
        for account_id, currency, amount in tx.execute(query.group_by(*keys)).rows:
            balances[account_id, currency] += amount
    return {key: amount for key, amount in balances.items() if amount}


def list_statement_lines(
    tx: Transaction, scope: StatementScope, month: Month
) -> list[StatementLine]:
    """Return a line for each talent and currency with activity or a balance, ordered by name."""
    lines: dict[tuple[str, str], StatementLine] = {}

    def get_line(talent_id: str, currency: str) -> StatementLine:
        if (talent_id, currency) not in lines:
            lines[talent_id, currency] = StatementLine(currency=currency, talent="", talent_name="")
        return lines[talent_id, currency]

    for key, balance in sum_balances(tx, scope, "talent_id", month.starts_on).items():
        get_line(*key).opening_balance = balance
    keys = _payments.talent_id, _payments.currency
    amounts = _payments.amount, _payments.net_amount, _payments.commission_amount, _COLLECTED_AMOUNT
    payment_sums = sa.select(*keys, *map(sum_amounts, amounts)).group_by(*keys)
    for condition in scope.list_payment_conditions():
        query = payment_sums.where(condition, _is_in_month(_payments.received_on, month))
        for talent_id, currency, received, net, commission, collected in tx.execute(query).rows:
            line = get_line(talent_id, currency)
            line.received_amount += received
            line.tax_amount += received - net
            line.commission_amount += commission
            line.collected_amount += collected
    keys = transfers.c.talent_id, transfers.c.currency
    query = sa.select(*keys, sum_amounts(_PAYOUT_AMOUNT), sum_amounts(_SETTLED_AMOUNT)).where(
        *scope.match_parties(transfers.c), _is_in_month(transfers.c.paid_on, month)
    )
    for talent_id, currency, payouts, settled in tx.execute(query.group_by(*keys)).rows:
        line = get_line(talent_id, currency)
        line.payout_amount, line.settled_commission_amount = payouts, settled
    query = sa.select(*accounts.c["id", "handle", "name"]).where(
        accounts.c.id.in_({talent_id for talent_id, _ in lines})
    )
    talents = {row[0]: row for row in tx.execute(query).rows}
    for (talent_id, _), line in lines.items():
        _, line.talent, line.talent_name = talents[talent_id]
    return sorted(
        lines.values(), key=lambda line: (line.talent_name.casefold(), line.talent, line.currency)
    )


def select_account_name(account_id: Any) -> sa.ScalarSelect[Any]:
    return sa.select(accounts.c.name).where(accounts.c.id == account_id).scalar_subquery()


def list_statement_payments(
    tx: Transaction, scope: StatementScope, month: Month
) -> list[StatementPayment]:
    is_active = scope.match_active_talent()
    query = (
        sa.select(
            *_payments["received_on", "currency", "amount"],
            _payments.amount - _payments.net_amount,
            _payments.commission_amount,
            sa.case((_IS_COLLECTED, True), else_=False),
            invoices.c.number,
            sa.case((is_active, _payments.offer_id)),
            sa.case((is_active, select_account_name(invoices.c.brand_id))),
            select_account_name(_payments.agency_id),
        )
        .join_from(invoice_payments.table, invoices.table)
        .where(sa.or_(*scope.list_payment_conditions()), _is_in_month(_payments.received_on, month))
        .order_by(_payments.received_on, _payments.id)
    )
    return [StatementPayment(*row) for row in tx.execute(query).rows]


def list_statement_transfers(
    tx: Transaction, scope: StatementScope, month: Month
) -> list[StatementTransfer]:
    reversals = transfers.table.alias("reversals")
    query = sa.select(
        *transfers.c["id", "kind", "currency", "amount", "paid_on", "reference"],
        select_account_name(transfers.c.agency_id),
        sa.exists().where(reversals.c.reversed_id == transfers.c.id),
    ).where(*scope.match_parties(transfers.c), _is_in_month(transfers.c.paid_on, month))
    rows = tx.execute(query.order_by(transfers.c.paid_on, transfers.c.id)).rows
    return [StatementTransfer(*row) for row in rows]


def has_statement_records(tx: Transaction, scope: StatementScope) -> bool:
    has_payment = sa.exists().where(sa.or_(*scope.list_payment_conditions()))
    has_transfer = sa.exists().where(*scope.match_parties(transfers.c))
    return bool(tx.execute(sa.select(has_payment | has_transfer)).get_scalar())


def list_commission_records(tx: Transaction, account_id: str) -> list[dict[str, Any]]:
    """Return the commission on each payment of a talent or an agency, for its data export."""
    names = "agency_id", "talent_id", "received_on", "currency", "amount", "commission_amount"
    is_party = (_payments.agency_id == account_id) | (_payments.talent_id == account_id)
    query = sa.select(*_payments[names]).where(
        is_party, _IS_COLLECTED | (_payments.commission_amount != 0)
    )
    rows = tx.execute(query.order_by(_payments.id)).rows
    return [dict(zip(names, row, strict=True)) for row in rows]
