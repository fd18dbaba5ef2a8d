"""Conversion between `Terms` and the form fields that `ui.terms_fields` renders."""

from typing import Any

from zagent.domain.core.money import get_currency_codes
from zagent.domain.terms.categories import is_known_category
from zagent.domain.terms.terms import BILLING_TERMS, Terms
from zagent.web.forms import FormState
from zagent.web.schedule_form import (
    add_retainer_fields,
    add_schedule_fields,
    get_form_payment_days,
    parse_deposit_field,
    parse_instalment_rows,
    parse_retainer_fields,
)
from zagent.web.templating import format_major_units

OTHER_OPTION = "other"
_INTEGER_FIELDS = (
    "paid_usage_days",
    "exclusivity_days",
    "payment_days",
    "organic_usage_days",
    "whitelisting_days",
    "revisions",
    "link_in_bio_days",
    "keep_live_days",
)
_BOOLEAN_FIELDS = ("sharing", "perpetual_use", "likeness_ai_use", "brand_tagging", "ad_disclosure")
_LIST_FIELDS = ("exclusivity_competitors", "other_clauses")
_AMOUNT_FIELDS = ("fee", "non_cash_value")
_PERCENT_FIELDS = ("tax_percent", "sales_commission_percent", "cancellation_fee_percent")
_REMOVABLE_TEXT_FIELDS = ("client_name", "sales_code", "governing_law", *BILLING_TERMS)
_TEXT_FIELDS = (
    *_REMOVABLE_TEXT_FIELDS,
    "starts_on",
    "due_on",
    "location",
    "territory",
    "non_cash_description",
)
# In a counter, a field that was cleared takes the value that removes its term.
_REMOVAL_VALUES: dict[str, object] = {
    **dict.fromkeys((*_LIST_FIELDS, "payment_schedule"), ()),
    **dict.fromkeys(_REMOVABLE_TEXT_FIELDS, ""),
    **dict.fromkeys(_PERCENT_FIELDS, 0),
    "retainer": {"months": 1},
}


def format_percent(value: float | None) -> str:
    return "" if value is None else f"{value:f}".rstrip("0").removesuffix(".")


def build_terms_form(terms: Terms, currency: str = "USD") -> FormState:
    form, currency = FormState(), terms.currency or currency
    form.add_value("currency", currency)
    for row_index, deliverable in enumerate(terms.deliverables or ()):
        form.add_value(f"format.{row_index}", deliverable.format)
        form.add_value(f"quantity.{row_index}", deliverable.quantity)
    for name in _AMOUNT_FIELDS:
        form.add_value(name, format_major_units(getattr(terms, name), currency))
    for name in (*_INTEGER_FIELDS, *_TEXT_FIELDS, "hours"):
        is_payment_days = name == "payment_days"
        form.add_value(
            name, get_form_payment_days(terms) if is_payment_days else getattr(terms, name)
        )
    for name in _PERCENT_FIELDS:
        form.add_value(name, format_percent(getattr(terms, name)))
    add_schedule_fields(form, terms, currency)
    add_retainer_fields(form, terms)
    for name in _BOOLEAN_FIELDS:
        form.add_value(name, {None: "", True: "yes", False: "no"}[getattr(terms, name)])
    if terms.category and not is_known_category(terms.category):
        form.add_value("category", OTHER_OPTION)
        form.add_value(f"category_{OTHER_OPTION}", terms.category.replace("_", " "))
    else:
        form.add_value("category", terms.category)
    for name in _LIST_FIELDS:
        form.add_value(name, "\n".join(getattr(terms, name) or ()))
    form.add_value("no_other_clauses", "on" if terms.other_clauses == () else "")
    return form


def parse_currency_field(form: FormState, name: str = "currency") -> str | None:
    code = form.get_text(name).upper()
    if code in get_currency_codes():
        return code
    form.errors[name] = "Choose a currency."
    return None


