"""Reads the commission fields of the roster and consent forms."""

from zagent.domain.accounts.commission import CommissionFields
from zagent.web.forms import FormState


def parse_commission_fields(form: FormState) -> CommissionFields:
    """Return the submitted terms. A form without `commission_percent` changes neither field."""
    if "commission_percent" not in form:
        return CommissionFields()
    values = {
        "commission_percent": form.parse_percent("commission_percent") or 0,
        "collects_payments": "collects_payments" in form,
    }
    return form.build_model(CommissionFields, values)
