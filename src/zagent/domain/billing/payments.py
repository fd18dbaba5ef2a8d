"""The records of a booked deal: its timeline, its Stripe payments and the ledger."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.messages import DealEvent
from zagent.domain.core.values import Side

CheckoutState = Literal[
    "open",
    "clearing",
    "closed",  # ended with no payment
    "held",
    "paying_out",
    "paid_out",
    "refunding",
    "refunded",
    "settled",  # by the operator, at Stripe
]
UNPAID_STATES: tuple[CheckoutState, ...] = ("open", "clearing", "closed")
PLATFORM_HELD_STATES: tuple[CheckoutState, ...] = ("held", "paying_out", "refunding")
CHARGEBACK_MESSAGE = "The brand's bank has disputed this payment. Answer it in Stripe's dashboard."
LedgerKind = Literal[
    "direct_payment",
    "direct_refund",
    "direct_reversal",
    "payment",
    "transfer",
    "refund",
    "refund_failed",
    "settled",
]
LEDGER_LABELS: dict[LedgerKind, str] = {
    "direct_payment": "Paid by invoice",
    "direct_refund": "Paid back to the brand",
    "direct_reversal": "Reversed: recorded by mistake",
    "payment": "Received through Stripe",
    "transfer": "Transferred to the talent",
    "refund": "Refunded to the brand",
    "refund_failed": "Refund failed and came back",
    "settled": "Settled by the operator at Stripe",
}


@dataclass(slots=True)
class Milestone:
    id: str
    offer_id: str
    what: DealEvent
    side: Side | None
    account_id: str | None
    note: str
    created_at: datetime
    attribution: Attribution | None = None
    amount: int | None = None


@dataclass(slots=True)
class Checkout:
    """A Stripe Checkout session, and the payout or refund of its payment.

    There is no transition between `paying_out` and `refunding`, so a payment cannot be both paid
    out and refunded.
    """

    id: str
    offer_id: str
    room_id: str
    amount: int
    currency: str
    created_at: datetime
    state: CheckoutState = "open"
    session_id: str | None = None
    charge_id: str | None = None
    refunded: int = 0
    """The refunded amount recorded in the ledger."""
    contested: bool = False
    """Whether the brand's bank opened a chargeback and the operator was notified."""
    attempt: int = 0
    error: str | None = None
    """An error that blocks payouts and refunds until the operator resolves it."""
    invoice_id: str | None = None
    is_applied: bool = False
    """Whether its payment counts towards the invoice. One that was not due is only refunded."""

    @property
    def remaining_amount(self) -> int:
        return self.amount - self.refunded

    @property
    def idempotency_key(self) -> str:
        return f"{self.id}:{self.state}:{self.attempt}"


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    id: str
    offer_id: str
    kind: LedgerKind
    amount: int
    currency: str
    reference: str | None
    """The Stripe id of the transfer, refund or charge."""
    created_at: datetime

    @property
    def label(self) -> str:
        return LEDGER_LABELS[self.kind]


@dataclass(slots=True)
class PayoutSettings:
    """A talent's payment details and Stripe account."""

    account_id: str
    payment_details: str = ""
    stripe_account: str | None = None
    stripe_ready: bool = False
    is_stripe_live: bool | None = None
    """The mode that `stripe_account` belongs to. None until Stripe has confirmed the account."""


@dataclass(slots=True)
class StripeEvent:
    id: str
    type: str
    object_id: str
    charge_id: str | None
    received_at: datetime
