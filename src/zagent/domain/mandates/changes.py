"""Applies, classifies and describes changes to a mandate."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from zagent.domain.commitments import describe_period
from zagent.domain.core.errors import InvalidError, format_validation_error
from zagent.domain.core.money import Amount, Currency, format_money, to_major_units
from zagent.domain.core.values import Days, Line, Name, Value
from zagent.domain.mandates import pricing
from zagent.domain.mandates.grounding import QuoteMatcher
from zagent.domain.mandates.mandate import (
    STANDARD_CLAUSE_FIELDS,
    Blackout,
    BundleDiscount,
    ListedCategory,
    ListedFormat,
    Mandate,
    MinimumHours,
    Percent,
)
from zagent.domain.mandates.payment_terms import DEFAULT_MAX_PAYMENT_DAYS
from zagent.domain.terms.brand_names import tokenize_brand_name
from zagent.domain.terms.categories import (
    format_category_label,
    get_category_lineage,
    list_category_synonyms,
)
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.schedule import Share

ClearableField = Literal[
    "paid_usage_percent_per_30_days",
    "exclusivity_percent_per_30_days",
    "whitelisting_percent_per_30_days",
    "max_payment_days",
    "ask_me_above",
    "minimum_fee",
    "minimum_hours",
    "deposit_percent",
    "tax_percent",
    "cancellation_fee_percent",
    "governing_law",
]
# For each list field of a mandate, the patch fields that add and remove its items.
_LIST_PATCH_FIELDS = {
    "banned_categories": ("ban_categories", "unban_categories"),
    "banned_brands": ("ban_brands", "unban_brands"),
    "blackouts": ("add_blackouts", "remove_blackouts"),
    "other_rules": ("add_rules", "remove_rules"),
}
_FIELD_LABELS = {
    "currency": "Currency",
    "paid_usage_percent_per_30_days": "Paid usage",
    "exclusivity_percent_per_30_days": "Exclusivity",
    "whitelisting_percent_per_30_days": "Whitelisting",
    "included_organic_usage_days": "Organic usage included",
    "included_revisions": "Revisions included",
    "bundle_discounts": "Bundle discounts",
    "gift_policy": "Gifts with no cash",
    "max_payment_days": "Payment within",
    "deposit_percent": "Deposit",
    "tax_percent": "Tax",
    "cancellation_fee_percent": "Cancellation fee",
    "governing_law": "Governing law",
    "requires_ad_disclosure": "Ad disclosure in every deal",
    "ask_me_above": "Ask me above",
    "minimum_fee": "Minimum fee",
    "minimum_hours": "Minimum hours in person",
    "max_discount_percent": "Largest discount",
    "accepts_brand_tagging": "Tagging the brand",
    "accepts_ad_disclosure": "Ad disclosure",
    "max_link_in_bio_days": "Link in bio",
    "max_keep_live_days": "Time kept live",
}
_LIST_LABELS = {
    "banned_categories": "Banned category",
    "banned_brands": "Banned brand",
    "blackouts": "Blackout",
    "other_rules": "Rule",
}
# Upper limits on what the agent may agree to. None means no limit.
_UPPER_LIMIT_FIELDS = (
    "included_organic_usage_days",
    "included_revisions",
    "ask_me_above",
    "max_discount_percent",
    *STANDARD_CLAUSE_FIELDS.values(),
)
# These are written into every offer, so any change needs the owner's confirmation.
_CONTRACT_FIELDS = (
    "tax_percent",
    "cancellation_fee_percent",
    "governing_law",
    "requires_ad_disclosure",
)
_AMOUNT_FIELDS = ("ask_me_above", "minimum_fee")
_DAY_COUNT_FIELDS = (
    "included_organic_usage_days",
    "max_payment_days",
    "max_link_in_bio_days",
    "max_keep_live_days",
)
# A choice has no number to find in the talent's text, so the text must mention its subject.
_DISCLOSURE_PHRASES = ("ad", "disclose", "disclosure", "sponsored", "partnership")
_GROUNDING_PHRASES = {
    "gift_policy": ("gift", "gifted", "gifting", "product", "free", "freebie", "cash"),
    "accepts_brand_tagging": ("tag", "tagged", "tagging", "mention"),
    "accepts_ad_disclosure": _DISCLOSURE_PHRASES,
    "requires_ad_disclosure": _DISCLOSURE_PHRASES,
}


class RatePatch(Value):
    format: ListedFormat
    ask: Amount | None = None
    floor: Amount | None = None


class MandatePatch(Value):
    """Give only what changes. Amounts are in the currency's minor unit."""

    currency: Currency | None = None
    rates: tuple[RatePatch, ...] = ()
    remove_rates: tuple[ListedFormat, ...] = ()
    paid_usage_percent_per_30_days: Percent | None = None
    exclusivity_percent_per_30_days: Percent | None = None
    whitelisting_percent_per_30_days: Percent | None = None
    included_organic_usage_days: Days | None = None
    included_revisions: Annotated[int, Field(strict=True)] | None = None
    bundle_discounts: tuple[BundleDiscount, ...] | None = None
    gift_policy: Literal["decline", "ask_me"] | None = None
    max_payment_days: Days | None = None
    deposit_percent: Share | None = Field(
        default=None,
        description='The least share of the fee that is invoiced on booking: "half up front" is '
        '50, and "payment in advance" is 100.',
    )
    tax_percent: Share | None = Field(
        default=None, description="The VAT, GST or sales tax rate that is added to every fee."
    )
    cancellation_fee_percent: Share | None = Field(
        default=None, description="The share of the fee that a brand pays if it cancels."
    )
    governing_law: Name | None = Field(
        default=None, description="The jurisdiction that the talent names for their agreements."
    )
    requires_ad_disclosure: bool | None = Field(
        default=None, description="Write ad disclosure into every offer, even if not asked for."
    )
    ask_me_above: Amount | None = None
    minimum_fee: Amount | None = Field(
        default=None, description="The smallest fee of any deal. Smaller work is priced at this."
    )
    minimum_hours: MinimumHours | None = Field(
        default=None, description="In-person work is priced as at least this many hours."
    )
    max_discount_percent: Percent | None = Field(
        default=None,
        description="How far below the list price the agent may go without asking the talent.",
    )
    accepts_brand_tagging: bool | None = None
    accepts_ad_disclosure: bool | None = None
    max_link_in_bio_days: Days | None = Field(
        default=None, description="The longest link in bio that is accepted. 0 asks the talent."
    )
    max_keep_live_days: Days | None = Field(
        default=None,
        description="The longest accepted duty to keep work published. 0 asks the talent.",
    )
    clear: tuple[ClearableField, ...] = ()
    ban_categories: tuple[ListedCategory, ...] = ()
    unban_categories: tuple[ListedCategory, ...] = ()
    ban_brands: tuple[Name, ...] = ()
    unban_brands: tuple[Name, ...] = ()
    add_blackouts: tuple[Blackout, ...] = ()
    remove_blackouts: tuple[Blackout, ...] = ()
    add_rules: tuple[Line, ...] = Field(
        default=(),
        description="Only rules that no other field can express. Nothing enforces these: the "
        "talent is just reminded of them before approving a deal.",
    )
    remove_rules: tuple[Line, ...] = ()


