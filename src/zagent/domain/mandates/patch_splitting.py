"""Divides a mandate patch from chat into the part that applies at once and the remainder."""

from collections.abc import Iterator, Sequence
from typing import Any

from zagent.domain.core.errors import InvalidError
from zagent.domain.mandates.changes import (
    MandatePatch,
    apply_mandate_patch,
    describe_mandate_changes,
    is_grounded,
    is_stricter,
)
from zagent.domain.mandates.mandate import Mandate

_PatchItem = tuple[str, Any]
"""A field of `MandatePatch`, with its value or a tuple of one of its elements."""

# Amounts cannot be compared with those of the mandate while its currency changes.
_AMOUNT_FIELDS = ("rates", "ask_me_above")


def _iter_patch_items(patch: MandatePatch) -> Iterator[_PatchItem]:
    for name, value in patch:
        # `bundle_discounts` replaces the whole list, so its elements are not independent.
        if isinstance(value, tuple) and name != "bundle_discounts":
            yield from ((name, (element,)) for element in value)
        elif value is not None:
            yield name, value


def _build_patch(items: Sequence[_PatchItem]) -> MandatePatch:
    fields: dict[str, Any] = {}
    for name, value in items:
        fields[name] = fields[name] + value if name in fields else value
    return MandatePatch(**fields)


def _try_patch(mandate: Mandate, items: Sequence[_PatchItem]) -> Mandate | None:
    """Return `mandate` with `items` applied, or None if the result is invalid."""
    try:
        return apply_mandate_patch(mandate, _build_patch(items))
    except InvalidError:
        return None


def split_mandate_patch(
    mandate: Mandate | None, patch: MandatePatch, quote: str
) -> tuple[Mandate | None, MandatePatch | None]:
    """Apply the items of `patch` that are stricter and grounded in `quote`.

    Return the resulting mandate, and the patch that needs confirmation, if any.
    """
    target = apply_mandate_patch(mandate, patch)
    if is_stricter(mandate, target) and is_grounded(mandate, target, quote):
        return target, None
    if mandate is None:
        return None, patch
    partial_mandate, remaining_items = mandate, []
    for item in _iter_patch_items(patch):
        is_comparable = target.currency == mandate.currency or item[0] not in _AMOUNT_FIELDS
        candidate = _try_patch(partial_mandate, [item]) if is_comparable else None
        if (
            candidate
            and is_stricter(partial_mandate, candidate)
            and is_grounded(partial_mandate, candidate, quote)
        ):
            partial_mandate = candidate
        else:
            remaining_items.append(item)
    # Items can depend on each other, such as removing and adding the same ban.
    result = _try_patch(partial_mandate, remaining_items)
    if result is None or describe_mandate_changes(result, target):
        return mandate, patch
    return partial_mandate, _build_patch(remaining_items) if remaining_items else None
