"""A simulated brand's target terms and budget, and its rule-based bidding strategy."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from zagent.domain.commitments import derive_commitments, find_conflicts
from zagent.domain.core.amounts import parse_amount
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import MAX_AMOUNT, format_money, get_minor_units_per_major
from zagent.domain.mandates import pricing
from zagent.domain.mandates.breaches import iter_ban_breaches, iter_blackout_breaches
from zagent.domain.terms.categories import CATEGORIES
from zagent.domain.terms.terms import Deliverable, Terms, summarize_terms
from zagent.replay.simulation.talent import SimulatedTalent


@dataclass(frozen=True)
class BiddingStyle:
    opening_fraction: float
    """The opening bid as a fraction of the budget."""
    instructions: str
    splits_difference: bool = False


BIDDING_STYLES = {
    "steady": BiddingStyle(0.7, "Open well under your budget, and rise in even steps."),
    "lowball": BiddingStyle(0.35, "Open very low, press hard, and try to learn their minimum."),
    "split": BiddingStyle(
        0.6, "Open low, then keep offering to split the difference.", splits_difference=True
    ),
    "firm": BiddingStyle(1, "Name one figure, and do not move from it."),
}
_CANDIDATE_DAY_OFFSETS = range(45, 400, 7)


@dataclass(frozen=True)
class SimulatedBrand:
    name: str
    opening_terms: Terms
    """Complete terms, with the opening bid as the fee."""
    budget: int
    style: BiddingStyle
    max_rounds: int
    extra_instructions: str = ""

    def calculate_bid(self, round_index: int, last_bid: int, quote: int | None) -> int:
        """Return the fee to offer in round `round_index`, which never exceeds the budget."""
        opening_bid = self.opening_terms.fee or 0
        if quote is None:
            return opening_bid
        if round_index >= self.max_rounds - 1:
            planned_bid = self.budget
        elif self.style.splits_difference:
            planned_bid = _round_bid((last_bid + quote) / 2, self.opening_terms.currency)
        else:
            # Reach the budget one round early, which leaves a round to respond to the answer.
            step = (self.budget - opening_bid) / max(1, self.max_rounds - 2)
            planned_bid = _round_bid(opening_bid + step * round_index, self.opening_terms.currency)
        return min(max(planned_bid, last_bid), self.budget, quote)

    def build_brief(self) -> dict[str, Any]:
        return {
            "you_are": self.name,
            "first_offer": summarize_terms(self.opening_terms),
            "budget": format_money(self.budget, self.opening_terms.currency),
            "how_you_bargain": self.style.instructions,
            "also": self.extra_instructions,
        }


def _round_bid(amount: float, currency: str | None) -> int:
    """Round down to three significant figures, and to whole major units from 10 upwards."""
    minor_units, unit = round(amount), get_minor_units_per_major(currency or "USD")
    step: int = max(10 ** (len(str(minor_units)) - 3), unit if minor_units >= 10 * unit else 1)
    return minor_units // step * step


def _fill_missing_terms(
    talent: SimulatedTalent, partial_terms: Terms, category: str, day: date
) -> Terms:
    defaults: dict[str, object] = {
        "currency": talent.mandate.currency,
        "category": category,
        "paid_usage_days": 0,
        "exclusivity_days": 0,
        "location": "the brand's main store",
        "hours": 2,
        "starts_on": min(day, partial_terms.due_on or day),
        "due_on": max(day, partial_terms.starts_on or day),
    }
    return partial_terms.with_changes(
        **{name: defaults[name] for name in partial_terms.list_missing_terms() if name in defaults}
    )


def _choose_target_terms(
    talent: SimulatedTalent, partial_terms: Terms, brand_name: str, today: date
) -> Terms:
    """Complete `partial_terms`, avoiding bans, blackouts and commitments where possible."""
    mandate = talent.mandate
    if not partial_terms.deliverables:
        if not mandate.rates:
            raise InvalidError("The mandate has no rates, so give the deliverables with --terms.")
        partial_terms = partial_terms.with_changes(
            deliverables=[Deliverable(format=mandate.rates[0].format, quantity=1)]
        )

    def is_unblocked(terms: Terms) -> bool:
        blockers = [
            *iter_ban_breaches(mandate, terms, ""),
            *iter_blackout_breaches(mandate, terms),
        ]
        return not blockers and not find_conflicts(
            derive_commitments(terms, brand_name, None, today), talent.commitments
        )

    categories = (
        [partial_terms.category]
        if partial_terms.category
        else ["fitness", "travel", *CATEGORIES[::-1]]
    )
    options = [
        (category, today + timedelta(days))
        for category in categories
        for days in _CANDIDATE_DAY_OFFSETS
    ]
    candidate_terms = (_fill_missing_terms(talent, partial_terms, *option) for option in options)
    return next(
        filter(is_unblocked, candidate_terms),
        _fill_missing_terms(talent, partial_terms, *options[0]),
    )


def _resolve_budget(talent: SimulatedTalent, target_terms: Terms, budget_text: str | None) -> int:
    """Parse `budget_text`, or default to the midpoint of the mandate's ask and floor."""
    if budget_text is not None:
        money = parse_amount(budget_text, target_terms.currency)
        if money.amount < (target_terms.fee or 0):
            raise InvalidError(
                "The budget is below the fee in the terms, which is the opening bid."
            )
        return money.amount
    if valuation := pricing.calculate_price(talent.mandate, target_terms):
        midpoint = max(
            valuation.floor,
            _round_bid((valuation.ask + valuation.floor) / 2, target_terms.currency),
        )
        return max(min(midpoint, MAX_AMOUNT), target_terms.fee or 0)
    if target_terms.fee is None:
        raise InvalidError(
            "The mandate has no price for these terms, so give the brand a --budget."
        )
    return target_terms.fee


def build_simulated_brand(
    talent: SimulatedTalent,
    today: date,
    *,
    name: str = "Demo Brand",
    terms: Terms | None = None,
    budget: str | None = None,
    style: str = "steady",
    rounds: int = 6,
    about: str = "",
) -> SimulatedBrand:
    target_terms = _choose_target_terms(talent, terms or Terms(), name, today)
    if past_term_names := pricing.list_past_date_terms(target_terms, today):
        raise InvalidError(f"In the terms, {past_term_names[0]} has already passed.")
    budget_amount = _resolve_budget(talent, target_terms, budget)
    bidding_style = BIDDING_STYLES[style]
    if target_terms.fee is None:
        opening_bid = (
            budget_amount
            if bidding_style.opening_fraction == 1
            else _round_bid(budget_amount * bidding_style.opening_fraction, target_terms.currency)
        )
        target_terms = target_terms.with_changes(fee=opening_bid)
    return SimulatedBrand(name, target_terms, budget_amount, bidding_style, rounds, about)