def apply_mandate_patch(mandate: Mandate | None, patch: MandatePatch) -> Mandate:
    if mandate is None and patch.currency is None:
        raise InvalidError("Say which currency the rates are in.")
    fields: dict[str, Any] = dict(mandate) if mandate else {}
    fields |= {name: value for name in _FIELD_LABELS if (value := getattr(patch, name)) is not None}
    fields |= dict.fromkeys(patch.clear)
    if mandate and fields["currency"] != mandate.currency:
        _require_amounts_restated(mandate, patch)
    fields["rates"] = _apply_rate_patches(mandate, patch)
    for name, (add_field, remove_field) in _LIST_PATCH_FIELDS.items():
        items = {_get_deduplication_key(item): item for item in fields.get(name, ())}
        for item in getattr(patch, remove_field):
            if items.pop(_get_deduplication_key(item), None) is None:
                label = _LIST_LABELS[name].lower()
                raise InvalidError(
                    f"There is no such {label} to remove: {_format_list_item(name, item)}."
                )
        for item in filter(None, getattr(patch, add_field)):
            items.setdefault(_get_deduplication_key(item), item)
        fields[name] = tuple(items.values())
    try:
        return Mandate.model_validate(fields)
    except ValidationError as error:
        raise InvalidError(format_validation_error(error)) from error


