"""The read tools for receivables, statements and totals."""

from zagent.actions.billing.statements import load_statement_summary
from zagent.actions.core.authorization import Actor
from zagent.actions.queries.pipeline import calculate_period_totals, resolve_period
from zagent.actions.queries.receivables import load_receivables
from zagent.actions.read_tools.results import ApiOnly, Money, Quoted, Result, select_amounts
from zagent.agents.read_tools import ListReceivables, ReadStatement, ReadTotals
from zagent.domain.billing.receivables import AgedBalance
from zagent.store.core.paging import paginate_list
from zagent.store.core.transaction import Transaction

_STATEMENT_AMOUNTS = (
    *("received_amount", "tax_amount", "commission_amount", "net_amount", "collected_amount"),
    *("payout_amount", "settled_commission_amount", "opening_balance", "closing_balance"),
)


def _build_balance_row(balance: AgedBalance) -> Result:
    return {
        **select_amounts(balance, "balance", "overdue_amount"),
        "invoice_count": balance.invoice_count,
        "amounts_by_age": {
            age: Money(amount, balance.currency) for age, amount in balance.amounts_by_age.items()
        },
    }


def list_receivables(tx: Transaction, actor: Actor, call: ListReceivables) -> Result:
    receivables = load_receivables(tx, actor, "", call.page, call.brand_page)
    return {
        "as_of": receivables.as_of,
        "totals": [_build_balance_row(total) for total in receivables.totals],
        "brands": [
            {"brand_id": ApiOnly(row.brand_id), "brand_name": Quoted(row.brand_name)}
            | _build_balance_row(row)
            for row in receivables.brand_page.items
        ],
        "has_more_brands": receivables.brand_page.has_more,
        "invoices": [
            {
                "id": ApiOnly(row.id),
                "offer_id": ApiOnly(row.offer_id),
                "number": row.number,
                "brand_name": Quoted(row.brand_name),
                "talent": row.talent,
                "talent_name": Quoted(row.talent_name),
                **select_amounts(row, "balance"),
                "due_on": row.due_on,
                "days_overdue": row.days_overdue,
            }
            for row in receivables.invoice_page.items
        ],
        "has_more": receivables.invoice_page.has_more,
    }


def read_statement(tx: Transaction, actor: Actor, call: ReadStatement) -> Result:
    summary = load_statement_summary(tx, actor, call.month)
    line_page = paginate_list(summary.lines, call.page)
    return {
        "month": str(summary.month),
        "totals": [select_amounts(total, *_STATEMENT_AMOUNTS) for total in summary.totals],
        "lines": [
            {"talent": line.talent, "talent_name": Quoted(line.talent_name)}
            | select_amounts(line, *_STATEMENT_AMOUNTS)
            for line in line_page.items
        ],
        "has_more": line_page.has_more,
    }


def read_totals(tx: Transaction, actor: Actor, call: ReadTotals) -> Result:
    starts_on, ends_on = resolve_period(tx, call.starts_on, call.ends_on)
    return {
        "starts_on": starts_on,
        "ends_on": ends_on,
        "totals": [
            select_amounts(total, "booked_amount", "invoiced_amount", "received_amount")
            | {"booked_count": total.booked_count}
            for total in calculate_period_totals(tx, actor, starts_on, ends_on, call.managed_only)
        ],
    }
