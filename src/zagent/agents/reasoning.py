"""Removes the reasoning that some models and servers leave in the text of a response."""

import re

_TAG_NAMES = ("think", "thinking", "thought", "reasoning")
_TAG_PATTERN = re.compile(rf"<(/?)(?:{'|'.join(_TAG_NAMES)})>", re.IGNORECASE)
_TAGS = [f"<{slash}{name}>" for name in _TAG_NAMES for slash in ("", "/")]
_TAG_PREFIXES = {tag[:length] for tag in _TAGS for length in range(1, len(tag))}


class ReasoningFilter:
    """Removes tagged reasoning from a stream, and all text before an unmatched closing tag.

    A chat template can put the opening tag in the prompt, so that reasoning looks like an answer
    until the closing tag arrives. With `is_buffering`, `feed` returns nothing before that tag.
    """

    def __init__(self, *, is_buffering: bool = False) -> None:
        self.is_buffering = is_buffering
        self.has_unmatched_tag = False
        self.has_emitted_reasoning = False
        """`feed` returned text that an unmatched tag followed. It returns nothing further."""
        self.text = ""
        self._emitted_length = 0
        self._unparsed_text = ""
        self._is_inside_tag = False

    def feed(self, chunk: str) -> str:
        """Consume `chunk`, and return the text that can be emitted."""
        text, offset = self._unparsed_text + chunk, 0
        if "<" not in text:
            self._append_text(text)
            return self._pop_pending_text()
        for tag_match in _TAG_PATTERN.finditer(text):
            self._append_text(text[offset : tag_match.start()])
            is_closing, offset = bool(tag_match[1]), tag_match.end()
            if is_closing and not self._is_inside_tag:
                self.text, self.has_unmatched_tag = "", True
                self.has_emitted_reasoning = self._emitted_length > 0
            self.is_buffering &= not is_closing
            self._is_inside_tag = not is_closing
        end = text.rfind("<", offset)
        if end < 0 or text[end:].lower() not in _TAG_PREFIXES:
            end = len(text)
        self._append_text(text[offset:end])
        self._unparsed_text = text[end:]
        return self._pop_pending_text()

    def close(self) -> str:
        """End the stream, and return the remaining text."""
        self._append_text(self._unparsed_text)
        self._unparsed_text, self.is_buffering = "", False
        return self._pop_pending_text()

    def _append_text(self, text: str) -> None:
        if not self._is_inside_tag:
            self.text += text if self.text else text.lstrip()

    def _pop_pending_text(self) -> str:
        if self.is_buffering or self.has_emitted_reasoning:
            return ""
        pending_text, self._emitted_length = self.text[self._emitted_length :], len(self.text)
        return pending_text


def strip_reasoning(text: str) -> str:
    reasoning_filter = ReasoningFilter()
    return reasoning_filter.feed(text) + reasoning_filter.close()
