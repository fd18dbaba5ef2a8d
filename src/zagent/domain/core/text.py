"""Formats and compares plain text."""


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun`, which must form its plural with "s"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _normalize_quote(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def is_quoted_in(quote: str, text: str) -> bool:
    """Return whether `text` contains `quote`, ignoring case, spacing and apostrophe style."""
    return _normalize_quote(quote) in _normalize_quote(text)
