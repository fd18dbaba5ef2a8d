"""Money that an agency and a talent have paid each other outside the server."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import format_money

TransferKind = Literal[
    "payout",  # from the agency, out of what it collected
    "commission",  # from the talent, for deals that were paid directly
]


@dataclass(frozen=True, slots=True)
class Transfer:
    """An append-only record. A reversal has the negated `amount` of `reversed_id`."""

    id: str
    agency_id: str
    talent_id: str
    kind: TransferKind
    currency: str
    amount: int
    paid_on: date
    reference: str
    client_id: str | None
    reversed_id: str | None
    attribution: Attribution
    created_at: datetime


def validate_transfer_amount(
    kind: TransferKind, amount: int, currency: str, balance: int, talent_name: str
) -> None:
    """Reject an `amount` that is not positive or exceeds what is owed.

    `balance` is what the agency owes the talent. It is negative if the talent owes commission.
    """
    amount_text = format_money(amount, currency)
    if amount <= 0:
        raise InvalidError(f"The amount must be more than zero, but it is {amount_text}.")
    limit = max(balance if kind == "payout" else -balance, 0)
    if amount > limit:
        debt = f"you hold for {talent_name}" if kind == "payout" else f"{talent_name} owes you"
        raise InvalidError(
            f"{amount_text} is more than the {format_money(limit, currency)} that {debt}.",
            code="exceeds_balance",
        )
