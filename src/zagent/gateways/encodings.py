"""Character encodings: their labels, and detection for text that has no label."""

import codecs
import re

lazy import chardet
lazy import webencodings

ENCODING_LABELS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European (Windows-1252)",
    "mac-roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European (Windows-1250)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1258": "Vietnamese (Windows-1258)",
    "cp874": "Thai (Windows-874)",
    "gb18030": "Simplified Chinese (GBK)",
    "big5hkscs": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (EUC-KR)",
}
"""The codecs that spreadsheet programs save in, which import previews offer."""

# "ascii" is the label that clients write by default, whatever the bytes are. The others are Python
# codecs that are not character sets, and some of them take quadratic time.
_IGNORED_CODECS = {"ascii", "punycode", "idna", "unicode-escape", "raw-unicode-escape", "undefined"}
# A few accented letters score almost equally in several code pages, of which Windows-1252 is by far
# the most common.
_WESTERN_CONFIDENCE_RATIO = 0.8
# Four bytes in a row, above Windows-1252's quotes, dashes and bullets, are rare in Western text.
_NON_LATIN_RUN = re.compile(rb"[\xa1-\xff]{4}")


def find_codec(label: str) -> str | None:
    """Return the codec that browsers use for `label`, or else Python's codec of that name."""
    try:
        python_codec = codecs.lookup(label).name
        b"\n".decode(python_codec, "replace")  # Raises for a binary codec, such as "zlib".
    except LookupError, ValueError:
        python_codec = None
    if python_codec in _IGNORED_CODECS:
        return None
    encoding = webencodings.lookup(label) if label.isascii() else None
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return python_codec
    # The Encoding Standard decodes GBK as GB18030, but `webencodings` does not.
    return "gb18030" if encoding.name == "gbk" else str(encoding.codec_info.name)


def _detect_encoding(content: bytes, include_legacy: bool) -> str | None:
    """Return the best candidate, or Windows-1252 if its confidence is close to the best."""
    candidates = chardet.detect_all(
        content,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.ALL if include_legacy else chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=max(len(content), 1),
    )
    min_confidence = candidates[0]["confidence"] * _WESTERN_CONFIDENCE_RATIO
    is_western = any(
        candidate["encoding"] == "Windows-1252" and candidate["confidence"] >= min_confidence
        for candidate in candidates
    )
    return "Windows-1252" if is_western else candidates[0]["encoding"]


def detect_codec(content: bytes, *, include_legacy: bool = False) -> str:
    """Return the most probable codec of `content`. It can be wrong for a few non-ASCII bytes.

    `include_legacy` adds rare codecs such as ISO 8859-2, which an HTML page may declare.
    """
    name = _detect_encoding(content, include_legacy)
    if name == "Windows-1252" and _NON_LATIN_RUN.search(content):
        # English text outweighs a few names in another script, so those are also scored alone.
        words = dict.fromkeys(word for word in re.split(rb"[\s,;]", content) if not word.isascii())
        name = _detect_encoding(b" ".join(words), include_legacy)
    # ASCII is reported as its superset Windows-1252, but UTF-8 is the better name for it.
    is_ascii = name == "Windows-1252" and content.isascii()
    return "utf-8" if is_ascii or not name else codecs.lookup(name).name.removesuffix("-sig")


def format_encoding(codec: str) -> str:
    return ENCODING_LABELS.get(codec, codec.upper())
