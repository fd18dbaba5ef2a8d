"""Converts an uploaded image to a profile photo."""

import io

lazy from PIL import Image, ImageOps

from zagent.domain.core.errors import InvalidError
from zagent.gateways.sandbox import ParserLimitError, run_parser

PHOTO_SIZE_PX = 640
_MAX_MEGAPIXELS = 50


def encode_photo(data: bytes) -> bytes:
    """Return `data` as an upright, square JPEG that has none of the original's metadata."""
    try:
        return run_parser(_convert_image, data, label="The photo")
    except ParserLimitError as error:
        raise InvalidError(error.detail) from error


def _convert_image(data: bytes) -> bytes:
    size_error = InvalidError(f"A photo may have at most {_MAX_MEGAPIXELS} megapixels.")
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "WEBP"]) as image:
            if image.width * image.height > _MAX_MEGAPIXELS * 10**6:
                raise size_error
            image.draft("RGB", (PHOTO_SIZE_PX, PHOTO_SIZE_PX))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise size_error from None
    except OSError, ValueError, SyntaxError:
        raise InvalidError("This file is not a readable JPEG, PNG or WebP image.") from None
    size = (PHOTO_SIZE_PX, PHOTO_SIZE_PX)
    # A face is usually above the centre of a portrait.
    square = ImageOps.fit(upright, size, Image.Resampling.LANCZOS, centering=(0.5, 0.3))
    # Only pixels are copied to the new image, so EXIF, XMP and comments are dropped.
    photo = Image.new("RGB", size, "white")
    photo.paste(square, mask=square)
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", quality=85, optimize=True)
    return buffer.getvalue()
