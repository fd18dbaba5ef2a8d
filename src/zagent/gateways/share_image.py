"""Renders the preview image that chat apps and social sites show for a z-link."""

import io
from functools import cache, lru_cache

import pymupdf_fonts
import uharfbuzz
from PIL import Image, ImageDraw, ImageFont

_SIZE, _MARGIN = (1200, 630), 90
_BACKGROUND_COLOR = "#11352c"
_ACCENT_COLOR = "#d7f272"
_TITLE_COLOR = "#ffffff"
_SUBTITLE_COLOR = "#d3e2db"


@cache
def _load_font_data() -> bytes:
    return bytes(pymupdf_fonts.myfont("notosbo"))


@cache
def _load_supported_code_points() -> frozenset[int]:
    return frozenset(uharfbuzz.Face(_load_font_data()).unicodes)


@lru_cache(maxsize=64)
def render_share_image(name: str, handle: str) -> bytes:
    """Render the PNG, showing `handle` instead if the font lacks a character of `name`."""
    image = Image.new("RGB", _SIZE, _BACKGROUND_COLOR)
    draw = ImageDraw.Draw(image)

    def draw_text(text: str, baseline: int, size: float, color: str) -> None:
        font = ImageFont.truetype(io.BytesIO(_load_font_data()), size)
        scale = min(1, (_SIZE[0] - 2 * _MARGIN) / max(font.getlength(text), 1))
        draw.text((_MARGIN, baseline), text, color, font.font_variant(size=size * scale), "ls")

    draw_text("BRAND DEALS WITH", 190, 34, _ACCENT_COLOR)
    draw_text(
        name if set(map(ord, name)) <= _load_supported_code_points() else f"@{handle}",
        320,
        104,
        _TITLE_COLOR,
    )
    draw_text("Send a proposal and get an answer from their AI agent.", 400, 36, _SUBTITLE_COLOR)
    draw_text("zagent", 545, 40, _ACCENT_COLOR)
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
