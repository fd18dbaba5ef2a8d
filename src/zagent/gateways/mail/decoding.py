"""Decodes the text of an email: character sets, encoded words and `format=flowed`."""

import codecs
import re
from email import policy

lazy import webencodings

from zagent.domain.core.values import sanitize_line, sanitize_text
from zagent.gateways.encodings import detect_codec, find_codec

_ENCODED_WORD_LABEL = re.compile(r"(?<==\?)[\w.:-]{1,40}(?=(?:\*[\w-]{1,20})?\?[bBqQ]\?)")


def decode_text(content: bytes, label: str | None = None) -> str:
    """Decode `content` as the charset `label`, which `chardet` supplies if missing or unknown."""
    codec = find_codec(label or "") or detect_codec(content)
    # As in browsers, a byte order mark overrides the label.
    text, _ = webencodings.decode(content, webencodings.Encoding(codec, codecs.lookup(codec)))
    return sanitize_text(text).replace("\r\n", "\n")


def decode_header(header: str) -> str:
    """Decode the RFC 2047 encoded words in `header`, and return it as one line."""
    header = _ENCODED_WORD_LABEL.sub(lambda label: find_codec(label[0]) or "utf-8", header[:2_000])
    return sanitize_line(str(policy.default.header_factory("Subject", header)))


def join_flowed_lines(text: str, delete_space: bool) -> str:
    """Remove the soft line breaks of RFC 3676. `delete_space` is its `DelSp` parameter."""
    fragments: list[str] = []
    flowed_prefix = None
    for line in text.split("\n"):
        prefix = ">" * (len(line) - len(line.lstrip(">")))
        content = line.removeprefix(prefix).removeprefix(" ")
        is_signature_separator = content == "-- "
        if prefix != flowed_prefix or is_signature_separator or not content:
            fragments.append(f"\n{prefix} " if prefix else "\n")
        is_flowed = content.endswith(" ") and not is_signature_separator
        fragments.append(content[:-1] if is_flowed and delete_space else content)
        flowed_prefix = prefix if is_flowed else None
    return "".join(fragments).removeprefix("\n")
