"""Distinguishes the pictures that a sender placed in an email from logos and other decoration."""

import io
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

lazy from PIL import Image

_MIN_PICTURE_BYTES = 50_000
_MAX_LOGO_PIXELS = 200
_CONTENT_ID_URL = re.compile(r"""cid:([^\s"'<>)\]]+)""", re.I)
_STYLE_DIMENSION = re.compile(r"(?<![\w-])(?:width|height): ?(\d{1,5})(?:\.\d+)?px")


@dataclass
class ImageReferences:
    """The Content-IDs that an email's body refers to."""

    content_ids: set[str] = field(default_factory=set)
    picture_ids: set[str] = field(default_factory=set)
    """Those displayed larger than a logo, outside quotes and signatures."""

    def add_source(self, source: str) -> None:
        self.content_ids |= _parse_content_ids(source)

    def add_image(self, attributes: dict[str, str]) -> None:
        """Record the `attributes` of an `img` element that is outside quotes and signatures."""
        dimensions = _STYLE_DIMENSION.findall(attributes.get("style", ""))
        dimensions += [attributes.get(name, "").removesuffix("px") for name in ("width", "height")]
        if not any(size.isdecimal() and int(size[:6]) <= _MAX_LOGO_PIXELS for size in dimensions):
            self.picture_ids |= _parse_content_ids(attributes.get("src", ""))

    def is_decoration(self, content_id: str, content: bytes) -> bool:
        # Apple Mail gives attached pictures a Content-ID even if the body does not display them.
        content_id = content_id.strip("<> ").lower()
        is_picture = content_id in self.picture_ids and _is_larger_than_logo(content)
        return content_id in self.content_ids and not is_picture


def _is_larger_than_logo(content: bytes) -> bool:
    """A screenshot of text compresses well, so a small file is judged by its dimensions."""
    if len(content) >= _MIN_PICTURE_BYTES:
        return True
    try:
        # Only the header is parsed, and for these formats in Python, so no sandbox is needed.
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF")) as image:
            return min(image.size) > _MAX_LOGO_PIXELS
    except OSError, ValueError, Image.DecompressionBombError, Image.DecompressionBombWarning:
        return False


def _parse_content_ids(source: str) -> set[str]:
    return {unquote(content_id).lower() for content_id in _CONTENT_ID_URL.findall(source)}
