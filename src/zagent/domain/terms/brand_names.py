"""Matching of brand names, for bans and for exclusivity by named competitor."""

import unicodedata
from collections.abc import Iterable

from zagent.domain.terms.categories import slugify_text

_COMPANY_STOP_WORDS = frozenset(
    {"the", "inc", "llc", "ltd", "limited", "plc", "gmbh", "co", "corp"}
)


def tokenize_brand_name(name: str) -> list[str]:
    """Split `name` into words, dropping case, accents, punctuation and suffixes like Inc."""
    unaccented_name = "".join(
        character
        for character in unicodedata.normalize("NFKD", name)
        if not unicodedata.combining(character)
    )
    words = [word for word in slugify_text(unaccented_name).split("_") if word] or [name]
    return [word for word in words if word not in _COMPANY_STOP_WORDS] or words


def _join_brand_name(name: str) -> str:
    return "".join(tokenize_brand_name(name))


def find_brand_names(texts: Iterable[str], brands: Iterable[str]) -> set[str]:
    """Return the `brands` that consecutive words of one of `texts` form, in a single pass."""
    targets = {brand: _join_brand_name(brand) for brand in brands}
    prefixes = {target[:end] for target in targets.values() for end in range(1, len(target) + 1)}
    candidates = set()
    for words in map(tokenize_brand_name, texts):
        for start in range(len(words)):
            candidate = ""
            for index in range(start, len(words)):
                candidate += words[index]
                if candidate not in prefixes:
                    break
                candidates.add(candidate)
    return {brand for brand, target in targets.items() if target in candidates}


def contains_brand_name(text: str, brand: str) -> bool:
    """Return whether consecutive words of `text` form `brand`: `Bet-365 UK` has `bet365`."""
    return bool(find_brand_names([text], [brand]))


def is_same_brand_name(first: str, second: str) -> bool:
    return _join_brand_name(first) == _join_brand_name(second)
