"""Conflicts and mandate breaches that block a booking. Only the talent sees them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

from zagent.domain.accounts.accounts import Account
from zagent.domain.commitments import (
    Commitment,
    derive_commitments,
    describe_commitment,
    describe_possible_conflict,
    find_conflicts,
    find_possible_conflicts,
)
from zagent.domain.mandates.breaches import Breach, list_breaches
from zagent.domain.mandates.deal_mandates import get_remaining_floor
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import calculate_price
from zagent.domain.terms.terms import Terms


@dataclass(frozen=True)
class BookingBlockers:
    """The talent can make an exception to a breach, but not to a conflict."""

    conflicts: list[str]
    breaches: list[Breach]
    possible_conflicts: list[str]
    other_rules: tuple[str, ...]
    """Like `possible_conflicts`, these block nothing, and a person must check them."""
    is_below_owner_minimum: bool

    @property
    def rule_keys(self) -> list[str]:
        return [breach.key for breach in self.breaches]

    def list_breaches_outside(self, rule_keys: Collection[str]) -> list[Breach]:
        return [breach for breach in self.breaches if breach.key not in rule_keys]

    def list_conceded_breaches(self) -> list[Breach]:
        """Return the breaches that a counter with these terms would concede to the brand.

        A fee above `ask_me_above` concedes nothing, and the talent still has to approve it.
        """
        return [breach for breach in self.breaches if breach.code != "ask_me_above"]

    @property
    def is_concession(self) -> bool:
        """Whether an agency needs the `loosen` permission to counter with these terms."""
        return self.is_below_owner_minimum or bool(self.list_conceded_breaches())

    def list_warnings(self) -> list[str]:
        return [
            *([format_conflict_message(self.conflicts)] if self.conflicts else []),
            *(breach.text for breach in self.breaches),
            *self.possible_conflicts,
            *map(format_own_rule, self.other_rules),
        ]


def format_own_rule(rule: str) -> str:
    return f"Your own rule: {rule}"


def format_conflict_message(conflicts: list[str]) -> str:
    return f"This clashes with what you have already agreed: {'; '.join(conflicts)}."


def join_breach_texts(breaches: Iterable[Breach]) -> str:
    return " ".join(breach.text for breach in breaches)


def format_breach_message(breaches: Iterable[Breach]) -> str:
    return f"This is outside your mandate as it stands today. {join_breach_texts(breaches)}"


def is_below_owner_minimum(
    mandate: Mandate | None, terms: Terms, instructions: DealInstructions
) -> bool:
    """Return whether `terms` pay less than `owner_minimum` or `owner_deal_mandate` allow.

    Different packages are compared by their share of the list price, where both have one.
    """
    minimum, fee = instructions.owner_minimum, terms.fee or 0
    if fee < get_remaining_floor(mandate, instructions.owner_deal_mandate, terms):
        return True
    deal_mandate = instructions.find_deal_mandate(terms)
    if minimum is None or (deal_mandate and fee >= deal_mandate.floor):
        return False
    price, minimum_price = (
        calculate_price(mandate, package) if mandate else None for package in (terms, minimum)
    )
    if price and minimum_price:
        return fee * minimum_price.ask < (minimum.fee or 0) * price.ask
    return terms.currency != minimum.currency or fee < (minimum.fee or 0)


def evaluate_booking_blockers(
    mandate: Mandate | None,
    existing_commitments: Collection[Commitment],
    terms: Terms,
    brand: Account,
    today: date,
    instructions: DealInstructions,
    mentions: Iterable[Breach],
) -> BookingBlockers:
    requested_commitments = derive_commitments(terms, brand.name, brand.id, today)
    conflicts = find_conflicts(requested_commitments, existing_commitments)
    possible_conflicts = find_possible_conflicts(requested_commitments, existing_commitments)
    return BookingBlockers(
        [describe_commitment(commitment) for commitment in conflicts],
        [*list_breaches(mandate, terms, brand.name, today, instructions), *mentions],
        [describe_possible_conflict(commitment) for commitment in possible_conflicts],
        mandate.other_rules if mandate else (),
        is_below_owner_minimum(mandate, terms, instructions),
    )
