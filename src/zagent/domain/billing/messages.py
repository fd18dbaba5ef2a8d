"""User-facing text for a booked deal's events, payment state and next steps."""

from dataclasses import dataclass
from typing import Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.fulfilment import (
    CardEvent,
    DisputeRuling,
    PaymentState,
    Progress,
    Step,
    find_pending_step,
    get_step_amount,
)
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import format_long_date

ReceiptEvent = Literal["payment-recorded", "payment-reversed"]
PaymentRuling = Literal["payment-release", "payment-refund", "payment-void"]
DealEvent = Step | DisputeRuling | PaymentRuling | CardEvent | ReceiptEvent

PAYMENT_RULINGS: dict[DisputeRuling, PaymentRuling] = {
    "release": "payment-release",
    "refund": "payment-refund",
    "void": "payment-void",
}
"""The event for each ruling on a deal that had already ended."""

_EVENT_TEMPLATES: dict[DealEvent, str] = {
    "mark-paid": "{who} marked {fee} as paid.",
    "confirm-paid": "{who} confirmed that {fee} arrived.",
    "deny-paid": "{who} has not received the payment.",
    "deliver": "{who} delivered the work.",
    "request-revision": "{who} asked for a revision.",
    "complete": "{who} accepted the work.",
    "cancel": "{who} cancelled the deal.",
    "request-cancellation": "{who} asked to cancel the deal.",
    "agree-cancellation": "{who} agreed to cancel the deal.",
    "keep-deal": "{who} chose to keep the deal.",
    "dispute": "{who} opened a dispute. The deal is on hold until the operator rules.",
    "withdraw-dispute": "{who} withdrew the dispute.",
    "mark-refunded": "{who} marked {fee} as paid back.",
    "confirm-refund": "{who} confirmed that {fee} came back.",
    "release": "The operator ruled for {talent}.",
    "refund": "The operator ruled for {brand} and cancelled the deal.",
    "void": "The operator found that no payment was made, and cancelled the deal.",
    "payment-release": "The operator ruled for {talent} on the payment.",
    "payment-refund": "The operator ruled for {brand} on the payment.",
    "payment-void": "The operator found that no payment was made.",
    "payment-recorded": "{who} recorded a payment of {fee}.",
    "payment-reversed": "{who} reversed a payment of {fee} that was recorded by mistake.",
    "card-clearing": "{brand}'s payment of {fee} is clearing.",
    "card-failed": "{brand}'s payment of {fee} failed, so it is unpaid.",
    "card-paid": "{brand} paid {fee} through Stripe.",
    "card-reversed": "The payment of {fee} was taken back at Stripe, so it is unpaid.",
}
_BRAND_EMAIL_TEMPLATES: dict[DealEvent, str] = {
    "deliver": "The work is ready for you to review.",
    "complete": "We've marked the work as accepted.",
    "confirm-paid": "Your payment of {fee} has arrived, thank you.",
    "payment-recorded": "Your payment of {fee} has arrived, thank you.",
    "card-paid": "Your payment of {fee} has arrived, thank you.",
    "card-clearing": "Thank you. Your payment of {fee} is on its way, and can take a few days.",
    "card-failed": "Your payment of {fee} didn't go through. Could you try again, with the link "
    "below?",
    "card-reversed": "Your payment of {fee} was reversed, so it is outstanding again.",
    "payment-reversed": "We recorded a payment of {fee} by mistake, and have corrected that.",
    "deny-paid": "We haven't received your payment yet. Could you check that it went out?",
    "cancel": "We're sorry to say that we've had to cancel this deal.",
    "request-cancellation": "We're sorry, but we'd like to cancel this deal. You can agree, or "
    "keep the deal, with the link below.",
    "agree-cancellation": "As agreed, the deal is cancelled.",
    "keep-deal": "We'd like to go ahead, so the deal stands as booked.",
    "dispute": "We've asked the team that runs this service to settle a disagreement about our "
    "deal. It is paused until they decide, and we'll write again then.",
    "withdraw-dispute": "We've withdrawn our dispute.",
    "mark-refunded": "We've sent {fee} back to you. Once it arrives, please confirm with the link "
    "below.",
    "release": "The dispute has been decided in {talent}'s favour.",
    "refund": "The dispute has been decided in your favour, and the deal is cancelled.",
    "void": "The review found that no payment was made, and the deal is cancelled.",
    "payment-release": "The dispute about the payment has been decided in {talent}'s favour.",
    "payment-refund": "The dispute about the payment has been decided in your favour.",
    "payment-void": "The review found that no payment was made.",
}
"""For what the talent's side, the operator or Stripe did."""
_BRAND_OWN_STEP_TEMPLATES: dict[DealEvent, str] = {
    "complete": "Thank you for accepting the work.",
    "cancel": "This is to confirm that you've cancelled the deal.",
    "agree-cancellation": _BRAND_EMAIL_TEMPLATES["agree-cancellation"],
}
_EVENTS_WITH_BALANCE: tuple[DealEvent, ...] = (
    "complete",
    "confirm-paid",
    "payment-recorded",
    "payment-reversed",
    "card-paid",
)
_PAYMENT_STATE_TEMPLATES: dict[PaymentState, str] = {
    "free": "",
    "unpaid": "The fee is unpaid.",
    "claimed": "{talent} has yet to confirm that {fee} arrived.",
    "paid": "{brand} has paid {fee}.",
    "owed_back": "{talent} must pay {fee} back to {brand}.",
    "sent_back": "{brand} has yet to confirm that {fee} came back.",
    "returned": "What was owed to {brand} has been paid back.",
    "clearing": "The payment of {fee} is clearing, which can take some days.",
    "held": "{fee} is held until {brand} accepts the work.",
    "released": "The payment is released to {talent}.",
    "refunded": "The payment goes back to {brand}.",
}
_PENDING_STEP_TEMPLATES: dict[Step, str] = {
    "agree-cancellation": "Answer the request to cancel",
    "confirm-paid": "Confirm that {fee} arrived",
    "complete": "Review the work",
    "mark-paid": "Pay {fee}",
    "deliver": "Deliver the work",
    "mark-refunded": "Pay {fee} back",
    "confirm-refund": "Confirm that {fee} came back",
}


