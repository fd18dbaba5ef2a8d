"""Fits a deal's instalments to an amended fee, around the invoices that were already issued."""

from collections.abc import Sequence
from dataclasses import dataclass

from zagent.domain.billing.invoices import Invoice
from zagent.domain.terms.schedule import Instalment


@dataclass(frozen=True)
class BillingPlan:
    unbilled_instalments: list[Instalment]
    """They replace the unsent invoices."""
    credits: list[tuple[Invoice, int]]
    """The net amount to credit on each issued invoice."""


def list_unsent_instalments(invoices: Sequence[Invoice]) -> list[Invoice]:
    return [
        invoice
        for invoice in invoices
        if invoice.kind == "instalment" and invoice.status in ("scheduled", "draft")
    ]


def list_issued_instalments(invoices: Sequence[Invoice]) -> list[Invoice]:
    return [invoice for invoice in invoices if invoice.kind == "instalment" and invoice.is_issued]


def _subtract_billed(
    instalments: Sequence[Instalment], booked_fee: int, invoices: Sequence[Invoice]
) -> tuple[list[int], int]:
    """Return each instalment's unbilled amount, and what was billed beyond all instalments.

    Whatever part of `booked_fee` has no unsent invoice counts as billed, so that an amount that
    the talent credited is not billed again.
    """
    billed = booked_fee - sum(invoice.net_amount for invoice in list_unsent_instalments(invoices))
    amounts = [instalment.amount for instalment in instalments]
    # Invoices can be sent out of order, so each first covers the instalments with its trigger.
    for invoice in list_issued_instalments(invoices):
        invoice_amount = invoice.net_amount - invoice.credited_net_amount
        for index, instalment in enumerate(instalments):
            if (instalment.trigger, instalment.date) == (invoice.trigger, invoice.trigger_on):
                covered = min(amounts[index], invoice_amount, billed)
                amounts[index] -= covered
                invoice_amount -= covered
                billed -= covered
    for index, amount in enumerate(amounts):
        covered = min(amount, billed)
        amounts[index] -= covered
        billed -= covered
    return amounts, billed


def _replace_amounts(instalments: Sequence[Instalment], amounts: Sequence[int]) -> list[Instalment]:
    return [
        instalment.model_copy(update={"amount": amount})
        for instalment, amount in zip(instalments, amounts, strict=True)
        if amount
    ]


def fit_schedule(
    schedule: Sequence[Instalment], fee: int, booked_fee: int, invoices: Sequence[Invoice]
) -> list[Instalment]:
    """Return `schedule` changed to sum to `fee`, starting from its last unbilled instalment.

    If all of it is billed, an increase becomes another instalment like the last.
    """
    amounts = [instalment.amount for instalment in schedule]
    unbilled_amounts, _ = _subtract_billed(schedule, booked_fee, invoices)
    indexes = range(len(schedule) - 1, -1, -1)
    if (increase := fee - sum(amounts)) > 0:
        index = next((index for index in indexes if unbilled_amounts[index]), None)
        if index is None:
            return [*schedule, schedule[-1].model_copy(update={"amount": increase})]
        amounts[index] += increase
    decrease = max(-increase, 0)
    for reducible_amounts in (unbilled_amounts, amounts):
        for index in indexes:
            reduction = min(reducible_amounts[index], decrease)
            amounts[index] -= reduction
            decrease -= reduction
    return _replace_amounts(schedule, amounts)


def plan_billing(
    instalments: Sequence[Instalment], booked_fee: int, invoices: Sequence[Invoice]
) -> BillingPlan:
    """Return the changes that make `invoices`, which bill `booked_fee`, bill `instalments`."""
    amounts, excess = _subtract_billed(instalments, booked_fee, invoices)
    credits = []
    # Unpaid invoices are credited first, so that as little as possible has to be refunded.
    for invoice in sorted(
        list_issued_instalments(invoices), key=lambda row: (row.balance <= 0, -row.position)
    ):
        if amount := min(excess, invoice.net_amount - invoice.credited_net_amount):
            credits.append((invoice, amount))
            excess -= amount
    return BillingPlan(_replace_amounts(instalments, amounts), credits)