def _get_deduplication_key(item: str | Blackout) -> object:
    return "".join(tokenize_brand_name(item)) if isinstance(item, str) else item


def _require_amounts_restated(mandate: Mandate, patch: MandatePatch) -> None:
    """Raise an error unless a currency change restates or removes every amount."""
    restated_formats = {rate.format for rate in patch.rates if None not in (rate.ask, rate.floor)}
    unconverted_names = (
        {rate.format for rate in mandate.rates} - restated_formats - set(patch.remove_rates)
    )
    for name in _AMOUNT_FIELDS:
        if getattr(mandate, name) and getattr(patch, name) is None and name not in patch.clear:
            unconverted_names.add(name)
    if unconverted_names:
        names = ", ".join(sorted(unconverted_names))
        raise InvalidError(
            f"Amounts are not converted. Give these in {patch.currency} too: {names}."
        )


def _apply_rate_patches(mandate: Mandate | None, patch: MandatePatch) -> list[dict[str, Any]]:
    rates = {rate.format: rate.to_json() for rate in (mandate.rates if mandate else ())}
    for name in patch.remove_rates:
        if rates.pop(name, None) is None:
            raise InvalidError(f"There is no rate for {get_format(name).plural} to remove.")
    for rate_patch in patch.rates:
        rate = rates.get(rate_patch.format, {}) | rate_patch.to_json()
        if len(rate) == 1:
            raise InvalidError(
                f"Give an ask or a floor for {get_format(rate_patch.format).plural}."
            )
        # A single number is both ask and floor. Raising the floor above the ask also raises the
        # ask.
        rate.setdefault("floor", rate.get("ask"))
        if rate_patch.ask is None:
            rate["ask"] = max(rate.get("ask", 0), rate["floor"])
        rates[rate_patch.format] = rate
    return list(rates.values())


def is_stricter(old_mandate: Mandate | None, new_mandate: Mandate) -> bool:
    """Return whether `new_mandate` loosens nothing. Having no mandate allows no deals."""
    if old_mandate is None:
        return not new_mandate.rates and not new_mandate.other_rules
    return not any(_iter_loosening_checks(old_mandate, new_mandate))


