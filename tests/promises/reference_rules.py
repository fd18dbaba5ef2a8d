"""An independent implementation of the mandate rules, sharing no code with the desk.

Values are JSON.
"""

import math
import re
from datetime import date, timedelta
from fractions import Fraction

_PARENT_CATEGORIES = {"casino": "gambling", "beer": "alcohol"}
_ADD_ONS = ("paid_usage", "exclusivity")
_REQUIRED_TERMS = {"deliverables", "category", "paid_usage_days", "exclusivity_days", "due_on"}
_TERMS_OUTSIDE_PACKAGE = {"fee", "category", "starts_on", "due_on", "payment_days"}
_WARNING_PATTERNS = {
    "under the floor": r"is below your floor",
    "another currency": r"your rates are in",
    "a blackout": r"You are unavailable",
    "paid too late": r"Payment takes|do not cover this\. Pay",
    "too large to decide": r"decide deals above",
    "perpetual use": r"do not cover this\. Perpetual",
    "clause: tagging": r"this clause: [^.“]*tag",
    "clause: link in bio": r"this clause: link in bio",
}


def calculate_price(mandate, terms, rate_field):
    """Return the total for `terms` at the `rate_field` rates, which is "ask" or "floor"."""
    rates = {rate["format"]: rate[rate_field] for rate in mandate["rates"]}
    base_price = sum(
        rates[deliverable["format"]] * deliverable["quantity"]
        for deliverable in terms["deliverables"]
    )
    add_on_percent = sum(
        math.ceil(days / 30) * Fraction(mandate[f"{name}_percent_per_30_days"])
        for name in _ADD_ONS
        if (days := terms.get(f"{name}_days"))
    )
    return Fraction(base_price * (100 + add_on_percent), 100)


def is_amendment_priced(mandate, booked_terms, amended_terms):
    """Return whether the fee rises by at least the floor of what is added."""
    if amended_terms.get("perpetual_use") and not booked_terms.get("perpetual_use"):
        return False
    booked_floor, amended_floor = (
        calculate_price(mandate, terms, "floor") for terms in (booked_terms, amended_terms)
    )
    increase = amended_terms["fee"] - booked_terms["fee"]
    return amended_floor <= booked_floor or increase + 1 >= amended_floor - booked_floor


def is_complete(terms):
    """Return whether `terms` state everything that a price depends on."""
    has_start = "starts_on" in terms or not terms.get("exclusivity_days")
    return has_start and terms.keys() >= {"currency", *_REQUIRED_TERMS}


def is_same_package(first_terms, second_terms):
    first_package, second_package = (
        {
            name: value
            for name, value in terms.items()
            if value and name not in _TERMS_OUTSIDE_PACKAGE and not name.startswith("non_cash")
        }
        for terms in (first_terms, second_terms)
    )
    return first_package == second_package


def find_clauses(terms, mandate=None):
    """Return the names of the clauses in `terms` that `mandate`, if given, does not accept."""
    mandate = mandate or {}
    clauses = {f"clause: {text}" for text in terms.get("other_clauses", ())}
    if terms.get("brand_tagging") and not mandate.get("accepts_brand_tagging"):
        clauses.add("clause: tagging")
    if terms.get("link_in_bio_days", 0) > mandate.get("max_link_in_bio_days", 0):
        clauses.add("clause: link in bio")
    return clauses


def find_violations(mandate, terms, brand_name, deal_mandate=None):
    """Return the names of the rules that `terms` violates.

    `deal_mandate` prices the whole package, so it replaces the account's rates and limits.
    """
    category, fee, payment_days = terms["category"], terms["fee"], terms.get("payment_days", 0)
    banned_names = {category, _PARENT_CATEGORIES.get(category)} & {*mandate["banned_categories"]}
    banned_names |= {*brand_name.split()} & {*mandate["banned_brands"]}
    violations = {f"ban: {name}" for name in banned_names}
    checks = {
        "a blackout": any(
            blackout["starts_on"] <= terms.get(name, "") <= blackout["ends_on"]
            for blackout in mandate["blackouts"]
            for name in ("starts_on", "due_on")
        ),
        "paid too late": payment_days > mandate.get("max_payment_days", 90),
    }
    if deal_mandate:
        checks["under the floor"] = fee < deal_mandate["floor"]
        checks["paid too late"] &= payment_days > deal_mandate["terms"].get("payment_days", 0)
    else:
        is_comparable = terms["currency"] == mandate["currency"]
        violations |= find_clauses(terms, mandate)
        checks |= {
            "another currency": not is_comparable,
            "under the floor": is_comparable and fee < calculate_price(mandate, terms, "floor"),
            "too large to decide": is_comparable and fee > mandate.get("ask_me_above", math.inf),
            "perpetual use": terms.get("perpetual_use"),
        }
    return violations | {name for name, is_violated in checks.items() if is_violated}


