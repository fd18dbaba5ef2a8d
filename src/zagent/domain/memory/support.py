"""Checks a model-written memory value against the message that it cites.

The check compares words and numbers, not meaning. A value that fails is replaced with verbatim
text where possible, so a paraphrase or translation is not lost and an invention is not stored.
"""

import calendar
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from zagent.domain.core.struck_out_text import remove_struck_out
from zagent.domain.core.text import is_quoted_in
from zagent.domain.memory.entries import MAX_VALUE_CHARS, format_memory_value
from zagent.domain.memory.recall import extract_search_tokens
from zagent.domain.rooms.rooms import Message
lazy from zagent.domain.core.amounts import extract_amounts

_MIN_PREFIX_CHARS = 3
_MAX_PREFIX_CHARS = 5
_MIN_QUOTE_TOKENS = 2
# Additional stop words: a message with only these has no content.
_ACKNOWLEDGEMENT_TOKENS = frozenset(
    extract_search_tokens(
        "okay great good fine cool nice perfect awesome sure thanks thank cheers sounds got yeah "
        "yep nope alright please hi hello hey"
    )
)
_MONTH = "|".join((*calendar.month_name[1:], *calendar.month_abbr[1:]))
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_FULL_DATE = re.compile(
    rf"\b\d{{4}}-\d\d-\d\d\b|\b(?:{_DAY} )?(?:{_MONTH})(?: {_DAY})?,? \d{{4}}\b"
)
_DATE_REFERENCE = re.compile(
    rf"\b(?:{_MONTH}|\w+day|tomorrow|tonight|(?:week|month|year)s?|\d\d?[-/.]\d\d?)\b",
    re.IGNORECASE,
)
# The following word is included because it may be a scale, as in "2 million".
_NUMBER = re.compile(r"\d(?:[\d.,]*\d)?(?: ?[^\W\d_]+)?")
# It follows a word and ends a clause, so it is no part of a longer number and has no scale.
_UNSCALED_INTEGER = re.compile(r"(?<=[^\W\d_] )\d+(?=[.!?]?$|[,.!?] [^\W\d_])")
_NON_INITIAL_WORD = re.compile(r"(?<=[\w,] )[^\W\d_]+")
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？])|\n")


def _extract_words(text: str) -> list[str]:
    return [
        token
        for token in extract_search_tokens(text)
        if not token.isdigit() and token not in _ACKNOWLEDGEMENT_TOKENS
    ]


def _list_prefixes(word: str) -> list[str]:
    return [word[:length] for length in range(_MIN_PREFIX_CHARS, _MAX_PREFIX_CHARS + 1)]


class _SourceIndex:
    """The word stems and numbers of a text."""

    def __init__(self, text: str) -> None:
        self.words = {word[:_MAX_PREFIX_CHARS] for word in _extract_words(text)}
        self.prefixes = {prefix for word in self.words for prefix in _list_prefixes(word)}
        self._text = text
        self.has_date_reference = _DATE_REFERENCE.search(text) is not None

    @cached_property
    def amounts(self) -> set[Decimal]:
        return set(extract_amounts(self._text))

    def has_number(self, number: str) -> bool:
        # Parsing number words is slow, and unnecessary for an integer that was copied exactly.
        return number in _UNSCALED_INTEGER.findall(self._text) or not self.amounts.isdisjoint(
            extract_amounts(number)
        )

    def has_word(self, word: str) -> bool:
        """Match by prefix, which tolerates inflection: "vegana" matches "vegan"."""
        prefixes = _list_prefixes(word)
        return prefixes[-1] in self.prefixes or not self.words.isdisjoint(prefixes)

    def supports_claim(self, claim: str) -> bool:
        """Return whether the text has every number and name of `claim`, and most of its words."""
        # The model expands "next Friday" to a full date, whose tokens are not in the text.
        claim, date_count = _FULL_DATE.subn("", claim) if self.has_date_reference else (claim, 0)
        numbers = _NUMBER.findall(claim)
        names = " ".join(filter(str.istitle, _NON_INITIAL_WORD.findall(claim)))
        if not all(map(self.has_number, numbers)):
            return False
        if not all(map(self.has_word, _extract_words(names))):
            return False
        matches = [
            *map(self.has_word, _extract_words(claim)),
            *[True] * (len(numbers) + date_count),
        ]
        return 2 * sum(matches) > len(matches)


def find_preceding_question(messages: Sequence[Message], seq: int) -> str:
    """Return the questions in the agent message that the message at `seq` answers, or ""."""
    previous_message = next(
        (item for item in reversed(messages) if item.seq < seq and item.author != "system"), None
    )
    if (
        not previous_message
        or previous_message.author != "agent"
        or previous_message.data.get("forgotten")
    ):
        return ""
    sentences = map(str.strip, _SENTENCE_BOUNDARY.split(previous_message.text))
    return " ".join(sentence for sentence in sentences if sentence.endswith(("?", "？", "؟")))


class CitedMessage:
    """A user's message, and the agent's `question` that it answers, if any."""

    def __init__(self, text: str, question: str = "") -> None:
        self._text = remove_struck_out(text).strip()
        self._question = question
        self._index = _SourceIndex(self._text)
        self._exchange = f"Asked “{question}”, answered “{self._text}”"

    @property
    def has_content(self) -> bool:
        """False for an acknowledgement such as "ok great" that answers no question."""
        return bool(self._index.words or self._index.amounts or self._question)

    def select_value(self, path: str, value: Any, quote: str, previous_value: Any = None) -> Any:
        """Return `value` if it is supported, else verbatim text to store at `path`, else None."""
        claim = format_memory_value(value)
        if not _extract_words(claim) and not _NUMBER.search(claim):
            # With a value such as True or "yes", the path is the claim.
            claim = path.partition(".")[2] or path
        if self._index.supports_claim(claim) or self._supports_update(claim, previous_value):
            return value
        # The exchange is stored verbatim, because code cannot tell agreement from denial.
        if (
            self._question
            and len(self._exchange) <= MAX_VALUE_CHARS
            and _SourceIndex(f"{self._question}\n{self._text}").supports_claim(claim)
        ):
            return self._exchange
        is_usable_quote = (
            len(quote) <= MAX_VALUE_CHARS
            and len(_extract_words(quote) + _NUMBER.findall(quote)) >= _MIN_QUOTE_TOKENS
            and is_quoted_in(quote, self._text)
        )
        return quote if is_usable_quote else None

    def _supports_update(self, claim: str, previous_value: Any) -> bool:
        """Return whether `claim` extends `previous_value`, and only with words of the message."""
        previous_text = format_memory_value(previous_value)
        previous_tokens = set(extract_search_tokens(previous_text))
        added_tokens = [
            token for token in extract_search_tokens(claim) if token not in previous_tokens
        ]
        return bool(previous_text) and self._index.supports_claim(" ".join(added_tokens))
