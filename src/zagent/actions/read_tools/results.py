"""The values in a read tool's result, and their serialization for a persona and for MCP."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from zagent.agents.grounding import render_block
from zagent.agents.read_tools import ReadResult
from zagent.domain.core.money import format_money

MAX_QUOTED_CHARS = 600
MAX_PERSONA_RESULT_CHARS = 24_000
CUT_SUFFIX = "… [cut]"

Result = dict[str, Any]


@dataclass(frozen=True)
class Quoted:
    """Text that can contain the words of someone other than the reader, so is untrusted."""

    text: str | None
    max_chars: int = MAX_QUOTED_CHARS

    @property
    def bounded_text(self) -> str | None:
        if self.text is None or len(self.text) <= self.max_chars:
            return self.text
        return self.text[: self.max_chars] + CUT_SUFFIX


@dataclass(frozen=True)
class Money:
    amount: int
    currency: str | None

    @property
    def text(self) -> str:
        return format_money(self.amount, self.currency)


@dataclass(frozen=True)
class ApiOnly:
    """An id or a domain record that programs need. A persona cannot use it, so does not get it."""

    value: Any


def to_optional_money(amount: int | None, currency: str | None) -> Money | None:
    return None if amount is None else Money(amount, currency)


def select_amounts(record: Any, *field_names: str) -> Result:
    """Return the `currency` of `record`, and each of its `field_names` as `Money`."""
    amounts = {name: Money(getattr(record, name), record.currency) for name in field_names}
    return {"currency": record.currency, **amounts}


def _iter_quoted_fields(value: Any, field_name: str = "") -> Iterator[str]:
    match value:
        case Quoted(text) if text:
            yield field_name
        case dict():
            for name, item in value.items():
                yield from _iter_quoted_fields(item, name)
        case list():
            for item in value:
                yield from _iter_quoted_fields(item, field_name)


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, Quoted) and not value.text)


def _to_persona_json(value: Any) -> Any:
    match value:
        case Quoted():
            return {"quoted": value.bounded_text}
        case Money():
            return value.text
        case dict():
            return {
                name: _to_persona_json(item)
                for name, item in value.items()
                if not (isinstance(item, ApiOnly) or _is_empty(item))
            }
        case list():
            return [_to_persona_json(item) for item in value]
    return value


def serialize_for_persona(result: Result) -> ReadResult:
    """Render `result` with formatted amounts, within `MAX_PERSONA_RESULT_CHARS`.

    Rows are dropped from the end of the longest list, and `cut_rows` counts them by list.
    """
    document = _to_persona_json(result)
    row_lists = {name: rows for name, rows in document.items() if isinstance(rows, list)}
    while len(text := render_block("tool_result", [document])) > MAX_PERSONA_RESULT_CHARS:
        name = max(row_lists, key=lambda name: len(str(row_lists[name])))
        row_lists[name].pop()
        cut_rows = document.setdefault("cut_rows", {})
        cut_rows[name] = cut_rows.get(name, 0) + 1
    return ReadResult(text, any(_iter_quoted_fields(result)))


def serialize_for_api(result: Result, serialize_record: Callable[[Any], Any]) -> Result:
    """Return `result` as JSON, with each amount in minor units and, in `<name>_text`, formatted.

    `quoted_fields` names the fields that hold untrusted text. `serialize_record` converts the value
    of an `ApiOnly`, and the fields of one that is named `*` are merged into its parent.
    """

    def convert_fields(fields: Result) -> Result:
        converted: Result = {}
        for name, item in fields.items():
            converted |= convert_value(item) if name == "*" else {name: convert_value(item)}
            if isinstance(item, Money):
                converted[f"{name}_text"] = item.text
        return converted

    def convert_value(value: Any) -> Any:
        match value:
            case Quoted():
                return value.bounded_text
            case Money():
                return value.amount
            case ApiOnly():
                return serialize_record(value.value)
            case date():
                return value.isoformat()
            case list():
                return [convert_value(item) for item in value]
            case dict() if value and all(isinstance(item, Money) for item in value.values()):
                return {name: item.amount for name, item in value.items()}
            case dict():
                return convert_fields(value)
        return value

    return convert_fields(result) | {"quoted_fields": sorted(set(_iter_quoted_fields(result)))}