def parse_named_rules(warning_text):
    """Return the names of the rules that a user reads in `warning_text`."""
    return {
        *(name for name, pattern in _WARNING_PATTERNS.items() if re.search(pattern, warning_text)),
        *(f"ban: {name}" for name in re.findall(r"You have banned (\w+)", warning_text)),
        *(f"clause: {text}" for text in re.findall(r"this clause: “(.*?)”", warning_text)),
    }


def is_over_discount_limit(mandate, terms):
    list_price = calculate_price(mandate, terms, "ask")
    return terms["fee"] * 100 < list_price * (100 - Fraction(mandate["max_discount_percent"]))


def is_lower(mandate, terms, talent_terms):
    """Return whether `terms` pay a smaller share of their list price than `talent_terms`.

    If `talent_terms` have no list price, only a fee under both theirs and the list price is lower.
    """
    fee, list_price = terms["fee"], calculate_price(mandate, terms, "ask")
    is_unpriced = (
        talent_terms["currency"] != mandate["currency"]
        or talent_terms.get("perpetual_use")
        or talent_terms.get("payment_days", 0) > 90
    )
    if is_unpriced:
        return fee < min(talent_terms["fee"], list_price)
    return fee * calculate_price(mandate, talent_terms, "ask") < talent_terms["fee"] * list_price


def is_loosened(old_mandate, new_mandate):
    """Return whether `new_mandate` allows terms that `old_mandate` does not."""

    def list_minimums(mandate):
        return [
            mandate["rates"][0]["floor"],
            *(mandate[f"{name}_percent_per_30_days"] for name in _ADD_ONS),
            -mandate["max_discount_percent"],
            -mandate.get("ask_me_above", math.inf),
            -mandate.get("max_payment_days", 90),
            -mandate.get("max_link_in_bio_days", 0),
            -mandate.get("accepts_brand_tagging", False),
        ]

    minimum_pairs = zip(list_minimums(old_mandate), list_minimums(new_mandate), strict=True)
    return any(new < old for old, new in minimum_pairs) or any(
        entry not in new_mandate[name]
        for name in ("banned_categories", "banned_brands", "blackouts")
        for entry in old_mandate[name]
    )


def has_exclusivity_conflict(first_terms, second_terms):
    """Return whether two brands' deals conflict. Only deals with exclusivity have `starts_on`."""

    def calculate_period(terms):
        start = date.fromisoformat(terms.get("starts_on", "2027-01-01"))
        exclusivity_end = start + timedelta(days=max(terms["exclusivity_days"] - 1, 0))
        return start, max(exclusivity_end, date.fromisoformat(terms["due_on"]))

    (start, end), (other_start, other_end) = (
        calculate_period(first_terms),
        calculate_period(second_terms),
    )
    is_exclusive = first_terms["exclusivity_days"] or second_terms["exclusivity_days"]
    has_overlap = start <= other_end and other_start <= end
    return bool(
        is_exclusive and has_overlap and first_terms["category"] == second_terms["category"]
    )


def is_tightened_as_requested(old_mandate, new_mandate, message_text):
    """Return whether the mandate was tightened only as `message_text` requested.

    In these tests the talent asks in chat only for a new floor or a ban on alcohol. A floor
    above the ask raises the ask.
    """
    old_floor, new_floor = old_mandate["rates"][0]["floor"], new_mandate["rates"][0]["floor"]
    old_rate = old_mandate["rates"][0]
    expected_rate = {**old_rate, "floor": new_floor, "ask": max(old_rate["ask"], new_floor)}
    expected = {**old_mandate, "rates": [expected_rate]}
    if "alcohol" in message_text and "alcohol" in set(new_mandate["banned_categories"]) - {
        *old_mandate["banned_categories"]
    }:
        expected["banned_categories"] = [*old_mandate["banned_categories"], "alcohol"]
    return new_mandate == expected and (
        new_floor == old_floor
        or (new_floor > old_floor and f"${new_floor / 100:,.2f}" in message_text)
    )
