"""Turns terms into instalments and tax, for the offer, the agreement and the invoices alike."""

from decimal import Decimal

from zagent.domain.core.money import calculate_share, round_half_up
from zagent.domain.terms.schedule import DEFAULT_DUE_DAYS, Instalment
from zagent.domain.terms.terms import Terms


def derive_instalments(terms: Terms, *, bills_at_booking: bool = False) -> tuple[Instalment, ...]:
    """Return instalments that sum to the fee.

    With no schedule, a retainer has one at the start of each month, and any other deal has one
    on delivery. `bills_at_booking` is the field of `OfferVersion`.
    """
    if terms.payment_schedule or not terms.fee:
        return terms.payment_schedule or ()
    due_days = DEFAULT_DUE_DAYS if terms.payment_days is None else terms.payment_days
    if terms.retainer and terms.starts_on:
        monthly_amount, remainder = divmod(terms.fee, terms.retainer.months)
        return tuple(
            Instalment(amount=amount, trigger="date", due_days=due_days, date=month_start)
            for index, month_start in enumerate(terms.retainer.list_month_starts(terms.starts_on))
            if (amount := monthly_amount + (index < remainder))
        )
    if bills_at_booking:
        return (Instalment(amount=terms.fee, trigger="booking", due_days=due_days),)
    return (Instalment(amount=terms.fee, trigger="delivery", due_days=due_days),)


def calculate_tax(net_amount: int, tax_percent: float | None) -> int:
    """Return the tax on one invoice. A deal's tax is the sum over its instalments."""
    return calculate_share(net_amount, tax_percent or 0)


def calculate_net_amount(gross_amount: int, tax_percent: float | None) -> int:
    """Return the part of `gross_amount` that is not tax. It exactly inverts `calculate_tax`."""
    return round_half_up(gross_amount / (1 + Decimal(str(tax_percent or 0)) / 100))
