"""Conversion between interview answers and the onboarding form, the alternative to the chat."""

from typing import Any

from zagent.domain.accounts.accounts import Profile
from zagent.domain.core.amounts import split_amount
from zagent.domain.core.errors import InvalidError
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.onboarding.interviews import Answers
from zagent.domain.onboarding.rate_estimates import Estimate
from zagent.web.forms import FormState
from zagent.web.templating import format_major_units
from zagent.web.terms_form import parse_currency_field

_PERCENT_FIELDS = ("paid_usage_percent_per_30_days", "exclusivity_percent_per_30_days")


def build_onboarding_form(name: str, profile: Profile, answers: Answers | None) -> FormState:
    form = FormState([("name", name), ("bio", profile.bio), ("site", profile.site)])
    form.add_value("boundaries", "\n".join(profile.boundaries))
    mandate = answers.mandate if answers else None
    form.add_value("currency", mandate.currency if mandate else "USD")
    if not answers or not mandate:
        form.add_value("format.0", "instagram_reel")
        return form
    for row_index, rate in enumerate(mandate.rates):
        form.add_value(f"format.{row_index}", rate.format)
        form.add_value(f"ask.{row_index}", format_major_units(rate.ask, mandate.currency))
        form.add_value(f"floor.{row_index}", format_major_units(rate.floor, mandate.currency))
    for field in _PERCENT_FIELDS:
        if (percent := getattr(mandate, field)) is not None:
            form.add_value(field, f"{percent:g}")
    form.add_value("ask_me_above", format_major_units(mandate.ask_me_above, mandate.currency))
    for category in mandate.banned_categories:
        form.add_value("banned_categories", category)
    for estimate in answers.active_estimates:
        form.add_value("estimates", estimate.model_dump_json())
    return form


def _parse_mandate(form: FormState, saved_mandate: Mandate | None) -> Mandate | None:
    """Return the mandate in `form`, or None if it sets nothing but a currency.

    Rules of `saved_mandate` that have no form field are preserved.
    """
    currency, field_names = parse_currency_field(form), {"rates": "format.0"}
    rates: list[dict[str, Any]] = []
    for row_index in form.list_row_indexes("format", "ask", "floor"):
        format_field, ask_field, floor_field = (
            f"{prefix}.{row_index}" for prefix in ("format", "ask", "floor")
        )
        if not form.get_text(ask_field) and not form.get_text(floor_field):
            continue
        form.require_field(format_field, "Choose a format.")
        form.require_field(ask_field, "Give an ask too.")
        path = f"rates.{len(rates)}"
        field_names |= {path: floor_field, f"{path}.format": format_field, f"{path}.ask": ask_field}
        ask_amount = form.parse_amount(ask_field, currency)
        floor_amount = form.parse_amount(floor_field, currency)
        if ask_amount is not None and floor_amount is not None and floor_amount > ask_amount:
            form.errors[floor_field] = "The floor cannot be above the ask."
        if form.get_text(format_field) in (rate["format"] for rate in rates):
            form.errors.setdefault(format_field, "This format already has a rate above.")
        if not form.errors:
            floor_amount = ask_amount if floor_amount is None else floor_amount
            rates.append(
                {"format": form.get_text(format_field), "ask": ask_amount, "floor": floor_amount}
            )
    data = {
        **(saved_mandate.to_json() if saved_mandate else {}),
        **{field: form.parse_percent(field) for field in _PERCENT_FIELDS},
        "currency": currency,
        "rates": rates,
        "ask_me_above": form.parse_amount("ask_me_above", currency),
        "banned_categories": form.list_values("banned_categories"),
    }
    mandate = form.build_model(Mandate, data, field_names)
    return None if mandate == Mandate(currency=mandate.currency) else mandate


def parse_rate_fields(form: FormState, saved_answers: Answers | None) -> dict[str, Any]:
    return {
        "mandate": _parse_mandate(form, saved_answers.mandate if saved_answers else None),
        "estimates": [
            Estimate.model_validate_json(estimate_json)
            for estimate_json in form.list_values("estimates")[:30]
        ],
    }


def parse_profile_fields(form: FormState) -> Profile:
    data = {"bio": form.get_text("bio"), "site": form.get_text("site")}
    return form.build_model(Profile, {**data, "boundaries": form.list_lines("boundaries")})


def parse_estimate_fields(form: FormState) -> Estimate:
    try:
        audience, currency_symbols = split_amount(form.get_text("audience"))
        if currency_symbols or audience % 1:
            raise InvalidError("Not a count.")
    except InvalidError:
        form.errors["audience"] = "Write one whole number, such as 40000 or 40k."
        audience = None
    data = {"format": form.get_text("estimate_format"), "audience": audience and int(audience)}
    return form.build_model(Estimate, data, {"format": "estimate_format"})
