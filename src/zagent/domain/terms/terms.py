"""The terms of a deal. Each is not discussed (None), explicitly none (0, False) or a value."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from zagent.domain.accounts.accounts import Email
from zagent.domain.accounts.legal_details import PostalAddress
from zagent.domain.core.money import Amount, Currency, format_money
from zagent.domain.core.text import format_count
from zagent.domain.core.values import Day, Days, Line, Name, OptionalName, Value
from zagent.domain.terms.categories import format_category_label, normalize_category
from zagent.domain.terms.formats import get_format, normalize_format
from zagent.domain.terms.schedule import (
    MAX_INSTALMENTS,
    Instalment,
    Retainer,
    Share,
    rescale_schedule,
    sum_instalments,
)

# These identify the payer and the order. They are never negotiated.
BILLING_TERMS = ("billing_name", "billing_address", "billing_email", "po_number")
_EMPTY_VALUE_TEXTS = {
    "payment_days": "on receipt of the invoice",
    "exclusivity_competitors": "the whole category",
}


def _validate_non_empty_slug(name: str) -> str:
    if not name:
        raise ValueError("needs at least one letter or digit")
    return name


Category = Annotated[
    Name, AfterValidator(normalize_category), AfterValidator(_validate_non_empty_slug)
]
FormatName = Annotated[
    Name, AfterValidator(normalize_format), AfterValidator(_validate_non_empty_slug)
]


class Deliverable(Value):
    format: FormatName
    quantity: Annotated[int, Field(strict=True, ge=1, le=10_000)]


class Terms(Value):
    currency: Currency | None = Field(default=None, title="Currency")
    fee: Amount | None = Field(
        default=None, title="Fee", description="Cash only, in the currency's minor unit."
    )
    client_name: OptionalName | None = Field(
        default=None,
        title="Client",
        description="The brand that the work promotes, if an agency, PR firm or media buyer is "
        "buying for it. Omit it for a brand that buys for itself. An empty string removes it.",
    )
    category: Category | None = Field(default=None, title="Category")
    deliverables: Annotated[tuple[Deliverable, ...], Field(max_length=30)] | None = Field(
        default=None, title="Deliverables"
    )
    paid_usage_days: Days | None = Field(default=None, title="Paid usage")
    exclusivity_days: Days | None = Field(default=None, title="Exclusivity")
    exclusivity_competitors: Annotated[tuple[Name, ...], Field(max_length=30)] | None = Field(
        default=None,
        title="Exclusive against",
        description="Brand names, if exclusivity_days covers only these competitors. "
        "Omitted or empty, it covers the whole category.",
    )
    starts_on: Day | None = Field(default=None, title="Starts on")
    due_on: Day | None = Field(default=None, title="Due on")
    payment_days: Days | None = Field(
        default=None,
        title="Payment within",
        description="Days from the invoice, which follows delivery.",
    )
    payment_schedule: (
        Annotated[tuple[Instalment, ...], Field(max_length=MAX_INSTALMENTS)] | None
    ) = Field(
        default=None,
        title="Payment schedule",
        description="Instalments that sum to the fee. It replaces payment_days. "
        "An empty list means no deposit or instalments.",
    )
    tax_percent: Share | None = Field(
        default=None,
        title="Tax",
        description="Added to the fee, which is net. If omitted, the talent's own rate applies.",
    )
    retainer: Retainer | None = Field(
        default=None,
        title="Retainer",
        description="Repeats the deliverables monthly from starts_on. The fee is the total for "
        "all months.",
    )
    sales_commission_percent: Share | None = Field(
        default=None,
        title="Sales commission",
        description="The talent's share of the sales that the brand reports, on top of the fee.",
    )
    sales_code: OptionalName | None = Field(default=None, title="Sales code")
    location: Name | None = Field(default=None, title="Place")
    hours: Annotated[int, Field(strict=True, ge=1, le=240)] | None = Field(
        default=None, title="Hours", description="Length of each in-person booking."
    )
    territory: Name | None = Field(default=None, title="Territory")
    organic_usage_days: Days | None = Field(default=None, title="Organic usage")
    sharing: bool | None = Field(
        default=None,
        title="Sharing with third parties",
        description="The brand may sublicense the work.",
    )
    whitelisting_days: Days | None = Field(default=None, title="Whitelisting")
    perpetual_use: bool | None = Field(default=None, title="Perpetual use")
    likeness_ai_use: bool | None = Field(default=None, title="Likeness and AI use")
    revisions: Annotated[int, Field(strict=True, ge=0, le=100)] | None = Field(
        default=None, title="Revisions"
    )
    non_cash_value: Amount | None = Field(
        default=None,
        title="Non-cash value",
        description="Product, travel and the like, in minor units.",
    )
    non_cash_description: Line | None = Field(default=None, title="Non-cash items")
    brand_tagging: bool | None = Field(
        default=None,
        title="Tagging the brand",
        description="The talent tags or mentions the brand's account in the work.",
    )
    ad_disclosure: bool | None = Field(
        default=None,
        title="Ad disclosure",
        description="The talent marks the work as advertising, as with #ad or a partnership label.",
    )
    link_in_bio_days: Days | None = Field(
        default=None,
        title="Link in bio",
        description="How long the brand's link stays in the talent's profile.",
    )
    keep_live_days: Days | None = Field(
        default=None,
        title="Time kept live",
        description="How long the work must stay published on the talent's own account.",
    )
    cancellation_fee_percent: Share | None = Field(
        default=None,
        title="Cancellation fee",
        description="The share of the fee that the brand pays if it cancels.",
    )
    governing_law: OptionalName | None = Field(default=None, title="Governing law")
    billing_name: OptionalName | None = Field(
        default=None, title="Billed to", description="The company that contracts and pays."
    )
    billing_address: PostalAddress | None = Field(default=None, title="Billing address")
    billing_email: Email | Literal[""] | None = Field(
        default=None, title="Invoices go to", description="The address that receives invoices."
    )
    po_number: OptionalName | None = Field(default=None, title="PO number")
    other_clauses: Annotated[tuple[Line, ...], Field(max_length=20)] | None = Field(
        default=None,
        title="Other clauses",
        description="Only conditions that no other term can express in full.",
    )

    @field_validator("deliverables")
    @classmethod
    def _merge_deliverables(
        cls, deliverables: tuple[Deliverable, ...] | None
    ) -> tuple[Deliverable, ...] | None:
        # Use a canonical form, so that reordering deliverables does not make a new proposal.
        totals: dict[str, int] = {}
        for deliverable in deliverables or ():
            totals[deliverable.format] = totals.get(deliverable.format, 0) + deliverable.quantity
        merged_deliverables = tuple(
            Deliverable(format=name, quantity=totals[name]) for name in sorted(totals)
        )
        return merged_deliverables or None

    @field_validator("exclusivity_competitors")
    @classmethod
    def _normalize_competitors(
        cls, names: tuple[str, ...] | None, info: ValidationInfo
    ) -> tuple[str, ...] | None:
        # The list only narrows an exclusivity, so removing the exclusivity removes it too.
        if names is None or info.data.get("exclusivity_days") == 0:
            return None
        return tuple(sorted({name.casefold(): name for name in names}.values(), key=str.casefold))

    @field_validator("retainer")
    @classmethod
    def _normalize_due_days(
        cls, retainer: Retainer | None, info: ValidationInfo
    ) -> Retainer | None:
        # Removing a deliverable removes its due day too.
        if retainer is None or not (deliverables := info.data.get("deliverables")):
            return retainer
        due_days = {due_day.format: due_day for due_day in retainer.due_days}
        remaining = tuple(due_days[item.format] for item in deliverables if item.format in due_days)
        return retainer.model_copy(update={"due_days": remaining})

    @model_validator(mode="before")
    @classmethod
    def _replace_payment_days(cls, data: Any) -> Any:
        has_schedule = isinstance(data, dict) and data.get("payment_schedule")
        return {**data, "payment_days": None} if has_schedule else data

    @model_validator(mode="after")
    def _validate_date_order(self) -> Self:
        if self.starts_on and self.due_on and self.due_on < self.starts_on:
            raise ValueError("due_on is before starts_on")
        return self

    @model_validator(mode="after")
    def _validate_schedule_total(self) -> Self:
        total = sum_instalments(self.payment_schedule or ())
        if self.payment_schedule and self.fee is not None and total != self.fee:
            total_text, fee_text = (format_money(n, self.currency) for n in (total, self.fee))
            raise ValueError(
                f"payment_schedule sums to {total_text} ({total}), "
                f"but the fee is {fee_text} ({self.fee})"
            )
        return self

    @property
    def month_count(self) -> int:
        """How many times `deliverables` are repeated."""
        return self.retainer.months if self.retainer else 1

    @property
    def last_work_date(self) -> date | None:
        if self.retainer and self.starts_on:
            return self.retainer.get_last_day(self.starts_on)
        return self.due_on or self.starts_on

    def with_fee(self, fee: int | None) -> Terms:
        """Return these terms at `fee`, with the schedule rescaled. It does not validate `fee`."""
        schedule = self.payment_schedule
        if schedule and fee is not None:
            schedule = rescale_schedule(schedule, fee) or None
        return self.model_copy(update={"fee": fee, "payment_schedule": schedule})

    def with_changes(self, **changes: Any) -> Terms:
        """Return validated terms. A schedule that is not replaced follows the other changes.

        It is rescaled to a new fee, and new `payment_days` apply to all but its deposit.
        """
        values = self.to_json() | changes
        if not self.payment_schedule or "payment_schedule" in changes:
            return Terms.model_validate(values)
        terms = Terms.model_validate(values | {"payment_schedule": None})
        schedule = self.payment_schedule
        if terms.payment_days is not None:
            has_balance = any(item.trigger != "booking" for item in schedule)
            schedule = tuple(
                item
                if has_balance and item.trigger == "booking"
                else item.model_copy(update={"due_days": terms.payment_days})
                for item in schedule
            )
        payment_terms = {"payment_schedule": schedule, "payment_days": None}
        return terms.model_copy(update=payment_terms).with_fee(terms.fee)

    def merge(self, overrides: Terms) -> Terms:
        """Return these terms with every term that is set in `overrides` replaced."""
        changes = overrides.to_json()
        if overrides.retainer and overrides.retainer.months == 1:
            changes["retainer"] = None
        return self.with_changes(**changes)

    def remove_billing_terms(self) -> Terms:
        return self.model_copy(update=dict.fromkeys(BILLING_TERMS))

    def list_missing_terms(self) -> list[str]:
        """Return the unset terms that pricing or writing an offer requires."""
        required_terms = ["deliverables", "category", "fee", "currency"]
        for deliverable in self.deliverables or ():
            required_terms += get_format(deliverable.format).required_terms
        if self.exclusivity_competitors:
            required_terms.append("exclusivity_days")
        if self.exclusivity_days or self.retainer:
            required_terms.append("starts_on")
        implied_terms = {"paid_usage_days"} if self.perpetual_use else set()
        if self.retainer:
            implied_terms.add("due_on")
        return [
            name
            for name in dict.fromkeys(required_terms)
            if getattr(self, name) is None and name not in implied_terms
        ]


def get_term_label(name: str) -> str:
    return Terms.model_fields[name].title or name


def format_long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def describe_deliverables(deliverables: tuple[Deliverable, ...]) -> str:
    def describe_deliverable(deliverable: Deliverable) -> str:
        spec = get_format(deliverable.format)
        return f"{deliverable.quantity} {spec.label if deliverable.quantity == 1 else spec.plural}"

    return ", ".join(describe_deliverable(deliverable) for deliverable in deliverables)


def describe_payment_days(days: int) -> str:
    if not days:
        return _EMPTY_VALUE_TEXTS["payment_days"]
    return f"within {format_count(days, 'day')} of the invoice"


def describe_instalment(instalment: Instalment, currency: str | None) -> str:
    """Return text such as `$4,250 invoiced on booking, due within 7 days of the invoice`."""
    trigger = format_long_date(instalment.date) if instalment.date else instalment.trigger
    return (
        f"{format_money(instalment.amount, currency)} invoiced on {trigger}, "
        f"due {describe_payment_days(instalment.due_days)}"
    )


def list_monthly_due_days(retainer: Retainer) -> list[str]:
    return [
        f"{get_format(due_day.format).plural} by day {due_day.day} of the month"
        for due_day in retainer.due_days
    ]


def describe_month_count(retainer: Retainer) -> str:
    return format_count(retainer.months, "month")


def describe_term(terms: Terms, name: str) -> str:
    value = getattr(terms, name)
    if value is None:
        return "not discussed"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not value:
        return _EMPTY_VALUE_TEXTS.get(name, "none")
    if name in ("fee", "non_cash_value"):
        return format_money(value, terms.currency)
    if name == "deliverables":
        return describe_deliverables(value)
    if name == "payment_schedule":
        return "; ".join(describe_instalment(item, terms.currency) for item in value)
    if name == "retainer":
        return ", ".join([describe_month_count(value), *list_monthly_due_days(value)])
    if name.endswith("_percent"):
        return f"{value:g}%"
    if name == "billing_address":
        return ", ".join(value.splitlines())
    if name in ("other_clauses", "exclusivity_competitors"):
        return "; ".join(value)
    if name == "category":
        return format_category_label(value)
    if name.endswith("_days"):
        return format_count(value, "day")
    return format_long_date(value) if isinstance(value, date) else str(value)


def list_term_rows(terms: Terms) -> list[tuple[str, str, str]]:
    """Return the name, label and formatted value of each discussed term."""
    suffixes = {"deliverables": " each month", "fee": " for all months"} if terms.retainer else {}
    return [
        (name, get_term_label(name), describe_term(terms, name) + suffixes.get(name, ""))
        for name in terms.to_json()
    ]


def summarize_terms(terms: Terms) -> str:
    """Format all terms on one line: `$2,800 for 1 Instagram Reel (paid usage: none, ...)`."""
    work = describe_deliverables(terms.deliverables) if terms.deliverables else "work to be agreed"
    if terms.retainer:
        work += " each month"
    headline = (
        work if terms.fee is None else f"{format_money(terms.fee, terms.currency)} for {work}"
    )
    details = [
        f"{label if label[1].isupper() else label[0].lower() + label[1:]}: {value_text}"
        for name, label, value_text in list_term_rows(terms)
        if name not in ("fee", "currency", "deliverables")
    ]
    return f"{headline} ({', '.join(details)})" if details else headline


def diff_terms(old_terms: Terms, new_terms: Terms) -> list[dict[str, str]]:
    return [
        {
            "term": name,
            "label": get_term_label(name),
            "from": describe_term(old_terms, name),
            "to": describe_term(new_terms, name),
        }
        for name in Terms.model_fields
        if getattr(old_terms, name) != getattr(new_terms, name)
    ]


def describe_differences(old_terms: Terms, new_terms: Terms) -> str:
    return format_differences(diff_terms(old_terms, new_terms))


def format_differences(changes: list[dict[str, str]]) -> str:
    return "; ".join(f"{change['label']}: {change['from']} → {change['to']}" for change in changes)
