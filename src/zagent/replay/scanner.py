"""Scans the words, text blocks and JSON of a `.zas` file, tracking source positions."""

import re
from collections.abc import Collection
from typing import Any

import orjson

from zagent.domain.core.errors import InvalidError

MAX_SCRIPT_CHARS = 5_000_000
_MAX_JSON_DEPTH = 24

_WHITESPACE_PATTERN = re.compile(r"(?:\s+|#[^\n]*)*+")
_INLINE_WHITESPACE_PATTERN = re.compile(r"[^\S\n]*(?:#[^\n]*)?")
_WORD_PATTERN = re.compile(r"""(?:(?!/\*)[^\s#{\[":])+""")
_STRING_REGEX = r'"(?:[^"\\\n]|\\.)*+"'
_SCALAR_PATTERN = re.compile(rf"{_STRING_REGEX}|[^\s#]+")
_JSON_TOKEN_PATTERN = re.compile(rf"{_STRING_REGEX}|#[^\n]*|[\[\]{{}}]|^[^\S\n]*@", re.MULTILINE)
_INVALID_CHARACTER_PATTERN = re.compile("[\x00\ud800-\udfff]")
_TEXT_STATEMENT_PATTERN = re.compile(
    r"^[^\S\n]*(?:host|visitor|reply|wake \w+): */\*", re.MULTILINE
)


class ScriptError(InvalidError):
    code = "bad_script"

    def __init__(self, file: str, line: int, column: int, message: str, hint: str) -> None:
        error_fields = {"file": file, "line": line, "column": column, "hint": hint}
        super().__init__(
            f"{file}:{line}:{column}: {message}\n  hint: {hint}", code=None, **error_fields
        )


class Scanner:
    def __init__(self, source: str, file: str) -> None:
        self.source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.file = file
        self.offset = 0
        self.statement_offset = 0
        """The offset at which the current statement starts."""
        self.line = 1
        self.token_offset = 0
        """The offset at which the last token starts."""
        self.usage = ""
        if len(self.source) > MAX_SCRIPT_CHARS:
            hint = f"A script holds at most {MAX_SCRIPT_CHARS:,} characters."
            raise self.build_error("This script is too long.", hint)
        if match := _INVALID_CHARACTER_PATTERN.search(self.source):
            raise self.build_error("This is not text.", "Save the file as UTF-8.", match.start())

    def build_error(self, message: str, hint: str = "", offset: int | None = None) -> ScriptError:
        """Build an error at `offset`, by default the last token. `hint` defaults to the usage."""
        offset = self.token_offset if offset is None else offset
        line = self.source.count("\n", 0, offset) + 1
        column = offset - self.source.rfind("\n", 0, offset)
        return ScriptError(self.file, line, column, message, hint or f"Write it as: {self.usage}")

    def advance_to_statement(self) -> bool:
        """Move to the start of the next statement. Return False at the end of the source."""
        self._skip(_WHITESPACE_PATTERN)
        self.line += self.source.count("\n", self.statement_offset, self.offset)
        self.statement_offset = self.offset
        return self.offset < len(self.source)

    def has_more_on_line(self) -> bool:
        """Return whether anything but a comment remains on the current line."""
        self._skip(_INLINE_WHITESPACE_PATTERN)
        return self.source[self.offset : self.offset + 1] not in ("", "\n")

    def expect_end_of_line(self) -> None:
        if self.has_more_on_line():
            hint = f"Each statement starts its own line. This one is: {self.usage}"
            raise self.build_error("There is more on this line than the statement takes.", hint)

    def peek_word(self) -> str:
        self._skip(_INLINE_WHITESPACE_PATTERN)
        match = _WORD_PATTERN.match(self.source, self.offset)
        return match[0] if match else ""

    def read_word(self, description: str) -> str:
        if not (word := self.peek_word()):
            raise self.build_error(f"Expected {description} here.")
        self.offset += len(word)
        return word

    def read_choice(self, description: str, options: Collection[str]) -> Any:
        word = self.read_word(description)
        for option in options:
            if option.lower() == word.lower():
                return option
        raise self.build_error(
            f"'{word[:40]}' is not {description}.", f"Choose from: {', '.join(options)}."
        )

    def read_integer(self, description: str, minimum: int = 0) -> int:
        word = self.read_word(description)
        if not re.fullmatch(r"[0-9]{1,9}", word) or int(word) < minimum:
            raise self.build_error(f"Expected {description}: a whole number from {minimum}.")
        return int(word)

    def expect_colon(self) -> None:
        self._skip(_INLINE_WHITESPACE_PATTERN)
        if not self.source.startswith(":", self.offset):
            raise self.build_error("Expected a colon here.")
        self.offset += 1

    def read_text(self) -> str:
        """Read a `/* … */` block, or a JSON string for text that contains `*/`."""
        self._skip(_WHITESPACE_PATTERN)
        if self.source.startswith('"', self.offset):
            text: str = self.read_json()
        elif self.source.startswith("/*", self.offset):
            text = self._read_text_block()
        else:
            raise self.build_error("Expected text here.")
        if not text.strip() or "\x00" in text:
            raise self.build_error("This text is empty, or holds a NUL.")
        return text.strip()

    def read_json(self) -> Any:
        self._skip(_WHITESPACE_PATTERN)
        if self.source.startswith(("{", "["), self.offset):
            json_text = self._read_bracketed_json()
        elif match := _SCALAR_PATTERN.match(self.source, self.offset):
            json_text, self.offset = match[0], match.end()
        else:
            raise self.build_error("Expected JSON here.")
        try:
            return orjson.loads(json_text)
        except orjson.JSONDecodeError as error:
            hint = f'JSON takes straight "double quotes" and no last comma: {self.usage}'
            raise self.build_error(
                f"Bad JSON: {error.msg}.", hint, self.token_offset + error.pos
            ) from None

    def read_json_object(self) -> dict[str, Any]:
        if not isinstance(value := self.read_json(), dict):
            raise self.build_error("Expected a JSON object here.")
        return value

    def _skip(self, pattern: re.Pattern[str]) -> None:
        if match := pattern.match(self.source, self.offset):
            self.token_offset = self.offset = match.end()

    def _read_text_block(self) -> str:
        end = self.source.find("*/", self.offset + 2)
        # Without this check, a missing */ would extend the text to the next statement's */.
        if end < 0 or _TEXT_STATEMENT_PATTERN.search(self.source, self.offset + 2, end):
            raise self.build_error("This text is never closed.", "End it with */.")
        indent = self.source[
            self.source.rfind("\n", 0, self.statement_offset) + 1 : self.statement_offset
        ]
        text, self.offset = self.source[self.offset + 2 : end], end + 2
        return text.replace(f"\n{indent}", "\n")

    def _read_bracketed_json(self) -> str:
        """Read to the matching bracket, replacing comments with spaces to preserve offsets."""
        depth, parts, copied_offset = 0, [], self.offset
        for token in _JSON_TOKEN_PATTERN.finditer(self.source, self.offset):
            if token[0].startswith("#"):
                parts += [self.source[copied_offset : token.start()], " " * len(token[0])]
                copied_offset = token.end()
            elif token[0].endswith("@"):
                break
            elif not token[0].startswith('"'):
                depth += 1 if token[0] in "[{" else -1
            if depth > _MAX_JSON_DEPTH:
                raise self.build_error(
                    "This JSON is nested too deeply.", "Flatten it.", token.start()
                )
            if depth == 0:
                self.offset = token.end()
                return "".join([*parts, self.source[copied_offset : self.offset]])
        raise self.build_error("This JSON is never closed.", "Match each {, [ and double quote.")
