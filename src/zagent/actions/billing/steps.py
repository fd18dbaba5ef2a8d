"""The fulfilment steps that the talent and the brand perform after booking."""

from dataclasses import dataclass
from datetime import timedelta

from zagent.actions.billing.movements import record_direct_payment, record_direct_refund
from zagent.actions.billing.progress import advance_deal, authorize_booking, select_deal_invoice
from zagent.actions.commitments.deliverables import mark_pending_items_live
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, Permission, RoomAccess
from zagent.domain.billing.fulfilment import (
    Progress,
    Step,
    apply_step,
    get_step_amount,
    list_allowed_steps,
)
from zagent.domain.billing.payments import Milestone
from zagent.domain.core.errors import ConflictError, InvalidError
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Offer
from zagent.store.billing import payments
from zagent.store.billing.invoices import deal_billings, invoices
from zagent.store.core.transaction import Transaction

_RETRY_WINDOW = timedelta(minutes=10)
_MISSING_NOTE_ERRORS: dict[Step, str] = {
    "deliver": "Say where the work is: a link, or what was done.",
    "request-revision": "Say what should change.",
    "dispute": "Say what went wrong, so that the operator can rule on it.",
}
# These steps waive the talent's claim to payment, so an agency needs the `approve` permission.
_STEPS_REQUIRING_APPROVAL: tuple[Step, ...] = (
    "confirm-paid",
    "cancel",
    "request-cancellation",
    "agree-cancellation",
)


@dataclass(frozen=True)
class StepOptions:
    invoice_id: str | None = None
    """The invoice of a payment step, if it is not the next one."""
    amount: int | None = None
    """The amount that the caller was shown. The step is refused if it has changed."""
    is_cancelled_by_brand: bool = False
    """Whether the brand cancelled a deal signed elsewhere, and so owes any cancellation fee."""


def get_step_permission(
    tx: Transaction, access: RoomAccess, offer_id: str, step: Step
) -> Permission:
    """An agency that collects for the deal needs no grant to confirm what it received."""
    if step == "confirm-paid" and access.grant:
        billing = deal_billings.get(tx, offer_id)
        if billing and billing.issuer_id == access.actor.account.id:
            return "sign"
    return "approve" if step in _STEPS_REQUIRING_APPROVAL else "sign"


def is_step_granted(tx: Transaction, access: RoomAccess, offer_id: str, step: Step) -> bool:
    """Return False if `step` needs a signer, or a permission that an agency was not granted."""
    if access.grant and get_step_permission(tx, access, offer_id, step) == "approve":
        return access.has_permission("approve")
    return access.can_sign


def submit_fulfilment_step(
    tx: Transaction,
    actor: Actor,
    offer_id: str,
    step: Step,
    note: str = "",
    options: StepOptions | None = None,
) -> None:
    """Apply `step` to a booked deal. Repeating the side's last step to no effect is a no-op."""
    options = options or StepOptions()
    audit_action = f"took a step in a booked deal: {step.replace('-', ' ')}"
    access, offer, progress = authorize_booking(tx, actor, offer_id, audit_action)
    access.require_permission(get_step_permission(tx, access, offer_id, step))
    # A brand has one pending claim at a time, so selecting an invoice must not hide that claim.
    if step.endswith("-paid") and not (step == "mark-paid" and progress.money == "claimed"):
        progress = select_deal_invoice(tx, offer, progress, options.invoice_id)
    if _is_repeat(tx, offer, progress, access.side, step, note, options):
        return
    new_progress = apply_step(progress, access.side, step)
    if step in _MISSING_NOTE_ERRORS and not note:
        raise InvalidError(_MISSING_NOTE_ERRORS[step], code="note_needed")
    amount = get_step_amount(progress, step)
    if amount and options.amount not in (None, amount):
        current_text, shown_text = (
            format_money(value or 0, offer.terms.currency) for value in (amount, options.amount)
        )
        raise ConflictError(
            f"The amount is now {current_text}, not {shown_text}. Check it and try again.",
            code="amount_changed",
        )
    rate_limits.consume_turn_quota(tx, actor.account.id)
    if step == "confirm-paid" and (payable := progress.next_invoice):
        invoice = invoices.get_or_raise(tx, payable.id)
        record_direct_payment(tx, invoice, payable.amount, attribution=access.attribution)
    elif step == "confirm-refund":
        record_direct_refund(tx, offer.id)
    elif step == "deliver":
        mark_pending_items_live(tx, offer, note, access.room.get_current_date(tx.now))
    cancelled_by = progress.cancel_asked_by if step == "agree-cancellation" else access.side
    if progress.is_recorded and options.is_cancelled_by_brand:
        cancelled_by = "visitor"
    advance_deal(
        tx,
        access.room,
        offer,
        new_progress,
        step,
        access,
        access.side,
        note,
        amount=amount,
        cancelled_by=cancelled_by,
    )


def _is_repeat(
    tx: Transaction,
    offer: Offer,
    progress: Progress,
    side: Side,
    step: Step,
    note: str,
    options: StepOptions,
) -> bool:
    milestones = reversed(payments.list_milestones(tx, [offer.id]))
    last_milestone = next((milestone for milestone in milestones if milestone.side == side), None)
    if last_milestone is None or (last_milestone.what, last_milestone.note) != (step, note):
        return False
    if step not in list_allowed_steps(progress, side):
        # Marking another invoice while a claim is pending is an error, not a retry.
        return (
            step != "mark-paid"
            or progress.money != "claimed"
            or options.invoice_id in (None, progress.claimed_invoice_id)
        )
    if step == "confirm-paid":
        # A retry must not pay the next instalment as well.
        if options.invoice_id or progress.money == "claimed":
            return False
        return _is_payment_retry(tx, progress, last_milestone, options.amount)
    # The amount owed back can grow after it was marked or confirmed.
    return (
        not step.endswith(("-refund", "-refunded")) and apply_step(progress, side, step) == progress
    )


def _is_payment_retry(
    tx: Transaction, progress: Progress, last_milestone: Milestone, amount: int | None
) -> bool:
    """Return whether a `confirm-paid` without `invoice_id` is a retry, or raise if ambiguous."""
    invoice = progress.next_invoice
    if invoice is None or invoice.status != "sent":
        return True
    if tx.now - last_milestone.created_at >= _RETRY_WINDOW:
        return False
    if amount is not None and invoice.amount != last_milestone.amount:
        return amount == last_milestone.amount
    raise ConflictError(
        "A payment was just confirmed, so this may be a retry, and nothing more was recorded. "
        f"To confirm the next invoice too, pass invoice_id {invoice.id}.",
        code="invoice_needed",
        invoice_id=invoice.id,
    )
