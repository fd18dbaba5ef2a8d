"""The expected amounts of a deal, and checks against the stored rows. It imports no zagent code."""

import re
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from math import floor

DECIMALS_BY_CURRENCY = {"JPY": 0, "USD": 2, "KWD": 3}
_LEDGER_SIGNS = {"direct_payment": 1, "direct_refund": -1, "direct_reversal": -1}
_MONEY_PATTERN = r"(?:\$|¥|KWD\s?)([\d,]+(?:\.\d+)?)"


def round_half_up(value):
    return floor(value + Fraction(1, 2))


def calculate_percent(amount, percent):
    return round_half_up(amount * Fraction(str(percent)) / 100)


def sum_column(rows, name):
    return sum(row[name] for row in rows)


def calculate_billed_net(invoice):
    return 0 if invoice.status == "void" else invoice.net_amount - invoice.credited_net_amount


def calculate_balance(invoice):
    tax = 0 if invoice.status == "void" else invoice.tax_amount - invoice.credited_tax_amount
    return calculate_billed_net(invoice) + tax - invoice.paid_amount


def calculate_paid_net(invoice):
    return round_half_up(invoice.paid_amount * 100 / (100 + Fraction(str(invoice.tax_percent))))


@dataclass
class ExpectedDeal:
    """What the users agreed to and did, recorded outside the app."""

    id: str
    currency: str
    fee: int
    tax_percent: float
    sales_percent: float
    cancellation_percent: float
    commission_percent: float
    is_collected: bool
    net_by_kind: Counter = field(default_factory=Counter)
    """What the brand owes in total before tax, by invoice kind."""
    cash_by_month: Counter = field(default_factory=Counter)
    has_manual_credit: bool = False
    is_amended: bool = False
    is_delivered: bool = False
    is_accepted: bool = False
    is_cancelled: bool = False

    def parse_amounts(self, pattern, text):
        """Return the amounts, in minor units, at each `{}` of each match of `pattern`."""
        matches = re.finditer(pattern.replace("{}", _MONEY_PATTERN), text)
        scale = 10 ** DECIMALS_BY_CURRENCY[self.currency]
        return [
            Fraction(amount.replace(",", "")) * scale
            for match in matches
            for amount in match.groups()
        ]

    def check_agreement(self, terms, text, invoices):
        assert (terms["fee"], terms.get("tax_percent", 0)) == (self.fee, self.tax_percent)
        assert self.fee in self.parse_amounts("{}", text)
        amounts = [instalment["amount"] for instalment in terms.get("payment_schedule", ())]
        assert self.parse_amounts("{} invoiced on", text) == amounts
        assert not amounts or sum(amounts) == self.fee
        if self.tax_percent and not (self.is_cancelled or self.has_manual_credit):
            total = sum(
                calculate_balance(invoice) + invoice.paid_amount
                for invoice in invoices
                if invoice.kind == "instalment"
            )
            stated_amounts = self.parse_amounts("tax on the fee is {}, and the total is {}", text)
            # An amendment need not state a total, but one that it states must be right.
            if stated_amounts or not self.is_amended:
                assert stated_amounts == [total - self.fee, total]

    def check_invoices(self, invoices, credit_notes, payments, today):
        net_by_kind = Counter()
        for invoice in invoices:
            net_by_kind[invoice.kind] += calculate_billed_net(invoice)
            self._check_invoice(
                invoice,
                [note for note in credit_notes if note.invoice_id == invoice.id],
                [payment for payment in payments if payment.invoice_id == invoice.id],
            )
            is_triggered = {
                "booking": True,
                "delivery": self.is_delivered,
                "date": str(invoice.trigger_on) <= str(today),
            }[invoice.trigger]
            assert invoice.status != ("scheduled" if is_triggered else "draft")
        assert net_by_kind == self.net_by_kind

    def _check_invoice(self, invoice, credit_notes, payments):
        assert invoice.currency == self.currency
        assert invoice.net_amount > 0
        assert all(note.net_amount > 0 <= note.tax_amount for note in credit_notes)
        assert invoice.credited_net_amount == sum_column(credit_notes, "net_amount")
        assert invoice.credited_tax_amount == sum_column(credit_notes, "tax_amount")
        assert invoice.tax_amount == calculate_percent(invoice.net_amount, invoice.tax_percent)
        remaining_net = invoice.net_amount - invoice.credited_net_amount
        remaining_tax = invoice.tax_amount - invoice.credited_tax_amount
        assert remaining_tax == calculate_percent(remaining_net, invoice.tax_percent)
        assert 0 <= invoice.paid_amount == sum_column(payments, "amount")
        assert calculate_paid_net(invoice) == sum_column(payments, "net_amount")
        if invoice.kind == "instalment" and invoice.status in ("scheduled", "draft"):
            assert invoice.tax_percent == self.tax_percent
        if not invoice.number:
            assert not (payments or credit_notes)
            assert invoice.status in ("scheduled", "draft", "void")
        elif remaining_net:
            is_unpaid = invoice.paid_amount < remaining_net + remaining_tax
            assert invoice.status == ("sent" if is_unpaid else "paid")
        else:
            assert invoice.status == "void"

    def check_money(self, invoices, payments, ledger):
        ledger_total = sum(_LEDGER_SIGNS[entry.kind] * entry.amount for entry in ledger)
        assert ledger_total == self.cash_by_month.total() == sum_column(invoices, "paid_amount")
        assert sum_column(payments, "commission_amount") == self.calculate_commission(invoices)
        balances = [(invoice.kind, calculate_balance(invoice)) for invoice in invoices]
        if any(kind == "cancellation_fee" and balance > 0 for kind, balance in balances):
            assert all(balance >= 0 for _, balance in balances), "a refund precedes the fee"

    def calculate_commission(self, invoices):
        return calculate_percent(sum(map(calculate_paid_net, invoices)), self.commission_percent)

    def derive_status(self, invoices, previous_status):
        is_unpaid = any(calculate_balance(invoice) > 0 for invoice in invoices)
        if self.is_cancelled:
            return "CANCELLED"
        if previous_status == "COMPLETED" or (self.is_accepted and not is_unpaid):
            return "COMPLETED"
        if self.is_delivered:
            return "DELIVERED"
        return "PAID" if self.cash_by_month.total() and not is_unpaid else "ACCEPTED"
