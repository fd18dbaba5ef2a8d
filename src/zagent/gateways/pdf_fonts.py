"""Selects and subsets the fonts that a PDF embeds.

A character that no font supports is written as its code point instead of a missing-glyph box.
"""

import string
import unicodedata
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import pymupdf_fonts
import uharfbuzz
from fpdf import FPDF
from noto_cjk_sans_jp_regular import FONT_PATH as CJK_FONT

MAIN_FAMILY = "sans"
# Each family's font for each style, in order of preference. FiraGO has Arabic and Hebrew.
_FAMILIES = {
    MAIN_FAMILY: {"": "notos", "B": "notosbo"},
    "fira": {"": "figo", "B": "figbo"},
    **{name: {"": name} for name in ("cjk", "symbol2", "symbol1", "math")},
}
_JOINERS = "\u200c\u200d"  # They select letter forms in Persian and Devanagari.


@cache
def _load_face(family: str, style: str) -> Any:
    name = _FAMILIES[family][style]
    return uharfbuzz.Face(CJK_FONT.read_bytes() if name == "cjk" else pymupdf_fonts.myfont(name))


@cache
def _load_code_points(family: str) -> frozenset[int]:
    return frozenset(_load_face(family, "").unicodes)


def _find_family(character: str) -> str | None:
    return next((name for name in _FAMILIES if ord(character) in _load_code_points(name)), None)


def sanitize_line(line: str) -> str:
    """Collapse whitespace, drop control characters and spell out unsupported ones."""
    visible_characters = (
        character
        for character in " ".join(unicodedata.normalize("NFC", line).split())
        if character in _JOINERS
        or (unicodedata.category(character) not in ("Cc", "Cf") and character != "\ufe0f")
    )
    return "".join(
        "[" + " ".join(f"U+{ord(character):04X}" for character in run) + "]"
        if is_unsupported
        else "".join(run)
        for is_unsupported, run in groupby(
            visible_characters, lambda character: _find_family(character) is None
        )
    )


def find_shaping_direction(line: str) -> str | None:
    """Return the base direction of `line`, or None if it needs no shaping, which is slow."""
    classes = [unicodedata.bidirectional(character) for character in line]
    if "R" in classes or "AL" in classes:
        # Documents are in English, so a sentence stays left-to-right even if a name starts it.
        return "ltr" if "L" in classes else "rtl"
    return "ltr" if any(unicodedata.category(character)[0] == "M" for character in line) else None


def add_fonts(pdf: FPDF, text: str, font_directory: Path) -> None:
    """Add the fonts that `text` needs, writing their subsets to `font_directory`.

    fpdf2 reads fonts only from files, and takes seconds to parse and subset a whole CJK font.
    """
    characters = {*unicodedata.normalize("NFC", text), *string.printable}
    used_families = {
        _find_family(character)
        for character in characters
        if unicodedata.category(character) not in ("Cc", "Cs")
    }
    families = [family for family in _FAMILIES if family in used_families]
    for family in families:
        for style in _FAMILIES[family]:
            subset_input = uharfbuzz.SubsetInput()
            subset_input.unicode_set.update({ord(character) for character in characters})
            subset_input.flags = uharfbuzz.SubsetFlags.NO_HINTING
            path = font_directory / f"{family}{style}.otf"
            path.write_bytes(uharfbuzz.subset(_load_face(family, style), subset_input).blob.data)
            pdf.add_font(family, style, path)
    if fallback_families := families[1:]:
        pdf.set_fallback_fonts(fallback_families, exact_match=False)
