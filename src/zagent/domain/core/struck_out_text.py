"""Marks struck-out text in words, which every channel displays and every model understands."""

import re
from collections.abc import Mapping

STRUCK_OUT_PREFIX = "[struck out: "
_STRUCK_OUT_SPAN = re.compile(re.escape(STRUCK_OUT_PREFIX) + r"[^\]\n]*\]?")
_STRUCK_OUT_TAGS = {"s", "strike", "del"}
_STRUCK_OUT_STYLE = re.compile(r"text-decoration(?:-line)?\s{0,9}:[^;:]*line-through", re.I)


def is_struck_out_element(tag: str, attributes: Mapping[str, str]) -> bool:
    """Return whether an HTML element displays its content as struck out."""
    return tag in _STRUCK_OUT_TAGS or bool(_STRUCK_OUT_STYLE.search(attributes.get("style", "")))


def mark_struck_out(text: str) -> str:
    """Mark one line of `text`, leaving its outer whitespace outside the marker."""
    words = text.strip()
    # A bracket in `words` would end the marker early.
    content = words.replace("[", "(").replace("]", ")")
    return text.replace(words, f"{STRUCK_OUT_PREFIX}{content}]", 1) if words else text


def remove_struck_out(text: str) -> str:
    return _STRUCK_OUT_SPAN.sub("", text)
