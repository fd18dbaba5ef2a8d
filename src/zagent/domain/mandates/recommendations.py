"""Recommends an answer to a brand's terms. All text in this module is for the host side only."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from zagent.domain.core.money import MAX_AMOUNT, format_money
from zagent.domain.core.values import Value
from zagent.domain.mandates import pricing
from zagent.domain.mandates.breaches import Breach, list_breaches, list_clause_descriptions
from zagent.domain.mandates.instructions import NO_INSTRUCTIONS, DealInstructions, is_same_package
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.payment_terms import enforce_payment_limits, fill_default_terms
from zagent.domain.terms.terms import Terms, describe_term


class Recommendation(Value):
    answer: Literal["accept", "decline", "counter"]
    text: str
    terms: Terms | None = None


@dataclass(frozen=True)
class _Target:
    """The terms closest to the brand's that the talent allows, and the fees for them."""

    terms: Terms
    ask: int
    floor: int
    ask_label: str = "your ask"


def build_recommendation(
    mandate: Mandate | None,
    terms: Terms,
    brand: str,
    today: date,
    instructions: DealInstructions = NO_INSTRUCTIONS,
    mentions: Iterable[Breach] = (),
) -> Recommendation:
    """Recommend an answer to the talent. A counter keeps the brand's clauses."""
    breaches = [*list_breaches(mandate, terms, brand, today, instructions), *mentions]
    codes = {breach.code for breach in breaches}
    reasons = " ".join(breach.text for breach in breaches)
    if codes & {"banned_category", "banned_brand"} or (
        mandate and "gift" in codes and mandate.gift_policy == "decline"
    ):
        return Recommendation(answer="decline", text=reasons)
    if codes & {"blackout", "past_date"}:
        return Recommendation(answer="counter", text=f"{reasons} Offer another date.")
    taxed_terms = terms
    if mandate and "tax" in codes:
        taxed_terms = terms.with_changes(tax_percent=mandate.tax_percent)
    target = _find_target(mandate, taxed_terms, instructions)
    if (
        not target
        or target.ask > MAX_AMOUNT
        or target.terms.with_changes(fee=0).list_missing_terms()
    ):
        request = "Name your terms." if mandate else "Name your price."
        return Recommendation(answer="counter", text=f"{reasons} {request}".strip())
    fee = target.terms.fee or 0
    is_declined = not instructions.find_deal_mandate(terms) and any(
        is_same_package(declined, target.terms) and fee <= (declined.fee or 0)
        for declined in instructions.declined
    )
    if is_declined:
        reasons = f"{reasons} You have declined this package at this fee or more.".strip()
        if fee >= target.ask:
            return Recommendation(answer="decline", text=reasons)
    is_fee_sufficient = fee >= max(target.floor, 1) and not is_declined
    if is_fee_sufficient and target.terms == terms:
        return Recommendation(answer="accept", text=_describe_acceptance(target, breaches))
    # A counter that raises the fee uses the ask, so that it does not reveal the floor.
    counter = target.terms.with_changes(fee=fee if is_fee_sufficient else target.ask)
    if mandate:
        counter = fill_default_terms(mandate, counter)
    text = f"{reasons} {_describe_counter(target, terms, counter)}".strip()
    return Recommendation(answer="counter", text=text, terms=counter)


def _find_target(
    mandate: Mandate | None, terms: Terms, instructions: DealInstructions
) -> _Target | None:
    """Price `terms` by the deal mandate, else the talent's counter, else the account's rates."""
    if deal_mandate := instructions.find_deal_mandate(terms):
        terms = enforce_payment_limits(mandate, terms, deal_mandate.terms)
        return _Target(terms, deal_mandate.ask, deal_mandate.floor, "your ask for this deal")
    counter = instructions.counter
    if counter and counter.fee and is_same_package(counter, terms):
        terms = enforce_payment_limits(mandate, terms, counter)
        return _Target(terms, counter.fee, counter.fee, "your own counter")
    if mandate is None:
        return None
    terms = pricing.remove_uncovered_terms(mandate, terms)
    price = pricing.calculate_price(mandate, terms)
    if price is None:
        return None
    # A small change of package must not undo the counter, so it scales with the list price.
    if counter and counter.fee and pricing.calculate_price(mandate, counter):
        minimum_fee = pricing.convert_fee(mandate, counter, counter.fee, terms)
        if minimum_fee > price.floor:
            return _Target(terms, minimum_fee, minimum_fee, "the rate of your own counter")
    return _Target(terms, price.ask, price.floor)


def _describe_acceptance(target: _Target, breaches: list[Breach]) -> str:
    ask = format_money(target.ask, target.terms.currency)
    threshold = target.ask_label
    if (target.terms.fee or 0) < target.ask:
        threshold = f"your floor; {target.ask_label} is {ask}"
    sentences = [f"The fee meets {threshold}."]
    sentences += [
        breach.text for breach in breaches if breach.code not in ("clause", "mentioned_brand")
    ]
    if names := [breach.subject for breach in breaches if breach.code == "mentioned_brand"]:
        sentences.append(f"Accept only if the work is not for {' or '.join(names)}.")
    if clauses := "; ".join(list_clause_descriptions(target.terms)):
        is_pending = any(breach.code == "clause" for breach in breaches)
        prefix = "Accept only if you agree to" if is_pending else "You have already accepted"
        sentences.append(f"{prefix}: {clauses}.")
    if any(breach.code == "unknown_category" for breach in breaches):
        sentences.append("Accept only if the brand suits you.")
    return " ".join(sentences)


def _describe_counter(target: _Target, terms: Terms, counter: Terms) -> str:
    text = f"Counter at {describe_term(counter, 'fee')}"
    if counter.fee == target.ask:
        text += f", {target.ask_label}" + ("," if target.terms != terms else "")
    if target.terms != terms:
        text += " on terms that your rates cover"
    if list_clause_descriptions(counter):
        return f"{text}. Sending it accepts the brand's clauses."
    return f"{text}."
