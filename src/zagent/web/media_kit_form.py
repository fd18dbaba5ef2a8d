"""Converts between a `MediaKit` and its form. A row's fields are named `<list>_<field>.<index>`."""

import re
from collections.abc import Callable
from typing import Any

from zagent.domain.media_kits.media_kit import MAX_PACKAGE_ITEMS, MediaKit
from zagent.web.forms import FormState

_TEXT_FIELDS = ("headline", "location", "audience")
_FIGURE_FIELDS = ("follower_count", "average_view_count", "engagement_percent")
_COUNT_PATTERN = re.compile(r"(\d{1,3}(?:[, ]\d{3})+|\d{1,11})|(\d{1,4}(?:\.\d{1,2})?) ?([km])")

type _FieldParser = Callable[[FormState, str], object]


def _parse_count(form: FormState, name: str) -> int | None:
    if match := _COUNT_PATTERN.fullmatch(form.get_text(name).lower()):
        if match[1]:
            return int(re.sub(r"\D", "", match[1]))
        return round(float(match[2]) * (1000 if match[3] == "k" else 10**6))
    form.errors[name] = "Write a number, such as 412,000 or 412k."
    return None


def _parse_checkbox(form: FormState, name: str) -> bool:
    return name in form


_ROW_PARSERS: dict[str, dict[str, _FieldParser]] = {
    "channels": {
        **dict.fromkeys(("platform", "handle", "url", "measured_on"), FormState.get_text),
        "follower_count": _parse_count,
        "average_view_count": _parse_count,
        "engagement_percent": FormState.parse_percent,
    },
    "past_work": dict.fromkeys(("title", "brand", "result", "url"), FormState.get_text),
    "packages": {
        **dict.fromkeys(("name", "description"), FormState.get_text),
        **dict.fromkeys(("paid_usage_days", "exclusivity_days", "hours"), FormState.parse_integer),
        "publishes_price": _parse_checkbox,
    },
}


def list_row_indexes(form: FormState, list_name: str) -> list[int]:
    """Return the indexes of the rows of `list_name` that are not blank."""
    fields = (*_ROW_PARSERS[list_name], "format_0")
    return form.list_row_indexes(*(f"{list_name}_{field}" for field in fields))


def _join_figures(form: FormState, row_index: int) -> str:
    return "|".join(form.get_text(f"channels_{field}.{row_index}") for field in _FIGURE_FIELDS)


def build_kit_form(kit: MediaKit) -> FormState:
    values = kit.to_json()
    form = FormState((name, values[name]) for name in _TEXT_FIELDS)
    form.add_value("brands", "\n".join(kit.brands))
    form.add_value("publishes_rates", "on" if kit.publishes_rates else "")
    for list_name, parsers in _ROW_PARSERS.items():
        for row_index, row in enumerate(values[list_name]):
            for field in parsers:
                value = row.get(field)
                form.add_value(f"{list_name}_{field}.{row_index}", "" if value is False else value)
    for row_index, channel in enumerate(kit.channels):
        form.add_value(f"stored_figures.{row_index}", _join_figures(form, row_index))
        form.add_value(f"stored_date.{row_index}", channel.measured_on)
    for row_index, package in enumerate(kit.packages):
        for item_index, item in enumerate(package.deliverables):
            form.add_value(f"packages_format_{item_index}.{row_index}", item.format)
            form.add_value(f"packages_quantity_{item_index}.{row_index}", item.quantity)
    return form


def _parse_package_items(form: FormState, row_index: int) -> list[dict[str, object]]:
    items: list[dict[str, object]] = []
    for item_index in range(MAX_PACKAGE_ITEMS):
        if format_name := form.get_text(f"packages_format_{item_index}.{row_index}"):
            quantity = form.parse_integer(f"packages_quantity_{item_index}.{row_index}")
            items.append({"format": format_name, "quantity": 1 if quantity is None else quantity})
    if not items:
        form.errors[f"packages_format_0.{row_index}"] = "Choose what the package includes."
    return items


def _has_stale_date(form: FormState, row_index: int) -> bool:
    """Return whether a channel's figures were edited and their date was not."""
    date_text = form.get_text(f"channels_measured_on.{row_index}")
    has_new_figures = form.get_text(f"stored_figures.{row_index}") != _join_figures(form, row_index)
    return has_new_figures and date_text == form.get_text(f"stored_date.{row_index}")


def parse_kit_form(form: FormState) -> MediaKit:
    data: dict[str, Any] = {name: form.get_text(name) for name in _TEXT_FIELDS}
    data |= {"brands": form.list_lines("brands"), "publishes_rates": "publishes_rates" in form}
    field_names = {}
    for list_name, parsers in _ROW_PARSERS.items():
        rows = data[list_name] = []
        for row_index in list_row_indexes(form, list_name):
            if f"{list_name}_remove.{row_index}" in form:
                continue
            path, row = f"{list_name}.{len(rows)}", {}
            for field, parse_field in parsers.items():
                name = field_names[f"{path}.{field}"] = f"{list_name}_{field}.{row_index}"
                if form.get_text(name):
                    row[field] = parse_field(form, name)
            if list_name == "packages":
                row["deliverables"] = _parse_package_items(form, row_index)
                field_names[f"{path}.deliverables"] = f"packages_format_0.{row_index}"
            if list_name == "channels" and _has_stale_date(form, row_index):
                row["measured_on"] = None
            rows.append(row)
    return form.build_model(MediaKit, data, field_names)