@dataclass(frozen=True)
class DealFormatter:
    offer: Offer
    talent_name: str
    brand_name: str

    def get_party_name(self, side: Side | None) -> str:
        return self.talent_name if side == "host" else self.brand_name

    def format_event(
        self,
        event: DealEvent,
        side: Side | None,
        attribution: Attribution | None = None,
        amount: int | None = None,
    ) -> str:
        who = attribution.sentence_subject if attribution else self.get_party_name(side)
        return self._render_template(_EVENT_TEMPLATES[event], amount, who=who)

    def format_brand_email(
        self, event: DealEvent, side: Side | None, progress: Progress, amount: int | None
    ) -> str | None:
        """Return an email's wording of `event` for the brand, or None to use the pane's."""
        templates = _BRAND_OWN_STEP_TEMPLATES if side == "visitor" else _BRAND_EMAIL_TEMPLATES
        if event not in templates:
            return None
        text = self._render_template(templates[event], amount)
        if progress.outcome == "CANCELLED":
            return f"{text} {self._format_brand_refund_state(progress)}".strip()
        if event == "release" and progress.outcome:
            return f"{text} The deal is complete."
        if event not in (*_EVENTS_WITH_BALANCE, "deliver"):
            return text
        if progress.outcome:
            return f"{text} That completes the deal. It was a pleasure working with you."
        if event == "card-paid" and progress.balance.held_amount:
            text += f" {self.talent_name} receives it once you've accepted the work."
        invoice = progress.next_invoice
        if event == "complete" and invoice and invoice.status != "sent":
            return f"{text} We'll send the invoice separately."
        if event != "deliver" and (unpaid_amount := progress.balance.unpaid_amount):
            return f"{text} {self._render_template('{fee} remains to be paid.', unpaid_amount)}"
        return text

    def _format_brand_refund_state(self, progress: Progress) -> str:
        """Return what a cancelled deal means for the brand's money."""
        balance = progress.balance
        template, amount = "", None
        if progress.money == "owed_back":
            template, amount = "We'll send {fee} back to you.", balance.refundable_amount
        elif progress.money == "refunded":
            template = "Your payment goes back to you."
        elif progress.money == "paid":
            template, amount = "{fee} is kept as the cancellation fee.", balance.received_amount
        elif progress.money == "unpaid" and balance.unpaid_amount:
            template, amount = "A cancellation fee of {fee} is due.", balance.unpaid_amount
        elif progress.money == "unpaid" and not progress.claimed_invoice:
            template = "There is nothing to pay. If you've already paid, please let us know."
        elif progress.money not in ("sent_back", "returned"):
            return self.format_payment_state(progress)
        return self._render_template(template, amount)

    def format_payment_state(self, progress: Progress) -> str:
        balance, money = progress.balance, progress.money
        if money == "unpaid":
            return self._format_unpaid_state(progress)
        if money == "held" and progress.disputed_by:
            return self._render_template(
                "{fee} is held until the operator rules.", balance.held_amount
            )
        if money == "paid" and progress.outcome == "CANCELLED":
            return self._render_template(
                "{brand} has paid a cancellation fee of {fee}.", balance.received_amount
            )
        amounts: dict[PaymentState, int | None] = {
            "claimed": get_step_amount(progress, "confirm-paid"),
            "paid": balance.received_amount,
            "owed_back": balance.refundable_amount,
            "sent_back": balance.refundable_amount,
            "clearing": balance.clearing_amount,
            "held": balance.held_amount,
        }
        return self._render_template(_PAYMENT_STATE_TEMPLATES[money], amounts.get(money))

    def _format_unpaid_state(self, progress: Progress) -> str:
        balance = progress.balance
        if progress.deleted_side == "host" and not balance.received_amount:
            template = "No payment is recorded, and {talent} can no longer be paid here."
        elif progress.claimed_invoice:
            return self._render_template(
                "{brand} marked {fee} as paid, but {talent} has not received it.",
                progress.claimed_invoice.amount,
            )
        elif progress.outcome == "CANCELLED":
            template = (
                "{brand} owes {fee} for the cancellation."
                if balance.unpaid_amount
                else "No payment is recorded. If {brand} has already sent one, it can still be "
                "marked as paid, and is then owed back."
            )
        elif balance.received_amount:
            template = "{received} is paid, and {fee} remains."
            if balance.held_amount:
                template += " Stripe holds {held} for now."
        else:
            template = _PAYMENT_STATE_TEMPLATES["unpaid"]
        currency = self.offer.terms.currency
        return self._render_template(
            template,
            balance.unpaid_amount,
            received=format_money(balance.received_amount, currency),
            held=format_money(balance.held_amount, currency),
        )

    def format_outcome(self, progress: Progress) -> str:
        outcome_text = (
            "The deal is complete." if progress.outcome == "COMPLETED" else "Nothing is booked."
        )
        return f"{outcome_text} {self.format_payment_state(progress)}".strip()

    def format_pending_step(self, progress: Progress, side: Side) -> str | None:
        if not (step := find_pending_step(progress, side)):
            return None
        if step == "deliver" and progress.work == "revision":
            return "Deliver the revised work"
        if step == "deliver" and self.offer.terms.retainer:
            return "Publish each month's work"
        if step == "complete" and progress.is_recorded:
            return "Mark the work as accepted"
        due_dates = {
            "deliver": self.offer.terms.due_on,
            "mark-paid": progress.next_invoice.due_on if progress.next_invoice else None,
        }
        due_suffix = (
            f", due {format_long_date(due_date)}" if (due_date := due_dates.get(step)) else ""
        )
        amount = get_step_amount(progress, step)
        return self._render_template(_PENDING_STEP_TEMPLATES[step], amount) + due_suffix

    def format_next_step(self, progress: Progress, side: Side) -> str:
        if own_step := self.format_pending_step(progress, side):
            return own_step
        if progress.disputed_by:
            return "Waiting for the operator's ruling"
        if progress.deleted_side and not progress.outcome:
            return f"{self.get_party_name(progress.deleted_side)} has deleted their account"
        if other_step := self.format_pending_step(progress, get_other_side(side)):
            return (
                f"Waiting for {self.get_party_name(get_other_side(side))} to "
                f"{other_step[0].lower()}{other_step[1:]}"
            )
        invoice = progress.next_invoice
        if progress.is_payable and invoice and invoice.status == "draft":
            if side == "host":
                return self._render_template("Send the invoice for {fee}", invoice.amount)
            return self._render_template("Waiting for {talent} to send the invoice")
        if progress.outcome:
            return f"This deal is {progress.outcome.lower()}"
        if progress.is_payable and invoice and invoice.status == "scheduled":
            return "Waiting for the next instalment to fall due"
        return "Waiting for the payment"

    def _render_template(
        self, template: str, amount: int | None = None, **extra_values: str
    ) -> str:
        """Fill in `template`. Its `{fee}` is `amount`, or the whole fee if that is None."""
        terms = self.offer.terms
        fee = format_money(terms.fee or 0 if amount is None else amount, terms.currency)
        return template.format(
            talent=self.talent_name, brand=self.brand_name, fee=fee, **extra_values
        )
