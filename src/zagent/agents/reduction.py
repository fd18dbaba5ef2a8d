"""Reduces a request that the provider rejected, usually for its size or its files."""

import re
from dataclasses import replace

import orjson

from zagent.agents.calls import Request

STRING_LENGTH_LIMITS = (64_000, 16_000, 2_000, 400)
"""The length limit of each JSON string in the context, for each successive retry."""

_JSON_STRING_PATTERN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
_TRUNCATION_NOTE = (
    "\nThe longest texts were too long for you, and end in a [truncated] marker. You have not read "
    "the rest of them: say so where it matters, and do not guess at it."
)
_OMITTED_FILES_NOTE = (
    '\nNo original file could be shown to you, even where the context says "attached". Say so, and '
    "do not guess at what a picture or a scanned page shows."
)


def _truncate_json_strings(context: str, max_length: int) -> str:
    def truncate_string(string_match: re.Match[str]) -> str:
        if len(string_match[0]) <= max_length:
            return string_match[0]
        try:
            text = orjson.loads(string_match[0])
        except orjson.JSONDecodeError:  # Quotation marks in a plain-text tool result.
            return string_match[0]
        if len(text) <= max_length:
            return string_match[0]
        marker = f" [truncated: {len(text) - max_length:,} more characters]"
        return orjson.dumps(text[:max_length] + marker).decode().replace("<", "\\u003c")

    return _JSON_STRING_PATTERN.sub(truncate_string, context)


def reduce_request(request: Request, max_length: int) -> Request:
    """Return `request` without its files, and with each JSON string truncated to `max_length`.

    Every block and entry remains, so rules, decisions and the deal's stage are never dropped.
    """
    reduced_request = replace(
        request,
        stable_context=_truncate_json_strings(request.stable_context, max_length),
        fresh_context=_truncate_json_strings(request.fresh_context, max_length),
        steps=tuple(
            replace(
                step,
                results=tuple(_truncate_json_strings(text, max_length) for text in step.results),
            )
            for step in request.steps
        ),
    )
    notes = _TRUNCATION_NOTE if reduced_request != request else ""
    notes += _OMITTED_FILES_NOTE if request.files else ""
    return replace(reduced_request, files=(), fresh_context=reduced_request.fresh_context + notes)
