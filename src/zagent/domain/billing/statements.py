"""Monthly statements: what a talent received, and the balance with their agency."""

from dataclasses import dataclass, fields
from datetime import date, timedelta
from re import fullmatch
from typing import Self

from zagent.domain.billing.transfers import TransferKind
from zagent.domain.core.errors import InvalidError


@dataclass(frozen=True)
class Month:
    """A calendar month in UTC."""

    starts_on: date

    @classmethod
    def from_text(cls, text: str | None, today: date) -> Self:
        """Parse `YYYY-MM`. An empty `text` is the month of `today`."""
        if not text:
            return cls(today.replace(day=1))
        if not (match := fullmatch(r"(20[0-9]{2})-(0[1-9]|1[0-2])", text)):
            raise InvalidError(f"month must be YYYY-MM, such as 2027-03, not {text[:20]!r}.")
        return cls(date(int(match[1]), int(match[2]), 1))

    def __str__(self) -> str:
        return f"{self.starts_on:%Y-%m}"

    @property
    def label(self) -> str:
        return f"{self.starts_on:%B %Y}"

    @property
    def previous(self) -> Month:
        return Month((self.starts_on - timedelta(1)).replace(day=1))

    @property
    def next(self) -> Month:
        return Month((self.starts_on + timedelta(31)).replace(day=1))


@dataclass(slots=True, kw_only=True)
class StatementAmounts:
    """A month's sums in one currency. A balance is what the agency owes the talent."""

    currency: str
    received_amount: int = 0
    tax_amount: int = 0
    commission_amount: int = 0
    collected_amount: int = 0
    """The part of `received_amount` that was paid to the agency."""
    payout_amount: int = 0
    settled_commission_amount: int = 0
    opening_balance: int = 0

    @property
    def net_amount(self) -> int:
        """What the talent earned, after tax and commission."""
        return self.received_amount - self.tax_amount - self.commission_amount

    @property
    def closing_balance(self) -> int:
        credits = self.opening_balance + self.collected_amount + self.settled_commission_amount
        return credits - self.commission_amount - self.payout_amount


@dataclass(slots=True, kw_only=True)
class StatementLine(StatementAmounts):
    talent: str
    """The talent's handle."""
    talent_name: str


def sum_lines_by_currency(lines: list[StatementLine]) -> list[StatementAmounts]:
    names = [field.name for field in fields(StatementAmounts) if field.name != "currency"]
    lines_by_currency: dict[str, list[StatementLine]] = {}
    for line in lines:
        lines_by_currency.setdefault(line.currency, []).append(line)
    return [
        StatementAmounts(
            currency=currency,
            **{name: sum([getattr(line, name) for line in group]) for name in names},
        )
        for currency, group in sorted(lines_by_currency.items())
    ]


@dataclass(frozen=True, slots=True)
class StatementPayment:
    received_on: date
    currency: str
    amount: int
    tax_amount: int
    commission_amount: int
    is_collected: bool
    invoice_number: str
    offer_id: str | None
    brand_name: str | None
    """None, like `offer_id`, for an agency whose access has ended."""
    agency_name: str | None

    @property
    def net_amount(self) -> int:
        return self.amount - self.tax_amount - self.commission_amount


@dataclass(frozen=True, slots=True)
class StatementTransfer:
    id: str
    kind: TransferKind
    currency: str
    amount: int
    paid_on: date
    reference: str
    agency_name: str
    is_reversed: bool

    @property
    def label(self) -> str:
        label = "Payout" if self.kind == "payout" else "Commission settled"
        return f"Reversal: {label.lower()}" if self.amount < 0 else label


@dataclass(frozen=True, slots=True)
class AgencyBalance:
    agency_name: str
    currency: str
    amount: int

    @property
    def transfer_kind(self) -> TransferKind:
        return "payout" if self.amount > 0 else "commission"


@dataclass(frozen=True)
class TalentStatement:
    month: Month
    talent: str
    talent_name: str
    lines: list[StatementLine]
    payments: list[StatementPayment]
    transfers: list[StatementTransfer]
    closing_balances: list[AgencyBalance]
    """The balances that are not zero. Two agencies' balances never offset each other."""

    @property
    def has_agency(self) -> bool:
        has_agency_payment = any(
            payment.commission_amount or payment.is_collected for payment in self.payments
        )
        return bool(has_agency_payment or self.transfers or self.closing_balances)
