"""The mandate: the terms that a talent's agent may agree to. The visitor never sees it."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from zagent.domain.core.money import Amount, Currency
from zagent.domain.core.values import Day, Days, Line, Name, Value
from zagent.domain.terms.categories import CATEGORIES, is_known_category
from zagent.domain.terms.formats import FORMATS
from zagent.domain.terms.schedule import Share
from zagent.domain.terms.terms import Category, FormatName

MAX_BLACKOUTS = 200

Percent = Annotated[float, Field(strict=True, ge=0, le=1000, allow_inf_nan=False)]
MinimumHours = Annotated[int, Field(strict=True, ge=1, le=100)]
DEFAULT_MAX_DISCOUNT_PERCENT = 15
# Maps each standard clause in `Terms` to the mandate field that holds the most that is accepted.
STANDARD_CLAUSE_FIELDS = {
    "brand_tagging": "accepts_brand_tagging",
    "ad_disclosure": "accepts_ad_disclosure",
    "link_in_bio_days": "max_link_in_bio_days",
    "keep_live_days": "max_keep_live_days",
}


def _validate_listed_category(name: str) -> str:
    if not is_known_category(name):
        raise ValueError(f"'{name}' is not a category. Choose from: {', '.join(CATEGORIES)}")
    return name


def _validate_listed_format(name: str) -> str:
    if name not in FORMATS:
        raise ValueError(f"'{name}' is not a format. Choose from: {', '.join(FORMATS)}")
    return name


ListedCategory = Annotated[Category, AfterValidator(_validate_listed_category)]
ListedFormat = Annotated[FormatName, AfterValidator(_validate_listed_format)]


class Rate(Value):
    """The price of one unit; of one hour, for in-person formats."""

    format: ListedFormat
    ask: Annotated[Amount, Field(ge=1)]
    floor: Amount

    @model_validator(mode="after")
    def _validate_floor(self) -> Self:
        if self.floor > self.ask:
            raise ValueError(f"the floor for {self.format} is above its ask")
        return self


class BundleDiscount(Value):
    min_quantity: Annotated[int, Field(strict=True, ge=2, le=10_000)]
    percent: Annotated[Percent, Field(le=90)]


class Blackout(Value):
    starts_on: Day
    ends_on: Day

    @model_validator(mode="after")
    def _validate_date_order(self) -> Self:
        if self.ends_on < self.starts_on:
            raise ValueError("a blackout ends before it starts")
        return self


class Mandate(Value):
    """An add-on with no percentage is not covered, so asking for it goes to the talent."""

    currency: Currency
    rates: Annotated[tuple[Rate, ...], Field(max_length=len(FORMATS))] = ()
    paid_usage_percent_per_30_days: Percent | None = None
    exclusivity_percent_per_30_days: Percent | None = None
    whitelisting_percent_per_30_days: Percent | None = None
    included_organic_usage_days: Days = 90
    included_revisions: Annotated[int, Field(strict=True, ge=0, le=100)] = 2
    bundle_discounts: Annotated[tuple[BundleDiscount, ...], Field(max_length=10)] = ()
    gift_policy: Literal["decline", "ask_me"] = "decline"
    banned_categories: Annotated[tuple[ListedCategory, ...], Field(max_length=100)] = ()
    banned_brands: Annotated[tuple[Name, ...], Field(max_length=500)] = ()
    max_payment_days: Days | None = None
    deposit_percent: Share | None = None
    tax_percent: Share | None = None
    cancellation_fee_percent: Share | None = None
    governing_law: Name | None = None
    requires_ad_disclosure: bool = False
    blackouts: Annotated[tuple[Blackout, ...], Field(max_length=MAX_BLACKOUTS)] = ()
    ask_me_above: Amount | None = None
    minimum_fee: Amount | None = None
    minimum_hours: MinimumHours | None = None
    max_discount_percent: Annotated[Percent, Field(le=90)] = DEFAULT_MAX_DISCOUNT_PERCENT
    accepts_brand_tagging: bool = False
    accepts_ad_disclosure: bool = False
    max_link_in_bio_days: Days = 0
    max_keep_live_days: Days = 0
    other_rules: Annotated[tuple[Line, ...], Field(max_length=50)] = ()
    default_room_mode: Literal["auto", "review", "paused"] = "auto"

    @model_validator(mode="after")
    def _validate_unique_formats(self) -> Self:
        formats = [rate.format for rate in self.rates]
        if duplicate_formats := {name for name in formats if formats.count(name) > 1}:
            raise ValueError(f"two rates are given for {', '.join(sorted(duplicate_formats))}")
        return self

    def find_rate(self, format_name: str) -> Rate | None:
        return next((rate for rate in self.rates if rate.format == format_name), None)
