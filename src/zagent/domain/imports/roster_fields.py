"""Roster fields, the column headings that map to them, and conversion to and from mandates."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from zagent.domain.core.currency_symbols import lookup_currency_codes
from zagent.domain.core.errors import InvalidError, format_validation_error
from zagent.domain.core.money import format_money
from zagent.domain.imports.roster_kits import KIT_FIELDS
from zagent.domain.imports.tables import Layout, build_heading_index, normalize_heading
from zagent.domain.mandates.mandate import DEFAULT_MAX_DISCOUNT_PERCENT, Mandate
from zagent.domain.terms.categories import format_category_label, slugify_text
from zagent.domain.terms.formats import FORMATS, normalize_format

RosterValues = dict[str, Any]
"""A talent's values as a flat, JSON-serializable dict. Unset fields are absent.

Rates use keys such as `ask:instagram_reel` and `floor:instagram_reel`, in minor units. Lists are
sorted.
"""

PROFILE_FIELDS = ("name", "email", "handle", "bio", "site")
_PROFILE_SYNONYMS = {
    "name": "full_name talent_name creator_name athlete_name artist_name influencer_name "
    "display_name talent creator athlete artist influencer client_name client",
    "first_name": "given_name forename first",
    "last_name": "surname family_name last",
    "email": "email_address talent_email creator_email contact_email mail",
    "handle": "username z_link slug",
    "bio": "biography short_bio about description",
    "site": "website web_site homepage url web link portfolio",
}
_MANDATE_SYNONYMS = {
    "currency": "currency_code ccy cur",
    "banned_categories": "banned bans excluded_categories blocked_categories no_go "
    "no_go_categories restricted_categories",
    "banned_brands": "excluded_brands blocked_brands",
    "paid_usage_percent_per_30_days": "paid_usage usage usage_rights paid_ads",
    "exclusivity_percent_per_30_days": "exclusivity",
    "whitelisting_percent_per_30_days": "whitelisting allowlisting",
    "max_payment_days": "payment_days payment_terms payment_terms_days net_days net_terms",
    "ask_me_above": "ask_above",
    "max_discount_percent": "max_discount maximum_discount largest_discount discount_limit",
    "minimum_fee": "minimum_deal min_deal minimum_deal_size min_deal_size min_fee minimum_budget "
    "min_budget minimum_spend",
    "minimum_hours": "min_hours",
    "deposit_percent": "deposit upfront",
    "tax_percent": "tax vat gst tax_rate vat_rate gst_rate",
    "cancellation_fee_percent": "cancellation_fee kill_fee",
}
_OTHER_SYNONYMS = {
    "manager": "talent_manager manager_name manager_email managed_by agent",
    "commission_percent": "commission agency_commission commission_rate",
    "tax_id": "vat_number vat_no vat_id gst_number tax_number abn",
    "headline": "tagline school university college",
    "rush_fee_percent": "rush_fee rush",
    "podcast_cpm": "",
    "excluded_tax": "",
}
RULE_PREFIXES = {
    "rush_fee_percent": "Rush fee: ",
    "podcast_cpm": "Podcast CPM: ",
    "excluded_tax": "Fees exclude ",
}
"""Fields that the desk cannot price. Each is stored as text in `other_rules`, after its prefix."""
DEFAULT_VALUES: RosterValues = {
    "max_discount_percent": DEFAULT_MAX_DISCOUNT_PERCENT,
    "commission_percent": 0,
}
"""What an absent field stands for."""
_SYNONYMS = _PROFILE_SYNONYMS | _MANDATE_SYNONYMS | _OTHER_SYNONYMS
PERCENT_FIELDS = frozenset(field for field in (*_SYNONYMS, *KIT_FIELDS) if "_percent" in field)
_AMOUNT_FIELDS = ("ask_me_above", "minimum_fee")
_LABELS = {
    "site": "Website",
    "paid_usage_percent_per_30_days": "Paid usage per 30 days (%)",
    "exclusivity_percent_per_30_days": "Exclusivity per 30 days (%)",
    "whitelisting_percent_per_30_days": "Whitelisting per 30 days (%)",
    "max_payment_days": "Payment terms",
    "max_discount_percent": "Largest discount (%)",
    "deposit_percent": "Deposit (%)",
    "tax_percent": "Tax (%)",
    "cancellation_fee_percent": "Cancellation fee (%)",
    "commission_percent": "Commission (%)",
    "rush_fee_percent": "Rush fee (%)",
    "tax_id": "Tax number",
    "podcast_cpm": "Podcast CPM",
}
_BY_HEADING = build_heading_index(_SYNONYMS)
_PERCENT_WORDS = re.compile(r"_(?:percent|percentage|pct|uplift|add_on|(?:per_)?(?:30_days|month))")
_ASK_WORDS = {"ask", "asking", "rate", "rates", "price", "fee", "list", "cost"}
_FLOOR_WORDS = {"floor", "min", "minimum", "lowest"}

FIELDS: dict[str, str] = {
    **{field: field.replace("_", " ").capitalize() for field in _SYNONYMS},
    **_LABELS,
    **{
        f"{bound}:{name}": f"{spec.label[0].upper()}{spec.label[1:]} {bound}"
        for name, spec in FORMATS.items()
        for bound in ("ask", "floor")
    },
    **KIT_FIELDS,
}
"""The label of each field that a column can be mapped to."""


def get_value_label(field: str) -> str:
    """Return the label to show beside a formatted value, which has its own percent sign."""
    return FIELDS[field].removesuffix(" (%)")


def is_amount_field(field: str) -> bool:
    return ":" in field or field in _AMOUNT_FIELDS


def is_mandate_field(field: str) -> bool:
    return ":" in field or field in _MANDATE_SYNONYMS or field in RULE_PREFIXES


def find_heading_field(heading: str) -> str | None:
    """Return the field that has `heading` as a synonym, whatever its column holds."""
    return _BY_HEADING.get(normalize_heading(heading), (None,))[0]


def extract_heading_currency_symbols(heading: str) -> list[str]:
    """Return the currency symbols in headings like `Reel rate (EUR)` or `reel_rate_usd`."""
    words = re.findall(r"[^\s_,()\[\]*:/-]+", heading)
    return [word for word in words if lookup_currency_codes(word)]


def _infer_field(heading: str) -> tuple[str, int] | None:
    """Return the field and rank for `heading`, or None if it is not recognized."""
    bare_heading = re.sub(r"\((?:required|optional)\)", "", heading, flags=re.IGNORECASE)
    if field_and_rank := _BY_HEADING.get(normalize_heading(bare_heading)):
        # A bare "Exclusivity" column may hold days or booleans instead of a percentage.
        return (
            None
            if field_and_rank[0] in PERCENT_FIELDS
            and field_and_rank[0] != "max_discount_percent"
            and "%" not in bare_heading
            and field_and_rank[1]
            else field_and_rank
        )
    field_and_rank = _BY_HEADING.get(
        normalize_heading(_PERCENT_WORDS.sub("", slugify_text(bare_heading)))
    )
    if (
        field_and_rank
        and field_and_rank[0] in PERCENT_FIELDS
        and re.search("%|percent|pct|uplift", bare_heading.lower())
    ):
        return field_and_rank[0], 0

    if (
        field := find_heading_field("".join(_split_amount_heading(bare_heading)))
    ) in _AMOUNT_FIELDS:
        return field, 0
    rate_field, is_explicit = infer_rate_field(bare_heading) or ("", False)
    return (rate_field, 0) if is_explicit else None


def _split_amount_heading(heading: str) -> list[str]:
    """Return the words of `heading`, without currencies and prepositions."""
    symbols = extract_heading_currency_symbols(heading)
    words = slugify_text(re.sub("(?<=[a-z])(?=Ask|Floor|Rate|Price|Fee|Min)", " ", heading))
    ignored_words = {"in", "per", "for", *map(slugify_text, symbols)}
    return [word for word in words.split("_") if word not in ignored_words]


def infer_rate_field(heading: str) -> tuple[str, bool] | None:
    """Return the rate field of the format in `heading`, and whether it names a price too."""
    words = _split_amount_heading(heading)
    format_name = normalize_format(
        " ".join(word for word in words if word not in _ASK_WORDS | _FLOOR_WORDS)
    )
    if format_name not in FORMATS or "%" in heading:
        return None
    if _FLOOR_WORDS.intersection(words):
        return f"floor:{format_name}", True
    has_price_word = extract_heading_currency_symbols(heading) or _ASK_WORDS.intersection(words)
    return f"ask:{format_name}", bool(has_price_word)


LAYOUT = Layout(FIELDS, _infer_field, ("name", "first_name"), "a 'Name' column")


def flatten_mandate(mandate: Mandate | None) -> RosterValues:
    """Return the fields of `mandate` that a roster can set."""
    if mandate is None:
        return {}
    values = {
        field: sorted(value) if isinstance(value, tuple) else value
        for field in _MANDATE_SYNONYMS
        if (value := getattr(mandate, field)) not in (None, (), DEFAULT_VALUES.get(field))
    }
    for rate in mandate.rates:
        values |= {f"ask:{rate.format}": rate.ask, f"floor:{rate.format}": rate.floor}
    for rule in mandate.other_rules:
        if field := _find_rule_field(rule):
            values[field] = rule.removeprefix(RULE_PREFIXES[field])
    return values


def _find_rule_field(rule: str) -> str | None:
    return next((field for field, text in RULE_PREFIXES.items() if rule.startswith(text)), None)


def build_mandate_from_values(
    values: Mapping[str, Any], base_mandate: Mandate | None = None
) -> Mandate | None:
    """Return `base_mandate` overridden by `values`, or None if there are no mandate fields."""
    merged_values = flatten_mandate(base_mandate) | {
        field: value for field, value in values.items() if is_mandate_field(field)
    }
    if not any(value != [] for value in merged_values.values()):
        return None
    if "currency" not in merged_values:
        raise InvalidError(
            "Rules need a currency. Add a Currency column, or choose one for the file."
        )
    rates = []
    for name in dict.fromkeys(field.partition(":")[2] for field in merged_values if ":" in field):
        ask = merged_values.get(f"ask:{name}")
        floor = merged_values.get(f"floor:{name}")
        if not ask:
            raise InvalidError(f"{FIELDS[f'ask:{name}']} is missing or zero. Give one, or no rate.")
        if floor is not None and floor > ask:
            ask_text, floor_text = (
                format_money(amount, merged_values["currency"]) for amount in (ask, floor)
            )
            raise InvalidError(
                f"{FIELDS[f'floor:{name}']}, {floor_text}, is above its ask, {ask_text}."
            )
        rates.append({"format": name, "ask": ask, "floor": ask if floor is None else floor})
    base_rules = base_mandate.other_rules if base_mandate else ()
    rules = {field: value for field, value in merged_values.items() if field in _MANDATE_SYNONYMS}
    changed_rules = {
        field: prefix + values[field]
        for field, prefix in RULE_PREFIXES.items()
        if field in values and prefix + values[field] not in base_rules
    }
    rules["other_rules"] = [
        *(rule for rule in base_rules if _find_rule_field(rule) not in changed_rules),
        *changed_rules.values(),
    ]
    try:
        return Mandate.model_validate(
            {**(base_mandate.to_json() if base_mandate else {}), **rules, "rates": rates}
        )
    except ValidationError as error:
        raise InvalidError(format_validation_error(error)) from error


def format_roster_value(values: Mapping[str, Any], field: str) -> str:
    value = values.get(field)
    if value in (None, []):
        return "not set"
    if is_amount_field(field):
        return format_money(value, values.get("currency"))
    if field in PERCENT_FIELDS and field not in RULE_PREFIXES:
        return f"{value:g}%"
    if field == "max_payment_days":
        return f"{value} days"
    if field.endswith("_count"):
        return f"{value:,}"
    if field == "banned_categories":
        return ", ".join(map(format_category_label, value))
    return ", ".join(value) if isinstance(value, list) else str(value)
