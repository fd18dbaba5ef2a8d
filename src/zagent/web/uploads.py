"""Import form parsing. The file is uploaded once, then resubmitted in the preview form."""

import base64
import binascii
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import FormData, UploadFile

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import sanitize_line

PREVIEW_PAGE_SIZE = 200


@dataclass(frozen=True)
class PreviewPage:
    """One page of an import preview, with the rows of each section that fall on it."""

    sections: dict[str, Sequence[Any]]
    number: int
    page_count: int


def paginate_preview(sections: Mapping[str, Sequence[Any]], page_number: int) -> PreviewPage:
    """Paginate the concatenation of `sections`. `page_number` is clamped to the valid range."""
    page_count = max(1, math.ceil(sum(map(len, sections.values())) / PREVIEW_PAGE_SIZE))
    page_number = min(max(page_number, 1), page_count)
    offset = (page_number - 1) * PREVIEW_PAGE_SIZE
    page_sections = {}
    for name, rows in sections.items():
        page_sections[name] = rows[max(offset, 0) : max(offset + PREVIEW_PAGE_SIZE, 0)]
        offset -= len(rows)
    return PreviewPage(page_sections, page_number, page_count)


async def read_submitted_file(form: FormData, max_bytes: int) -> tuple[str, bytes]:
    """Return the name and bytes of the `file` upload, or of the base64 `content` field.

    An upload is read up to `max_bytes + 1` bytes, so the caller can detect an oversized file.
    """
    if isinstance(upload := form.get("file"), UploadFile) and upload.filename:
        return sanitize_line(upload.filename)[:120], await upload.read(max_bytes + 1)
    try:
        data = base64.b64decode(str(form.get("content", "")).encode(errors="replace"))
    except binascii.Error:
        data = b""
    if not data:
        raise InvalidError("Choose a file first.")
    return sanitize_line(str(form.get("name", "The file")))[:120], data


def _parse_numbers(values: Iterable[object]) -> set[int]:
    return {int(text) for text in map(str, values) if text.isdecimal() and len(text) < 10}


def parse_excluded_rows(form: FormData) -> set[int]:
    """Return the numbers of the preview rows whose checkbox was cleared, on any page."""
    previously_excluded = _parse_numbers(str(form.get("excluded", "")).split())
    listed_rows = _parse_numbers(form.getlist("listed"))
    return (previously_excluded | listed_rows) - _parse_numbers(form.getlist("keep"))


def parse_preview_page_number(form: FormData) -> int | None:
    """Return the page that a pager button requested, or None if another button was pressed."""
    field_name = "selected_page" if form.get("page") == "selected" else "page"
    return min(_parse_numbers(form.getlist(field_name)), default=None)
