"""Renders the host's prices and instructions for a deal, so that the persona does no arithmetic."""

from collections.abc import Iterator
from typing import Any

from zagent.agents.grounding import render_block
from zagent.domain.conversations.views import View
from zagent.domain.core.money import format_money
from zagent.domain.mandates.deal_mandates import summarize_package
from zagent.domain.mandates.instructions import DealInstructions, DealMandate
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import calculate_price, remove_uncovered_terms
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.terms import Terms, summarize_terms


def _format_limits(ask: int, floor: int, currency: str | None) -> dict[str, str]:
    return {"ask": format_money(ask, currency), "floor": format_money(floor, currency)}


def _format_deal_limits(deal_mandate: DealMandate) -> dict[str, str]:
    return _format_limits(deal_mandate.ask, deal_mandate.floor, deal_mandate.terms.currency)


def _iter_instruction_lines(instructions: DealInstructions) -> Iterator[dict[str, Any]]:
    for name in ("deal_mandate", "ended_deal_mandate"):
        if deal_mandate := getattr(instructions, name):
            package = summarize_package(deal_mandate.terms)
            yield {name: {"package": package, **_format_deal_limits(deal_mandate)}}
    if instructions.counter:
        yield {"standing_counter": summarize_terms(instructions.counter)}
    for terms in instructions.declined:
        yield {"declined": summarize_terms(terms)}


def _remove_unrated_work(mandate: Mandate, terms: Terms) -> Terms:
    """Keep the deliverables that have a rate. In-person work of unknown length is one hour."""
    deliverables = [item for item in terms.deliverables or () if mandate.find_rate(item.format)]
    is_in_person = any(get_format(item.format).is_in_person for item in deliverables)
    hours = (terms.hours or 1) if is_in_person else None
    return terms.with_changes(deliverables=deliverables, hours=hours)


def _format_account_price(mandate: Mandate, terms: Terms) -> dict[str, str]:
    """Price `terms`, or else the part of them that `mandate` covers."""
    if price := calculate_price(mandate, terms):
        return _format_limits(price.ask, price.floor, mandate.currency)
    covered_terms = remove_uncovered_terms(mandate, _remove_unrated_work(mandate, terms))
    if price := calculate_price(mandate, covered_terms):
        limits = _format_limits(price.ask, price.floor, mandate.currency)
        return {"rates_cover_only": summarize_package(covered_terms), **limits}
    return {"rates_cover_only": "nothing"}


def _iter_valuation_lines(view: View) -> Iterator[dict[str, Any]]:
    offer = view.offer
    current_terms = [decision.terms for decision in view.decisions]
    if offer and offer.is_open:
        current_terms += [offer.terms, offer.counter_terms]
    if view.verdict and (not offer or offer.is_open):
        current_terms.append(view.verdict.terms)
    if offer and offer.amendment:
        current_terms += [offer.amendment.terms, offer.terms]
    current_terms += [view.instructions.counter, *(draft.terms for draft in view.drafts)]
    for terms in filter(None, dict.fromkeys(current_terms)):
        prices: dict[str, Any] = {}
        if view.mandate and terms.deliverables:
            prices = _format_account_price(view.mandate, terms)
        if deal_mandate := view.instructions.find_deal_mandate(terms):
            prices = {**_format_deal_limits(deal_mandate), "at_usual_rates": prices or None}
        if prices:
            yield {"terms": summarize_terms(terms), **prices}


def render_valuation(view: View) -> str:
    """Return the `<deal_instructions>` and `<worth>` blocks, which are empty for a visitor."""
    return render_block(
        "deal_instructions", _iter_instruction_lines(view.instructions)
    ) + render_block("worth", _iter_valuation_lines(view))
