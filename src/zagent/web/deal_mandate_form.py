"""Conversion between a deal mandate and the fields that `rooms/deal_mandate.html` renders."""

from zagent.actions.deals.deal_mandate_changes import DealMandateState
from zagent.domain.mandates.instructions import DealLimits
from zagent.web.forms import FormState
from zagent.web.templating import format_major_units


def build_deal_mandate_form(state: DealMandateState) -> FormState:
    form = FormState()
    if deal_mandate := state.deal_mandate:
        currency = deal_mandate.terms.currency or "USD"
        form.add_value("deal_ask", format_major_units(deal_mandate.ask, currency))
        form.add_value("deal_floor", format_major_units(deal_mandate.floor, currency))
    return form


def parse_shown_state(form: FormState) -> DealMandateState:
    return DealMandateState.model_validate_json(form.get_text("shown"))


def parse_deal_limits(form: FormState, currency: str | None) -> DealLimits:
    form.require_field("deal_ask", "Write the total to ask for.")
    form.require_field("deal_floor", "Write the lowest total to accept.")
    data = {name: form.parse_amount(f"deal_{name}", currency) for name in ("ask", "floor")}
    field_names = {"ask": "deal_ask", "floor": "deal_floor", "": "deal_floor"}
    return form.build_model(DealLimits, data, field_names)