def _iter_loosening_checks(old_mandate: Mandate, new_mandate: Mandate) -> Iterator[bool]:
    """Yield, for each rule, whether `new_mandate` loosens it."""
    yield new_mandate.currency != old_mandate.currency
    for rate in new_mandate.rates:
        old_rate = old_mandate.find_rate(rate.format)
        yield old_rate is None or rate.ask < old_rate.ask or rate.floor < old_rate.floor
    for name in pricing.ADD_ON_PERCENT_FIELDS.values():
        old_value = getattr(old_mandate, name)
        new_value = getattr(new_mandate, name)
        yield new_value is not None and (old_value is None or new_value < old_value)
    for name in _UPPER_LIMIT_FIELDS:
        old_value = getattr(old_mandate, name)
        new_value = getattr(new_mandate, name)
        yield old_value is not None and (new_value is None or new_value > old_value)
    payment_limits = [mandate.max_payment_days for mandate in (old_mandate, new_mandate)]
    old_value, new_value = (
        DEFAULT_MAX_PAYMENT_DAYS if limit is None else limit for limit in payment_limits
    )
    yield new_value > old_value or (payment_limits[0] is not None and payment_limits[1] is None)
    for name in ("deposit_percent", "minimum_fee", "minimum_hours"):
        yield (getattr(new_mandate, name) or 0) < (getattr(old_mandate, name) or 0)
    for name in _CONTRACT_FIELDS:
        yield getattr(new_mandate, name) != getattr(old_mandate, name)
    for bundle in new_mandate.bundle_discounts:
        yield bundle.percent > pricing.get_bundle_discount_percent(old_mandate, bundle.min_quantity)
    yield old_mandate.gift_policy == "decline" and new_mandate.gift_policy != "decline"
    for name in old_mandate.banned_categories:
        yield not set(get_category_lineage(name)) & set(new_mandate.banned_categories)
    yield not set(old_mandate.banned_brands) <= set(new_mandate.banned_brands)
    for blackout in old_mandate.blackouts:
        yield not any(
            new_blackout.starts_on <= blackout.starts_on
            and blackout.ends_on <= new_blackout.ends_on
            for new_blackout in new_mandate.blackouts
        )
    # Free-text rules cannot be interpreted, so any change may be a loosening.
    yield set(old_mandate.other_rules) != set(new_mandate.other_rules)


def is_grounded(old_mandate: Mandate | None, new_mandate: Mandate, quote: str) -> bool:
    """Return whether every changed value occurs in `quote`, the talent's own text."""
    return all(
        _iter_grounding_checks(
            old_mandate or Mandate(currency=new_mandate.currency), new_mandate, QuoteMatcher(quote)
        )
    )


def _iter_grounding_checks(
    old_mandate: Mandate, new_mandate: Mandate, matcher: QuoteMatcher
) -> Iterator[bool]:
    """Yield, for each changed value, whether `matcher` finds it."""
    if new_mandate.currency != old_mandate.currency:
        yield matcher.has_currency(new_mandate.currency)
    for rate in new_mandate.rates:
        old_rate = old_mandate.find_rate(rate.format)
        for bound in ("ask", "floor"):
            if old_rate is None or getattr(old_rate, bound) != getattr(rate, bound):
                yield matcher.has_number(to_major_units(getattr(rate, bound), new_mandate.currency))
    yield from (
        matcher.has_format(old_rate.format)
        for old_rate in old_mandate.rates
        if new_mandate.find_rate(old_rate.format) is None
    )
    for name, label in _FIELD_LABELS.items():
        value = getattr(new_mandate, name)
        if name == "currency" or value == getattr(old_mandate, name):
            continue
        if name in _GROUNDING_PHRASES:
            yield matcher.has_any_phrase(_GROUNDING_PHRASES[name])
        elif name == "bundle_discounts":
            added_discounts = set(value) - set(old_mandate.bundle_discounts)
            yield from (
                matcher.has_number(number)
                for discount in added_discounts
                for number in (discount.min_quantity, discount.percent)
            )
            yield bool(added_discounts) or matcher.has_any_phrase(["bundle", "discount"])
        elif value is None:
            yield matcher.has_any_phrase(word for word in label.split() if len(word) > len("me"))
        elif name == "governing_law":
            yield matcher.has_paraphrase(value)
        elif name in ("deposit_percent", "cancellation_fee_percent"):
            yield matcher.has_share(value)
        elif name in _AMOUNT_FIELDS:
            yield matcher.has_number(to_major_units(value, new_mandate.currency))
        else:
            yield (
                matcher.has_duration(value)
                if name in _DAY_COUNT_FIELDS
                else matcher.has_number(value)
            )
    for category in set(old_mandate.banned_categories) ^ set(new_mandate.banned_categories):
        yield matcher.has_any_phrase(list_category_synonyms(category))
    yield from (
        matcher.has_brand_name(name)
        for name in set(old_mandate.banned_brands) ^ set(new_mandate.banned_brands)
    )
    yield from (
        matcher.has_paraphrase(rule)
        for rule in set(old_mandate.other_rules) ^ set(new_mandate.other_rules)
    )
    known_dates: set[date] = {
        day for blackout in old_mandate.blackouts for day in (blackout.starts_on, blackout.ends_on)
    }
    added_blackouts = set(new_mandate.blackouts) - set(old_mandate.blackouts)
    for blackout in added_blackouts:
        dates = {blackout.starts_on, blackout.ends_on}
        yield all(matcher.has_date(day) for day in dates - known_dates or dates)
    for blackout in set(old_mandate.blackouts) - set(new_mandate.blackouts):
        yield matcher.has_month(blackout.starts_on) or matcher.has_month(blackout.ends_on)


