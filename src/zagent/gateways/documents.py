"""Detects an uploaded file's type and extracts its text.

The content determines the type; the type that the sender declares is not trusted.
"""

import io
import re
from dataclasses import dataclass
from pathlib import PurePath

lazy from PIL import Image, ImageOps

from zagent.domain.core.errors import InvalidError, TooLargeError
from zagent.domain.core.values import sanitize_text
from zagent.gateways import extract
from zagent.gateways.encodings import detect_codec, format_encoding
from zagent.gateways.extract import Extraction, ExtractionError
from zagent.gateways.sandbox import ParserLimitError, run_parser
from zagent.gateways.webpage import extract_page_text

__all__ = [
    "MAX_BYTES",
    "Document",
    "UnreadableDocumentError",
    "check_file_size",
    "extract_page_text",
    "read_document",
    "resize_image_for_model",
]

MAX_BYTES = 25 * 2**20
# Limits that every model provider accepts.
_MAX_MODEL_IMAGE_BYTES = 3_500_000
_MAX_MODEL_IMAGE_DIMENSION = 2_000

_SIGNATURES = {
    "image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL),
    "zip": re.compile(rb"PK\x03\x04|PK\x05\x06"),
    "old_office": re.compile(rb"\xd0\xcf\x11\xe0"),
    "rtf": re.compile(rb"\{\\rtf"),
    "pdf": re.compile(rb"(?:.{0,1024}\n|\xef\xbb\xbf)?%PDF-\d", re.DOTALL),
}
_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,999}<(?:!doctype html|html)", re.IGNORECASE)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x19]")
_BINARY_SUFFIXES = {".pdf", ".docx", ".xlsx", ".pptx", ".png", ".jpg", ".jpeg", ".gif", ".webp"}
_TEXT_TYPES = {".csv": "text/csv", ".md": "text/markdown", ".markdown": "text/markdown"}


class UnreadableDocumentError(InvalidError):
    """`extra["cause"]` is scanned, encrypted, empty, damaged, unsupported, too_long or bomb."""

    code = "unreadable"


@dataclass(frozen=True)
class Document:
    media_type: str
    text: str
    native: bool  # A model accepts the file itself; images need `resize_image_for_model` first.


def _format_file_label(filename: str) -> str:
    return (
        f"“{' '.join(sanitize_text(filename).split())[:120]}”" if filename.strip() else "The file"
    )


def check_file_size(filename: str, size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(
            f"{_format_file_label(filename)} is over the limit of {MAX_BYTES // 2**20} MB."
        )


def read_document(filename: str, data: bytes, declared_type: str | None = None) -> Document:
    """Extract the file's media type and text.

    Blocks for up to `sandbox.TIMEOUT_SECONDS`, so call it in a thread.
    """
    check_file_size(filename, len(data))
    label = _format_file_label(filename)
    try:
        return run_parser(_parse_document, filename, data, declared_type, label=label)
    except ParserLimitError as error:
        raise UnreadableDocumentError(error.detail, cause="bomb") from None


def _parse_document(filename: str, data: bytes, declared_type: str | None) -> Document:
    try:
        extraction = _extract_content(
            PurePath(filename).suffix.lower(), data, (declared_type or "").lower()
        )
        if len(extraction.text) > extract.MAX_TEXT_CHARS:
            raise ExtractionError("too_long", extract.TOO_LONG_MESSAGE)
        text = re.sub(r"\r\n?", "\n", sanitize_text(extraction.text)).strip()
        if not (text or extraction.native):
            raise ExtractionError("empty", extract.EMPTY_MESSAGE)
    except ExtractionError as error:
        cause, reason = error.args
        raise UnreadableDocumentError(
            f"{_format_file_label(filename)} {reason}", cause=cause
        ) from None
    return Document(extraction.media_type, text, extraction.native)


def _extract_content(suffix: str, data: bytes, declared_type: str) -> Extraction:
    for reader_name, signature in _SIGNATURES.items():
        if signature.match(data):
            return extract.read_binary_file(reader_name, data)
    if data and suffix in _BINARY_SUFFIXES:
        raise ExtractionError(
            "damaged", f"is damaged, or is not really a {suffix} file. Export it again."
        )
    if _HTML.match(data) or suffix in (".html", ".htm") or "html" in declared_type:
        try:
            return Extraction("text/html", extract_page_text(data))
        except InvalidError as error:
            raise ExtractionError("bomb", f"cannot be read. {error.detail}") from error
    codec = detect_codec(data)
    text = data.decode(codec, "replace").removeprefix("\ufeff")
    if _CONTROL_CHARACTERS.search(text):
        if suffix in (".txt", ".csv"):
            raise ExtractionError(
                "damaged", "has control characters, so is damaged or not text. Save it as UTF-8."
            )
        raise ExtractionError("unsupported", extract.UNSUPPORTED_MESSAGE)
    if not codec.startswith("utf"):
        # In a short file, one byte can be "£" in one code page and "Ł" in another.
        text += f"\n[Encoding guessed as {format_encoding(codec)}: some symbols may be wrong.]"
    return Extraction(_TEXT_TYPES.get(suffix, "text/plain"), text)


def resize_image_for_model(data: bytes, media_type: str) -> tuple[bytes, str]:
    """Return the image and its media type, as a smaller JPEG if a provider would reject it.

    `data` must have been accepted by `read_document`.
    """
    return run_parser(_resize_image, data, media_type, label="The image")


def _resize_image(data: bytes, media_type: str) -> tuple[bytes, str]:
    with Image.open(io.BytesIO(data)) as image:
        is_within_limits = (
            len(data) <= _MAX_MODEL_IMAGE_BYTES and max(image.size) <= _MAX_MODEL_IMAGE_DIMENSION
        )
        if is_within_limits and media_type != "image/gif":
            return data, media_type
        image.thumbnail((_MAX_MODEL_IMAGE_DIMENSION, _MAX_MODEL_IMAGE_DIMENSION))
        oriented_image = ImageOps.exif_transpose(image).convert("RGBA")
    flattened_image = Image.alpha_composite(
        Image.new("RGBA", oriented_image.size, "white"), oriented_image
    )
    buffer = io.BytesIO()
    flattened_image.convert("RGB").save(buffer, "JPEG", quality=85)
    return buffer.getvalue(), "image/jpeg"
