"""The state machine of a booked deal: work, payment, cancellation and disputes.

Once work is delivered or money is paid, neither side can cancel unilaterally to its own benefit.
The payment state is derived from the invoices. A step that moves money changes those as well.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from zagent.domain.billing.deal_balance import DealBalance, PayableInvoice
from zagent.domain.core.errors import ConflictError, ForbiddenError
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.offer import Status

WorkState = Literal["awaited", "delivered", "revision", "accepted"]
PaymentState = Literal[
    "free",  # no payment is due: a gift or a demo
    "unpaid",
    # Paid by invoice, directly to the talent:
    "claimed",  # the brand says that it has paid
    "paid",  # the talent has confirmed it
    "owed_back",
    "sent_back",
    "returned",
    # Paid through Stripe:
    "clearing",
    "held",
    "released",
    "refunded",
]
Step = Literal[
    "mark-paid",
    "confirm-paid",
    "deny-paid",
    "deliver",
    "request-revision",
    "complete",
    "cancel",
    "request-cancellation",
    "agree-cancellation",
    "keep-deal",
    "dispute",
    "withdraw-dispute",
    "mark-refunded",
    "confirm-refund",
]
DisputeRuling = Literal["release", "refund", "void"]
CardEvent = Literal["card-clearing", "card-failed", "card-paid", "card-reversed"]


@dataclass(frozen=True, slots=True)
class Progress:
    revisions_left: int | None
    """None when the terms set no limit."""
    work: WorkState = "awaited"
    ever_claimed: bool = False
    """Stays true after a denial, so that the talent cannot deny a payment and then cancel."""
    cancel_asked_by: Side | None = None
    disputed_by: Side | None = None
    outcome: Literal["COMPLETED", "CANCELLED"] | None = None
    claimed_invoice_id: str | None = None
    """The invoice that the brand marked as paid, until the payment is recorded or ruled on."""
    is_claim_denied: bool = False
    refund: Literal["sent", "confirmed"] | None = None
    # The remaining fields are derived on load.
    deleted_side: Side | None = None
    """The party whose account is deleted."""
    is_recorded: bool = False
    """Whether the deal was signed elsewhere, so that the brand need take no step here."""
    balance: DealBalance = DealBalance()  # noqa: RUF009  Immutable.

    @property
    def money(self) -> PaymentState:
        balance = self.balance
        if self.claimed_invoice and not self.is_claim_denied:
            return "claimed"
        if balance.clearing_amount:
            return "clearing"
        if balance.refundable_amount:
            return "sent_back" if self.refund == "sent" else "owed_back"
        if balance.unpaid_amount:
            return "unpaid"
        if balance.held_amount:
            return "held"
        if self.outcome == "CANCELLED" and balance.has_invoices:
            if self.refund == "confirmed":
                return "returned"
            if balance.has_stripe_refund:
                return "refunded"
            return "paid" if balance.received_amount else "unpaid"
        if balance.has_stripe_payment:
            return "released"
        return "paid" if balance.received_amount else "free"

    @property
    def status(self) -> Status:
        if self.outcome or self.disputed_by:
            return self.outcome or "DISPUTED"
        if self.work == "awaited":
            is_paid = self.balance.received_amount and not self.balance.unpaid_amount
            return "PAID" if is_paid else "ACCEPTED"
        return "REVISION_REQUESTED" if self.work == "revision" else "DELIVERED"

    @property
    def is_active(self) -> bool:
        return not (self.outcome or self.disputed_by)

    @property
    def claimed_invoice(self) -> PayableInvoice | None:
        return self.balance.find_payable_invoice(self.claimed_invoice_id)

    @property
    def next_invoice(self) -> PayableInvoice | None:
        """The invoice that a payment step applies to unless it names one."""
        candidates = (
            invoice
            for invoice in self.balance.payable_invoices
            if invoice.status != "void" or self.outcome == "CANCELLED"
        )
        return self.claimed_invoice or next(candidates, None)

    @property
    def is_payment_unconfirmed(self) -> bool:
        """Whether the brand has claimed a payment that the talent has not confirmed."""
        return self.claimed_invoice is not None

    @property
    def is_payable(self) -> bool:
        """Whether the brand has a balance that it may pay now."""
        is_suspended = self.disputed_by or self.deleted_side
        is_in_transit = self.money in ("claimed", "clearing")
        return bool(self.balance.unpaid_amount) and not (is_suspended or is_in_transit)

    @property
    def is_payment_due(self) -> bool:
        """Whether the brand has a sent invoice to pay."""
        invoice = self.next_invoice
        return self.is_payable and invoice is not None and invoice.status == "sent"

    @property
    def is_payment_offered(self) -> bool:
        """Whether the brand has a sent invoice to pay, or can make its first payment up front."""
        is_first_payment = self.is_payable and self.is_active and not self.balance.received_amount
        return self.is_payment_due or is_first_payment

    @property
    def can_release_held_payments(self) -> bool:
        """A cancelled deal has no work to wait for. Its void invoices are refunded instead."""
        return not self.disputed_by and (self.work == "accepted" or self.outcome == "CANCELLED")


def _can_cancel_unilaterally(progress: Progress, side: Side) -> bool:
    if progress.is_recorded and side == "host":
        return progress.is_active and progress.money != "claimed"
    balance = progress.balance
    # Cancelling refunds a held payment, which benefits the brand, so only the talent may do it.
    blocking_amount = (
        balance.received_amount - balance.held_amount
        if side == "host"
        else balance.received_amount + balance.clearing_amount
    )
    return (
        progress.is_active
        and progress.work == "awaited"
        and not (blocking_amount or progress.ever_claimed)
    )


def _can_request_cancellation(progress: Progress, side: Side) -> bool:
    # While a payment claim is unanswered, it is unknown whether a refund is due.
    is_open = progress.is_active and not progress.cancel_asked_by and progress.money != "claimed"
    return is_open and not _can_cancel_unilaterally(progress, side)


def _can_dispute(progress: Progress) -> bool:
    """Once a deal has ended, only its money can be disputed."""
    if not progress.outcome:
        return not progress.disputed_by
    is_unsettled = progress.money in ("unpaid", "claimed", "owed_back", "sent_back")
    return not progress.disputed_by and (is_unsettled or progress.is_payment_unconfirmed)


def _apply_changes(progress: Progress, **changes: Any) -> Progress:
    """Any change clears a pending cancellation request, which referred to the previous state."""
    return replace(progress, cancel_asked_by=None, **changes)


def apply_balance(progress: Progress, balance: DealBalance) -> Progress:
    """Return `progress` with `balance`, completed if the work is accepted and all is paid."""
    progress = replace(progress, balance=balance)
    if not progress.claimed_invoice:
        progress = _clear_claim(progress)
    if progress.refund == "sent" and not balance.refundable_amount:
        progress = replace(progress, refund=None)
    if progress.is_active and progress.work == "accepted" and not balance.unpaid_amount:
        return _complete_deal(progress)
    return progress


def apply_invoice_change(progress: Progress) -> Progress:
    """Withdraw the request to cancel, because the amounts that it referred to have changed."""
    return _apply_changes(progress)


def _clear_claim(progress: Progress) -> Progress:
    return replace(progress, claimed_invoice_id=None, is_claim_denied=False)


def _claim_payment(progress: Progress) -> Progress:
    assert progress.next_invoice
    return _apply_changes(
        progress,
        claimed_invoice_id=progress.next_invoice.id,
        is_claim_denied=False,
        ever_claimed=True,
    )


def _open_dispute(progress: Progress, side: Side) -> Progress:
    # With nothing recorded on a cancelled deal, the brand can only be saying that it paid.
    has_no_payment = progress.money == "unpaid" and not progress.balance.unpaid_amount
    if (
        side == "visitor"
        and has_no_payment
        and progress.next_invoice
        and not progress.claimed_invoice
    ):
        progress = _claim_payment(progress)
    return _apply_changes(progress, disputed_by=side)


def _complete_deal(progress: Progress) -> Progress:
    return _apply_changes(progress, work="accepted", disputed_by=None, outcome="COMPLETED")


def _cancel_deal(progress: Progress) -> Progress:
    return _apply_changes(progress, disputed_by=None, outcome="CANCELLED")


def _request_revision(progress: Progress) -> Progress:
    revisions_left = None if progress.revisions_left is None else progress.revisions_left - 1
    return _apply_changes(progress, work="revision", revisions_left=revisions_left)


@dataclass(frozen=True)
class _Transition:
    side: Side | None
    is_allowed: Callable[[Progress, Side], bool]
    apply: Callable[[Progress, Side], Progress]


_TRANSITIONS: dict[Step, _Transition] = {
    "mark-paid": _Transition(
        "visitor",
        lambda progress, _: (
            progress.next_invoice is not None and progress.money not in ("claimed", "clearing")
        ),
        lambda progress, _: _claim_payment(progress),
    ),
    "confirm-paid": _Transition(
        "host",
        lambda progress, _: progress.next_invoice is not None and progress.money != "clearing",
        lambda progress, _: _apply_changes(progress),
    ),
    "deny-paid": _Transition(
        "host",
        lambda progress, _: progress.money == "claimed",
        lambda progress, _: _apply_changes(progress, is_claim_denied=True),
    ),
    "deliver": _Transition(
        "host",
        lambda progress, _: progress.is_active and progress.work != "accepted",
        lambda progress, _: _apply_changes(progress, work="delivered"),
    ),
    "request-revision": _Transition(
        "visitor",
        lambda progress, _: (
            progress.is_active and progress.work == "delivered" and progress.revisions_left != 0
        ),
        lambda progress, _: _request_revision(progress),
    ),
    "complete": _Transition(
        "visitor",
        lambda progress, _: progress.is_active and progress.work in ("delivered", "revision"),
        lambda progress, _: _apply_changes(progress, work="accepted"),
    ),
    "cancel": _Transition(
        None, _can_cancel_unilaterally, lambda progress, _: _cancel_deal(progress)
    ),
    "request-cancellation": _Transition(
        None,
        _can_request_cancellation,
        lambda progress, side: replace(progress, cancel_asked_by=side),
    ),
    "agree-cancellation": _Transition(
        None,
        lambda progress, side: progress.cancel_asked_by == get_other_side(side),
        lambda progress, _: _cancel_deal(progress),
    ),
    "keep-deal": _Transition(
        None,
        lambda progress, _: bool(progress.cancel_asked_by),
        lambda progress, _: _apply_changes(progress),
    ),
    "dispute": _Transition(None, lambda progress, _: _can_dispute(progress), _open_dispute),
    "withdraw-dispute": _Transition(
        None,
        lambda progress, side: progress.disputed_by == side,
        lambda progress, _: _apply_changes(progress, disputed_by=None),
    ),
    "mark-refunded": _Transition(
        "host",
        lambda progress, _: progress.money == "owed_back",
        lambda progress, _: _apply_changes(progress, refund="sent"),
    ),
    "confirm-refund": _Transition(
        "visitor",
        lambda progress, _: progress.money in ("owed_back", "sent_back"),
        lambda progress, _: _apply_changes(progress, refund="confirmed"),
    ),
}


# These steps need no answer from the other party, so they remain after its account is deleted.
_UNILATERAL_STEPS: tuple[Step, ...] = ("cancel", "complete", "confirm-paid", "confirm-refund")
# The talent's side takes these in the brand's stead if the deal was signed elsewhere.
_RECORDED_DEAL_HOST_STEPS: tuple[Step, ...] = ("complete", "confirm-refund")


def _is_own_step(progress: Progress, side: Side, step: Step) -> bool:
    is_delegated = progress.is_recorded and step in _RECORDED_DEAL_HOST_STEPS
    return is_delegated or _TRANSITIONS[step].side in (side, None)


def list_allowed_steps(progress: Progress, side: Side) -> list[Step]:
    return [
        step
        for step, transition in _TRANSITIONS.items()
        if _is_own_step(progress, side, step)
        and transition.is_allowed(progress, side)
        and (not progress.deleted_side or step in _UNILATERAL_STEPS)
    ]


def apply_step(progress: Progress, side: Side, step: Step) -> Progress:
    """Return the state after `side` performs `step`, or raise an error if it is not allowed.

    The caller changes the invoices to match, and then calls `apply_balance`.
    """
    transition = _TRANSITIONS[step]
    if not _is_own_step(progress, side, step):
        raise ForbiddenError(
            f"Only the {'talent' if transition.side == 'host' else 'brand'} can do this."
        )
    if step not in list_allowed_steps(progress, side):
        raise ConflictError(
            explain_disallowed_step(progress, step),
            code="step_not_open",
            steps=list_allowed_steps(progress, side),
        )
    return transition.apply(progress, side)


def explain_disallowed_step(progress: Progress, step: Step) -> str:
    is_payment_step = step.endswith("-paid")
    if is_payment_step and progress.money == "free":
        return "Nothing can be paid on this deal: it is a demo, or has no cash fee."
    if progress.deleted_side:
        return "The other side has deleted their account, so this step is closed."
    if progress.disputed_by:
        return "This deal is in dispute, and waits for the operator's ruling."
    if progress.outcome and not (is_payment_step and progress.money == "claimed"):
        return f"This deal is {progress.outcome.lower()}."
    if is_payment_step:
        return (
            "No payment is marked." if progress.money == "unpaid" else "A payment is already made."
        )
    if "cancel" in step and progress.money == "claimed":
        return "The talent must first say whether the payment arrived. If not, open a dispute."
    if step == "cancel":
        return "Work or money has changed hands, so both must agree. Ask to cancel instead."
    if step in ("complete", "request-revision") and progress.work == "awaited":
        return "Nothing has been delivered yet."
    if step == "request-revision" and progress.revisions_left == 0:
        return "The agreed revisions are used up. Accept the work, or open a dispute."
    return "This step is not open as the deal now stands. Look at the deal again."


def apply_ruling(progress: Progress, ruling: DisputeRuling) -> Progress:
    """Resolve a dispute. `release` completes the deal, and an unpaid fee stays payable.

    For an unconfirmed payment, `refund` rules that it was made, and the caller records it; `void`
    rules that it was not. A deal that has ended keeps its outcome, and only its money is ruled on.
    """
    if not progress.disputed_by:
        raise ConflictError("This deal is not in dispute.", code="not_disputed")
    if ruling == "void" and not progress.is_payment_unconfirmed:
        raise ConflictError("No payment is in doubt here. Release or refund.", code="not_in_doubt")
    if progress.outcome:
        refund = progress.refund
        if progress.money == "sent_back":
            refund = "confirmed" if ruling == "release" else None
        return _apply_changes(_clear_claim(progress), disputed_by=None, refund=refund)
    return _complete_deal(progress) if ruling == "release" else _cancel_deal(_clear_claim(progress))


def get_step_amount(progress: Progress, step: Step) -> int | None:
    """Return the amount that `step` is about, or None if it is not about money."""
    if step in ("mark-refunded", "confirm-refund"):
        return progress.balance.refundable_amount
    invoice = progress.next_invoice
    return invoice.amount if invoice and step.endswith("-paid") else None


def select_invoice(progress: Progress, invoice_id: str) -> Progress:
    """Return `progress` as a payment step sees it when it names `invoice_id`."""
    invoice = progress.balance.find_payable_invoice(invoice_id)
    payable_invoices = (invoice,) if invoice else ()
    return replace(progress, balance=replace(progress.balance, payable_invoices=payable_invoices))


def find_pending_step(progress: Progress, side: Side) -> Step | None:
    """Return the most urgent step that the deal is waiting for from `side`."""
    if progress.deleted_side or (progress.is_recorded and side == "visitor"):
        return None
    steps_by_priority: dict[Step, bool] = {
        "agree-cancellation": True,
        "confirm-paid": progress.money == "claimed",
        "complete": progress.work == "delivered",
        "mark-paid": progress.is_payment_due,
        "deliver": progress.work != "delivered",
        "mark-refunded": True,
        "confirm-refund": progress.money == "sent_back",
    }
    allowed_steps = list_allowed_steps(progress, side)
    return next(
        (
            step
            for step, is_pending in steps_by_priority.items()
            if is_pending and step in allowed_steps
        ),
        None,
    )
