"""Records money that the talent's side received against an invoice, and reverses mistakes."""

from dataclasses import replace
from datetime import date
from typing import Any

from zagent.actions.billing.invoicing import authorize_invoice
from zagent.actions.billing.movements import record_direct_payment, record_reversal
from zagent.actions.billing.progress import advance_deal
from zagent.actions.billing.steps import get_step_permission
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, RoomAccess
from zagent.actions.core.idempotency import run_idempotently
from zagent.domain.billing.fulfilment import apply_invoice_change
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.domain.billing.messages import ReceiptEvent
from zagent.domain.billing.settlement import check_payment, list_reversible_payments
from zagent.domain.core.errors import ConflictError, ForbiddenError, NotFoundError
from zagent.store.billing.invoices import invoices, list_deal_payments
from zagent.store.billing.payments import load_progress
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers

_SETTLEMENT_FIELDS = ("status", "paid_amount", "credited_net_amount", "credited_tax_amount")
"""The fields of `Invoice` that determine its balance and still change after it is issued."""


def _authorize_payee(
    tx: Transaction, actor: Actor, invoice_id: str, audit_action: str
) -> tuple[RoomAccess, Invoice]:
    access, invoice = authorize_invoice(tx, actor, invoice_id, audit_action)
    if access.side != "host":
        raise ForbiddenError("Only the talent's side records payments. Mark it as paid instead.")
    access.require_permission(get_step_permission(tx, access, invoice.offer_id, "confirm-paid"))
    return access, invoice


def list_invoice_payments(tx: Transaction, actor: Actor, invoice_id: str) -> list[InvoicePayment]:
    _, invoice = authorize_invoice(tx, actor, invoice_id)
    return _list_entries(tx, invoice)


def _list_entries(tx: Transaction, invoice: Invoice) -> list[InvoicePayment]:
    deal_payments = list_deal_payments(tx, invoice.offer_id)
    return [payment for payment in deal_payments if payment.invoice_id == invoice.id]


def record_payment(
    tx: Transaction,
    actor: Actor,
    invoice_id: str,
    amount: int,
    client_id: str,
    received_on: date | None = None,
) -> Invoice:
    """Record `amount` against the invoice, whatever the deal's status, and return the invoice.

    A repeated `client_id` returns the invoice as it was after that payment.
    """
    access, invoice = _authorize_payee(tx, actor, invoice_id, "recorded a payment")

    def apply_receipt() -> dict[str, Any]:
        check_payment(invoice, amount, received_on, tx.now.date())
        record_direct_payment(tx, invoice, amount, received_on, access.attribution)
        _advance_deal(tx, access, invoice, "payment-recorded", amount)
        updated_invoice = invoices.get_or_raise(tx, invoice_id)
        return {name: getattr(updated_invoice, name) for name in _SETTLEMENT_FIELDS}

    request = ["payment", invoice_id, amount, received_on]
    settlement = run_idempotently(tx, access, client_id, request, apply_receipt)
    return replace(invoices.get_or_raise(tx, invoice_id), **settlement)


def reverse_payment(tx: Transaction, actor: Actor, invoice_id: str, payment_id: str) -> Invoice:
    """Offset a mistaken payment, and return the invoice. Repeating it is a no-op."""
    access, invoice = _authorize_payee(tx, actor, invoice_id, "reversed a payment")
    entries = _list_entries(tx, invoice)
    payment = next((entry for entry in entries if entry.id == payment_id), None)
    if payment is None:
        raise NotFoundError("payment")
    if any(entry.offsets_id == payment_id for entry in entries):
        return invoice
    if payment not in list_reversible_payments(entries):
        raise ConflictError(
            "Only a payment that your side recorded can be reversed, and not once it has been paid "
            "back or set against a cancellation fee.",
            code="not_reversible",
        )
    record_reversal(tx, invoice, payment, access.attribution)
    _advance_deal(tx, access, invoice, "payment-reversed", payment.amount)
    return invoices.get_or_raise(tx, invoice_id)


def _advance_deal(
    tx: Transaction, access: RoomAccess, invoice: Invoice, event: ReceiptEvent, amount: int
) -> None:
    rate_limits.consume_turn_quota(tx, access.actor.account.id)
    offer = offers.get_or_raise(tx, invoice.offer_id, lock=True)
    progress = apply_invoice_change(load_progress(tx, offer))
    if progress.refund == "sent":
        progress = replace(progress, refund=None)  # It was marked for a different amount.
    if event == "payment-reversed":
        # The brand may disagree, so the talent cannot reverse a payment and then cancel alone.
        progress = replace(progress, ever_claimed=True)
    advance_deal(tx, access.room, offer, progress, event, access, "host", amount=amount)
