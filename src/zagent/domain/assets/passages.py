"""Finds quoted passages in a document, ignoring case, whitespace and typography."""

import re
import unicodedata
from array import array
from functools import lru_cache

MIN_PASSAGE_CHARS = 12  # Letters and digits. Shorter passages match by chance.
_MAX_ATTEMPTS = 50  # Keeps the search linear in a repetitive document.

_ASCII_PUNCTUATION = str.maketrans(
    dict.fromkeys('‘’‚‛′`“”„‟«»"', "'") | dict.fromkeys("‐‑‒–—―−", "-")
)
# Only between letters: "1-2" must not match "12".
_HYPHEN_IN_WORD = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")
# A passage must not start or end inside a word or number: "non-|exclusive", "$5|,000". Writing
# systems without spaces between words, such as Thai and Chinese, are exempt.
_LETTER = r"[^\W\u0e00-\u109f\u2e80-\ud7ff]"
_INSIDE_WORD = re.compile(
    rf"(?<={_LETTER})(?={_LETTER}|[.,]\d)|(?<=\d[.,])(?=\d)|(?<={_LETTER}[-‐‑])(?={_LETTER})"
)


@lru_cache(maxsize=4096)
def _normalize_character(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character).casefold().translate(_ASCII_PUNCTUATION)
    return "".join(
        code_point
        for code_point in parts
        if not code_point.isspace() and unicodedata.category(code_point) != "Cf"
    )


def _normalize_text(text: str) -> tuple[str, array[int]]:
    """Return the normalized text, and the offset in `text` of each of its characters."""
    parts = [_normalize_character(character) for character in text]
    normalized_text = "".join(parts)
    hyphen_indexes = {match.start() for match in _HYPHEN_IN_WORD.finditer(normalized_text)}
    source_offsets = (offset for offset, part in enumerate(parts) for _ in part)
    offsets = array(
        "I", (offset for index, offset in enumerate(source_offsets) if index not in hyphen_indexes)
    )
    return _HYPHEN_IN_WORD.sub("", normalized_text), offsets


class PassageFinder:
    """A document, normalized once for any number of searches."""

    def __init__(self, document: str) -> None:
        self._document = document
        self._normalized_text, self._offsets = _normalize_text(document)

    def find(self, passage: str) -> str | None:
        """Return the document's original text for `passage` on one line, or None."""
        normalized_passage, _ = _normalize_text(passage)
        if sum(character.isalnum() for character in normalized_passage) < MIN_PASSAGE_CHARS:
            return None
        match_index = -1
        for _attempt in range(_MAX_ATTEMPTS):
            match_index = self._normalized_text.find(normalized_passage, match_index + 1)
            if match_index < 0:
                break
            start = self._offsets[match_index]
            end = self._offsets[match_index + len(normalized_passage) - 1] + 1
            if not any(_INSIDE_WORD.match(self._document, boundary) for boundary in (start, end)):
                return " ".join(self._document[start:end].split())
        return None
