"""Conversion between a `Mandate` and the fields of the mandate editor."""

from typing import Any

from zagent.domain.mandates.mandate import DEFAULT_MAX_DISCOUNT_PERCENT, Mandate
from zagent.domain.mandates.pricing import ADD_ON_PERCENT_FIELDS
from zagent.web.forms import FormState
from zagent.web.templating import format_major_units
from zagent.web.terms_form import format_percent, parse_currency_field

CURRENCY_FIELD = "rates_currency"
_INCLUDED_ALLOWANCE_FIELDS = ("included_organic_usage_days", "included_revisions")
_CLAUSE_CHECKBOX_FIELDS = (
    "accepts_brand_tagging",
    "accepts_ad_disclosure",
    "requires_ad_disclosure",
)
# The trial quote submits the mandate and terms forms together, so their field names must differ.
_PERCENT_FIELDS = {name: name for name in ADD_ON_PERCENT_FIELDS.values()} | {
    name: f"standard_{name}"
    for name in ("deposit_percent", "tax_percent", "cancellation_fee_percent")
}
_AMOUNT_FIELDS = ("ask_me_above", "minimum_fee")
_LAW_FIELD = "standard_governing_law"
_CLAUSE_DAY_FIELDS = ("max_link_in_bio_days", "max_keep_live_days")
_MULTILINE_FIELDS = ("banned_brands", "other_rules")


def build_mandate_form(mandate: Mandate) -> FormState:
    form, currency = FormState(), mandate.currency
    form.add_value(CURRENCY_FIELD, currency)
    for row_index, rate in enumerate(mandate.rates):
        form.add_value(f"rate.{row_index}", rate.format)
        form.add_value(f"ask.{row_index}", format_major_units(rate.ask, currency))
        form.add_value(f"floor.{row_index}", format_major_units(rate.floor, currency))
    for row_index, bundle in enumerate(mandate.bundle_discounts):
        form.add_value(f"bundle.{row_index}", bundle.min_quantity)
        form.add_value(f"discount.{row_index}", format_percent(bundle.percent))
    for row_index, blackout in enumerate(mandate.blackouts):
        form.add_value(f"away.{row_index}", blackout.starts_on)
        form.add_value(f"until.{row_index}", blackout.ends_on)
    for name, field in _PERCENT_FIELDS.items():
        form.add_value(field, format_percent(getattr(mandate, name)))
    form.add_value("max_discount_percent", format_percent(mandate.max_discount_percent))
    form.add_value(_LAW_FIELD, mandate.governing_law)
    for name in (
        *_INCLUDED_ALLOWANCE_FIELDS,
        "max_payment_days",
        "minimum_hours",
        "gift_policy",
        "default_room_mode",
    ):
        form.add_value(name, getattr(mandate, name))
    for name in (*_CLAUSE_CHECKBOX_FIELDS, *_CLAUSE_DAY_FIELDS):
        form.add_value(name, getattr(mandate, name) or None)
    for name in _MULTILINE_FIELDS:
        form.add_value(name, "\n".join(getattr(mandate, name)))
    for category in mandate.banned_categories:
        form.add_value("banned_categories", category)
    for name in _AMOUNT_FIELDS:
        form.add_value(name, format_major_units(getattr(mandate, name), currency))
    return form


def parse_mandate_form(form: FormState) -> Mandate:
    currency = parse_currency_field(form, CURRENCY_FIELD)
    max_discount_percent = form.parse_percent("max_discount_percent")
    if max_discount_percent is None:
        max_discount_percent = DEFAULT_MAX_DISCOUNT_PERCENT
    data: dict[str, Any] = {
        "currency": currency,
        **{name: form.parse_percent(field) for name, field in _PERCENT_FIELDS.items()},
        **{
            name: form.parse_integer(name) or 0
            for name in (*_INCLUDED_ALLOWANCE_FIELDS, *_CLAUSE_DAY_FIELDS)
        },
        **{name: bool(form.get_text(name)) for name in _CLAUSE_CHECKBOX_FIELDS},
        "max_discount_percent": max_discount_percent,
        **{name: form.list_lines(name) for name in _MULTILINE_FIELDS},
        "max_payment_days": form.parse_integer("max_payment_days"),
        "governing_law": form.get_text(_LAW_FIELD) or None,
        "gift_policy": form.get_text("gift_policy") or "decline",
        "default_room_mode": form.get_text("default_room_mode") or "auto",
        "banned_categories": form.list_values("banned_categories"),
        **{name: form.parse_amount(name, currency) for name in _AMOUNT_FIELDS},
        "minimum_hours": form.parse_integer("minimum_hours"),
        "rates": [],
        "bundle_discounts": [],
        "blackouts": [],
    }
    field_names = {"currency": CURRENCY_FIELD, "governing_law": _LAW_FIELD, **_PERCENT_FIELDS}

    def append_row(name: str, row_index: int, **values: tuple[str, object]) -> None:
        """Append an item to `data[name]`. Row-level errors map to the row's last field."""
        path = f"{name}.{len(data[name])}"
        for key, (field, _) in values.items():
            field_names[path] = field_names[f"{path}.{key}"] = f"{field}.{row_index}"
        data[name].append({key: value for key, (_, value) in values.items()})

    for row_index in form.list_row_indexes("rate"):
        form.require_field(f"ask.{row_index}", "Say what you ask for this.")
        name = form.get_text(f"rate.{row_index}")
        ask, floor = (
            form.parse_amount(f"{prefix}.{row_index}", currency) for prefix in ("ask", "floor")
        )
        if any(rate["format"] == name for rate in data["rates"]):
            form.errors[f"rate.{row_index}"] = "This format already has a rate."
        elif ask == 0:
            form.errors[f"ask.{row_index}"] = "The ask must be more than zero."
        elif ask and floor and floor > ask:
            form.errors[f"floor.{row_index}"] = "The floor cannot be above the ask."
        elif ask:
            floor = ask if floor is None else floor
            append_row(
                "rates", row_index, format=("rate", name), ask=("ask", ask), floor=("floor", floor)
            )
    for row_index in form.list_row_indexes("bundle", "discount"):
        form.require_field(f"bundle.{row_index}", "Say from how many items.")
        form.require_field(f"discount.{row_index}", "Say how much off.")
        min_quantity = form.parse_integer(f"bundle.{row_index}")
        discount_percent = form.parse_percent(f"discount.{row_index}")
        append_row(
            "bundle_discounts",
            row_index,
            min_quantity=("bundle", min_quantity),
            percent=("discount", discount_percent),
        )
    for row_index in form.list_row_indexes("away", "until"):
        form.require_field(f"away.{row_index}", "Give the first day.")
        starts_on = form.get_text(f"away.{row_index}")
        ends_on = form.get_text(f"until.{row_index}") or starts_on
        append_row(
            "blackouts", row_index, starts_on=("away", starts_on), ends_on=("until", ends_on)
        )
    return form.build_model(Mandate, data, field_names)
