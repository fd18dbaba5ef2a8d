"""Conversion between a payment schedule or retainer and its fields in the terms form."""

from typing import Any

from zagent.domain.terms.schedule import (
    DEFAULT_DUE_DAYS,
    Instalment,
    build_deposit_schedule,
    sum_deposit,
)
from zagent.domain.terms.terms import Terms
from zagent.web.forms import FormState
from zagent.web.templating import format_major_units

_MAX_DUE_DAYS = 3650


def _find_deposit_percent(terms: Terms) -> float | None:
    """Return the value of the deposit field that reproduces the schedule, if there is one."""
    if not (schedule := terms.payment_schedule) or not terms.fee:
        return 0 if schedule == () else None
    exact_percent = 100 * sum_deposit(schedule) / terms.fee
    for percent in (round(exact_percent), round(exact_percent, 2)):
        if percent and schedule == build_deposit_schedule(
            terms.fee, percent, schedule[-1].due_days
        ):
            return percent
    return None


def get_form_payment_days(terms: Terms) -> int | None:
    """Return the value of `payment_days` in the form. With a deposit, it is for the balance."""
    if terms.payment_schedule and _find_deposit_percent(terms):
        return terms.payment_schedule[-1].due_days
    return terms.payment_days


def add_schedule_fields(form: FormState, terms: Terms, currency: str) -> None:
    if (percent := _find_deposit_percent(terms)) is not None:
        form.add_value("deposit_percent", f"{percent:g}")
        return
    for row_index, instalment in enumerate(terms.payment_schedule or ()):
        form.add_value(f"instalment.{row_index}", format_major_units(instalment.amount, currency))
        form.add_value(f"trigger.{row_index}", instalment.trigger)
        form.add_value(f"invoice_date.{row_index}", instalment.date)
        form.add_value(f"due_days.{row_index}", instalment.due_days)


def parse_instalment_rows(
    form: FormState, currency: str | None, payment_days: int | None, field_names: dict[str, str]
) -> list[dict[str, Any]]:
    """Return the filled rows, and add the paths of their fields to `field_names`.

    A row with no due days takes `payment_days`.
    """
    default_days = DEFAULT_DUE_DAYS if payment_days is None else payment_days
    rows: list[dict[str, Any]] = []
    for row_index in form.list_row_indexes("instalment"):
        path, trigger = f"payment_schedule.{len(rows)}", form.get_text(f"trigger.{row_index}")
        field_names[path] = f"instalment.{row_index}"
        field_names[f"{path}.date"] = f"invoice_date.{row_index}"
        field_names[f"{path}.due_days"] = f"due_days.{row_index}"
        if trigger == "date" and not form.get_text(f"invoice_date.{row_index}"):
            form.errors[f"invoice_date.{row_index}"] = "Give the date of this invoice."
            continue
        due_days = form.parse_integer(f"due_days.{row_index}")
        rows.append(
            {
                "amount": form.parse_amount(f"instalment.{row_index}", currency),
                "trigger": trigger,
                "date": form.get_text(f"invoice_date.{row_index}") if trigger == "date" else None,
                "due_days": default_days if due_days is None else due_days,
            }
        )
    return rows


def parse_deposit_field(
    form: FormState, fee: int | None, balance_days: int | None
) -> tuple[Instalment, ...] | None:
    percent = form.parse_percent("deposit_percent")
    if percent is None:
        return None
    if percent > 100:
        form.errors["deposit_percent"] = f"A deposit is at most 100% of the fee, not {percent:g}%."
    elif form.list_row_indexes("instalment") and percent:
        form.errors["deposit_percent"] = (
            "Give either a deposit or instalments, and clear the other."
        )
    elif percent and not fee:
        form.errors["deposit_percent"] = "A deposit needs a fee."
    elif percent and fee:
        # `Terms` reports an out-of-range `payment_days` for its own field.
        due_days = DEFAULT_DUE_DAYS if balance_days is None else balance_days
        return build_deposit_schedule(fee, percent, due_days) if due_days <= _MAX_DUE_DAYS else None
    return ()


def add_retainer_fields(form: FormState, terms: Terms) -> None:
    if terms.retainer is None:
        return
    form.add_value("retainer_months", terms.retainer.months)
    days = {due_day.format: due_day.day for due_day in terms.retainer.due_days}
    for row_index, deliverable in enumerate(terms.deliverables or ()):
        form.add_value(f"monthly_day.{row_index}", days.get(deliverable.format))


def parse_retainer_fields(form: FormState, field_names: dict[str, str]) -> dict[str, Any] | None:
    """Return the retainer's data, and add the paths of its fields to `field_names`."""
    if (months := form.parse_integer("retainer_months")) is None:
        return None
    field_names["retainer"] = "retainer_months"
    due_days: list[dict[str, Any]] = []
    for row_index in form.list_row_indexes("format"):
        if (day := form.parse_integer(f"monthly_day.{row_index}")) is not None:
            field_names[f"retainer.due_days.{len(due_days)}"] = f"monthly_day.{row_index}"
            due_days.append({"format": form.get_text(f"format.{row_index}"), "day": day})
    return {"months": months, "due_days": due_days}
