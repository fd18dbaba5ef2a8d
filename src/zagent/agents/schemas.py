"""Converts a `Value` class into a tool specification for a model."""

import inspect
from functools import cache, partial
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from zagent.agents.calls import ToolSpec
from zagent.domain.core.values import Value

# Validation enforces the bounds, so including them in a prompt only costs tokens.
_OMITTED_KEYWORDS = {"title", "default", "maximum", "maxLength", "minLength", "maxItems", "$defs"}


class _NonNullableSchemaGenerator(GenerateJsonSchema):
    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def _inline_references(node: Any, definitions: dict[str, Any]) -> Any:
    """Replace each `$ref` with its definition and drop `_OMITTED_KEYWORDS`, recursively."""
    if isinstance(node, list):
        return [_inline_references(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    resolved_node = {**definitions[node["$ref"]], **node} if "$ref" in node else node
    return {
        name: (
            {field: _inline_references(spec, definitions) for field, spec in value.items()}
            if name == "properties"
            else _inline_references(value, definitions)
        )
        for name, value in resolved_node.items()
        if name not in _OMITTED_KEYWORDS and name != "$ref"
    }


def _build_schema(arguments_type: type[Value]) -> dict[str, Any]:
    full_schema = arguments_type.model_json_schema(
        ref_template="{model}", schema_generator=_NonNullableSchemaGenerator
    )
    schema: dict[str, Any] = _inline_references(full_schema, full_schema.get("$defs", {}))
    schema.pop("description", None)
    return schema


@cache
def build_tool_spec(name: str, arguments_type: type[Value]) -> ToolSpec:
    """Build a `ToolSpec` whose description is the docstring of `arguments_type`."""
    description = " ".join((inspect.getdoc(arguments_type) or "").split())
    return ToolSpec(name, description, partial(_build_schema, arguments_type))
