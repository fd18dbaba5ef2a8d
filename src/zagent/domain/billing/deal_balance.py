"""A summary of a deal's invoices and Stripe payments. It is derived on load, and never stored."""

from dataclasses import dataclass
from datetime import date

from zagent.domain.billing.invoices import InvoiceStatus


@dataclass(frozen=True, slots=True)
class PayableInvoice:
    """An invoice against which money can be recorded. For a void one, it is owed back."""

    id: str
    amount: int
    status: InvoiceStatus
    due_on: date | None = None


@dataclass(frozen=True, slots=True)
class DealBalance:
    """All amounts include tax."""

    has_invoices: bool = False
    payable_invoices: tuple[PayableInvoice, ...] = ()
    """Sent invoices come first, and void ones last."""
    received_amount: int = 0
    """Payments less refunds, including what Stripe holds."""
    held_amount: int = 0
    clearing_amount: int = 0
    refundable_amount: int = 0
    """What the talent's side has to pay back. Stripe refunds what it holds."""
    has_stripe_payment: bool = False
    has_stripe_refund: bool = False

    @property
    def unpaid_amount(self) -> int:
        """What the brand has yet to pay, including instalments that are not yet invoiced."""
        return sum(invoice.amount for invoice in self.payable_invoices if invoice.status != "void")

    def find_payable_invoice(self, invoice_id: str | None) -> PayableInvoice | None:
        return next(
            (invoice for invoice in self.payable_invoices if invoice.id == invoice_id), None
        )
