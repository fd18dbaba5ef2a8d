"""What blocks an amendment: only the conflicts and breaches that its changes cause."""

from collections.abc import Iterable, Iterator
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
from zagent.domain.deals.blockers import BookingBlockers, is_below_owner_minimum
from zagent.domain.deals.offer import Offer
from zagent.domain.desk.amendment_pricing import list_additions, list_unpriced_additions
from zagent.domain.mandates.breaches import Breach, list_breaches
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import calculate_total
from zagent.domain.terms.schedule import sum_deposit
from zagent.domain.terms.terms import Terms

_UNPRICED_DEAL_CODES = ("no_mandate", "currency", "gift")


def derive_deal_commitments(offer: Offer, terms: Terms, brand: Account) -> list[Commitment]:
    """Return the commitments of the booked `offer` under `terms`, dated from its booking."""
    assert offer.booked_at
    return derive_commitments(terms, brand.name, brand.id, offer.booked_at.date())


def _remove_own_commitments(
    commitments: Iterable[Commitment], own_commitments: Iterable[Commitment]
) -> list[Commitment]:
    """Remove one match for each of `own_commitments`. The brand may have been renamed since."""
    remaining = list(commitments)
    for own in own_commitments:
        for index, commitment in enumerate(remaining):
            if commitment.model_copy(update={"brand": own.brand}) == own:
                del remaining[index]
                break
    return remaining


def _calculate_shortfall(mandate: Mandate | None, terms: Terms) -> int:
    floor = calculate_total(mandate, terms, lambda rate: rate.floor) if mandate else 0
    return floor - (terms.fee or 0)


def _sum_deposit(terms: Terms) -> int:
    return sum_deposit(terms.payment_schedule or ())


def _iter_new_breaches(
    mandate: Mandate | None, booked: Terms, amended: Terms, brand_name: str, today: date
) -> Iterator[Breach]:
    booked_breaches = list_breaches(mandate, booked, brand_name, today)
    additions = list_additions(booked, amended)
    unpriced_additions = list_unpriced_additions(mandate, booked, amended)
    fee_change = (amended.fee or 0) - (booked.fee or 0)
    for breach in list_breaches(mandate, amended, brand_name, today):
        if breach.code == "below_floor":
            is_new = _calculate_shortfall(mandate, amended) > _calculate_shortfall(mandate, booked)
        elif breach.code == "deposit":
            # An increase is billed with the balance, which lowers only the deposit's share.
            is_new = _sum_deposit(amended) < _sum_deposit(booked)
        elif breach not in booked_breaches:
            is_new = True
        elif breach.code in _UNPRICED_DEAL_CODES:
            is_new = bool(additions) or fee_change < 0
        elif breach.code in ("no_rate", "uncovered"):
            is_new = bool(unpriced_additions) or fee_change < 0
        elif breach.code == "ask_me_above":
            is_new = fee_change != 0
        else:
            is_new = breach.code.startswith("banned_") and bool(additions)
        if is_new:
            yield breach


def evaluate_amendment_blockers(
    mandate: Mandate | None,
    commitments: Iterable[Commitment],
    instructions: DealInstructions,
    offer: Offer,
    terms: Terms,
    brand: Account,
    today: date,
) -> BookingBlockers:
    """Return what blocks changing the booked `offer` to `terms`.

    `commitments` are all of the talent's, and may include those of `offer`.
    """
    own_commitments = derive_deal_commitments(offer, offer.terms, brand)
    others = _remove_own_commitments(commitments, own_commitments)
    requested = _remove_own_commitments(
        derive_deal_commitments(offer, terms, brand), own_commitments
    )
    is_cheaper = (terms.fee or 0) < (offer.terms.fee or 0) or list_additions(offer.terms, terms)
    return BookingBlockers(
        [*map(describe_commitment, find_conflicts(requested, others))],
        [*_iter_new_breaches(mandate, offer.terms, terms, brand.name, today)],
        [*map(describe_possible_conflict, find_possible_conflicts(requested, others))],
        mandate.other_rules if mandate else (),
        bool(is_cheaper) and is_below_owner_minimum(mandate, terms, instructions),
    )
