"""Filters false claims that a deal is booked out of an agent's replies.

This is best effort: the displayed stage is authoritative. The patterns are English only, and
Guard's model covers what they miss.
"""

import re
from collections import deque

from zagent.domain.deals.booking_phrases import (
    TRIGGER_WORD_COUNT,
    ends_with_trigger,
    is_booking_claim,
)
from zagent.domain.deals.offer import STAGE_LINES, Stage

_TOKEN = re.compile(r"[A-Za-z'’]+|\s|[^A-Za-z'’\s]+")
_SENTENCE_END = re.compile(r"[.!?][\"”’)*_]*$")
_WORD_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'’"

_OPENER = re.compile(
    r"(?:you|we|it|that|this|the|your|our|deal|booking|consider|everything|all)(?:['’]\w+)?|i['’]ve",
    re.IGNORECASE,
)
_MAX_BUFFERED_OPENING_WORDS = 6


class BookingClaimFilter:
    """Replaces booking claims in streamed text with the stage line.

    Text is emitted as early as is safe, and the output does not depend on chunk boundaries.
    """

    def __init__(self, stage: Stage | None) -> None:
        self._stage_line = STAGE_LINES[stage] if stage and stage != "BOOKED" else None
        self.claims: list[str] = []
        self._partial_word_chunks: list[str] = []
        self._start_sentence()

    def feed(self, text: str) -> str:
        """Consume a chunk and return the text that is safe to emit."""
        if self._stage_line is None:
            return text
        complete_text = text.rstrip(_WORD_CHARACTERS)
        output = self._consume_text(complete_text) if complete_text else ""
        self._partial_word_chunks.append(text[len(complete_text) :])
        return output

    def close(self) -> str:
        """End the stream and return the remaining output."""
        return self._consume_text("") + self._end_sentence()

    def _consume_text(self, text: str) -> str:
        """Consume the buffered partial word and then `text`, which must end at a word boundary."""
        text = "".join(self._partial_word_chunks) + text
        self._partial_word_chunks.clear()
        return "".join(map(self._consume_token, _TOKEN.findall(text)))

    def _start_sentence(self) -> None:
        self._tokens: list[str] = []
        self._emitted_token_count = 0
        self._word_count = 0
        self._recent_words: deque[str] = deque(maxlen=TRIGGER_WORD_COUNT)
        self._is_in_opening = True
        self._has_trigger_word = False

    def _consume_token(self, token: str) -> str:
        if token.isspace():
            if not self._tokens:
                return token
            if token == "\n" or self._has_end_punctuation():
                return self._end_sentence() + token
        self._tokens.append(token)
        if token[0] in _WORD_CHARACTERS:
            self._word_count += 1
            self._recent_words.append(token)
            if not self._has_trigger_word:
                self._has_trigger_word = ends_with_trigger(self._recent_words)
            if self._word_count == 1:
                self._is_in_opening = self._is_in_opening and bool(_OPENER.fullmatch(token))
            elif self._word_count > _MAX_BUFFERED_OPENING_WORDS:
                self._is_in_opening = False
        elif not self._word_count and any(character.isalnum() for character in token):
            self._is_in_opening = False
        return "" if self._has_trigger_word or self._is_in_opening else self._flush_tokens()

    def _has_end_punctuation(self) -> bool:
        return not self._tokens[-1].isalpha() and bool(
            _SENTENCE_END.search("".join(self._tokens[-6:])[-6:])
        )

    def _flush_tokens(self) -> str:
        text = "".join(self._tokens[self._emitted_token_count :])
        self._emitted_token_count = len(self._tokens)
        return text

    def _end_sentence(self) -> str:
        sentence = "".join(self._tokens)
        if self._has_trigger_word and is_booking_claim(sentence):
            self.claims.append(sentence)
            text = f"{'… ' if self._emitted_token_count else ''}{self._stage_line}"
        else:
            text = self._flush_tokens()
        self._start_sentence()
        return text


def find_booking_claims(text: str) -> list[str]:
    claim_filter = BookingClaimFilter("NEGOTIATING")
    claim_filter.feed(text)
    claim_filter.close()
    return claim_filter.claims