def _resolve_select_field(form: FormState, name: str) -> str:
    """Return the name of the field that has the value: the select, or its "Other" input."""
    if form.get_text(name) != OTHER_OPTION:
        return name
    form.require_field(f"{name}_{OTHER_OPTION}", "Fill this in, or choose from the list.")
    return f"{name}_{OTHER_OPTION}"


def parse_terms_form(form: FormState, current_terms: Terms | None = None) -> Terms:
    """Parse the individual fields or, for a one-click form, the JSON in its `terms` field.

    Instalments that are unchanged from `current_terms` are rescaled to the fee.
    """
    if "terms" in form:
        return Terms.model_validate_json(form.get_text("terms"))
    currency = parse_currency_field(form)
    field_names = {
        name: _resolve_select_field(form, name) for name in (*_INTEGER_FIELDS, "category")
    }
    data: dict[str, Any] = {
        "currency": currency,
        "category": form.get_text(field_names["category"]) or None,
        "hours": form.parse_integer("hours"),
        **{name: form.parse_integer(field_names[name]) for name in _INTEGER_FIELDS},
        **{name: form.parse_amount(name, currency) for name in _AMOUNT_FIELDS},
        **{name: form.parse_percent(name) for name in _PERCENT_FIELDS},
        **{name: form.get_text(name) or None for name in _TEXT_FIELDS},
        **{name: {"yes": True, "no": False}.get(form.get_text(name)) for name in _BOOLEAN_FIELDS},
        "exclusivity_competitors": form.list_lines("exclusivity_competitors") or None,
        "other_clauses": form.list_lines("other_clauses")
        or ([] if form.get_text("no_other_clauses") else None),
        "deliverables": [],
    }
    for row_index in form.list_row_indexes("format"):
        field_names[f"deliverables.{len(data['deliverables'])}"] = f"quantity.{row_index}"
        name = form.get_text(f"format.{row_index}")
        quantity = form.parse_integer(f"quantity.{row_index}")
        data["deliverables"].append(
            {"format": name, "quantity": 1 if quantity is None else quantity}
        )
    data["retainer"] = parse_retainer_fields(form, field_names)
    deposit_schedule = parse_deposit_field(form, data["fee"], data["payment_days"])
    rows = parse_instalment_rows(form, currency, data["payment_days"], field_names)
    # Without a fee, the sum of the instalments is not checked, so it gets its own error below.
    schedule_data = {"fee": None, "payment_schedule": rows or deposit_schedule}
    terms = form.build_model(Terms, data | schedule_data, field_names | {"": "due_on"})
    if rows and current_terms and terms.payment_schedule == current_terms.payment_schedule:
        return terms.with_changes(fee=data["fee"])
    return form.build_model(Terms, terms.to_json() | {"fee": data["fee"]}, {"": "payment_schedule"})


def parse_proposal_form(form: FormState) -> Terms:
    """Parse terms that must include a deliverable. The desk asks for any other missing term."""
    if "terms" not in form and not form.list_row_indexes("format"):
        form.errors["format.0"] = "Choose what you need."
    return parse_terms_form(form)


def parse_counter_form(form: FormState, current_terms: Terms) -> Terms:
    """Parse a counter, rejecting a blank field that `current_terms` has a value for.

    A counter is merged over `current_terms`, so a blank field would silently retain the old value.
    """
    changes = parse_terms_form(form, current_terms)
    if "terms" in form:
        return changes
    for name in current_terms.to_json().keys() - changes.to_json().keys():
        if name in _REMOVAL_VALUES:
            changes = changes.with_changes(**{name: _REMOVAL_VALUES[name]})
            continue
        if name == "payment_days" and changes.payment_schedule:
            continue
        field = "format.0" if name == "deliverables" else name
        form.errors[field] = "This was already discussed, so give it a value or say “none”."
    return form.build_model(Terms, changes.to_json())
