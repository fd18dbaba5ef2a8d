"""Rules for money against invoices: the deal's balance, valid payments and cancellation fees."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from zagent.domain.billing.deal_balance import DealBalance, PayableInvoice
from zagent.domain.billing.fulfilment import Progress
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.domain.billing.payments import Checkout
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import calculate_share, format_money
from zagent.domain.terms.terms import Terms, format_long_date

_PAYMENT_ORDER = ("sent", "draft", "scheduled", "void")
# The operator settles a payment in the direction in which it was already going.
_RELEASED_STATES = ("paying_out", "paid_out", "settled")
_REFUNDED_STATES = ("refunding", "refunded", "settled")
_MAX_BACKDATING = timedelta(days=365)


def calculate_payable_amount(invoice: Invoice) -> int:
    """Return the most that can be recorded. A transfer may cross the credit note that voids it."""
    if invoice.status == "void":
        return invoice.total_amount - invoice.paid_amount
    return max(invoice.balance, 0)


def calculate_refundable_amount(invoice: Invoice, checkouts: Sequence[Checkout]) -> int:
    """Return the overpayment on `invoice` that the talent's side has, rather than Stripe."""
    amount_at_stripe = sum(
        checkout.remaining_amount
        for checkout in checkouts
        if checkout.invoice_id == invoice.id
        and checkout.is_applied
        and checkout.state in ("held", "refunding")
    )
    return max(-invoice.balance - amount_at_stripe, 0)


def derive_deal_balance(
    invoices: Sequence[Invoice], checkouts: Sequence[Checkout], returned_amounts: Mapping[str, int]
) -> DealBalance:
    """`returned_amounts` has what left each void invoice as a direct refund or to pay a fee."""
    applied = [checkout for checkout in checkouts if checkout.is_applied]
    payable_invoices = []
    for invoice in invoices:
        amount = calculate_payable_amount(invoice)
        if invoice.status == "void":
            # Only the part that never arrived can still be on its way.
            amount -= returned_amounts.get(invoice.id, 0) + sum(
                checkout.refunded for checkout in applied if checkout.invoice_id == invoice.id
            )
        if amount > 0:
            payable_invoices.append(
                PayableInvoice(invoice.id, amount, invoice.status, invoice.due_on)
            )
    payable_invoices.sort(key=lambda invoice: _PAYMENT_ORDER.index(invoice.status))
    balances = {invoice.id: invoice.balance for invoice in invoices}
    return DealBalance(
        has_invoices=bool(invoices),
        payable_invoices=tuple(payable_invoices),
        received_amount=sum(invoice.paid_amount for invoice in invoices),
        held_amount=sum(
            checkout.remaining_amount for checkout in applied if checkout.state == "held"
        ),
        clearing_amount=sum(
            checkout.amount
            for checkout in checkouts
            if checkout.state == "clearing"
            and checkout.amount == balances.get(checkout.invoice_id or "")
        ),
        refundable_amount=sum(
            calculate_refundable_amount(invoice, checkouts) for invoice in invoices
        ),
        has_stripe_payment=any(checkout.state in _RELEASED_STATES for checkout in applied),
        has_stripe_refund=any(checkout.state in _REFUNDED_STATES for checkout in applied),
    )


def is_checkout_due(progress: Progress, checkout: Checkout) -> bool:
    """Return whether `checkout` is for its invoice's balance, and that is not marked as paid."""
    invoice = progress.balance.find_payable_invoice(checkout.invoice_id)
    if invoice is None or invoice.status == "void":
        return False
    is_claimed = progress.money == "claimed" and progress.claimed_invoice == invoice
    return invoice.amount == checkout.amount and not is_claimed


def check_payment(invoice: Invoice, amount: int, received_on: date | None, today: date) -> None:
    """Raise `InvalidError` unless a payment of `amount` can be recorded against `invoice`."""
    payable_amount = calculate_payable_amount(invoice)
    amount_text, payable_text = (
        format_money(value, invoice.currency) for value in (amount, payable_amount)
    )
    name = f"invoice {invoice.number}" if invoice.number else "this invoice"
    values = {"amount": amount, "balance": payable_amount}
    if amount <= 0:
        raise InvalidError(
            f"The amount must be more than zero, not {amount_text}. {payable_text} is unpaid on "
            f"{name}. To correct a mistaken payment, reverse it.",
            code="amount_not_positive",
            **values,
        )
    if amount > payable_amount:
        raise InvalidError(
            f"A payment of {amount_text} is more than the {payable_text} that is unpaid on {name}. "
            "Record any rest against another invoice, or return it.",
            code="overpayment",
            **values,
        )
    # `today` is in UTC, and it is already tomorrow in some time zones.
    earliest, latest = invoice.created_at.date() - _MAX_BACKDATING, today + timedelta(days=1)
    if received_on and not earliest <= received_on <= latest:
        raise InvalidError(
            f"The date received must be from {format_long_date(earliest)} to today, not "
            f"{format_long_date(received_on)}.",
            code="invalid_received_on",
        )


def list_reversible_payments(payments: Sequence[InvoicePayment]) -> list[InvoicePayment]:
    """Return the direct payments that were not reversed, paid back or set against a fee."""
    offset_ids = {payment.offsets_id for payment in payments}
    direct_amounts: Counter[str] = Counter()
    direct_payments = [payment for payment in payments if payment.method == "direct"]
    for payment in direct_payments:
        direct_amounts[payment.invoice_id] += payment.amount
    return [
        payment
        for payment in direct_payments
        if 0 < payment.amount <= direct_amounts[payment.invoice_id]
        and not payment.offsets_id
        and payment.id not in offset_ids
    ]


def calculate_cancellation_fee(terms: Terms) -> int:
    """Return the net amount that the brand owes if it cancels."""
    return calculate_share(terms.fee or 0, terms.cancellation_fee_percent or 0)
