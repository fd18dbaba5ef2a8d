"""The wording of a talent's statement, shared by its page and its PDF."""

from collections.abc import Iterator

from zagent.domain.billing.statements import AgencyBalance, StatementAmounts, TalentStatement
from zagent.domain.core.blocks import Block, Heading, Note, Paragraph, Parties, Party, Table
from zagent.domain.core.money import format_money, format_table_amount
from zagent.domain.terms.terms import format_long_date

STATEMENT_NOTE = (
    "Amounts are counted on the day they were received, in UTC. Commission is a share of the "
    "amount before tax. Currencies are never converted."
)

AmountRows = list[tuple[str, str]]


def _format_rows(currency: str, *rows: tuple[str, int]) -> AmountRows:
    return [(label, format_table_amount(amount, currency)) for label, amount in rows]


def list_earnings_rows(line: StatementAmounts, has_agency: bool) -> AmountRows:
    return _format_rows(
        line.currency,
        ("Cash received", line.received_amount),
        ("Tax", -line.tax_amount),
        *([("Commission", -line.commission_amount)] if has_agency else []),
        ("Net", line.net_amount),
    )


def list_balance_rows(line: StatementAmounts) -> AmountRows:
    return _format_rows(
        line.currency,
        ("Opening balance", line.opening_balance),
        ("Collected by the agency", line.collected_amount),
        ("Commission", -line.commission_amount),
        ("Payouts", -line.payout_amount),
        ("Commission settled", line.settled_commission_amount),
        ("Closing balance", line.closing_balance),
    )


def describe_balance(balance: AgencyBalance, talent_name: str) -> str:
    amount = format_money(abs(balance.amount), balance.currency)
    if balance.amount > 0:
        return f"{balance.agency_name} holds {amount} for {talent_name}"
    return f"{talent_name} owes {balance.agency_name} {amount}"


def _build_summary_table(title: str, rows: AmountRows) -> Table:
    return Table(tuple(rows[:-1]), (title, "Amount"), rows[-1], has_amount_column=True)


def _iter_currency_blocks(statement: TalentStatement, line: StatementAmounts) -> Iterator[Block]:
    currency = line.currency
    yield Heading(f"Summary in {currency}")
    yield _build_summary_table("Earnings", list_earnings_rows(line, statement.has_agency))
    if statement.has_agency:
        yield _build_summary_table("Balance with the agency", list_balance_rows(line))
    payment_rows = tuple(
        (
            format_long_date(payment.received_on),
            " · ".join(filter(None, (payment.invoice_number, payment.brand_name))),
            *(
                format_table_amount(amount, currency)
                for amount in (
                    payment.amount,
                    payment.tax_amount,
                    *([payment.commission_amount] if statement.has_agency else []),
                    payment.net_amount,
                )
            ),
        )
        for payment in statement.payments
        if payment.currency == currency
    )
    if payment_rows:
        commission_header = ["Commission"] if statement.has_agency else []
        header = "Date", "Invoice", "Cash", "Tax", *commission_header, "Net"
        yield Heading(f"Payments in {currency}")
        yield Table(payment_rows, header, has_amount_column=True)
    transfer_rows = tuple(
        (
            format_long_date(transfer.paid_on),
            " · ".join(filter(None, (transfer.label, transfer.agency_name, transfer.reference))),
            format_table_amount(transfer.amount, currency),
        )
        for transfer in statement.transfers
        if transfer.currency == currency
    )
    if transfer_rows:
        yield Heading(f"Payouts and settled commission in {currency}")
        yield Table(transfer_rows, ("Date", "Record", "Amount"), has_amount_column=True)


def build_statement_blocks(statement: TalentStatement, parties: tuple[Party, ...]) -> list[Block]:
    blocks: list[Block] = [Parties(parties)]
    blocks += (
        Paragraph(f"At the month's end, {describe_balance(balance, statement.talent_name)}.")
        for balance in statement.closing_balances
    )
    for line in statement.lines:
        blocks += _iter_currency_blocks(statement, line)
    if not statement.lines:
        blocks.append(Paragraph("No money was received or paid out in this month."))
    return [*blocks, Note(STATEMENT_NOTE)]
