"""Extracts a PDF page's text, with its form fields, strikethrough and comments in position."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from pypdfium2 import raw

from zagent.domain.assets.assets import CHECKBOXES
from zagent.domain.core.struck_out_text import mark_struck_out

_MAX_STRIKE_LINE_THICKNESS = 3.0  # Points.
_LINE_TOLERANCE = 0.25  # The fraction of the text height around its center. Underlines are lower.
_TOGGLE_FIELD_TYPES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_COMMENT_TYPES = (
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_UNDERLINE,
    raw.FPDF_ANNOT_STRIKEOUT,
    raw.FPDF_ANNOT_CARET,
)


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def center_y(self) -> float:
        return (self.bottom + self.top) / 2


class _Insertion(NamedTuple):
    """A field value or a comment, which is not part of the page's text layer."""

    box: _Box
    text: str


def extract_pdf_page_text(pdf: Any, page_index: int) -> str:
    page = pdf[page_index]
    insertions, strike_lines = _read_annotations(pdf, page)
    # Flattening turns stamps and typed annotations into page text, which appears only after the
    # page is reloaded.
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    page = pdf[page_index]
    text_page = page.get_textpage()
    strike_lines += _iter_lines_over_text(page, text_page)
    if insertions or strike_lines:
        text = _merge_text(text_page, insertions, strike_lines)
    else:
        text = text_page.get_text_range()
    page.close()
    # PDFium marks a hyphen at the end of a line with either code.
    return re.sub("[\x02\ufffe]", "-\n", text)


def _read_string(function: Callable[..., int], *arguments: object) -> str:
    byte_count = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(byte_count)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), byte_count)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())


def _read_annotations(pdf: Any, page: Any) -> tuple[list[_Insertion], list[_Box]]:
    """Return the page's field values and comments, and the lines of its strikeout annotations."""
    insertions, strike_lines = [], []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, rectangle, text = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF(), ""
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
            subtype = None
        if subtype == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
            if text := _read_field_value(pdf.formenv, annotation):
                # Otherwise flattening would repeat the value at the end of the page.
                raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        elif subtype in _COMMENT_TYPES:
            comment = _read_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
            text = comment and f"[Comment: {comment}]"
        if text and raw.FPDFAnnot_GetRect(annotation, rectangle):
            left, right = sorted((rectangle.left, rectangle.right))
            bottom, top = sorted((rectangle.bottom, rectangle.top))
            insertions.append(_Insertion(_Box(left, bottom, right, top), text))
        if subtype == raw.FPDF_ANNOT_STRIKEOUT:
            for quad_index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                quad = raw.FS_QUADPOINTSF()
                raw.FPDFAnnot_GetAttachmentPoints(annotation, quad_index, quad)
                xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
                strike_lines.append(_Box(min(xs), min(ys), max(xs), max(ys)))
        raw.FPDFPage_CloseAnnot(annotation)
    return insertions, strike_lines


def _read_field_value(form: Any, annotation: Any) -> str:
    field_type = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if field_type in _TOGGLE_FIELD_TYPES:
        return CHECKBOXES[bool(raw.FPDFAnnot_IsChecked(form, annotation))]
    for index in range(raw.FPDFAnnot_GetOptionCount(form, annotation)):
        # A drop-down's value may be a code that differs from the displayed label.
        if field_type == raw.FPDF_FORMFIELD_COMBOBOX and raw.FPDFAnnot_IsOptionSelected(
            form, annotation, index
        ):
            return _read_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, index)
    return _read_string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)


def _iter_lines_over_text(page: Any, text_page: Any) -> Iterator[_Box]:
    """Yield the thin horizontal paths that touch text. Word exports strikethrough this way."""
    for path in page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH], max_depth=1):
        box = _Box(*path.get_bounds())
        if box.top - box.bottom <= _MAX_STRIKE_LINE_THICKNESS < box.right - box.left and (
            text_page.get_text_bounded(*box).strip()
        ):
            yield box


def _merge_text(text_page: Any, insertions: list[_Insertion], strike_lines: list[_Box]) -> str:
    characters = [
        chr(raw.FPDFText_GetUnicode(text_page, index)) for index in range(text_page.count_chars())
    ]
    boxes = {
        index: _Box(*text_page.get_charbox(index, loose=True))
        for index, character in enumerate(characters)
        if not character.isspace()
    }
    struck_indexes = {index for line in strike_lines for index in _find_struck_indexes(line, boxes)}
    inserted_texts = defaultdict(list)
    for insertion in sorted(insertions, key=lambda item: (-round(item.box.top), item.box.left)):
        inserted_texts[_find_insertion_index(insertion, characters, boxes)].append(insertion.text)
    fragments: list[tuple[bool, str]] = []
    for index, character in enumerate([*characters, ""]):
        if index in inserted_texts:
            fragments.append((False, f" {' '.join(inserted_texts[index])} "))
        continues_strike = character == " " and {index - 1, index + 1} <= struck_indexes
        fragments.append((index in struck_indexes or continues_strike, character))
    text = ""
    for is_struck_out, group in groupby(fragments, lambda fragment: fragment[0]):
        span = "".join(fragment for _, fragment in group)
        text += mark_struck_out(span) if is_struck_out else span
    text = re.sub(r"(?m)^ | (?=[ \r]|\Z)", "", text)
    # PDFium reports a character outside the Basic Multilingual Plane as two surrogates.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _find_struck_indexes(line: _Box, boxes: dict[int, _Box]) -> list[int]:
    indexes = [
        index
        for index, box in boxes.items()
        if abs(line.center_y - box.center_y) < _LINE_TOLERANCE * (box.top - box.bottom)
        and line.left <= (box.left + box.right) / 2 <= line.right
    ]
    if not indexes:
        return []
    first_box, last_box = (pick(boxes[index] for index in indexes) for pick in (min, max))
    # A chart's grid line or a rule behind a heading extends well past the text that it crosses.
    overhang = max(first_box.left - line.left, line.right - last_box.right)
    return indexes if overhang < first_box.top - first_box.bottom else []


def _find_insertion_index(
    insertion: _Insertion, characters: list[str], boxes: dict[int, _Box]
) -> int:
    """Return the character index next to the insertion's label: on its line, or else above it."""
    field = insertion.box
    same_line_candidates, above_candidates = [], []
    for index, box in boxes.items():
        if field.bottom <= box.center_y <= field.top:
            if (box.left + box.right) / 2 < field.left:
                same_line_candidates.append((abs(field.left - box.right), index + 1))
            elif box.left >= field.right - 1:
                same_line_candidates.append((box.left - field.right, index))
            else:  # The field covers this character, such as an underscore.
                same_line_candidates.append((0, index + 1))
        elif box.center_y > field.top:
            distance = abs(box.bottom - field.top) + abs(box.left - field.left)
            above_candidates.append((distance, index))
    above_distance, index = min(above_candidates, default=(float("inf"), len(characters)))
    if same_line_candidates:
        distance, same_line_index = min(same_line_candidates, key=lambda item: (item[0], -item[1]))
        is_label_directly_above = above_distance < min(distance, field.top - field.bottom, 12)
        if not is_label_directly_above:
            return same_line_index
    while index < len(characters) and characters[index] not in "\r\n":
        # A wide gap separates the labels of side-by-side fields.
        if index in boxes and boxes[index].left > field.right:
            break
        index += 1
    return index