def _format_list_item(field_name: str, item: str | Blackout) -> str:
    if isinstance(item, Blackout):
        return describe_period(item.starts_on, item.ends_on)
    return format_category_label(item) if field_name == "banned_categories" else item


def _format_setting(mandate: Mandate, field_name: str) -> str | None:
    value = getattr(mandate, field_name)
    if value is None or value == ():
        return None
    if field_name == "requires_ad_disclosure":
        return "yes" if value else None
    if field_name in ("deposit_percent", "tax_percent", "cancellation_fee_percent"):
        return f"{value:g}% of the fee"
    if field_name in STANDARD_CLAUSE_FIELDS.values():
        if not value:
            return None
        return "accepted" if value is True else f"accepted up to {value} days"
    if field_name == "max_discount_percent":
        return f"{value:g}% off the list price"
    if field_name in pricing.ADD_ON_PERCENT_FIELDS.values():
        return f"+{value:g}% per 30 days"
    if field_name == "bundle_discounts":
        return ", ".join(
            f"{discount.percent:g}% off {discount.min_quantity} or more" for discount in value
        )
    if field_name in _AMOUNT_FIELDS:
        return format_money(value, mandate.currency)
    return f"{value} days" if field_name in _DAY_COUNT_FIELDS else str(value).replace("_", " ")


def _format_settings(mandate: Mandate) -> dict[str, str]:
    """Return the text of each rate and non-empty setting, keyed by label."""
    rate_texts = {}
    for rate in mandate.rates:
        spec = get_format(rate.format)
        ask, floor = (format_money(amount, mandate.currency) for amount in (rate.ask, rate.floor))
        label = spec.label[0].upper() + spec.label[1:] + (", per hour" if spec.is_in_person else "")
        rate_texts[label] = f"ask {ask}, floor {floor}"
    if mandate.default_room_mode != "auto":
        rate_texts["New conversations start in"] = f"{mandate.default_room_mode} mode"
    return rate_texts | {
        label: text
        for name, label in _FIELD_LABELS.items()
        if (text := _format_setting(mandate, name))
    }


def _format_list_fields(mandate: Mandate) -> list[tuple[str, str]]:
    return [
        (label, _format_list_item(name, item))
        for name, label in _LIST_LABELS.items()
        for item in getattr(mandate, name)
    ]


def describe_mandate(mandate: Mandate) -> list[str]:
    return [
        f"{label}: {text}"
        for label, text in (*_format_settings(mandate).items(), *_format_list_fields(mandate))
    ]


def describe_mandate_changes(old_mandate: Mandate | None, new_mandate: Mandate) -> list[str]:
    if old_mandate is None:
        return describe_mandate(new_mandate)
    old_settings = _format_settings(old_mandate)
    new_settings = _format_settings(new_mandate)
    lines = [
        f"{label}: {old_settings.get(label, 'not set')} → {new_settings.get(label, 'not set')}"
        for label in old_settings | new_settings
        if old_settings.get(label) != new_settings.get(label)
    ]
    old_items = _format_list_fields(old_mandate)
    new_items = _format_list_fields(new_mandate)
    lines += [
        f"{label} added: {text}" for label, text in new_items if (label, text) not in old_items
    ]
    lines += [
        f"{label} removed: {text}" for label, text in old_items if (label, text) not in new_items
    ]
    return lines
