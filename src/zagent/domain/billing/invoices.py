"""A booked deal's invoices, and the credit notes and payments against them."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.domain.core.values import Value
from zagent.domain.terms.schedule import Trigger

InvoiceKind = Literal["instalment", "sales_commission", "cancellation_fee"]
InvoiceStatus = Literal[
    "scheduled",  # its trigger has not occurred
    "draft",  # due, and waiting to be sent
    "sent",  # numbered and frozen, with a balance
    "paid",
    "void",  # dropped before it was sent, or credited in full
]
PaymentMethod = Literal["direct", "stripe"]


class InvoiceParties(Value):
    """What an invoice says about its parties, frozen when it is issued."""

    issuer: LegalDetails
    customer: LegalDetails
    po_number: str = ""
    payment_details: str = ""
    talent_name: str = ""
    """Set only if an agency is the issuer."""


@dataclass(slots=True)
class DealBilling:
    """Who bills a booked deal, and whom. The brand never sees the agency's fields."""

    offer_id: str
    issuer_id: str
    """The talent, or the agency if it collects for the talent."""
    customer: LegalDetails
    billing_email: str | None = None
    """Invoices go to the deal's contact if this is None."""
    po_number: str = ""
    agency_id: str | None = None
    commission_percent: float = 0


@dataclass(slots=True)
class Invoice:
    id: str
    offer_id: str
    room_id: str
    talent_id: str
    brand_id: str
    issuer_id: str
    position: int
    kind: InvoiceKind
    description: str
    trigger: Trigger
    trigger_on: date | None
    due_days: int
    currency: str
    net_amount: int
    tax_percent: float
    tax_amount: int
    status: InvoiceStatus
    created_at: datetime
    credited_net_amount: int = 0
    credited_tax_amount: int = 0
    paid_amount: int = 0
    """The sum of its payments, less refunds."""
    number: str | None = None
    issued_on: date | None = None
    due_on: date | None = None
    parties: InvoiceParties | None = None
    sent_at: datetime | None = None
    """None if it is unsent, or if a payment issued it."""
    emailed_to: str | None = None
    email_error: str | None = None
    reminders_enabled: bool = True

    @property
    def total_amount(self) -> int:
        return self.net_amount + self.tax_amount

    @property
    def credited_amount(self) -> int:
        return self.credited_net_amount + self.credited_tax_amount

    @property
    def is_issued(self) -> bool:
        return self.number is not None

    @property
    def balance(self) -> int:
        """What the brand has yet to pay. It is negative while a refund is owed."""
        if self.status == "void" and not self.is_issued:
            return 0
        return self.total_amount - self.credited_amount - self.paid_amount

    @property
    def accepts_reminders(self) -> bool:
        return self.status == "sent" and self.reminders_enabled

    def derive_issued_status(self) -> InvoiceStatus:
        if self.credited_amount == self.total_amount:
            return "void"
        return "sent" if self.balance > 0 else "paid"


@dataclass(frozen=True, slots=True)
class CreditNote:
    id: str
    invoice_id: str
    offer_id: str
    number: str
    net_amount: int
    tax_amount: int
    reason: str
    issued_on: date


@dataclass(frozen=True, slots=True)
class InvoicePayment:
    """Money received against an invoice. All three amounts are negative for a refund."""

    id: str
    invoice_id: str
    offer_id: str
    talent_id: str
    issuer_id: str
    agency_id: str | None
    method: PaymentMethod
    currency: str
    amount: int
    net_amount: int
    commission_amount: int
    received_on: date
    attribution: Attribution | None
    created_at: datetime
    offsets_id: str | None = None
    """The entry that this one cancels out: it reverses it, or moves its money to this invoice."""
