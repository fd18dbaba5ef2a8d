"""Check a request's form against the parameter types that Stripe's SDK ships."""

import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import Literal, NotRequired, get_args, get_origin, get_type_hints

from stripe import RequestOptions, StripeContext
from typing_extensions import is_typeddict


def parse_nested_form(form):
    """Parse form fields such as `a[0][b]=c` into `{"a": {"0": {"b": "c"}}}`."""
    tree = {}
    for name, value in form.items():
        *path, last_key = re.findall(r"[^\[\]]+", name)
        node = tree
        for key in path:
            node = node.setdefault(key, {})
        node[last_key] = value
    return tree


@cache
def _get_form_field_types(params_type):
    """Return the type hints of `params_type`, except request options, which are sent as headers."""
    namespace = vars(sys.modules[params_type.__module__]) | {
        "StripeContext": StripeContext,
        "Mapping": Mapping,
    }
    hints = get_type_hints(params_type, namespace, include_extras=True)
    return {name: hints[name] for name in hints.keys() - RequestOptions.__annotations__.keys()}


def find_validation_error(value, expected_type, path="request"):
    """Return a message if `value` does not match `expected_type`, or None if it does."""
    origin, type_args = get_origin(expected_type), get_args(expected_type)
    if is_typeddict(expected_type) and isinstance(value, dict):
        fields = _get_form_field_types(expected_type)
        required_names = {
            name for name, hint in fields.items() if get_origin(hint) is not NotRequired
        }
        if invalid_names := (value.keys() - fields.keys()) | (required_names - value.keys()):
            return f"{path}: unknown or missing {sorted(invalid_names)}"
        errors = (
            find_validation_error(item, fields[name], f"{path}.{name}")
            for name, item in value.items()
        )
        return next(filter(None, errors), None)
    if origin in (list, dict) and isinstance(value, dict):
        return next(
            filter(
                None, (find_validation_error(item, type_args[-1], path) for item in value.values())
            ),
            None,
        )
    if origin is Literal:
        is_valid = value in type_args
    elif type_args and origin not in (list, dict):
        # The SDK adds `str` to each union of literals, which would accept a misspelt value.
        if any(
            get_origin(type_arg) is Literal and any(get_args(type_arg)) for type_arg in type_args
        ):
            type_args = [type_arg for type_arg in type_args if type_arg is not str]
        errors = [find_validation_error(value, type_arg, path) for type_arg in type_args]
        return None if None in errors else errors[0]
    else:
        pattern = {str: r"(?s).+", int: r"\d+", bool: "true|false"}.get(expected_type)
        is_valid = pattern and isinstance(value, str) and re.fullmatch(pattern, value)
    return None if is_valid else f"{path}: {value!r} is not {expected_type}"
