"""Tokenization, ranking and excerpts for Recall's search."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence

type Match = tuple[int, str]
"""A pane sequence number, and a memory path or "" for a message."""

MAX_QUERY_TOKENS = 16
MAX_MATCHES_PER_TOKEN = 32
_MAX_STEM_CHARS = 7

# Writing systems without spaces between words are indexed by character bigrams.
_UNSPACED_CHARACTER_RANGES = "\u0e00-\u109f\u2e80-\u9fff"
_WORD = re.compile(
    rf"\d{{1,20}}|(?=([{_UNSPACED_CHARACTER_RANGES}]{{2}})).|[^\W\d_{_UNSPACED_CHARACTER_RANGES}]{{2,}}"
)
_ACCENT_OR_THOUSANDS = re.compile(r"[\u0300-\u036f]|(?<=\d),(?=\d{3})")
_SUFFIX = re.compile(r"(?<=...)(?:ings?|ed|es|(?<!s)s|e)$")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """about again all also am an and any are as at be been but by can could did do does for
        from had has have he her him his how if in is it its just ll me my no not now of ok on or
        our re she so some than that the their them then there they this to up us ve was we were
        what when where which who why will with would yes you your""",
    )
)


def extract_search_tokens(text: str) -> list[str]:
    """Return the distinct stems in `text`, in order, without case, accents or stop words."""
    normalized_text = _ACCENT_OR_THOUSANDS.sub("", unicodedata.normalize("NFKD", text).casefold())
    words = (match[1] or match[0] for match in _WORD.finditer(normalized_text))
    stems = (
        word if word.isdigit() else _SUFFIX.sub("", word)[:_MAX_STEM_CHARS]
        for word in words
        if word not in _STOP_WORDS
    )
    return list(dict.fromkeys(stems))


def select_query_tokens(text: str) -> list[str]:
    """Return the `MAX_QUERY_TOKENS` longest tokens, which are usually the rarest."""
    return sorted(extract_search_tokens(text), key=len, reverse=True)[:MAX_QUERY_TOKENS]


def rank_matches(matches_by_token: Mapping[str, Sequence[Match]]) -> list[Match]:
    """Sort matches by the summed rarity of their tokens, best first and then newest first."""
    scores: dict[Match, float] = defaultdict(float)
    for matches in filter(None, matches_by_token.values()):
        weight = math.log((MAX_MATCHES_PER_TOKEN + 1) / len(matches))
        for match in matches:
            scores[match] += weight
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)


def extract_excerpt(text: str, query_tokens: set[str], size: int) -> str:
    """Return the `size`-character window of `text` that contains the most `query_tokens`."""
    if len(text) <= size:
        return text
    starts = range(0, len(text) - size // 2, size // 2)
    start = max(
        starts,
        key=lambda offset: len(
            query_tokens.intersection(extract_search_tokens(text[offset : offset + size]))
        ),
    )
    return f"…{text[start : start + size]}…"
